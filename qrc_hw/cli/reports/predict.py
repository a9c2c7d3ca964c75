"""The report of a saved model's predictions."""

import pandas as pd

from qrc_hw.cli.output import print_frame
from qrc_hw.cli.reports.cost import print_cost
from qrc_hw.cli.session import Session
from qrc_hw.workflow.prediction import Prediction


def report(session: Session) -> None:
    session.reserve(["predictions.csv"])
    session.load()
    result: Prediction = session.run()
    table = result.table()
    session.show(result.summary(), lambda: _print(result, table))
    if session.folder:
        session.folder.save("predictions", table=table)


def _print(result: Prediction, table: pd.DataFrame) -> None:
    scores, is_classifier = result.scores(), result.model.classes is not None
    print_frame(table)
    if "label" in table and is_classifier:
        commonest = table.label.value_counts(normalize=True).max()
        print(f"accuracy {scores['accuracy']:.1%}; the commonest label alone gives {commonest:.1%}")
    elif "label" in table:
        spread = table.label.std(ddof=0)
        print(f"rms error {scores['rmse']:.3g}; the labels' own mean gives {spread:.3g}")
    if (against := scores.get("against_rehearsal")) and is_classifier:
        print(f"The model's rehearsal gives the same answer for {against['accuracy']:.1%}.")
    elif against:
        print(f"The answers of the model's rehearsal differ by {against['rmse']:.3g} rms.")
    print_cost(result.cost)

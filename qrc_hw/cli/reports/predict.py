"""The report of a saved model's predictions."""

import pandas as pd

from qrc_hw import progress
from qrc_hw.cli.output import print_frame
from qrc_hw.cli.session import Session
from qrc_hw.datasets.labels import as_classes
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import check_choice
from qrc_hw.experiments.classification import prediction_table
from qrc_hw.experiments.tasks import Predict
from qrc_hw.learning.saved_model import Model


def report(session: Session) -> None:
    task = session.experiment.task
    assert isinstance(task, Predict)
    session.reserve(["predictions.csv"])
    model = Model.load(task.model)
    check_choice("--engine", task.engine or "exact", dict.fromkeys(["exact", model.engine.name]))
    experiment = session.load()
    data = experiment.data.load_signals(experiment.seed)
    model.feature_map.check(data.signals, data.names)
    with progress.shown():
        predicted = model.predict(data.signals, ExactEngine() if task.engine == "exact" else None)
    labels = None if data.labels is None else as_classes(data.labels, model.classes)
    table = prediction_table(predicted, labels, data.names)
    accuracy = None if labels is None else float((table.predicted == table.label).mean())
    summary = {
        "predictions": predicted.tolist(),
        "accuracy": accuracy,
        "n_signals": len(table),
        "read": data.read,
    }
    session.show(summary, lambda: _print(table, accuracy))
    if session.folder:
        session.folder.save("predictions", table=table)


def _print(table: pd.DataFrame, accuracy: float | None) -> None:
    print_frame(table)
    if accuracy is not None:
        commonest = table.label.value_counts(normalize=True).max()
        print(f"accuracy {accuracy:.1%}; the commonest label alone gives {commonest:.1%}")

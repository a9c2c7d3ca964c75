"""What the reports of the studies share."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from qrc_hw.cli.output import print_frame, records
from qrc_hw.cli.session import Session
from qrc_hw.workflow.classification import ClassificationProblem
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.results import result_files


def start(session: Session, name: str) -> Experiment:
    """Reserve the study's files, and load its data."""
    session.reserve(result_files(name, summary=True, table=True, figure=True))
    return session.load()


def mean_baselines(experiment: Experiment) -> dict[str, float]:
    baselines = ClassificationProblem(experiment).baselines()
    return {name: each.score for name, each in baselines.items()}


def finish(
    session: Session,
    name: str,
    summary: dict[str, Any],
    table: pd.DataFrame,
    shown: pd.DataFrame,
    lines: list[str],
    figure: Figure,
) -> None:
    """Print the rows `shown` and these lines, and save the whole table and the figure."""

    def print_text() -> None:
        print_frame(shown)
        if accuracies := summary["reference_accuracies"]:
            print("accuracy beside it: " + ", ".join(f"{k} {v:.3f}" for k, v in accuracies.items()))
        for line in lines:
            print(line)

    summary = summary | {"read": session.experiment.load_data().read}
    session.show(summary | {"rows": records(shown)}, print_text)
    if session.folder:
        session.folder.save(name, summary, table, figure)

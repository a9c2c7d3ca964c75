"""The report of a classification."""

from typing import Any

from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports import supervised
from qrc_hw.cli.session import Session
from qrc_hw.workflow.classification import Classification


def report(session: Session) -> None:
    supervised.report(session, _print_scores, _draw)


def _print_scores(result: Classification) -> None:
    rows = []
    for method, scored in result.methods().items():
        low, high = result.interval(scored)
        rows.append([method, f"{scored.score:.1%}", f"{100 * low:.1f} to {high:.1%}"])
    print_table(["method", "accuracy", "95% interval"], rows)


def _draw(result: Classification) -> Any:
    from qrc_hw.studies.figures.classification import draw_classification  # Matplotlib loads slowly

    return draw_classification(result)

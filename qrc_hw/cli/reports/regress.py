"""The report of a regression."""

from typing import Any

from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports import supervised
from qrc_hw.cli.session import Session
from qrc_hw.experiments.regression import Regression


def report(session: Session) -> None:
    supervised.report(session, _print_scores, _draw)


def _print_scores(result: Regression) -> None:
    rows = []
    for method, scored in result.methods().items():
        (low, high), explained = result.interval(scored), result.r_squared(scored.score)
        shown = "" if explained is None else f"{explained:.3f}"
        rows.append([method, f"{scored.score:.3g}", f"{low:.3g} to {high:.3g}", shown])
    print_table(["method", "rms error", "95% interval", "R²"], rows)


def _draw(result: Regression) -> Any:
    from qrc_hw.studies.figures.regression import draw_regression  # Matplotlib loads slowly

    return draw_regression(result)

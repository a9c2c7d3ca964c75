"""The report of a regression."""

from typing import Any

from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports import supervised
from qrc_hw.cli.session import Session
from qrc_hw.workflow.regression import Regression


def report(session: Session) -> None:
    supervised.report(session, _print_scores, _draw)


def _print_scores(result: Regression) -> None:
    rows, reasons = [], []
    for method, scored in result.methods().items():
        interval, explained = result.interval(scored), result.r_squared(scored.score)
        ends = "withheld" if interval is None else "{:.3g} to {:.3g}".format(*interval)
        shown = "" if explained is None else f"{explained:.3f}"
        rows.append([method, f"{scored.score:.3g}", ends, shown])
        reasons.append(result.why_no_interval(scored))
    print_table(["method", "rms error", "95% interval", "R²"], rows)
    if reason := next(filter(None, reasons), None):
        print(f"Intervals are withheld where {reason}.")


def _draw(result: Regression) -> Any:
    from qrc_hw.studies.figures.regression import draw_regression  # Matplotlib loads slowly

    return draw_regression(result)

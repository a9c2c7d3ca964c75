"""`qrc-hw tune`."""

from pathlib import Path

from qrc_hw.cli import options
from qrc_hw.cli.commands import writing_to
from qrc_hw.cli.options import Given, Option, takes

_OUT = "results/tune"


@takes(
    options.FILE_OR_DATA,
    Option("max_qpu_seconds", float, "The budget that the whole experiment has to fit."),
    Option("trials", int, "How many settings to try."),
    options.LABELLED,
    options.MODEL,
    options.CIRCUITS,
    options.LEARNING,
    options.FORECAST,
    options.PRESET,
    options.SEED,
    writing_to(_OUT),
    options.SCHEDULER,
)
def tune(given: Given) -> None:
    """Write the experiment that classifies or forecasts best within a QPU budget. It resumes.

    It searches the windows, the reservoir and the shots on training data alone. A setting that
    you give by an option or by --set stays as it is.
    """
    from qrc_hw.cli.reports.tune import report

    report(given, given.get("out") or Path(_OUT))

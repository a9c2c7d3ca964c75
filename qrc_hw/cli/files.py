"""`qrc-hw run` and `qrc-hw sweep`, which take an experiment file."""

from dataclasses import replace
from pathlib import Path

from qrc_hw.cli import options
from qrc_hw.cli.commands import writing_to
from qrc_hw.cli.options import Given, Option, takes
from qrc_hw.errors import InputError

_SWEEP_OUT = "results/sweep"
_SHARED = [
    Option(
        "file",
        Path,
        "An experiment, such as a result's experiment.toml.",
        argument="FILE.toml",
        is_required=True,
    ),
    *options.LABELLED,
    *options.MODEL,
    *options.CIRCUITS,
    *options.PULSE,
    *options.LEARNING,
    options.SEED,
    options.ENGINE,
    options.SCHEDULER,
]


@takes(_SHARED, options.COMMON)
def run(given: Given) -> None:
    """Do what an experiment file says. It never spends QPU time."""
    from qrc_hw.cli.request import applied, from_file
    from qrc_hw.cli.session import Session

    file = given.get("file")
    stored = from_file(file, given)
    experiment = applied(
        stored, given, any_engine=bool(stored.sweep and "engine" in stored.sweep.over)
    )
    Session(experiment.with_grid(experiment.sweep), given, given.get("out"), file).perform()


@takes(
    _SHARED,
    Option(
        "over",
        list[str],
        "A setting and its values, as in reservoir.delta=0.5,2,3; may be repeated.",
        metavar="KEY=A,B",
    ),
    Option("seeds", int, "How many seeds, counting up from the experiment's own."),
    writing_to(_SWEEP_OUT),
)
def sweep(given: Given) -> None:
    """Run an experiment at every combination of some settings, with several seeds. It resumes."""
    from qrc_hw.cli.request import applied, from_file, key_and_value
    from qrc_hw.cli.session import Session
    from qrc_hw.settings.base import Typed
    from qrc_hw.workflow.grid import Grid

    file = given.get("file")
    stored = from_file(file, given)
    pairs = [key_and_value(text, "--over") for text in given.get("over") or []]
    over = {key: [Typed(value) for value in _split(values)] for key, values in pairs}
    if len(over) < len(pairs):
        raise InputError("--over names a setting twice; list all its values at once")
    grid = stored.sweep or Grid()
    grid = Grid(dict(over or grid.over), given.values.get("seeds", grid.seeds))
    experiment = applied(replace(stored, sweep=grid), given, any_engine="engine" in grid.over)
    out = given.get("out") or Path(_SWEEP_OUT)
    Session(experiment.with_grid(experiment.sweep), given, out, file).perform()


def _split(values: str) -> list[str]:
    """At the commas outside brackets, so that a value can be a list."""
    parts, depth = [""], 0
    for character in values:
        if character in "[{":
            depth += 1
        elif character in "]}":
            depth -= 1
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]

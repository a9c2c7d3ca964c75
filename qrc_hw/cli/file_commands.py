"""The commands that take an experiment file: run, sweep and tune."""

from dataclasses import replace
from pathlib import Path

from qrc_hw.cli import options
from qrc_hw.cli.options import Given, Option, takes, writing_to
from qrc_hw.cli.output import note
from qrc_hw.errors import InputError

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
    writing_to("results/sweep"),
)
def sweep(given: Given) -> None:
    """Run an experiment at every combination of some settings, with several seeds.

    If it is interrupted, the same command goes on where it stopped.
    """
    from qrc_hw.cli.request import applied, from_file, key_and_value
    from qrc_hw.cli.session import Session
    from qrc_hw.settings.base import Typed
    from qrc_hw.workflow.experiment import SweepGrid

    file = given.get("file")
    stored = from_file(file, given)
    pairs = [key_and_value(text, "--over") for text in given.get("over") or []]
    over = {key: [Typed(value) for value in _split(values)] for key, values in pairs}
    if len(over) < len(pairs):
        raise InputError("--over names a setting twice; list all its values at once")
    grid = stored.sweep or SweepGrid()
    grid = SweepGrid(dict(over or grid.over), given.values.get("seeds", grid.seeds))
    experiment = applied(replace(stored, sweep=grid), given, any_engine="engine" in grid.over)
    Session(experiment.with_grid(experiment.sweep), given, given.get("out"), file).perform()


def _split(values: str) -> list[str]:
    """The text, split at the commas outside brackets, so that a value can be a list."""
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


@takes(
    options.FILE_OR_DATA,
    Option("max_qpu_seconds", float, "The QPU time that the experiment has to fit; by default 60."),
    Option("trials", int, "How many settings to try; by default 200.", in_python="n_trials"),
    options.LABELLED,
    options.MODEL,
    options.CIRCUITS,
    options.LEARNING,
    options.FORECAST,
    options.PRESET,
    options.SEED,
    writing_to("results/tune"),
    options.SCHEDULER,
)
def tune(given: Given) -> None:
    """Write the experiment that classifies or forecasts best within a QPU budget.

    It searches the windows, the reservoir and the shots on training data alone. A setting that
    you give by an option or by --set stays as it is. If it is interrupted, the same command goes
    on where it stopped.
    """
    from qrc_hw import progress
    from qrc_hw.cli.request import applied, file_or_data
    from qrc_hw.cli.session import Session
    from qrc_hw.storage.documents import digest, package_versions
    from qrc_hw.tasks.tune.tune import DEFAULT_TRIALS, search_for
    from qrc_hw.workflow.budget import DEFAULT_SECONDS
    from qrc_hw.workflow.result_folder import EXPERIMENT_FILE, result_files

    out = given.get("out")
    start, file = file_or_data(given, "hardware")  # it finds the one time scale itself
    session = Session(applied(start, given), given, out, file)
    seconds = given.values.get("max_qpu_seconds", DEFAULT_SECONDS)
    n_trials, fixed = given.values.get("trials", DEFAULT_TRIALS), session.fixed
    experiment, data = session.load()
    search = search_for(experiment, data, seconds, fixed, out)
    # The same search needs no --force, even if it has finished.
    settings = experiment.settings_in(out)
    name = digest(settings, sorted(fixed), seconds, n_trials, session.digests, package_versions())
    session.folder.keeps_results = _search_in(out) == name and not session.folder.force
    session.folder.reserve([EXPERIMENT_FILE, *result_files("tune")])
    with progress.shown(note):
        result = search.run(n_trials)
    session.finish(replace(result, origin={"read": data.read, "search": name}))
    note(f"For the test score: qrc-hw run {out / EXPERIMENT_FILE}")


def _search_in(folder: Path) -> str | None:
    """The name of the search whose result the folder holds, if any."""
    from qrc_hw.storage.documents import read_json

    try:
        summary = read_json(folder / "tune.json")
    except InputError:
        return None
    return summary.get("search") if isinstance(summary, dict) else None

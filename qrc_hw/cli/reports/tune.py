"""The report of a search, with the experiment that it found."""

from pathlib import Path

from qrc_hw import progress
from qrc_hw.cli.options import Given
from qrc_hw.cli.output import note, print_table
from qrc_hw.cli.request import applied, changes_of, file_or_data
from qrc_hw.cli.session import Session
from qrc_hw.errors import InputError
from qrc_hw.learning.evaluation.baselines import DESCRIPTIONS
from qrc_hw.storage.documents import digest, package_versions, read_json
from qrc_hw.studies.figures.tuning import draw_tuning
from qrc_hw.workflow.budget import DEFAULT_SECONDS
from qrc_hw.workflow.forecast_result import BASELINES
from qrc_hw.workflow.results import EXPERIMENT_FILE, result_files
from qrc_hw.workflow.search import Tuning
from qrc_hw.workflow.tuning import DEFAULT_TRIALS, search_for


def report(given: Given, out: Path) -> None:
    start, file = file_or_data(given, "hardware")  # it finds the one time scale itself
    session, fixed = (
        Session(applied(start, given), given, out, file),
        list(changes_of(start, given)),
    )
    seconds = given.values.get("max_qpu_seconds", DEFAULT_SECONDS)
    n_trials = given.values.get("trials", DEFAULT_TRIALS)
    experiment = session.load()
    search, digests = search_for(experiment, seconds, fixed, out), experiment.digests()

    # The same search needs no --force, even if it has finished.
    settings = experiment.settings_in(out)
    name = digest(settings, sorted(fixed), seconds, n_trials, digests, package_versions())
    session.keeps_results = _search_in(out) == name and not session.folder.force
    files = result_files("tune", summary=True, table=True, figure=True)
    session.reserve([EXPERIMENT_FILE, *files])
    with progress.shown():
        result = search.run(n_trials, note)
    summary = result.summary() | {"read": experiment.load_data().read, "search": name}
    session.show(summary, lambda: _print(result, out / EXPERIMENT_FILE))
    session.folder.save("tune", summary, result.table, draw_tuning(result))
    session.folder.finish(digests, result.experiment)


def _search_in(folder: Path) -> str | None:
    try:
        summary = read_json(folder / "tune.json")
    except InputError:
        return None
    return summary.get("search") if isinstance(summary, dict) else None


def _print(result: Tuning, file: Path) -> None:
    summary = result.summary()
    print(", ".join(f"{name} {value}" for name, value in summary["settings"].items()))
    allowed = ""
    if result.score == "accuracy":
        allowed = "; the intervals allow for that"
        _print_accuracies(result)
    else:
        _print_errors(result)
    print(
        f"These are validated under {summary['noise']} noise, on the training data that chose the "
        f"settings, so they are optimistic{allowed}. For the test score: qrc-hw run {file}"
    )


def _print_errors(result: Tuning) -> None:
    print_table(
        ["QPU seconds", "budget", "shots", "NMSE"],
        [
            [f"{r.qpu_seconds:,.0f}", f"{r.max_qpu_seconds:,}", f"{r.shots:,}", f"{r.nmse:.3g}"]
            for r in result.curve().itertuples()
        ],
    )
    rows = [[BASELINES[name], f"{nmse:.3g}"] for name, nmse in result.baselines.items()]
    print_table(["baseline", "NMSE"], rows)


def _print_accuracies(result: Tuning) -> None:
    print_table(
        ["QPU seconds", "budget", "windows", "shots", "accuracy", "95% interval"],
        [
            [
                f"{row['qpu_seconds']:,.0f}",
                *(f"{row[key]:,}" for key in ("max_qpu_seconds", "n_windows", "shots")),
                f"{row['accuracy']:.1%}",
                f"{100 * row['low']:.1f} to {row['high']:.1%}",
            ]
            for row in result.summary()["curve"]
        ],
    )
    rows = [[DESCRIPTIONS[name], f"{share:.1%}"] for name, share in result.baselines.items()]
    print_table(["baseline", "accuracy"], rows)

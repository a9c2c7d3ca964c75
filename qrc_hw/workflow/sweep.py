"""An experiment at every combination of some settings, with several seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.learning.evaluation.intervals import mean_interval
from qrc_hw.learning.protocols.cuts import spread
from qrc_hw.storage.documents import digest
from qrc_hw.workflow.data import Data, LoadedData
from qrc_hw.workflow.experiment import Experiment, SweepGrid
from qrc_hw.workflow.preparation import with_enough_sites
from qrc_hw.workflow.result import Report, Result, Rows, records
from qrc_hw.workflow.runner import require_response, run_prepared, runnable, seconds_for
from qrc_hw.workflow.saved_runs import SavedScores, Scores
from qrc_hw.workflow.task import PreparedTask

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ESTIMATED = 8
_SECONDS_PER_RUN = 1.0  # for its data, its readouts and its baselines


@dataclass(frozen=True, eq=False)
class SweepResult(Result):
    """The scores of a sweep.

    Attributes:
        table: a row for each run: its swept settings, its seed, and then its scores.
        keys: the swept settings.
        n_tests: for accuracies, how many independent tests one run's score is worth at least.
    """

    table: pd.DataFrame
    keys: list[str]
    n_tests: float | None = None

    @property
    def score_names(self) -> list[str]:
        """The columns that hold scores, the main one first."""
        return list(self.table.columns[len(self.keys) + 1 :])

    def intervals(self) -> pd.DataFrame:
        """A row for each combination and score: the mean over seeds, and its 95% interval.

        That is Student's, made longer on the side to which a score is skewed, and stopped at the
        values that it can have. Where the seeds show no scatter, as with one seed, `low` and
        `high` are NaN.
        """
        groups = self.table.groupby(self.keys, sort=False) if self.keys else [((), self.table)]
        rows = []
        for values, runs in groups:
            for score in self.score_names:
                found = runs[score].dropna()
                n_tests = self.n_tests if score != "qpu_seconds" else None
                interval = mean_interval(found.to_numpy(), *self._possible(score), n_tests)
                low, high = interval or (np.nan, np.nan)
                rows.append([*values, score, found.mean(), low, high, len(found)])
        return pd.DataFrame(rows, columns=[*self.keys, "score", "mean", "low", "high", "seeds"])

    @property
    def file_stem(self) -> str:
        return "sweep"

    def summary(self) -> dict[str, Any]:
        return {"intervals": records(self.intervals()), "runs": records(self.table)}

    def frame(self) -> pd.DataFrame:
        return self.table

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.sweep import draw_sweep

        return draw_sweep(self)

    def report(self) -> Report:
        intervals, n_scores = self.intervals(), len(self.score_names)
        rows = []
        for first in range(0, len(intervals), n_scores):
            own = intervals.iloc[first : first + n_scores]
            main = own.iloc[0]
            interval = "withheld" if math.isnan(main.low) else f"{main.low:.4g} to {main.high:.4g}"
            means = [f"{mean:.4g}".replace("nan", "") for mean in own["mean"]]
            rows.append([*(main[key] for key in self.keys), means[0], interval, *means[1:]])
        main_name, *others = (score.replace("_", " ") for score in self.score_names)
        yield Rows([*self.keys, main_name, "95% interval", *others], rows)
        yield f"Means over {self.table.seed.nunique()} seed(s)."
        if intervals.low[::n_scores].isna().any():
            yield "An interval is withheld where the seeds show no scatter to go by; add `seeds`."

    def _possible(self, score: str) -> tuple[float, float]:
        if score.startswith("z_"):
            return -np.inf, np.inf
        is_baseline = score.startswith("baseline_")
        is_accuracy = "accuracy" in (self.score_names[0] if is_baseline else score)
        return 0.0, 1.0 if is_accuracy or score.startswith("p_") else np.inf


class _Run(NamedTuple):
    """One run, with its data and its device in memory, so that a cluster needs no files."""

    point: dict[str, Any]
    experiment: Experiment
    data: LoadedData | None

    def prepared(self) -> PreparedTask:
        return self.experiment.task.prepare(self.experiment, self.data)


class Sweep:
    """The runs of an experiment's grid. All are checked at once, before the first is started.

    Args:
        folder: keeps each finished run's scores under a digest of its settings, its inputs and the
            package versions. None keeps nothing.
    """

    def __init__(self, experiment: Experiment, folder: Path | None) -> None:
        experiment.require_used(["sweep"])
        if experiment.run_folder is not None:
            raise InputError("a sweep simulates, so it needs `run_folder=None`")
        assert experiment.sweep is not None
        self.experiment, self.grid, self._saved = experiment, experiment.sweep, SavedScores(folder)
        self._data: dict[tuple[Data, int | None], LoadedData | None] = {}
        self._devices: dict[Any, Any] = {}
        base = replace(experiment, sweep=None)
        points = [(point, base.changed(point)) for point in self.grid.points()]
        for key, values in self.grid.over.items():
            if len({repr(value) for value in values}) < len(values):
                raise InputError(f"the sweep of {key} lists a value twice")
            if not any(changed.uses(key) for _, changed in points):
                base.require_used([key])
        self._advice = base.what_shortens("fewer `seeds`", "fewer values")
        with progress.job(lambda: self._seconds(points), self._advice):
            # Low seeds first, so that a sweep that is cut short has whole comparisons.
            self.runs = [
                self._loaded(point, replace(changed, seed=seed))
                for seed in range(base.seed, base.seed + self.grid.seeds)
                for point, changed in points
            ]
            n_tests = [_checked(run).n_accuracy_tests for run in self.runs[: len(points)]]
        self._n_tests = min(filter(None, n_tests), default=None)
        self._inputs = [run.experiment.digests(run.data) for run in self.runs]

    def digests(self) -> dict[str, str]:
        """A SHA-256 of each kind of input, over all runs."""
        names = dict.fromkeys(name for inputs in self._inputs for name in inputs)
        return {name: digest([inputs.get(name) for inputs in self._inputs]) for name in names}

    def run(self) -> SweepResult:
        """Do the runs that the folder lacks: one by one, or side by side on a cluster."""
        saved = self._saved
        names = list(map(saved.name_of, (run.experiment for run in self.runs), self._inputs))
        runs = {name: (run,) for name, run in zip(names, self.runs, strict=True)}
        promise = " Interrupt at will; it resumes." if saved.folder else ""
        n_missing = sum(name not in saved for name in runs)
        progress.announce(f"{n_missing:,} of {len(runs):,} run(s) to do.{promise}")
        with progress.job(None, self._advice):  # the estimate came before the checks
            saved.complete(_scores, runs, "run")
        rows = [
            {key: _cell(value) for key, value in run.point.items()}
            | {"seed": run.experiment.seed}
            | saved[name]
            for name, run in zip(names, self.runs, strict=True)
        ]
        n_points = len(rows) // self.grid.seeds
        table = pd.DataFrame([row for first in range(n_points) for row in rows[first::n_points]])
        keys = list(self.grid.over)
        digests = self.digests() if self.experiment.data.sources else None
        return SweepResult(table, keys, self._n_tests, experiment=self.experiment, digests=digests)

    def _seconds(self, points: list[tuple[dict[str, Any], Experiment]]) -> float:
        """Roughly how long the runs take that are left, from a few of the combinations."""
        some = spread(np.arange(len(points)), _MOST_ESTIMATED)
        tasks = [self._loaded(*points[index]).prepared() for index in some]
        each = np.mean([seconds_for(task, runnable(task)[0]) for task in tasks])
        n_left = max(0, len(points) * self.grid.seeds - self._saved.count())
        return float(n_left * (each + _SECONDS_PER_RUN))

    def _loaded(self, point: dict[str, Any], run: Experiment) -> _Run:
        source = (run.data, run.seed if run.data.is_built_in else None)
        if source not in self._data:
            self._data[source] = run.load_data()
        run = with_enough_sites(run, self._data[source], self.grid.over)
        if run.uses("device"):
            if run.device not in self._devices:
                self._devices[run.device] = run.loaded_device
            run = replace(run, device=self._devices[run.device])
        return _Run(point, run, self._data[source])


def sweep(
    experiment: Experiment,
    over: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | None = None,
    folder: str | Path | None = None,
) -> SweepResult:
    """Run an experiment at every combination of some settings' values, with several seeds.

    Args:
        experiment: the one whose settings are varied.
        over: the values of each setting, such as `{"reservoir.delta": [0.5, 2, 3]}`.
        seeds: how many, counting up from the experiment's own. Both default to the experiment's
            `sweep`, and otherwise to no setting and five seeds.
        folder: keeps each finished run, so that a sweep that was cut short resumes.

    Returns:
        Its `table` has a row for each run, and `intervals()` the means with 95% intervals.

    Raises:
        InputError: before any run, if a combination is impossible or a setting has no effect.
    """
    grid = experiment.sweep or SweepGrid()
    grid = SweepGrid(
        grid.over if over is None else dict(over), grid.seeds if seeds is None else seeds
    )
    return Sweep(experiment.with_grid(grid), None if folder is None else Path(folder)).run()


def _checked(run: _Run) -> PreparedTask:
    try:
        evaluations, _ = runnable(task := run.prepared())
        require_response(evaluations)
    except InputError as error:
        raise InputError(f"at {_in_words(run.point)}: {error}") from error
    return task


def _scores(run: _Run) -> Scores:
    return run_prepared(run.prepared(), fixed=run.point).scores()


def _cell(value: Any) -> Any:
    return value if isinstance(value, bool | int | float | str) else str(value)


def _in_words(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in point.items()) or "its own settings"

"""An experiment at every combination of some settings, with several seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.learning.evaluation.intervals import mean_interval
from qrc_hw.learning.protocols.cuts import spread
from qrc_hw.parallel import parallel_map
from qrc_hw.storage.documents import digest
from qrc_hw.workflow.budget import within_default_budget
from qrc_hw.workflow.classification import ClassificationProblem
from qrc_hw.workflow.data import Data
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.grid import Grid
from qrc_hw.workflow.loaded import LoadedData
from qrc_hw.workflow.problems import problem_of, require_problem
from qrc_hw.workflow.saved_scores import SavedScores
from qrc_hw.workflow.shortening import what_shortens
from qrc_hw.workflow.sites import with_enough_sites

_MOST_ESTIMATED = 8
_SECONDS_PER_RUN = 1.0  # for its data, its readouts and its baselines


@dataclass(frozen=True, eq=False)
class SweepResult:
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
    def scores(self) -> list[str]:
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
            for score in self.scores:
                found = runs[score].dropna()
                n_tests = self.n_tests if score != "qpu_seconds" else None
                interval = mean_interval(found.to_numpy(), *self._possible(score), n_tests)
                low, high = interval or (np.nan, np.nan)
                rows.append([*values, score, found.mean(), low, high, len(found)])
        return pd.DataFrame(rows, columns=[*self.keys, "score", "mean", "low", "high", "seeds"])

    def _possible(self, score: str) -> tuple[float, float]:
        if score.startswith("z_"):
            return -np.inf, np.inf
        is_accuracy = self.scores[0] == "accuracy" and score != "qpu_seconds"
        return 0.0, 1.0 if is_accuracy or score.startswith("p_") else np.inf


class Sweep:
    """The runs of an experiment's grid. All are checked at once, before the first is started.

    Args:
        folder: keeps each finished run's scores under a digest of its settings, its inputs and the
            package versions. None keeps nothing.
    """

    def __init__(self, experiment: Experiment, folder: Path | None) -> None:
        require_problem(experiment)
        experiment.require_used(["sweep"])
        if experiment.run_folder is not None:
            raise InputError("a sweep simulates, so it needs --set run_folder=none")
        assert experiment.sweep is not None
        self.grid, self._saved = experiment.sweep, SavedScores(folder)
        self._data: dict[tuple[Data, int | None], LoadedData] = {}
        self._devices: dict[Any, Any] = {}
        base = replace(experiment, sweep=None)
        points = [(point, base.changed(point)) for point in self.grid.points()]
        for key, values in self.grid.over.items():
            if len({repr(value) for value in values}) < len(values):
                raise InputError(f"the sweep of {key} lists a value twice")
            if not any(changed.uses(key) for _, changed in points):
                base.require_used([key])
        self._advice = what_shortens(base, "fewer --seeds", "fewer values")
        with progress.job(lambda: self._seconds([changed for _, changed in points]), self._advice):
            self._load_and_check(base, points)

    def _load_and_check(
        self, base: Experiment, points: list[tuple[dict[str, Any], Experiment]]
    ) -> None:
        # Low seeds first, so that a sweep that is cut short has whole comparisons.
        self.runs = [
            (point, self._loaded(changed.changed({"seed": seed})))
            for seed in range(base.seed, base.seed + self.grid.seeds)
            for point, changed in points
        ]
        n_tests = []
        for point, run in self.runs[: len(points)]:
            try:
                (problem := problem_of(run)).check_runnable()
            except InputError as error:
                raise InputError(f"at {_in_words(point)}: {error}") from error
            if isinstance(problem, ClassificationProblem):
                n_tests.append(problem.n_independent_tests)
        self._n_tests = min(n_tests, default=None)
        self._inputs = [run.digests() for _, run in self.runs]

    def digests(self) -> dict[str, str]:
        """Of the inputs of all runs."""
        names = dict.fromkeys(name for inputs in self._inputs for name in inputs)
        return {name: digest([inputs.get(name) for inputs in self._inputs]) for name in names}

    def run(self, announce: Callable[[str], None] = lambda message: None) -> SweepResult:
        """Do the runs that the folder lacks: one by one, or side by side on a cluster."""
        names = [
            self._saved.name(run, inputs)
            for (_, run), inputs in zip(self.runs, self._inputs, strict=True)
        ]
        scores = {name: self._saved.get(name) for name in names}
        missing = {n: run for n, (_, run) in zip(names, self.runs, strict=True) if not scores[n]}
        promise = " Interrupt at will; it resumes." if self._saved.folder else ""
        announce(f"{len(missing):,} of {len(scores):,} run(s) to do.{promise}")
        jobs = [(run, list(self.grid.over)) for run in missing.values()]
        with progress.job(lambda: 0.0, self._advice):  # the estimate came before the checks
            found = parallel_map(_scores, jobs, "runs", threaded=False)
            for done, (name, own) in enumerate(zip(missing, found, strict=True), 1):
                scores[name] = own
                self._saved.save(name, own)
                announce(f"run {done:,} of {len(missing):,} done")

        rows = [
            {key: _cell(value) for key, value in point.items()} | {"seed": run.seed} | scores[name]
            for name, (point, run) in zip(names, self.runs, strict=True)
        ]
        n_points = len(rows) // self.grid.seeds
        by_point = [row for first in range(n_points) for row in rows[first::n_points]]
        return SweepResult(pd.DataFrame(by_point), list(self.grid.over), self._n_tests)

    def _seconds(self, points: list[Experiment]) -> float:
        """Roughly how long the runs take that are left, from a few of the combinations."""
        some = spread(np.arange(len(points)), _MOST_ESTIMATED)
        each = np.mean([problem_of(self._loaded(points[index])).run_seconds() for index in some])
        n_left = max(0, len(points) * self.grid.seeds - self._saved.count())
        return float(n_left * (each + _SECONDS_PER_RUN))

    def _loaded(self, run: Experiment) -> Experiment:
        """With its data and device in memory, so that a cluster's workers need no files."""
        source = (run.data, run.seed if run.data.is_built_in else None)
        if source not in self._data:
            self._data[source] = run.load_data()
        run = with_enough_sites(run.with_data(self._data[source]), self.grid.over)
        if not run.uses("device"):
            return run
        if run.device not in self._devices:
            self._devices[run.device] = run.loaded_device
        return replace(run, device=self._devices[run.device])


def sweep(
    experiment: Experiment,
    over: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | None = None,
    folder: str | Path | None = None,
) -> SweepResult:
    """Run an experiment at every combination of some settings' values, with several seeds.

    Args:
        over: the values of each setting, such as `{"reservoir.delta": [0.5, 2, 3]}`.
        seeds: how many, counting up from the experiment's own. Both default to the experiment's
            `sweep`, and otherwise to no setting and five seeds.
        folder: keeps each finished run, so that a sweep that was cut short resumes.

    Returns:
        Its `table` has a row for each run, and `intervals()` the means with 95% intervals.

    Raises:
        InputError: before any run, if a combination is impossible or a setting has no effect.
    """
    grid = experiment.sweep or Grid()
    grid = Grid(grid.over if over is None else dict(over), grid.seeds if seeds is None else seeds)
    return Sweep(experiment.with_grid(grid), None if folder is None else Path(folder)).run()


def _scores(run: Experiment, swept: list[str]) -> dict[str, float]:
    with parallel_config(backend="threading"):  # on a cluster, each run stays on its worker
        return problem_of(within_default_budget(run, swept)).run().scores()


def _cell(value: Any) -> Any:
    return value if isinstance(value, bool | int | float | str) else str(value)


def _in_words(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in point.items()) or "its own settings"

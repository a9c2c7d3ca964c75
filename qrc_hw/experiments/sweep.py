"""An experiment at every combination of some settings, with several seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config

from qrc_hw.errors import InputError
from qrc_hw.experiments.data import Data
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.grid import Grid
from qrc_hw.experiments.loaded import LoadedData
from qrc_hw.experiments.problems import problem_of, require_problem
from qrc_hw.experiments.saved_scores import SavedScores
from qrc_hw.learning.statistics import t_interval
from qrc_hw.parallel import parallel_map
from qrc_hw.storage import digest


@dataclass(frozen=True, eq=False)
class SweepResult:
    """The scores of a sweep.

    Attributes:
        table: a row for each run: its swept settings, its seed, and then its scores.
        keys: the swept settings.
    """

    table: pd.DataFrame
    keys: list[str]

    @property
    def scores(self) -> list[str]:
        """The columns that hold scores, the main one first."""
        return list(self.table.columns[len(self.keys) + 1 :])

    def intervals(self) -> pd.DataFrame:
        """A row for each combination and score: the mean over seeds, and Student's 95% interval.

        An interval stops at the values that its score can have. With one seed there is none, and
        `low` and `high` are NaN.
        """
        groups = self.table.groupby(self.keys, sort=False) if self.keys else [((), self.table)]
        rows = []
        for values, runs in groups:
            for score in self.scores:
                found = runs[score].dropna()
                low, high = t_interval(found) if len(found) > 1 else (np.nan, np.nan)
                low, high = np.clip([low, high], *self._possible(score))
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
        # Low seeds first, so that a sweep that is cut short has whole comparisons.
        self.runs = [
            (point, self._loaded(changed.changed({"seed": seed})))
            for seed in range(base.seed, base.seed + self.grid.seeds)
            for point, changed in points
        ]
        for point, run in self.runs[: len(points)]:
            try:
                problem_of(run).check_runnable()
            except InputError as error:
                raise InputError(f"at {_in_words(point)}: {error}") from error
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
        found = parallel_map(_scores, [(run,) for run in missing.values()], "runs", threaded=False)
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
        return SweepResult(pd.DataFrame(by_point), list(self.grid.over))

    def _loaded(self, run: Experiment) -> Experiment:
        """With its data and device in memory, so that a cluster's workers need no files."""
        source = (run.data, run.seed if run.data.is_built_in else None)
        if source not in self._data:
            self._data[source] = run.load_data()
        run = run.with_data(self._data[source])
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


def _scores(run: Experiment) -> dict[str, float]:
    with parallel_config(backend="threading"):  # on a cluster, each run stays on its worker
        return problem_of(run).run().scores()


def _cell(value: Any) -> Any:
    return value if isinstance(value, bool | int | float | str) else str(value)


def _in_words(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in point.items()) or "its own settings"

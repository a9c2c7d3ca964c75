"""A search for the settings that classify best within a QPU budget, on training signals alone.

Many trials run on a rough model of the rehearsal's noise. The best few are then rehearsed in full.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd

from qrc_hw import progress
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.rough import RoughEngine
from qrc_hw.errors import InputError, check_integer, check_positive
from qrc_hw.experiments.budget import FEWEST_SHOTS, Budget
from qrc_hw.experiments.classification import ClassificationProblem
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.saved_scores import SavedScores, Scores
from qrc_hw.experiments.search_space import SearchSpace, shortest_run
from qrc_hw.experiments.tasks import Classify
from qrc_hw.learning.baselines import baselines
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.protocols import Windows
from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.learning.splits import at_most, cross_validated
from qrc_hw.learning.statistics import wilson_interval
from qrc_hw.settings import to_plain

DEFAULT_SECONDS, DEFAULT_TRIALS = 60.0, 200
_MOST_SIGNALS = 200
_FINALISTS = 5
_SHARES_OF_BUDGET = (1 / 8, 1 / 4, 1 / 2, 1)
_SHOWN = {
    "protocol": ("stride", "lengths", "n_windows"),
    "reservoir": ("hold", "kappa", "input_sites", "delta", "coupling", "field", "interaction"),
}


@dataclass(frozen=True, eq=False)
class Tuning:
    """What a search found.

    Attributes:
        experiment: the best one. It scores on signals that the search never saw.
        table: a row for each run, with its settings, its `qpu_seconds`, and its cross-validated
            `accuracy` and `loss` on the training signals. Its `stage` is "rough", "rehearsal" for a
            finalist, or "budget" for the winner with fresh shots at several budgets.
        baselines: the accuracy of each classical baseline on the same folds.
        n_signals: how many training signals were validated on.
    """

    experiment: Experiment
    table: pd.DataFrame
    baselines: dict[str, float]
    n_signals: int

    def curve(self) -> pd.DataFrame:
        """The winner's accuracy against QPU seconds, with 95% intervals from `low` to `high`."""
        rows = self.table[self.table.stage == "budget"]
        low, high = np.transpose([wilson_interval(a, self.n_signals) for a in rows.accuracy])
        columns = ["qpu_seconds", "max_qpu_seconds", "n_windows", "shots", "accuracy"]
        return rows[columns].assign(low=low, high=high).reset_index(drop=True)

    def summary(self) -> dict[str, Any]:
        """The result as the command prints it with --json."""
        curve = self.curve().to_dict("records")
        return {
            "settings": shown_settings(self.experiment),
            "validation_accuracy": curve[-1]["accuracy"],
            "validation_interval": [curve[-1]["low"], curve[-1]["high"]],
            "baselines": self.baselines,
            "n_training_signals": self.n_signals,
            "qpu_seconds": curve[-1]["qpu_seconds"],
            "max_qpu_seconds": curve[-1]["max_qpu_seconds"],
            "compiler": repr(self.experiment.circuits),
            "noise": self.experiment.noise,
            "curve": curve,
        }


class Search:
    """One search. Its arguments are those of `tune`, and are checked at once."""

    def __init__(
        self,
        experiment: Experiment,
        max_qpu_seconds: float,
        fixed: Collection[str],
        folder: Path | None,
    ) -> None:
        _require_tunable(experiment)
        experiment = experiment.with_data()
        if not experiment.data.load_signals(experiment.seed).splits:
            experiment = replace(experiment, task=Classify(n_splits=1))
        self._start = experiment
        problem = ClassificationProblem(self._start)
        ((train, test),) = problem.data.splits
        chosen = train[at_most(_MOST_SIGNALS, problem.labels[train], experiment.seed)]
        self._signals, self._labels = (
            [problem.data.signals[i] for i in chosen],
            problem.labels[chosen],
        )
        self._inputs, self._saved = self._start.digests(), SavedScores(folder)

        start = replace(self._start, device=experiment.rehearsed_device)
        engine = start.engine()
        assert isinstance(engine, EmulatorEngine)
        problem.check(engine)
        budget = Budget(
            check_positive("max_qpu_seconds", max_qpu_seconds),
            (len(train), len(test)),
            self._signals[0].shape[1],
            engine.plan(experiment.reservoir).tiles,
        )
        shortest = shortest_run(problem.data.signals)
        self._space = SearchSpace(start, fixed, budget, self._signals, shortest)
        settled = replace(start, protocol=problem.feature_maps[0].protocol)
        fits = budget.needed(settled) <= budget.seconds
        self._untuned = settled if fits else self._space.fitted(settled, budget, 1 / 2)
        if self._untuned is None:
            raise InputError(
                f"{max_qpu_seconds:g} s cannot pay for {len(problem.data):,} signals with these "
                f"settings; that needs at least {self._least_budget(settled, fixed):,} s"
            )

    def run(self, n_trials: int, announce: Callable[[str], None] = lambda message: None) -> Tuning:
        """Runs that the folder holds are not repeated."""
        check_integer("the number of trials", n_trials, 1, 100_000)
        self._rows: list[dict[str, Any]] = []
        finalists = self._search(n_trials, announce)
        losses = []
        with progress.task("rehearsals", len(finalists)) as advance:
            for done, finalist in enumerate(finalists, 1):
                losses.append(self._scores("rehearsal", finalist)["loss"])
                announce(f"rehearsal {done} of {len(finalists)} done")
                advance(1)
        best = finalists[int(np.argmin(losses))]
        for share in _SHARES_OF_BUDGET:
            if cheaper := self._within(best, share):
                self._scores("budget", replace(cheaper, seed=best.seed + 1))

        readouts = baselines(self._signals, self._feature_map(best))
        others = {name: self._validated(*each)["accuracy"] for name, each in readouts.items()}
        tuned = replace(best, device=self._start.device)
        return Tuning(tuned, pd.DataFrame(self._rows), others, len(self._signals))

    def _search(self, n_trials: int, announce: Callable[[str], None]) -> list[Experiment]:
        """The finalists. The sampler is seeded, so a resumed search asks for the same trials."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=self.sampler(n_trials))
        for point in self._space.first_points(n_trials):
            study.enqueue_trial(point)
        ranked: list[tuple[float, Experiment]] = []
        with progress.task("trials", n_trials) as advance:
            for done in range(1, n_trials + 1):
                trial = study.ask()
                if experiment := self._space.suggested(trial):
                    ranked.append((self._scores("rough", experiment)["loss"], experiment))
                    study.tell(trial, ranked[-1][0])
                else:
                    study.tell(trial, np.inf)
                if done % 50 == 0:
                    announce(f"trial {done:,} of {n_trials:,} done")
                advance(1)
        assert self._untuned is not None
        finalists = [self._untuned]
        for _, experiment in sorted(ranked, key=lambda entry: entry[0]):
            if len(finalists) <= min(_FINALISTS, n_trials // 2) and experiment not in finalists:
                finalists.append(experiment)
        return finalists

    def sampler(self, n_trials: int) -> optuna.samplers.BaseSampler:
        """What proposes the trials."""
        seed = self._start.seed % 2**32
        # With fewer random trials, it stays near the first points and misses better regions.
        return optuna.samplers.TPESampler(n_startup_trials=n_trials * 3 // 5, seed=seed)

    def _within(self, best: Experiment, share: float) -> Experiment | None:
        """With fewer windows and fewer shots alike, for this share of the budget."""
        if share == 1:
            return best
        budget, windows = self._space.budget, best.protocol
        assert isinstance(windows, Windows) and windows.n_windows and best.shots
        fewer_shots = replace(best, shots=max(FEWEST_SHOTS, round(best.shots * share**0.5)))
        smaller = replace(budget, seconds=budget.seconds * share)
        return smaller.with_most_windows(fewer_shots, windows.n_windows)

    def _scores(self, stage: str, experiment: Experiment) -> Scores:
        name = self._saved.name(experiment, [stage, self._inputs])
        if not (scores := self._saved.get(name)):
            engine = experiment.engine()
            if stage == "rough":
                engine = RoughEngine(**vars(engine))
            features = self._feature_map(experiment).transform(self._signals, engine)
            scores = self._validated(features, ridge_classifier(experiment.readout))
            self._saved.save(name, scores)
        budget = self._space.budget
        cost = {
            "qpu_seconds": sum(budget.job_seconds(experiment)),
            "max_qpu_seconds": budget.needed(experiment),
        }
        self._rows.append({"stage": stage} | shown_settings(experiment) | cost | scores)
        return scores

    def _feature_map(self, experiment: Experiment) -> FeatureMap:
        settings = (experiment.reservoir, experiment.protocol, experiment.input_scaling)
        return FeatureMap.fit(*settings, self._signals, experiment.observables)

    def _validated(self, features: np.ndarray, classifier: Any) -> Scores:
        accuracy, loss = cross_validated(features, self._labels, classifier, self._start.seed)
        return {"accuracy": accuracy, "loss": loss}

    def _least_budget(self, settled: Experiment, fixed: Collection[str]) -> int:
        windows = settled.protocol
        assert isinstance(windows, Windows) and windows.n_segments
        least = {"shots": 2 * FEWEST_SHOTS, "protocol.n_windows": 2 * windows.n_segments}
        smallest = settled.changed({key: n for key, n in least.items() if key not in fixed})
        return self._space.budget.needed(smallest)


def tune(
    experiment: Experiment,
    max_qpu_seconds: float = DEFAULT_SECONDS,
    fixed: Collection[str] = (),
    n_trials: int = DEFAULT_TRIALS,
    folder: str | Path | None = None,
) -> Tuning:
    """Search a classification's windows, reservoir and shots, under its rehearsal's noise.

    Only training signals are used. Without a test set, 30% of the signals are set aside as one.

    Args:
        max_qpu_seconds: the budget that the whole experiment, test signals included, has to fit.
        fixed: settings that stay as they are, such as "reservoir.interaction".
        n_trials: how many settings to try.
        folder: keeps each finished trial, so that a search that was cut short resumes.

    Returns:
        Its `experiment` is the best one, and `curve()` its accuracy against QPU seconds.

    Raises:
        InputError: if the experiment is not a rehearsal of windows, or the budget is too small.
    """
    path = None if folder is None else Path(folder)
    return Search(experiment, max_qpu_seconds, fixed, path).run(n_trials)


def shown_settings(experiment: Experiment) -> dict[str, Any]:
    """The settings that a search varies."""
    table = to_plain(replace(experiment, device=None))
    found = {
        name: table[part][name]
        for part, names in _SHOWN.items()
        for name in names
        if name in table[part]
    }
    return found | {"shots": experiment.shots}


def _require_tunable(experiment: Experiment) -> None:
    needs = {
        "the task classify": isinstance(experiment.task, Classify),
        "the window protocol": isinstance(experiment.protocol, Windows),
        "the emulator": experiment.engine_name == EmulatorEngine.name,
        "a device, whose time is the budget": experiment.device is not None,
        "a number of shots": experiment.shots is not None,
        "sweep=none and run_folder=none": not (experiment.sweep or experiment.run_folder),
    }
    if missing := [what for what, is_there in needs.items() if not is_there]:
        raise InputError(f"tuning needs {missing[0]}")

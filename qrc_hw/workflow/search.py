"""A search for the best settings within a QPU budget, on training data alone.

Many trials run on a rough model of the rehearsal's noise. The best few are then rehearsed in full.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import optuna
import pandas as pd

from qrc_hw import progress
from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine, RoughEngine
from qrc_hw.learning.intervals import share_interval
from qrc_hw.settings.base import to_table
from qrc_hw.workflow.budget import Budget
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.problem import Problem
from qrc_hw.workflow.saved_scores import SavedScores, Scores
from qrc_hw.workflow.shortening import what_shortens

_FINALISTS = 5
_SECONDS_PER_TRIAL = 0.1  # to fit it to the budget, and to validate its readout
_SHARES_OF_BUDGET = (1 / 8, 1 / 4, 1 / 2, 1)
_SHOWN = {
    "protocol": ("stride", "lengths", "n_windows"),
    "reservoir": ("hold", "kappa", "input_sites", "delta", "coupling", "field", "interaction"),
    "circuits": ("steps",),
    "task": ("remedy",),
}


@dataclass(frozen=True, eq=False)
class Tuning:
    """What a search found.

    Attributes:
        experiment: the best one. It scores on data that the search never saw.
        score: "accuracy" for a classification, and "nmse" for a forecast.
        table: a row for each run, with its settings, its `qpu_seconds`, and its score and `loss`
            as validated on the training data. Its `stage` is "rough", "rehearsal" for a finalist,
            or "budget" for the winner with fresh shots at several budgets.
        baselines: the score of each classical baseline on the same folds.
        n_signals: how many training signals, or steps of a series, were validated on.
        n_tests: how many independent tests those are worth.
    """

    experiment: Experiment
    score: str
    table: pd.DataFrame
    baselines: dict[str, float]
    n_signals: int
    n_tests: float

    def curve(self) -> pd.DataFrame:
        """The winner's score against QPU seconds. Accuracies have 95% intervals: `low`, `high`.

        Those allow for the winner having been chosen among all the trials on the same signals.
        """
        rows = self.table[self.table.stage == "budget"].reset_index(drop=True)
        rows = rows.filter(["qpu_seconds", "max_qpu_seconds", "n_windows", "shots", self.score])
        if self.score != "accuracy":
            return rows
        n_tried = int((self.table.stage != "budget").sum())
        low, high = np.transpose([share_interval(a, self.n_tests, n_tried) for a in rows.accuracy])
        return rows.assign(low=low, high=high)

    def summary(self) -> dict[str, Any]:
        """The result as the command prints it with --json."""
        curve = self.curve().to_dict("records")
        best = curve[-1]
        return {
            "settings": shown_settings(self.experiment),
            f"validation_{self.score}": best[self.score],
            **({"validation_interval": [best["low"], best["high"]]} if "low" in best else {}),
            "baselines": self.baselines,
            "n_training_signals": self.n_signals,
            "qpu_seconds": best["qpu_seconds"],
            "max_qpu_seconds": best["max_qpu_seconds"],
            "compiler": repr(self.experiment.circuits),
            "noise": self.experiment.noise,
            "curve": curve,
        }


class Search(ABC):
    """One search. A subclass checks its arguments at once, and sets these attributes.

    Attributes:
        problem: the starting experiment, with its data.
        untuned: the starting settings, within the budget.
        n_validated: how many signals or steps are validated on.
        n_tests: how many independent tests those are worth.
    """

    score: ClassVar[str]
    budget: Budget
    problem: Problem[Any]
    untuned: Experiment
    n_validated: int
    n_tests: float

    def __init__(self, start: Experiment, folder: Path | None) -> None:
        self._start, self._inputs, self._saved = start, start.digests(), SavedScores(folder)

    @abstractmethod
    def first_points(self, n_trials: int) -> list[dict[str, Any]]:
        """The values of the trials to begin with."""

    @abstractmethod
    def suggested(self, trial: optuna.Trial) -> Experiment | None:
        """The experiment at the trial's point; None if it cannot fit the budget."""

    @abstractmethod
    def validate(self, experiment: Experiment, engine: Engine) -> Scores:
        """Its score, and the `loss` that ranks it."""

    @abstractmethod
    def seconds(self, engine: Engine) -> float:
        """Roughly how long `validate` takes for the untuned experiment."""

    @abstractmethod
    def cheaper(self, best: Experiment, share: float) -> Experiment | None:
        """The winner, cut down to this share of its QPU time. None if it cannot be."""

    @abstractmethod
    def baselines(self, best: Experiment) -> dict[str, float]:
        """The score of each classical baseline."""

    def run(self, n_trials: int, announce: Callable[[str], None] = lambda message: None) -> Tuning:
        """Runs that the folder holds are not repeated."""
        check_integer("the number of trials", n_trials, 1, 100_000)
        advice = what_shortens(self._start, "fewer --trials")
        with progress.job(lambda: self._seconds(n_trials), advice):
            self.problem.require_response(self.untuned.engine())
            return self._run(n_trials, announce)

    def _seconds(self, n_trials: int) -> float:
        """Roughly how long the runs take that are left."""
        engine, n_rehearsals = self.untuned.engine(), _FINALISTS + 1 + sum(_SHARES_OF_BUDGET)
        trial = self.seconds(RoughEngine(**vars(engine))) + _SECONDS_PER_TRIAL
        n_saved = self._saved.count()
        n_rehearsals = max(0, n_rehearsals - max(0, n_saved - n_trials))
        return max(0, n_trials - n_saved) * trial + n_rehearsals * self.seconds(engine)

    def _run(self, n_trials: int, announce: Callable[[str], None]) -> Tuning:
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
            if cheaper := best if share == 1 else self.cheaper(best, share):
                self._scores("budget", replace(cheaper, seed=best.seed + 1))

        tuned, table = replace(best, device=self._start.device), pd.DataFrame(self._rows)
        return Tuning(
            tuned, self.score, table, self.baselines(best), self.n_validated, self.n_tests
        )

    def _search(self, n_trials: int, announce: Callable[[str], None]) -> list[Experiment]:
        """The finalists. The sampler is seeded, so a resumed search asks for the same trials."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=self.sampler(n_trials))
        for point in self.first_points(n_trials):
            study.enqueue_trial(point)
        ranked: list[tuple[float, Experiment]] = []
        with progress.task("trials", n_trials) as advance:
            for done in range(1, n_trials + 1):
                trial = study.ask()
                if experiment := self.suggested(trial):
                    ranked.append((self._scores("rough", experiment)["loss"], experiment))
                    study.tell(trial, ranked[-1][0])
                else:
                    study.tell(trial, np.inf)
                if done % 50 == 0:
                    announce(f"trial {done:,} of {n_trials:,} done")
                advance(1)
        finalists = [self.untuned]
        for _, experiment in sorted(ranked, key=lambda entry: entry[0]):
            if len(finalists) <= min(_FINALISTS, n_trials // 2) and experiment not in finalists:
                finalists.append(experiment)
        return finalists

    def sampler(self, n_trials: int) -> optuna.samplers.BaseSampler:
        """What proposes the trials."""
        seed = self._start.seed % 2**32
        # With fewer random trials, it stays near the first points and misses better regions.
        return optuna.samplers.TPESampler(n_startup_trials=n_trials * 3 // 5, seed=seed)

    def _scores(self, stage: str, experiment: Experiment) -> Scores:
        name = self._saved.name(experiment, [stage, self._inputs])
        if not (scores := self._saved.get(name)):
            engine = experiment.engine()
            if stage == "rough":
                engine = RoughEngine(**vars(engine))
            scores = self.validate(experiment, engine)
            self._saved.save(name, scores)
        cost = {
            "qpu_seconds": sum(self.budget.job_seconds(experiment)),
            "max_qpu_seconds": self.budget.needed(experiment),
        }
        self._rows.append({"stage": stage} | shown_settings(experiment) | cost | scores)
        return scores


def shown_settings(experiment: Experiment) -> dict[str, Any]:
    """The settings that a search varies."""
    table = to_table(replace(experiment, device=None))
    parts = {part: names for part, names in _SHOWN.items() if experiment.uses(part)}
    found = {
        name: table[p][name] for p, names in parts.items() for name in names if name in table[p]
    }
    return found | {"shots": experiment.shots}


def require_rehearsal(experiment: Experiment) -> None:
    """Raise InputError unless it is one run on the emulator, with a device and shots."""
    needs = {
        "the emulator": experiment.engine_name == EmulatorEngine.name,
        "a device, whose time is the budget": experiment.device is not None,
        "a number of shots": experiment.shots is not None,
        "sweep=none and run_folder=none": not (experiment.sweep or experiment.run_folder),
    }
    if missing := [what for what, is_there in needs.items() if not is_there]:
        raise InputError(f"tuning needs {missing[0]}")

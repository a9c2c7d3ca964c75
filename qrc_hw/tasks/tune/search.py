"""A search for the best settings within a QPU budget, on training data alone.

Many trials run on a rough model of the rehearsal's noise. The best few are then rehearsed in full.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import optuna
import pandas as pd

from qrc_hw import progress
from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine, RoughEngine
from qrc_hw.tasks.tune.result import Tuning, shown_settings
from qrc_hw.workflow.budget import Budget
from qrc_hw.workflow.data import LoadedData
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.saved_runs import SavedScores, Scores
from qrc_hw.workflow.task import PreparedTask

_FINALISTS = 5
_SECONDS_PER_TRIAL = 0.1  # to fit it to the budget, and to validate its readout
_SHARES_OF_BUDGET = (1 / 8, 1 / 4, 1 / 2, 1)


class _Run(NamedTuple):
    """An experiment and its scores, in one of the stages of `Tuning.table`."""

    stage: str
    experiment: Experiment
    scores: Scores

    @property
    def loss(self) -> float:
        return self.scores["loss"]


class Search(ABC):
    """One search. A subclass checks its arguments at once, and sets these attributes.

    Attributes:
        task: that of the starting experiment, with its data.
        untuned: the starting settings, within the budget.
        n_validated: how many signals or steps are validated on.
        n_tests: how many independent tests those are worth.
    """

    score: ClassVar[str]
    budget: Budget
    task: PreparedTask
    untuned: Experiment
    n_validated: int
    n_tests: float

    def __init__(self, start: Experiment, data: LoadedData, folder: Path | None) -> None:
        self._start, self._inputs, self._saved = start, start.digests(data), SavedScores(folder)

    @abstractmethod
    def first_points(self, n_trials: int) -> list[dict[str, Any]]:
        """The values of the trials to begin with."""

    @abstractmethod
    def suggested(self, trial: optuna.Trial) -> Experiment | None:
        """The experiment at the trial's point; None if it cannot fit the budget."""

    @abstractmethod
    def validate(self, experiment: Experiment, engine: Engine) -> Scores:
        """The experiment's score on the training data, and the `loss` that ranks it."""

    @abstractmethod
    def seconds(self, engine: Engine) -> float:
        """Roughly how long `validate` takes for the untuned experiment."""

    @abstractmethod
    def cheaper(self, best: Experiment, share: float) -> Experiment | None:
        """The winner, cut down to this share of its QPU time. None if it cannot be."""

    @abstractmethod
    def baselines(self, best: Experiment, scores: Scores) -> dict[str, float]:
        """The score of each classical baseline, given the winner and what `validate` gave it."""

    def run(self, n_trials: int) -> Tuning:
        """Search with so many trials. Runs that the folder holds are not repeated."""
        check_integer("the number of trials", n_trials, 1, 100_000)
        advice = self._start.what_shortens("fewer `n_trials`")
        with progress.job(lambda: self._seconds(n_trials), advice):
            self.task.require_response(self.untuned.engine())
            return self._run(n_trials)

    def _seconds(self, n_trials: int) -> float:
        """Roughly how long the runs take that are left."""
        engine, n_rehearsals = self.untuned.engine(), _FINALISTS + 1 + sum(_SHARES_OF_BUDGET)
        trial = self.seconds(RoughEngine(**vars(engine))) + _SECONDS_PER_TRIAL
        n_saved = self._saved.count()
        n_rehearsals = max(0, n_rehearsals - max(0, n_saved - n_trials))
        return max(0, n_trials - n_saved) * trial + n_rehearsals * self.seconds(engine)

    def _run(self, n_trials: int) -> Tuning:
        trials = self._search(n_trials)
        rehearsals = self._rehearsed(self._finalists(trials, n_trials))
        best = min(rehearsals, key=lambda run: run.loss).experiment
        at_budgets = self._at_each_budget(best)
        tuned = replace(best, device=self._start.device)
        return Tuning(
            self.score,
            pd.DataFrame(map(self._row, [*trials, *rehearsals, *at_budgets])),
            self.baselines(best, at_budgets[-1].scores),
            self.n_validated,
            self.n_tests,
            experiment=tuned,
            digests=self._inputs if tuned.data.sources else None,
        )

    def _search(self, n_trials: int) -> list[_Run]:
        """The trials that fit the budget. They are seeded, so a resumed search has the same."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=self.sampler(n_trials))
        for point in self.first_points(n_trials):
            study.enqueue_trial(point)
        runs = []
        with progress.bar("trials", n_trials) as advance:
            for done in range(1, n_trials + 1):
                trial = study.ask()
                if experiment := self.suggested(trial):
                    runs.append(self._scored("rough", experiment))
                    study.tell(trial, runs[-1].loss)
                else:
                    study.tell(trial, np.inf)
                if done % 50 == 0:
                    progress.announce(f"trial {done:,} of {n_trials:,} done")
                advance(1)
        return runs

    def _finalists(self, trials: list[_Run], n_trials: int) -> list[Experiment]:
        """The untuned experiment, and those of the best few trials, each once."""
        finalists, most = [self.untuned], 1 + min(_FINALISTS, n_trials // 2)
        for run in sorted(trials, key=lambda run: run.loss):
            if len(finalists) < most and run.experiment not in finalists:
                finalists.append(run.experiment)
        return finalists

    def _rehearsed(self, finalists: list[Experiment]) -> list[_Run]:
        runs = []
        with progress.bar("rehearsals", len(finalists)) as advance:
            for finalist in finalists:
                runs.append(self._scored("rehearsal", finalist))
                progress.announce(f"rehearsal {len(runs)} of {len(finalists)} done")
                advance(1)
        return runs

    def _at_each_budget(self, best: Experiment) -> list[_Run]:
        """The winner at each share of its QPU time, with other shots than those that chose it."""
        sized = (best if share == 1 else self.cheaper(best, share) for share in _SHARES_OF_BUDGET)
        return [self._scored("budget", replace(each, seed=best.seed + 1)) for each in sized if each]

    def sampler(self, n_trials: int) -> optuna.samplers.BaseSampler:
        """What proposes the trials."""
        seed = self._start.seed % 2**32
        # With fewer random trials, it stays near the first points and misses better regions.
        return optuna.samplers.TPESampler(n_startup_trials=n_trials * 3 // 5, seed=seed)

    def _scored(self, stage: str, experiment: Experiment) -> _Run:
        """The experiment's run in this stage. It is validated only if its scores are not saved."""

        def validated() -> Scores:
            engine = experiment.engine()
            if stage == "rough":
                engine = RoughEngine(**vars(engine))
            return self.validate(experiment, engine)

        name = self._saved.name_of(experiment, [stage, self._inputs])
        return _Run(stage, experiment, self._saved.computed(name, validated))

    def _row(self, run: _Run) -> dict[str, Any]:
        return {
            "stage": run.stage,
            **shown_settings(run.experiment),
            "qpu_seconds": sum(self.budget.job_seconds(run.experiment)),
            "max_qpu_seconds": self.budget.needed(run.experiment),
            **run.scores,
        }


def require_rehearsal(experiment: Experiment) -> None:
    """Raise InputError unless it is one run on the emulator, with a device and shots."""
    needs = {
        "the emulator": experiment.engine_name == EmulatorEngine.name,
        "a device, whose time is the budget": experiment.device is not None,
        "a number of shots": experiment.shots is not None,
        "`sweep=None` and `run_folder=None`": not (experiment.sweep or experiment.run_folder),
    }
    if missing := [what for what, is_there in needs.items() if not is_there]:
        raise InputError(f"tuning needs {missing[0]}")

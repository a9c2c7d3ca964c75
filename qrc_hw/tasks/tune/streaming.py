"""The search for a streaming forecast's settings."""

from collections.abc import Collection
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from optuna import Trial

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.tasks.forecast.budget import ShotBudget
from qrc_hw.tasks.forecast.one_lead import Drive, PreparedLead
from qrc_hw.tasks.forecast.task import Forecast
from qrc_hw.tasks.tune.reservoirs import ReservoirSpace, steps_of
from qrc_hw.tasks.tune.search import Search, require_rehearsal
from qrc_hw.workflow.data import LoadedSeries
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.saved_runs import Scores

_MOST_STEPS = 4  # between two readings


class StreamingSearch(Search):
    """The search for a streaming forecast. It varies kappa and the hold, and not their factors.

    Beside its loaded data, it takes the arguments of `tune`.
    """

    score = "nmse"
    budget: ShotBudget
    task: PreparedLead

    def __init__(
        self,
        experiment: Experiment,
        data: LoadedSeries,
        max_qpu_seconds: float,
        fixed: Collection[str],
        folder: Path | None,
    ) -> None:
        require_rehearsal(experiment)
        start = replace(experiment, device=experiment.rehearsed_device)
        task = start.task.prepare(start, data)
        if not isinstance(task, PreparedLead):
            raise InputError(
                "tuning scores one channel, a fixed number of steps `ahead`. Tune that, and then "
                "give the tuned experiment its `horizon` and its further channels"
            )
        if not start.reservoir.acts_in_mid_circuit:
            raise InputError(
                "a forecast can be tuned only if it has reset_sites, as in the preset streaming. "
                "Any other reset or reading in mid-circuit will do too"
            )
        self.task = task
        super().__init__(experiment, data, folder)
        self.budget = self.task.budget(max_qpu_seconds)
        self.task.check(start.engine())
        self.n_tests = self.n_validated = len(self.task.steps.train)

        self._reservoirs = ReservoirSpace(start, fixed, 1)
        if self._reservoirs.is_free("shots"):
            start = self.budget.fitted()
        elif (needed := self.budget.needed(start)) > max_qpu_seconds:
            raise InputError(
                f"{max_qpu_seconds:g} s cannot pay for these shots; they need {needed} s"
            )
        self.untuned = self._with_choices_made(start, data)
        self.task = PreparedLead(self.untuned, data)  # whose remedy all trials keep

    def _with_choices_made(self, start: Experiment, data: LoadedSeries) -> Experiment:
        """The experiment with the forecast's own choices written out, and its gain in kappa."""
        has_kappa = start.reservoir.is_driven_by_field  # without one, the gain stays a factor
        varied = ["reservoir.kappa", "reservoir.hold"] if has_kappa else ["reservoir.hold"]
        kept = filterfalse(self._reservoirs.is_free, varied)
        settled = PreparedLead(start.changed(Forecast.without_choices(kept)), data).settled()
        if not has_kappa:
            return settled
        assert isinstance(settled.task, Forecast)
        kappa = settled.reservoir.kappa * settled.task.gains[0]
        return settled.changed({"task.gains": [1.0], "reservoir.kappa": kappa})

    def first_points(self, n_trials: int) -> list[dict[str, Any]]:
        point = ReservoirSpace(self.untuned, (), 1).first_point()
        return [point | {"steps": min(_MOST_STEPS, steps_of(self.untuned))}]

    def suggested(self, trial: Trial) -> Experiment | None:
        circuits, steps, changes = self.untuned.circuits, steps_of(self.untuned), {}
        has_steps = isinstance(circuits, Trotter) and circuits.dt is None
        if has_steps and self._reservoirs.is_free("circuits.steps"):
            changes["circuits.steps"] = steps = trial.suggest_int("steps", 1, _MOST_STEPS)
        experiment = self.untuned.changed(changes | self._reservoirs.changes(trial, steps))
        if self._reservoirs.is_free("shots"):
            return self.budget.with_most_shots(experiment)
        return experiment if self.budget.needed(experiment) <= self.budget.seconds else None

    def validate(self, experiment: Experiment, engine: Engine) -> Scores:
        task = self.task
        assert task.task.remedy
        drive = Drive(task.task.remedy, task.task.gains[0], experiment.reservoir)
        readout = task.readout(engine, drive, task.steps.train).validated
        return {"nmse": readout.nmse, "loss": readout.nmse, "n_features": readout.n_features}

    def seconds(self, engine: Engine) -> float:
        return self.task.task.train_fraction * self.task.seconds(engine)

    def cheaper(self, best: Experiment, share: float) -> Experiment | None:
        return self.budget.for_share_of(best, share).with_most_shots(best)

    def baselines(self, best: Experiment, scores: Scores) -> dict[str, float]:
        found = self.task.baselines(int(scores["n_features"]))
        return {name: readout.validated.nmse for name, readout in found.items()}

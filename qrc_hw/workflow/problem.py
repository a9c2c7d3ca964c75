"""What every task that an engine can run has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from qrc_hw import progress
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.jobs import circuit_readings
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import MAX_READINGS, Schedule, circuit_cost
from qrc_hw.model.feed import Feed, in_bases
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.loaded import LoadedData
from qrc_hw.workflow.shortening import what_shortens

Cost = dict[str, Any]


class Result(Protocol):
    """What a task gives."""

    def summary(self) -> Any:
        """The result as the command prints it with --json."""

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table, with the main score first."""


Outcome = TypeVar("Outcome", bound=Result)


class Problem(ABC, Generic[Outcome]):
    """An experiment with its data at hand: what it feeds to an engine, and how that is scored.

    A simulator, a plan for a device and a device's saved bits all go through these methods, so
    they see the same feeds.
    """

    data: LoadedData

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

    @abstractmethod
    def streams(self) -> Iterator[Iterable[Feed]]:
        """The feeds of each call of `Engine.stream` that `evaluate` makes."""

    @abstractmethod
    def check(self, engine: Engine) -> None:
        """Raise InputError, before any work, if this engine cannot run it."""

    @abstractmethod
    def seconds(self, engine: Engine) -> float:
        """Roughly how long `evaluate` takes on this engine."""

    @abstractmethod
    def evaluate(self, engine: Engine) -> Any:
        """Do all the work that needs an engine."""

    @abstractmethod
    def result(self, evaluated: Mapping[str, Any], cost: Cost) -> Outcome:
        """From what `evaluate` gave for each engine, by its name; the main one comes first."""

    def device_feeds(self) -> Iterator[Iterable[Feed]]:
        """`streams`, with each feed once in every basis that has to be measured."""
        return (in_bases(stream, self.bases) for stream in self.streams())

    @property
    def bases(self) -> list[str]:
        """The bases that are measured, each with its own circuits."""
        return self.experiment.bases

    def require_response(self, engine: Engine) -> None:
        """Raise InputError if it gives a score, and no input could change that on this engine."""

    def beside_device(self, rehearsal: Simulator) -> dict[str, Engine]:
        """The engines, by name, to set beside a device's result."""
        return {"rehearsal": rehearsal, "exact": ExactEngine()}

    def completed(self, engine: Engine) -> Engine:
        """A user's engine, with the settings that it leaves unset."""
        return self.experiment.completed(engine)

    def run_seconds(self, engine: Engine | None = None) -> float:
        """Roughly how long `run` takes."""
        return self.seconds(engine or self.experiment.engine())

    def for_device(self) -> Experiment:
        """The experiment with all the settings that a device is to run."""
        return self.settled()

    def require_fit_for(self, backend: str) -> None:
        """Raise InputError, or warn, if this backend's readings would be of no use."""
        self.require_response(EmulatorEngine(self.experiment.circuits))

    def settled(self) -> Experiment:
        """The experiment, with the choices that it makes from its data written out."""
        return self.experiment

    def check_runnable(self) -> None:
        """Raise InputError, before any work, if `run` would refuse the experiment's own engine."""
        self.check(engine := self.experiment.engine())
        self.require_response(engine)

    def run(self, engine: Engine | None = None) -> Outcome:
        """The result on this engine; by default on the experiment's own."""
        with progress.job(lambda: self.run_seconds(engine), what_shortens(self.experiment)):
            return self._run(engine)

    def _run(self, engine: Engine | None) -> Outcome:
        engine = engine or self.experiment.engine()
        self.check(engine)
        self.require_response(engine)
        cost = self.cost_on(engine)  # first, since it may be refused
        return self.result({engine.name: self.evaluate(engine)}, cost)

    def cost_on(self, engine: Engine) -> Cost:
        """What a device would run in place of this engine; empty unless it simulates circuits."""
        return self.cost(self.device_plan(engine)) if isinstance(engine, Simulator) else {}

    def device_plan(self, engine: Simulator) -> Plan:
        """This simulator's plan, with the options of IBM's that it does not rehearse."""
        plan, options = engine.plan(self.experiment.reservoir), self.experiment.ibm
        if options.fractional_gates and plan.device:
            plan = replace(plan, fractional=True).on(plan.device, engine.tiles)
        return replace(plan, twirled=options.twirling)

    def cost(self, plan: Plan) -> Cost:
        """Its circuits under this plan and, if that has a device, the tiles and the QPU time."""
        n_readings, last, n_channels = 0, 0, 1
        for stream in self.device_feeds():
            for feed in stream:
                n_readings += len(feed) * len(circuit_readings(feed, plan.reservoir).read_at)
                last, n_channels = max(last, int(np.max(feed.read_at))), feed.n_channels
        if plan.device and n_readings <= MAX_READINGS:
            return Schedule(plan, self.device_feeds()).cost()
        deepest = plan.circuits.n_blocks(plan.reservoir, last)
        return circuit_cost(plan, n_readings, len(self.bases), deepest, n_channels)


def qpu_score(cost: Cost) -> dict[str, float]:
    """The part of a cost that a sweep's table shows."""
    return {"qpu_seconds": cost["qpu_seconds"]} if "qpu_seconds" in cost else {}

"""How many shots a QPU budget buys for a forecast."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from qrc_hw.devices.cost import MAX_EXECUTIONS
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.jobs import circuit_readings
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.rewinding import feeds_as_run
from qrc_hw.workflow.budget import FEWEST_SHOTS, Budget
from qrc_hw.workflow.experiment import Experiment

if TYPE_CHECKING:
    from qrc_hw.tasks.forecast.prepared import PreparedForecast


@dataclass(frozen=True)
class ShotBudget(Budget):
    """The QPU budget of a forecast, which is spent on shots.

    Attributes:
        circuits: the last reading of each kind of circuit, and how many there are.
    """

    circuits: tuple[tuple[int, int], ...]

    shot_choices = range(FEWEST_SHOTS, MAX_EXECUTIONS // 2 + 1)

    @classmethod
    def of(cls, task: "PreparedForecast", seconds: float) -> Self:
        """This forecast's budget. Raises InputError unless it has a device."""
        experiment, lasts = task.experiment, Counter[int]()
        engine, reservoir = experiment.engine(), experiment.reservoir
        if not (isinstance(engine, Simulator) and engine.device):
            raise InputError(
                "a forecast can be fitted to a QPU budget only on a device or its rehearsal, as in "
                "the preset streaming"
            )
        for feed in feeds_as_run(reservoir, task.sized_feeds(), on_a_device=True):
            lasts.update(
                dict.fromkeys(circuit_readings(feed, reservoir).read_at.tolist(), len(feed))
            )
        tiles = task.device_plan(engine).tiles
        if not reservoir.reads_each_step:  # a tile that would get no reading is left out
            tiles = tiles[: max(lasts.values())]
        n_channels = task.series.inputs.shape[1]
        return cls(task, seconds, n_channels, tiles, tuple(lasts.items()))

    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        at_once = len(plan.tiles) // plan.n_sharing
        return [(last, -(-count // at_once)) for last, count in self.circuits]

    def fitted(self, keeps_shots: bool = False) -> Experiment:
        experiment = self.task.experiment
        if fitting := self.with_most_shots(experiment):
            return fitting
        least = self.needed(replace(experiment, shots=FEWEST_SHOTS))
        raise InputError(
            f"{self.seconds:g} s cannot pay for this series; that needs at least {least:,} s. "
            "Raise `max_qpu_seconds`, or use less of it with `length`"
        )

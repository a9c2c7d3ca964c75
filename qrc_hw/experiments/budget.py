"""How many shots or windows a QPU budget buys."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from qrc_hw.devices.cost import MAX_EXECUTIONS, allowance
from qrc_hw.devices.tiling import Tile
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import InputError, check_positive
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.forecast import ForecastProblem
from qrc_hw.learning.protocols import Windows
from qrc_hw.sampling.plan import Plan
from qrc_hw.sampling.schedule import job_shares

DEFAULT_SECONDS = 60.0
FEWEST_SHOTS = 8


@dataclass(frozen=True)
class Budget(ABC):
    """A limit on what `ibm plan` asks for. It needs only the sizes of the data, not its samples."""

    seconds: float
    n_channels: int
    tiles: tuple[Tile, ...]

    most_shots: ClassVar[int]

    @abstractmethod
    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        """The last reading of each kind of circuit, and how many rounds it takes."""

    def job_seconds(self, experiment: Experiment) -> list[float]:
        """The estimate for each job."""
        reservoir = experiment.reservoir
        plan = Plan(reservoir, experiment.circuits, experiment.shots).with_random_phases()
        plan = replace(
            plan, device=experiment.loaded_device, tiles=self.tiles, twirled=experiment.ibm.twirling
        )
        rounds = self.rounds(experiment, plan) * len(experiment.bases)
        counts = sorted((plan.circuits.n_blocks(reservoir, last), n) for last, n in rounds)
        return [share.qpu_seconds for share in job_shares(plan, counts, self.n_channels)]

    def needed(self, experiment: Experiment) -> int:
        """The budget that it needs."""
        return sum(map(allowance, self.job_seconds(experiment)))

    def with_most_shots(self, experiment: Experiment) -> Experiment | None:
        """With as many shots as fit; None if that is too few to be of use."""
        choices = range(FEWEST_SHOTS, self.most_shots + 1)
        fit = bisect_right(
            choices, self.seconds, key=lambda shots: self.needed(replace(experiment, shots=shots))
        )
        return replace(experiment, shots=choices[fit - 1]) if fit else None


@dataclass(frozen=True)
class WindowBudget(Budget):
    """For a classification in which every signal has room for all its windows.

    Attributes:
        stream_sizes: the numbers of training and of test signals, which fill rounds of their own.
    """

    stream_sizes: tuple[int, ...]

    most_shots = 10_000

    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        at_once = len(self.tiles) // plan.n_sharing
        return [
            (cut.read_at[-1], sum(-(-size * cut.n_pieces // at_once) for size in self.stream_sizes))
            for cut in experiment.protocol.cuts(plan.reservoir.n_nodes)
        ]

    def with_most_windows(self, experiment: Experiment, most: int) -> Experiment | None:
        """With as many windows as fit, up to `most`; None if that is under two for each segment."""
        windows = experiment.protocol
        assert isinstance(windows, Windows) and windows.n_segments

        def with_windows(count: int) -> Experiment:
            return replace(experiment, protocol=replace(windows, n_windows=count))

        choices = range(min(most, 2 * windows.n_segments), most + 1)
        fit = bisect_right(choices, self.seconds, key=lambda n: self.needed(with_windows(n)))
        return with_windows(choices[fit - 1]) if fit else None


@dataclass(frozen=True)
class StretchBudget(Budget):
    """For a forecast with resets.

    Attributes:
        stretches: the last reading of each kind of stretch, and how many there are.
    """

    stretches: tuple[tuple[int, int], ...]

    most_shots = MAX_EXECUTIONS // 2

    @classmethod
    def of(cls, problem: ForecastProblem, seconds: float) -> Self:
        """Raises InputError unless the forecast streams through a device."""
        experiment, lasts = problem.experiment, Counter[int]()
        engine = experiment.engine()
        if not (
            experiment.reservoir.reset_sites and isinstance(engine, Simulator) and engine.device
        ):
            raise InputError(
                "a forecast can be fitted to a QPU budget only if it has reset_sites and a device, "
                "as with --preset streaming"
            )
        for feed in problem.features.feeds(problem.scaled, problem.now):
            lasts[int(feed.read_at[-1])] += len(feed)
        tiles = engine.plan(experiment.reservoir).tiles
        return cls(check_positive("max_qpu_seconds", seconds), 1, tiles, tuple(lasts.items()))

    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        return list(self.stretches)

    def fitted(self, experiment: Experiment) -> Experiment:
        """With as many shots as fit. Raises InputError if that is too few to be of use."""
        if fitting := self.with_most_shots(experiment):
            return fitting
        least = self.needed(replace(experiment, shots=FEWEST_SHOTS))
        raise InputError(
            f"{self.seconds:g} s cannot pay for this series; that needs at least {least:,} s. "
            "Raise --max-qpu-seconds, or use less of it with --length"
        )

"""How many shots or windows a QPU budget buys."""

import warnings
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from qrc_hw.devices.cost import MAX_EXECUTIONS, MOST_RESULT_BYTES
from qrc_hw.devices.pricing import BY_FORMULA, Pricing
from qrc_hw.devices.tiling import Tile
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import InputError, check_positive
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.forecast import ForecastProblem
from qrc_hw.experiments.problems import problem_of
from qrc_hw.experiments.supervised import SupervisedProblem
from qrc_hw.learning.protocols import Windows
from qrc_hw.learning.scales import EXACT_WINDOWS, Scales
from qrc_hw.sampling.plan import Plan
from qrc_hw.sampling.schedule import job_shares, round_bytes

DEFAULT_SECONDS = 60.0
FEWEST_SHOTS = 8


@dataclass(frozen=True)
class Budget(ABC):
    """A limit on what `ibm plan` asks for. It needs only the sizes of the data, not its samples."""

    seconds: float
    n_channels: int
    tiles: tuple[Tile, ...]
    pricing: Pricing = field(default=BY_FORMULA, kw_only=True)

    most_shots: ClassVar[int]

    @abstractmethod
    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        """The last reading of each kind of circuit, and how many rounds it takes."""

    def job_seconds(self, experiment: Experiment) -> list[float]:
        """The formula's time for each job."""
        plan, counts = self._laid_out(experiment)
        return [share.qpu_seconds for share in job_shares(plan, counts, self.n_channels)]

    def needed(self, experiment: Experiment) -> int:
        """The budget that it needs."""
        return sum(map(self.pricing.allowance, self.job_seconds(experiment)))

    def for_share_of(self, experiment: Experiment, share: float) -> Self:
        """A limit of this share of its estimate. A margin is not spent, so none is counted."""
        seconds = share * sum(self.job_seconds(experiment))
        return replace(self, seconds=seconds, pricing=Pricing(margin_seconds=0.0))

    def with_most_shots(self, experiment: Experiment) -> Experiment | None:
        """With as many shots as fit; None if that is too few to be of use."""

        def is_too_many(shots: int) -> bool:
            changed = replace(experiment, shots=shots)
            plan, counts = self._laid_out(changed)
            deepest, _ = counts[-1]
            size = round_bytes(plan, deepest, self.n_channels)
            return size > MOST_RESULT_BYTES or self.needed(changed) > self.seconds

        choices = range(FEWEST_SHOTS, self.most_shots + 1)
        fit = bisect_right(choices, False, key=is_too_many)
        return replace(experiment, shots=choices[fit - 1]) if fit else None

    def _laid_out(self, experiment: Experiment) -> tuple[Plan, list[tuple[int, int]]]:
        """Its plan, and each depth with its number of rounds."""
        reservoir = experiment.reservoir
        plan = replace(
            Plan(reservoir, experiment.circuits, experiment.shots).with_random_phases(),
            device=experiment.loaded_device,
            tiles=self.tiles,
            twirled=experiment.ibm.twirling,
            tiles_are_listed=isinstance(experiment.tiles, Sequence),
        )
        rounds = self.rounds(experiment, plan) * len(experiment.bases)
        counts = sorted((plan.circuits.n_blocks(reservoir, last), n) for last, n in rounds)
        return plan.sized_for(counts[-1][0], self.n_channels), counts


@dataclass(frozen=True)
class WindowBudget(Budget):
    """For a classification or a regression with windows.

    Attributes:
        stream_lengths: of the training signals and of the test signals, which fill rounds of their
            own.
    """

    stream_lengths: tuple[Counter[int], ...]

    most_shots = 10_000

    @classmethod
    def of(cls, problem: SupervisedProblem[Any], seconds: float) -> Self:
        """Raises InputError unless it runs windows on a device or its rehearsal."""
        experiment, signals = problem.experiment, problem.data.signals
        engine = experiment.engine()
        has_windows = isinstance(experiment.protocol, Windows | Scales)
        if not (has_windows and isinstance(engine, Simulator) and engine.device):
            raise InputError(
                "a QPU budget needs windows and a device, as with --preset hardware or multiscale"
            )
        return cls(
            check_positive("max_qpu_seconds", seconds),
            problem.feature_map.n_channels,
            problem.device_plan(engine).tiles,
            tuple(Counter(len(signals[index]) for index in part) for part in problem.parts()),
        )

    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        at_once, counts = len(self.tiles) // plan.n_sharing, Counter[int]()
        for lengths in self.stream_lengths:
            for cut in experiment.protocol.cuts(plan.reservoir.n_nodes):
                n_pieces = sum(n * cut.most_pieces(length) for length, n in lengths.items())
                counts[cut.read_at[-1]] += -(-n_pieces // at_once)
        return list(counts.items())

    def with_most_windows(self, experiment: Experiment, most: int) -> Experiment | None:
        """With as many windows as fit, up to `most`; None if that is under two for each segment."""
        windows = experiment.protocol
        assert isinstance(windows, Windows | Scales)

        def with_windows(count: int) -> Experiment:
            return replace(experiment, protocol=replace(windows, n_windows=count))

        choices = range(min(most, fewest_windows(windows)), most + 1)
        fit = bisect_right(choices, self.seconds, key=lambda n: self.needed(with_windows(n)))
        return with_windows(choices[fit - 1]) if fit else None

    def fitted(self, problem: SupervisedProblem[Any]) -> Experiment:
        """Its experiment with windows and shots that use up the budget.

        On a small one, `Scales` give up views, scales and windows, and `Windows` their windows and
        shots alike.

        Raises:
            InputError: if the budget cannot pay for even the fewest.
        """
        settled = problem.settled()
        asked, protocol = problem.experiment.protocol, settled.protocol
        assert isinstance(protocol, Windows | Scales) and protocol.n_windows and settled.shots
        share = min(1.0, self.seconds / self.needed(settled))
        if isinstance(asked, Scales) and isinstance(protocol, Scales):
            tries = [replace(settled, protocol=asked.thinned(protocol, s)) for s in (share, 0)]
        else:
            tries = [replace(settled, shots=max(FEWEST_SHOTS, round(settled.shots * share**0.5)))]
        tries.append(replace(tries[-1], shots=FEWEST_SHOTS))
        for experiment in tries:
            fitting = self.with_most_windows(experiment, max(protocol.n_windows, EXACT_WINDOWS))
            if fitting:  # very few shots can cost more, since the readout check then has more sets
                return self.with_most_shots(fitting) or fitting
        fewest = {"protocol.n_windows": fewest_windows(protocol)}
        least = min(self.needed(each.changed(fewest)) for each in tries)
        raise InputError(
            f"{self.seconds:g} s cannot pay for these signals; that needs at least {least:,} s"
        )


def fewest_windows(protocol: Windows | Scales) -> int:
    """Two for each segment, so that they have a deviation."""
    return 2 * (protocol.n_segments or 1) if isinstance(protocol, Windows) else 2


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
        for feed in problem.sized_feeds():
            lasts[int(feed.read_at[-1])] += len(feed)
        tiles = problem.device_plan(engine).tiles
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


def within_budget(experiment: Experiment, max_qpu_seconds: float) -> Experiment:
    """The experiment with as many windows and shots as a QPU budget buys.

    `Scales` spread the budget evenly over their scales and views. A streaming forecast spends it on
    shots. The budget is the one that `qrc-hw ibm plan` asks for: the estimate, and each job's
    margin. If it has no room for a margin, the estimate alone is fitted to it, with a warning.

    Raises:
        InputError: if the budget is too small, or the experiment has no device, or neither windows
            nor resets.
    """
    return priced_within(experiment, max_qpu_seconds, BY_FORMULA)


def priced_within(experiment: Experiment, seconds: float, pricing: Pricing) -> Experiment:
    """`within_budget`, with a margin or a correction of its own."""
    if experiment.shots is None:
        raise InputError("a QPU budget is spent on shots, but this experiment takes none")
    problem = problem_of(experiment)
    budget: StretchBudget | WindowBudget
    start: Any
    if isinstance(problem, ForecastProblem):
        budget, start = StretchBudget.of(problem, seconds), problem.experiment
    elif isinstance(problem, SupervisedProblem):
        budget, start = WindowBudget.of(problem, seconds), problem
    else:
        raise InputError(f"the task {experiment.task.kind} cannot be fitted to a QPU budget")
    budget = replace(budget, pricing=pricing)
    try:
        return budget.fitted(start)
    except InputError as refusal:
        try:
            fitted = replace(budget, pricing=replace(pricing, margin_seconds=0.0)).fitted(start)
        except InputError:
            raise refusal from None
    warnings.warn(
        f"{seconds:g} s leave no room for a job's margin, so only the estimate is fitted to them. "
        f"To submit this takes a budget of {budget.needed(fitted):,} s",
        stacklevel=1,
    )
    return fitted

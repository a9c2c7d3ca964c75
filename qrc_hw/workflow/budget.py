"""How many shots or windows a QPU budget buys."""

import warnings
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

from qrc_hw.devices.cost import BY_FORMULA, MAX_EXECUTIONS, MOST_RESULT_BYTES, Pricing
from qrc_hw.devices.tiling import Tile
from qrc_hw.errors import InputError, check_positive
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import job_shares, round_bytes
from qrc_hw.learning.protocols import Windows
from qrc_hw.learning.scales import EXACT_WINDOWS, Scales
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.forecast import ForecastProblem
from qrc_hw.workflow.picked_scales import picked_scales
from qrc_hw.workflow.presets import MULTISCALE_SHOTS
from qrc_hw.workflow.problems import problem_of
from qrc_hw.workflow.sites import with_enough_sites
from qrc_hw.workflow.supervised import SupervisedProblem
from qrc_hw.workflow.tasks import Supervised

DEFAULT_SECONDS = 60.0
FEWEST_SHOTS = 8
_SHARE_WITHOUT_PICKS = 0.5  # of the cost of all kinds of windows, from which on all are fed
_FEWEST_TO_TELL = 16  # windows of a signal
_ENDLESS = 2**20  # samples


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
            tiles_are_fixed=isinstance(experiment.tiles, Sequence),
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

    def fitted(self, problem: SupervisedProblem[Any], keeps_shots: bool = False) -> Experiment:
        """Its experiment with windows and shots that use up the budget.

        On a small one, `Scales` keep the few kinds of windows that tell most, and `Windows` give up
        windows and shots alike.

        Raises:
            InputError: if the budget cannot pay for even the fewest.
        """
        settled, asked = problem.settled(), problem.experiment.protocol
        protocol = settled.protocol
        assert isinstance(protocol, Windows | Scales) and protocol.n_windows and settled.shots
        share = min(1.0, self.seconds / self.needed(settled))
        shots = [settled.shots] if keeps_shots else [settled.shots, FEWEST_SHOTS]
        if isinstance(asked, Windows):
            shots[0] = max(FEWEST_SHOTS, round(settled.shots * share**0.5))
        is_open = isinstance(asked, Scales) and not (asked.picks or (asked.strides and asked.views))
        needs_picks = is_open and share < _SHARE_WITHOUT_PICKS
        for count in shots:
            experiment = replace(settled, shots=count)
            if needs_picks:
                if not (affordable := self._on_one_kind(experiment, keeps_shots)):
                    continue
                n_windows = affordable.protocol.cuts(1)[0].n_pieces
                self._warn_if_too_few(experiment, n_windows)
                picked = picked_scales(problem, n_windows, affordable.shots or count)
                experiment = replace(experiment, protocol=picked)
            fitting = self.with_most_windows(experiment, max(protocol.n_windows, EXACT_WINDOWS))
            if fitting:  # very few shots can cost more, since the readout check then has more sets
                return fitting if keeps_shots else self.with_most_shots(fitting) or fitting
        smallest = _with_one_kind(settled) if needs_picks else settled
        smallest = smallest.changed({"protocol.n_windows": fewest_windows(protocol)})
        least = min(self.needed(replace(smallest, shots=count)) for count in shots)
        raise InputError(
            f"{self.seconds:g} s cannot pay for these {len(problem.data):,} signals; that needs at "
            f"least {least:,} s. Raise max_qpu_seconds (--max-qpu-seconds), or use fewer signals"
        )

    def _warn_if_too_few(self, experiment: Experiment, n_windows: int) -> None:
        if n_windows < _FEWEST_TO_TELL:
            enough = _with_one_kind(experiment).changed({"protocol.n_windows": _FEWEST_TO_TELL})
            warnings.warn(
                f"{self.seconds:g} s buy only {n_windows} windows for each signal, which seldom "
                f"tell much; {_FEWEST_TO_TELL} of them need {self._roomy().needed(enough):,} s",
                stacklevel=1,
            )

    def _roomy(self) -> Self:
        """This budget, had every signal room for any number of windows."""
        counts = tuple(Counter({_ENDLESS: lengths.total()}) for lengths in self.stream_lengths)
        return replace(self, stream_lengths=counts)

    def _on_one_kind(self, experiment: Experiment, keeps_shots: bool) -> Experiment | None:
        """All of the budget spent on one kind of window."""
        roomy = self._roomy()
        fitting = roomy.with_most_windows(_with_one_kind(experiment), _ENDLESS // 2)
        return fitting if keeps_shots or not fitting else roomy.with_most_shots(fitting) or fitting


def _with_one_kind(experiment: Experiment) -> Experiment:
    return experiment.changed({"protocol.strides": [1], "protocol.views": ["contrast"]})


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

    `Scales` spend a small one on the few kinds of windows that tell most, which a simulation of
    training signals finds in up to a minute or so. A streaming forecast spends it on shots. The
    budget is the one that `qrc-hw ibm plan` asks for: the estimate, and each job's
    margin. If it has no room for a margin, the estimate alone is fitted to it, with a warning.

    Raises:
        InputError: if the budget is too small, or the experiment has no device, or neither windows
            nor resets.
    """
    return priced_within(experiment, max_qpu_seconds, BY_FORMULA)


def takes_default_budget(experiment: Experiment) -> bool:
    """Whether it rehearses `Scales` on a device, and leaves their number of windows open."""
    protocol = experiment.protocol
    is_open = isinstance(protocol, Scales) and protocol.n_windows is None
    is_rehearsed = experiment.uses("device") and None not in (experiment.device, experiment.shots)
    is_single_run = experiment.sweep is None and experiment.run_folder is None
    return isinstance(experiment.task, Supervised) and is_open and is_rehearsed and is_single_run


def within_default_budget(
    experiment: Experiment, fixed: Collection[str] = (), pricing: Pricing = BY_FORMULA
) -> Experiment:
    """Within a QPU minute if it `takes_default_budget`, and otherwise as it is.

    Args:
        fixed: the settings that the user gave. Shots also stay if they differ from the preset's.
    """
    if not takes_default_budget(experiment):
        return experiment
    keeps_shots = "shots" in fixed or experiment.shots != MULTISCALE_SHOTS
    return priced_within(experiment, DEFAULT_SECONDS, pricing, keeps_shots)


def priced_within(
    experiment: Experiment, seconds: float, pricing: Pricing, keeps_shots: bool = False
) -> Experiment:
    """`within_budget`, with a margin or a correction of its own, or with windows alone."""
    if experiment.shots is None:
        raise InputError("a QPU budget is spent on shots, but this experiment takes none")
    problem = problem_of(with_enough_sites(experiment))
    budget: StretchBudget | WindowBudget
    fit: Callable[[Any], Experiment]
    if isinstance(problem, ForecastProblem):
        budget = StretchBudget.of(problem, seconds)
        fit = partial(StretchBudget.fitted, experiment=problem.experiment)
    elif isinstance(problem, SupervisedProblem):
        budget = WindowBudget.of(problem, seconds)
        fit = partial(WindowBudget.fitted, problem=problem, keeps_shots=keeps_shots)
    else:
        raise InputError(f"the task {experiment.task.kind} cannot be fitted to a QPU budget")
    budget = replace(budget, pricing=pricing)
    try:
        return fit(budget)
    except InputError as refusal:
        try:
            fitted = fit(replace(budget, pricing=replace(pricing, margin_seconds=0.0)))
        except InputError:
            raise refusal from None
    warnings.warn(
        f"{seconds:g} s leave no room for a job's margin, so only the estimate is fitted to them. "
        f"To submit this takes a budget of {budget.needed(fitted):,} s",
        stacklevel=1,
    )
    return fitted

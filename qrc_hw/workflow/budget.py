"""How many shots or windows a QPU budget buys."""

import warnings
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from qrc_hw.circuits.program import Outline
from qrc_hw.devices.cost import BY_FORMULA, MOST_RESULT_BYTES, Pricing
from qrc_hw.devices.tiling import Tile
from qrc_hw.errors import InputError, check_positive
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import Circuit, in_running_order, job_shares, round_bytes
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import prepare
from qrc_hw.workflow.task import PreparedTask

DEFAULT_SECONDS = 60.0
FEWEST_SHOTS = 8


@dataclass(frozen=True)
class Budget(ABC):
    """A limit on what `ibm plan` asks for. It needs only the sizes of the data, not its samples.

    Attributes:
        task: the prepared task that is to fit it.
        shot_choices: the numbers of shots that it may buy, ascending.
    """

    task: Any
    seconds: float
    n_channels: int
    tiles: tuple[Tile, ...]
    pricing: Pricing = field(default=BY_FORMULA, kw_only=True)

    shot_choices: ClassVar[Sequence[int]]

    @abstractmethod
    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        """The last reading of each kind of circuit, and how many rounds it takes."""

    @abstractmethod
    def fitted(self, keeps_shots: bool = False) -> Experiment:
        """The task's experiment, with settings that use up the budget.

        Raises:
            InputError: if the budget cannot pay for even the least.
        """

    def job_seconds(self, experiment: Experiment) -> list[float]:
        """The formula's time for each job."""
        return [share.qpu_seconds for share in job_shares(*self._laid_out(experiment))]

    def needed(self, experiment: Experiment) -> int:
        """The budget that this experiment needs, with each job's margin."""
        return sum(map(self.pricing.allowance, self.job_seconds(experiment)))

    def for_share_of(self, experiment: Experiment, share: float) -> Self:
        """A budget of this share of the experiment's estimate. Unspent margins do not count."""
        seconds = share * sum(self.job_seconds(experiment))
        return replace(self, seconds=seconds, pricing=Pricing(margin_seconds=0.0))

    def with_most_shots(self, experiment: Experiment) -> Experiment | None:
        """The experiment with as many shots as fit; None if that is too few to be of use."""

        def is_too_many(shots: int) -> bool:
            changed = replace(experiment, shots=shots)
            plan, work = self._laid_out(changed)
            size = round_bytes(plan, work[-1][0])
            return size > MOST_RESULT_BYTES or self.needed(changed) > self.seconds

        fit = bisect_right(self.shot_choices, False, key=is_too_many)
        return replace(experiment, shots=self.shot_choices[fit - 1]) if fit else None

    def tiles_of(self, experiment: Experiment) -> tuple[Tile, ...]:
        """The tiles that this experiment would run on."""
        return self.tiles

    def plan_of(self, experiment: Experiment) -> Plan:
        """The experiment's plan, as a device would run it."""
        return Plan(
            experiment.reservoir,
            experiment.circuits,
            experiment.shots,
            device=experiment.loaded_device,
            tiles=self.tiles_of(experiment),
            twirled=experiment.ibm.twirling,
            tiles_are_fixed=isinstance(experiment.tiles, Sequence),
            mitigation=experiment.mitigation,
        ).with_random_phases()

    def _laid_out(self, experiment: Experiment) -> tuple[Plan, list[tuple[Outline, int]]]:
        """The experiment's plan, and its work as `job_shares` takes it, the deepest last."""
        plan = self.plan_of(experiment)
        counts = Counter[Circuit]()
        for last, n_rounds in sorted(self.rounds(experiment, plan)):
            for basis, change in self.task.variants(plan):
                counts[plan.outline(last, self.n_channels, basis, change), basis] += n_rounds
        work = [(circuit[0], counts[circuit]) for circuit in in_running_order(counts)]
        return plan.sized_for(work[-1][0].n_blocks, self.n_channels), work


def within_budget(experiment: Experiment, max_qpu_seconds: float) -> Experiment:
    """The experiment with as many windows and shots as a QPU budget buys.

    `Scales` spend a small one on the few kinds of windows that tell most, which a simulation of
    training signals finds in up to a minute or so. A streaming forecast spends it on shots, and a
    comparison also chooses its tiles and any open depth.

    The budget is the one that `qrc-hw ibm plan` asks for: the estimate, and each job's
    margin. If it has no room for a margin, the estimate alone is fitted to it, with a warning.

    Args:
        experiment: one that runs on a device or its rehearsal, with shots.
        max_qpu_seconds: the budget.

    Raises:
        InputError: if the budget is too small, or the experiment has no device, or is of none of
            those kinds.
    """
    return priced_within(prepare(experiment), max_qpu_seconds, BY_FORMULA)


def within_default_budget(
    task: PreparedTask, fixed: Collection[str] = (), pricing: Pricing = BY_FORMULA
) -> PreparedTask:
    """The task within a QPU minute if it `takes_default_budget`, and otherwise as it is.

    Args:
        fixed: the settings that the user gave. Shots also stay if they differ from the preset's.
    """
    if not task.takes_default_budget:
        return task
    keeps_shots = "shots" in fixed or task.experiment.shots != task.open_shots
    return task.with_experiment(priced_within(task, DEFAULT_SECONDS, pricing, keeps_shots))


def priced_within(
    task: PreparedTask, seconds: float, pricing: Pricing, keeps_shots: bool = False
) -> Experiment:
    """The task's experiment within a budget, at these prices, and perhaps with its own shots."""
    if task.experiment.shots is None:
        raise InputError("a QPU budget is spent on shots, but this experiment takes none")
    budget = replace(task.budget(check_positive("`max_qpu_seconds`", seconds)), pricing=pricing)
    try:
        return budget.fitted(keeps_shots)
    except InputError as refusal:
        without_margin = replace(budget, pricing=replace(pricing, margin_seconds=0.0))
        try:
            fitted = without_margin.fitted(keeps_shots)
        except InputError:
            raise refusal from None
    warnings.warn(
        f"{seconds:g} s leave no room for a job's margin, so only the estimate is fitted to them. "
        f"To submit this takes a budget of {budget.needed(fitted):,} s",
        stacklevel=1,
    )
    return fitted

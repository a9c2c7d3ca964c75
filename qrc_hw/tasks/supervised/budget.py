"""How a classification or a regression divides a QPU budget among windows and shots."""

import warnings
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.plan import Plan
from qrc_hw.learning.protocols.scales import EXACT_WINDOWS, Scales
from qrc_hw.learning.protocols.windows import Windows
from qrc_hw.tasks.supervised.picked_scales import picked_scales
from qrc_hw.workflow.budget import FEWEST_SHOTS, Budget
from qrc_hw.workflow.experiment import Experiment

if TYPE_CHECKING:
    from qrc_hw.tasks.supervised.task import PreparedSupervised

_SHARE_WITHOUT_PICKS = 0.5  # of the cost of all kinds of windows, from which on all are fed
_FEWEST_TO_TELL = 16  # windows of a signal
_ENDLESS = 2**20  # samples


@dataclass(frozen=True)
class WindowBudget(Budget):
    """The QPU budget of a classification or a regression, which buys windows and shots.

    Attributes:
        stream_lengths: of the training signals and of the test signals, which fill rounds of their
            own.
    """

    stream_lengths: tuple[Counter[int], ...]

    shot_choices = range(FEWEST_SHOTS, 10_001)

    @classmethod
    def of(cls, task: "PreparedSupervised", seconds: float) -> Self:
        """This task's budget. Raises InputError unless it runs windows on a device."""
        experiment, signals = task.experiment, task.data.signals
        engine = experiment.engine()
        has_windows = isinstance(experiment.protocol, Windows | Scales)
        if not (has_windows and isinstance(engine, Simulator) and engine.device):
            raise InputError(
                "a QPU budget needs windows and a device, as in the presets hardware and multiscale"
            )
        return cls(
            task,
            seconds,
            task.feature_map.n_channels,
            task.device_plan(engine).tiles,
            tuple(Counter(len(signals[index]) for index in part) for part in task.parts()),
        )

    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        at_once, counts = len(self.tiles) // plan.n_sharing, Counter[int]()
        for lengths in self.stream_lengths:
            for cut in experiment.protocol.cuts(plan.reservoir.n_nodes):
                n_pieces = sum(n * cut.most_pieces(length) for length, n in lengths.items())
                counts[cut.read_at[-1]] += -(-n_pieces * plan.n_copies // at_once)
        return list(counts.items())

    def with_most_windows(self, experiment: Experiment, most: int) -> Experiment | None:
        """The experiment with as many windows as fit, up to `most`; None if they are too few."""
        windows = experiment.protocol
        assert isinstance(windows, Windows | Scales)

        def with_windows(count: int) -> Experiment:
            return replace(experiment, protocol=replace(windows, n_windows=count))

        choices = range(min(most, fewest_windows(windows)), most + 1)
        fit = bisect_right(choices, self.seconds, key=lambda n: self.needed(with_windows(n)))
        return with_windows(choices[fit - 1]) if fit else None

    def fitted(self, keeps_shots: bool = False) -> Experiment:
        """The experiment with windows and shots that use up the budget.

        On a small one, `Scales` keep the few kinds of windows that tell most, and `Windows` give up
        windows and shots alike.

        Raises:
            InputError: if the budget cannot pay for even the fewest.
        """
        task = self.task
        settled, asked = task.settled(), task.experiment.protocol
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
                picked = picked_scales(task, n_windows, affordable.shots or count)
                experiment = replace(experiment, protocol=picked)
            fitting = self.with_most_windows(experiment, max(protocol.n_windows, EXACT_WINDOWS))
            if fitting:  # very few shots can cost more, since the readout check then has more sets
                return fitting if keeps_shots else self.with_most_shots(fitting) or fitting
        smallest = _with_one_kind(settled) if needs_picks else settled
        smallest = smallest.changed({"protocol.n_windows": fewest_windows(protocol)})
        least = min(self.needed(replace(smallest, shots=count)) for count in shots)
        raise InputError(
            f"{self.seconds:g} s cannot pay for these {len(task.data):,} signals; that needs at "
            f"least {least:,} s. Raise `max_qpu_seconds`, or use fewer signals"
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
        """This budget, as if every signal had room for any number of windows."""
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
    """The least number of windows: two for each segment, so that they have a deviation."""
    return 2 * (protocol.n_segments or 1) if isinstance(protocol, Windows) else 2

"""The settings that `tune` varies in a classification, and their ranges."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Trial

from qrc_hw.learning.protocols.windows import Windows
from qrc_hw.learning.signals import Signals, longest_run, present_steps
from qrc_hw.workflow.budget import FEWEST_SHOTS, WindowBudget, fewest_windows
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.reservoir_space import ReservoirSpace, steps_of

_MOST_CIRCUITS = 30_000  # that one trial simulates, which bounds its time whatever the budget
_LONGEST_WINDOW = 14  # in steps; today's devices keep almost nothing of a longer one
# The default drive is strong and brief, which suits clean signals. This one suits noisy ones.
_GENTLE_DRIVE = {"step": 0.4, "gain": 2.8, "input sites": "every fourth"}
_GENTLE_LENGTH = 11


class WindowSpace:
    """Experiments around a starting one, each of which fits the budget.

    Args:
        fixed: the dotted keys of the settings that stay as they are.
        training: the signals that trials run on.
        shortest: the fewest samples in a row that any signal has, so that every window fits all.
    """

    def __init__(
        self,
        start: Experiment,
        fixed: Collection[str],
        budget: WindowBudget,
        training: Signals,
        shortest: int,
    ) -> None:
        assert isinstance(start.protocol, Windows)
        self.start, self.budget, self._training = start, budget, training
        self._room = max(1, shortest * 2 // 3)  # the most samples in a window
        self._widest_stride = max(1, self._room // 6)
        self._reservoirs = ReservoirSpace(start, fixed, budget.n_channels)
        self._is_free = self._reservoirs.is_free

    def first_points(self, n_trials: int) -> list[dict[str, Any]]:
        """The starting reservoir and a gentler one at many strides: the time scale matters most."""
        shortest, longest = self._lengths()
        windows = self.start.protocol.fitted(self._training)
        assert isinstance(windows, Windows)
        point = self._reservoirs.first_point() | {
            "length": int(np.clip(np.max(windows.lengths or 1), shortest, longest)),
            "share of the most windows": 0.6,
        }
        n_strides = min(20, max(1, n_trials // 3)) if self._is_free("protocol.stride") else 1
        strides = np.geomspace(1, self._widest_stride, n_strides)
        gentle = point | _GENTLE_DRIVE | {"length": min(_GENTLE_LENGTH, longest)}
        return [
            each | {"stride": stride}
            for stride in sorted({round(s) for s in strides})
            for each in (point, gentle)
        ]

    def suggested(self, trial: Trial) -> Experiment | None:
        """The experiment at the trial's point; None if it cannot fit the budget."""
        reservoir = self._reservoirs.changes(trial, steps_of(self.start))
        experiment = self.start.changed(reservoir | self._windows(trial))
        share = 1.0
        if self._is_free("shots") and self._is_free("protocol.n_windows"):
            share = trial.suggest_float("share of the most windows", 0.15, 1, log=True)
        return self.fitted(experiment, share)

    def fitted(self, experiment: Experiment, share: float) -> Experiment | None:
        """With windows and shots that use up the budget, as far as they are free.

        Args:
            share: of the most windows that could be bought, with few shots each.
        """
        windows = experiment.protocol.fitted(self._training)
        assert isinstance(windows, Windows)
        fitting: Experiment | None = replace(experiment, protocol=windows)
        if fitting and self._is_free("protocol.n_windows"):
            spans = [cut.span for cut in windows.cuts(1)]
            most = min(
                max(map(len, self._training)) - min(spans) + 1,
                _MOST_CIRCUITS // len(self._training) // len(spans),
            )
            if self._is_free("shots"):
                fitting = replace(fitting, shots=2 * FEWEST_SHOTS)
            fitting = self.budget.with_most_windows(fitting, max(most, windows.n_segments or 1))
            if fitting and isinstance(bought := fitting.protocol, Windows):
                assert bought.n_windows
                fewest = min(bought.n_windows, fewest_windows(bought))
                count = max(fewest, round(share * bought.n_windows))
                fitting = replace(fitting, protocol=replace(bought, n_windows=count))
        if fitting and self._is_free("shots"):
            fitting = self.budget.with_most_shots(fitting)
        return fitting if fitting and self.budget.needed(fitting) <= self.budget.seconds else None

    def _windows(self, trial: Trial) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        windows = self.start.protocol.fitted(self._training)
        assert isinstance(windows, Windows)
        length = int(np.max(windows.lengths or 1))
        if self._is_free("protocol.lengths"):
            changes["protocol.lengths"] = length = trial.suggest_int("length", *self._lengths())
        if self._is_free("protocol.stride"):
            stride = trial.suggest_int("stride", 1, self._widest_stride, log=True)
            changes["protocol.stride"] = max(1, min(stride, self._room // length))
        return changes

    def _lengths(self) -> tuple[int, int]:
        assert isinstance(self.start.protocol, Windows)
        stride = 1 if self._is_free("protocol.stride") else self.start.protocol.stride or 1
        longest = max(1, min(_LONGEST_WINDOW, self._room // stride))
        return min(3, longest), longest


def shortest_run(signals: Signals) -> int:
    """The fewest samples in a row, without a gap, that any of these signals offers."""
    return min(longest_run(present_steps(signal)) for signal in signals)

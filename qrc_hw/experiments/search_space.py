"""The settings that `tune` varies, and their ranges."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Trial

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.experiments.budget import FEWEST_SHOTS, Budget
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.learning.gaps import longest_run, present_steps
from qrc_hw.learning.protocols import Windows
from qrc_hw.learning.scaling import Signals
from qrc_hw.model.inputs import SPREAD

_STEPS, _GAINS = (0.25, 1.2), (0.5, 7.0)
_FAMILY = {"delta": (0.0, 2.0), "coupling": (0.2, 3.0), "field": (0.2, 2.0)}  # those that it has
_MOST_CIRCUITS = 30_000  # that one trial simulates, which bounds its time whatever the budget
_LONGEST_WINDOW = 14  # in steps; today's devices keep almost nothing of a longer one
# The default drive is strong and brief, which suits clean signals. This one suits noisy ones.
_GENTLE_DRIVE = {"step": 0.4, "gain": 2.8, "input sites": "every fourth"}
_GENTLE_LENGTH = 11


class SearchSpace:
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
        budget: Budget,
        training: Signals,
        shortest: int,
    ) -> None:
        assert isinstance(start.protocol, Windows)
        self.start, self.budget, self._training = start, budget, training
        self._room = max(1, shortest * 2 // 3)  # the most samples in a window
        self._widest_stride = max(1, self._room // 6)
        self._fixed = set(fixed)
        family = start.reservoir.family
        self._of_family = {name: ends for name, ends in _FAMILY.items() if hasattr(family, name)}
        if isinstance(start.circuits, Trotter) and start.circuits.dt is not None:
            self._fixed.add("reservoir.hold")  # which dt has to divide
        interacting = replace(start.reservoir, interaction=1.0)
        # A user's own Hamiltonian gets no further term.
        if start.reservoir.couplings or not start.circuits.carries(interacting):
            self._fixed.add("reservoir.interaction")
        if budget.n_channels > 1 or (start.reservoir.paulis and start.reservoir.paulis.drives):
            self._fixed.add("reservoir.input_sites")

    def first_points(self, n_trials: int) -> list[dict[str, Any]]:
        """The starting reservoir and a gentler one at many strides: the time scale matters most."""
        reservoir, (shortest, longest) = self.start.reservoir, self._lengths()
        windows = self.start.protocol.fitted(self._training)
        assert isinstance(windows, Windows)
        point = {
            "step": float(np.clip(reservoir.hold, *_STEPS)),
            "gain": float(np.clip(reservoir.kappa * reservoir.hold, *_GAINS)),
            **{
                name: float(np.clip(getattr(reservoir.family, name), *ends))
                for name, ends in self._of_family.items()
            },
            "interacts": False,
            "input sites": "spread",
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
        experiment = self.start.changed(self._reservoir(trial) | self._windows(trial))
        share = 1.0
        if self._is_free("shots") and self._is_free("protocol.n_windows"):
            share = trial.suggest_float("share of the most windows", 0.15, 1, log=True)
        return self.fitted(experiment, self.budget, share)

    def fitted(self, experiment: Experiment, budget: Budget, share: float) -> Experiment | None:
        """With windows and shots that use up this budget, as far as they are free.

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
            fitting = budget.with_most_windows(fitting, max(most, windows.n_segments or 1))
            if fitting and isinstance(bought := fitting.protocol, Windows):
                assert bought.n_windows and bought.n_segments
                fewest = min(bought.n_windows, 2 * bought.n_segments)
                count = max(fewest, round(share * bought.n_windows))
                fitting = replace(fitting, protocol=replace(bought, n_windows=count))
        if fitting and self._is_free("shots"):
            fitting = budget.with_most_shots(fitting)
        return fitting if fitting and budget.needed(fitting) <= budget.seconds else None

    def _is_free(self, key: str) -> bool:
        return not any(key == fixed or key.startswith(f"{fixed}.") for fixed in self._fixed)

    def _reservoir(self, trial: Trial) -> dict[str, Any]:
        reservoir, changes = self.start.reservoir, dict[str, Any]()
        hold, n_sites = reservoir.hold, reservoir.n_sites
        if self._is_free("reservoir.hold"):
            changes["reservoir.hold"] = hold = round(trial.suggest_float("step", *_STEPS), 2)
        if self._is_free("reservoir.kappa"):
            gain = trial.suggest_float("gain", *_GAINS, log=True)  # the phase for an input of 1
            changes["reservoir.kappa"] = round(gain / hold, 2)
        for name, ends in self._of_family.items():
            if self._is_free(key := f"reservoir.{name}"):
                changes[key] = round(trial.suggest_float(name, *ends), 2)
        if self._is_free("reservoir.interaction"):
            # Any interaction costs a third CZ for each bond, so having none is a choice apart.
            strength = 0.0
            if trial.suggest_categorical("interacts", [False, True]):
                strength = round(trial.suggest_float("interaction", 0.3, 2.0), 2)
            changes["reservoir.interaction"] = strength
        if self._is_free("reservoir.input_sites"):
            choices = {
                "spread": SPREAD,
                "first": [1],
                "middle": [n_sites // 2],
                "ends": [[1, n_sites]],
                "every third": [list(range(1, n_sites + 1, 3))],
                "every fourth": [list(range(2, n_sites + 1, 4))],
            }
            sites = trial.suggest_categorical("input sites", list(choices))
            changes["reservoir.input_sites"] = choices[sites]
        return changes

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

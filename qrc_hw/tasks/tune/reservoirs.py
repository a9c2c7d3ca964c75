"""The settings of a reservoir that `tune` varies, and their ranges."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Trial

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.model.sites import SPREAD
from qrc_hw.workflow.experiment import Experiment

_STEPS, _GAINS = (0.25, 1.2), (0.5, 7.0)
_MOST_INTERACTING_SITES = 10  # on more, rehearsing one interacting finalist would take hours
_FAMILY = {"delta": (0.0, 2.0), "coupling": (0.2, 3.0), "field": (0.2, 2.0)}  # those that it has


class ReservoirSpace:
    """Reservoirs around that of a starting experiment.

    Args:
        fixed: the dotted keys of the settings that stay as they are.
    """

    def __init__(self, start: Experiment, fixed: Collection[str], n_channels: int) -> None:
        self.start = start
        self._fixed = set(fixed)
        family = start.reservoir.family
        self._of_family = {
            name: ends
            for name, ends in _FAMILY.items()
            if isinstance(getattr(family, name, None), float)
        }
        if start.reservoir.circuit:
            self._fixed |= {"reservoir", "circuits"}
            return
        if not start.reservoir.is_driven_by_field:
            self._fixed |= {"reservoir.kappa", "reservoir.input_sites"}
        if isinstance(start.circuits, Trotter) and start.circuits.dt is not None:
            self._fixed.add("reservoir.hold")  # which dt has to divide
        interacting = replace(start.reservoir, interaction=1.0)
        # A user's own Hamiltonian gets no further term.
        if start.reservoir.couplings or not start.circuits.carries(interacting):
            self._fixed.add("reservoir.interaction")
        if start.reservoir.n_sites > _MOST_INTERACTING_SITES:
            self._fixed.add("reservoir.interaction")
        if (
            n_channels > 1
            or start.reservoir.feedback
            or (start.reservoir.paulis and start.reservoir.paulis.drives)
        ):
            self._fixed.add("reservoir.input_sites")

    def is_free(self, key: str) -> bool:
        """Whether the setting with this dotted key may vary."""
        return not any(key == fixed or key.startswith(f"{fixed}.") for fixed in self._fixed)

    def first_point(self) -> dict[str, Any]:
        """The values of a trial that come closest to the starting reservoir."""
        reservoir = self.start.reservoir
        return {
            "step": float(np.clip(reservoir.hold / steps_of(self.start), *_STEPS)),
            "gain": float(np.clip(reservoir.kappa * reservoir.hold, *_GAINS)),
            **{
                name: float(np.clip(getattr(reservoir.family, name), *ends))
                for name, ends in self._of_family.items()
            },
            "interacts": False,
            "input sites": "spread",
        }

    def changes(self, trial: Trial, n_steps: int) -> dict[str, Any]:
        """The settings at the trial's point, if a hold has so many Trotter steps."""
        reservoir, changes = self.start.reservoir, dict[str, Any]()
        hold, n_sites = reservoir.hold, reservoir.n_sites
        if self.is_free("reservoir.hold"):
            hold = round(n_steps * trial.suggest_float("step", *_STEPS), 2)
            changes["reservoir.hold"] = hold
        if self.is_free("reservoir.kappa"):
            gain = trial.suggest_float("gain", *_GAINS, log=True)  # the phase for an input of 1
            changes["reservoir.kappa"] = round(gain / hold, 2)
        for name, ends in self._of_family.items():
            if self.is_free(key := f"reservoir.{name}"):
                changes[key] = round(trial.suggest_float(name, *ends), 2)
        if self.is_free("reservoir.interaction"):
            # Any interaction costs a third CZ for each bond, so having none is a choice apart.
            strength = 0.0
            if trial.suggest_categorical("interacts", [False, True]):
                strength = round(trial.suggest_float("interaction", 0.3, 2.0), 2)
            changes["reservoir.interaction"] = strength
        if self.is_free("reservoir.input_sites"):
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


def steps_of(experiment: Experiment) -> int:
    """The experiment's Trotter steps between two readings; 1 for other circuits."""
    return experiment.circuits.steps if isinstance(experiment.circuits, Trotter) else 1

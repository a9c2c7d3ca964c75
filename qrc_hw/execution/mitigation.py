"""The mitigations: which variants of the circuits each one runs, and what it makes of their shots.

A new mitigation is a word in `Mitigation` and a row in `MITIGATORS`. One that runs other circuits,
such as folded or twirled ones, also has a `Change` for each, and a `Mitigator.combined` of its own.
Every sampling engine then runs it, and a device's jobs are costed and saved for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qrc_hw.circuits.program import Program
from qrc_hw.errors import InputError, check_choice

Mitigation = Literal["auto", "readout", "postselect", "none"]
DEFAULT_MITIGATION: Mitigation = "auto"


@dataclass(frozen=True)
class Change:
    """A change of the circuits that leaves their ideal outcomes alone. This one changes nothing.

    Attributes:
        name: its own among all changes. Run folders store it, and name their readings by it.
    """

    name: str = ""

    def program(self, program: Program) -> Program:
        """The changed program. It may have more slots, after those that it had."""
        return program

    def slots(self, program: Program, slots: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """The slots of the changed program, (n_circuits, n_blocks, n_slots).

        Args:
            program, slots: as they were before the change.
            seeds: a row for each signal, which are independent between changes.
        """
        return slots


@dataclass(frozen=True)
class Mitigator:
    """What one mitigation does.

    Attributes:
        corrects_readout: whether it undoes the readout errors.
        selects: when it keeps only the shots that have the initial number of particles. "always"
            refuses a model that does not conserve that number.
        changes: the variants of each circuit that it runs, each with all the shots.
    """

    corrects_readout: bool = False
    selects: Literal["never", "where useful", "always"] = "never"
    changes: tuple[Change, ...] = (Change(),)

    def combined(self, estimates: Sequence[np.ndarray]) -> np.ndarray:
        """One estimate, from those of its `changes` in their order, which are independent.

        Each is values, error bars and variances, (3, n_signals, n_readings, n_observables).
        """
        (only,) = estimates
        return only


MITIGATORS: dict[str, Mitigator] = {
    "auto": Mitigator(corrects_readout=True, selects="where useful"),
    "readout": Mitigator(corrects_readout=True),
    "postselect": Mitigator(selects="always"),
    "none": Mitigator(),
}


def mitigator_named(mitigation: str, keeps_number: bool = True) -> Mitigator:
    """What the mitigation of this name does.

    Raises:
        InputError: if there is none, or if it would select on a number that is not kept.
    """
    check_choice("mitigation", mitigation, tuple(MITIGATORS))
    if MITIGATORS[mitigation].selects == "always" and not keeps_number:
        raise InputError(
            "post-selection needs a fixed particle number, which is lost under qubit jumps or any "
            "other loss that the shots show, under resets or a Hamiltonian that changes it, and "
            'in a measurement of X or Y; use the mitigation "auto", which selects where it can, or '
            '"readout"'
        )
    return MITIGATORS[mitigation]


def change_named(name: str) -> Change:
    """The change that some mitigation has under this name. Raises InputError if none has."""
    changes = {each.name: each for mitigator in MITIGATORS.values() for each in mitigator.changes}
    if name not in changes:
        raise InputError(f"no mitigation has a variant of the circuits that is named {name!r}")
    return changes[name]

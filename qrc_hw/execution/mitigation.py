"""The mitigations: which variants of the circuits each one runs, and which of their shots count.

A new mitigation is a word in `Mitigation` and a row in `MITIGATORS`. One that runs other circuits
also has a `Change` for each. Every sampling engine then runs it, and a device's jobs are costed and
saved for it. `variants.py` combines the estimates.
"""

from dataclasses import dataclass
from typing import Literal

from qrc_hw.circuits.program import Program
from qrc_hw.errors import InputError, check_choice

Mitigation = Literal["auto", "readout", "postselect", "zne", "none"]
DEFAULT_MITIGATION: Mitigation = "auto"

_FEWEST_SHOTS_OF_A_COPY = 64


@dataclass(frozen=True)
class Change:
    """A change of the circuits that leaves their ideal outcomes alone.

    Attributes:
        name: its own among all changes. Run folders store it, and name their readings by it.
        gain: the odd factor by which it raises the noise.
    """

    name: str = ""
    gain: int = 1

    def program(self, program: Program) -> Program:
        """The changed program, with the same slots."""
        return program.folded(self.gain)


@dataclass(frozen=True)
class Mitigator:
    """What one mitigation does.

    Attributes:
        corrects_readout: whether it undoes the readout errors.
        selects: when it keeps only the shots that have the initial number of particles. "where
            useful" decides for each reading, and "where valid" alike for all. "always" refuses a
            model that does not conserve that number.
        changes: the variants of each circuit that it runs. They share a reading's shots equally.
        copies: how many copies of each variant it may run, most first. Copies go to different
            tiles, and share the variant's shots.
    """

    corrects_readout: bool = False
    selects: Literal["never", "where useful", "where valid", "always"] = "never"
    changes: tuple[Change, ...] = (Change(),)
    copies: tuple[int, ...] = (1,)

    @property
    def extrapolates(self) -> bool:
        """Whether it runs circuits with more noise. Those are twirled, or they would not scale."""
        return any(change.gain > 1 for change in self.changes)

    def n_copies(self, shots: int | None) -> int:
        """How many copies of each variant a reading of so many shots has."""
        each = _FEWEST_SHOTS_OF_A_COPY * len(self.changes)
        return next((n for n in self.copies if shots is None or shots >= n * each), 1)


MITIGATORS: dict[str, Mitigator] = {
    "auto": Mitigator(corrects_readout=True, selects="where useful"),
    "readout": Mitigator(corrects_readout=True),
    "postselect": Mitigator(selects="always"),
    # The error is least with shots in proportion to weight times scatter. The weights are 3 to 1,
    # and a folded shot scatters once to twice as much, so 2 to 1 is always within 2% of the best.
    "zne": Mitigator(
        corrects_readout=True,
        selects="where valid",
        changes=(Change(), Change("again"), Change("gain 3", 3)),
        copies=(12, 6, 4, 3, 2, 1),
    ),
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


def as_measured(mitigation: Mitigation) -> Mitigation:
    """The mitigation if it has circuits of its own, and otherwise "none", whose shots serve it."""
    return mitigation if mitigator_named(mitigation).extrapolates else "none"


def change_named(name: str) -> Change:
    """The change that some mitigation has under this name. Raises InputError if none has."""
    changes = {each.name: each for mitigator in MITIGATORS.values() for each in mitigator.changes}
    if name not in changes:
        raise InputError(f"no mitigation has a variant of the circuits that is named {name!r}")
    return changes[name]

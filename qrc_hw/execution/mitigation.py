"""Readout correction and post-selection, as a score for each measured outcome.

An observable's estimate is the sum of its scores over the shots, divided by the sum of their
weights. Shots stay independent, so the error bars carry the whole cost of mitigation.
"""

from typing import Literal, get_args

from qrc_hw.errors import InputError, check_choice

Mitigation = Literal["auto", "readout", "postselect", "none"]
DEFAULT_MITIGATION: Mitigation = "auto"
# Selecting after correcting involves every bit of a shot. Past this gain, that adds more noise
# than it removes bias, and readout correction is used alone.
MOST_JOINT_GAIN = 4.0


def check_mitigation(mitigation: str, keeps_number: bool = True) -> None:
    """Raise InputError if there is no such mitigation, or if it would change the model."""
    check_choice("mitigation", mitigation, get_args(Mitigation))
    if mitigation == "postselect" and not keeps_number:
        raise InputError(
            "post-selection needs a fixed particle number, which is lost under qubit jumps or any "
            "other loss that the shots show, under resets or a Hamiltonian that changes it, and "
            'in a measurement of X or Y; use the mitigation "auto", which selects where it can, or '
            '"readout"'
        )

"""What a model can have, beyond a closed chain of free fermions that starts from given bits."""

from collections.abc import Set
from enum import Enum


class Trait(Enum):
    """A model lists its traits, and a compiler or solver lists those that it can handle.

    Each value is the phrase that names the trait in a refusal.
    """

    OWN_CIRCUIT = "a circuit of your own"
    MIXED_STATE = "a mixed initial state"
    WIDE_JUMPS = "a jump operator on more than two sites"
    OWN_JUMPS = "jump operators of your own"
    STATE_ENCODING = 'the encoding "state"'
    ANCILLAS = "ancillas"
    SCRAMBLE = "a scrambled Hamiltonian"
    NUMBER_CHANGE = "Pauli terms that change the particle number"
    PAULI_TERMS = "a Hamiltonian of Pauli terms"
    STRING_JUMPS = (
        "fermionic damping of fermions that are not free, are reset, read or written, start from "
        "a prepared state, or have uneven nbar"
    )
    UNEVEN_LOSS = "fermionic damping that differs between the sites"
    GENERAL_GATES = "gates other than phases and hops between neighbours"
    MID_STEP = "a reading or a reset in the middle of a step"
    INNER_RESETS = "reset sites that lie between others"
    RESETS = "reset sites"
    INTERACTION = "an interaction"
    QUBIT_JUMPS = "damping by qubit jumps"
    PREPARED_STATE = 'an initial state other than bits and "ground"'
    GROUND_STATE = 'the initial state "ground"'
    DEPHASING = "dephasing"
    READOUT_LOSS = "fermionic damping of free fermions"  # it can wait until the readout
    GATE_NOISE = "noise on the gates"
    TWO_SITES = "an observable of two sites"
    MANY_SITES = "an observable of more than two sites"
    OTHER_BASIS = "an observable with X or Y"
    WIDE_CONES = "light cones that no state vector can hold"
    KEPT_STATE = "a state that is kept for more input"


# What goes beyond a field that drives a Hamiltonian from simple states, under the built-in jumps.
BEYOND_A_DRIVEN_FIELD = frozenset(
    {Trait.OWN_CIRCUIT, Trait.STATE_ENCODING, Trait.ANCILLAS}
    | {Trait.PREPARED_STATE, Trait.MIXED_STATE, Trait.OWN_JUMPS, Trait.WIDE_JUMPS}
)


def first_trait(traits: Set[Trait]) -> Trait:
    """The one to name in a refusal. The order above puts the most restrictive first."""
    return next(trait for trait in Trait if trait in traits)

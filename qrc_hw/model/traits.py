"""What a model can have, beyond a closed chain of free fermions that starts from given bits."""

from collections.abc import Set
from enum import Enum
from typing import TYPE_CHECKING

import numpy as np

from qrc_hw.model.initial_state import GROUND, is_mixed, is_prepared
from qrc_hw.model.paulis import qubits_of
from qrc_hw.model.sites import splits_memory

if TYPE_CHECKING:
    from qrc_hw.model.reservoir import Reservoir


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


def traits_of(reservoir: "Reservoir") -> frozenset[Trait]:
    """The traits of a reservoir, which keeps them as `Reservoir.traits`."""
    circuit, paulis, resets = reservoir.circuit, reservoir.paulis, reservoir.reset_sites
    state, jumps = reservoir.initial_state, reservoir.rates.operators
    supports = ({qubit for label, _ in jump for qubit in qubits_of(label)} for jump in jumps)
    present = {
        Trait.OWN_CIRCUIT: circuit,
        Trait.MID_STEP: circuit and not circuit.is_unitary,
        Trait.STATE_ENCODING: reservoir.encoding == "state",
        Trait.ANCILLAS: reservoir.ancillas,
        Trait.OWN_JUMPS: jumps,
        Trait.WIDE_JUMPS: any(len(support) > 2 for support in supports),
        Trait.PREPARED_STATE: is_prepared(state),
        Trait.MIXED_STATE: is_mixed(state),
        Trait.SCRAMBLE: reservoir.scramble,
        Trait.PAULI_TERMS: paulis,
        Trait.NUMBER_CHANGE: paulis and not paulis.conserves_number,
        Trait.RESETS: resets,
        Trait.INNER_RESETS: resets and splits_memory(reservoir.n_sites, reservoir.read_qubits),
        Trait.INTERACTION: reservoir.interaction,
        Trait.GROUND_STATE: state == GROUND,
        Trait.DEPHASING: reservoir.site_rates.dephasing.any(),
        _kind_of_damping(reservoir): reservoir.site_rates.loss.any(),
    }
    return frozenset(trait for trait, is_present in present.items() if is_present)


def _kind_of_damping(reservoir: "Reservoir") -> Trait:
    if reservoir.rates.jumps == "qubit":
        return Trait.QUBIT_JUMPS
    is_disturbed = reservoir.acts_in_mid_circuit or not reservoir.conserves_number
    if not reservoir.is_free or is_disturbed or np.ptp(reservoir.rates.nbar):
        return Trait.STRING_JUMPS
    return Trait.UNEVEN_LOSS if np.ptp(reservoir.site_rates.loss) else Trait.READOUT_LOSS

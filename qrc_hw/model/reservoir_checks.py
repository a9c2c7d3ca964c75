"""The rules on several of a reservoir's settings at once. Each raises InputError."""

from typing import TYPE_CHECKING, Any

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.hamiltonians import PauliModel
from qrc_hw.model.initial_state import GROUND
from qrc_hw.model.own_circuit.circuit import OwnCircuit
from qrc_hw.model.paulis import checked_terms, n_qubits_of
from qrc_hw.model.sites import check_input_sites
from qrc_hw.model.traits import Trait
from qrc_hw.settings.base import default_of

if TYPE_CHECKING:
    from qrc_hw.model.reservoir import Reservoir

_OF_A_HAMILTONIAN = ("kappa", "input_sites", "interaction", "scramble", "reset_sites", "encoding")


def fixed_for_circuits(kind: "type[Reservoir]") -> dict[str, Any]:
    """The settings that only a Hamiltonian can change, with the values that a circuit has."""
    return {"n_nodes": 1} | {name: default_of(kind, name) for name in _OF_A_HAMILTONIAN}


def check_sizes(reservoir: "Reservoir") -> None:
    """Refuse a part that is made for another number of sites."""
    n_sites, rates = reservoir.n_sites, reservoir.rates
    check_input_sites(reservoir.input_sites, n_sites)
    if reservoir.couplings:
        reservoir.couplings.check_size(n_sites)
    if rates.n_sites not in (None, n_sites):
        raise InputError(
            f"the dissipation has rates for {rates.n_sites} sites, but there are {n_sites}"
        )
    if reservoir.ancillas and reservoir.ancillas.sites:
        check_integer("a site with an ancilla", reservoir.ancillas.sites[-1], 1, n_sites)
    if rates.operators and (size := n_qubits_of(dict(rates.operators[0]))) != n_sites:
        raise InputError(f"the jump operators act on {size} qubits, for {n_sites} sites")


def checked_feedback(reservoir: "Reservoir") -> tuple[tuple[tuple[str, float], ...], ...]:
    """The observables that are fed back, each as its labels with their coefficients."""
    feedback = reservoir.feedback
    given = feedback if isinstance(feedback, list | tuple) else [feedback]
    listed = [checked_terms(each, f"feedback {i}") for i, each in enumerate(given, 1)]
    for size in map(n_qubits_of, listed):
        if size not in (reservoir.n_sites, reservoir.n_read):
            raise InputError(f"a feedback acts on {size} qubits, for {reservoir.n_sites} sites")
    return tuple(tuple(sorted(terms.items())) for terms in listed)


def check_combination(reservoir: "Reservoir") -> None:
    """Refuse settings that contradict each other, or that the others leave without effect."""
    if reservoir.reads_each_step:
        _check_reading(reservoir)
    if reservoir.feedback and isinstance(reservoir.rewind, int):
        raise InputError("feedback goes on from the start of a signal; leave out rewind")
    if reservoir.circuit:
        _check_circuit(reservoir, reservoir.circuit)
    elif reservoir.paulis:
        _check_paulis(reservoir, reservoir.paulis)
    elif reservoir.couplings and reservoir.initial_state == GROUND:
        reservoir.initial_orbitals()  # which refuses an ambiguous ground state


def _check_reading(reservoir: "Reservoir") -> None:
    ancillas, resets, circuit = reservoir.ancillas, reservoir.reset_sites, reservoir.circuit
    if ancillas and (resets or (circuit and circuit.measured)):
        raise InputError("this reservoir is read as it goes already, so it takes no ancillas")
    if reservoir.n_nodes != 1 and not circuit:
        raise InputError(
            f"{'ancillas' if ancillas else 'reset_sites'} are read once for each input value, so "
            f"give n_nodes=1, and not {reservoir.n_nodes}"
        )
    if isinstance(reservoir.rewind, int):
        raise InputError("a reservoir that is read as it goes never restarts; leave out rewind")
    if not resets:
        return
    state = reservoir.initial_state
    if state == GROUND:
        raise InputError('reset_sites go back to their initial bits, and "ground" has none')
    if not isinstance(state, str) or any(state[q] not in "01" for q in reservoir.read_qubits):
        raise InputError(
            "reset_sites go back to their initial bits, so initial_state must be letters, with "
            "0 or 1 on those sites"
        )


def _check_circuit(reservoir: "Reservoir", circuit: OwnCircuit) -> None:
    for name, value in fixed_for_circuits(type(reservoir)).items():
        if getattr(reservoir, name) != value:
            raise InputError(f"{name} belongs to a Hamiltonian, and has no effect on a circuit")
    if circuit.n_inputs <= len(reservoir.feedback):
        raise InputError("the circuit needs a parameter for the input, beside any for feedback")
    if reservoir.initial_state == GROUND or any(reservoir.potential):
        raise InputError('a circuit has no potential, and no state "ground"')
    if Trait.STRING_JUMPS in reservoir.traits:
        raise InputError('a circuit has no fermions to damp; give `jumps="qubit"`')


def _check_paulis(reservoir: "Reservoir", paulis: PauliModel) -> None:
    if paulis.drives and reservoir.input_sites is not None:
        raise InputError("the drives say where the input acts, so leave out input_sites")
    if paulis.drives and reservoir.encoding == "state":
        raise InputError('the encoding "state" writes to input_sites, so leave out the drives')
    if reservoir.initial_state == GROUND:
        raise InputError('Pauli terms have no orbitals to fill for "ground"; give bits')
    if reservoir.scramble:
        raise InputError("only fermions can be scrambled, and not Pauli terms")
    if any(reservoir.potential):
        raise InputError("Pauli terms take no potential; write it as terms of Z in h0")

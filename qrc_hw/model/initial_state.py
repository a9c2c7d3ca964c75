"""The state that a reservoir starts in: a letter for each site, "ground", or any other state."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.circuit.library import StatePreparation
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, DensityMatrix, StabilizerState, Statevector

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.dissipation import SiteRates
from qrc_hw.model.own_circuit.circuit import OwnCircuit
from qrc_hw.model.own_circuit.instructions import RESET, instructions_of
from qrc_hw.model.paulis import ComplexEntry, as_complex, as_entry
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Listed

GROUND = "ground"
_BLIND_NAMES = ("vacuum", "empty", "full", "mixed", "maximally_mixed", "steady", "steady_state")
_LETTERS = "01+-rl"  # Qiskit's
_MOST_AMPLITUDES = 2**20
_ROUNDING = 1e-12
_NORM_TOLERANCE = 1e-6


class Mixture(Settings):
    """The state Σ |v⟩⟨v| over some vectors, in Qiskit's order. A pure state has one.

    Complex numbers are text, as in "0.5-0.5j".
    """

    vectors: Annotated[Listed[Listed[ComplexEntry]], Field(min_length=1)]

    kind = "vectors"

    def __post_init__(self) -> None:
        sizes = {len(vector) for vector in self.vectors}
        if len(sizes) > 1 or min(sizes).bit_count() != 1:
            raise InputError("each vector of a state must have 2^N amplitudes, for N sites")
        if not abs((total := np.linalg.norm(self.amplitudes) ** 2) - 1) < _NORM_TOLERANCE:
            raise InputError(f"the probabilities of a state must add up to 1, got {total:.6g}")

    def __repr__(self) -> str:
        return f"Mixture({len(self.vectors)} vector(s) of {len(self.vectors[0])} amplitudes)"

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """The vectors as the rows of an array."""
        return np.array([[as_complex(x, "a state") for x in vector] for vector in self.vectors])

    @property
    def n_qubits(self) -> int:
        """The number of qubits that it is a state of."""
        return len(self.vectors[0]).bit_length() - 1


State = str | OwnCircuit | Mixture


def _from_qiskit(state: Any) -> Any:
    """Any of Qiskit's states, or a circuit that prepares one, as a reservoir holds it."""
    if isinstance(state, StabilizerState):
        state = state.clifford
    if isinstance(state, Clifford):
        state = state.to_circuit()
    if isinstance(state, Instruction):
        state = QuantumCircuit(state.num_qubits).compose(state)
    if isinstance(state, QuantumCircuit):
        return OwnCircuit.of(_without_first_resets(state))
    if not isinstance(state, Statevector | DensityMatrix | np.ndarray | list | tuple):
        return state
    try:
        array = np.asarray(state, complex)
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(f"initial_state is no array of numbers: {error}") from error
    check_integer("the number of amplitudes of a state", array.size, 1, _MOST_AMPLITUDES)
    vectors = array[None] if array.ndim == 1 else _components(array)
    mixture = Mixture([list(map(as_entry, vector)) for vector in vectors.tolist()])
    (_, occupied) = np.nonzero(np.abs(vectors) > _ROUNDING)
    return f"{occupied[0]:0{mixture.n_qubits}b}"[::-1] if len(occupied) == 1 else mixture


InitialState = Annotated[State, BeforeValidator(_from_qiskit)]


def _without_first_resets(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit's gates. `initialize` begins with resets, which do nothing to fresh qubits."""
    gates, used = QuantumCircuit(circuit.num_qubits), set[int]()
    for each in instructions_of(circuit, ()):
        if each.name == RESET and each.qubits[0] not in used:
            continue
        if each.bit >= 0 or each.name == RESET:
            raise InputError(
                "a circuit that prepares the initial state can only hold gates; give a mixed "
                "state as a DensityMatrix"
            )
        getattr(gates, each.name)(*each.angles, *each.qubits)
        used.update(each.qubits)
    return gates


def _components(matrix: np.ndarray) -> np.ndarray:
    is_square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]
    if not (is_square and np.isfinite(matrix).all() and DensityMatrix(matrix).is_valid()):
        raise InputError("a matrix as initial_state must be Hermitian, positive, and of trace 1")
    weights, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(weights.clip(min=0))).T[weights > _ROUNDING]


def named_states(n_sites: int) -> dict[str, str]:
    """The initial states that have names, as a reservoir holds them."""
    return {
        "neel": ("10" * n_sites)[:n_sites],
        "domain_wall": ("1" * (n_sites // 2)).ljust(n_sites, "0"),
        GROUND: GROUND,
    }


def checked_state(state: State, rates: SiteRates, conserves_number: bool, n_reset: int) -> State:
    """The initial state, with its letters in place of any name but "ground".

    Args:
        n_reset: how many sites go back to their initial bits after each input value.

    Raises:
        InputError: for a state of another size, and for one that cannot respond to input.
    """
    n_sites = len(rates.loss)
    if not isinstance(state, str):
        if state.n_qubits != n_sites:
            raise InputError(f"initial_state has {state.n_qubits} qubits, for {n_sites} sites")
        if isinstance(state, OwnCircuit) and (state.n_inputs or not state.is_unitary):
            raise InputError("a circuit that prepares the initial state can only hold fixed gates")
        return state
    named = named_states(n_sites)
    letters = named.get(state, state)
    if conserves_number and letters in _blind_states(rates, n_reset):
        raise InputError(
            f"initial_state {state!r} cannot respond to input: the model conserves particle "
            "number, so a state that depends on that number alone (empty, full, maximally mixed "
            f"or steady) ignores every signal. Use one such as {named['neel']!r}"
        )
    if letters != GROUND and (len(letters) != n_sites or set(letters) - set(_LETTERS)):
        raise InputError(
            f"initial_state must be {n_sites} characters of 0 and 1, or of +, -, r and l, site 1 "
            f"first; one of {', '.join(map(repr, named))}; or one of Qiskit's states or circuits; "
            f"got {state!r}"
        )
    return letters


def is_prepared(state: State) -> bool:
    """Whether it is neither a string of bits nor "ground"."""
    return state != GROUND and not (isinstance(state, str) and set(state) <= {"0", "1"})


def is_mixed(state: State) -> bool:
    """Whether it is no single vector."""
    return isinstance(state, Mixture) and len(state.vectors) > 1


def state_vectors(state: State) -> np.ndarray:
    """The vectors (n_vectors, 2^N) whose projectors add up to any state but "ground"."""
    if isinstance(state, Mixture):
        return state.amplitudes / np.linalg.norm(state.amplitudes)
    if isinstance(state, str):
        return Statevector.from_label(state[::-1]).data[None]
    return Statevector(state.in_qiskit()).data[None]


def preparation(state: State) -> OwnCircuit:
    """The gates that prepare a pure state. Of letters, they leave out the bits."""
    if isinstance(state, OwnCircuit):
        return state
    if isinstance(state, Mixture):
        circuit = QuantumCircuit(state.n_qubits)
        circuit.append(StatePreparation(state_vectors(state)[0]), circuit.qubits)
        return OwnCircuit.of(circuit)
    circuit = QuantumCircuit(len(state))
    for qubit, letter in enumerate(state):
        if letter not in "01":
            circuit.u(np.pi / 2, "+r-l".index(letter) * np.pi / 2, 0, qubit)
    return OwnCircuit.of(circuit)


def ground_orbitals(one_body: np.ndarray) -> np.ndarray:
    """The lower half of the orbitals. Raises InputError if that is not a unique choice."""
    energies, orbitals = np.linalg.eigh(one_body)
    half = len(energies) // 2
    if energies[half] - energies[half - 1] <= 1e-14 * len(energies) * np.abs(energies).max():
        raise InputError(
            'the initial state "ground" is ambiguous, since the last filled orbital has the same '
            "energy as the first empty one; split them with a potential or a flux, or give bits"
        )
    return orbitals[:, :half]


def _blind_states(rates: SiteRates, n_reset: int) -> list[str]:
    """The initial states that ignore the input, if the particle number is conserved.

    Uneven loss or gain makes the sites differ, and from then on the input can act. So does a reset
    that undoes them on only some sites.
    """
    n_sites, blind = len(rates.loss), list(_BLIND_NAMES)
    is_even = not np.ptp(rates.loss) and not np.ptp(rates.gain)
    if 0 < n_reset < n_sites and rates.loss.any():
        is_even = False
    if is_even or not rates.gain.any():
        blind.append("0" * n_sites)
    if is_even:
        blind.append("1" * n_sites)
    return blind

"""The errors of native gates, and of the rotations that they make up, as Pauli transfer matrices.

A rotation's errors are moved to just before and just after it, in one of two ways:

- `traced_noise` follows them exactly through the native gates of a hop whose angle is known.
- `pauli_noise` holds at every angle, but keeps only the main part of T1's pull towards |0⟩. Apart
  from its angle, a rotation is made of Clifford gates. So each error in its first half is a Pauli
  error before it, and each in its second half a Pauli error after it.
"""

from collections.abc import Iterable
from functools import cache, lru_cache, reduce
from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Clifford, Operator, PauliList, pauli_basis

from qrc_hw.circuits.operations import Kind, Relaxation, Rotation
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.to_qiskit import bound
from qrc_hw.devices.calibration import Coupler, Entangler, Qubit
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import native_block


@lru_cache(maxsize=1024)
def gate_error(chain: Device, qubits: tuple[int, ...]) -> np.ndarray:
    """The error of the native gate on these qubits, as on Aer.

    It is relaxation for the gate's duration, and depolarisation for the rest of its error. The
    first of the qubits has the faster index.
    """
    own, size = [chain.qubits[qubit] for qubit in qubits], 2 ** len(qubits)
    error, ns = own[0].sx_error, own[0].sx_ns
    if len(qubits) == 2:
        link = chain.links[qubits]
        error, ns = link.error, link.ns
    decayed, is_hit = relaxed(chain, [(q, ns) for q in own]), np.arange(size**2) > 0
    # An average infidelity e is a mean decay of e·(d + 1)/d over all Paulis.
    wanted = size**2 * (1 - error * (size + 1) / size)  # the matrix's trace
    # Depolarisation scales every Pauli but the identity, which adds 1 to the trace.
    kept = (wanted - 1) / (decayed.trace() - 1) if wanted < decayed.trace() else 1.0
    return decayed * np.where(is_hit, max(0.0, kept), 1.0)


def unitary_transfer(matrix: np.ndarray) -> np.ndarray:
    """The transfer matrix of an ideal gate. Qiskit's `PTM` takes thirty times as long."""
    paulis = _pauli_matrices(len(matrix).bit_length() - 1)
    turned = (matrix @ paulis @ matrix.conj().T).reshape(len(paulis), -1)
    return (paulis.reshape(len(paulis), -1).conj() @ turned.T).real / len(matrix)


@cache
def _pauli_matrices(n_qubits: int) -> np.ndarray:
    return pauli_basis(n_qubits).to_matrix(array=True)


def relaxed(chain: Device, waits: Iterable[tuple[Qubit, float]]) -> np.ndarray:
    """The transfer matrix of T1 and T2 on some of its qubits, each for so many nanoseconds."""
    towards = chain.steady_population
    each = [Relaxation(0, ns / 1000, q.t1_us, q.t2_us, towards).transfer() for q, ns in waits]
    return reduce(np.kron, reversed(each))


# The qubits that a step makes errors on, its transfer matrix, and how many pulses each qubit waits.
_NativeStep = tuple[tuple[int, ...], np.ndarray, list[int]]


@lru_cache(maxsize=4096)
def traced_noise(pair: Device, hop: Rotation) -> tuple[np.ndarray, np.ndarray]:
    """Transfer matrices for before the hop, and for after the interaction, on these two qubits.

    The hop is on the qubits 0 and 1, and any slot that it has is the first.
    """
    (link,) = pair.couplers
    so_far, noise = np.eye(16), [np.eye(16), np.eye(16)]
    steps = _native_steps(hop, pair.gate, link.first)
    for index, (acts_on, turn, n_waits) in enumerate(steps):
        so_far = turn @ so_far
        if not acts_on and not any(n_waits):
            continue
        error = _error_on_pair(pair, acts_on) if acts_on else _waited(pair, tuple(n_waits))
        half = 2 * index // len(steps)
        noise[half] = so_far.T @ error @ so_far @ noise[half]
    return noise[0], so_far @ noise[1] @ so_far.T


@lru_cache(maxsize=1024)
def _error_on_pair(pair: Device, acts_on: tuple[int, ...]) -> np.ndarray:
    if len(acts_on) == 2:
        return gate_error(pair, (0, 1))
    error = gate_error(pair, acts_on)
    return np.kron(error, np.eye(4)) if acts_on == (1,) else np.kron(np.eye(4), error)


@lru_cache(maxsize=1024)
def _waited(pair: Device, n_pulses: tuple[int, ...]) -> np.ndarray:
    return relaxed(pair, ((q, n * q.sx_ns) for q, n in zip(pair.qubits, n_pulses, strict=True)))


@lru_cache(maxsize=256)
def _native_steps(hop: Rotation, gate: Entangler, first: int) -> list[_NativeStep]:
    """A hop's native gates at the slot 0. That is bound last: constants can take fewer pulses."""
    ideal = Device("", (Qubit(),) * 2, (Coupler(first, 1 - first),), gate)
    circuit = bound(native_block(Program(2, (), (hop,), 1), ideal), [0.0])
    steps: list[_NativeStep] = []
    pulses = [0, 0]
    for step in reversed(circuit.data):  # backwards, since every pulse comes as late as it can
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        if len(qubits) == 2:
            steps.append(((), np.eye(16), [max(pulses) - count for count in pulses]))
            pulses = [0, 0]
        elif step.name != "rz":
            pulses[qubits[0]] += 1
        if step.name != "barrier":
            single = QuantumCircuit(2)
            single.append(step.operation, qubits)
            turn = unitary_transfer(Operator(single).data)
            steps.append((() if step.name == "rz" else qubits, turn, [0, 0]))
    steps.append(((), np.eye(16), [max(pulses) - count for count in pulses]))
    return steps[::-1]


@lru_cache(maxsize=1024)
def pauli_noise(pair: Device, kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    """Transfer matrices for before and after a rotation on this chain of two qubits.

    Each gate relaxes its qubits for its duration, and depolarises them for the rest of its error,
    as on Aer.
    """
    rates = np.array([(0, 1 / q.t2_us, 1 / q.t2_us, 1 / q.t1_us) for q in pair.qubits]) / 1000
    (link,), decays, drifts = pair.couplers, np.zeros((2, 16)), np.zeros((2, 2))
    for half, acts_on, paulis, signs in _error_sites(kind, pair.gate, link.first):
        alone = pair.qubits[acts_on[0]]
        error, ns = (link.error, link.ns) if len(acts_on) == 2 else (alone.sx_error, alone.sx_ns)
        relaxation = ns * sum(rates[q, paulis[:, q]] for q in acts_on)
        size = 2 ** len(acts_on)
        # An average infidelity e is a mean decay of e·(d + 1)/d over all Paulis.
        rest = max(0.0, error * (size + 1) / size - np.mean(relaxation))
        hit = paulis[:, acts_on].any(axis=1)
        depolarisation = -np.log1p(-min(0.999, rest / hit.mean()))
        decays[half] += relaxation + np.where(hit, depolarisation, 0.0)
        # T1 raises ⟨Z⟩ on the qubits that the gate acts on. That reaches a qubit's own ⟨Z⟩ (the
        # Paulis IZ and ZI) only if the gates so far have left that operator as it was.
        for q, z, letters in ((0, 3, [3, 0]), (1, 12, [0, 3])):
            if paulis[z].tolist() == letters and q in acts_on:
                drifts[half, q] += signs[z] * ns * rates[q, 3]
    drifts *= 1 - 2 * pair.steady_population
    return _transfer(np.exp(-decays[0]), drifts[0]), _transfer(np.exp(-decays[1]), drifts[1])


def _transfer(kept: np.ndarray, drift: np.ndarray) -> np.ndarray:
    """A transfer matrix, from the share of each Pauli that survives and what T1 adds to ⟨Z⟩."""
    transfer = np.diag(kept)
    transfer[3::4, 0::4] += drift[0] * np.diag(kept[0::4])
    transfer[12:, :4] += drift[1] * np.diag(kept[:4])
    return transfer


@cache
def _error_sites(
    kind: Kind, gate: Entangler, first: int
) -> list[tuple[int, list[int], np.ndarray, np.ndarray]]:
    """For each noisy gate: its half, its qubits, and the 16 Paulis' letters and signs by then."""
    alone = Program(2, (), (Rotation.at(kind, 0, gain=1.0, slot=0),), 1)
    circuit = native_block(alone, Device("", (Qubit(),) * 2, (Coupler(first, 1 - first),), gate))
    paulis = PauliList(["".join(letters) for letters in product("IXYZ", repeat=2)])
    halves, sites = [0, 0], []
    for step, at_zero in zip(circuit.data, circuit.assign_parameters([0]).data, strict=True):
        qubits = [circuit.find_bit(qubit).index for qubit in step.qubits]
        if step.is_parameterized():
            halves[qubits[0]] = 1
        if step.name != "barrier":
            paulis = paulis.evolve(Clifford(at_zero.operation), qubits, frame="s")
        if step.name not in ("rz", "barrier"):
            letters = np.array([0, 1, 3, 2])[paulis.x + 2 * paulis.z]
            sites.append((max(halves[q] for q in qubits), qubits, letters, 1 - paulis.phase))
    return sites

"""The errors of a rotation's native gates, moved to just before and just after it.

Apart from its angle, a rotation is made of Clifford gates. So each error in its first half is a
Pauli error before it, and each in its second half a Pauli error after it. That holds at
every angle, but keeps only the main part of T1's pull towards |0⟩.
"""

from functools import cache, lru_cache
from itertools import product

import numpy as np
from qiskit.quantum_info import Clifford, PauliList

from qrc_hw.circuits.program import GateProgram, Kind, Rotation
from qrc_hw.devices.calibration import Coupler, Entangler, Qubit
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import native_block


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
        relaxed = ns * sum(rates[q, paulis[:, q]] for q in acts_on)
        size = 2 ** len(acts_on)
        # An average infidelity e is a mean decay of e·(d + 1)/d over all Paulis.
        rest = max(0.0, error * (size + 1) / size - np.mean(relaxed))
        hit = paulis[:, acts_on].any(axis=1)
        decays[half] += relaxed - np.log1p(-min(0.999, rest / hit.mean())) * hit
        # T1 raises ⟨Z⟩ on the qubits that the gate acts on. That reaches a qubit's own ⟨Z⟩ (the
        # Paulis IZ and ZI) only if the gates so far have left that operator as it was.
        for q, z in enumerate((3, 12)):
            if paulis[z].tolist() == [3 * (q == 0), 3 * (q == 1)] and q in acts_on:
                drifts[half, q] += signs[z] * ns * rates[q, 3]
    return _transfer(np.exp(-decays[0]), drifts[0]), _transfer(np.exp(-decays[1]), drifts[1])


def _transfer(kept: np.ndarray, drift: np.ndarray) -> np.ndarray:
    """From the share of each Pauli operator that survives, and what T1 adds to each ⟨Z⟩."""
    transfer = np.diag(kept)
    transfer[3::4, 0::4] += drift[0] * np.diag(kept[0::4])
    transfer[12:, :4] += drift[1] * np.diag(kept[:4])
    return transfer


@cache
def _error_sites(
    kind: Kind, gate: Entangler, first: int
) -> list[tuple[int, list[int], np.ndarray, np.ndarray]]:
    """For each noisy gate: its half, its qubits, and the 16 Paulis' letters and signs by then."""
    alone = GateProgram(2, (), (Rotation(kind, 0, gain=1.0, slot=0),), 1)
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

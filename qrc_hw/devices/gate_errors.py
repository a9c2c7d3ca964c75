"""The error of one native gate, as a Pauli transfer matrix."""

from collections.abc import Iterable
from functools import lru_cache, reduce

import numpy as np

from qrc_hw.circuits.program import Relaxation
from qrc_hw.devices.calibration import Qubit
from qrc_hw.devices.device import Device


@lru_cache(maxsize=1024)
def gate_error(chain: Device, qubits: tuple[int, ...]) -> np.ndarray:
    """Relaxation for the gate's duration, and depolarisation for the rest of its error.

    The first of the qubits has the faster index.
    """
    own, size = [chain.qubits[qubit] for qubit in qubits], 2 ** len(qubits)
    error, ns = own[0].sx_error, own[0].sx_ns
    if len(qubits) == 2:
        link = chain.couplers[min(qubits)]
        error, ns = link.error, link.ns
    decayed, is_hit = relaxed((qubit, ns) for qubit in own), np.arange(size**2) > 0
    # An average infidelity e is a mean decay of e·(d + 1)/d over all Paulis.
    wanted = size**2 * (1 - error * (size + 1) / size)  # the matrix's trace
    # Depolarisation scales every Pauli but the identity, which adds 1 to the trace.
    kept = (wanted - 1) / (decayed.trace() - 1) if wanted < decayed.trace() else 1.0
    return decayed * np.where(is_hit, max(0.0, kept), 1.0)


def relaxed(waits: Iterable[tuple[Qubit, float]]) -> np.ndarray:
    """T1 and T2 on each of some qubits, for so many nanoseconds."""
    each = [Relaxation(0, ns / 1000, qubit.t1_us, qubit.t2_us).transfer() for qubit, ns in waits]
    return reduce(np.kron, reversed(each))

"""Outcome probabilities from Aer, at every stop along some circuits."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qrc_hw.circuits.program import Circuits
from qrc_hw.circuits.to_qiskit import CircuitParts, bound, bound_blocks
from qrc_hw.errors import QrcError
from qrc_hw.parallel import thread_count


def aer_probabilities(
    circuits: Circuits, parts: CircuitParts, noise: NoiseModel | None
) -> np.ndarray:
    """(n_circuits, n_stops, 2^n_qubits), for these circuits in this form of gates."""
    # With noise, any method but the density matrix would save the probabilities of one trajectory.
    is_pure = circuits.program.is_unitary and noise is None
    simulator = AerSimulator(
        method="statevector" if is_pure else "density_matrix",
        noise_model=noise,
        max_parallel_threads=thread_count(),
        max_parallel_experiments=thread_count(),
    )
    if noise is not None and parts.closing.size():
        return _stop_by_stop(simulator, circuits, parts)
    return _in_one_pass(simulator, circuits, parts)


def _in_one_pass(simulator: AerSimulator, circuits: Circuits, parts: CircuitParts) -> np.ndarray:
    """After each stop, the closing gates are undone."""
    stops, passes = set(circuits.stops.tolist()), []
    for parameters in circuits.parameters:
        circuit = parts.start.copy()
        for done, block in enumerate(bound_blocks(parts.block, parameters), 1):
            circuit.compose(block, inplace=True, copy=False)
            if done in stops:
                closing = bound(parts.closing, parameters[done - 1])
                circuit.compose(closing, inplace=True)
                circuit.save_probabilities(label=str(done))
                circuit.compose(closing.inverse(), inplace=True)
        passes.append(circuit)
    return np.array([[data[str(n)] for n in circuits.stops] for data in _run(simulator, passes)])


def _stop_by_stop(simulator: AerSimulator, circuits: Circuits, parts: CircuitParts) -> np.ndarray:
    """Noisy closing gates cannot be undone, so each run goes on from the state before them."""
    passes, found, done = [parts.start.copy() for _ in circuits.parameters], [], 0
    for stop in circuits.stops:
        for circuit, parameters in zip(passes, circuits.parameters, strict=True):
            for block in bound_blocks(parts.block, parameters[done:stop]):
                circuit.compose(block, inplace=True, copy=False)
            circuit.save_density_matrix()
            circuit.compose(bound(parts.closing, parameters[stop - 1]), inplace=True)
            circuit.save_probabilities()
        saved, done = _run(simulator, passes), stop
        found.append([data["probabilities"] for data in saved])
        passes = [parts.start.copy_empty_like() for _ in saved]
        for circuit, data in zip(passes, saved, strict=True):
            circuit.set_density_matrix(data["density_matrix"])
    return np.swapaxes(found, 0, 1)


def _run(simulator: AerSimulator, circuits: list[QuantumCircuit]) -> list[dict[str, Any]]:
    result = simulator.run(circuits, shots=1).result()
    if not result.success:
        raise QrcError(f"Aer failed: {result.status}")
    return [result.data(index) for index in range(len(circuits))]

"""Outcome probabilities or whole shots from Aer, at every stop along some circuits."""

from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import QuantumCircuit

from qrc_hw.circuits.program import Circuits
from qrc_hw.circuits.to_qiskit import CircuitParts, append_blocks, append_reset, bound, bound_blocks
from qrc_hw.errors import QrcError
from qrc_hw.parallel import thread_count

if TYPE_CHECKING:
    from qiskit_aer import AerJob, AerSimulator
    from qiskit_aer.noise import NoiseModel


def aer_probabilities(
    circuits: Circuits, parts: CircuitParts, noise: "NoiseModel | None"
) -> np.ndarray:
    """(n_circuits, n_stops, 2^n_qubits), for these circuits in this form of gates."""
    # With noise, any method but the density matrix would save the probabilities of one trajectory.
    is_pure = circuits.program.is_unitary and noise is None
    simulator = _simulator(
        method="statevector" if is_pure else "density_matrix",
        noise_model=noise,
        max_parallel_experiments=thread_count(),
    )
    if circuits.program.resets:
        return _between_resets(simulator, circuits, parts)
    if noise is not None and parts.closing.size():
        return _stop_by_stop(simulator, circuits, parts)
    return _in_one_pass(simulator, circuits, parts)


def aer_records(
    circuit: Circuits,
    parts: CircuitParts,
    noise: "NoiseModel | None",
    shots: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each shot's outcome at each stop of one circuit with resets, (n_stops, shots)."""
    whole, n_read = parts.start.copy(), len(circuit.program.resets)
    append_blocks(whole, list(bound_blocks(parts.block, circuit.parameters[0])), circuit.program)
    simulator = _simulator(method="statevector", noise_model=noise)
    # Aer gives shot s the seed plus s, so seeds must lie far apart.
    job = simulator.run(whole, shots=shots, memory=True, seed_simulator=int(rng.integers(2**62)))
    memory = [int(shot, 16) for shot in _data(job)[0]["memory"]]
    shifts = ((circuit.stops - 1) * n_read).tolist()
    return np.array([[(shot >> shift) % 2**n_read for shot in memory] for shift in shifts])


def _simulator(**options: Any) -> "AerSimulator":
    from qiskit_aer import AerSimulator  # only here, so that other engines start without it

    return AerSimulator(max_parallel_threads=thread_count(), **options)


def _between_resets(
    simulator: "AerSimulator", circuits: Circuits, parts: CircuitParts
) -> np.ndarray:
    """On a density matrix, a reset alone gives the average over the outcomes."""
    passes = [parts.start.copy() for _ in circuits.parameters]
    for circuit, parameters in zip(passes, circuits.parameters, strict=True):
        for done, block in enumerate(bound_blocks(parts.block, parameters), 1):
            circuit.compose(block, inplace=True, copy=False)
            circuit.compose(parts.closing, inplace=True)
            circuit.save_probabilities(circuits.program.resets, label=str(done))
            append_reset(circuit, circuits.program)
    return np.array([[data[str(n)] for n in circuits.stops] for data in _run(simulator, passes)])


def _in_one_pass(simulator: "AerSimulator", circuits: Circuits, parts: CircuitParts) -> np.ndarray:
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


def _stop_by_stop(simulator: "AerSimulator", circuits: Circuits, parts: CircuitParts) -> np.ndarray:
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


def _run(simulator: "AerSimulator", circuits: list[QuantumCircuit]) -> list[dict[str, Any]]:
    return _data(simulator.run(circuits, shots=1))


def _data(job: "AerJob") -> list[dict[str, Any]]:
    if not (result := job.result()).success:
        raise QrcError(f"Aer failed: {result.status}")
    return [result.data(index) for index in range(len(result.results))]

"""The circuits on Qiskit Aer, with T1 and T2 set from the rates."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from qiskit import QuantumCircuit

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.to_qiskit import (
    CircuitParts,
    append_blocks,
    append_reset,
    block_circuit,
    bound,
    bound_blocks,
    circuit_parts,
    require_circuit_memory,
    with_channels,
)
from qrc_hw.devices.aer_noise import (
    errors_before_measuring,
    gate_noise,
    idling_block,
    measurement_flips,
    noisy_basis,
    readout_flips,
    require_effect,
)
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import block_in, translated
from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.estimation import Estimator
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.samples import Readouts
from qrc_hw.model.feed import Feed
from qrc_hw.model.flips import flip_bits
from qrc_hw.model.observables import Observables
from qrc_hw.parallel import thread_count
from qrc_hw.settings.types import NOT_STORED

if TYPE_CHECKING:
    from qiskit_aer import AerJob, AerSimulator
    from qiskit_aer.noise import NoiseModel


class AerEngine(Simulator):
    """Simulates the circuits on Qiskit Aer, with T1 and T2 set from the reservoir's rates.

    One pass through a signal's circuit saves the outcome probabilities at every reading. With
    resets, Aer runs each shot, measurements and all.

    Args:
        circuits, shots, seed, device, mitigation, tiles: as for `EmulatorEngine`.
        noise_model: your own Aer `NoiseModel`, in place of a device. Site j is its qubit j − 1. The
            circuits are written in the gates that carry its errors, with as many entangling
            gates as on a device, and its readout errors apply too. Nothing is mitigated, unless
            `mitigation` is "readout" or "postselect".

    Raises:
        InputError: for a setting that is out of range, or both a device and a noise model.
    """

    noise_model: Annotated[Any, NOT_STORED] = None

    name = "aer"
    chunk_bytes = 2**20  # a Qiskit circuit is some thousand times larger than its parameters
    circuits_at_once = 2
    threaded = False  # Aer has threads of its own

    def __post_init__(self) -> None:
        from qiskit_aer.noise import NoiseModel  # only here, so that other engines start without it

        super().__post_init__()
        if not isinstance(self.noise_model, NoiseModel | None):
            raise InputError(f"noise_model must be an Aer NoiseModel, got {self.noise_model!r}")
        if self.noise_model is not None and self.device is not None:
            raise InputError("a device has noise of its own; give either device or noise_model")

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        probabilities = aer_probabilities(circuits, *self._written(circuits.program, chain))
        if self.noise_model is None:
            return probabilities
        n_qubits = circuits.program.n_qubits
        read = list(circuits.program.resets or range(n_qubits))
        up, down = readout_flips(self.noise_model, n_qubits)
        return flip_bits(probabilities, list(up[read]), list(down[read]))

    def record(
        self, circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        return aer_records(circuit, *self._written(circuit.program, chain), shots, rng)

    def _written(
        self, program: GateProgram, chain: Device | None
    ) -> tuple[CircuitParts, "NoiseModel | None"]:
        """The program in the gates that carry its noise, and that noise."""
        if self.noise_model is not None:
            return _under_noise_model(program, self.noise_model), self.noise_model
        if chain is None:
            return circuit_parts(program, _ideal_block), None
        return circuit_parts(program, partial(idling_block, chain=chain)), gate_noise(chain)

    @property
    def _has_gate_noise(self) -> bool:
        return self.device is not None or self.noise_model is not None

    def _usable(self, offered: dict[str, Any]) -> dict[str, Any]:
        if self.noise_model is not None:  # which takes the place of a device
            offered = {name: value for name, value in offered.items() if name != "device"}
        return super()._usable(offered)

    def _readouts(self, plan: Plan) -> Readouts:
        if self.noise_model is None:
            return super()._readouts(plan)
        read = list(plan.reservoir.read_qubits)
        up, down = measurement_flips(self.noise_model, plan.reservoir.n_sites)
        return [ReadoutErrors(up[read], down[read])]

    def _estimator(self, plan: Plan, feed: Feed) -> Estimator:
        estimator = super()._estimator(plan, feed)
        if self.noise_model is not None and self.mitigation == "auto":
            return replace(estimator, mitigation="none")
        return estimator

    def _bytes_per_signal(self, plan: Plan, feed: Feed, observables: Observables | None) -> int:
        size = super()._bytes_per_signal(plan, feed, observables)
        n_blocks = plan.circuits.n_blocks(plan.reservoir, feed.read_at[-1])
        require_circuit_memory(plan.circuits.program(plan.reservoir, feed.n_channels), n_blocks)
        return size


def _under_noise_model(program: GateProgram, model: "NoiseModel") -> CircuitParts:
    """Saved probabilities skip `measure`, so the errors on that instruction go into the closing."""
    n_qubits = program.n_qubits
    basis = noisy_basis(model, n_qubits)
    in_basis = partial(block_in, basis=basis)
    start, block, closing = circuit_parts(program, lambda part: with_channels(part, in_basis))
    start = translated(start, basis)
    used = {*start.count_ops(), *in_basis(program).count_ops()}
    require_effect(model, used | {"reset"} if program.resets else used)
    for qubit, error in errors_before_measuring(model, n_qubits).items():
        if qubit in (program.resets or range(n_qubits)):
            closing.append(error, [qubit])
    return CircuitParts(start, block, closing)


def _ideal_block(program: GateProgram) -> QuantumCircuit:
    """Aer lacks XX+YY, but has its two commuting halves."""
    block = block_circuit(program)
    rewritten = block.copy_empty_like()
    for instruction in block.data:
        if instruction.name == "xx_plus_yy":
            rewritten.rxx(instruction.params[0] / 2, *instruction.qubits)
            rewritten.ryy(instruction.params[0] / 2, *instruction.qubits)
        else:
            rewritten.append(instruction)
    return rewritten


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

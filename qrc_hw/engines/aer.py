"""The circuits on Qiskit Aer, with T1 and T2 set from the rates."""

from dataclasses import dataclass, field, replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.to_qiskit import (
    block_circuit,
    bound_blocks,
    require_circuit_memory,
    start_circuit,
    with_channels,
)
from qrc_hw.devices import noise_models
from qrc_hw.devices.aer_noise import gate_noise, idling_block
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import block_in, translated
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import InputError, QrcError
from qrc_hw.model.feed import Feed
from qrc_hw.model.flips import flip_bits
from qrc_hw.model.observables import Observables
from qrc_hw.parallel import thread_count
from qrc_hw.sampling.estimation import Estimator
from qrc_hw.sampling.mitigation import ReadoutErrors
from qrc_hw.sampling.plan import Plan
from qrc_hw.settings import NOT_STORED


@dataclass(frozen=True)
class AerEngine(Simulator):
    """Simulates the circuits on Qiskit Aer, with T1 and T2 set from the reservoir's rates.

    One pass through a signal's circuit saves the outcome probabilities at every reading.

    Args:
        circuits, shots, seed, device, mitigation, tiles: as for `EmulatorEngine`.
        noise_model: your own Aer `NoiseModel`, in place of a device. Site j is its qubit j − 1. The
            circuits are written in the gates that carry its errors, with two entangling gates for
            each rotation, and its readout errors apply too. Nothing is mitigated, unless
            `mitigation` is "readout" or "postselect".

    Raises:
        InputError: for a setting that is out of range, or both a device and a noise model.
    """

    noise_model: NoiseModel | None = field(default=None, metadata=NOT_STORED)

    name = "aer"
    chunk_bytes = 2**20  # a Qiskit circuit is some thousand times larger than its parameters
    circuits_at_once = 2
    threaded = False  # Aer has threads of its own

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.noise_model, NoiseModel | None):
            raise InputError(f"noise_model must be an Aer NoiseModel, got {self.noise_model!r}")
        if self.noise_model is not None and self.device is not None:
            raise InputError("a device has noise of its own; give either device or noise_model")

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        program = circuits.program
        if self.noise_model is not None:
            return _under_noise_model(circuits, self.noise_model)
        if chain is not None:
            block, noise = idling_block(program, chain), gate_noise(chain)
        else:
            block, noise = _without_hop_gates(block_circuit(program)), None
        return _simulate(circuits, start_circuit(program), block, noise)

    @property
    def _has_gate_noise(self) -> bool:
        return self.device is not None or self.noise_model is not None

    def _readouts(self, plan: Plan) -> list[ReadoutErrors | None]:
        if self.noise_model is None:
            return super()._readouts(plan)
        flips = noise_models.readout_flips(self.noise_model, plan.reservoir.n_sites)
        return [ReadoutErrors(*flips)]

    def _estimator(self, plan: Plan) -> Estimator:
        estimator = super()._estimator(plan)
        if self.noise_model is not None and self.mitigation == "auto":
            return replace(estimator, mitigation="none")
        return estimator

    def _bytes_per_signal(self, plan: Plan, feed: Feed, observables: Observables | None) -> int:
        size = super()._bytes_per_signal(plan, feed, observables)
        n_blocks = plan.circuits.n_blocks(plan.reservoir, feed.read_at[-1])
        require_circuit_memory(plan.circuits.program(plan.reservoir, feed.n_channels), n_blocks)
        return size


def _simulate(
    circuits: Circuits,
    start: QuantumCircuit,
    block: QuantumCircuit,
    noise: NoiseModel | None,
    ending: QuantumCircuit | None = None,
) -> np.ndarray:
    """The probabilities at each stop. `ending` acts before each, so it suits a single stop."""
    stops, passes = set(circuits.stops.tolist()), []
    for parameters in circuits.parameters:
        circuit = start.copy()
        for done, bound in enumerate(bound_blocks(block, parameters), 1):
            circuit.compose(bound, inplace=True, copy=False)
            if done in stops:
                if ending is not None:
                    circuit.compose(ending, inplace=True)
                circuit.save_probabilities(label=str(done))
        passes.append(circuit)

    # With noise, any method but the density matrix would save the probabilities of one trajectory.
    is_pure = circuits.program.is_unitary and noise is None
    simulator = AerSimulator(
        method="statevector" if is_pure else "density_matrix",
        noise_model=noise,
        max_parallel_threads=thread_count(),
        max_parallel_experiments=thread_count(),
    )
    result = simulator.run(passes, shots=1).result()
    if not result.success:
        raise QrcError(f"Aer failed: {result.status}")
    saved = map(result.data, range(len(passes)))
    return np.array([[data[str(stop)] for stop in circuits.stops] for data in saved])


def _under_noise_model(circuits: Circuits, model: NoiseModel) -> np.ndarray:
    """Saved probabilities skip `measure`, so the errors on that instruction are added here."""
    program, n_qubits = circuits.program, circuits.program.n_qubits
    start, block = _in_noisy_gates(program, model)
    ending = QuantumCircuit(n_qubits)
    for qubit, error in noise_models.errors_before_measuring(model, n_qubits).items():
        ending.append(error, [qubit])
    if ending.size():
        alone = [
            Circuits(program, circuits.parameters[:, :stop], np.array([stop]))
            for stop in circuits.stops
        ]
        probabilities = np.hstack([_simulate(one, start, block, model, ending) for one in alone])
    else:
        probabilities = _simulate(circuits, start, block, model)
    up, down = noise_models.readout_flips(model, n_qubits)
    return flip_bits(probabilities, list(up), list(down))


def _in_noisy_gates(
    program: GateProgram, model: NoiseModel
) -> tuple[QuantumCircuit, QuantumCircuit]:
    """The start and the block."""
    basis = noise_models.noisy_basis(model, program.n_qubits)
    start, rotations = translated(start_circuit(program), basis), block_in(program, basis)
    noise_models.require_effect(model, {*start.count_ops(), *rotations.count_ops(), "measure"})
    return start, with_channels(program, rotations)


def _without_hop_gates(block: QuantumCircuit) -> QuantumCircuit:
    """Aer lacks XX+YY, but has its two commuting halves."""
    rewritten = block.copy_empty_like()
    for instruction in block.data:
        if instruction.name == "xx_plus_yy":
            rewritten.rxx(instruction.params[0] / 2, *instruction.qubits)
            rewritten.ryy(instruction.params[0] / 2, *instruction.qubits)
        else:
            rewritten.append(instruction)
    return rewritten

"""The circuits on Qiskit Aer, with T1 and T2 set from the rates."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer.noise import NoiseModel

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.to_qiskit import (
    CircuitParts,
    block_circuit,
    circuit_parts,
    require_circuit_memory,
    with_channels,
)
from qrc_hw.devices import noise_models
from qrc_hw.devices.aer_noise import gate_noise, idling_block
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import block_in, translated
from qrc_hw.engines.aer_runs import aer_probabilities
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import InputError
from qrc_hw.model.feed import Feed
from qrc_hw.model.flips import flip_bits
from qrc_hw.model.observables import Observables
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
            circuits are written in the gates that carry its errors, with as many entangling
            gates as on a device, and its readout errors apply too. Nothing is mitigated, unless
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
        if self.noise_model is not None:
            return _under_noise_model(circuits, self.noise_model)
        if chain is None:
            return aer_probabilities(circuits, circuit_parts(circuits.program, _ideal_block), None)
        parts = circuit_parts(circuits.program, partial(idling_block, chain=chain))
        return aer_probabilities(circuits, parts, gate_noise(chain))

    @property
    def _has_gate_noise(self) -> bool:
        return self.device is not None or self.noise_model is not None

    def _readouts(self, plan: Plan) -> list[ReadoutErrors | None]:
        if self.noise_model is None:
            return super()._readouts(plan)
        flips = noise_models.readout_flips(self.noise_model, plan.reservoir.n_sites)
        return [ReadoutErrors(*flips)]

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


def _under_noise_model(circuits: Circuits, model: NoiseModel) -> np.ndarray:
    """Saved probabilities skip `measure`, so the errors on that instruction are added here."""
    program, n_qubits = circuits.program, circuits.program.n_qubits
    basis = noise_models.noisy_basis(model, n_qubits)
    in_basis = partial(block_in, basis=basis)
    start, block, closing = circuit_parts(program, lambda part: with_channels(part, in_basis))
    start = translated(start, basis)
    noise_models.require_effect(model, {*start.count_ops(), *in_basis(program).count_ops()})
    for qubit, error in noise_models.errors_before_measuring(model, n_qubits).items():
        closing.append(error, [qubit])
    probabilities = aer_probabilities(circuits, CircuitParts(start, block, closing), model)
    up, down = noise_models.readout_flips(model, n_qubits)
    return flip_bits(probabilities, list(up), list(down))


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

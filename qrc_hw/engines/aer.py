"""The circuits on Qiskit Aer, with T1 and T2 set from the rates."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.to_qiskit import (
    block_circuit,
    bound_blocks,
    require_circuit_memory,
    start_circuit,
)
from qrc_hw.devices.aer_noise import gate_noise, idling_block
from qrc_hw.devices.device import Device
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import QrcError
from qrc_hw.model.feed import Feed
from qrc_hw.parallel import thread_count
from qrc_hw.sampling.plan import Plan


class AerEngine(Simulator):
    """One pass through a signal's circuit saves the outcome probabilities at every reading."""

    name = "aer"
    chunk_bytes = 2**20  # a Qiskit circuit is some thousand times larger than its parameters
    circuits_at_once = 2
    threaded = False  # Aer has threads of its own

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        program, stops = circuits.program, set(circuits.stops.tolist())
        block = (
            idling_block(program, chain) if chain else _without_hop_gates(block_circuit(program))
        )
        passes = []
        for parameters in circuits.parameters:
            circuit = start_circuit(program)
            for done, bound in enumerate(bound_blocks(block, parameters), 1):
                circuit.compose(bound, inplace=True, copy=False)
                if done in stops:
                    circuit.save_probabilities(label=str(done))
            passes.append(circuit)

        simulator = AerSimulator(
            # With noise, any other method would save the probabilities of one trajectory.
            method="statevector" if program.is_unitary and not chain else "density_matrix",
            noise_model=gate_noise(chain) if chain else None,
            max_parallel_threads=thread_count(),
            max_parallel_experiments=thread_count(),
        )
        result = simulator.run(passes, shots=1).result()
        if not result.success:
            raise QrcError(f"Aer failed: {result.status}")
        saved = map(result.data, range(len(passes)))
        return np.array([[data[str(stop)] for stop in circuits.stops] for data in saved])

    def state_bytes(self, program: GateProgram, n_qubits: int) -> int:
        return 32 * (2 if program.is_unitary and not self.device else 4) ** n_qubits

    def _bytes_per_signal(self, plan: Plan, feed: Feed) -> int:
        size = super()._bytes_per_signal(plan, feed)
        n_blocks = plan.circuits.n_blocks(plan.reservoir, feed.read_at[-1])
        require_circuit_memory(plan.circuits.program(plan.reservoir, feed.n_channels), n_blocks)
        return size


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

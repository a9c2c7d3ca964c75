"""The circuits on Qiskit Aer, with T1 and T2 set from the rates."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.to_qiskit import block_circuit, bound_blocks, start_circuit
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import QrcError
from qrc_hw.parallel import thread_count


class AerEngine(Simulator):
    """One pass through a signal's circuit saves the outcome probabilities at every reading."""

    name = "aer"
    chunk_bytes = 2**17  # a Qiskit circuit is some thousand times larger than its parameters
    signals_at_once = 1

    def execute(self, circuits: Circuits) -> np.ndarray:
        program = circuits.program
        block, stops = _without_hop_gates(block_circuit(program)), set(circuits.stops.tolist())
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
            method="statevector" if program.is_unitary else "density_matrix",
            max_parallel_threads=thread_count(),
            max_parallel_experiments=thread_count(),
        )
        result = simulator.run(passes, shots=1).result()
        if not result.success:
            raise QrcError(f"Aer failed: {result.status}")
        saved = map(result.data, range(len(passes)))
        return np.array([[data[str(stop)] for stop in circuits.stops] for data in saved])

    def state_bytes(self, program: GateProgram, n_qubits: int) -> int:
        return 32 * (2 if program.is_unitary else 4) ** n_qubits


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

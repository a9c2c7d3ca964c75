"""Circuits as files for other tools."""

import io
from functools import partial

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit, qasm3, qpy

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.to_qiskit import full_circuit
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import native_block
from qrc_hw.errors import InputError
from qrc_hw.execution.plan import Plan
from qrc_hw.model.reservoir import Reservoir


def exportable_circuit(
    reservoir: Reservoir, circuits: Compiler, signal: ArrayLike, device: Device | None = None
) -> QuantumCircuit:
    """The measured circuit for the end of a signal; bit j − 1 holds site j.

    With a device it is in that device's gates, on its best chain.
    """
    if not reservoir.is_closed:
        raise InputError(
            "a circuit file cannot hold dissipation; export the closed chain with --jumps none"
        )
    if device is None:
        return circuits.circuit(reservoir, signal)
    plan = Plan(reservoir, circuits, None).on(device, 1)
    compiled = circuits.compile_one(reservoir, signal)
    on_chain = full_circuit(compiled, partial(native_block, chain=plan.chains[0]))
    (tile,), n_bits = plan.tiles, on_chain.num_clbits
    circuit = QuantumCircuit(len(device.qubits), n_bits or len(tile)).compose(on_chain, tile)
    if not n_bits:
        circuit.measure(tile, range(len(tile)))
    return circuit


def circuit_files(circuit: QuantumCircuit) -> dict[str, bytes]:
    """The circuit as OpenQASM 3 and as QPY, by suffix."""
    circuit = circuit.copy(name="reservoir")  # Qiskit's own names count up, so files would differ
    qpy.dump(circuit, binary := io.BytesIO())
    # Qiskit would otherwise round angles that lie near a fraction of π.
    return {"qasm": qasm3.dumps(circuit, disable_constants=True).encode(), "qpy": binary.getvalue()}

"""A chain's noise as Aer applies it: on every native gate and every idle stretch."""

from functools import lru_cache
from typing import TYPE_CHECKING

from qiskit import QuantumCircuit
from qiskit.circuit import Delay, Parameter
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import QubitProperties
from qiskit.transpiler import InstructionProperties, PassManager, Target
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay

from qrc_hw.circuits.program import GateProgram
from qrc_hw.circuits.to_qiskit import with_channels
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import native_block

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel

_NS = 1e-9


@lru_cache(maxsize=64)
def gate_noise(chain: Device) -> "NoiseModel":
    """Relaxation for each gate's duration, and depolarisation for the rest of its error."""
    from qiskit_aer.noise import NoiseModel
    from qiskit_aer.noise.device import basic_device_gate_errors

    model = NoiseModel(["rz", "sx", "x", chain.gate])
    for name, qubits, error in basic_device_gate_errors(target=_target(chain)):
        model.add_quantum_error(error, name, qubits)
    return model


@lru_cache(maxsize=64)
def idling_block(program: GateProgram, chain: Device) -> QuantumCircuit:
    """The native block, with relaxation wherever a qubit waits, and the model's own channels."""
    from qiskit_aer.noise import RelaxationNoisePass

    target = _target(chain)
    t1s, t2s = zip(*((times.t1, times.t2) for times in target.qubit_properties), strict=True)
    scheduler = PassManager([ALAPScheduleAnalysis(target=target), PadDelay(target=target)])
    relax = RelaxationNoisePass(list(t1s), list(t2s), dt=_NS, op_types=Delay)

    def idling(rotations: GateProgram) -> QuantumCircuit:
        padded = scheduler.run(native_block(rotations, chain))
        return relax(QuantumCircuit(program.n_qubits).compose(padded))

    return with_channels(program, idling)


def _target(chain: Device) -> Target:
    times = [QubitProperties(q.t1_us * 1e-6, q.t2_us * 1e-6) for q in chain.qubits]
    target = Target(num_qubits=len(times), dt=_NS, qubit_properties=times)
    gates = get_standard_gate_name_mapping()
    pulses = {
        (index,): InstructionProperties(round(qubit.sx_ns) * _NS, qubit.sx_error)
        for index, qubit in enumerate(chain.qubits)
    }
    target.add_instruction(gates["sx"], pulses)
    target.add_instruction(gates["x"], pulses)
    target.add_instruction(gates["rz"], {qubit: InstructionProperties(0, 0) for qubit in pulses})
    target.add_instruction(Delay(Parameter("t")), dict.fromkeys(pulses))
    entanglers = {
        pair: InstructionProperties(round(link.ns) * _NS, link.error)
        for pair, link in chain.links.items()
    }
    target.add_instruction(gates[chain.gate], entanglers)
    return target

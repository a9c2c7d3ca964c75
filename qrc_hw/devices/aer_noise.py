"""Noise as Aer applies it: a chain's, on every native gate and idle stretch, or a user's own.

Aer adds an error only to a gate of the same name, so circuits in any other gates than a noise
model's would silently run without it. Site j is the model's qubit j − 1.
"""

import warnings
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Delay, Parameter
from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit.library import XGate, get_standard_gate_name_mapping
from qiskit.providers import QubitProperties
from qiskit.quantum_info import Chi, DensityMatrix, pauli_basis
from qiskit.transpiler import InstructionProperties, PassManager, Target, TranspilerError
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay, PadDynamicalDecoupling

from qrc_hw.circuits.program import Program
from qrc_hw.circuits.to_qiskit import with_channels
from qrc_hw.devices.calibration import ENTANGLERS
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import Basis, native_block, translated
from qrc_hw.errors import InputError

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel, QuantumError

_NS = 1e-9


@lru_cache(maxsize=64)
def gate_noise(chain: Device) -> "NoiseModel":
    """The chain's noise model: each gate relaxes, and depolarises for the rest of its error."""
    from qiskit_aer.noise import NoiseModel
    from qiskit_aer.noise.device import basic_device_gate_errors

    model = NoiseModel(["rz", "sx", "x", chain.gate])
    for name, qubits, error in basic_device_gate_errors(target=_target(chain)):
        model.add_quantum_error(error, name, qubits)
    return twirled_noise(model) if chain.twirled else model


def twirled_noise(model: "NoiseModel") -> "NoiseModel":
    """The model's average over all Pauli twirls, of Clifford gates and of the readout."""
    from qiskit_aer.noise import NoiseModel, ReadoutError, pauli_error

    def twirled(error: "QuantumError") -> "QuantumError":
        chances = Chi(error.to_quantumchannel()).data.diagonal().real.clip(min=0)
        labels = pauli_basis(error.num_qubits).to_labels()
        return pauli_error(list(zip(labels, chances / chances.sum(), strict=True)))

    def evened(error: ReadoutError) -> ReadoutError:
        return ReadoutError((error.probabilities + error.probabilities[::-1, ::-1]) / 2)

    average = NoiseModel(model.basis_gates)
    for name, error in model._default_quantum_errors.items():
        average.add_all_qubit_quantum_error(twirled(error), name)
    for name, errors in model._local_quantum_errors.items():
        for qubits, error in errors.items():
            average.add_quantum_error(twirled(error), name, qubits, warnings=False)
    if model._default_readout_error is not None:
        average.add_all_qubit_readout_error(evened(model._default_readout_error))
    for qubits, error in model._local_readout_errors.items():
        average.add_readout_error(evened(error), qubits, warnings=False)
    average._custom_noise_passes = model._custom_noise_passes
    return average


@lru_cache(maxsize=64)
def timed_block(program: Program, chain: Device) -> QuantumCircuit:
    """The native block, with a delay in nanoseconds wherever a qubit waits, and any channels."""
    target = _target(chain)
    pad = PadDelay(target=target)
    if chain.decoupled:
        pad = PadDynamicalDecoupling(None, [XGate()] * 2, skip_reset_qubits=False, target=target)
    scheduler = PassManager([ALAPScheduleAnalysis(target=target), pad])
    return with_channels(program, lambda gates: scheduler.run(native_block(gates, chain)))


@lru_cache(maxsize=64)
def idling_block(program: Program, chain: Device) -> QuantumCircuit:
    """The timed block, with Aer's relaxation after each delay."""
    from qiskit_aer.noise import RelaxationNoisePass

    t1s, t2s = zip(*((q.t1_us * 1e-6, q.t2_us * 1e-6) for q in chain.qubits), strict=True)
    populations = [chain.steady_population] * len(t1s)
    relax = RelaxationNoisePass(list(t1s), list(t2s), _NS, Delay, populations)
    return relax(timed_block(program, chain))


@lru_cache(maxsize=64)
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


def noisy_basis(model: "NoiseModel", n_qubits: int) -> Basis:
    """The gates that carry the model's errors, with as few others as a chain's circuits need.

    Raises:
        InputError: if the circuits cannot be written in those gates.
    """
    noisy, allowed = set(model.noise_instructions), set(model.basis_gates)
    entanglers = _entanglers(noisy) or _entanglers(allowed) or ["cz"]
    edges = _noisy_edges(model, entanglers[0], n_qubits)
    singles = _gates_on(1, noisy)
    probe = QuantumCircuit(n_qubits)
    probe.u(0.1, 0.2, 0.3, 0)
    probe.cz(0, 1)
    for others in ([], ["rz"], ["rz", "sx", "x"]):
        basis = Basis((entanglers[0], *dict.fromkeys([*singles, *others])), edges)
        try:
            translated(probe, basis)
        except TranspilerError:
            continue
        return basis
    raise InputError(
        f"the noise model has its two-qubit errors on {entanglers[0]}, in which the circuits "
        f"cannot be written; attach them to one of {', '.join(ENTANGLERS)}"
    )


def require_effect(model: "NoiseModel", used: set[str]) -> None:
    """Raise InputError if the model has errors, but none on these gates or on `measure`."""
    noisy = set(model.noise_instructions)
    if noisy and noisy.isdisjoint(used | {"measure"}):
        raise InputError(
            f"the noise model has errors only on {', '.join(sorted(noisy))}, so it would change "
            f"nothing: the circuits consist of {', '.join(sorted(used - {'barrier'}))}"
        )


def readout_flips(model: "NoiseModel", n_qubits: int) -> tuple[np.ndarray, np.ndarray]:
    """P(1|0) and P(0|1) for each qubit. Aer has no public way to look up a model's errors."""
    for qubits in model._local_readout_errors:
        if len(qubits) > 1:
            raise InputError(
                f"the noise model has a joint readout error on the qubits {list(qubits)}, but each "
                "qubit is measured by itself; give a readout error for each"
            )
    up, down = np.zeros((2, n_qubits))
    for qubit in range(n_qubits):
        error = model._local_readout_errors.get((qubit,), model._default_readout_error)
        if error is not None:
            up[qubit], down[qubit] = error.probabilities[0][1], error.probabilities[1][0]
    return up, down


def measurement_flips(model: "NoiseModel", n_qubits: int) -> tuple[np.ndarray, np.ndarray]:
    """P(1|0) and P(0|1) for each qubit, from the error on `measure` and then the readout error."""
    up, down = readout_flips(model, n_qubits)
    for qubit, error in errors_before_measuring(model, n_qubits).items():
        reads_one = [up[qubit], 1 - down[qubit]]
        after_zero, after_one = (
            DensityMatrix.from_label(bit).evolve(error.to_quantumchannel()).probabilities()
            for bit in "01"
        )
        up[qubit], down[qubit] = after_zero @ reads_one, 1 - after_one @ reads_one
    return up.clip(0, 1), down.clip(0, 1)


def errors_before_measuring(model: "NoiseModel", n_qubits: int) -> dict[int, "QuantumError"]:
    """The quantum errors that are attached to `measure`, by qubit."""
    local = model._local_quantum_errors.get("measure", {})
    default = model._default_quantum_errors.get("measure")
    errors = {qubit: local.get((qubit,), default) for qubit in range(n_qubits)}
    return {qubit: error for qubit, error in errors.items() if error is not None}


def _gates_on(n_qubits: int, names: set[str]) -> list[str]:
    standard = get_standard_gate_name_mapping()
    return [
        name
        for name in sorted(names)
        if isinstance(standard.get(name), QiskitGate) and standard[name].num_qubits == n_qubits
    ]


def _entanglers(names: set[str]) -> list[str]:
    """The entangling gates among these: a device's own, or else any."""
    gates = [name for name in _gates_on(2, names) if name != "swap"]
    return [name for name in ENTANGLERS if name in gates] or gates


def _noisy_edges(model: "NoiseModel", entangler: str, n_qubits: int) -> tuple[tuple[int, int], ...]:
    """Each bond in the directions that have an error of their own, or else in both."""
    local = model._local_quantum_errors.get(entangler, {})
    edges, ideal = [], []
    for qubit in range(n_qubits - 1):
        both = [(qubit, qubit + 1), (qubit + 1, qubit)]
        own = [pair for pair in both if pair in local]
        edges += own or both
        if local and not own and entangler not in model._default_quantum_errors:
            ideal.append(f"{qubit}-{qubit + 1}")
    if ideal:
        warnings.warn(
            f"the noise model has no error for {entangler} on the qubits {', '.join(ideal)}, so "
            "those gates are ideal. For a device's best chains, use device=Device.load(backend)",
            stacklevel=1,
        )
    return tuple(edges)

"""A job's circuits on the whole device."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Instruction, Measure, ParameterVector, Reset
from qiskit.providers import BackendV2
from qiskit_ibm_runtime.circuit import MeasureReset, MidCircuitMeasure, MidCircuitReset
from qiskit_ibm_runtime.executor.dynamical_decoupling import generate_dd_pass_manager
from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2
from qiskit_ibm_runtime.options_models.dynamical_decoupling import DynamicalDecouplingOptions

from qrc_hw.circuits.program import GateProgram, Kind, Rotation
from qrc_hw.circuits.to_qiskit import (
    READOUT_CHECK_ANGLES,
    bound,
    readout_check_circuit,
    repeated_circuit,
)
from qrc_hw.devices.calibration import MEASURE_AND_RESET, MID_CIRCUIT_MEASURE, MID_CIRCUIT_RESET
from qrc_hw.devices.native import native_block
from qrc_hw.execution.jobs import Job, Pub
from qrc_hw.execution.plan import Plan

SamplerPub = tuple[QuantumCircuit, np.ndarray]
_SMALLEST_HOP = 1e-9  # RZZ does not take an angle of 0


def sampler_pubs(
    plan: Plan, job: Job, backend: BackendV2 | None, decoupled: bool
) -> list[SamplerPub]:
    """The job's circuits, and last its readout check.

    Tile t is measured into the register `tile<t>`, whose bit j − 1 holds site j. With resets it
    holds each step's reading in turn.

    Args:
        backend: whose instructions for the middle of a circuit to use, and whose durations.
        decoupled: whether circuits with resets get their pulses. IBM's client pads the others.
    """
    pubs = []
    for pub in job.pubs:
        program = plan.circuits.program(plan.reservoir, job.n_channels).measured_in(pub.basis)
        values = _angles(plan, program, pub)
        # One vector, in the order of the array's axes: separate Parameters bind alphabetically.
        angles = ParameterVector("angle", values[0, 0].size)
        by_tile = np.array(list(angles), object).reshape(values.shape[2:])
        if program.resets:
            circuit = _streamed(plan, program, by_tile, backend, decoupled)
        else:
            circuit = _restarted(plan, program, by_tile)
        sets = values.reshape(-1, len(angles))[:, [angle.index for angle in circuit.parameters]]
        pubs.append((circuit, np.repeat(sets, plan.n_repeats, axis=0)))
    return [*pubs, _readout_check(plan, backend)]


def _angles(plan: Plan, program: GateProgram, pub: Pub) -> np.ndarray:
    assert pub.parameters is not None
    if not plan.fractional:
        return pub.parameters
    values = pub.parameters.copy()
    for hop in program.two_qubit_rotations:
        if isinstance(hop, Rotation) and hop.kind == Kind.HOP and hop.slot >= 0:
            values[..., hop.slot] = values[..., hop.slot].clip(min=_SMALLEST_HOP - hop.offset)
    return values


def _restarted(plan: Plan, program: GateProgram, angles: np.ndarray) -> QuantumCircuit:
    """Each tile's whole circuit, and then one measurement. `angles` is (tile, block, slot)."""
    whole = _empty(plan, program.n_qubits)
    for tile, chain, own in zip(plan.tiles, plan.chains, angles, strict=True):
        write = partial(native_block, chain=chain, fractional=plan.fractional)
        whole.compose(
            bound(repeated_circuit(program, write, len(own)), own.ravel()), tile, inplace=True
        )
    _append_reading(whole, plan, None)
    return whole


def _streamed(
    plan: Plan, program: GateProgram, angles: np.ndarray, backend: BackendV2 | None, decoupled: bool
) -> QuantumCircuit:
    """One step of all the tiles, again and again. `angles` is (tile, step, slot)."""
    n_tiles, n_steps, n_slots = angles.shape
    n_read, slots = len(program.resets), ParameterVector("slot", n_tiles * n_slots)
    step = _step(plan, program, slots, backend)
    if decoupled and backend is not None:
        step = _with_decoupling(step, plan, backend)
    whole = _empty(plan, n_steps * n_read)
    for tile in plan.tiles:
        for qubit in sorted({*program.occupied} - {*program.resets}):
            whole.x(tile[qubit])
    for index in range(n_steps):
        bits = [bit for own in whole.cregs for bit in own[index * n_read : (index + 1) * n_read]]
        whole.compose(bound(step, angles[:, index].ravel()), clbits=bits, inplace=True, copy=False)
    return whole


def _step(
    plan: Plan, program: GateProgram, slots: ParameterVector, backend: BackendV2 | None
) -> QuantumCircuit:
    """Barriers span all the tiles, so that no gate runs while some qubit is read or reset."""
    step, n_slots = _empty(plan, len(program.resets)), program.n_slots
    for index, (tile, chain) in enumerate(zip(plan.tiles, plan.chains, strict=True)):
        for qubit in sorted({*program.occupied} & {*program.resets}):
            step.x(tile[qubit])
        block = native_block(program, chain, plan.fractional)
        step.compose(
            bound(block, slots[index * n_slots : (index + 1) * n_slots]), tile, inplace=True
        )
    _append_reading(step, plan, backend)
    for qubit in (tile[index] for tile in plan.tiles for index in program.resets):
        if not _offers(backend, MEASURE_AND_RESET, qubit):
            has_own = _offers(backend, MID_CIRCUIT_RESET, qubit)
            step.append(MidCircuitReset(MID_CIRCUIT_RESET) if has_own else Reset(), [qubit])
    step.barrier(_used_qubits(plan))
    return step


def _with_decoupling(step: QuantumCircuit, plan: Plan, backend: BackendV2) -> QuantumCircuit:
    """The client's own pulses, on the tiles alone. It would take minutes to pad every step."""
    used = _used_qubits(plan)
    padded = generate_dd_pass_manager(backend, DynamicalDecouplingOptions()).run(step)
    kept, own = step.copy_empty_like(), {step.qubits[qubit] for qubit in used}
    for instruction in padded.data:
        if own.issuperset(instruction.qubits):
            kept.append(instruction, copy=False)
    return kept


def _readout_check(plan: Plan, backend: BackendV2 | None) -> SamplerPub:
    reservoir, angles = plan.reservoir, ParameterVector("angle", 2)  # the same for all tiles
    whole, preparation = _empty(plan, reservoir.n_read), readout_check_circuit(reservoir.n_read)
    for tile in plan.tiles:
        read = [tile[index] for index in reservoir.read_qubits]
        whole.compose(bound(preparation, angles), read, inplace=True)
    _append_reading(whole, plan, backend if reservoir.reset_sites else None)
    sets = READOUT_CHECK_ANGLES[:, [angle.index for angle in whole.parameters]]
    return whole, np.repeat(sets, plan.n_check_sets, axis=0)


def _empty(plan: Plan, n_bits: int) -> QuantumCircuit:
    """All the device's qubits, and a register of so many bits for each tile."""
    assert plan.device is not None
    registers = [ClassicalRegister(n_bits, f"tile{index}") for index in range(len(plan.tiles))]
    return QuantumCircuit(QuantumRegister(len(plan.device.qubits), "q"), *registers)


def _append_reading(circuit: QuantumCircuit, plan: Plan, backend: BackendV2 | None) -> None:
    """Measure all the tiles at once; with a backend, as it does so in mid-circuit."""
    circuit.barrier(_used_qubits(plan))
    for tile, register in zip(plan.tiles, circuit.cregs, strict=True):
        for index, bit in zip(plan.reservoir.read_qubits, register, strict=True):
            circuit.append(_measurement(backend, tile[index]), [tile[index]], [bit])


def _measurement(backend: BackendV2 | None, qubit: int) -> Instruction:
    if _offers(backend, MEASURE_AND_RESET, qubit):
        return MeasureReset(MEASURE_AND_RESET)
    return MidCircuitMeasure() if _offers(backend, MID_CIRCUIT_MEASURE, qubit) else Measure()


def _offers(backend: BackendV2 | None, instruction: str, qubit: int) -> bool:
    """A fake backend runs on Aer, which has none of IBM's own instructions."""
    if backend is None or isinstance(backend, FakeBackendV2):
        return False
    return backend.target.instruction_supported(instruction, (qubit,))


def _used_qubits(plan: Plan) -> Sequence[int]:
    return [qubit for tile in plan.tiles for qubit in tile]

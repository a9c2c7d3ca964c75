"""A job's circuits on the whole device."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Instruction, Measure, ParameterVector
from qiskit.providers import BackendV2
from qiskit_ibm_runtime.circuit import MeasureReset, MidCircuitMeasure, MidCircuitReset
from qiskit_ibm_runtime.executor.dynamical_decoupling import generate_dd_pass_manager
from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2
from qiskit_ibm_runtime.options_models.dynamical_decoupling import DynamicalDecouplingOptions

from qrc_hw.circuits.operations import Kind, Read, Reset, Rotation
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.to_qiskit import (
    READOUT_CHECK_ANGLES,
    bound,
    circuit_parts,
    readout_check_rounds,
    repeated_circuit,
    stretches,
)
from qrc_hw.devices.calibration import MEASURE_AND_RESET, MID_CIRCUIT_MEASURE, MID_CIRCUIT_RESET
from qrc_hw.devices.native import native_block
from qrc_hw.execution.jobs import Job, Pub, SamplerPub
from qrc_hw.execution.plan import Plan

Measurer = Callable[[int], Instruction]  # gives the measurement of one of the device's qubits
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
        program, _ = plan.outline(pub.readings.max(), job.n_channels, pub.basis, pub.change)
        values = _angles(plan, program, pub)
        # One vector, in the order of the array's axes: separate Parameters bind alphabetically.
        angles = ParameterVector("angle", values[0, 0].size)
        by_tile = np.array(list(angles), object).reshape(values.shape[2:])
        if program.reads_each_block:
            circuit = _read_as_it_goes(plan, program, by_tile, backend, decoupled)
        else:
            circuit = _read_at_the_end(plan, program, by_tile)
        sets = values.reshape(-1, len(angles))[:, [angle.index for angle in circuit.parameters]]
        pubs.append((circuit, np.repeat(sets, plan.n_repeats, axis=0)))
    return [*pubs, _readout_check(plan, job.n_channels, backend)]


def _angles(plan: Plan, program: Program, pub: Pub) -> np.ndarray:
    assert pub.parameters is not None
    if not plan.fractional:
        return pub.parameters
    values = pub.parameters.copy()
    for hop in program.entangling_gates:
        if isinstance(hop, Rotation) and hop.kind == Kind.HOP and hop.angle.slot >= 0:
            offset, _, slot = hop.angle
            values[..., slot] = values[..., slot].clip(min=_SMALLEST_HOP - offset)
    return values


def _read_at_the_end(plan: Plan, program: Program, angles: np.ndarray) -> QuantumCircuit:
    """Each tile's whole circuit, and then one measurement. `angles` is (tile, block, slot)."""
    whole = _empty(plan, program.n_qubits)
    for tile, chain, own in zip(plan.tiles, plan.chains, angles, strict=True):
        write = partial(native_block, chain=chain, fractional=plan.fractional)
        whole.compose(
            bound(repeated_circuit(program, write, len(own)), own.ravel()), tile, inplace=True
        )
    _append_reading(
        whole, plan, Read(program.read_qubits, program.read_qubits), lambda qubit: Measure()
    )
    return whole


def _read_as_it_goes(
    plan: Plan, program: Program, angles: np.ndarray, backend: BackendV2 | None, decoupled: bool
) -> QuantumCircuit:
    """One step of all the tiles, again and again. `angles` is (tile, step, slot)."""
    n_tiles, n_steps, n_slots = angles.shape
    n_read, slots = len(program.read_qubits), ParameterVector("slot", n_tiles * n_slots)
    step = _step(plan, program, slots, backend)
    if decoupled and backend is not None:
        step = _with_decoupling(step, plan, backend)
    whole = _empty(plan, n_steps * n_read)
    for tile, chain in zip(plan.tiles, plan.chains, strict=True):
        for qubit in sorted({*program.occupied} - {*program.renewed}):
            whole.x(tile[qubit])
        if program.opening:
            write = partial(native_block, chain=chain, fractional=plan.fractional)
            opening = replace(program, occupied=(), block=())
            whole.compose(circuit_parts(opening, write).start, tile, inplace=True)
    for index in range(n_steps):
        bits = [bit for own in whole.cregs for bit in own[index * n_read : (index + 1) * n_read]]
        whole.compose(bound(step, angles[:, index].ravel()), clbits=bits, inplace=True, copy=False)
    return whole


def _step(
    plan: Plan, program: Program, slots: ParameterVector, backend: BackendV2 | None
) -> QuantumCircuit:
    """One block on all tiles. Barriers span them, so no gate runs during a read or a reset."""
    step, n_slots = _empty(plan, len(program.read_qubits)), program.n_slots
    measure = partial(_measurement, backend, bool(program.renewed))
    for tile in plan.tiles:  # renewed qubits get their bits here, and not after their reset
        for qubit in sorted({*program.occupied} & {*program.renewed}):
            step.x(tile[qubit])
    for each in stretches(program):
        if isinstance(each, Read):
            _append_reading(step, plan, each, measure)
        elif isinstance(each, Reset):
            _append_reset(step, plan, each, backend, each.qubits == program.renewed)
        else:
            for index, (tile, chain) in enumerate(zip(plan.tiles, plan.chains, strict=True)):
                gates = native_block(each, chain, plan.fractional)
                own = slots[index * n_slots : (index + 1) * n_slots]
                step.compose(bound(gates, own), tile, inplace=True)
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


def _readout_check(plan: Plan, n_channels: int, backend: BackendV2 | None) -> SamplerPub:
    """Two known patterns, measured by the same instructions as the job's readings."""
    reservoir, renews = plan.reservoir, bool(plan.program(n_channels).renewed)
    measure = partial(_measurement, backend if reservoir.reads_each_step else None, renews)
    whole = _empty(plan, reservoir.n_read)
    for gates, read in readout_check_rounds(reservoir.measured_qubits):
        for tile in plan.tiles:  # which all have the same angles
            whole.compose(gates, tile[: gates.num_qubits], inplace=True)
        _append_reading(whole, plan, read, measure)
    sets = READOUT_CHECK_ANGLES[:, [angle.index for angle in whole.parameters]]
    return whole, np.repeat(sets, plan.n_check_sets, axis=0)


def _empty(plan: Plan, n_bits: int) -> QuantumCircuit:
    """All the device's qubits, and a register of so many bits for each tile."""
    assert plan.device is not None
    registers = [ClassicalRegister(n_bits, f"tile{index}") for index in range(len(plan.tiles))]
    return QuantumCircuit(QuantumRegister(len(plan.device.qubits), "q"), *registers)


def _append_reading(circuit: QuantumCircuit, plan: Plan, read: Read, measure: Measurer) -> None:
    """Measure some qubits of all the tiles at once."""
    circuit.barrier(_used_qubits(plan))
    for tile, register in zip(plan.tiles, circuit.cregs, strict=True):
        for bit, index in zip(read.bits, read.qubits, strict=True):
            circuit.append(measure(tile[index]), [tile[index]], [register[bit]])


def _append_reset(
    circuit: QuantumCircuit, plan: Plan, reset: Reset, backend: BackendV2 | None, is_renewal: bool
) -> None:
    """Reset some qubits of all the tiles at once. A renewal's measurement may have done so."""
    for qubit in (tile[index] for tile in plan.tiles for index in reset.qubits):
        if _offers(backend, MEASURE_AND_RESET, qubit) and is_renewal:
            continue
        if _offers(backend, MID_CIRCUIT_RESET, qubit):
            circuit.append(MidCircuitReset(MID_CIRCUIT_RESET), [qubit])
        else:
            circuit.reset(qubit)
    for qubit in (tile[index] for tile in plan.tiles for index in reset.ones if not is_renewal):
        circuit.x(qubit)
    circuit.barrier(_used_qubits(plan))


def _measurement(backend: BackendV2 | None, also_resets: bool, qubit: int) -> Instruction:
    """The backend's measurement for the middle of a circuit; without a backend, the plain one."""
    if also_resets and _offers(backend, MEASURE_AND_RESET, qubit):
        return MeasureReset(MEASURE_AND_RESET)
    return MidCircuitMeasure() if _offers(backend, MID_CIRCUIT_MEASURE, qubit) else Measure()


def _offers(backend: BackendV2 | None, instruction: str, qubit: int) -> bool:
    """Whether the qubit has one of IBM's own instructions. A fake backend's Aer has none."""
    if backend is None or isinstance(backend, FakeBackendV2):
        return False
    return backend.target.instruction_supported(instruction, (qubit,))


def _used_qubits(plan: Plan) -> Sequence[int]:
    return [qubit for tile in plan.tiles for qubit in tile]

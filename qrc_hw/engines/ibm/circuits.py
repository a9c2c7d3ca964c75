"""A job's circuits on the whole device, and the checks that IBM's client leaves out."""

import io
import zlib
from collections import Counter
from functools import partial
from math import pi

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qpy
from qiskit.circuit import Instruction, Measure, ParameterVector
from qiskit.transpiler import Target
from qiskit_ibm_runtime.circuit import MidCircuitMeasure

from qrc_hw.circuits.program import Kind, Rotation
from qrc_hw.circuits.to_qiskit import (
    READOUT_CHECK_ANGLES,
    Readers,
    bound,
    readout_check_circuit,
    repeated_circuit,
)
from qrc_hw.devices import cost
from qrc_hw.devices.calibration import MID_CIRCUIT_MEASURE
from qrc_hw.devices.native import native_block
from qrc_hw.devices.tiling import Tile
from qrc_hw.errors import InputError
from qrc_hw.sampling.jobs import Job, Pub
from qrc_hw.sampling.plan import Plan

SamplerPub = tuple[QuantumCircuit, np.ndarray]
_INSTRUCTIONS = {"rz": 1, "sx": 2, "x": 2, "measure": 10, MID_CIRCUIT_MEASURE: 10, "reset": 17}
_TWO_QUBIT_GATE, _INITIALISATION = 5, 50
_SMALLEST_HOP = 1e-9  # RZZ does not take an angle of 0


def sampler_pubs(plan: Plan, job: Job, fractional: bool, target: Target | None) -> list[SamplerPub]:
    """The job's circuits, and last its readout check.

    Tile t is measured into the register `tile<t>`, whose bit j − 1 holds site j. With resets it
    holds each step's reading in turn.

    Args:
        target: whose mid-circuit measurement to use, if it has one.
    """
    readers = [_readers(plan, tile, target) for tile in plan.tiles]
    pubs = [_sampler_pub(plan, job.n_channels, pub, fractional, readers) for pub in job.pubs]
    return [*pubs, _readout_check(plan, readers)]


def _readers(plan: Plan, tile: Tile, target: Target | None) -> Readers:
    def reader(qubit: int) -> Instruction:
        has_own = target is not None and target.instruction_supported(MID_CIRCUIT_MEASURE, (qubit,))
        return MidCircuitMeasure() if has_own else Measure()

    reservoir = plan.reservoir
    return [reader(tile[qubit]) for qubit in reservoir.read_qubits] if reservoir.reset_sites else []


def _sampler_pub(
    plan: Plan, n_channels: int, pub: Pub, fractional: bool, readers: list[Readers]
) -> SamplerPub:
    assert pub.parameters is not None
    program = plan.circuits.program(plan.reservoir, n_channels).measured_in(pub.basis)
    values, n_blocks = pub.parameters, pub.parameters.shape[3]
    if fractional:
        values = values.copy()
        for hop in program.two_qubit_rotations:
            if isinstance(hop, Rotation) and hop.kind == Kind.HOP and hop.slot >= 0:
                values[..., hop.slot] = values[..., hop.slot].clip(min=_SMALLEST_HOP - hop.offset)

    writers = [partial(native_block, chain=chain, fractional=fractional) for chain in plan.chains]
    tiles = [
        repeated_circuit(program, write, n_blocks, own)
        for write, own in zip(writers, readers, strict=True)
    ]
    # One vector, in the order of the array's axes: separate Parameters would bind alphabetically.
    angles, each = ParameterVector("angle", values[0, 0].size), n_blocks * program.n_slots
    for index, tile in enumerate(tiles):
        tiles[index] = bound(tile, angles[index * each : (index + 1) * each])
    whole = _side_by_side(tiles, plan)
    sets = values.reshape(-1, len(angles))[:, [angle.index for angle in whole.parameters]]
    return whole, np.repeat(sets, plan.n_repeats, axis=0)


def _readout_check(plan: Plan, readers: list[Readers]) -> SamplerPub:
    n_sites, read = plan.reservoir.n_sites, plan.reservoir.read_qubits
    angles = ParameterVector("angle", 2)  # the same for all tiles
    tiles = [bound(readout_check_circuit(n_sites, read, own), angles) for own in readers]
    whole = _side_by_side(tiles, plan)
    sets = READOUT_CHECK_ANGLES[:, [angle.index for angle in whole.parameters]]
    return whole, np.repeat(sets, plan.n_check_sets, axis=0)


def _side_by_side(circuits: list[QuantumCircuit], plan: Plan) -> QuantumCircuit:
    """Each circuit on its tile. Those that are not read as they go are then measured at once."""
    assert plan.device is not None
    n_bits = circuits[0].num_clbits
    registers = [
        ClassicalRegister(n_bits or len(tile), f"tile{index}")
        for index, tile in enumerate(plan.tiles)
    ]
    whole = QuantumCircuit(QuantumRegister(len(plan.device.qubits), "q"), *registers)
    for circuit, tile, register in zip(circuits, plan.tiles, registers, strict=True):
        whole.compose(circuit, tile, register[:n_bits], inplace=True)
    if not n_bits:
        whole.barrier([qubit for tile in plan.tiles for qubit in tile])
        for tile, register in zip(plan.tiles, registers, strict=True):
            whole.measure(tile, register)
    return whole


def check_job(pubs: list[SamplerPub], plan: Plan, qpu_seconds: float, target: Target) -> None:
    """Raise InputError unless the target has every gate, and the job is within IBM's limits."""
    instructions: Counter[int] = Counter()
    payload = 0
    for circuit, values in pubs:
        _check_angles(circuit, values)
        n_sets = len(values) * plan.n_twirls
        gates = Counter(
            (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
            for step in circuit.data
            if step.name != "barrier"
        )
        for (name, qubits), count in gates.items():
            if not target.instruction_supported(name, qubits):
                raise InputError(f"the backend has no {name} gate on qubit(s) {list(qubits)}")
            each = _INSTRUCTIONS.get(name, _TWO_QUBIT_GATE)
            instructions.update(dict.fromkeys(qubits, each * count * n_sets))
        used = {qubit for _, qubits in gates for qubit in qubits}
        instructions.update(dict.fromkeys(used, _INITIALISATION * n_sets))
        written = io.BytesIO()
        qpy.dump(circuit, written)
        payload += (len(zlib.compress(written.getvalue())) + values.nbytes) * 4 // 3

    executions = sum(len(values) for _, values in pubs) * plan.shots_per_set
    for what, size, limit in [
        ("executions", executions, cost.MAX_EXECUTIONS),
        ("control instructions on one qubit", max(instructions.values()), cost.MAX_INSTRUCTIONS),
        ("bytes", payload, cost.MAX_PAYLOAD_BYTES),
        ("seconds", qpu_seconds, cost.MAX_JOB_SECONDS),
    ]:
        if size > limit:
            raise InputError(
                f"even the smallest job would have {size:,.0f} {what}, over IBM's limit of "
                f"{limit:,}; use shallower circuits, fewer shots or fewer tiles"
            )


def _check_angles(circuit: QuantumCircuit, values: np.ndarray) -> None:
    """Each angle is linear in one parameter, so its extremes are at that parameter's extremes."""
    if not np.isfinite(values).all():
        raise InputError("a circuit has an angle that is not finite")
    if "rzz" not in circuit.count_ops():
        return
    for extreme in (values.min(axis=0), values.max(axis=0)):
        for step in circuit.assign_parameters(extreme).get_instructions("rzz"):
            if not 0 < (angle := float(step.params[0])) <= pi / 2:
                raise InputError(
                    f"RZZ needs 0 < θ ≤ π/2, and one has {angle:.3g}; use a smaller dt"
                )

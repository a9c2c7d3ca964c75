"""A chain's errors and durations, and gate programs with its noise added."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from qrc_hw.circuits.program import (
    Gate,
    GateNoise,
    GateProgram,
    IdealGate,
    Kind,
    Relaxation,
    Rotation,
    Unitary,
)
from qrc_hw.devices.calibration import Qubit
from qrc_hw.devices.device import Device
from qrc_hw.devices.gate_errors import gate_error, pauli_noise, traced_noise

LOST_CONTRAST = 0.1  # below this share of its contrast, a signal counts as lost
_PULSES = 4  # √X gates on each qubit, beside the two entangling gates, in one rotation


def hop_error(device: Device, a: int, b: int) -> float:
    """The chance of any error in one rotation of these qubits.

    No gate is better than T1 and T2 allow in its time, whatever the calibration says.
    """
    link, ends = device.links[a, b], (device.qubits[a], device.qubits[b])
    entangler = max(5 / 4 * link.error, sum(_decay(qubit, link.ns) for qubit in ends))
    pulses = sum(max(3 / 2 * qubit.sx_error, _decay(qubit, qubit.sx_ns)) for qubit in ends)
    return -math.expm1(-2 * entangler - _PULSES * pulses)


def rotation_ns(chain: Device, gate: IdealGate) -> float:
    """The duration of a rotation of two qubits: two √X for each of its entangling gates.

    A general gate can have two more, after the last of those.
    """
    a, b = gate.qubit, gate.qubit + 1
    pulse_ns = max(chain.qubits[a].sx_ns, chain.qubits[b].sx_ns)
    ending = 2 * pulse_ns if isinstance(gate, Unitary) else 0.0
    return gate.two_qubit_gates * (chain.links[a, b].ns + 2 * pulse_ns) + ending


def block_ns(program: GateProgram, chain: Device) -> float:
    """The duration of one block."""
    ends = [0.0] * program.n_qubits
    for gate in program.two_qubit_rotations:
        a, b = gate.qubit, gate.qubit + 1
        ends[a] = ends[b] = max(ends[a], ends[b]) + rotation_ns(chain, gate)
    return max(ends)


@lru_cache(maxsize=128)
def with_device_noise(program: GateProgram, chain: Device) -> GateProgram:
    """The program with the errors of its rotations, and the decay of waiting qubits."""
    return program.with_parts(partial(_noisy_gates, chain=chain))


@lru_cache(maxsize=128)
def with_stray_phases(program: GateProgram, chain: Device) -> GateProgram:
    """The program with each qubit's stray phase after every layer of rotations."""
    if not any(qubit.stray_phase for qubit in chain.qubits):
        return program
    stray = [Rotation(Kind.PHASE, q, qubit.stray_phase) for q, qubit in enumerate(chain.qubits)]

    def turned(part: GateProgram) -> tuple[Gate, ...]:
        gates: list[Gate] = []
        busy: set[int] = set()
        for gate in part.block:
            if isinstance(gate, IdealGate) and gate.two_qubit_gates:
                if not busy.isdisjoint({gate.qubit, gate.qubit + 1}):
                    gates += stray
                    busy.clear()
                busy |= {gate.qubit, gate.qubit + 1}
            gates.append(gate)
        return (*gates, *stray) if busy else tuple(gates)

    return program.with_parts(turned)


def reading_ns(program: GateProgram, chain: Device) -> float:
    """The time between two blocks, in which some qubits are read and reset."""
    return max((chain.qubits[qubit].restart_ns for qubit in program.resets), default=0.0)


def with_reading_noise(program: GateProgram, chain: Device) -> GateProgram:
    """A program with resets, with their errors and with the decay of the memory meanwhile.

    No calibration gives a reset's error. It takes a measurement, so it gets the readout's mean.
    """
    wait_us, failed, decays = reading_ns(program, chain) / 1000, [], []
    for index, qubit in enumerate(chain.qubits):
        if index not in program.resets and qubit.t2_us < math.inf:
            decays.append(Relaxation(index, wait_us, qubit.t1_us, qubit.t2_us))
        elif index in program.resets and (redrawn := qubit.read_up + qubit.read_down):
            failed.append(Relaxation(index, -math.log1p(-min(redrawn, 0.999)), 1.0, 1.0, 0.5))
    return replace(program, block=(*failed, *program.block, *decays))


def start_chances(program: GateProgram, chain: Device | None) -> np.ndarray:
    """The chance that each qubit starts in 1, which takes an X pulse with its error."""
    chances = np.zeros(program.n_qubits)
    for qubit in program.occupied:
        error = gate_error(chain, (qubit,)) if chain else np.eye(4)
        chances[qubit] = (1 - error[3, 0] + error[3, 3]) / 2
    return chances


def with_refill_errors(program: GateProgram, chain: Device | None) -> GateProgram:
    """The program with the errors of the X pulses that put reset qubits back to 1.

    It is for solvers that set those bits directly. Aer runs the pulses themselves.
    """
    return replace(program, block=(*failed_flips(program, chain, program.resets), *program.block))


def failed_flips(
    program: GateProgram, chain: Device | None, qubits: Iterable[int]
) -> list[Relaxation]:
    """The errors of the X pulses that set these qubits' initial bits, each as a decay from 1."""
    chances = start_chances(program, chain)
    return [Relaxation(q, -math.log(chances[q]), 1.0, 1.0) for q in qubits if 0 < chances[q] < 1]


def contrast_loss(program: GateProgram, chain: Device) -> float:
    """The rate, per block, at which device noise pulls a typical ⟨n_j⟩ towards 1/2."""
    loss = 0.0
    for gate in _with_waits(program.part(program.two_qubit_rotations), chain):
        if isinstance(gate, Relaxation):
            loss += gate.duration / gate.t2
        elif isinstance(gate, IdealGate):
            kind = gate.kind if isinstance(gate, Rotation) else Kind.HOP
            loss += _flip_rate(chain, kind, gate.qubit) * gate.two_qubit_gates / 2
    return loss / program.n_qubits


def _flip_rate(chain: Device, kind: Kind, qubit: int) -> float:
    """The decay of IZ and ZI in a rotation of two CZ."""
    halves = pauli_noise(chain.chain((qubit, qubit + 1)), kind)
    return -sum(math.log(transfer[3, 3] * transfer[12, 12]) for transfer in halves)


def _noisy_gates(program: GateProgram, chain: Device) -> tuple[Gate, ...]:
    gates: list[Gate] = []
    for gate in _with_waits(program, chain):
        if isinstance(gate, Rotation) and gate.two_qubit_gates:
            before, after = _errors_around(gate, chain)
            gates += [before, gate, after]
        else:
            gates.append(gate)
    return tuple(gates)


def _errors_around(gate: Rotation, chain: Device) -> tuple[GateNoise, GateNoise]:
    """A Trotter step's hop has about the angle of its offset, and a compressed circuit's any."""
    pair = chain.chain((gate.qubit, gate.qubit + 1))
    if gate.kind == Kind.HOP and gate.offset:
        before, after = traced_noise(pair, gate)
    else:
        before, after = pauli_noise(pair, gate.kind)
    return GateNoise(gate.qubit, before), GateNoise(gate.qubit, after)


def _decay(qubit: Qubit, ns: float) -> float:
    return (1 / qubit.t1_us + 2 / qubit.t2_us) * ns / 4000


def _with_waits(program: GateProgram, chain: Device) -> tuple[Gate, ...]:
    """One block with the decay of waiting qubits. Every gate is as late as possible, as at IBM."""
    remaining = [0.0] * program.n_qubits
    backwards: list[Gate] = []

    def wait(qubit: int, until: float) -> None:
        times = chain.qubits[qubit]
        if until > remaining[qubit] and times.t2_us < math.inf:
            idle_us = (until - remaining[qubit]) / 1000
            backwards.append(Relaxation(qubit, idle_us, times.t1_us, times.t2_us))

    for gate in reversed(program.block):
        if isinstance(gate, IdealGate) and gate.two_qubit_gates:
            a, b = gate.qubit, gate.qubit + 1
            end = max(remaining[a], remaining[b])
            wait(a, end)
            wait(b, end)
            remaining[a] = remaining[b] = end
            # An interaction has all its pulses on the second qubit.
            if isinstance(gate, Rotation) and gate.kind == Kind.PAIR:
                wait(a, remaining[a] + _PULSES * chain.qubits[b].sx_ns)
            remaining[a] = remaining[b] = end + rotation_ns(chain, gate)
        backwards.append(gate)
    for qubit in range(program.n_qubits):
        wait(qubit, max(remaining))
    return tuple(reversed(backwards))

"""A chain's errors and durations, and programs with its noise added."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby

import numpy as np

from qrc_hw.circuits.operations import (
    Gate,
    GateNoise,
    Kind,
    Operation,
    Read,
    Relaxation,
    Reset,
    Rotation,
)
from qrc_hw.circuits.program import Program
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


def gate_ns(chain: Device, gate: Gate) -> float:
    """The duration of a gate on two qubits: two √X for each of its entangling gates.

    Any gate but a rotation can have two more, after the last of those.
    """
    a, b = gate.qubits
    pulse_ns = max(chain.qubits[a].sx_ns, chain.qubits[b].sx_ns)
    ending = 0.0 if isinstance(gate, Rotation) else 2 * pulse_ns
    return gate.two_qubit_gates * (chain.links[a, b].ns + 2 * pulse_ns) + ending


def block_ns(program: Program, chain: Device) -> float:
    """The duration of one block."""
    ends = [0.0] * program.n_qubits
    for gate in program.entangling_gates:
        a, b = gate.qubits
        ends[a] = ends[b] = max(ends[a], ends[b]) + gate_ns(chain, gate)
    return max(ends)


@lru_cache(maxsize=128)
def with_device_noise(program: Program, chain: Device) -> Program:
    """The program with the errors of its rotations, and the decay of waiting qubits."""
    return program.with_parts(partial(_noisy_gates, chain=chain))


def with_stray_phases(program: Program, chain: Device) -> Program:
    """The program with each qubit's stray phase after every layer of rotations."""
    if not any(qubit.stray_phase for qubit in chain.qubits):
        return program

    def stray(index: int) -> Operation:
        angle = chain.qubits[index].stray_phase
        if not chain.twirled:
            return Rotation.at(Kind.PHASE, index, angle)
        # Its sign is random, which leaves cos(angle) of the coherence.
        return Relaxation(index, -math.log(max(math.cos(angle), 1e-9)), math.inf, 1.0)

    def turned(part: Program) -> tuple[Operation, ...]:
        operations: list[Operation] = []
        for layer in part.layers():
            busy = {qubit for gate in part.part(layer).entangling_gates for qubit in gate.qubits}
            drifting = sorted(busy) if chain.decoupled or not busy else range(part.n_qubits)
            operations += [*layer, *map(stray, drifting)]
        return tuple(operations)

    return program.with_parts(turned)


@lru_cache(maxsize=128)
def as_run_on(program: Program, chain: Device) -> Program:
    """The program with the errors that no solver adds by itself: stray phases, reads and resets."""
    return with_reading_noise(with_stray_phases(program, chain), chain)


def reading_ns(program: Program, chain: Device) -> float:
    """The time that one block spends in reading and resetting."""
    runs = groupby(program.block, _is_pause)
    return sum(_pause_ns(list(run), chain) for is_pause, run in runs if is_pause)


def with_reading_noise(program: Program, chain: Device) -> Program:
    """The program with its resets' errors, and the decay of qubits that wait for reads and resets.

    No calibration gives a reset's error. It takes a measurement, so it gets the readout's mean.
    """
    return program.with_parts(partial(_with_pauses_noisy, chain=chain, renews=program.renewed))


def _with_pauses_noisy(
    program: Program, chain: Device, renews: tuple[int, ...]
) -> tuple[Operation, ...]:
    block: list[Operation] = []
    failed: list[Operation] = []
    for is_pause, group in groupby(program.block, _is_pause):
        run = list(group)
        block += failed
        failed = []
        if is_pause:
            wait_ns, busy = _pause_ns(run, chain), {q for each in run for q in each.qubits}
            reset = {q for each in run if isinstance(each, Reset) for q in each.qubits}
            for index, qubit in enumerate(chain.qubits):
                if index not in busy:
                    block += _waiting(chain, index, wait_ns)
                elif index in reset and (redrawn := min(qubit.read_up + qubit.read_down, 0.999)):
                    failed.append(Relaxation(index, -math.log1p(-redrawn), 1.0, 1.0, 0.5))
        block += run
    # A renewal has to end the block, so its errors come at the start of the next.
    return (*failed, *block) if renews else (*block, *failed)


def _is_pause(operation: Operation) -> bool:
    return isinstance(operation, Read | Reset)


def _pause_ns(run: list[Operation], chain: Device) -> float:
    """The duration of some reads and resets in a row, which the qubits do side by side."""
    read, reset = (
        {qubit for each in run if isinstance(each, kind) for qubit in each.qubits}
        for kind in (Read, Reset)
    )
    times = [chain.qubits[q].read_ns for q in read - reset]
    times += [chain.qubits[q].restart_ns - chain.qubits[q].read_ns for q in reset - read]
    return max(times + [chain.qubits[q].restart_ns for q in read & reset])


def start_chances(program: Program, chain: Device | None) -> np.ndarray:
    """The chance that each qubit starts in 1, which takes an X pulse with its error."""
    chances = np.zeros(program.n_qubits)
    for qubit in program.occupied:
        error = gate_error(chain, (qubit,)) if chain else np.eye(4)
        chances[qubit] = (1 - error[3, 0] + error[3, 3]) / 2
    return chances


def with_refill_errors(program: Program, chain: Device | None) -> Program:
    """The program with the errors of the X pulses that put renewed qubits back to 1.

    It is for solvers that set those bits directly. Aer runs the pulses themselves.
    """
    return replace(program, block=(*failed_flips(program, chain, program.renewed), *program.block))


def failed_flips(program: Program, chain: Device | None, qubits: Iterable[int]) -> list[Relaxation]:
    """The errors of the X pulses that set these qubits' initial bits, each as a decay from 1."""
    chances = start_chances(program, chain)
    return [Relaxation(q, -math.log(chances[q]), 1.0, 1.0) for q in qubits if 0 < chances[q] < 1]


def contrast_loss(program: Program, chain: Device) -> float:
    """The rate, per block, at which device noise pulls a typical ⟨n_j⟩ towards 1/2."""
    loss = 0.0
    for gate in _with_waits(program.part(program.entangling_gates), chain):
        if isinstance(gate, Relaxation):
            loss += gate.duration / gate.t2
        elif isinstance(gate, Gate):
            kind = gate.kind if isinstance(gate, Rotation) else Kind.HOP
            loss += _flip_rate(chain, kind, gate.qubits) * gate.two_qubit_gates / 2
    return loss / program.n_qubits


def _flip_rate(chain: Device, kind: Kind, qubits: tuple[int, ...]) -> float:
    """The decay of IZ and ZI in a rotation of two CZ."""
    halves = pauli_noise(_pair_of(chain, qubits), kind)
    return -sum(math.log(transfer[3, 3] * transfer[12, 12]) for transfer in halves)


def _noisy_gates(program: Program, chain: Device) -> tuple[Operation, ...]:
    gates: list[Operation] = []
    for gate in _with_waits(program, chain):
        if isinstance(gate, Rotation) and gate.two_qubit_gates:
            before, after = _errors_around(gate, chain)
            gates += [before, gate, after]
        else:
            gates.append(gate)
    return tuple(gates)


def _errors_around(gate: Rotation, chain: Device) -> tuple[GateNoise, GateNoise]:
    """The errors before and after a rotation.

    A step's hop has about the angle of its offset, and a compressed circuit's has any.
    """
    pair = _pair_of(chain, gate.qubits)
    if gate.kind == Kind.HOP and gate.angle.offset:
        angle = gate.angle._replace(slot=min(gate.angle.slot, 0))
        # Where the angle is not exact, the interaction need not be, and more hops share a result.
        rough = math.copysign(max(0.1, round(abs(gate.pair), 1)), gate.pair)
        interaction = rough if gate.pair and angle.slot == 0 else gate.pair
        before, after = traced_noise(pair, Rotation((0, 1), gate.kind, angle, interaction))
    else:
        before, after = pauli_noise(pair, gate.kind)
    return GateNoise(gate.qubits[0], before), GateNoise(gate.qubits[0], after)


_pair_of = lru_cache(maxsize=1024)(Device.chain)


def _decay(qubit: Qubit, ns: float) -> float:
    return (1 / qubit.t1_us + 2 / qubit.t2_us) * ns / 4000


def _waiting(chain: Device, index: int, ns: float) -> list[Relaxation]:
    """What happens to a qubit that has nothing to do for so long."""
    qubit, population, pulses = chain.qubits[index], chain.steady_population, []
    if chain.decoupled and ns > 2 * qubit.sx_ns + 0.5:  # durations are whole nanoseconds
        kept = gate_error(chain, (index,)).diagonal()
        decay = [-2 * math.log(share) for share in (kept[3], kept[1])]  # of Z and of X, in two
        if decay[1]:
            pulses = [
                Relaxation(index, 1.0, 1 / decay[0] if decay[0] else math.inf, 1 / decay[1], 0.5)
            ]
        ns, population = ns - 2 * qubit.sx_ns, 0.5
    if qubit.t2_us == math.inf:
        return pulses
    return [Relaxation(index, ns / 1000, qubit.t1_us, qubit.t2_us, population), *pulses]


def _with_waits(program: Program, chain: Device) -> tuple[Operation, ...]:
    """One block with the decay of waiting qubits. Every gate is as late as possible, as at IBM."""
    remaining = [0.0] * program.n_qubits
    backwards: list[Operation] = []

    def wait(qubit: int, until: float) -> None:
        if until > remaining[qubit]:
            backwards.extend(_waiting(chain, qubit, until - remaining[qubit]))

    for gate in reversed(program.block):
        if isinstance(gate, Gate) and gate.two_qubit_gates:
            a, b = gate.qubits
            end = max(remaining[a], remaining[b])
            wait(a, end)
            wait(b, end)
            remaining[a] = remaining[b] = end
            # An interaction has all its pulses on the second qubit.
            if isinstance(gate, Rotation) and gate.kind == Kind.PAIR:
                wait(a, remaining[a] + _PULSES * chain.qubits[b].sx_ns)
            remaining[a] = remaining[b] = end + gate_ns(chain, gate)
        backwards.append(gate)
    for qubit in range(program.n_qubits):
        wait(qubit, max(remaining))
    return tuple(reversed(backwards))

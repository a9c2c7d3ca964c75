"""A chain's noise as the emulator applies it: errors around each two-qubit rotation, and idling."""

import math
from dataclasses import replace
from functools import cache, lru_cache, partial

from qrc_hw.circuits.program import Gate, GateProgram, Kind, PauliNoise, Relaxation, Rotation
from qrc_hw.devices.calibration import Qubit
from qrc_hw.devices.device import Device
from qrc_hw.devices.pauli_noise import rotation_noise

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


def hop_ns(device: Device, a: int, b: int) -> float:
    return 2 * device.links[a, b].ns + _PULSES * max(device.qubits[q].sx_ns for q in (a, b))


def block_ns(program: GateProgram, chain: Device) -> float:
    return _schedule(program, chain)[1]


def with_device_noise(program: GateProgram, chain: Device) -> GateProgram:
    return replace(program, block=_schedule(program, chain)[0])


def contrast_loss(program: GateProgram, chain: Device) -> float:
    """The rate, per block, at which device noise pulls a typical ⟨n_j⟩ towards 1/2."""
    rotations = tuple(gate for gate in program.block if isinstance(gate, Rotation))
    gates = with_device_noise(replace(program, block=rotations), chain).block
    kept = [gate.kept for gate in gates if isinstance(gate, PauliNoise)]
    flipped = -sum(math.log(shares[3] * shares[12]) for shares in kept)  # IZ and ZI
    idle = sum(gate.duration / gate.t2 for gate in gates if isinstance(gate, Relaxation))
    return (flipped + idle) / program.n_qubits


def _decay(qubit: Qubit, ns: float) -> float:
    return (1 / qubit.t1_us + 2 / qubit.t2_us) * ns / 4000


@lru_cache(maxsize=128)
def _schedule(program: GateProgram, chain: Device) -> tuple[tuple[Gate, ...], float]:
    """The noisy block and its duration, with every gate as late as possible, as IBM runs it."""
    remaining = [0.0] * program.n_qubits
    backwards: list[Gate] = []
    noise = cache(partial(rotation_noise, chain))

    def wait(qubit: int, until: float) -> None:
        times = chain.qubits[qubit]
        if until > remaining[qubit] and times.t2_us < math.inf:
            idle_us = (until - remaining[qubit]) / 1000
            backwards.append(Relaxation(qubit, idle_us, times.t1_us, times.t2_us))

    for gate in reversed(program.block):
        if isinstance(gate, Rotation) and gate.kind != Kind.PHASE:
            a, b = gate.qubit, gate.qubit + 1
            end = max(remaining[a], remaining[b])
            wait(a, end)
            wait(b, end)
            if gate.kind == Kind.PAIR:  # its pulses are all on the second qubit
                wait(a, remaining[a] + _PULSES * chain.qubits[b].sx_ns)
            before, after = noise(gate.kind, a)
            backwards += [after, gate, before]
            remaining[a] = remaining[b] = end + hop_ns(chain, a, b)
        else:
            backwards.append(gate)
    for qubit in range(program.n_qubits):
        wait(qubit, max(remaining))
    return tuple(reversed(backwards)), max(remaining)

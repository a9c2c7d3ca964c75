"""Noisy shots on state vectors. Shots share a vector for as long as their errors and bits agree.

Each pass is a channel on two qubits, of which a shot draws one Kraus operator. A qubit joins the
state with its first pass, and is measured and dropped after its last. Where the shots of a vector
part ways, the smaller group goes first, on a copy, so there are at most log₂(shots) copies.

A state is its real parts and then its imaginary ones, in single precision.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.device import Device
from qrc_hw.memory import require_memory
from qrc_hw.model.observables import Moments, Pairs
from qrc_hw.random_keys import generator_of, next_uniform
from qrc_hw.simd import Lanes, inlined, kernel, lanes_of, vectors
from qrc_hw.solvers.gates.cones import Unrolled, cone_width, require_unrolled_memory
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gates.general import transfer_passes
from qrc_hw.solvers.gates.kraus import Unravelled, chances_of, drawn, pair_state
from qrc_hw.solvers.gates.passes import groups_of, mix_any

MOST_HELD, _WIDEST_CONE = 24, 18  # qubits: of any circuit, and at one time of a larger one
_ROWS, _LINE = lanes_of(8, np.float32), lanes_of(16, np.float32)
_GAP = 48  # before the imaginary parts, or they would share the real parts' places in the cache
_N_ESTIMATES, _SHOTS_OF_AN_ESTIMATE = 16, 1024
_BYTES_PER_PASS = 40_000
_PER_CHANNEL, _PER_AMPLITUDE = 1e-4, 2e-10  # seconds


class _Steps(NamedTuple):
    """What happens to the state. A step applies a channel or, where that is −1, measures a qubit.

    Attributes:
        places: of the channel's qubits in the state, or twice that of the measured one.
        before, width: how many qubits the state holds before the step, and during it.
    """

    channel: np.ndarray
    measured: np.ndarray
    places: np.ndarray
    before: np.ndarray
    width: np.ndarray


class _Shots(NamedTuple):
    """For each shot, what it has drawn in its latest step, and the factor that restores the norm.

    Attributes:
        order: the shots, with those that share a state side by side.
    """

    order: np.ndarray
    choice: np.ndarray
    scale: np.ndarray


class ShotTrees(DirectSolver):
    """The direct solver for any gates and channels, with the same native errors as on Aer.

    Each stop is a run from the start, so that its errors are its own, as on a device.
    """

    reads_apart = True

    def shots(
        self, circuits: Circuits, chain: Device | None, n_shots: int, keys: np.ndarray
    ) -> np.ndarray:
        bits = np.zeros((*keys.shape, n_shots, circuits.program.n_qubits), np.uint8)
        for stop, n_blocks in enumerate(circuits.stops.tolist()):
            distinct, steps = _steps(circuits.program, chain, n_blocks)
            most, advice = int(steps.width.max()), "Use fewer sites, steps or `shots`."
            require_memory(
                "its states", lambda n: n_shots.bit_length() * 8 * 2**n, most, "qubits", advice
            )
            for slots, key, out in zip(circuits.slots, keys[:, stop], bits[:, stop], strict=True):
                _run(steps, Unravelled.of(distinct.matrices(slots)), most, key, out, _ROWS, _LINE)
        return bits

    def moments(
        self, circuits: Circuits, chain: Device | None, pairs: Pairs, keys: np.ndarray
    ) -> np.ndarray:
        bits = self.shots(circuits, chain, _N_ESTIMATES * _SHOTS_OF_AN_ESTIMATE, keys)
        moments = Moments(circuits.program.n_qubits, pairs)
        parts = np.split(bits, _N_ESTIMATES, axis=2)
        return np.stack([moments.evaluate(part).mean(axis=2) for part in parts], axis=2)

    def reading_bytes(self, program: Program, n_moments: int) -> int:
        return 8 * _N_ESTIMATES * n_moments

    def suits(self, program: Program, n_blocks: int, n_shots: int | None, is_noisy: bool) -> bool:
        """Whether it should take such a circuit, and not leave it to Pauli propagation."""
        if program.n_qubits <= MOST_HELD:
            return n_shots is not None or is_noisy or not program.is_unitary
        return n_shots is not None and cone_width(program, n_blocks) <= _WIDEST_CONE

    def seconds(
        self, program: Program, n_blocks: int, n_shots: int | None, is_noisy: bool
    ) -> float:
        """Roughly what one reading takes. Without noise, only their bits part its shots."""
        n_passes = program.total(lambda part: len(part.entangling_gates), n_blocks)
        width = cone_width(program, n_blocks)
        n_shots = n_shots or _N_ESTIMATES * _SHOTS_OF_AN_ESTIMATE
        is_noisy = is_noisy or not program.is_unitary
        n_runs = n_shots if is_noisy else min(n_shots, 2 ** (program.n_qubits - width))
        return n_passes * (_PER_CHANNEL + n_runs * 2**width * _PER_AMPLITUDE)

    def check(self, program: Program, stops: np.ndarray, n_shots: int | None) -> None:
        require_unrolled_memory(program, int(stops[-1]), _BYTES_PER_PASS)


@lru_cache(maxsize=256)
def _steps(program: Program, chain: Device | None, n_blocks: int) -> tuple[Unrolled, _Steps]:
    """A circuit's passes that differ, and the steps that take those as their channels."""
    circuit = Unrolled.of(transfer_passes(program, chain), n_blocks).swept()
    passes = circuit.passes
    has_slot = np.maximum.reduceat(passes.slot, passes.first_factor[:-1]) >= 0
    keys = circuit.which * n_blocks + np.where(has_slot[circuit.which], circuit.block, 0)
    _, firsts, channels = np.unique(keys, return_index=True, return_inverse=True)
    held, rows = list[int](), []
    for pair, channel, are_done in zip(circuit.pairs, channels, circuit.ends()[1], strict=True):
        before = len(held)
        held += [qubit for qubit in pair if qubit not in held]
        rows.append((channel, -1, [held.index(qubit) for qubit in pair], before, len(held)))
        for qubit in pair[are_done]:
            rows.append((-1, qubit, [held.index(qubit)] * 2, len(held), len(held)))
            held.remove(qubit)
    return circuit.reordered(firsts), _Steps(*map(np.array, zip(*rows, strict=True)))


@kernel
def _run(
    steps: _Steps,
    channels: Unravelled,
    most_held: int,
    key: np.uint64,
    bits: np.ndarray,
    rows: Lanes,
    line: Lanes,
) -> None:
    """Fill in the bits of each shot, (n_shots, n_qubits)."""
    n_shots, half, generator = len(bits), max(len(line), 1 << most_held) + _GAP, generator_of(key)
    shots = _Shots(np.arange(n_shots), np.zeros(n_shots, np.int64), np.ones(n_shots))
    states, offsets = [vectors(2 * half, line[:1])], np.zeros(8, np.int64)
    matrix, scratch = vectors(len(rows), rows), vectors(len(rows), line)
    states[0][0] = 1.0
    # For each state in use: its step, its shots' range in the order, and whether those have drawn.
    stack = [(0, 0, n_shots, False)]
    while stack:
        step, first, end, have_drawn = stack.pop()
        state = states[len(stack)]
        while step < len(steps.channel):
            channel, (a, b), size = steps.channel[step], steps.places[step], 1 << steps.width[step]
            for i in range(8):
                offsets[i] = ((i & 1) << a) + ((i >> 1 & 1) << b) + (i >> 2) * half
            own = shots.order[first:end]
            if not have_drawn and channel < 0:
                _draw_bits(state, half, size, 1 << a, own, shots, generator)
            elif not have_drawn:
                _grow(state, half, 1 << steps.before[step], size)
                _draw_errors(channels, channel, state, offsets, size, own, shots, generator)
            have_drawn, n_parting = False, _part(own, shots.choice)
            if n_parting < len(own):
                stack.append((step, first + n_parting, end, True))
                if len(states) == len(stack):
                    states.append(vectors(2 * half, line[:1]))
                _copy(state, states[len(stack)], half, size)
                state, end = states[len(stack)], first + n_parting
            choice, scale = shots.choice[own[0]], shots.scale[own[0]]
            if channel < 0:
                for shot in own[:n_parting]:
                    bits[shot, steps.measured[step]] = choice
                _collapse(state, half, size, 1 << a, choice, scale)
            else:
                for entry in range(64):
                    matrix[entry] = (
                        scale * channels.operators[channel, choice, entry & 7, entry >> 3]
                    )
                groups = groups_of(min(a, b), max(a, b), steps.width[step], 2)
                mix_any(matrix, state, offsets, groups, scratch, rows, line)
            step += 1


@kernel
def _draw_errors(
    channels: Unravelled,
    channel: int,
    state: np.ndarray,
    offsets: np.ndarray,
    size: int,
    own: np.ndarray,
    shots: _Shots,
    generator: np.ndarray,
) -> None:
    """Let these shots draw an operator. Nearly always that takes no look at the state."""
    certain, chances = channels.certain[channel], shots.scale[:0]
    for shot in own:
        draw = next_uniform(generator)
        if draw < certain:
            shots.choice[shot], shots.scale[shot] = 0, certain**-0.5
            continue
        if not len(chances):
            chances = chances_of(channels.effects[channel], pair_state(state, offsets, size))
        shots.choice[shot] = choice = drawn(chances, draw)
        shots.scale[shot] = chances[choice] ** -0.5


@inlined
def _draw_bits(
    state: np.ndarray,
    half: int,
    size: int,
    bit: int,
    own: np.ndarray,
    shots: _Shots,
    generator: np.ndarray,
) -> None:
    zero = one = 0.0
    for index in range(size // 2):
        at = np.uint64(index + (index & -bit))  # with a 0 slipped in at the bit
        zero += state[at] ** 2 + state[at + np.uint64(half)] ** 2
        one += state[at + np.uint64(bit)] ** 2 + state[at + np.uint64(bit + half)] ** 2
    for shot in own:
        if next_uniform(generator) * (zero + one) < one:
            shots.choice[shot], shots.scale[shot] = 1, one**-0.5
        else:
            shots.choice[shot], shots.scale[shot] = 0, zero**-0.5


@inlined
def _collapse(state: np.ndarray, half: int, size: int, bit: int, value: int, scale: float) -> None:
    """Keep the amplitudes in which a bit has this value, and take that bit out of the index."""
    factor = np.float32(scale)
    for part in (0, half):
        for index in range(size // 2):
            source = np.uint64(part + index + (index & -bit) + value * bit)
            state[np.uint64(part + index)] = factor * state[source]


@inlined
def _grow(state: np.ndarray, half: int, before: int, size: int) -> None:
    """Add qubits in the state 0, as the highest bits."""
    for part in (0, half):
        for at in range(np.uint64(part + before), np.uint64(part + size)):
            state[at] = 0.0


@inlined
def _copy(state: np.ndarray, spare: np.ndarray, half: int, size: int) -> None:
    for part in (0, half):
        for at in range(np.uint64(part), np.uint64(part + size)):
            spare[at] = state[at]


@inlined
def _part(own: np.ndarray, choice: np.ndarray) -> int:
    """Move the shots with one choice to the front, and count them: all, or at most half."""
    usual, n_usual, other = choice[own[0]], 0, -1
    for shot in own:
        if choice[shot] == usual:
            n_usual += 1
        else:
            other = choice[shot]
    if other < 0:
        return n_usual
    parting, count = usual if 2 * n_usual <= len(own) else other, 0
    for index in range(len(own)):
        if choice[own[index]] == parting:
            own[count], own[index] = own[index], own[count]
            count += 1
    return count

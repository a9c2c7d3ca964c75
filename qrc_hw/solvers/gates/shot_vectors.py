"""Whole shots of a program that reads in each block, with a state vector for each shot.

Each pass is a channel on two qubits, of which a shot draws one Kraus operator. Nearly always that
is the likeliest, and the draw can be settled without a look at the state.

Each lane holds one shot, in the real form of `kraus.py`.
"""

from collections.abc import Iterator
from itertools import chain as chained
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.model.observables import numbers_of
from qrc_hw.model.sites import memory_qubits
from qrc_hw.simd import (
    Lanes,
    Starts,
    fma,
    kernel,
    lanes_of,
    load,
    load_starts,
    splat,
    store,
    vectors,
)
from qrc_hw.solvers.gates.general import reading_passes
from qrc_hw.solvers.gates.kraus import ROUNDING, Unravelled, chances_of, drawn, pair_state
from qrc_hw.solvers.gates.loop import Span
from qrc_hw.solvers.gates.passes import Passes, pair_offsets, pass_matrices
from qrc_hw.solvers.memory_maps import masks_of

_LANES = lanes_of(8, np.float32)  # no number of shots could show the rounding
_NUMBERS_AT_ONCE = 2**22
_PARTICLES = (0, 1, 1, 2, 0, 1, 1, 2)  # on the pair, for each of the eight
_CHANGES_NUMBER = np.not_equal.outer(_PARTICLES, _PARTICLES)


class _Channels(NamedTuple):
    """The passes of one block. Matrices act on four real parts, followed by four imaginary ones."""

    offsets: np.ndarray  # of a group's elements, as in `Passes`
    operators: np.ndarray  # (n_passes, 16, 8, 8): Kraus operators, the likeliest first
    effects: np.ndarray  # Kᵀ·K of each, which gives its chance
    certain: np.ndarray  # the least chance of the first, in any state
    conserves_number: np.ndarray  # whether every operator does, which makes most entries zero


class _Collapse(NamedTuple):
    """For each outcome of a reading: where its amplitudes lie, and their places in a start."""

    sources: np.ndarray
    landing: np.ndarray


def vector_records(
    circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
) -> np.ndarray:
    """Each shot's outcome after each stop, (n_stops, shots).

    On a device, these are the native gates and errors that Aer is given.
    """
    program, n_steps = circuit.program, circuit.stops[-1]
    passes, qubits, chances = reading_passes(program, chain)
    n_qubits, slots = passes.n_qubits, circuit.slots[0, :n_steps]
    unread, read = masks_of(memory_qubits(n_qubits, qubits)), masks_of(qubits)
    by_outcome = read[:, None] | np.r_[unread, unread + 2**n_qubits]  # real, and then imaginary

    # Where the amplitudes of each outcome go on from, and which places any of them fills.
    cleared = (*program.renewed, *range(program.n_qubits, n_qubits))
    refilled = sum(1 << qubit for qubit in program.renewed if qubit in program.occupied)
    goes_on = ~sum(1 << qubit for qubit in cleared)
    places, landing = np.unique(by_outcome & goes_on | refilled, return_inverse=True)
    collapse = _Collapse(by_outcome, landing.reshape(by_outcome.shape))

    draws, outcomes = rng.random((n_steps, shots)), np.empty((n_steps, shots), np.uint16)
    is_one = rng.random((shots, n_qubits)) < chances
    first_states = numbers_of(is_one) & goes_on | refilled
    at_once = max(1, _NUMBERS_AT_ONCE // len(places))
    for first in range(0, shots, at_once):
        some = slice(first, min(first + at_once, shots))
        states = Starts(places, (places == first_states[some, None]).astype(float))
        for step, channels in enumerate(_between_readings(passes, slots)):
            outcomes[step, some] = _step(channels, states, collapse, draws[step, some], rng, _LANES)
    return outcomes[circuit.stops - 1]


def _between_readings(passes: Passes, slots: np.ndarray) -> Iterator[_Channels]:
    """For each block, its passes up to its reading, after those that the last one left."""
    parts = passes.parts
    earlier = chained(
        _channels(passes, parts.opening, slots[:1]), _channels(passes, parts.after, slots)
    )
    for block, before in zip(_channels(passes, parts.block, slots), earlier, strict=False):
        if len(before.offsets):
            yield _Channels(*map(np.concatenate, zip(before, block, strict=True)))
        else:
            yield block


def _channels(passes: Passes, span: Span, slots: np.ndarray) -> Iterator[_Channels]:
    """Some of the passes, for each row of slots. Each result is overwritten by the next."""
    which = np.arange(*span)
    offsets = pair_offsets(passes.qubits[which], passes.n_qubits, levels=2)
    operators, effects = np.empty((2, len(which), 16, 8, 8))
    certain, before = np.empty(len(which)), np.full((len(which), 16, 16), np.nan)
    for row in slots:
        transfers = pass_matrices(passes, which, np.tile(row, (len(which), 1)))
        if (is_new := (transfers != before).any(axis=(1, 2))).any():
            operators[is_new], effects[is_new], certain[is_new] = Unravelled.of(transfers[is_new])
        before, changing = transfers, np.abs(operators[..., _CHANGES_NUMBER]).max(axis=(1, 2))
        yield _Channels(offsets, operators, effects, certain, changing < ROUNDING)


@kernel
def _step(
    channels: _Channels,
    states: Starts,
    collapse: _Collapse,
    draws: np.ndarray,
    rng: np.random.Generator,
    lanes: Lanes,
) -> np.ndarray:
    """The outcomes of one block for every shot. It moves the memory states on, in place."""
    width, outcomes = len(lanes), np.empty(len(draws), np.uint16)
    by_outcome, landing = collapse
    state, chances = vectors(by_outcome.size, lanes), vectors(len(by_outcome), lanes)
    matrix = vectors(64, lanes)
    for first in range(0, len(draws), width):
        load_starts(state, states, first, len(lanes))
        _apply(channels, state, matrix, rng, lanes)
        for outcome in range(len(by_outcome)):
            total = splat(0.0, lanes)
            for index in range(by_outcome.shape[1]):
                amplitude = load(state, by_outcome[outcome, index], lanes)
                total = fma(amplitude, amplitude, total)
            store(chances, outcome, total)
        for lane in range(min(width, len(draws) - first)):
            outcome = outcomes[first + lane] = drawn(chances[lane::width], draws[first + lane])
            scale = 1 / np.sqrt(chances[outcome * width + lane])
            states.values[first + lane] = 0.0
            for index, place in enumerate(landing[outcome]):
                amplitude_at = by_outcome[outcome, index] * width + lane
                states.values[first + lane, place] = scale * state[amplitude_at]
    return outcomes


@kernel
def _apply(
    channels: _Channels,
    state: np.ndarray,
    matrix: np.ndarray,
    rng: np.random.Generator,
    lanes: Lanes,
) -> None:
    """Apply one block to each lane's state. It does not keep their norms."""
    width = len(lanes)
    for each, certain in enumerate(channels.certain):
        offsets = channels.offsets[each]
        for entry in range(64):
            store(matrix, entry, splat(channels.operators[each, 0, entry >> 3, entry & 7], lanes))
        for lane in range(width):
            draw = rng.random() if certain < 1 else 0.0
            if draw >= certain:
                chances = chances_of(
                    channels.effects[each], pair_state(state[lane::width], offsets, offsets[4])
                )
                # It restores the norm, which could otherwise underflow in a long block.
                choice = drawn(chances, draw)
                matrix[lane::width] = (
                    channels.operators[each, choice].ravel() / chances[choice] ** 0.5
                )
        if channels.conserves_number[each]:
            _mix_within_numbers(matrix, state, offsets, lanes)
        else:
            _mix(matrix, state, offsets, lanes)


@kernel
def _mix(matrix: np.ndarray, state: np.ndarray, offsets: np.ndarray, lanes: Lanes) -> None:
    """Apply any matrix to a pair. Its eight elements are a tuple, which stays in registers."""
    low, high, half = offsets[1], offsets[2], offsets[4]
    for stretch in range(0, half // 2, 2 * low):
        start = stretch + (stretch & -high)  # with a 0 slipped in for the upper qubit
        for first in range(start, start + low):
            group = _four(state, first, offsets, lanes) + _four(state, first + half, offsets, lanes)
            for i in range(8):
                total = load(matrix, 8 * i, lanes) * group[0]
                for j in range(1, 8):
                    total = fma(load(matrix, 8 * i + j, lanes), group[j], total)
                store(state, first + offsets[i], total)


@kernel
def _mix_within_numbers(
    matrix: np.ndarray, state: np.ndarray, offsets: np.ndarray, lanes: Lanes
) -> None:
    """Apply a matrix that is zero wherever it `_CHANGES_NUMBER`, three times as fast as `_mix`."""
    low, high, half = offsets[1], offsets[2], offsets[4]
    for stretch in range(0, half // 2, 2 * low):
        start = stretch + (stretch & -high)  # with a 0 slipped in for the upper qubit
        for first in range(start, start + low):
            for i in (0, 3):  # |00⟩ and |11⟩ are each only multiplied by a + ib
                at = first + offsets[i]
                a, b = load(matrix, 8 * i + i, lanes), load(matrix, 8 * (i + 4) + i, lanes)
                real, imaginary = load(state, at, lanes), load(state, at + half, lanes)
                store(state, at, a * real - b * imaginary)
                store(state, at + half, fma(a, imaginary, b * real))
            lower, upper = first + low, first + high
            x1, x2 = load(state, lower, lanes), load(state, upper, lanes)
            x5, x6 = load(state, lower + half, lanes), load(state, upper + half, lanes)
            for i, at in ((1, lower), (2, upper), (5, lower + half), (6, upper + half)):
                total = load(matrix, 8 * i + 1, lanes) * x1
                total = fma(load(matrix, 8 * i + 2, lanes), x2, total)
                total = fma(load(matrix, 8 * i + 5, lanes), x5, total)
                store(state, at, fma(load(matrix, 8 * i + 6, lanes), x6, total))


@kernel
def _four(state: np.ndarray, first: int, offsets: np.ndarray, lanes: Lanes) -> tuple:
    return (
        load(state, first, lanes),
        load(state, first + offsets[1], lanes),
        load(state, first + offsets[2], lanes),
        load(state, first + offsets[3], lanes),
    )

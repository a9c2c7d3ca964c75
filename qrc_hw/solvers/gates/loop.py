"""The loop over a program's opening, blocks and closing, and what its kernels share."""

import math
from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from qrc_hw.circuits.operations import Kind, Relaxation, Rotation
from qrc_hw.circuits.program import Program
from qrc_hw.simd import Lanes, kernel

Span = tuple[int, int]  # some of a kernel's operations: the first, and the one after the last


class Parts(NamedTuple):
    """Where a program's parts lie among a kernel's operations.

    Attributes:
        after: the rest of a block that reads, which comes after its reading.
    """

    opening: Span
    prelude: Span
    block: Span
    closing: Span
    after: Span
    period: int

    @classmethod
    def of_lengths(cls, lengths: Iterable[int], period: int = 1) -> "Parts":
        """The parts that follow one another with these lengths. `after` may be left out."""
        opening, prelude, block, closing, after, *_ = pairwise(accumulate([0, *lengths, 0]))
        return cls(opening, prelude, block, closing, after, period)

    @classmethod
    def only(cls, span: Span) -> "Parts":
        """The parts that repeat this span as their block, from a state that is given."""
        return cls((0, 0), (span[0], span[0]), span, (0, 0), (0, 0), 1)


@njit(inline="always")
def run_blocks(
    apply: Callable[[Any, Any, Span, np.ndarray], None],
    copy: Callable[[Any, Any], None],
    observe: Callable[[Any, Any, np.ndarray], None],
    context: Any,
    state: Any,
    spare: Any,
    parts: Parts,
    slots: np.ndarray,
    stops: np.ndarray,
    out: np.ndarray,
) -> None:
    """Take a state through a program, and observe it at each stop. It is built into its caller.

    The state belongs to the caller, and is left as the last block leaves it. To go on from there,
    call this again with `parts` that have no opening.

    Args:
        apply: `apply(context, state, span, slots)` applies some operations, with one block's slots.
        copy: `copy(state, spare)`.
        observe: `observe(context, state, out)` writes down one stop's reading.
        context: whatever else those kernels need.
        spare: where the closing acts. It may be the state itself, if nothing follows the closing.
        slots, out: their first axis counts the blocks, and the stops.
    """
    apply(context, state, parts.opening, slots[0])
    stop = 0
    for block in range(stops[-1]):
        # The prelude lies just before the block.
        first = parts.prelude[0] if block % parts.period == 0 else parts.block[0]
        apply(context, state, (first, parts.block[1]), slots[block])
        if block + 1 == stops[stop]:
            if parts.closing[0] == parts.closing[1]:
                observe(context, state, out[stop])
            else:
                copy(state, spare)
                apply(context, spare, parts.closing, slots[block])
                observe(context, spare, out[stop])
            stop += 1
        if parts.after[0] < parts.after[1]:
            apply(context, state, parts.after, slots[block])


@njit(inline="always")
def run_each_circuit(
    apply: Callable[[Any, Any, Span, np.ndarray], None],
    observe: Callable[[Any, Any, np.ndarray], None],
    context: Any,
    start: np.ndarray,
    parts: Parts,
    slots: np.ndarray,
    stops: np.ndarray,
    out: np.ndarray,
) -> None:
    """`run_blocks` for one circuit after another, each from its own copy of the state `start`.

    The first axis of `slots` and of `out` counts the circuits.
    """
    spare = start.copy()
    for circuit in range(len(slots)):
        state, own, found = start.copy(), slots[circuit], out[circuit]
        run_blocks(apply, copy_array, observe, context, state, spare, parts, own, stops, found)


@kernel
def copy_array(state: np.ndarray, spare: np.ndarray) -> None:
    """The `copy` of `run_blocks`, for a state that is one array."""
    source, target = state.reshape(-1), spare.reshape(-1)
    if source.ctypes.data != target.ctypes.data:
        for at in range(len(source)):
            target[at] = source[at]


class GateArrays(NamedTuple):
    """A program of relaxations and neighbours' rotations, as the fast kernels read it."""

    kind: np.ndarray
    qubit: np.ndarray  # the lower one
    slot: np.ndarray
    numbers: np.ndarray  # (offset, gain, pair) or (0→1, 1→0, coherence kept)
    parts: Parts


def gate_arrays(program: Program) -> GateArrays:
    """The arrays of a program that has only rotations and relaxations."""
    kinds, slots, numbers = [], [], []
    for each in program.operations:
        slots.append(each.angle.slot if isinstance(each, Rotation) else -1)
        if isinstance(each, Rotation):
            kinds.append(each.kind)
            numbers.append((each.angle.offset, each.angle.gain, each.pair))
        else:
            assert isinstance(each, Relaxation), "a solver joins gate noise to its hops first"
            redrawn = -math.expm1(-each.duration / each.t1)
            up = redrawn * each.excited_population
            kinds.append(Kind.RELAX)
            numbers.append((up, redrawn - up, math.exp(-each.duration / each.t2)))
    return GateArrays(
        np.array(kinds, np.int64),
        np.array([each.qubits[0] for each in program.operations], np.int64),
        np.array(slots, np.int64),
        np.array(numbers).reshape(-1, 3),
        Parts.of_lengths(len(part.block) for part in program.parts),
    )


@kernel
def turn_of(
    gates: GateArrays, gate: int, row: np.ndarray, turns: np.ndarray
) -> tuple[float, float]:
    """The cosine and sine that a gate turns by. `turns` keeps them, with the angle, for reuse."""
    angle = gates.numbers[gate, 0]
    if gates.slot[gate] >= 0:
        angle += gates.numbers[gate, 1] * row[gates.slot[gate]]
    if angle != turns[gate, 0]:
        turn = angle / 2 if gates.kind[gate] == Kind.HOP.value else angle
        turns[gate, 0], turns[gate, 1], turns[gate, 2] = angle, np.cos(turn), np.sin(turn)
    return turns[gate, 1], turns[gate, 2]


@kernel
def by_lane(array: np.ndarray, first: int, lanes: Lanes) -> np.ndarray:
    """The circuits that fill the lanes from `first` on, as the second axis of three."""
    return array[first : first + len(lanes)].transpose(1, 0, 2)


@kernel
def copy_watched(state: np.ndarray, watched: np.ndarray, out: np.ndarray, lanes: Lanes) -> None:
    """Write down some elements of each lane that is in use, into (n_lanes, n_watched)."""
    for lane in range(len(out)):
        for index, at in enumerate(watched):
            out[lane, index] = state[at * len(lanes) + lane]

"""Small real matrices applied to a long real vector.

Many circuits have a lane each. For few, or a large state, the lanes hold neighbouring groups or the
rows of a matrix. All kernels do the same sums in the same order, so they agree to the bit.

A pass mixes each group of elements that differ only on one pair of qubits. Its matrix is a product
of factors, and each of those is a sum of five matrices, times 1, cos θ/2, sin θ/2, cos θ and sin θ.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qrc_hw.simd import (
    Lanes,
    Starts,
    fma,
    inlined,
    kernel,
    lanes_of,
    load,
    load_starts,
    splat,
    store,
    vectors,
)
from qrc_hw.solvers.gates.loop import Parts, Span, by_lane, copy_array, copy_watched, run_blocks

_WIDTH = 8  # circuits at once
_FEWEST_IN_LANES = 5
_PAULI_ROW = lanes_of(16)
_LINE_BYTES = 64  # of the cache
_WIDE_ELEMENTS = 2**14  # larger states take one circuit at a time, which stays in the cache


def _weights(angles: np.ndarray) -> np.ndarray:
    """What a factor's five matrices are multiplied by, (n_angles, 5)."""
    waves = [wave(angles * rate) for rate in (0.5, 1) for wave in (np.cos, np.sin)]
    return np.column_stack([np.ones(len(angles)), *waves])


# A factor's values at these angles give its five matrices.
ANGLES = 4 * np.pi * np.arange(5) / 5
FIT = np.linalg.inv(_weights(ANGLES))


class Passes(NamedTuple):
    """The passes of a program.

    An element's index has a digit for each qubit, in the base `levels`. A group's first element has
    the digit 0 on both qubits of the pass, and its elements lie at that index plus `offsets`.
    """

    qubits: np.ndarray  # (n_passes, 2), the lower one first
    offsets: np.ndarray  # (n_passes, 8 or 16)
    first_factor: np.ndarray  # of each pass, and where the last one's end
    terms: np.ndarray  # (n_factors, 5, size, size), each transposed
    slot: np.ndarray  # θ is offset + gain·slots[slot]; −1 for a constant factor
    offset: np.ndarray
    gain: np.ndarray
    parts: Parts
    n_qubits: int
    levels: int  # 2 for a state vector, whose imaginary parts follow the real ones; 4 for Paulis

    @property
    def n_elements(self) -> int:
        return int(self.levels**self.n_qubits * (2 if self.levels == 2 else 1))


def pair_offsets(qubits: np.ndarray, n_qubits: int, levels: int) -> np.ndarray:
    """`Passes.offsets`, for these pairs of qubits."""
    digits = np.arange(levels**2)
    offsets = levels**qubits @ [digits % levels, digits // levels]
    return offsets if levels == 4 else np.hstack([offsets, offsets + 2**n_qubits])


def state_bytes(n_elements: int) -> int:
    """The memory for a vector of this length."""
    return 8 * n_elements * (2 + 2 * _width(n_elements))


def run_passes(
    passes: Passes,
    starts: Starts,
    watched: np.ndarray,
    slots: np.ndarray,
    stops: np.ndarray,
    ends: np.ndarray | None = None,
) -> np.ndarray:
    """The watched elements at each stop, (n_circuits, n_stops, n_watched).

    Args:
        ends: (n_circuits, n_elements), to be filled with the states after the last block.
    """
    ends = np.empty((0, passes.n_elements)) if ends is None else ends
    if len(slots) >= _FEWEST_IN_LANES and _width(passes.n_elements) > 1:
        return _run(passes, starts, watched, slots, stops, ends, lanes_of(_WIDTH))
    precision = passes.terms.dtype.type
    rows = lanes_of(passes.terms.shape[-1], precision)
    line = lanes_of(_LINE_BYTES // passes.terms.itemsize, precision)
    return _run_alone(passes, starts, watched, slots, stops, ends, rows, line)


def rounded_if_large(passes: Passes) -> Passes:
    """The passes in single precision, if their state is large. That is twice as fast.

    It is for noisy gates, which also damp the rounding errors, to about 1e-6.
    """
    if _width(passes.n_elements) > 1:
        return passes
    return passes._replace(terms=passes.terms.astype(np.float32))


@kernel
def pass_matrices(passes: Passes, which: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The Pauli transfer matrices of these passes, each for its own row of slots."""
    size = len(_PAULI_ROW)
    matrices, factor = np.empty((len(which), size, size)), np.empty((size, size))
    for index, each in enumerate(which):
        product = np.eye(size)
        for at in range(passes.first_factor[each], passes.first_factor[each + 1]):
            _fill_alone(passes, at, rows[index], factor.ravel(), _PAULI_ROW)
            product = product @ factor
        matrices[index] = product.T
    return matrices


def _width(n_elements: int) -> int:
    return _WIDTH if n_elements <= _WIDE_ELEMENTS else 1


@kernel
def _run(
    passes: Passes,
    starts: Starts,
    watched: np.ndarray,
    slots: np.ndarray,
    stops: np.ndarray,
    ends: np.ndarray,
    lanes: Lanes,
) -> np.ndarray:
    out, parts = np.empty((len(slots), len(stops), len(watched))), passes.parts
    context, state = (passes, watched, lanes), vectors(ends.shape[1], lanes)
    spare = vectors(ends.shape[1], lanes) if _needs_spare(parts, stops, ends) else state
    for first in range(0, len(slots), len(lanes)):
        load_starts(state, starts, first, len(lanes))
        own, found = by_lane(slots, first, lanes), by_lane(out, first, lanes)
        run_blocks(_apply, copy_array, _observe, context, state, spare, parts, own, stops, found)
        for lane in range(min(len(lanes), len(ends) - first)):
            for at in range(ends.shape[1]):
                ends[first + lane, at] = state[at * len(lanes) + lane]
    return out


@kernel
def _needs_spare(parts: Parts, stops: np.ndarray, ends: np.ndarray) -> bool:
    return (len(stops) > 1 or len(ends) > 0) and parts.closing[0] < parts.closing[1]


@kernel
def _observe(context: tuple, state: np.ndarray, out: np.ndarray) -> None:
    _, watched, lanes = context
    copy_watched(state, watched, out, lanes)


@kernel
def _apply(context: tuple, state: np.ndarray, span: Span, rows: np.ndarray) -> None:
    """Apply some of the passes, with a row of slots for each lane that is in use."""
    passes, _, lanes = context
    size = passes.offsets.shape[1]
    matrix, factor = vectors(size * size, lanes), vectors(size * size, lanes)
    group, column = vectors(size, lanes), np.arange(size)
    for each in range(*span):
        first, end = passes.first_factor[each], passes.first_factor[each + 1]
        _fill(passes, first, rows, matrix, lanes)
        for later in range(first + 1, end):
            _fill(passes, later, rows, factor, lanes)
            _mix(factor, matrix, column, _columns(passes), group, lanes)
        _mix(matrix, state, passes.offsets[each], _groups(passes, each), group, lanes)


@kernel
def groups_of(lower: int, upper: int, n_qubits: int, levels: int) -> tuple[int, int, int, int]:
    """Where the first elements of the groups lie, for a pass on these two qubits.

    They come in stretches. The four numbers are their count, their length, the bits of a stretch's
    number that lie above the pair, and the base of the digits.
    """
    low, high = levels**lower, levels**upper
    return levels ** (n_qubits - 2) // low, low, -(high // (levels * low)), levels


@kernel
def _groups(passes: Passes, each: int) -> tuple[int, int, int, int]:
    return groups_of(passes.qubits[each, 0], passes.qubits[each, 1], passes.n_qubits, passes.levels)


@kernel
def _columns(passes: Passes) -> tuple[int, int, int, int]:
    """`groups_of` for the columns of a transposed matrix, each of which is a stretch of its own."""
    size = passes.offsets.shape[1]
    return size, 1, 0, size


@kernel
def _fill(passes: Passes, factor: int, rows: np.ndarray, matrix: np.ndarray, lanes: Lanes) -> None:
    """Write a factor's transposed matrix for each lane."""
    terms = passes.terms[factor].reshape(5, -1)
    if passes.slot[factor] < 0:
        for entry in range(terms.shape[1]):
            store(matrix, entry, splat(terms[0, entry], lanes))
        return
    for lane in range(len(lanes)):  # the matrix has room for these until they are loaded
        value = rows[lane, passes.slot[factor]] if lane < len(rows) else 0.0
        half = (passes.offset[factor] + passes.gain[factor] * value) / 2
        matrix[lane], matrix[len(lanes) + lane] = np.cos(half), np.sin(half)
    c, s = load(matrix, 0, lanes), load(matrix, 1, lanes)
    weights = (c, s, c * c - s * s, c * s + c * s)
    for entry in range(terms.shape[1]):
        total = splat(terms[0, entry], lanes)
        for term in range(4):
            total = fma(splat(terms[term + 1, entry], lanes), weights[term], total)
        store(matrix, entry, total)


@kernel
def _mix(
    matrix: np.ndarray,
    state: np.ndarray,
    offsets: np.ndarray,
    groups: tuple[int, int, int, int],
    group: np.ndarray,
    lanes: Lanes,
) -> None:
    """Multiply each group by the matrix, eight rows at a time, so that no sum waits for another."""
    size, (n_stretches, low, above, levels) = len(offsets), groups
    for stretch in range(n_stretches):
        start = (stretch + (stretch & above) * (levels - 1)) * levels * low
        for first in range(start, start + low):
            for j in range(size):
                store(group, j, load(state, first + offsets[j], lanes))
            for i in range(0, size, 8):
                a = b = c = d = e = f = g = h = splat(0.0, lanes)
                for j in range(size):
                    x, at = load(group, j, lanes), j * size + i
                    a = fma(load(matrix, at, lanes), x, a)
                    b = fma(load(matrix, at + 1, lanes), x, b)
                    c = fma(load(matrix, at + 2, lanes), x, c)
                    d = fma(load(matrix, at + 3, lanes), x, d)
                    e = fma(load(matrix, at + 4, lanes), x, e)
                    f = fma(load(matrix, at + 5, lanes), x, f)
                    g = fma(load(matrix, at + 6, lanes), x, g)
                    h = fma(load(matrix, at + 7, lanes), x, h)
                for row, total in enumerate((a, b, c, d, e, f, g, h)):
                    store(state, first + offsets[i + row], total)


@kernel
def _run_alone(
    passes: Passes,
    starts: Starts,
    watched: np.ndarray,
    slots: np.ndarray,
    stops: np.ndarray,
    ends: np.ndarray,
    rows: Lanes,
    line: Lanes,
) -> np.ndarray:
    """`_run` for one circuit after another.

    Args:
        rows, line: a lane for each row of a matrix, and for each element in a line of the cache.
    """
    out, parts = np.empty((len(slots), len(stops), len(watched))), passes.parts
    state = vectors(ends.shape[1], line[:1])
    spare = vectors(ends.shape[1], line[:1]) if _needs_spare(parts, stops, ends) else state
    context = passes, watched, rows, line
    for circuit in range(len(slots)):
        load_starts(state, starts, circuit, 1)
        own, found = slots[circuit], out[circuit]
        run_blocks(
            _apply_alone, copy_array, _watch, context, state, spare, parts, own, stops, found
        )
        if len(ends):
            copy_array(state, ends[circuit])
    return out


@kernel
def _watch(context: tuple, state: np.ndarray, out: np.ndarray) -> None:
    for index, at in enumerate(context[1]):
        out[index] = state[at]


@kernel
def _apply_alone(context: tuple, state: np.ndarray, span: Span, slots: np.ndarray) -> None:
    passes, _, rows, line = context
    matrix, factor = vectors(len(rows), rows), vectors(len(rows), rows)
    column, lines = np.arange(len(rows)), vectors(len(rows), line)
    for each in range(*span):
        first, end = passes.first_factor[each], passes.first_factor[each + 1]
        _fill_alone(passes, first, slots, matrix, rows)
        for later in range(first + 1, end):
            _fill_alone(passes, later, slots, factor, rows)
            _mix_alone(factor, matrix, column, _columns(passes), lines, rows)
        mix_any(matrix, state, passes.offsets[each], _groups(passes, each), lines, rows, line)


@inlined
def mix_any(
    matrix: np.ndarray,
    state: np.ndarray,
    offsets: np.ndarray,
    groups: tuple[int, int, int, int],
    scratch: np.ndarray,
    rows: Lanes,
    line: Lanes,
) -> None:
    """Multiply one state's groups by a transposed matrix. `scratch` has a line for each row."""
    if groups[1] < len(line):
        _mix_alone(matrix, state, offsets, groups, scratch, rows)
    else:
        _mix_lines(matrix, state, offsets, groups, scratch, rows, line)


@kernel
def _fill_alone(
    passes: Passes, factor: int, slots: np.ndarray, matrix: np.ndarray, rows: Lanes
) -> None:
    terms, size = passes.terms[factor].reshape(-1), len(rows)
    if passes.slot[factor] < 0:
        copy_array(terms[: size * size], matrix)
        return
    half = (passes.offset[factor] + passes.gain[factor] * slots[passes.slot[factor]]) / 2
    c, s = np.cos(half), np.sin(half)
    weights = (c, s, c * c - s * s, c * s + c * s)
    for column in range(size):
        total = load(terms, column, rows)
        for term in range(4):
            weight = splat(weights[term], rows)
            total = fma(load(terms, (term + 1) * size + column, rows), weight, total)
        store(matrix, column, total)


@inlined
def _mix_alone(
    matrix: np.ndarray,
    state: np.ndarray,
    offsets: np.ndarray,
    groups: tuple[int, int, int, int],
    summed: np.ndarray,
    rows: Lanes,
) -> None:
    """Multiply each group by the matrix, two at a time, which share the loads of its columns."""
    index = np.uint64  # which spares Numba's test for negative indices
    n_stretches, low, above, levels = groups
    n_groups, shift = n_stretches * low, trailing_zeros(low)

    def first_of(group: int) -> int:
        stretch = group >> shift
        return (stretch + (stretch & above) * (levels - 1)) * levels * low + (group & (low - 1))

    for group in range(0, n_groups, 2):
        one, other = first_of(group), first_of(min(group + 1, n_groups - 1))
        a = b = splat(0.0, rows)
        for j in range(len(rows)):
            column = load(matrix, j, rows)
            a = fma(column, splat(state[index(one + offsets[j])], rows), a)
            b = fma(column, splat(state[index(other + offsets[j])], rows), b)
        if offsets[len(rows) - 1] == len(rows) - 1:  # a group's elements lie side by side
            store(state, one // len(rows), a)
            store(state, other // len(rows), b)
            continue
        store(summed, 0, a)
        store(summed, 1, b)
        for i in range(len(rows)):
            at = offsets[i]
            state[index(one + at)], state[index(other + at)] = summed[i], summed[len(rows) + i]


@inlined
def _mix_lines(
    matrix: np.ndarray,
    state: np.ndarray,
    offsets: np.ndarray,
    groups: tuple[int, int, int, int],
    lines: np.ndarray,
    rows: Lanes,
    line: Lanes,
) -> None:
    """Multiply the groups by the matrix, a line of them at a time, and eight rows at a time."""
    index, size, width = np.uint64, len(rows), len(line)
    n_stretches, low, above, levels = groups
    for stretch in range(n_stretches):
        start = (stretch + (stretch & above) * (levels - 1)) * levels * low
        for first in range(start, start + low, width):
            for j in range(size):
                store(lines, j, load(state, index(first + offsets[j]) // index(width), line))
            for i in range(0, size, 8):
                a = b = c = d = e = f = g = h = splat(0.0, line)
                for j in range(size):
                    x, at = load(lines, j, line), index(j * size + i)
                    a = fma(splat(matrix[at], line), x, a)
                    b = fma(splat(matrix[at + index(1)], line), x, b)
                    c = fma(splat(matrix[at + index(2)], line), x, c)
                    d = fma(splat(matrix[at + index(3)], line), x, d)
                    e = fma(splat(matrix[at + index(4)], line), x, e)
                    f = fma(splat(matrix[at + index(5)], line), x, f)
                    g = fma(splat(matrix[at + index(6)], line), x, g)
                    h = fma(splat(matrix[at + index(7)], line), x, h)
                for row, total in enumerate((a, b, c, d, e, f, g, h)):
                    store(state, index(first + offsets[i + row]) // index(width), total)

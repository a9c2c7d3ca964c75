"""Small real matrices applied to a long real vector, with one circuit in each lane.

A pass mixes each group of elements that differ only on one pair of qubits. Its matrix is a product
of factors, and each of those is a sum of five matrices, times 1, cos θ/2, sin θ/2, cos θ and sin θ.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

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
from qrc_hw.solvers.gates.loop import Parts, Span, by_lane, copy_array, copy_watched, run_blocks

_WIDTH = 8  # circuits at once
_WIDE_ELEMENTS = 2**22  # larger states take one circuit at a time, to spare memory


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
    terms: np.ndarray  # (n_factors, 5, size, size)
    slot: np.ndarray  # θ is offset + gain·slots[slot]; −1 for a constant factor
    offset: np.ndarray
    gain: np.ndarray
    parts: Parts
    n_qubits: int
    levels: int  # 2 for a state vector, whose imaginary parts follow the real ones; 4 for Paulis


def pair_offsets(qubits: np.ndarray, n_qubits: int, levels: int) -> np.ndarray:
    """`Passes.offsets`, for these pairs of qubits."""
    digits = np.arange(levels**2)
    offsets = levels**qubits @ [digits % levels, digits // levels]
    return offsets if levels == 4 else np.hstack([offsets, offsets + 2**n_qubits])


def state_bytes(n_elements: int) -> int:
    """The memory for a vector of this length."""
    return 8 * n_elements * (2 + 2 * _width(n_elements))


def run_passes(
    passes: Passes, starts: Starts, watched: np.ndarray, slots: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """The watched elements at each stop, (n_circuits, n_stops, n_watched)."""
    size = passes.levels**passes.n_qubits * (2 if passes.levels == 2 else 1)
    return _run(passes, size, starts, watched, slots, stops, lanes_of(_width(size)))


def pass_matrices(passes: Passes, slots: np.ndarray) -> np.ndarray:
    """The matrix of each pass, for one row of slots."""
    values = np.append(slots, 0.0)[passes.slot]  # a constant factor's slot is −1
    weights = _weights(passes.offset + passes.gain * values)
    factors = np.einsum("ft,ftij->fij", weights, passes.terms)
    matrices = factors[passes.first_factor[:-1]]
    for each, (first, end) in enumerate(pairwise(passes.first_factor)):
        for factor in factors[first + 1 : end]:
            matrices[each] = factor @ matrices[each]
    return matrices


def _width(n_elements: int) -> int:
    return _WIDTH if n_elements <= _WIDE_ELEMENTS else 1


@kernel
def _run(
    passes: Passes,
    size: int,
    starts: Starts,
    watched: np.ndarray,
    slots: np.ndarray,
    stops: np.ndarray,
    lanes: Lanes,
) -> np.ndarray:
    out, parts = np.empty((len(slots), len(stops), len(watched))), passes.parts
    context, state = (passes, watched, lanes), vectors(size, lanes)
    is_copied = len(stops) > 1 and parts.closing[0] < parts.closing[1]
    spare = vectors(size, lanes) if is_copied else state
    for first in range(0, len(slots), len(lanes)):
        load_starts(state, starts, first, lanes)
        own, found = by_lane(slots, first, lanes), by_lane(out, first, lanes)
        run_blocks(_apply, copy_array, _observe, context, state, spare, parts, own, stops, found)
    return out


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
    group, column = vectors(size, lanes), size * np.arange(size)
    for each in range(*span):
        first, end = passes.first_factor[each], passes.first_factor[each + 1]
        _fill(passes, first, rows, matrix, lanes)
        for later in range(first + 1, end):
            _fill(passes, later, rows, factor, lanes)
            _mix(factor, matrix, column, (size, size, 1, size), group, lanes)
        levels, (lower, upper) = passes.levels, passes.qubits[each]
        digits = levels**lower, levels**upper, levels, levels**passes.n_qubits
        _mix(matrix, state, passes.offsets[each], digits, group, lanes)


@kernel
def _fill(passes: Passes, factor: int, rows: np.ndarray, matrix: np.ndarray, lanes: Lanes) -> None:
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
    digits: tuple[int, int, int, int],
    group: np.ndarray,
    lanes: Lanes,
) -> None:
    """Multiply each group by the matrix, eight rows at a time, so that no sum waits for another.

    Args:
        digits: the place values of the lower and the upper qubit, their base, and the end of the
            groups' first elements.
    """
    size, (low, high, levels, end) = len(offsets), digits
    above = -(high // (levels * low))  # the bits of a stretch's number that lie above the pair
    for stretch in range(end // (levels * levels * low)):
        start = (stretch + (stretch & above) * (levels - 1)) * levels * low
        for first in range(start, start + low):
            for j in range(size):
                store(group, j, load(state, first + offsets[j], lanes))
            for i in range(0, size, 8):
                a = b = c = d = e = f = g = h = splat(0.0, lanes)
                for j in range(size):
                    x, at = load(group, j, lanes), i * size + j
                    a = fma(load(matrix, at, lanes), x, a)
                    b = fma(load(matrix, at + size, lanes), x, b)
                    c = fma(load(matrix, at + 2 * size, lanes), x, c)
                    d = fma(load(matrix, at + 3 * size, lanes), x, d)
                    e = fma(load(matrix, at + 4 * size, lanes), x, e)
                    f = fma(load(matrix, at + 5 * size, lanes), x, f)
                    g = fma(load(matrix, at + 6 * size, lanes), x, g)
                    h = fma(load(matrix, at + 7 * size, lanes), x, h)
                for row, total in enumerate((a, b, c, d, e, f, g, h)):
                    store(state, first + offsets[i + row], total)

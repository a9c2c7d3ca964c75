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
    """The passes of a program. Its block runs from pass `opened` up to pass `closing`.

    A group's elements lie at its first plus `offsets`. The first elements come in stretches of
    `stride`, one stretch in every `period`.
    """

    offsets: np.ndarray  # (n_passes, 8 or 16)
    stride: np.ndarray
    period: np.ndarray
    first_factor: np.ndarray  # of each pass, and where the last one's end
    terms: np.ndarray  # (n_factors, 5, size, size)
    slot: np.ndarray  # θ is offset + gain·parameters[slot]; −1 for a constant factor
    offset: np.ndarray
    gain: np.ndarray
    opened: int
    closing: int
    size: int  # of the vector


def state_bytes(n_elements: int) -> int:
    """The memory for a vector of this length."""
    return 8 * n_elements * (2 + 2 * _width(n_elements))


def run_passes(
    passes: Passes, starts: Starts, watched: np.ndarray, parameters: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """The watched elements at each stop, (n_circuits, n_stops, n_watched)."""
    return _run(passes, starts, watched, parameters, stops, lanes_of(_width(passes.size)))


def pass_matrices(passes: Passes, parameters: np.ndarray) -> np.ndarray:
    """The matrix of each pass, for one row of parameters."""
    values = np.append(parameters, 0.0)[passes.slot]  # a constant factor's slot is −1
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
    starts: Starts,
    watched: np.ndarray,
    parameters: np.ndarray,
    stops: np.ndarray,
    lanes: Lanes,
) -> np.ndarray:
    width, n_passes = len(lanes), len(passes.stride)
    out = np.empty((len(parameters), len(stops), len(watched)))
    state = vectors(passes.size, lanes)
    is_copied = len(stops) > 1 and passes.closing < n_passes
    closed = vectors(passes.size, lanes) if is_copied else state
    for first in range(0, len(parameters), width):
        rows, stop = parameters[first : first + width], 0
        load_starts(state, starts, first, lanes)
        _apply(passes, state, (0, passes.opened), rows[:, 0], lanes)
        for block in range(stops[-1]):
            _apply(passes, state, (passes.opened, passes.closing), rows[:, block], lanes)
            if block + 1 < stops[stop]:
                continue
            if is_copied:  # the run goes on from before the closing gates
                for at in range(passes.size):
                    store(closed, at, load(state, at, lanes))
            _apply(passes, closed, (passes.closing, n_passes), rows[:, block], lanes)
            for lane in range(len(rows)):
                for index, at in enumerate(watched):
                    out[first + lane, stop, index] = closed[at * width + lane]
            stop += 1
    return out


@kernel
def _apply(
    passes: Passes, state: np.ndarray, part: tuple[int, int], rows: np.ndarray, lanes: Lanes
) -> None:
    """Apply this range of the passes, with a row of parameters for each lane that is in use."""
    size = passes.offsets.shape[1]
    matrix, factor = vectors(size * size, lanes), vectors(size * size, lanes)
    group, column = vectors(size, lanes), size * np.arange(size)
    for each in range(*part):
        first, end = passes.first_factor[each], passes.first_factor[each + 1]
        _fill(passes, first, rows, matrix, lanes)
        for later in range(first + 1, end):
            _fill(passes, later, rows, factor, lanes)
            _mix(factor, matrix, column, size, size * size, size, group, lanes)
        stride, n_groups = passes.stride[each], len(state) // len(lanes) // size
        _mix(
            matrix, state, passes.offsets[each], stride, passes.period[each], n_groups, group, lanes
        )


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
    stride: int,
    period: int,
    n_groups: int,
    group: np.ndarray,
    lanes: Lanes,
) -> None:
    """Eight rows at a time, whose sums do not wait for each other."""
    size = len(offsets)
    for stretch in range(n_groups // stride):
        for first in range(stretch * period, stretch * period + stride):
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

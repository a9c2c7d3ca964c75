"""The Lindblad equation's Chebyshev series, with no stored generator.

A Hermitian block ρ is kept as the real matrix R = Re ρ + Im ρ, whose diagonal is that of ρ. With
H = S + iA, it obeys dR/dt = −[S, Rᵀ] + [A, R] + dissipation.

The series' later terms have such small weights that single precision is enough for them.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qrc_hw.chebyshev import MOST_TERMS, Expansion, Steps, expansion_of
from qrc_hw.simd import (
    Lanes,
    Starts,
    fma,
    inlined,
    kernel,
    load,
    load_starts,
    splat,
    store,
    vectors,
)

_ROUGH_WEIGHT = 2e-4  # of a term, below which single precision adds under 1e-11 to a step


class Hops(NamedTuple):
    """Elements H_ac off the diagonal. Those of state a run from start[a] up to start[a + 1]."""

    start: np.ndarray
    row: np.ndarray  # of state c
    column: np.ndarray
    real: np.ndarray  # −S_ac
    imaginary: np.ndarray  # A_ac
    source: np.ndarray  # 0 for the undriven H, or else the channel, counted from 1


class Jumps(NamedTuple):
    """Loss and gain. All of it is empty if there is none."""

    mask: np.ndarray  # for each state, a bit for each jump that leads into it
    amplitude: np.ndarray  # [a, jump]: into a, from one other state
    row: np.ndarray  # of that other state
    column: np.ndarray


class Links(NamedTuple):
    """Any further linear map. Element a gains weight·state[source] over start[a] … start[a + 1]."""

    start: np.ndarray  # empty if there is none
    source: np.ndarray
    weight: np.ndarray


class Tables(NamedTuple):
    """The generator, as look-up tables. Element (a, b) of a block is at row[a] + column[b]."""

    tiles: np.ndarray  # ranges of a and of b that cover a ≤ b, each small enough for the cache
    row: np.ndarray
    column: np.ndarray
    energy: np.ndarray  # [source, a]
    decay: np.ndarray  # the rate of each element
    plain_hops: Hops  # real and undriven, which takes the least arithmetic
    other_hops: Hops
    jumps: Jumps
    own_jumps: Links


class Sums(NamedTuple):
    """Link i adds weight[i] times the element stored at watched[element[i]] to sum target[i]."""

    watched: np.ndarray
    element: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    n_sums: int


class _Series(NamedTuple):
    """What summing the series takes, in one precision."""

    inputs: np.ndarray  # 1, and then each channel's value
    energies: np.ndarray
    terms: tuple[np.ndarray, np.ndarray]  # the latest of even order, and of odd order
    total: np.ndarray


@kernel
def evolve(
    tables: Tables,
    starts: Starts,
    signals: np.ndarray,
    expansion: Expansion,
    stops: np.ndarray,
    sums: Sums,
    ends: np.ndarray,
    lanes: Lanes,
    rough_lanes: Lanes,
) -> np.ndarray:
    """The sums at each stop, (n_signals, n_stops, n_sums).

    `rough_lanes` are as many as `lanes`, in single precision. Any rows of `ends` get the final
    states.
    """
    width, (n_rows, n_terms) = len(lanes), expansion.coefficients.shape
    out = np.empty((len(signals), len(stops), sums.n_sums))
    fine, rough = _new_series(tables, lanes), _new_series(tables, rough_lanes)
    watched = vectors(n_terms * len(sums.watched), lanes).reshape(n_terms, -1)
    elements, observed = vectors(len(sums.watched), lanes), vectors(sums.n_sums, lanes)

    for first in range(0, len(signals), width):
        live = min(width, len(signals) - first)
        load_starts(fine.total, starts, first, lanes)
        reading = 0
        for piece in range(stops[-1] // n_rows + 1):
            values = signals[first : first + live, piece // expansion.pieces]
            set_energies(tables.energy, values, fine.inputs, fine.energies, lanes)
            seen = sums.watched if stops[reading] // n_rows == piece else sums.watched[:0]
            _sum_series(tables, fine, rough, expansion, seen, watched, lanes, rough_lanes)
            while reading < len(stops) and stops[reading] // n_rows == piece:
                weights = expansion.coefficients[stops[reading] % n_rows]
                _observe(sums, watched.ravel(), weights, elements, observed, lanes)
                for lane in range(live):
                    for index in range(sums.n_sums):
                        out[first + lane, reading, index] = observed[index * width + lane]
                reading += 1
        for lane in range(min(live, len(ends))):
            for at in range(ends.shape[1]):
                ends[first + lane, at] = fine.total[at * width + lane]
    return out


@kernel
def follow(
    tables: Tables,
    states: np.ndarray,
    levels: np.ndarray,
    steps: Steps,
    lanes: Lanes,
    rough_lanes: Lanes,
) -> np.ndarray:
    """The states (n_stops, n_signals, size), under inputs (n_steps, n_signals, n_channels)."""
    width, (n_signals, size) = len(lanes), states.shape
    out = np.empty((len(steps.stops), n_signals, size))
    fine, rough = _new_series(tables, lanes), _new_series(tables, rough_lanes)
    unseen, unwatched = np.zeros(0, np.int64), np.zeros((MOST_TERMS, 0))
    for first in range(0, n_signals, width):
        live, done = min(width, n_signals - first), 0
        by_lane = fine.total.reshape(size, width)
        by_lane[:] = 0.0
        by_lane[:, :live] = states[first : first + live].T
        for stop, end in enumerate(steps.stops):
            for step in range(done, end):
                values = levels[step, first : first + live]
                set_energies(tables.energy, values, fine.inputs, fine.energies, lanes)
                expansion = expansion_of(steps, step)
                _sum_series(tables, fine, rough, expansion, unseen, unwatched, lanes, rough_lanes)
            out[stop, first : first + live], done = by_lane[:, :live].T, end
    return out


@kernel
def _sum_series(
    tables: Tables,
    fine: _Series,
    rough: _Series,
    expansion: Expansion,
    seen: np.ndarray,
    watched: np.ndarray,
    lanes: Lanes,
    rough_lanes: Lanes,
) -> None:
    """Advance `fine.total` by one piece. `watched` gets each term at the places `seen`."""
    weights = expansion.coefficients[-1]
    n_fine = np.flatnonzero(np.abs(weights) > _ROUGH_WEIGHT)[-1] + 1
    _begin(fine, weights[0])
    _watch(fine.terms[0], seen, watched[0], lanes)
    _add_terms(tables, fine, expansion, (1, n_fine), seen, watched, lanes)
    _round(fine, rough)
    _add_terms(tables, rough, expansion, (n_fine, len(weights)), seen, watched, rough_lanes)
    for at in range(len(fine.total)):
        fine.total[at] += rough.total[at]


@kernel
def _new_series(tables: Tables, lanes: Lanes) -> _Series:
    (n_sources, n_states), size = tables.energy.shape, len(tables.decay)
    terms = vectors(size, lanes), vectors(size, lanes)
    return _Series(vectors(n_sources, lanes), vectors(n_states, lanes), terms, vectors(size, lanes))


@inlined
def set_energies(
    energy: np.ndarray, values: np.ndarray, inputs: np.ndarray, energies: np.ndarray, lanes: Lanes
) -> None:
    """Set the inputs and each state's energy, from a row of channels for each lane in use."""
    store(inputs, 0, splat(1.0, lanes))
    for lane in range(len(values)):
        for channel in range(values.shape[1]):
            inputs[(channel + 1) * len(lanes) + lane] = values[lane, channel]
    for state in range(energy.shape[1]):
        total = splat(0.0, lanes)
        for source in range(len(energy)):
            total = fma(splat(energy[source, state], lanes), load(inputs, source, lanes), total)
        store(energies, state, total)


@inlined
def _begin(series: _Series, weight: float) -> None:
    """Start a series, whose first term is the total of the last."""
    (even, odd), total = series.terms, series.total
    for at in range(len(total)):
        even[at], odd[at], total[at] = total[at], 0.0, weight * total[at]


@inlined
def _round(fine: _Series, rough: _Series) -> None:
    """Go on in single precision, with a total of its own."""
    _copy(fine.inputs, rough.inputs)
    _copy(fine.energies, rough.energies)
    _copy(fine.terms[0], rough.terms[0])
    _copy(fine.terms[1], rough.terms[1])
    rough.total[:] = 0.0


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@inlined
def _add_terms(
    tables: Tables,
    series: _Series,
    expansion: Expansion,
    orders: tuple[int, int],
    seen: np.ndarray,
    watched: np.ndarray,
    lanes: Lanes,
) -> None:
    """Work out this range of terms, and keep their elements at the places `seen` in `watched`."""
    (first, end), weights, size = orders, expansion.coefficients[-1], len(tables.decay)
    for order in range(first, end):
        newer, older = series.terms[order & 1], series.terms[1 - (order & 1)]
        scale = (2.0 if order > 1 else 1.0) / expansion.frequency
        _recur(tables, series.inputs, series.energies, older, newer, scale, expansion.shift, lanes)
        _watch(newer, seen, watched[order], lanes)
        # Two terms at a time, which halves the passes over the total.
        if (end - order) % 2:
            previous = weights[order - 1] if order > first else 0.0
            _accumulate(series.total, newer, weights[order], older, previous, size, lanes)


@inlined
def _watch(term: np.ndarray, seen: np.ndarray, kept: np.ndarray, lanes: Lanes) -> None:
    for index, at in enumerate(seen):
        for lane in range(len(lanes)):
            kept[np.uint64(index * len(lanes) + lane)] = term[np.uint64(at * len(lanes) + lane)]


@inlined
def _observe(
    sums: Sums,
    watched: np.ndarray,
    weights: np.ndarray,
    elements: np.ndarray,
    observed: np.ndarray,
    lanes: Lanes,
) -> None:
    """Sum the series of each watched element, and then the elements into `observed`."""
    n_watched = len(sums.watched)
    elements[:] = 0.0
    for order in range(len(weights)):
        weight = splat(weights[order], lanes)
        for index in range(n_watched):
            term = load(watched, order * n_watched + index, lanes)
            store(elements, index, fma(weight, term, load(elements, index, lanes)))
    observed[:] = 0.0
    for link, target in enumerate(sums.target):
        element, weight = load(elements, sums.element[link], lanes), splat(sums.weight[link], lanes)
        store(observed, target, fma(weight, element, load(observed, target, lanes)))


@inlined
def _accumulate(
    total: np.ndarray, x: np.ndarray, a: float, y: np.ndarray, b: float, size: int, lanes: Lanes
) -> None:
    """total += a·x + b·y."""
    for at in range(size):
        partial = fma(splat(a, lanes), load(x, at, lanes), load(total, at, lanes))
        store(total, at, fma(splat(b, lanes), load(y, at, lanes), partial))


@inlined
def _recur(
    tables: Tables,
    inputs: np.ndarray,
    energies: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
    scale: float,
    shift: float,
    lanes: Lanes,
) -> None:
    """out += scale·(L + shift)·state. Elements (a, b) and (b, a) share their table look-ups."""
    # Unsigned indices spare Numba's test for negative ones, in the hottest loop there is.
    index = np.uint64
    row, column, decay = tables.row, tables.column, tables.decay
    hop_start, hop_row, hop_column, hop_real, _, _ = tables.plain_hops
    mask, jump, jump_row, jump_column = tables.jumps
    factor = splat(scale, lanes)
    for tile in range(len(tables.tiles)):
        first_a, end_a, first_b, end_b = tables.tiles[tile]
        for a in range(first_a, end_a):
            row_a, column_a, energy_a = row[a], column[a], load(energies, a, lanes)
            hops_a = range(index(hop_start[a]), index(hop_start[a + index(1)]))
            for b in range(max(a, first_b), end_b):
                row_b, column_b = row[b], column[b]
                at_ab, at_ba = row_a + column_b, row_b + column_a
                r_ab, r_ba = load(state, at_ab, lanes), load(state, at_ba, lanes)
                kept = splat(shift - decay[index(at_ab)], lanes)
                gap = energy_a - load(energies, b, lanes)
                ab = fma(-gap, r_ba, kept * r_ab)
                ba = fma(gap, r_ab, kept * r_ba)
                for hop in hops_a:
                    real = splat(hop_real[hop], lanes)
                    ab = fma(real, load(state, row_b + hop_column[hop], lanes), ab)
                    ba = fma(-real, load(state, hop_row[hop] + column_b, lanes), ba)
                for hop in range(index(hop_start[b]), index(hop_start[b + index(1)])):
                    real = splat(hop_real[hop], lanes)
                    ab = fma(-real, load(state, hop_row[hop] + column_a, lanes), ab)
                    ba = fma(real, load(state, row_a + hop_column[hop], lanes), ba)
                shared = mask[a] & mask[b] if len(mask) else 0
                while shared:
                    k = index(trailing_zeros(shared))
                    shared &= shared - 1
                    rate = splat(jump[a, k] * jump[b, k], lanes)
                    ab = fma(rate, load(state, jump_row[a, k] + jump_column[b, k], lanes), ab)
                    ba = fma(rate, load(state, jump_row[b, k] + jump_column[a, k], lanes), ba)
                ab = fma(factor, ab, load(out, at_ab, lanes))
                ba = fma(factor, ba, load(out, at_ba, lanes))
                store(out, at_ab, ab)
                store(out, at_ba, ba)
    if len(tables.other_hops.row):
        _add_other_hops(tables, inputs, state, out, scale, lanes)
    start, source, weight = tables.own_jumps
    for at in range(len(start) - 1):
        total = splat(0.0, lanes)
        for link in range(index(start[at]), index(start[at + 1])):
            total = fma(splat(weight[link], lanes), load(state, source[link], lanes), total)
        store(out, at, fma(factor, total, load(out, at, lanes)))


@inlined
def _add_other_hops(
    tables: Tables,
    inputs: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
    scale: float,
    lanes: Lanes,
) -> None:
    """Each hop from a to c adds to the whole of row a and of column a, from those of c."""
    hops, row, column = tables.other_hops, tables.row, tables.column
    for first_a, end_a, first_b, end_b in tables.tiles:
        for side in range(1 if first_a == first_b else 2):
            own = range(first_b, end_b) if side else range(first_a, end_a)
            across = range(first_a, end_a) if side else range(first_b, end_b)
            for a in own:
                for hop in range(hops.start[a], hops.start[a + np.uint64(1)]):
                    level = splat(scale, lanes) * load(inputs, hops.source[hop], lanes)
                    real = level * splat(hops.real[hop], lanes)
                    imaginary = level * splat(hops.imaginary[hop], lanes)
                    row_a, column_a = row[a], column[a]
                    row_c, column_c = hops.row[hop], hops.column[hop]
                    for b in across:
                        r_cb = load(state, row_c + column[b], lanes)
                        r_bc = load(state, row[b] + column_c, lanes)
                        ab, ba = row_a + column[b], row[b] + column_a
                        change = fma(real, r_bc, imaginary * r_cb)
                        store(out, ab, load(out, ab, lanes) + change)
                        change = imaginary * r_bc - real * r_cb
                        store(out, ba, load(out, ba, lanes) + change)

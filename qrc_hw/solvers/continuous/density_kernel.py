"""The Chebyshev series of the Lindblad equation, for a density matrix's blocks.

Its later terms have such small weights that single precision is enough for them.

A buffer holds the states of `together` signals, element by element. That is either one signal, or
as many as a vector has lanes.
"""

from typing import NamedTuple

import numpy as np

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
from qrc_hw.solvers.continuous.lindblad_kernel import (
    Drive,
    Tables,
    set_drive,
    sweep_rows,
    sweep_signals,
)

_ROUGH_WEIGHT = 2e-4  # of a term, below which single precision adds under 1e-11 to a step


class Sums(NamedTuple):
    """Link i adds weight[i] times the element stored at watched[element[i]] to sum target[i]."""

    watched: np.ndarray
    element: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    n_sums: int


class _Series(NamedTuple):
    """What summing the series takes, in one precision."""

    together: int
    drive: Drive
    terms: tuple[np.ndarray, np.ndarray]  # the latest of even order, and of odd order
    total: np.ndarray
    scratch: np.ndarray  # for `sweep_rows`


@kernel
def evolve(
    tables: Tables,
    starts: Starts,
    signals: np.ndarray,
    expansion: Expansion,
    stops: np.ndarray,
    sums: Sums,
    ends: np.ndarray,
    together: int,
    lanes: Lanes,
    rough_lanes: Lanes,
) -> np.ndarray:
    """The sums at each stop, (n_signals, n_stops, n_sums).

    `rough_lanes` are as many as `lanes`, in single precision. Any rows of `ends` get the final
    states.
    """
    n_rows, n_terms = expansion.coefficients.shape
    out = np.empty((len(signals), len(stops), sums.n_sums))
    fine, rough = _new_series(tables, together, lanes), _new_series(tables, together, rough_lanes)
    n_vectors = _vectors_for(len(sums.watched) * together, lanes)
    watched, elements = vectors(n_terms * n_vectors, lanes), vectors(n_vectors, lanes)
    by_order, observed = watched.reshape(n_terms, -1), np.empty(sums.n_sums * together)

    for first in range(0, len(signals), together):
        live = min(together, len(signals) - first)
        load_starts(fine.total, starts, first, together)
        reading = 0
        for piece in range(stops[-1] // n_rows + 1):
            values = signals[first : first + live, piece // expansion.pieces]
            set_drive(tables.energy, values, fine.drive, lanes)
            seen = sums.watched if stops[reading] // n_rows == piece else sums.watched[:0]
            _sum_series(tables, fine, rough, expansion, seen, by_order, lanes, rough_lanes)
            while reading < len(stops) and stops[reading] // n_rows == piece:
                _sum_watched(
                    watched, expansion.coefficients[stops[reading] % n_rows], elements, lanes
                )
                if together == 1:
                    _observe(sums, elements, observed, lanes[:1])
                else:
                    _observe(sums, elements, observed, lanes)
                for signal in range(live):
                    for index in range(sums.n_sums):
                        out[first + signal, reading, index] = observed[index * together + signal]
                reading += 1
        for signal in range(min(live, len(ends))):
            for at in range(ends.shape[1]):
                ends[first + signal, at] = fine.total[at * together + signal]
    return out


@kernel
def follow(
    tables: Tables,
    states: np.ndarray,
    levels: np.ndarray,
    steps: Steps,
    together: int,
    lanes: Lanes,
    rough_lanes: Lanes,
) -> np.ndarray:
    """The states (n_stops, n_signals, size), under inputs (n_steps, n_signals, n_channels)."""
    n_signals, size = states.shape
    out = np.empty((len(steps.stops), n_signals, size))
    fine, rough = _new_series(tables, together, lanes), _new_series(tables, together, rough_lanes)
    unseen, unwatched = np.zeros(0, np.int64), np.zeros((MOST_TERMS, 0))
    for first in range(0, n_signals, together):
        live, done = min(together, n_signals - first), 0
        fine.total[:] = 0.0
        for signal in range(live):
            for at in range(size):
                fine.total[at * together + signal] = states[first + signal, at]
        for stop, end in enumerate(steps.stops):
            for step in range(done, end):
                set_drive(tables.energy, levels[step, first : first + live], fine.drive, lanes)
                expansion = expansion_of(steps, step)
                _sum_series(tables, fine, rough, expansion, unseen, unwatched, lanes, rough_lanes)
            for signal in range(live):
                for at in range(size):
                    out[stop, first + signal, at] = fine.total[at * together + signal]
            done = end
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
    n_fine = len(weights)
    while n_fine > 1 and abs(weights[n_fine - 1]) <= _ROUGH_WEIGHT:
        n_fine -= 1
    _begin(fine, weights[0])
    _watch(fine.terms[0], seen, watched[0], fine.together, lanes)
    _add_terms(tables, fine, expansion, (1, n_fine), seen, watched, lanes)
    _round(fine, rough)
    _add_terms(tables, rough, expansion, (n_fine, len(weights)), seen, watched, rough_lanes)
    for at in range(len(fine.total)):
        fine.total[at] += rough.total[at]


@inlined
def _vectors_for(n_numbers: int, lanes: Lanes) -> int:
    return -(-n_numbers // len(lanes))


@kernel
def _new_series(tables: Tables, together: int, lanes: Lanes) -> _Series:
    n_sources, n_states = tables.energy.shape
    drive = Drive(vectors(n_sources, lanes), vectors(n_states, lanes))
    size = _vectors_for(tables.size * together, lanes) + 1
    scratch = vectors(3 * size if together == 1 else 0, lanes).reshape(3, -1)
    terms = vectors(size, lanes), vectors(size, lanes)
    return _Series(together, drive, terms, vectors(size, lanes), scratch)


@inlined
def _begin(series: _Series, weight: float) -> None:
    """Start a series, whose first term is the total of the last."""
    (even, odd), total = series.terms, series.total
    for at in range(len(total)):
        even[at], odd[at], total[at] = total[at], 0.0, weight * total[at]


@inlined
def _round(fine: _Series, rough: _Series) -> None:
    """Go on in single precision, with a total of its own."""
    _copy(fine.drive.inputs, rough.drive.inputs)
    _copy(fine.drive.energies, rough.drive.energies)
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
    (first, end), weights, shift = orders, expansion.coefficients[-1], expansion.shift
    for order in range(first, end):
        newer, older = series.terms[order & 1], series.terms[1 - (order & 1)]
        scale = (2.0 if order > 1 else 1.0) / expansion.frequency
        if series.together == 1:
            sweep_rows(tables, series.drive, older, newer, series.scratch, scale, shift, lanes)
        else:
            sweep_signals(tables, series.drive, older, newer, scale, shift, lanes)
        _watch(newer, seen, watched[order], series.together, lanes)
        # Two terms at a time, which halves the passes over the total.
        if (end - order) % 2:
            previous = weights[order - 1] if order > first else 0.0
            _accumulate(series.total, newer, weights[order], older, previous, lanes)


@inlined
def _watch(
    term: np.ndarray, seen: np.ndarray, kept: np.ndarray, together: int, lanes: Lanes
) -> None:
    """Copy the elements at the places `seen`."""
    for index, at in enumerate(seen):
        if together == 1:
            kept[index] = term[np.uint64(at)]
            continue
        for lane in range(len(lanes)):
            kept[np.uint64(index * len(lanes) + lane)] = term[np.uint64(at * len(lanes) + lane)]


@inlined
def _sum_watched(
    watched: np.ndarray, weights: np.ndarray, elements: np.ndarray, lanes: Lanes
) -> None:
    """Sum the series of each watched element."""
    n_vectors = len(elements) // len(lanes)
    elements[:] = 0.0
    for order in range(len(weights)):
        weight = splat(weights[order], lanes)
        for index in range(n_vectors):
            term = load(watched, order * n_vectors + index, lanes)
            store(elements, index, fma(weight, term, load(elements, index, lanes)))


@inlined
def _observe(sums: Sums, elements: np.ndarray, observed: np.ndarray, lanes: Lanes) -> None:
    """Sum the watched elements into `observed`, with a signal in each lane."""
    observed[:] = 0.0
    for link, target in enumerate(sums.target):
        element, weight = load(elements, sums.element[link], lanes), splat(sums.weight[link], lanes)
        store(observed, target, fma(weight, element, load(observed, target, lanes)))


@inlined
def _accumulate(
    total: np.ndarray, x: np.ndarray, a: float, y: np.ndarray, b: float, lanes: Lanes
) -> None:
    """total += a·x + b·y."""
    for at in range(len(total) // len(lanes)):
        partial = fma(splat(a, lanes), load(x, at, lanes), load(total, at, lanes))
        store(total, at, fma(splat(b, lanes), load(y, at, lanes), partial))

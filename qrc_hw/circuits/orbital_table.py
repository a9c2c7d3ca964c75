"""Orbitals under one channel of input, from a table of the evolution over a stretch of time.

That evolution is a small matrix, and a smooth function of the input value. The table holds it as a
polynomial on each of many short intervals, which takes far less arithmetic than a series does. The
intervals do not depend on how many there are, and so a signal's result depends on no other signal.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from qrc_hw.model.reservoir import Reservoir
from qrc_hw.simd import Lanes, fma, inlined, kernel, lanes_of, load, splat, store, vectors

_MOST_SITES, _MOST_INTERVALS = 16, 500
_N_TERMS = 10
_PHASE = 0.6  # that the input adds across one interval; so many terms then leave 3e-15


class OrbitalTable(NamedTuple):
    """The evolution over `n_nodes` nodes. The middle interval is centred on an input of zero.

    Attributes:
        per_unit: the number of intervals in one unit of input.
        terms: vectors of sites, as [interval, term, column, real or imaginary].
            The polynomial's variable runs from −1 to 1.
    """

    n_nodes: int
    per_unit: float
    n_intervals: int
    terms: np.ndarray


@lru_cache(maxsize=16)
def orbital_table(reservoir: Reservoir, n_nodes: int, amplitude: float) -> OrbitalTable | None:
    """The table for inputs up to this size; None if it would be too large for the cache."""
    n, time = reservoir.n_sites, reservoir.hold * n_nodes / reservoir.n_nodes
    per_unit = max(1.0, abs(reservoir.kappa) * time / 2 / _PHASE)
    if n > _MOST_SITES or not 2 * amplitude * per_unit < _MOST_INTERVALS:
        return None
    reach, points = math.ceil(amplitude * per_unit) + 1, chebyshev.chebpts1(_N_TERMS)
    values = (np.arange(-reach, reach + 1)[:, None] + points / 2) / per_unit
    # A phase that all sites share changes nothing, so the drive and the energies are centred.
    drive = reservoir.kappa * np.diag(
        np.where(np.isin(range(n), reservoir.inputs(1)[1]), 0.5, -0.5)
    )
    undriven = reservoir.one_body() - np.mean(reservoir.potential) * np.eye(n)
    energies, basis = np.linalg.eigh(undriven + values[..., None, None] * drive)
    by_column = basis.conj() * np.exp(-1j * time * energies)[..., None, :] @ basis.mT
    lanes = _lanes_for(n)
    padded = np.pad(by_column, [(0, 0), (0, 0)] + [(0, len(lanes) - n)] * 2)
    parts = np.stack([padded.real, padded.imag], axis=-2).reshape(*values.shape, -1)
    terms = vectors(parts.size // len(lanes), lanes)
    terms[:] = np.linalg.solve(polynomial.polyvander(points, _N_TERMS - 1), parts).ravel()
    return OrbitalTable(n_nodes, per_unit, len(values), terms)


def evolve_by_table(
    table: OrbitalTable, start: np.ndarray, signals: np.ndarray, read_at: np.ndarray, n_nodes: int
) -> np.ndarray:
    """The orbitals at each reading, (n_signals, n_readings, n_sites, n_orbitals), up to a phase.

    Args:
        start: complex orbitals, (1 or n_signals, n_sites, n_orbitals).
        n_nodes: in one hold. Like each reading's number of nodes, it is a multiple of the table's.
    """
    stops, repeats = (read_at + 1) // table.n_nodes, n_nodes // table.n_nodes
    lanes = _lanes_for(start.shape[1])
    return _evolve(table, start, np.ascontiguousarray(signals), repeats, stops, lanes)


def _lanes_for(n_sites: int) -> Lanes:
    return lanes_of(8 if n_sites <= 8 else _MOST_SITES)


@kernel
def _evolve(
    table: OrbitalTable,
    start: np.ndarray,
    signals: np.ndarray,
    repeats: int,
    stops: np.ndarray,
    lanes: Lanes,
) -> np.ndarray:
    """Apply the table `repeats` times for each value, and read after so many applications.

    Each lane is a site. An orbital is a vector of real parts, and then one of imaginary parts.
    """
    (_, n_sites, n_orbitals), width = start.shape, len(lanes)
    out = np.empty((len(signals), len(stops), n_sites, n_orbitals), np.complex128)
    matrix, state = vectors(2 * width, lanes), vectors(2 * n_orbitals, lanes)
    parts = state.reshape(n_orbitals, 2, width)
    for signal in range(len(signals)):
        own = min(signal, len(start) - 1)
        for orbital in range(n_orbitals):
            for site in range(n_sites):
                amplitude = start[own, site, orbital]
                parts[orbital, 0, site], parts[orbital, 1, site] = amplitude.real, amplitude.imag
        done, step, left = 0, 0, 0
        for reading, stop in enumerate(stops):
            while done < stop:
                if not left:
                    _look_up(table, signals[signal, step, 0], matrix, lanes)
                    step, left = step + 1, repeats
                _multiply(matrix, state, n_orbitals, lanes)
                done, left = done + 1, left - 1
            for site in range(n_sites):
                for orbital in range(n_orbitals):
                    amplitude = complex(parts[orbital, 0, site], parts[orbital, 1, site])
                    out[signal, reading, site, orbital] = amplitude
    return out


@inlined
def _look_up(table: OrbitalTable, value: float, matrix: np.ndarray, lanes: Lanes) -> None:
    """Write the evolution under this input value, by Horner's rule."""
    position, size = value * table.per_unit, 2 * len(lanes)
    nearest = np.rint(position)
    x = splat(2 * (position - nearest), lanes)
    first = (np.int64(nearest) + table.n_intervals // 2) * _N_TERMS * size
    for at in range(size):
        total = load(table.terms, first + (_N_TERMS - 1) * size + at, lanes)
        for term in range(_N_TERMS - 2, -1, -1):
            total = fma(total, x, load(table.terms, first + term * size + at, lanes))
        store(matrix, at, total)


@inlined
def _multiply(matrix: np.ndarray, state: np.ndarray, n_orbitals: int, lanes: Lanes) -> None:
    """Multiply each orbital u + iv by the matrix x + iy."""
    width = len(lanes)
    for orbital in range(n_orbitals):
        xu = yv = xv = yu = splat(0.0, lanes)  # four sums, so that none waits for another
        for site in range(width):
            x, y = load(matrix, 2 * site, lanes), load(matrix, 2 * site + 1, lanes)
            u = splat(state[np.uint64(2 * orbital * width + site)], lanes)
            v = splat(state[np.uint64((2 * orbital + 1) * width + site)], lanes)
            xu, yv, xv, yu = fma(x, u, xu), fma(y, v, yv), fma(x, v, xv), fma(y, u, yu)
        store(state, 2 * orbital, xu - yv)
        store(state, 2 * orbital + 1, xv + yu)

"""The whole density matrix, for dense Hamiltonians.

Exact unitaries alternate with exact dissipation. That splitting is the only approximation; its
error is proportional to the rates. Steps near readings use the trapezoid rule, and the others
Simpson's, which reaches the same accuracy with fewer than half the matrix products.

The state is ρ minus the maximally mixed state, as the real matrix Re + Im. A scrambled state is
so close to that one that single precision resolves the difference to about 1e-8.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from qrc_hw.chebyshev import by_amplitude
from qrc_hw.errors import InputError
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.operators import drive_operators, hamiltonian_matrix, number_sectors, state_vector
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.simd import kernel

# The largest phase between two energy levels in one unitary, for each rule.
_TRAPEZOID_PHASE, _SIMPSON_PHASE = 1.25, 3.0
_LEAD_STEPS = 8  # a change of rule leaves a ripple, which has spread out after this many
_MOST_SUBSTEPS = 1000
_TERMS = 11  # in the input; they leave 1e-11 at the largest phase


class _Layout(NamedTuple):
    """The blocks of H, each stored flat from its offset on."""

    sizes: np.ndarray
    offsets: np.ndarray
    diagonal: np.ndarray
    watched: np.ndarray  # the elements that are read
    empty: np.ndarray  # for each site, the elements in which it is empty on both sides
    full: np.ndarray  # the same with that site occupied
    signs: np.ndarray  # from the Jordan–Wigner strings


class _Dissipation(NamedTuple):
    up: np.ndarray  # for each site
    down: np.ndarray
    coherence: np.ndarray
    source: np.ndarray  # what it does to the maximally mixed state's diagonal


class _Rule(NamedTuple):
    """`repeats` unitaries to a node, or to a whole step, each a Chebyshev series in the input."""

    repeats: int
    unitary: np.ndarray  # (terms, 3, n_elements): X, Y and X + Y of U = X + iY
    edge: _Dissipation
    odd: _Dissipation
    even: _Dissipation


class FullMatrix:
    """The density matrix of one reservoir, on all 2^N states.

    Args:
        rows, columns: of the elements that are to be read.
    """

    def __init__(self, reservoir: Reservoir, rows: np.ndarray, columns: np.ndarray) -> None:
        self.reservoir, self.hamiltonian = reservoir, hamiltonian_matrix(reservoir)
        self.blocks = number_sectors(reservoir)
        self.bandwidth = float(np.ptp(np.linalg.eigvalsh(self.hamiltonian)))
        decoheres = reservoir.site_rates.decoherence.min() > 1 / 100
        forgets = len(self.blocks) == 1 and decoheres and reservoir.n_sites > 5
        self.dtype = np.float32 if forgets else np.float64
        self.rows = np.concatenate([np.repeat(block, len(block)) for block in self.blocks])
        self.columns = np.concatenate([np.tile(block, len(block)) for block in self.blocks])
        self.layout = self._layout(rows, columns)
        self._mixed = (rows == columns) / 2**reservoir.n_sites
        # An element between two blocks is zero.
        self._is_stored = np.bitwise_count(rows) == np.bitwise_count(columns)
        self._is_stored |= len(self.blocks) == 1
        self._rules: dict[float, tuple[_Rule, _Rule]] = {}

    @cached_property
    def drive(self) -> np.ndarray:
        """Worked out late, so that `prepare` is the one to refuse several channels."""
        (operator,) = drive_operators(self.reservoir, 1)
        return operator.to_matrix(sparse=True).diagonal().real

    def prepare(self, feed: Feed) -> None:
        """Once for all threads, since it takes as long as many steps."""
        if feed.n_channels > 1:
            raise InputError("a scrambled reservoir takes signals with one channel only")
        for amplitude, _ in by_amplitude(feed.signals):
            if amplitude not in self._rules:
                self._rules[amplitude] = self._rule(amplitude, False), self._rule(amplitude, True)

    def evolve(self, feed: Feed) -> np.ndarray:
        """The watched elements of Re ρ + Im ρ, (n_signals, n_readings, n_elements)."""
        state = state_vector(self.reservoir)
        rho = state[self.rows] * state[self.columns].conj()
        start = rho.real + rho.imag - (self.rows == self.columns) / len(state)
        elements = np.empty((len(feed), len(feed.read_at), len(self._mixed)))
        for amplitude, rows in by_amplitude(feed.signals):
            for row in rows:
                weights = chebyshev.chebvander(feed.signals[row, :, 0] / amplitude, _TERMS - 1)
                arrays = start.astype(self.dtype), weights.astype(self.dtype), feed.read_at
                found = _evolve(
                    self.layout, *self._rules[amplitude], *arrays, self.reservoir.n_nodes
                )
                elements[row] = found * self._is_stored + self._mixed
        return elements

    def _layout(self, rows: np.ndarray, columns: np.ndarray) -> _Layout:
        n, sizes = self.reservoir.n_sites, np.array([len(block) for block in self.blocks])
        place = np.zeros((2**n, 2**n), np.uint32)
        place[self.rows, self.columns] = np.arange(len(self.rows))
        empty, full, signs = [], [], []
        for bit in 1 << np.arange(n):
            empty.append(np.flatnonzero((self.rows | self.columns) & bit == 0).astype(np.uint32))
            a, b = self.rows[empty[-1]], self.columns[empty[-1]]
            full.append(place[a | bit, b | bit])
            string = bit - 1 if self.reservoir.rates.jumps == "fermionic" else 0
            strings = (a ^ b) & string
            signs.append((-1.0) ** np.bitwise_count(strings))
        return _Layout(
            sizes,
            np.cumsum(sizes**2) - sizes**2,
            np.flatnonzero(self.rows == self.columns),
            place[rows, columns],
            np.array(empty),
            np.array(full),
            np.array(signs, self.dtype),
        )

    def _rule(self, amplitude: float, simpson: bool) -> _Rule:
        reservoir = self.reservoir
        speed = self.bandwidth + np.ptp(self.drive) * amplitude
        speed += 10 * reservoir.site_rates.decoherence.max()
        span = reservoir.hold / (1 if simpson else reservoir.n_nodes)
        if not speed * span < _MOST_SUBSTEPS:
            raise InputError("the input is too large to integrate; scale signals to about [−1, 1]")
        if simpson:
            count, weights = 2 * math.ceil(speed * span / 2 / _SIMPSON_PHASE), (1 / 3, 4 / 3, 2 / 3)
        else:
            count, weights = math.ceil(speed * span / _TRAPEZOID_PHASE), (1 / 2, 1.0, 1.0)

        points = chebyshev.chebpts1(_TERMS)
        unitaries = [
            np.concatenate(
                [self._unitary(block, amplitude * x, span / count) for block in self.blocks]
            )
            for x in points
        ]
        series = np.linalg.solve(chebyshev.chebvander(points, _TERMS - 1), unitaries)
        needed = np.abs(series).max(axis=1) > max(1e-13, np.finfo(self.dtype).eps / 100)
        parts = np.stack([series.real, series.imag, series.real + series.imag], axis=1)
        parts = parts[: np.flatnonzero(needed)[-1] + 1].astype(self.dtype)
        return _Rule(count, parts, *(self._dissipation(w * span / count) for w in weights))

    def _unitary(self, block: np.ndarray, value: float, time: float) -> np.ndarray:
        drive = np.diag(value * self.drive[block])
        energies, basis = np.linalg.eigh(self.hamiltonian[np.ix_(block, block)] + drive)
        return (basis * np.exp(-1j * energies * time) @ basis.conj().T).ravel()

    def _dissipation(self, time: float) -> _Dissipation:
        n, reservoir = self.reservoir.n_sites, self.reservoir
        flips = [reservoir.rates.on_site(qubit).bit_flips(np.array(time)) for qubit in range(n)]
        up, down = np.transpose(flips).copy()
        bits = all_outcomes(n)
        coherence = np.exp(-time * (bits @ reservoir.site_rates.decoherence))
        source = (np.where(bits, 1 + up - down, 1 - up + down).prod(axis=1) - 1) / 2**n
        parts = up, down, coherence[self.rows ^ self.columns], source[np.concatenate(self.blocks)]
        return _Dissipation(*(part.astype(self.dtype) for part in parts))


@kernel
def _evolve(
    layout: _Layout,
    trapezoid: _Rule,
    simpson: _Rule,
    state: np.ndarray,
    weights: np.ndarray,
    read_at: np.ndarray,
    n_nodes: int,
) -> np.ndarray:
    out, reading = np.empty((len(read_at), len(layout.watched))), 0
    unitary, work = np.empty_like(trapezoid.unitary[0]), np.empty((4, len(state)), state.dtype)
    for step in range(read_at[-1] // n_nodes + 1):
        is_near = read_at[reading] // n_nodes <= step + _LEAD_STEPS
        rule = trapezoid if is_near else simpson
        terms = rule.unitary.reshape(len(rule.unitary), -1)
        np.dot(weights[step, : len(terms)].copy(), terms, unitary.reshape(-1))
        for node in range(n_nodes if is_near else 1):
            _dissipate(layout, rule.edge, state)
            for done in range(1, rule.repeats + 1):
                _conjugate(layout, unitary, state, work)
                after = rule.edge if done == rule.repeats else rule.odd if done % 2 else rule.even
                _dissipate(layout, after, state)
            if is_near and reading < len(read_at) and read_at[reading] == step * n_nodes + node:
                out[reading] = state[layout.watched]
                reading += 1
    return out


@kernel
def _conjugate(layout: _Layout, unitary: np.ndarray, state: np.ndarray, work: np.ndarray) -> None:
    """ρ → U·ρ·U† is R → (X·R + Y·Rᵀ)·Xᵀ + (Y·R − X·Rᵀ)·Yᵀ, which takes five real products."""
    for block in range(len(layout.sizes)):
        n, first = layout.sizes[block], layout.offsets[block]
        last = first + n * n
        x, y = unitary[0, first:last].reshape(n, n), unitary[1, first:last].reshape(n, n)
        both, r = unitary[2, first:last].reshape(n, n), state[first:last].reshape(n, n)
        a, b, c = work[0, : n * n], work[1, : n * n], work[2, : n * n]
        difference = work[3, : n * n].reshape(n, n)
        for i in range(n):
            for j in range(n):
                difference[i, j] = r[i, j] - r[j, i]
        np.dot(x, r, a.reshape(n, n))
        np.dot(y, r.T, b.reshape(n, n))
        np.dot(both, difference, c.reshape(n, n))
        for i in range(n * n):
            a[i], b[i] = a[i] + b[i], c[i] - a[i] + b[i]
        np.dot(a.reshape(n, n), x.T, r)
        np.dot(b.reshape(n, n), y.T, difference)
        r += difference


@kernel
def _dissipate(layout: _Layout, dissipation: _Dissipation, state: np.ndarray) -> None:
    for site in range(len(layout.empty)):
        up, down = dissipation.up[site], dissipation.down[site]
        if not down:  # without damping, no weight moves
            continue
        empties, fulls, signs = layout.empty[site], layout.full[site], layout.signs[site]
        for i in range(len(empties)):
            empty, full, sign = empties[i], fulls[i], signs[i]
            x, y = state[empty], state[full]
            state[empty] = x + (sign * down * y - up * x)
            state[full] = y + (sign * up * x - down * y)
    state *= dissipation.coherence
    for i, element in enumerate(layout.diagonal):
        state[element] += dissipation.source[i]

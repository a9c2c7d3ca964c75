"""The whole density matrix, for dense Hamiltonians.

Exact unitaries alternate with exact dissipation. That splitting is the only approximation; its
error is proportional to the rates. The state advances by whole steps, with Simpson's rule. A step's
readings branch off from its start, with the trapezoid rule. Where they fit, the observables are
carried backwards along that branch once for all, so that a reading is only a scalar product.

The state is ρ minus the maximally mixed state, as the real matrix Re + Im. A scrambled state is
so close to that one that single precision resolves the difference to about 1e-8.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.sparse import csr_array
from scipy.special import jv

from qrc_hw.chebyshev import by_amplitude
from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.operators import drive_operators, hamiltonian_matrix, number_sectors, state_vector
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import one_blas_thread
from qrc_hw.solvers.continuous.full_matrix_kernel import (
    Dissipation,
    Layout,
    Rule,
    states_at_nodes,
    states_before,
    unitary_at,
)

# The largest phase between two energy levels in one unitary, for each rule.
_TRAPEZOID_PHASE, _SIMPSON_PHASE = 1.25, 3.0
_MOST_SUBSTEPS = 1000
_TERMS = 11  # in the input; they leave 1e-11 at the largest phase
_MOST_OBSERVABLE_BYTES = 2**28
_NUMBERS_AT_ONCE = 2**22  # in the states that one matrix product reads


class _Stepping(NamedTuple):
    """How to step under inputs up to some size. The arrays are Chebyshev series in the input.

    Attributes:
        inflow: (n_terms, n_elements), what a step makes of the maximally mixed state. At late
            times that is the whole signal, so it comes from the finer rule.
        observables: (n_terms, n_nodes, n_sums, n_elements), as seen from the start of a step;
            None if they would not fit.
    """

    step: Rule
    node: Rule
    inflow: np.ndarray
    observables: np.ndarray | None


class FullMatrix:
    """The density matrix of one reservoir, on all 2^N states.

    Args:
        rows, columns: of the elements that are to be read.
        weights: (n_elements, n_sums), theirs in the sums that are wanted.
    """

    def __init__(
        self, reservoir: Reservoir, rows: np.ndarray, columns: np.ndarray, weights: csr_array
    ) -> None:
        self.reservoir, self.hamiltonian = reservoir, hamiltonian_matrix(reservoir)
        self.blocks = number_sectors(reservoir)
        self.bandwidth = float(np.ptp(np.linalg.eigvalsh(self.hamiltonian)))
        decoheres = reservoir.site_rates.decoherence.min() > 1 / 100
        forgets = len(self.blocks) == 1 and decoheres and reservoir.n_sites > 5
        self.dtype: Any = np.float32 if forgets else np.float64
        self.rows = np.concatenate([np.repeat(block, len(block)) for block in self.blocks])
        self.columns = np.concatenate([np.tile(block, len(block)) for block in self.blocks])
        self._place = np.zeros((2**reservoir.n_sites,) * 2, np.uint32)
        self._place[self.rows, self.columns] = np.arange(len(self.rows))
        self.layout = self._layout()
        self._mixed = (rows == columns) @ weights / 2**reservoir.n_sites
        # An element between two blocks is zero.
        is_stored = (np.bitwise_count(rows) == np.bitwise_count(columns)) | (len(self.blocks) == 1)
        self._watched, self._weights = self._place[rows, columns][is_stored], weights[is_stored]
        self._steppings: dict[float, _Stepping] = {}

    @cached_property
    def drive(self) -> np.ndarray:
        """The drive's diagonal. It comes late, so that `prepare` refuses several channels first."""
        (operator,) = drive_operators(self.reservoir, 1)
        return operator.to_matrix(sparse=True).diagonal().real

    def prepare(self, feed: Feed) -> None:
        """Work out the rules, once for all threads, since that takes as long as many steps."""
        if feed.n_channels > 1:
            raise InputError("a scrambled reservoir takes signals with one channel only")
        for amplitude, _ in by_amplitude(feed.signals):
            if amplitude not in self._steppings:
                with one_blas_thread():
                    self._steppings[amplitude] = self._stepping(amplitude)

    def evolve(self, feed: Feed) -> np.ndarray:
        """The sums, (n_signals, n_readings, n_sums)."""
        state, n_nodes = state_vector(self.reservoir), self.reservoir.n_nodes
        rho = state[self.rows] * state[self.columns].conj()
        start = rho.real + rho.imag - (self.rows == self.columns) / len(state)
        steps, step_of = np.unique(feed.read_at // n_nodes, return_inverse=True)
        sums = np.empty((len(feed), len(feed.read_at), len(self._mixed)))
        for amplitude, rows in by_amplitude(feed.signals):
            stepping = self._steppings[amplitude]
            degree = max(_TERMS, len(stepping.inflow)) - 1
            for row in rows:
                terms = chebyshev.chebvander(feed.signals[row, :, 0] / amplitude, degree)
                arrays = (array.astype(self.dtype, order="C") for array in (start, terms))
                found = self._at_nodes(stepping, steps, *arrays)
                sums[row] = found[step_of, feed.read_at % n_nodes]
        return sums

    def _at_nodes(
        self, stepping: _Stepping, steps: np.ndarray, state: np.ndarray, terms: np.ndarray
    ) -> np.ndarray:
        """One signal's sums in these steps, (n_steps, n_nodes, n_sums)."""
        found, done, at_once = [], 0, max(1, _NUMBERS_AT_ONCE // len(state))
        for some in np.split(steps, range(at_once, len(steps), at_once)):
            rule, inflow = stepping.step, stepping.inflow
            starts = states_before(self.layout, rule, inflow, state, terms[done:], some - done)
            found.append(self._read(stepping, starts, terms[some]))
            done = some[-1]
        return np.concatenate(found) + self._mixed

    def _read(self, stepping: _Stepping, starts: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """The sums at every node after each of these states, less those of the mixed state."""
        _, rule, _, observables = stepping
        if observables is not None:
            series = starts @ observables.reshape(-1, starts.shape[1]).T
            series = series.reshape(len(starts), *observables.shape[:3])
            series = series + observables[..., self.layout.diagonal].mean(axis=-1, dtype=float)
            return np.einsum("st,stnk->snk", terms[:, : len(observables)], series)
        n_nodes, found = self.reservoir.n_nodes, []
        for start, own in zip(starts, terms, strict=True):
            states = states_at_nodes(self.layout, rule, unitary_at(rule, own), start, n_nodes)
            found.append(states[:, self._watched] @ self._weights)
        return np.array(found)

    def _stepping(self, amplitude: float) -> _Stepping:
        step, node = self._rule(amplitude, True).without_source(), self._rule(amplitude, False)
        n_nodes = self.reservoir.n_nodes
        phase = np.ptp(self.drive) * amplitude * self.reservoir.hold
        left_out = 2 * np.abs(jv(np.arange(2 * (math.ceil(phase) + _TERMS)), phase))
        # What a whole step's series leave out stays below the error of the splitting.
        decay = self.reservoir.site_rates.decoherence.max() * self.reservoir.hold
        tolerance = np.clip(4e-3 * decay, 1e-11, 2e-5)
        n_terms = np.flatnonzero(left_out > tolerance)[-1] + 1
        points = chebyshev.chebpts1(n_terms)
        fit = np.linalg.inv(chebyshev.chebvander(points, n_terms - 1)).astype(self.dtype)
        terms = chebyshev.chebvander(points, _TERMS - 1).astype(self.dtype, order="C")

        mixed = np.zeros(len(self.rows), self.dtype)
        require_memory("one step's states", lambda n: n * mixed.nbytes, n_nodes, "nodes")
        inflow = np.empty((n_terms, len(mixed)), self.dtype)
        for point, own in enumerate(terms):
            unitary = unitary_at(node, own)
            inflow[point] = states_at_nodes(self.layout, node, unitary, mixed, n_nodes)[-1]
        inflow = fit @ inflow
        if inflow.nbytes * n_nodes * len(self._mixed) > _MOST_OBSERVABLE_BYTES:
            return _Stepping(step, node, inflow, None)
        observables = np.array([self._carried_back(node, unitary_at(node, own)) for own in terms])
        return _Stepping(step, node, inflow, np.tensordot(fit, observables, 1))

    def _carried_back(self, rule: Rule, unitary: np.ndarray) -> np.ndarray:
        """Each sum at each node, less its value in the mixed state, seen from the step's start."""
        observables = np.zeros((len(self._mixed), len(self.rows)), self.dtype)
        observables[:, self._watched] = self._weights.T.toarray()
        observables[:, self.layout.diagonal] -= self._mixed[:, None]
        x, y, _ = unitary[:, self._place[self.columns, self.rows]]
        back, inverse, n_nodes = rule.backwards(), np.array([x, -y, x - y]), self.reservoir.n_nodes
        found = [states_at_nodes(self.layout, back, inverse, each, n_nodes) for each in observables]
        return np.stack(found, axis=1)

    def _layout(self) -> Layout:
        n, sizes = self.reservoir.n_sites, np.array([len(block) for block in self.blocks])
        empty, full, signs = [], [], []
        for bit in 1 << np.arange(n):
            empty.append(np.flatnonzero((self.rows | self.columns) & bit == 0).astype(np.uint32))
            a, b = self.rows[empty[-1]], self.columns[empty[-1]]
            full.append(self._place[a | bit, b | bit])
            string = bit - 1 if self.reservoir.rates.jumps == "fermionic" else 0
            strings = (a ^ b) & string
            signs.append((-1.0) ** np.bitwise_count(strings))
        return Layout(
            sizes,
            np.cumsum(sizes**2) - sizes**2,
            np.flatnonzero(self.rows == self.columns),
            np.array(empty),
            np.array(full),
            np.array(signs, self.dtype),
        )

    def _rule(self, amplitude: float, simpson: bool) -> Rule:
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
        return Rule(count, parts, *(self._dissipation(w * span / count) for w in weights))

    def _unitary(self, block: np.ndarray, value: float, time: float) -> np.ndarray:
        drive = np.diag(value * self.drive[block])
        energies, basis = np.linalg.eigh(self.hamiltonian[np.ix_(block, block)] + drive)
        return (basis * np.exp(-1j * energies * time) @ basis.conj().T).ravel()

    def _dissipation(self, time: float) -> Dissipation:
        n, reservoir = self.reservoir.n_sites, self.reservoir
        flips = [reservoir.rates.on_site(qubit).bit_flips(np.array(time)) for qubit in range(n)]
        leaving = np.array(flips)
        up, down = leaving.T
        bits = all_outcomes(n)
        coherence = np.exp(-time * (bits @ reservoir.site_rates.decoherence))
        source = (np.where(bits, 1 + up - down, 1 - up + down).prod(axis=1) - 1) / 2**n
        parts = (
            leaving,
            leaving[:, ::-1],
            coherence[self.rows ^ self.columns],
            source[np.concatenate(self.blocks)],
        )
        return Dissipation(*(part.astype(self.dtype, order="C") for part in parts))

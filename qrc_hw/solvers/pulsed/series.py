"""Transmons under a staircase, with a Chebyshev series for each of its steps.

Their higher levels make the equation stiff. A series takes under two terms for each radian of the
fastest phase, where a Runge–Kutta method takes about ten.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from qrc_hw.chebyshev import Steps, expansion_of, plan_steps
from qrc_hw.model.pulses.waveform import Waveform
from qrc_hw.simd import Lanes, fma, inlined, kernel, lanes_of, load, splat, store, vectors
from qrc_hw.solvers.continuous import density_kernel
from qrc_hw.solvers.continuous.block_layout import NO_LINKS, WIDTH
from qrc_hw.solvers.continuous.lindblad_kernel import Drive, Tables, set_drive
from qrc_hw.solvers.pulsed.staircase import Sensitivity, staircase_for
from qrc_hw.solvers.pulsed.system import System

VECTOR_WIDTH = 8  # state vectors that advance at once
_SERIES_SHARE = 1e-3  # of the tolerance, for each step's series, whose errors add up
_SINGLE_PRECISION = 5e-5  # from this tolerance on, it is enough for a density matrix


class _Hamiltonian(NamedTuple):
    """H for a state vector. Row a has the hops from start[a] up to start[a + 1]."""

    energy: np.ndarray  # [source, a], centred on zero; the source is 0, or else a line, from 1
    start: np.ndarray
    column: np.ndarray
    real: np.ndarray
    imaginary: np.ndarray


class Series:
    """Evolves the states of a system whose drives are diagonal.

    Args:
        tolerance: of the error in following a pulse.
    """

    def __init__(self, system: System, tolerance: float) -> None:
        self._system, self._tolerance = system, tolerance
        energies = np.array([each.diagonal().real for each in [system.static, *system.drives]])
        hops = csr_array(system.static - diags_array(system.static.diagonal()))
        hops.eliminate_zeros()
        radii = np.abs(hops).sum(axis=1)
        self._sensitivity = _sensitivity(system, hops, energies[0])
        lows, highs = energies.copy(), energies.copy()
        lows[0], highs[0] = energies[0] - radii, energies[0] + radii
        self._decay = 0.0
        if system.is_pure:
            low, high = lows.min(axis=1), highs.max(axis=1)
            self._frequencies = (high - low) / 2
            centred = energies - (high + low)[:, None] / 2
            indices = hops.indptr.astype(np.uint64), hops.indices.astype(np.uint64)
            self._hamiltonian = _Hamiltonian(
                centred, *indices, hops.data.real.copy(), hops.data.imag.copy()
            )
        else:
            spreads = [
                highs[:, b].max(axis=1) - lows[:, b].min(axis=1) for b in system.layout.blocks
            ]
            self._frequencies = np.max(spreads, axis=0)
            self._tables = _tables(system)
            self._decay = 2 * float(self._tables.decay.max())
        self._frequencies[0] = max(self._frequencies[0], self._decay, 1e-300)

    def __call__(
        self, states: np.ndarray, waveform: Waveform, probe: Waveform, times: np.ndarray
    ) -> np.ndarray:
        """The states at each of these times but the first, at which they are given."""
        staircase = staircase_for(probe, times, self._sensitivity, self._tolerance)
        levels = staircase.levels(waveform)
        steps, stretch = plan_steps(
            np.diff(staircase.edges),
            self._frequencies[0] + np.abs(levels).max(axis=1) @ self._frequencies[1:],
            self._decay / self._frequencies[0],
            np.searchsorted(staircase.edges, times[1:]),
            _SERIES_SHARE * self._tolerance,
        )
        levels, states = np.ascontiguousarray(levels[stretch]), np.ascontiguousarray(states)
        if self._system.is_pure:
            return _follow(self._hamiltonian, states, levels, steps, lanes_of(VECTOR_WIDTH))
        together = self._system.layout.together(len(states))
        precision = np.float32 if self._tolerance >= _SINGLE_PRECISION else np.float64
        lanes = lanes_of(WIDTH, precision), lanes_of(WIDTH, np.float32)
        return density_kernel.follow(self._tables, states, levels, steps, together, *lanes)


def _sensitivity(system: System, hops: csr_array, energies: np.ndarray) -> Sensitivity:
    moves = hops.tocoo()
    amplitudes, gaps = np.abs(moves.data), np.abs(energies[moves.row] - energies[moves.col])
    is_high = system.levels.max(axis=1) > 1
    leaks = is_high[moves.row] != is_high[moves.col]
    stays = ~(is_high[moves.row] | is_high[moves.col])
    hopping = amplitudes[stays].max(initial=0.0) or amplitudes.max(initial=0.0)
    leaked = (2 * amplitudes / np.hypot(gaps, 2 * amplitudes))[leaks].max(initial=0.0)
    slow, fast = (4 * hopping + gaps[which].max(initial=0.0) for which in (stays, leaks))
    return Sensitivity(hopping, slow, fast, leaked)


def _tables(system: System) -> Tables:
    """Dephasing only lets elements decay. Any other jump leads to a state from at most one."""
    moving = [jump.tocoo() for jump in system.jumps if not jump.diagonal().any()]
    amplitude = np.zeros((len(system.levels), len(moving)))
    source, leaving = np.zeros(amplitude.shape, np.int64), np.zeros(len(amplitude))
    for index, jump in enumerate(moving):
        amplitude[jump.row, index], source[jump.row, index] = jump.data, jump.col
        leaving[jump.col] += jump.data**2
    layout = system.layout
    decay = layout.decay(system.levels, leaving, system.reservoir.site_rates.dephasing)
    jumps = layout.jumps(amplitude, source)
    return layout.tables([system.static, *system.drives], decay, jumps, NO_LINKS)


@kernel
def _follow(
    hamiltonian: _Hamiltonian, states: np.ndarray, levels: np.ndarray, steps: Steps, lanes: Lanes
) -> np.ndarray:
    """What `density_kernel.follow` does, for amplitudes. A real part comes before its imaginary."""
    width, (n_signals, n_states) = len(lanes), states.shape
    out = np.empty((len(steps.stops), n_signals, n_states), np.complex128)
    newer, older = vectors(2 * n_states, lanes), vectors(2 * n_states, lanes)
    total, energies = vectors(2 * n_states, lanes), vectors(n_states, lanes)
    inputs, parts = vectors(len(hamiltonian.energy), lanes), total.reshape(n_states, 2, width)
    for first in range(0, n_signals, width):
        live, done = min(width, n_signals - first), 0
        own = states[first : first + live].T
        total[:] = 0.0
        parts[:, 0, :live], parts[:, 1, :live] = own.real, own.imag
        for stop, end in enumerate(steps.stops):
            for step in range(done, end):
                values = levels[step, first : first + live]
                set_drive(hamiltonian.energy, values, Drive(inputs, energies), lanes)
                expansion = expansion_of(steps, step)
                weights = expansion.coefficients[0]
                for at in range(len(total)):
                    newer[at], older[at], total[at] = total[at], 0.0, weights[0] * total[at]
                for order in range(1, len(weights)):
                    scale = (2.0 if order > 1 else 1.0) / expansion.frequency
                    _add_term(
                        hamiltonian, energies, newer, older, total, scale, weights[order], lanes
                    )
                    newer, older = older, newer
            out[stop, first : first + live] = (parts[:, 0, :live] + 1j * parts[:, 1, :live]).T
            done = end
    return out


@inlined
def _add_term(
    hamiltonian: _Hamiltonian,
    energies: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
    total: np.ndarray,
    scale: float,
    weight: float,
    lanes: Lanes,
) -> None:
    """out += −i·scale·H·state, and then total += weight·out."""
    _, start, column, real, imaginary = hamiltonian
    one, factor, share = np.uint64(1), splat(scale, lanes), splat(weight, lanes)
    for a in range(len(start) - 1):
        energy = load(energies, a, lanes)
        x, y = energy * load(state, 2 * a, lanes), energy * load(state, 2 * a + 1, lanes)
        for hop in range(start[a], start[a + 1]):
            at = column[hop] + column[hop]
            u, v = load(state, at, lanes), load(state, at + one, lanes)
            re, im = splat(real[hop], lanes), splat(imaginary[hop], lanes)
            x, y = x + fma(re, u, -(im * v)), y + fma(re, v, im * u)
        new_x = fma(factor, y, load(out, 2 * a, lanes))
        new_y = fma(-factor, x, load(out, 2 * a + 1, lanes))
        store(out, 2 * a, new_x)
        store(out, 2 * a + 1, new_y)
        store(total, 2 * a, fma(share, new_x, load(total, 2 * a, lanes)))
        store(total, 2 * a + 1, fma(share, new_y, load(total, 2 * a + 1, lanes)))

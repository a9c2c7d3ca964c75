"""The Lindblad equation on blocks of equal particle number, with no stored generator.

H is real, so a Hermitian block ρ is kept as the real matrix R = Re ρ + Im ρ, which obeys
dR/dt = −[H, Rᵀ] + dissipation. The diagonal of R is that of ρ.
"""

from itertools import combinations, pairwise
from math import comb
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qrc_hw.chebyshev import Expansion, by_amplitude, plan_expansion
from qrc_hw.circuits.orbitals import one_body_energies
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import NEIGHBOURS, Moments
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.simd import Lanes, fma, kernel, lanes_of, load, splat, store, vectors

_TOLERANCE = 1e-11  # per step
_TILE = 72


class Tables(NamedTuple):
    """Element (a, b) of a block is stored at row[a] + column[b]."""

    tiles: np.ndarray  # ranges of a and of b that cover a ≤ b, each small enough for the cache
    row: np.ndarray
    column: np.ndarray
    hop_start: np.ndarray  # state a hops to hop_row, hop_column[hop_start[a] : hop_start[a + 1]]
    hop_row: np.ndarray
    hop_column: np.ndarray
    energy: np.ndarray
    moved: np.ndarray  # per element: the particles that a and b do not share
    dephasing: float
    outflow: np.ndarray  # half the rate of loss and gain out of each state
    mask: np.ndarray  # a's occupations as bits; this and the rest are empty without jumps
    jump: np.ndarray  # [a, site]: the amplitude into a from a with that site flipped
    jump_row: np.ndarray
    jump_column: np.ndarray


def block_elements(n_sites: int, sectors: range) -> int:
    return sum(comb(n_sites, k) ** 2 for k in sectors)


class NumberBlocks:
    """The blocks with these particle numbers; with more than one, loss and gain link them.

    A single block of k particles, started from the minors of the one-body density matrix, is the
    k-body reduced density matrix of a quadratic chain under dephasing.
    """

    def __init__(self, reservoir: Reservoir, sectors: range) -> None:
        self.reservoir, self.sectors = reservoir, sectors
        n = reservoir.n_sites
        self.blocks = [sorted(combinations(range(n), k), key=self._n_hops) for k in sectors]
        states = [state for block in self.blocks for state in block]
        self.bits = np.zeros((len(states), n), np.uint8)
        for index, state in enumerate(states):
            self.bits[index, list(state)] = 1
        self.tables = self._tabulate(states)
        self.start = np.concatenate([self._initial_block(block) for block in self.blocks])

    def evolve(self, feed: Feed, counted: np.ndarray, width: int) -> np.ndarray:
        """Sums of populations, (n_signals, n_readings, n_sums).

        Args:
            counted: (n_states, n_sums), whether each row of `bits` counts in each sum.
        """
        reservoir = self.reservoir
        channels, qubits = reservoir.inputs(feed.n_channels)
        driven = np.ascontiguousarray(self.bits[:, qubits])
        links = np.argwhere(counted)
        values = np.empty((len(feed), len(feed.read_at), counted.shape[1]))
        for amplitude, rows in by_amplitude(feed.signals):
            expansion = self._expansion(amplitude, len(qubits))
            stops = expansion.stops(feed.read_at, reservoir.n_nodes)
            drive = reservoir.kappa * feed.signals[rows].take(channels, axis=2)
            sums = (links, counted.shape[1])
            values[rows] = _evolve(
                self.tables, self.start, driven, drive, expansion, stops, *sums, lanes_of(width)
            )
        return values

    def _hops(self, state: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [
            (*state[:index], target, *state[index + 1 :])
            for index, site in enumerate(state)
            for target in (site - 1, site + 1)
            if 0 <= target < self.reservoir.n_sites and target not in state
        ]

    def _n_hops(self, state: tuple[int, ...]) -> int:
        """Sorting by this keeps the kernel's loop lengths predictable."""
        return len(self._hops(state))

    def _tabulate(self, states: list[tuple[int, ...]]) -> Tables:
        n, rates = self.reservoir.n_sites, self.reservoir.rates
        number = {state: index for index, state in enumerate(states)}
        sizes = np.array([len(block) for block in self.blocks])
        first = np.concatenate([[0], np.cumsum(sizes)])
        column = np.concatenate([np.arange(size) for size in sizes])
        row = np.repeat(np.cumsum(sizes**2) - sizes**2, sizes) + column * np.repeat(sizes, sizes)
        hops = [[number[target] for target in self._hops(state)] for state in states]
        targets = np.array([target for listed in hops for target in listed], np.int64)
        moved = [
            (k - block @ block.T).astype(np.uint8).ravel()
            for k, block in zip(
                self.sectors, np.split(self.bits.astype(np.float32), first[1:-1]), strict=True
            )
        ]

        outflow, mask = np.zeros(len(states)), np.zeros(0, np.int64)
        jump, source = np.zeros((0, n)), np.zeros((0, n), np.int64)
        if len(self.sectors) > 1:
            loss, gain = rates.damping, rates.damping * rates.nbar
            outflow = np.where(self.bits, loss, gain).sum(axis=1) / 2
            mask = self.bits @ (1 << np.arange(n))
            source = np.argsort(mask)[mask[:, None] ^ (1 << np.arange(n))]
            jump = np.sqrt(np.where(self.bits, gain, loss))
            if rates.jumps == "fermionic":
                jump *= (-1.0) ** (self.bits.cumsum(axis=1) - self.bits)
        tiles = [
            (a, min(a + _TILE, end), b, min(b + _TILE, end))
            for begin, end in pairwise(first)
            for a in range(begin, end, _TILE)
            for b in range(a, end, _TILE)
        ]
        return Tables(
            tiles=np.array(tiles, np.uint64),
            row=row,
            column=column,
            hop_start=np.cumsum([0, *map(len, hops)]),
            hop_row=row[targets],
            hop_column=column[targets],
            energy=Moments(n, NEIGHBOURS).evaluate(self.bits)
            @ np.r_[self.reservoir.potential, [self.reservoir.interaction] * (n - 1)],
            moved=np.concatenate(moved),
            dephasing=rates.dephasing,
            outflow=outflow,
            mask=mask,
            jump=jump,
            jump_row=row[source],
            jump_column=column[source],
        )

    def _initial_block(self, block: list[tuple[int, ...]]) -> np.ndarray:
        k = len(block[0])
        if len(self.sectors) > 1 and k != self.reservoir.n_particles:
            return np.zeros(len(block) ** 2)
        orbitals = self.reservoir.initial_orbitals()
        rows = orbitals[np.array(block)]
        minors = np.zeros((len(block), comb(orbitals.shape[1], k)))
        for index, chosen in enumerate(combinations(range(orbitals.shape[1]), k)):
            minors[:, index] = np.linalg.det(rows[:, :, chosen])
        return (minors @ minors.T).ravel()

    def _expansion(self, amplitude: float, n_driven: int) -> Expansion:
        reservoir, rates = self.reservoir, self.reservoir.rates
        n = reservoir.n_sites
        moved = max(min(k, n - k) for k in self.sectors)
        energies = one_body_energies(reservoir)
        frequency = (
            energies[n - moved :].sum()
            - energies[:moved].sum()
            + abs(reservoir.interaction) * moved
        )
        frequency += abs(reservoir.kappa) * amplitude * min(n_driven, 2 * moved)
        decay = rates.dephasing * moved + (n / reservoir.rates.t1 if len(self.sectors) > 1 else 0)
        return plan_expansion(frequency, decay, reservoir.hold, reservoir.n_nodes, _TOLERANCE)


@kernel
def _evolve(
    tables: Tables,
    start: np.ndarray,
    driven: np.ndarray,
    drive: np.ndarray,
    expansion: Expansion,
    stops: np.ndarray,
    links: np.ndarray,
    n_observables: int,
    lanes: Lanes,
) -> np.ndarray:
    """`links` lists the (state, observable) pairs in which the observable is 1."""
    n_states, size, width = len(tables.row), len(start), len(lanes)
    n_rows, n_terms = expansion.coefficients.shape
    out = np.empty((len(drive), len(stops), n_observables))
    newer, older, total = vectors(size, lanes), vectors(size, lanes), vectors(size, lanes)
    inputs, energies = vectors(drive.shape[2], lanes), vectors(n_states, lanes)
    diagonals = vectors(n_terms * n_states, lanes)
    populations, observed = vectors(n_states, lanes), vectors(n_observables, lanes)
    ending = expansion.coefficients[n_rows - 1]

    for first in range(0, len(drive), width):
        live = min(width, len(drive) - first)
        for element in range(size):
            store(total, element, splat(start[element], lanes))
        reading = 0
        for piece in range(stops[-1] // n_rows + 1):
            for channel in range(drive.shape[2]):
                for lane in range(live):
                    value = drive[first + lane, piece // expansion.pieces, channel]
                    inputs[channel * width + lane] = value
            for state in range(n_states):
                energy = splat(tables.energy[state], lanes)
                for channel in range(drive.shape[2]):
                    if driven[state, channel]:
                        energy += load(inputs, channel, lanes)
                store(energies, state, energy)

            newer, total = total, newer
            older[:] = 0.0
            total[:] = 0.0
            for order in range(n_terms):
                if order:
                    scale = (2.0 if order > 1 else 1.0) / expansion.frequency
                    _recur(tables, energies, newer, older, scale, expansion.shift, lanes)
                    newer, older = older, newer
                for state in range(n_states):
                    at = tables.row[state] + tables.column[state]
                    store(diagonals, order * n_states + state, load(newer, at, lanes))
                # Two terms at a time, which halves the passes over the total.
                if order % 2:
                    _accumulate(total, newer, ending[order], older, ending[order - 1], size, lanes)
                elif order == n_terms - 1:
                    _accumulate(total, newer, ending[order], older, 0.0, size, lanes)

            while reading < len(stops) and stops[reading] // n_rows == piece:
                populations[:] = 0.0
                for order in range(n_terms):
                    weight = splat(expansion.coefficients[stops[reading] % n_rows, order], lanes)
                    for state in range(n_states):
                        term = load(diagonals, order * n_states + state, lanes)
                        store(
                            populations, state, fma(weight, term, load(populations, state, lanes))
                        )
                observed[:] = 0.0
                for link in range(len(links)):
                    population, index = load(populations, links[link, 0], lanes), links[link, 1]
                    store(observed, index, load(observed, index, lanes) + population)
                for lane in range(live):
                    for index in range(n_observables):
                        out[first + lane, reading, index] = observed[index * width + lane]
                reading += 1
    return out


@kernel
def _accumulate(
    total: np.ndarray, x: np.ndarray, a: float, y: np.ndarray, b: float, size: int, lanes: Lanes
) -> None:
    """total += a·x + b·y."""
    for at in range(size):
        partial = fma(splat(a, lanes), load(x, at, lanes), load(total, at, lanes))
        store(total, at, fma(splat(b, lanes), load(y, at, lanes), partial))


@kernel
def _recur(
    tables: Tables,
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
    row, column, hop_start = tables.row, tables.column, tables.hop_start
    hop_row, hop_column = tables.hop_row, tables.hop_column
    jump, jump_row, jump_column = tables.jump, tables.jump_row, tables.jump_column
    every_site = (1 << jump.shape[1]) - 1 if len(jump) else 0
    factor = splat(scale, lanes)
    for tile in range(len(tables.tiles)):
        first_a, end_a, first_b, end_b = tables.tiles[tile]
        for a in range(first_a, end_a):
            row_a, column_a, energy_a = row[a], column[a], load(energies, a, lanes)
            shift_a = shift - tables.outflow[a]
            hops_a = range(index(hop_start[a]), index(hop_start[a + index(1)]))
            for b in range(max(a, first_b), end_b):
                row_b, column_b = row[b], column[b]
                at_ab, at_ba = row_a + column_b, row_b + column_a
                r_ab, r_ba = load(state, at_ab, lanes), load(state, at_ba, lanes)
                decay = tables.outflow[b] + tables.dephasing * tables.moved[index(at_ab)]
                kept = splat(shift_a - decay, lanes)
                gap = energy_a - load(energies, b, lanes)
                ab = kept * r_ab - gap * r_ba
                ba = fma(gap, r_ab, kept * r_ba)
                for hop in hops_a:
                    ab += load(state, row_b + hop_column[hop], lanes)
                    ba -= load(state, hop_row[hop] + column_b, lanes)
                for hop in range(index(hop_start[b]), index(hop_start[b + index(1)])):
                    ab -= load(state, hop_row[hop] + column_a, lanes)
                    ba += load(state, row_a + hop_column[hop], lanes)
                alike = every_site & ~(tables.mask[a] ^ tables.mask[b]) if every_site else 0
                while alike:
                    site = index(trailing_zeros(alike))
                    alike &= alike - 1
                    rate = splat(jump[a, site] * jump[b, site], lanes)
                    ab = fma(rate, load(state, jump_row[a, site] + jump_column[b, site], lanes), ab)
                    ba = fma(rate, load(state, jump_row[b, site] + jump_column[a, site], lanes), ba)
                ab = fma(factor, ab, load(out, at_ab, lanes))
                ba = fma(factor, ba, load(out, at_ba, lanes))
                store(out, at_ab, ab)
                store(out, at_ba, ba)

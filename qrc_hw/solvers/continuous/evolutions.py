"""The exact solvers, each from a feed to the means of its observables."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array

from qrc_hw.chebyshev import by_amplitude
from qrc_hw.circuits.orbitals import evolve_orbitals, orbital_evolver
from qrc_hw.model.dissipation import Flips, SiteRates
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import BitStrings, Moments, Observables, PauliSums, all_outcomes
from qrc_hw.model.operators import initial_amplitudes
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.solvers.continuous.density_blocks import DensityBlocks
from qrc_hw.solvers.continuous.full_matrix import FullMatrix
from qrc_hw.solvers.continuous.sectors import (
    Sectors,
    pauli_elements,
    reachable_sectors,
    with_numbers,
)
from qrc_hw.solvers.continuous.state_vector import AMPLITUDES_AT_ONCE, StateVector
from qrc_hw.solvers.gaussian.slater import (
    moment_sites,
    slater_moments,
    slater_probabilities,
)

_FEWEST_ORBITALS = 8  # that are evolved at once, to fill a vector
_READINGS_PER_CHUNK = 2**14
_NUMBERS_PER_CHUNK = 2**22
_NUMBERS_IN_CACHE = 2**19


class Evolution(ABC):
    """A solver that has been set up for one reservoir and its observables.

    Attributes:
        width: how many signals it advances at once.
        strings: the observables as Pauli sums, if they need more than the outcomes' probabilities.
    """

    width = 1

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        self.reservoir, self.observables = reservoir, observables
        pairs = observables.pairs
        self.moments = None if pairs is None else Moments(observables.n_sites, pairs)
        self.strings = None
        if isinstance(observables, PauliSums) and Trait.OTHER_BASIS in observables.traits:
            self.strings = observables

    @abstractmethod
    def solve(self, feed: Feed) -> np.ndarray:
        """The means, (n_signals, n_readings, n_observables). Threads may call it side by side."""

    def prepare(self, feed: Feed) -> None:  # noqa: B027
        """Do the work that all chunks of this feed share."""

    def repeated(self, like: Feed) -> Callable[[np.ndarray], np.ndarray]:
        """What solves signals like this feed's, which are as many and no larger, time and again."""
        self.prepare(like)
        return lambda signals: self.solve(Feed(signals, like.read_at))

    def signals_per_chunk(self, feed: Feed) -> int:
        """How many signals one call of `solve` should get at most."""
        numbers = self.numbers_per_reading()
        return min(_READINGS_PER_CHUNK, _NUMBERS_PER_CHUNK // numbers) // len(feed.read_at)

    def numbers_per_reading(self) -> int:
        """What `solve` holds for one reading of one signal."""
        return len(self.moments) if self.moments else 2**self.reservoir.n_sites

    def from_moments(self, feed: Feed, moments: np.ndarray) -> np.ndarray:
        """The means, from the moments before any loss and gain that waited until readout."""
        assert self.moments is not None
        if flips := self.reservoir.readout_flips(feed.readings):
            moments = self.moments.after_flips(moments, flips)
        return self.observables.from_moments(moments)

    def from_probabilities(self, feed: Feed, probabilities: np.ndarray) -> np.ndarray:
        """The means, from each outcome's probability before any loss and gain that waited."""
        if flips := self.reservoir.readout_flips(feed.readings):
            probabilities = flips.on_probabilities(probabilities)
        return self.observables.from_probabilities(probabilities)


class OrbitalMoments(Evolution):
    """The orbitals of a Slater state, and then Wick's theorem."""

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        assert self.moments is not None
        self._sites = moment_sites(reservoir.n_sites, self.moments.pairs)
        self._start = np.ascontiguousarray(reservoir.initial_orbitals(), complex)

    def numbers_per_reading(self) -> int:
        return 4 * super().numbers_per_reading() + 2 * _FEWEST_ORBITALS * self.reservoir.n_sites

    def signals_per_chunk(self, feed: Feed) -> int:
        return _NUMBERS_IN_CACHE // self.numbers_per_reading() // len(feed.read_at)

    def solve(self, feed: Feed) -> np.ndarray:
        if feed.past:
            return self.from_moments(feed, slater_moments([_orbitals(self, feed)], self._sites))
        # A few orbitals at a time, so that the working memory is not much more than the result.
        n_sites, n_orbitals = self._start.shape
        at_once = max(_FEWEST_ORBITALS, len(self._sites) // n_sites)
        groups = np.split(self._start, range(at_once, n_orbitals, at_once), axis=1)
        orbitals = (evolve_orbitals(self.reservoir, feed, group) for group in groups)
        return self.from_moments(feed, slater_moments(orbitals, self._sites))

    def repeated(self, like: Feed) -> Callable[[np.ndarray], np.ndarray]:
        evolve = orbital_evolver(self.reservoir, like, float(np.abs(like.signals).max()))
        start, turns = self._start[None], np.empty((len(like), 0, self.reservoir.n_sites), complex)
        return lambda signals: self.from_moments(
            like, slater_moments([evolve(start, signals, turns)], self._sites)
        )


class OrbitalOutcomes(Evolution):
    """The orbitals of a Slater state, and then the probability of each outcome."""

    def solve(self, feed: Feed) -> np.ndarray:
        orbitals = _orbitals(self, feed)
        means = np.empty((*orbitals.shape[:2], len(self.observables)))
        at_once = max(1, _NUMBERS_PER_CHUNK // 2**self.reservoir.n_sites)
        for start in range(0, len(feed.read_at), at_once):
            some = slice(start, start + at_once)
            part = replace(feed, read_at=feed.read_at[some])
            means[:, some] = self.from_probabilities(part, slater_probabilities(orbitals[:, some]))
        return means


def _orbitals(evolution: Evolution, feed: Feed) -> np.ndarray:
    """All the orbitals at each reading."""
    reservoir, kept = evolution.reservoir, feed.past.states(evolution) if feed.past else None
    found = evolve_orbitals(reservoir, feed, reservoir.initial_orbitals() if kept is None else kept)
    if feed.past:
        feed.past.keep(evolution, found[:, -1].copy())
    return found


class ReducedMatrices(Evolution):
    """The one-body density matrix and, if pairs are asked for, the two-body one.

    For free fermions, each obeys the equation of so many particles. Uneven loss and gain keep that
    true of the moments about the steady occupation, which they only damp.
    """

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        assert self.moments is not None
        n, rates = reservoir.n_sites, reservoir.site_rates
        self.steady, damping = 0.0, np.zeros(n)
        if Trait.UNEVEN_LOSS in reservoir.traits:
            self.steady = reservoir.rates.on_site(0).excited_population
            damping = rates.loss + rates.gain
        orbitals = reservoir.initial_orbitals()
        one_body = orbitals @ orbitals.conj().T - self.steady * np.eye(n)
        columns = {1: slice(n), 2: slice(n, None)} if len(self.moments) > n else {1: slice(n)}
        self.parts = []
        for n_bodies, wanted in columns.items():
            sector = with_numbers(reservoir, range(n_bodies, n_bodies + 1))
            decay = SiteRates(rates.dephasing, damping, np.zeros(n))
            blocks = DensityBlocks(reservoir, sector, decay)
            start = blocks.start_from([_minors(one_body, sector.bits)])
            diagonal = np.arange(len(sector.bits))
            counted = self.moments.evaluate(sector.bits)[:, wanted]
            self.parts.append((blocks, start, blocks.sums(diagonal, diagonal, counted)))
        self.width = min(blocks.layout.together() for blocks, _, _ in self.parts)

    def prepare(self, feed: Feed) -> None:
        for blocks, _, _ in self.parts:
            blocks.prepare(feed.n_channels)

    def solve(self, feed: Feed) -> np.ndarray:
        assert self.moments is not None
        parts = [blocks.evolve(start, feed, sums) for blocks, start, sums in self.parts]
        moments = np.concatenate(parts, axis=-1)
        if self.steady:  # this adds it to each occupation
            shift = np.array([self.steady])
            moments = self.moments.after_flips(moments, Flips(shift, -shift))
        return self.from_moments(feed, moments)


class Amplitudes(Evolution):
    """The state vector of a closed system."""

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        self.vector = StateVector(reservoir)
        self.width = self.vector.width

    def prepare(self, feed: Feed) -> None:
        self.vector.prepare(feed.n_channels)

    def numbers_per_reading(self) -> int:
        return len(self.observables)

    def signals_per_chunk(self, feed: Feed) -> int:
        return min(super().signals_per_chunk(feed), AMPLITUDES_AT_ONCE // len(self.vector.states))

    def solve(self, feed: Feed) -> np.ndarray:
        means = np.empty((len(feed), len(feed.read_at), len(self.observables)))
        for amplitude, rows in by_amplitude(feed.signals):
            found = [self._means(states) for states in self.vector.evolve(feed[rows], amplitude)]
            means[rows] = np.concatenate(found, axis=1)
        return means

    def _means(self, states: np.ndarray) -> np.ndarray:
        if self.strings:
            return self.strings.summed(self.vector.pauli_means(self.strings.labels, states))
        return self.observables.from_populations(states.real**2 + states.imag**2, self.vector.bits)


class AllBlocks(Evolution):
    """The density matrix's blocks of equal particle number, or all of it if H mixes those."""

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        sectors = self.sectors()
        self.bits, start = sectors.bits, initial_amplitudes(reservoir, sectors.bits)
        starts = [start[:, block].T @ start[:, block].conj() for block in sectors.blocks]
        self.blocks = DensityBlocks(reservoir, sectors, self.rates())
        self.start = self.blocks.start_from(starts)
        self.sums = self.blocks.sums(*_watched(self, self.bits))
        self.width = self.blocks.layout.together()

    def sectors(self) -> Sectors:
        """The states that can be reached."""
        return reachable_sectors(self.reservoir)

    def rates(self) -> SiteRates:
        """The rates that act as the state evolves."""
        return self.reservoir.site_rates

    def prepare(self, feed: Feed) -> None:
        self.blocks.prepare(feed.n_channels)

    def numbers_per_reading(self) -> int:
        return max(self.sums.n_sums, len(self.observables))

    def solve(self, feed: Feed) -> np.ndarray:
        return _means_from(self, self.bits, self.blocks.evolve(self.start, feed, self.sums))


class OneBlock(AllBlocks):
    """The block of the density matrix that has the initial number of particles."""

    def sectors(self) -> Sectors:
        number = self.reservoir.n_particles
        return with_numbers(self.reservoir, range(number, number + 1))

    def rates(self) -> SiteRates:
        rates = self.reservoir.site_rates
        return SiteRates(rates.dephasing, 0 * rates.loss, 0 * rates.gain)

    def numbers_per_reading(self) -> int:
        if Trait.READOUT_LOSS in self.reservoir.traits:
            return Evolution.numbers_per_reading(self)
        return super().numbers_per_reading()

    def solve(self, feed: Feed) -> np.ndarray:
        if Trait.READOUT_LOSS not in self.reservoir.traits:
            return super().solve(feed)
        sums = self.blocks.evolve(self.start, feed, self.sums)
        if self.moments:
            return self.from_moments(feed, sums)
        outcomes = BitStrings(self.reservoir.n_sites).from_populations(sums, self.bits)
        return self.from_probabilities(feed, outcomes)


class ScrambledMatrix(Evolution):
    """The whole density matrix, under a dense Hamiltonian."""

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        self.bits = all_outcomes(reservoir.n_sites)
        self.matrix = FullMatrix(reservoir, *_watched(self, self.bits))

    def prepare(self, feed: Feed) -> None:
        self.matrix.prepare(feed)

    def signals_per_chunk(self, feed: Feed) -> int:
        return 1

    def solve(self, feed: Feed) -> np.ndarray:
        return _means_from(self, self.bits, self.matrix.evolve(feed))


def _watched(evolution: Evolution, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray, csr_array]:
    """The rows and columns of the elements that are needed, and their weights in some sums."""
    if evolution.strings:
        return pauli_elements(evolution.strings.labels, bits)
    diagonal = np.arange(len(bits))
    if evolution.moments:
        return diagonal, diagonal, csr_array(evolution.moments.evaluate(bits))
    return diagonal, diagonal, eye_array(len(bits), format="csr")


def _means_from(evolution: Evolution, bits: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The observables, from the sums that `_watched` asked for."""
    if evolution.strings:
        return evolution.strings.summed(np.moveaxis(sums, -1, 0))
    if evolution.moments:
        return evolution.observables.from_moments(sums)
    return evolution.observables.from_populations(sums, bits)


def _minors(matrix: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """The matrix's minors between the sites of any two states of one or of two particles."""
    sites = np.nonzero(bits)[1].reshape(len(bits), -1).T
    if len(sites) == 1:
        return matrix[np.ix_(sites[0], sites[0])]
    a, b = sites
    return matrix[np.ix_(a, a)] * matrix[np.ix_(b, b)] - matrix[np.ix_(a, b)] * matrix[np.ix_(b, a)]


def summing(targets: np.ndarray) -> csr_array:
    """The weights that add each element to its target."""
    return csr_array((np.ones(len(targets)), (np.arange(len(targets)), targets)))

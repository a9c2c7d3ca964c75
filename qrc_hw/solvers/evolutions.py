"""The exact solvers, each from a feed to the means of its observables."""

from abc import ABC, abstractmethod

import numpy as np

from qrc_hw.circuits.orbitals import evolve_orbitals
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Moments, Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.solvers.full_matrix import FullMatrix
from qrc_hw.solvers.number_blocks import NumberBlocks, block_elements
from qrc_hw.solvers.slater import slater_moments, slater_probabilities

_WIDTH = 16  # the widest vectors spread the cost of the index tables best
_WIDE_ELEMENTS = 250_000  # larger states take one signal at a time, to spare memory
_READINGS_PER_CHUNK = 2**14
_NUMBERS_PER_CHUNK = 2**22


class Evolution(ABC):
    """A solver that has been set up for one reservoir and its observables.

    Attributes:
        width: how many signals it advances at once.
    """

    width = 1

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        self.reservoir, self.observables = reservoir, observables
        pairs = observables.pairs
        self.moments = None if pairs is None else Moments(reservoir.n_sites, pairs)

    @abstractmethod
    def solve(self, feed: Feed) -> np.ndarray:
        """The means, (n_signals, n_readings, n_observables). Threads may call it side by side."""

    def prepare(self, feed: Feed) -> None:  # noqa: B027
        """Do the work that all chunks of this feed share."""

    def signals_per_chunk(self, feed: Feed) -> int:
        """How many signals one call of `solve` should get at most."""
        numbers = len(self.moments) if self.moments else 2**self.reservoir.n_sites
        return min(_READINGS_PER_CHUNK, _NUMBERS_PER_CHUNK // numbers) // len(feed.read_at)

    def from_moments(self, feed: Feed, moments: np.ndarray) -> np.ndarray:
        """The means, once any loss and gain that waited until readout have acted."""
        assert self.moments is not None
        if flips := self.reservoir.readout_flips(feed.read_at):
            moments = self.moments.after_flips(moments, flips)
        return self.observables.from_moments(moments)

    def from_probabilities(self, feed: Feed, probabilities: np.ndarray) -> np.ndarray:
        """The same, from the probability of each outcome."""
        if flips := self.reservoir.readout_flips(feed.read_at):
            probabilities = flips.on_probabilities(probabilities)
        return self.observables.from_probabilities(probabilities)


class OrbitalMoments(Evolution):
    """The orbitals of a Slater state, and then Wick's theorem."""

    width = 8

    def solve(self, feed: Feed) -> np.ndarray:
        assert self.moments is not None
        # One orbital at a time, so that the working memory is no larger than the result.
        starts = self.reservoir.initial_orbitals().T
        orbitals = (evolve_orbitals(self.reservoir, feed, one[:, None])[..., 0] for one in starts)
        return self.from_moments(feed, slater_moments(orbitals, self.moments.pairs))


class OrbitalOutcomes(Evolution):
    """The orbitals of a Slater state, and then the probability of each outcome."""

    def solve(self, feed: Feed) -> np.ndarray:
        orbitals = evolve_orbitals(self.reservoir, feed, self.reservoir.initial_orbitals())
        means = np.empty((*orbitals.shape[:2], len(self.observables)))
        at_once = max(1, _NUMBERS_PER_CHUNK // 2**self.reservoir.n_sites)
        for start in range(0, len(feed.read_at), at_once):
            some = slice(start, start + at_once)
            part = Feed(feed.signals, feed.read_at[some])
            means[:, some] = self.from_probabilities(part, slater_probabilities(orbitals[:, some]))
        return means


class ReducedMatrices(Evolution):
    """The one-body density matrix and, if pairs are asked for, the two-body one."""

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        assert self.moments is not None
        n = reservoir.n_sites
        columns = {1: slice(n), 2: slice(n, None)} if len(self.moments) > n else {1: slice(n)}
        self.width = _width(block_elements(n, range(len(columns), len(columns) + 1)))
        self.parts = []
        for n_bodies, wanted in columns.items():
            blocks = NumberBlocks(reservoir, range(n_bodies, n_bodies + 1))
            self.parts.append((blocks, self.moments.evaluate(blocks.bits)[:, wanted]))

    def solve(self, feed: Feed) -> np.ndarray:
        parts = [blocks.evolve(feed, counted, self.width) for blocks, counted in self.parts]
        return self.from_moments(feed, np.concatenate(parts, axis=-1))


class AllBlocks(Evolution):
    """The density matrix's blocks of equal particle number."""

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        self.blocks = NumberBlocks(reservoir, self.sectors())
        self.width = _width(block_elements(reservoir.n_sites, self.sectors()))

    def sectors(self) -> range:
        """The particle numbers that the state reaches."""
        return range(self.reservoir.n_sites + 1)

    def solve(self, feed: Feed) -> np.ndarray:
        bits, n_sites = self.blocks.bits, self.reservoir.n_sites
        if self.moments:
            counted = self.moments.evaluate(bits)
            return self.from_moments(feed, self.blocks.evolve(feed, counted, self.width))
        populations = self.blocks.evolve(feed, np.eye(len(bits), dtype=bool), self.width)
        probabilities = np.zeros((*populations.shape[:2], 2**n_sites))
        probabilities[..., bits @ (1 << np.arange(n_sites))] = populations
        return self.from_probabilities(feed, probabilities)


class OneBlock(AllBlocks):
    """The block of the density matrix that has the initial number of particles."""

    def sectors(self) -> range:
        return range(self.reservoir.n_particles, self.reservoir.n_particles + 1)


class WholeMatrix(Evolution):
    """The whole density matrix."""

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        self.matrix = FullMatrix(reservoir)

    def prepare(self, feed: Feed) -> None:
        self.matrix.prepare(feed)

    def signals_per_chunk(self, feed: Feed) -> int:
        return 1

    def solve(self, feed: Feed) -> np.ndarray:
        return self.observables.from_probabilities(self.matrix.evolve(feed))


def _width(n_elements: int) -> int:
    return _WIDTH if n_elements <= _WIDE_ELEMENTS else 1

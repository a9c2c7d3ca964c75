"""A closed system's amplitudes, under Pauli strings that are applied without a stored matrix."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from qrc_hw.chebyshev import plan_expansion
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import bits_of
from qrc_hw.model.operators import initial_amplitudes, pauli_operators
from qrc_hw.model.paulis import bit_masks
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.simd import lanes_of
from qrc_hw.solvers.continuous import vector_kernel
from qrc_hw.solvers.continuous.vector_kernel import Basis, Terms

_TOLERANCE = 1e-13  # per step; in a closed system nothing damps the errors that add up
_WIDTH, _WIDE_STATES = 8, 2**19  # larger states take one signal at a time, to spare memory
_MOST_AT_ALL_NODES = 2**17  # amplitudes; with more, each node gets a series of its own
AMPLITUDES_AT_ONCE = 2**20


def vector_bytes(n_sites: int, n_states: int) -> int:
    """The memory for so many states among those of so many sites."""
    return 16 * 2**n_sites + n_states * (100 + 3 * n_sites + 100 * vector_width(n_sites, n_states))


def vector_width(n_sites: int, n_states: int) -> int:
    """How many signals of a batch advance at once."""
    return 1 if n_states > _WIDE_STATES or _fill_lanes(n_sites, n_states) else _WIDTH


def _fill_lanes(n_sites: int, n_states: int) -> bool:
    return n_states == 2**n_sites >= _WIDTH


class StateVector:
    """The amplitudes of all 2^N states, or of those with the initial number of particles."""

    def __init__(self, reservoir: Reservoir) -> None:
        self.reservoir, self.states = reservoir, np.arange(2**reservoir.n_sites)
        if reservoir.conserves_number:
            self.states = self.states[np.bitwise_count(self.states) == reservoir.n_particles]
        position, n_states = np.full(2**reservoir.n_sites, -1, np.int32), len(self.states)
        position[self.states] = np.arange(n_states)
        self._basis = Basis(self.states, position, _fill_lanes(reservoir.n_sites, n_states))
        self.width = vector_width(reservoir.n_sites, n_states)
        self.bits = bits_of(self.states, reservoir.n_sites)
        (self.start,) = initial_amplitudes(reservoir, self.bits)
        self._n_channels = 0

    def prepare(self, n_channels: int) -> None:
        """Build the tables for so many channels. Call it before `evolve`, from one thread."""
        if n_channels == self._n_channels:
            return
        self._n_channels = n_channels
        energy, strings = np.zeros((1 + n_channels, len(self.states))), []
        self._reach = np.zeros(len(energy))  # of each source's energies, on either side of zero
        for source, terms in enumerate(pauli_operators(self.reservoir, n_channels)):
            for weight, flips, signs, phase in zip(terms.values(), *bit_masks(terms), strict=True):
                if flips:
                    strings.append(((flips, source), signs, weight * phase))
                    self._reach[source] += abs(weight)
                else:
                    energy[source] += np.where(
                        np.bitwise_count(self.states & signs) % 2, -weight, weight
                    )
        energy -= (energy.min(axis=1) + energy.max(axis=1))[:, None] / 2
        self._reach += energy.max(axis=1)
        strings.sort(key=lambda string: string[0])
        groups = {key: len(list(own)) for key, own in groupby(string[0] for string in strings)}
        signed = np.array([string[1] for string in strings], np.int64)
        weights = np.array([string[2] for string in strings], complex)
        by_lane = weights[:, None] * (-1.0) ** np.bitwise_count(signed[:, None] & np.arange(_WIDTH))
        self._terms = Terms(
            np.array([flips for flips, _ in groups], np.int64),
            np.array([source for _, source in groups], np.uint64),
            np.cumsum([0, *groups.values()], dtype=np.uint64),
            signed,
            by_lane.real.copy(),
            by_lane.imag.copy(),
            energy,
        )

    def evolve(self, feed: Feed, amplitude: float) -> Iterator[np.ndarray]:
        """The states (n_signals, some readings, n_states), for signals of at most this size."""
        hold, n_nodes = self.reservoir.hold, self.reservoir.n_nodes
        frequency = self._reach[0] + amplitude * self._reach[1:].sum()
        per_node = 1 if n_nodes * len(self.states) > _MOST_AT_ALL_NODES else 0
        expansion = plan_expansion(frequency, 0.0, hold, n_nodes, _TOLERANCE, per_node)
        stops, n_rows = expansion.stops(feed.read_at, n_nodes), len(expansion.coefficients)
        kept = feed.past.states(self) if feed.past else None
        state = np.tile(self.start.astype(complex), (len(feed), 1)) if kept is None else kept
        together, done = self.width if len(feed) > 1 else 1, 0
        # Where the stops of each piece begin, since a call has to end with a piece.
        firsts = np.flatnonzero(np.diff(stops // n_rows, prepend=-1))
        at_once = max(1, AMPLITUDES_AT_ONCE // (state.size * n_rows))
        for some in np.split(stops, firsts[at_once::at_once]):
            yield vector_kernel.evolve(
                self._terms,
                self._basis,
                state,
                feed.signals,
                expansion,
                done,
                some,
                together,
                lanes_of(_WIDTH),
            )
            done = some[-1] // n_rows + 1
        if feed.past:
            feed.past.keep(self, state)

    def pauli_means(self, labels: Sequence[str], amplitudes: np.ndarray) -> np.ndarray:
        """(n_labels, …), from amplitudes (…, n_states)."""
        rows = amplitudes.reshape(-1, len(self.states))
        means = vector_kernel.pauli_means(*bit_masks(labels), self._basis, rows)
        return means.reshape(len(labels), *amplitudes.shape[:-1])

"""A closed system's amplitudes, under Pauli strings that are applied without a stored matrix."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from qrc_hw.chebyshev import Expansion, plan_expansion
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import bits_of
from qrc_hw.model.operators import initial_amplitudes, pauli_operators
from qrc_hw.model.paulis import bit_masks
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.simd import Lanes, count_ones, fma, kernel, lanes_of, load, splat, store, vectors

_TOLERANCE = 1e-13  # per step; in a closed system nothing damps the errors that add up
_WIDTH, _WIDE_STATES = 8, 2**19  # larger states take one signal at a time, to spare memory
AMPLITUDES_AT_ONCE = 2**20


class _Terms(NamedTuple):
    """The strings off the diagonal, in groups that flip the same bits and have the same source.

    A source is 0 for the undriven H, or else the channel, counted from 1.
    """

    flipped: np.ndarray  # of each group
    source: np.ndarray
    start: np.ndarray  # where each group starts among the strings, and where the last one ends
    signed: np.ndarray  # of each string
    weight: np.ndarray
    energy: np.ndarray  # [source, state]: the diagonal, centred on zero


def vector_bytes(n_sites: int, n_states: int) -> int:
    """The memory for so many states among those of so many sites."""
    return 16 * 2**n_sites + n_states * (100 + 3 * n_sites + 100 * vector_width(n_states))


def vector_width(n_states: int) -> int:
    """How many signals advance at once."""
    return _WIDTH if n_states <= _WIDE_STATES else 1


class StateVector:
    """The amplitudes of all 2^N states, or of those with the initial number of particles."""

    def __init__(self, reservoir: Reservoir) -> None:
        self.reservoir, self.states = reservoir, np.arange(2**reservoir.n_sites)
        if reservoir.conserves_number:
            self.states = self.states[np.bitwise_count(self.states) == reservoir.n_particles]
        self.position = np.full(2**reservoir.n_sites, -1, np.int32)
        self.position[self.states] = np.arange(len(self.states))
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
        self._terms = _Terms(
            np.array([flips for flips, _ in groups], np.int64),
            np.array([source for _, source in groups], np.int64),
            np.cumsum([0, *groups.values()]),
            np.array([string[1] for string in strings], np.int64),
            np.array([string[2] for string in strings], complex),
            energy,
        )

    def evolve(self, feed: Feed, amplitude: float) -> Iterator[np.ndarray]:
        """The states (n_signals, some readings, n_states), for signals of at most this size."""
        reservoir, lanes = self.reservoir, lanes_of(vector_width(len(self.states)))
        frequency = self._reach[0] + amplitude * self._reach[1:].sum()
        expansion = plan_expansion(frequency, 0.0, reservoir.hold, reservoir.n_nodes, _TOLERANCE, 1)
        stops = expansion.stops(feed.read_at, reservoir.n_nodes)
        kept = feed.past.states(self) if feed.past else None
        state, done = np.tile(self.start, (len(feed), 1)) if kept is None else kept, 0
        at_once = max(1, AMPLITUDES_AT_ONCE // state.size)
        for first in range(0, len(stops), at_once):
            some = stops[first : first + at_once]
            found = _evolve(
                self._terms,
                self.states,
                self.position,
                state,
                feed.signals,
                expansion,
                done,
                some,
                lanes,
            )
            state, done = found[:, -1].copy(), some[-1] + 1
            yield found
        if feed.past:
            feed.past.keep(self, state)

    def pauli_means(self, labels: Sequence[str], amplitudes: np.ndarray) -> np.ndarray:
        """(n_labels, …), from amplitudes (…, n_states)."""
        rows = amplitudes.reshape(-1, len(self.states))
        means = _pauli_means(*bit_masks(labels), self.states, self.position, rows)
        return means.reshape(len(labels), *amplitudes.shape[:-1])


@kernel
def _evolve(
    terms: _Terms,
    states: np.ndarray,
    position: np.ndarray,
    start: np.ndarray,
    signals: np.ndarray,
    expansion: Expansion,
    done: int,
    stops: np.ndarray,
    lanes: Lanes,
) -> np.ndarray:
    """Go on from `start`, after so many pieces. A state's real part comes before its imaginary."""
    size, width, weights = 2 * len(states), len(lanes), expansion.coefficients[0]
    out = np.empty((len(signals), len(stops), len(states)), np.complex128)
    newer, older, total = vectors(size, lanes), vectors(size, lanes), vectors(size, lanes)
    inputs = vectors(len(terms.energy), lanes)
    store(inputs, 0, splat(1.0, lanes))
    for first in range(0, len(signals), width):
        live, reading = min(width, len(signals) - first), 0
        for lane in range(live):
            for state, value in enumerate(start[first + lane]):
                at = 2 * state * width + lane
                total[at], total[at + width] = value.real, value.imag
        for piece in range(done, stops[-1] + 1):
            for channel in range(signals.shape[2]):
                for lane in range(live):
                    value = signals[first + lane, piece // expansion.pieces, channel]
                    inputs[(channel + 1) * width + lane] = value
            for at in range(size):
                store(newer, at, load(total, at, lanes))
                store(older, at, splat(0.0, lanes))
                store(total, at, splat(weights[0], lanes) * load(total, at, lanes))
            for order in range(1, len(weights)):
                scale = (2.0 if order > 1 else 1.0) / expansion.frequency
                _recur(terms, states, position, inputs, newer, older, scale, lanes)
                newer, older = older, newer
                weight = splat(weights[order], lanes)
                for at in range(size):
                    store(total, at, fma(weight, load(newer, at, lanes), load(total, at, lanes)))
            if piece == stops[reading]:
                for lane in range(live):
                    for state in range(len(states)):
                        at = 2 * state * width + lane
                        out[first + lane, reading, state] = complex(total[at], total[at + width])
                reading += 1
    return out


@kernel
def _recur(
    terms: _Terms,
    states: np.ndarray,
    position: np.ndarray,
    inputs: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
    scale: float,
    lanes: Lanes,
) -> None:
    """out += −i·scale·H·state."""
    index = np.uint64  # which spares Numba's test for negative indices
    flipped, source, start, signed, weight, energy = terms
    factor = splat(scale, lanes)
    for a, bits in enumerate(states):
        level = splat(0.0, lanes)
        for each in range(len(energy)):
            level = fma(splat(energy[each, a], lanes), load(inputs, each, lanes), level)
        x, y = level * load(state, 2 * a, lanes), level * load(state, 2 * a + 1, lanes)
        for group in range(len(flipped)):
            partner = position[index(bits ^ flipped[group])]
            if partner < 0:
                continue
            element = 0j
            for term in range(index(start[group]), index(start[group + 1])):
                element += -weight[term] if count_ones(bits & signed[term]) & 1 else weight[term]
            u, v = load(state, 2 * partner, lanes), load(state, 2 * partner + 1, lanes)
            if source[group]:
                level = load(inputs, source[group], lanes)
                u, v = level * u, level * v
            real, imaginary = splat(element.real, lanes), splat(element.imag, lanes)
            x += real * u - imaginary * v
            y += fma(real, v, imaginary * u)
        store(out, 2 * a, fma(factor, y, load(out, 2 * a, lanes)))
        store(out, 2 * a + 1, load(out, 2 * a + 1, lanes) - factor * x)


@kernel
def _pauli_means(
    flipped: np.ndarray,
    signed: np.ndarray,
    phases: np.ndarray,
    states: np.ndarray,
    position: np.ndarray,
    amplitudes: np.ndarray,
) -> np.ndarray:
    means = np.empty((len(flipped), len(amplitudes)))
    for row, vector in enumerate(amplitudes):
        for string in range(len(flipped)):
            total = 0j
            for a, bits in enumerate(states):
                partner = position[bits ^ flipped[string]]
                if partner >= 0:
                    product = np.conj(vector[a]) * vector[partner]
                    total += -product if count_ones(bits & signed[string]) & 1 else product
            means[string, row] = (phases[string] * total).real
    return means

"""Where a forecast's features come from: sliding windows, stretches or an echo state network."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from qrc_hw.learning.features import BATCH_NUMBERS
from qrc_hw.model.feed import Feed

# Of the echo state network.
MOST_UNITS = 2000
_RADII, _INPUT_SCALES = (0.7, 0.95), (0.1, 0.5, 2.0)
_LINKS = 10  # into each unit
_BIAS = 0.2


def window_feeds(
    series: np.ndarray, starts: np.ndarray, length: int, read_at: np.ndarray, n_observables: int
) -> Iterator[Feed]:
    """The sliding windows that begin at these steps, in batches of a bounded size."""
    size = max(1, BATCH_NUMBERS // (length + 2 * n_observables * len(read_at)))
    for first in range(0, len(starts), size):
        yield Feed(
            sliding_window_view(series, length)[starts[first : first + size], :, None], read_at
        )


@dataclass(frozen=True)
class Stretches:
    """A long series as stretches, each of which is one circuit of a reservoir with resets.

    Each is read for at most `length` steps, after a `washout` that overlaps the one before.

    Attributes:
        settling: steps without input that come before the washout.
        n_nodes: the readings of one step.
    """

    length: int
    washout: int
    settling: int = 0
    n_nodes: int = 1

    def spans(self, inputs: np.ndarray) -> list[range]:
        """The steps that each stretch reads. No stretch reaches over a gap, which is NaN."""
        edges = np.flatnonzero(np.diff(np.r_[True, np.isnan(inputs), True])).reshape(-1, 2)
        return [
            range(first, min(first + self.length, end))
            for begin, end in edges.tolist()
            for first in range(begin + self.washout, end, self.length)
        ]

    def feeds(self, inputs: np.ndarray, n_observables: int) -> Iterator[Feed]:
        """The stretches of these inputs in order of time, in batches of a bounded size."""
        for length, same in groupby(self.spans(inputs), len):
            readings = (self.settling + self.washout) * self.n_nodes + np.arange(
                length * self.n_nodes
            )
            spans, size = list(same), max(1, BATCH_NUMBERS // (2 * n_observables * len(readings)))
            for first in range(0, len(spans), size):
                rows = [
                    inputs[s.start - self.washout : s.stop] for s in spans[first : first + size]
                ]
                signals = np.pad(rows, [(0, 0), (self.settling, 0)])[..., None]
                yield Feed(signals, readings)

    def joined(self, inputs: np.ndarray, values: Iterable[np.ndarray]) -> np.ndarray:
        """The readings of `feeds` as a row for each step, with NaN for a step that has none."""
        rows = np.concatenate([each.reshape(-1, self.n_nodes * each.shape[-1]) for each in values])
        readings = np.full((len(inputs), rows.shape[1]), np.nan)
        readings[np.concatenate(self.spans(inputs))] = rows
        return readings


def echo_states(inputs: np.ndarray, n_units: int, seed: int) -> Iterator[np.ndarray]:
    """The states (n_steps, n_units) of an echo state network, for each of a few settings.

    The network is x ← tanh(W·x + w·input + b), and serves as a classical baseline.

    The settings are the spectral radius of W and the size of w. A gap counts as an input of 0.
    """
    rng = np.random.default_rng(seed)
    links = rng.standard_normal((n_units, n_units))
    links *= rng.random(links.shape).argsort(axis=1) < _LINKS
    links /= np.abs(np.linalg.eigvals(links)).max()
    weights, bias = rng.uniform(-1, 1, n_units), rng.uniform(-_BIAS, _BIAS, n_units)
    for radius, size in product(_RADII, _INPUT_SCALES):
        matrix = csr_array(radius * links)
        states = np.outer(np.nan_to_num(inputs), size * weights) + bias
        state = np.zeros(n_units)
        for row in states:
            row[:] = state = np.tanh(row + matrix @ state)
        yield states

"""Windows at every position of a series that may have gaps."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qrc_hw.engines.base import Engine
from qrc_hw.learning.features import BATCH_NUMBERS
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir


def window_feeds(
    series: np.ndarray, starts: np.ndarray, length: int, read_at: np.ndarray, n_sites: int
) -> Iterator[Feed]:
    size = max(1, BATCH_NUMBERS // (length + 4 * n_sites * len(read_at)))
    for first in range(0, len(starts), size):
        yield Feed(
            sliding_window_view(series, length)[starts[first : first + size], :, None], read_at
        )


def ending_window_features(
    reservoir: Reservoir,
    engine: Engine,
    series: np.ndarray,
    steps: np.ndarray,
    lengths: Sequence[int],
) -> np.ndarray:
    """For each step, the observables after each window that ends with it."""
    feeds = (
        feed
        for n in lengths
        for feed in window_feeds(
            series, steps - n + 1, n, np.array([n * reservoir.n_nodes - 1]), reservoir.n_sites
        )
    )
    readings = np.concatenate([trace.values[:, 0] for trace in engine.stream(reservoir, feeds)])
    return np.hstack(np.split(readings, len(lengths)))

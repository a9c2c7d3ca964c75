"""Windows at every position of a series that may have gaps."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qrc_hw.learning.features import BATCH_NUMBERS
from qrc_hw.model.feed import Feed


def window_feeds(
    series: np.ndarray, starts: np.ndarray, length: int, read_at: np.ndarray, n_observables: int
) -> Iterator[Feed]:
    """The windows that begin at these steps, in batches of a bounded size."""
    size = max(1, BATCH_NUMBERS // (length + 2 * n_observables * len(read_at)))
    for first in range(0, len(starts), size):
        yield Feed(
            sliding_window_view(series, length)[starts[first : first + size], :, None], read_at
        )

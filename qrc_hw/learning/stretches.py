"""A long series as stretches, each of which is one circuit of a reservoir with resets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from qrc_hw.learning.features import BATCH_NUMBERS
from qrc_hw.model.feed import Feed


@dataclass(frozen=True)
class Stretches:
    """A long series as stretches, each of which is one circuit of a reservoir with resets.

    Each is read for at most `length` steps, after a `washout` that overlaps the one before.

    Attributes:
        settling: steps without input that come before the washout.
    """

    length: int
    washout: int
    settling: int = 0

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
            spans, size = list(same), max(1, BATCH_NUMBERS // (2 * n_observables * length))
            for first in range(0, len(spans), size):
                rows = [
                    inputs[s.start - self.washout : s.stop] for s in spans[first : first + size]
                ]
                signals = np.pad(rows, [(0, 0), (self.settling, 0)])[..., None]
                yield Feed(signals, self.settling + self.washout + np.arange(length))

    def joined(self, inputs: np.ndarray, values: Iterable[np.ndarray]) -> np.ndarray:
        """The readings of `feeds` as a row for each step, with NaN for a step that has none."""
        rows = np.concatenate([each.reshape(-1, each.shape[-1]) for each in values])
        readings = np.full((len(inputs), rows.shape[1]), np.nan)
        readings[np.concatenate(self.spans(inputs))] = rows
        return readings

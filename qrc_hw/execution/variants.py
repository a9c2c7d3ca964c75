"""The variants of a model's circuits that some observables take, and how their shots combine."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qrc_hw.execution.estimation import Averaging, measured_parts
from qrc_hw.execution.extrapolation import extrapolated, variance_of_sum
from qrc_hw.execution.mitigation import Change, mitigator_named
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.reservoir import Reservoir

LOST_SIGNAL = "no signal is left in the folded circuits"
_FEWEST_TO_SCATTER = 6  # copies; the scatter of fewer says too little


@dataclass(frozen=True, eq=False)
class Variants:
    """Each basis is run with each change, in some copies.

    The copies and changes of one gain are averaged, the gains are extrapolated if there are
    several, and the bases add up.

    Attributes:
        parts: the part of the observables that each basis gives.
    """

    reservoir: Reservoir
    mitigation: str
    parts: Mapping[str, Observables]
    changes: tuple[Change, ...]
    n_copies: int

    @classmethod
    def of(
        cls,
        reservoir: Reservoir,
        observables: Observables,
        mitigation: str,
        shots: int | None,
        measured_for: str = "none",
    ) -> Self:
        """The variants for these observables. Raises InputError for an unknown mitigation.

        Args:
            measured_for: the mitigation that saved shots were taken for. Of its variants, any
                other mitigation takes those with the device's own noise.
        """
        wanted, measured = mitigator_named(mitigation), mitigator_named(measured_for)
        run = wanted if wanted.extrapolates else measured
        changes = tuple(each for each in run.changes if wanted.extrapolates or each.gain == 1)
        parts = measured_parts(reservoir, observables)
        return cls(reservoir, mitigation, parts, changes, run.n_copies(shots))

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """The basis of each variant, and the name of its change."""
        return ((basis, each.name) for basis in self.parts for each in self.changes)

    def __len__(self) -> int:
        return len(self.parts) * len(self.changes)

    def feeds(self, feeds: Iterable[Feed]) -> Iterator[Feed]:
        """Each feed with its copies, once for each variant."""
        copied = (feed.copied(self.n_copies) for feed in feeds)
        return (replace(feed, basis=b, change=c) for feed in copied for b, c in self)

    def combined(self, estimates: Sequence[np.ndarray], read_at: np.ndarray) -> np.ndarray:
        """One feed's values, error bars and variances, from those of each variant in turn."""
        n = len(self.changes)
        total, *others = (
            self._of_basis(basis, estimates[n * index : n * (index + 1)], read_at)
            for index, basis in enumerate(self.parts)
        )
        for values, stderr, variance, *_ in others:  # any leakage is the same in every basis
            total[:3] = total[0] + values, np.hypot(total[1], stderr), total[2] + variance
        return total

    def _of_basis(
        self, basis: str, estimates: Sequence[np.ndarray], read_at: np.ndarray
    ) -> np.ndarray:
        if len(estimates) == 1 and self.n_copies == 1:
            return estimates[0]
        gains, part = np.array([each.gain for each in self.changes]), self.parts[basis]
        shape = len(gains), -1, 3, len(estimates[0][0]) // self.n_copies, self.n_copies
        stacked = np.moveaxis(np.reshape(estimates, (*shape, len(read_at), len(part))), 2, 0)
        # Each is (n_selections, n_gains, n_signals, n_copies, n_readings, n_observables).
        by_copy = np.stack([_mean(stacked[:, gains == g], 1) for g in np.unique(gains)], axis=2)
        values, stderr, variance = _mean(by_copy, axis=4)
        found, weights, uncertainty = values[0, 0], np.ones((1, 1, 1, 1, 1)), np.zeros(1)
        if gains.max() > 1:
            selections = Averaging(self.reservoir, self.mitigation, False, basis).selections
            resting = [each.resting(part, read_at) for each in selections]
            found, weights, uncertainty, is_lost = extrapolated(
                np.unique(gains).tolist(), values, stderr**2, resting, part.spans
            )
            if is_lost.any():
                _warn_of_lost_signal(
                    self.reservoir.reading_times(read_at)[is_lost.any(axis=(0, 2))]
                )
        squared = variance_of_sum(weights, stderr**2)
        if self.n_copies >= _FEWEST_TO_SCATTER:  # it also shows tiles and twirls that differ
            each = (weights[:, :, :, None] * by_copy[0]).sum(axis=(0, 1))
            squared = np.maximum(squared, each.var(axis=1, ddof=1) / self.n_copies)
        stderr = np.sqrt(squared + uncertainty**2)
        return np.array([found, stderr, variance_of_sum(weights, variance)])


def _mean(estimates: np.ndarray, axis: int) -> np.ndarray:
    """The mean of independent estimates, whose first axis has values, error bars and variances."""
    values, stderr, variance = np.moveaxis(estimates, axis, 1)
    n = len(values)
    return np.array([values.mean(0), np.sqrt((stderr**2).sum(0)) / n, variance.sum(0) / n**2])


def _warn_of_lost_signal(times: np.ndarray) -> None:
    warnings.warn(
        f"{LOST_SIGNAL} from t = {times[0]:.4g} on, so those readings are not extrapolated, and "
        "their error bars cover the whole range. Use shallower circuits, more shots, or more "
        "observables",
        stacklevel=1,
    )

"""From the samples of a series to what a reservoir is fed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qrc_hw.learning.signals import fit_range, scale

FARTHEST_FED = 3.0  # further out the reservoir is of no use, and only takes long to simulate


def changes_of(values: np.ndarray) -> np.ndarray:
    """The change into each of (…, n_steps, n_channels) from the one before; 0 after a gap."""
    changes = np.nan_to_num(np.diff(values, axis=-2, prepend=np.nan))
    return np.where(np.isnan(values), np.nan, changes)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The samples or their changes, mapped from their training range to [−1, 1], times a gain.

    Attributes:
        ends: (2, n_channels), what becomes −1 and 1.
        is_cut: whether anything beyond `FARTHEST_FED` counts as that.
    """

    ends: np.ndarray
    is_of_changes: bool
    gain: float = 1.0
    is_cut: bool = True

    @classmethod
    def of(
        cls,
        training: np.ndarray,
        is_of_changes: bool,
        gain: float = 1.0,
        is_usual: np.ndarray | None = None,
        is_cut: bool = True,
    ) -> Self:
        """The scaling of these training samples, or of those among them that are usual."""
        ranged = changes_of(training) if is_of_changes else training
        ends = fit_range("per_channel", [ranged if is_usual is None else ranged[is_usual]])
        assert ends is not None
        return cls(ends, is_of_changes, gain, is_cut)

    def uncut(self, values: np.ndarray) -> np.ndarray:
        """Samples (…, n_steps, n_channels) as they stand to the training range, which is ±1."""
        return scale(changes_of(values) if self.is_of_changes else values, self.ends)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """What is fed for these samples, before the gain."""
        uncut = self.uncut(values)
        return uncut.clip(-FARTHEST_FED, FARTHEST_FED) if self.is_cut else uncut

    def fed(self, values: np.ndarray) -> np.ndarray:
        """What is fed for these samples. A gap stays one."""
        return self.gain * self.scaled(values)

    def as_line(self) -> tuple[np.ndarray, np.ndarray]:
        """For each channel, the factor and the offset that give what is fed, before any cut."""
        low, high = self.ends
        factors = np.divide(2 * self.gain, high - low, out=np.zeros_like(low), where=high > low)
        return factors, -factors * (low / 2 + high / 2)

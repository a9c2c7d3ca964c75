"""What the errors of forecasts from many starts say: how they grow, and how large they get."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

VALID_ERROR = 0.4  # in standard deviations
_FEWEST_ERRORS = 5  # for an interval
_REMEMBERED_SHARE = 0.5  # of all the starts, whose errors give an interval
_ADAPTATION, _MOST_ADAPTED = 0.06, 1.0  # of the log of a width: for each miss, and in all
_FEWEST_STARTS, _MOST_STARTS, _MOST_STEPS = 50, 1000, 50_000


def spacing_of_starts(n_steps: int, horizon: int, is_quick: bool) -> int:
    """How far apart starts lie among so many steps: enough of them, but not too much work."""
    n_starts = np.clip(_MOST_STEPS // horizon if is_quick else 0, _FEWEST_STARTS, _MOST_STARTS)
    return max(1, n_steps // int(n_starts))


def nmse_by_lead(misses: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """For each lead of (n_starts, horizon, n_targets), the mean square over the variance."""
    return pd.DataFrame((np.square(misses) / variances).mean(axis=2)).mean().to_numpy()


def valid_steps(misses: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """For each start, the steps before the rms error over the targets passes `VALID_ERROR`."""
    is_lost = np.sqrt(np.square(misses / deviations).mean(axis=2)) > VALID_ERROR
    return np.where(is_lost.any(axis=1), is_lost.argmax(axis=1), misses.shape[1])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The errors of forecasts of samples that had not been learned from.

    Attributes:
        starts: the step that each went on from, rising.
        misses: (n_starts, horizon, n_targets), with NaN where the truth is not known.
    """

    starts: np.ndarray
    misses: np.ndarray

    def followed_by(self, later: Self) -> Self:
        """These errors, and those from later starts."""
        return type(self)(np.r_[self.starts, later.starts], np.vstack([self.misses, later.misses]))

    def latest_half_widths(self, step: int, coverage: float) -> np.ndarray:
        """The `half_widths` from one step, for as many of the first leads as have any."""
        (widths,) = self.half_widths(np.array([step]), coverage)
        return widths[: np.r_[np.isnan(widths).any(axis=1), True].argmax()]

    def half_widths(self, starts: np.ndarray, coverage: float) -> np.ndarray:
        """Half the width of the intervals from these steps, (n_starts, horizon, n_targets).

        Each is a quantile of the sizes of the latest errors at its lead that are known by then, and
        is NaN where those are too few. Since series change, a factor on it grows with each miss and
        shrinks with each hit, as in Gibbs and Candès, "Adaptive conformal inference under
        distribution shift" (2021).
        """
        n_starts, horizon, _ = self.misses.shape
        quantiles, leads = self._quantiles(coverage), np.arange(horizon)
        log_factors = np.zeros(quantiles.shape)  # also once so many errors are known

        def widths_given(known: np.ndarray) -> np.ndarray:
            """One factor for all the leads keeps a band smooth."""
            factor = np.exp(log_factors[known, leads].mean(-2, keepdims=True))
            return quantiles[known, leads] * factor

        known_then = self._n_known(self.starts)
        # Far ahead, many forecasts are under way before one's error is known, and they err alike.
        n_under_way = (np.arange(n_starts)[:, None] - known_then).max(axis=0) + 1
        rates = _ADAPTATION / np.sqrt(n_under_way)[:, None]
        for start, (known, misses) in enumerate(zip(known_then, self.misses, strict=True)):
            slack = widths_given(known) - np.abs(misses)
            pushes = np.select([slack < 0, slack >= 0], [coverage, coverage - 1])  # 0 for NaN
            pushed = log_factors[start] + rates * pushes
            log_factors[start + 1] = pushed.clip(-_MOST_ADAPTED, _MOST_ADAPTED)
        return widths_given(self._n_known(starts))

    def _quantiles(self, coverage: float) -> np.ndarray:
        """The quantiles of the latest errors' sizes, once those of 0, 1, … starts are known."""
        n_starts, horizon, n_targets = self.misses.shape
        n_remembered = max(_FEWEST_ERRORS, round(_REMEMBERED_SHARE * n_starts))
        sizes = pd.DataFrame(np.abs(self.misses).reshape(n_starts, -1))
        latest = sizes.rolling(n_remembered, _FEWEST_ERRORS)
        level = min(1.0, coverage * (1 + 1 / n_remembered))
        widths = latest.quantile(level).ffill().to_numpy().reshape(self.misses.shape)
        return np.vstack([np.full((1, horizon, n_targets), np.nan), widths])

    def _n_known(self, steps: np.ndarray) -> np.ndarray:
        """For each of these steps and each lead, how many starts' errors are known by then."""
        leads = 1 + np.arange(self.misses.shape[1])
        return np.searchsorted(self.starts, steps[:, None] - leads, side="right")

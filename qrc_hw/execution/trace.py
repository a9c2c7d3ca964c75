"""What an engine returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Trace:
    """The means of some observables, for each signal and reading.

    Attributes:
        values: (n_signals, n_readings, n_observables).
        stderr: their error bars, of which 1.96 hold the truth about 95% of the time. They are zero
            only where nothing was sampled.
        times: (n_readings,), in units of 1/J.
        names: of the observables, such as "n1" or "n1n2", with sites counted from 1.
        variance: an unbiased estimate of each value's variance, for sums over many readings. It is
            less than stderr² where nearly all shots agree, and stderr² if it is not given.
        leakage: (n_signals, n_readings), the chance that any site is above level 1. It is not
            sampled. Only an engine with `Transmons` knows it, and it is None from any other.
    """

    values: np.ndarray
    stderr: np.ndarray
    times: np.ndarray
    names: tuple[str, ...]
    variance: np.ndarray = None  # type: ignore[assignment]
    leakage: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.variance is None:
            object.__setattr__(self, "variance", np.square(self.stderr))

    @classmethod
    def of(cls, estimates: np.ndarray, times: np.ndarray, names: tuple[str, ...]) -> Self:
        """The trace that has these stacked estimates.

        Args:
            estimates: as the property `estimates` gives them.
            times: of the readings.
            names: of the observables.
        """
        values, stderr, variance = estimates[:3]
        leakage = estimates[3, ..., 0] if len(estimates) > 3 else None
        return cls(values, stderr, times, names, variance, leakage)

    @staticmethod
    def stacked(estimates: ArrayLike, leakage: np.ndarray | None) -> np.ndarray:
        """Values, error bars and variances along a first axis, and after them any leakage.

        Args:
            estimates: (3, n_signals, n_readings, n_observables).
            leakage: (n_signals, n_readings), or None.
        """
        rows = np.asarray(estimates)
        if leakage is None:
            return rows
        return np.array([*rows, np.broadcast_to(leakage[..., None], rows[0].shape)])

    @property
    def estimates(self) -> np.ndarray:
        """The values, error bars and variances, and any leakage, stacked along a first axis."""
        return self.stacked([self.values, self.stderr, self.variance], self.leakage)

    def to_frame(self) -> "DataFrame":
        """A table with a row for each value: signal (from 0), time, observable, value, stderr.

        Any `leakage` is one more column.
        """
        import pandas as pd  # only here, so that the engines start without it

        rows = pd.MultiIndex.from_product(
            [range(len(self.values)), self.times, self.names],
            names=["signal", "time", "observable"],
        )
        columns = {"value": self.values.ravel(), "stderr": self.stderr.ravel()}
        if self.leakage is not None:
            columns["leakage"] = self.leakage.repeat(len(self.names))
        return pd.DataFrame(columns, rows).reset_index()

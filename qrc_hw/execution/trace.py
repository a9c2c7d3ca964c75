"""What an engine returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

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
    """

    values: np.ndarray
    stderr: np.ndarray
    times: np.ndarray
    names: tuple[str, ...]
    variance: np.ndarray = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.variance is None:
            object.__setattr__(self, "variance", np.square(self.stderr))

    @classmethod
    def of(cls, estimates: np.ndarray, times: np.ndarray, names: tuple[str, ...]) -> Self:
        """The trace of values, error bars and variances that are stacked along a first axis."""
        values, stderr, variance = estimates
        return cls(values, stderr, times, names, variance)

    @property
    def estimates(self) -> np.ndarray:
        """The values, error bars and variances, stacked along a first axis."""
        return np.array([self.values, self.stderr, self.variance])

    def to_frame(self) -> "DataFrame":
        """A table with a row for each value: signal (from 0), time, observable, value, stderr."""
        import pandas as pd  # only here, so that the engines start without it

        rows = pd.MultiIndex.from_product(
            [range(len(self.values)), self.times, self.names],
            names=["signal", "time", "observable"],
        )
        columns = {"value": self.values.ravel(), "stderr": self.stderr.ravel()}
        return pd.DataFrame(columns, rows).reset_index()

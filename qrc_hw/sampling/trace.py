"""What an engine returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Trace:
    """The means of some observables, for each signal and reading.

    Attributes:
        values: (n_signals, n_readings, n_observables).
        stderr: their standard errors; zero where nothing was sampled.
        times: (n_readings,), in units of 1/J.
        names: of the observables, such as "n1" or "n1n2", with sites counted from 1.
    """

    values: np.ndarray
    stderr: np.ndarray
    times: np.ndarray
    names: tuple[str, ...]

    def to_frame(self) -> "DataFrame":
        """A table with a row for each value: signal (from 0), time, observable, value, stderr."""
        import pandas as pd  # only here, so that the engines start without it

        rows = pd.MultiIndex.from_product(
            [range(len(self.values)), self.times, self.names],
            names=["signal", "time", "observable"],
        )
        columns = {"value": self.values.ravel(), "stderr": self.stderr.ravel()}
        return pd.DataFrame(columns, rows).reset_index()

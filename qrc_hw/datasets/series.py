"""One series on a regular grid of times, with NaN wherever a sample is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.datasets.grid import on_grid, time_step
from qrc_hw.datasets.summary import in_words, summarise
from qrc_hw.errors import InputError
from qrc_hw.learning.gaps import present_steps
from qrc_hw.model.feed import as_real_array


@dataclass(frozen=True, eq=False)
class Series:
    """Evenly spaced samples.

    Attributes:
        values: (n_steps, n_channels). A gap is a row of NaN; nothing is ever filled in.
        name, source: what it is called, and what was read or generated, in words.
        cadence: the time between samples, in the file's own unit; in days for dates.
        drive: for an input–output task, the input that `values` is to be predicted from.
        time_step: the cadence in words; None if there were no times.
        left_out: the parts of the file that were not used, in words.
        channels: the heading of each channel; None if they have none.
    """

    values: np.ndarray
    name: str = "series"
    source: str = ""
    cadence: float = 1.0
    drive: np.ndarray | None = None
    time_step: str | None = None
    left_out: Sequence[str] = ()
    channels: Sequence[str] | None = None

    @property
    def present(self) -> np.ndarray:
        """For each step, whether it has a sample."""
        return present_steps(self.values)

    @property
    def symbols(self) -> np.ndarray | None:
        """If it has a drive, and its values are a few whole numbers: those numbers."""
        if self.drive is None:
            return None
        values = np.unique(self.values[self.present])
        return values if len(values) <= 16 and not (values % 1).any() else None

    def one_channel(self) -> np.ndarray:
        """The samples, (n_steps,). Raises InputError if there are several channels."""
        if self.values.shape[1] != 1:
            raise InputError(f"{self.name} has {self.values.shape[1]} channels; give one --column")
        return self.values[:, 0]

    def summary(self) -> dict[str, Any]:
        """How many samples, channels and gaps it has, its time step, and what was left out."""
        return summarise(self.values[None], None, self.time_step, self.left_out)


def as_series(values: "Series | ArrayLike") -> Series:
    if isinstance(values, Series):
        return values
    array = as_real_array(values, "a series")
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"a series must have the shape (n_steps,), got {array.shape}")
    return regular_series("series", "an array", array.reshape(len(array), -1))


def regular_series(
    name: str,
    read: str,
    values: np.ndarray,
    times: np.ndarray | None = None,
    are_dates: bool = False,
    left_out: Sequence[str] = (),
) -> Series:
    """From rows in any order of time. `read` says where they came from."""
    if np.isinf(values).any():
        raise InputError(f"{name}: sample {np.isinf(values).any(axis=1).argmax() + 1} is infinite")
    cadence, step = 1.0, None
    if times is not None:
        if (times[1:] < times[:-1]).any():
            read += ", sorted by time"
        (values,), cadence, untimed = on_grid(name, values, times)
        step, left_out = time_step(cadence, are_dates), [*left_out, *untimed]
    present = present_steps(values)
    if not present.any():
        raise InputError(f"{name} has no samples")
    if not present.all():
        kept = slice(present.argmax(), len(present) - present[::-1].argmax())
        values = np.where(present[kept, None], values[kept], np.nan)
        if n_ends := len(present) - len(values):
            left_out = [*left_out, f"{n_ends:,} missing sample(s) at the ends"]
    series = Series(values, name, "", cadence, None, step, left_out)
    return replace(series, source=in_words(f"{name}: {read}", series.summary()))

"""One series on a regular grid of times, with NaN wherever a sample is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.grid import Times, on_grid
from qrc_hw.datasets.in_memory import samples_and_times
from qrc_hw.datasets.summary import in_words, summarise
from qrc_hw.errors import InputError
from qrc_hw.learning.gaps import present_steps


@dataclass(frozen=True, eq=False)
class Series:
    """One series of evenly spaced samples.

    Attributes:
        values: (n_steps, n_channels). A gap is a row of NaN; nothing is ever filled in.
        name, source: what it is called, and what was read or generated, in words.
        cadence: the time between samples, in the file's own unit; in days for dates.
        drive: for an input–output task, the input that `values` is to be predicted from.
        time_step: the cadence in words; None if there were no times.
        left_out: the parts of the file that were not used, in words.
        channels: the heading of each channel; None if they have none.
        notes: what was decided in reading it, in words.
    """

    values: np.ndarray
    name: str = "series"
    source: str = ""
    cadence: float = 1.0
    drive: np.ndarray | None = None
    time_step: str | None = None
    left_out: Sequence[str] = ()
    channels: Sequence[str] | None = None
    notes: Sequence[str] = ()

    @property
    def present(self) -> np.ndarray:
        """For each step, whether it has a sample."""
        return present_steps(self.values)

    @property
    def symbols(self) -> np.ndarray | None:
        """The few whole numbers that a driven series takes as its values; None for any other."""
        if self.drive is None:
            return None
        values = np.unique(self.values[self.present])
        return values if len(values) <= 16 and not (values % 1).any() else None

    def one_channel(self) -> np.ndarray:
        """The samples, (n_steps,). Raises InputError if there are several channels."""
        if self.values.shape[1] != 1:
            raise InputError(
                f"{self.name} has {self.values.shape[1]} channels; choose one, as with "
                '`Choices(columns="1")`'
            )
        return self.values[:, 0]

    def summary(self) -> dict[str, Any]:
        """How many samples, channels and gaps it has, its time step, `left_out` and any `notes`."""
        return summarise(self.values[None], None, self.time_step, self.left_out, self.notes)


def as_series(values: "Series | ArrayLike", choices: Choices | None = None) -> Series:
    """An array, or a pandas Series or DataFrame, read as the same data in a CSV file would be.

    An index of dates, periods, durations or rising numbers gives the times: the rows are sorted by
    it, and an absent time is a gap. `qrc.forecast` and `qrc.screen` call this themselves, so it is
    needed only to pass `choices`.

    Args:
        values: (n_steps,) or (n_steps, n_channels). A `Series` is returned as it is.
        choices: as for a file. Those that only concern a file's spelling or labels are refused.

    Raises:
        InputError: naming the choice that settles it, if the data is ambiguous.
    """
    if isinstance(values, Series):
        (choices or Choices()).require_only("a Series that has been read")
        return values
    try:
        read, samples, times, notes = samples_and_times(values, choices or Choices())
        return regular_series("series", read, samples, times, choices, notes=notes)
    except InputError as error:
        if choices is not None or "`Choices" not in str(error):
            raise
        # The caller may have been `qrc.forecast`, which takes no choices.
        route = "Pass qrc.datasets.as_series(data, choices) in place of the data"
        raise InputError(f"{error}. {route}") from None


def regular_series(
    name: str,
    read: str,
    values: np.ndarray,
    times: Times | None = None,
    choices: Choices | None = None,
    *,
    step: tuple[float, str] | None = None,
    left_out: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Series:
    """Make a `Series` of rows of samples, which may be in any order of time.

    Args:
        read: says in words where the samples came from.
        step: for rows without times, the cadence that their file states, and the same in words.
    """
    choices = choices or Choices()
    cadence, words = step or (1.0, None)
    if times is None:
        choices.refuse(f"{name}, which is read without times", "repeated_times", "spacing")
    else:
        grid = on_grid(name, values, times, choices)
        (values,), cadence, words = grid.signals, grid.cadence, grid.time_step
        left_out, notes = [*left_out, *grid.left_out], [*notes, *grid.notes]
    present = present_steps(values)
    if not present.any():
        raise InputError(f"{name} has no samples")
    if not present.all():
        kept = slice(present.argmax(), len(present) - present[::-1].argmax())
        values = np.where(present[kept, None], values[kept], np.nan)
        if n_ends := len(present) - len(values):
            left_out = [*left_out, f"{n_ends:,} missing sample(s) at the ends"]
    series = Series(values, name, "", cadence, None, words, left_out, notes=notes)
    return replace(series, source=in_words(f"{name}: {read}", series.summary()))

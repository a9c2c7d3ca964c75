"""A series that is given as an array or a pandas object."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qrc_hw.datasets.choices import OF_SAMPLES, Choices, is_none, named
from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.columns import Columns, is_whole
from qrc_hw.datasets.readers.grid import Times, regular_series
from qrc_hw.datasets.readers.samples import checked_samples
from qrc_hw.datasets.readers.series_tables import series_rows, take_series_identifiers
from qrc_hw.datasets.readers.times import backwards, read_times, unused_times
from qrc_hw.errors import InputError
from qrc_hw.model.feed import as_real_array
from qrc_hw.storage.tables.table import index_columns, typed_table

_OF_FRAMES = ("time_column", "date_order", "id_column", "series")


class _Read(NamedTuple):
    """Data in memory: what it is in words, and its samples (n_steps, n_channels)."""

    description: str
    samples: np.ndarray
    times: Times | None
    notes: list[str]
    channels: Sequence[str] | None = None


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
        read, samples, times, notes, channels = _samples_and_times(values, choices or Choices())
        series = regular_series("series", read, samples, times, choices, notes=notes)
        return replace(series, channels=channels)
    except InputError as error:
        if choices is not None or "`Choices" not in str(error):
            raise
        # The caller may have been `qrc.forecast`, which takes no choices.
        route = "Pass qrc.datasets.as_series(data, choices) in place of the data"
        raise InputError(f"{error}. {route}") from None


def _samples_and_times(values: Any, choices: Choices) -> _Read:
    """Read an array, or a pandas object."""
    choices.require_only("data in memory", "columns", *_OF_FRAMES, *OF_SAMPLES)
    if isinstance(values, pd.Series | pd.DataFrame) and values.size:
        return _of_frame(pd.DataFrame(values), choices)
    array = as_real_array(values, "a series")
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"a series must have the shape (n_steps,) or (n_steps, n_channels), got {array.shape}"
        )
    array = array.reshape(len(array), -1)
    choices.refuse("an array", *_OF_FRAMES)
    choices.refuse_words("an array")
    if choices.columns:
        columns = Columns(typed_table("the array", [""] * array.shape[1], list(array.T)), choices)
        array = array[:, columns.chosen]
    array, notes = checked_samples(
        array, choices, lambda row, _: f"sample {row + 1:,} of the array"
    )
    return _Read("an array", array, None, notes)


def _of_frame(frame: pd.DataFrame, choices: Choices) -> _Read:
    """Read a data frame as a table. Its index comes last, so its columns keep their numbers."""
    items = [*frame.items(), *index_columns(frame.index)]
    names = ["" if name is None else str(name) for name, _ in items]
    cells = [column for _, column in items]
    table = typed_table("the pandas data", names, cells, choices.missing_words)
    columns, width = Columns(table, choices), frame.shape[1]
    time = columns.take(_time_columns(columns, width))
    times = unused = None
    if is_none(choices.time_column):
        unused = unused_times(table, time, choices.date_order)
    elif time:
        times = read_times(table, time, choices.date_order)
    headed = columns.take_identifiers()
    if choices.id_column is None:  # a column of numbers is a channel, whatever its heading
        headed = [c for c in headed if c >= width or columns.kind(c) == "word"]
    identifiers = take_series_identifiers(columns, headed, times or unused)
    rows, *others = series_rows(columns, identifiers).values()
    if others:
        raise InputError("the pandas data must give one series, so name one with `Choices.series`")
    chosen = columns.chosen or [c for c in range(width) if c not in time + headed + identifiers]
    if not chosen:
        raise InputError("the pandas data has only times or names, and no column of samples")
    samples, notes = columns.samples(chosen, rows)
    # pandas numbers the columns that have no names, and those would be taken for headings.
    channels = None if frame.columns.equals(pd.RangeIndex(width)) else table.headings_of(chosen)
    if times is None:
        return _Read("pandas data", samples, None, notes + backwards(table, unused), channels)
    against = "its index" if times.columns[0] >= width else table.describe(*times.columns)
    return _Read(f"pandas data, against {against}", samples, times.take(rows), notes, channels)


def _time_columns(columns: Columns, width: int) -> list[int]:
    """The columns that give a data frame's times. Those from `width` on are its index."""
    given = columns.choices.time_column
    if named(given) is not None:
        return columns.take_named_time()
    if found := [column for column in columns.named_times() if width > 1 or column >= width]:
        return found
    if given or len(columns.roles) > width + 1 or columns.kind(width) != "number":
        return []
    # Row numbers count as times only where they rise and skip some, as they do after dropna.
    index = columns.table.values[:, width]
    steps = np.diff(index)
    if is_whole(index) and steps.size and (steps < 0).all() and index.min() > 1:
        raise InputError(
            f"the index of the pandas data falls from {index[0]:.0f} to {index[-1]:.0f}. If those "
            "are times, pass data.sort_index(); if they are row numbers, pass data.to_numpy()"
        )
    return [width] if not is_whole(index) or ((steps > 0).all() and (steps > 1).any()) else []

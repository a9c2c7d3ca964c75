"""The samples and times of a series that is given as an array or a pandas object."""

from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.datasets.choices import OF_SAMPLES, Choices, is_none
from qrc_hw.datasets.grid import Times
from qrc_hw.datasets.missing import checked_samples
from qrc_hw.datasets.roles import Columns, is_whole
from qrc_hw.datasets.times import falling_dates, read_times
from qrc_hw.errors import InputError
from qrc_hw.model.feed import as_real_array
from qrc_hw.tables.frames import index_columns, typed_table

Read = tuple[str, np.ndarray, Times | None, list[str]]


def samples_and_times(values: Any, choices: Choices) -> Read:
    """What it is in words, its samples (n_steps, n_channels), their times if any, and notes."""
    choices.require_only("data in memory", "columns", "time_column", "date_order", *OF_SAMPLES)
    if isinstance(values, pd.Series | pd.DataFrame) and values.size:
        return _of_frame(pd.DataFrame(values), choices)
    array = as_real_array(values, "a series")
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"a series must have the shape (n_steps,), got {array.shape}")
    array = array.reshape(len(array), -1)
    choices.refuse("an array", "time_column", "date_order")
    choices.refuse_words("an array")
    if choices.columns:
        columns = Columns(typed_table("the array", [""] * array.shape[1], list(array.T)), choices)
        array = array[:, columns.chosen]
    array, notes = checked_samples(
        array, choices, lambda row, _: f"sample {row + 1:,} of the array"
    )
    return "an array", array, None, notes


def _of_frame(frame: pd.DataFrame, choices: Choices) -> Read:
    """The index comes last, so that the columns keep their numbers."""
    named = [*frame.items(), *index_columns(frame.index)]
    names = ["" if name is None else str(name) for name, _ in named]
    cells = [column for _, column in named]
    table = typed_table("the pandas data", names, cells, choices.missing_words)
    columns, width = Columns(table, choices), frame.shape[1]
    dated = columns.of_kind("date")
    if choices.time_column is not None:
        time = columns.take_named_time()
    else:
        index = [column for column in range(width, len(names)) if _holds_times(columns, column)]
        time = dated + [c for c in index if c not in dated and (columns.roles[c] or not dated)]
    chosen = columns.chosen or [c for c in range(width) if c not in time + dated]
    if not chosen:
        raise InputError("the pandas data has only times, and no column of samples")
    times = read_times(table, time, choices.date_order) if time else None
    samples, notes = columns.samples(chosen)
    if is_none(choices.time_column):
        notes += falling_dates(table, dated, choices.date_order)
    read = "pandas data"
    if times:
        read += ", against " + (
            "its index" if times.columns[0] >= width else table.describe(*times.columns)
        )
    return read, samples, times, notes


def _holds_times(columns: Columns, level: int) -> bool:
    """Row numbers do so only if they rise and skip some; if they fall, the rows were sorted."""
    values = columns.table.values[:, level]
    if columns.roles[level] == "time" or columns.kind(level) != "number":
        return columns.roles[level] == "time"
    steps = np.diff(values)
    return not is_whole(values) or bool((steps > 0).all() and (steps > 1).any())

"""Tables of signals: one in each row, one in each column, or long, with a row for each sample."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from qrc_hw.datasets.choices import Choices, is_none
from qrc_hw.datasets.containers import Dataset
from qrc_hw.datasets.labels import checked_labels
from qrc_hw.datasets.readers.columns import Columns, is_whole, run_starts
from qrc_hw.datasets.readers.grid import Times, on_grid
from qrc_hw.datasets.readers.samples import unpadded
from qrc_hw.datasets.readers.times import best_reading, parse_dates, read_times
from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import is_number, kind_of
from qrc_hw.storage.tables.table import Table

_CHANNEL = re.compile(r"(ch|chan|channel|dim|axis|sensor)\W*_?\d+", re.IGNORECASE)


def table_signals(table: Table, choices: Choices) -> Dataset:
    """The signals in a table. Raises InputError if more than one layout is plausible."""
    columns = Columns(table, choices)
    time, identifiers = columns.take_named_time(), columns.take_identifiers()
    indices = columns.take_indices()
    if choices.layout == "columns":
        return _by_columns(columns, time or columns.take_rising_time() or indices[:1])
    if choices.layout == "rows":
        return _by_rows(columns, columns.take_label(indices))
    if not time and choices.time_column is None and _counts_steps(columns, identifiers):
        identifiers = identifiers or columns.take(columns.free[:1])
        time = columns.take(columns.free[:1])
    if time and not identifiers and choices.id_column is None and columns.recurs(time[0]):
        unnamed = [c for c in [*indices, *columns.free] if columns.roles[c] != "label"]
        before = [column for column in unnamed if column < time[0]]
        identifiers = columns.take(before or [c for c in unnamed if columns.kind(c) == "word"][:1])
    label = columns.take_label(indices)
    identifiers = [column for column in identifiers if columns.recurs(column)]

    samples = columns.chosen or columns.plain_numbers()
    are_channels = len(samples) == 1 or all(_CHANNEL.fullmatch(table.names[c]) for c in samples)
    are_steps = bool(columns.families()) and not are_channels
    if identifiers and (choices.layout == "long" or are_channels or (time and not are_steps)):
        counters = [c for c in indices if columns.recurs(c) and c not in identifiers]
        return _long(columns, identifiers, time or counters[:1], label, samples)
    if choices.layout == "long":
        raise InputError(
            f"{table.name}: name the column that repeats for each signal with `Choices.id_column`"
        )
    if are_steps:
        could_be_long = bool(time and identifiers)
    else:
        has_repeats = (
            1 < len(samples) <= 12 and len(table.values) > 8 and columns.repeats(samples[0])
        )
        could_be_long = bool(time or identifiers or are_channels or has_repeats)
    if label is not None and not could_be_long:
        return _by_rows(columns, label)
    if label is None and not identifiers and (time := time or columns.take_rising_time()):
        return _by_columns(columns, time)
    raise InputError(
        f"{table.name} has {len(table.values):,} rows and {len(table.names):,} columns, and "
        'nothing says which are the signals; give `Choices(layout="rows")` or '
        '`Choices(layout="columns")`, or `Choices(layout="long")` if each row is one sample, and '
        "`Choices.label_column` if there are labels"
    )


def _counts_steps(columns: Columns, identifiers: list[int]) -> bool:
    """Whether the column after the first identifier rises within each signal, and then restarts."""
    leading = [*identifiers[:1], *columns.free]
    if len(leading) < 3 or leading[1] in columns.numbered():
        return False
    first, second = leading[:2]
    same, steps = np.diff(columns.codes(first)) == 0, np.diff(columns.table.values[:, second])
    restarts = (steps[same] > 0).all() and (steps[~same] < 0).all()
    return 0.6 <= same.mean() < 1 and restarts and columns.recurs(second)


def _by_rows(columns: Columns, label: int | None) -> Dataset:
    """Read a table that has a signal in each row."""
    table = columns.table
    channels, times = _sample_columns(columns)
    used = [column for channel in channels for column in channel]
    (values, notes), step = columns.samples(used, are_steps=True), None
    rows = np.flatnonzero(table.filled_rows())
    values = values if len(rows) == len(values) else values[rows]
    if times is not None:  # every channel of every signal is a column against these times
        stacked = values.reshape(-1, len(times.values)).T
        times = replace(times, place=lambda index: table.describe(used[index]))
        grid = on_grid(f"the headings of {table.name}", stacked, times, columns.choices)
        values, step, notes = grid.signals[0].T, grid.time_step, notes + grid.notes

    def place(index: int) -> str:
        return f"{table.name}, {table.place(rows[index])}"

    signals = unpadded(values.reshape(len(rows), len(channels), -1).swapaxes(1, 2), place)
    labels, read = None, "a signal in each row, no labels"
    if label is not None:
        labels, used = checked_labels(table.text(label)[rows], place), [*used, label]
        read = f"a signal in each row, labels in {table.describe(label)}"
    names = None
    if len(channels) > 1:  # a lone stem, as in s1, s2, s3, names the steps and not a channel
        names = [columns.stem_of(channel[0]) for channel in channels]
    data = Dataset(signals, labels, read, time_step=step, channels=names, notes=notes)
    return _grouped(data, columns, used, rows, place)


def _grouped(
    data: Dataset, columns: Columns, used: list[int], rows: np.ndarray, place: Callable[[int], str]
) -> Dataset:
    """Add to the signals their groups, from one row of each, and the columns left out."""
    if (group := columns.group) is not None:
        groups = checked_labels(columns.table.text(group)[rows], place, "group")
        source = f"{data.source}, groups in {columns.table.describe(group)}"
        data, used = replace(data, source=source, groups=groups), [*used, group]
    return replace(data, left_out=[*columns.left_out(used), *data.left_out])


def _sample_columns(columns: Columns) -> tuple[list[list[int]], Times | None]:
    """For signals in rows: each channel's columns, and the times that their headings give."""
    table, choices = columns.table, columns.choices
    numbers = columns.plain_numbers()
    if columns.chosen:
        return [columns.chosen], None
    if not numbers:
        raise InputError(f"{table.name} has no columns of samples")
    # Text or an empty column between samples is a fault or a gap, and not something to leave out.
    samples = [c for c in columns.free if numbers[0] <= c <= numbers[-1] and not columns.roles[c]]
    names, has_times = np.array(table.names, object)[samples], not is_none(choices.time_column)
    if has_times and all(kind_of(name) == "date" for name in names):
        with suppress(ValueError):
            return [samples], best_reading(parse_dates(names, choices.date_order))
    inside = set(samples)
    families = [{c: n for c, n in family.items() if c in inside} for family in columns.families()]
    steps = [list(family.values()) for family in families]
    if steps and len(set(steps[0])) == len(steps[0]) and all(each == steps[0] for each in steps):
        # Falling numbers are lags or frequencies and keep their order, unless they are times.
        are_times = re.fullmatch(r"(t|time|step)[ _]?\d.*", names[0], re.IGNORECASE)
        keeps_order = (np.diff(steps[0]) < 0).all() and not are_times
        times = np.negative(steps[0]) if keeps_order else np.array(steps[0])
        return [list(family) for family in families], Times(times) if has_times else None
    # Whole numbers beside samples that have fractions are a subject or an index.
    can_tell = len(table.values) > 2 and len(numbers) > 2 and choices.id_column is None
    if can_tell and not is_whole(table.values[:, numbers[1:-1][:100]]):
        for edge in (numbers[0], numbers[-1]):
            if is_whole(table.values[:, edge]) and columns.codes(edge).max() > 0:
                samples.remove(edge)
    return [samples], None


def _by_columns(columns: Columns, time: list[int]) -> Dataset:
    """Read a table that has a signal in each column."""
    table, choices = columns.table, columns.choices
    choices.refuse("signals in columns", "label_column", "id_column", "group_column")
    samples = columns.chosen or [
        c for c in columns.of_kind("number") if columns.roles[c] != "error"
    ]
    if not samples:
        raise InputError(f"{table.name} has no columns of samples")
    (values, notes), names = columns.samples(samples), [table.names[column] for column in samples]
    stems = [name if is_number(name) else re.sub(r"[\s_.#-]*\d+$", "", name) for name in names]
    labels, read, step, left_out = None, "a signal in each column", None, columns.left_out(samples)

    def place(index: int) -> str:
        return f"{table.name}, {table.describe(samples[index])}"

    may_have_labels = not is_none(choices.label_column)
    if may_have_labels and all(stems) and 1 < len(set(stems)) < len(stems):
        labels, read = checked_labels(stems, place), f"{read}, labels from the headings"
    elif may_have_labels and not (time or any(names)) and _is_label_row(values):
        labels, values = values[0].astype(int).astype(str), values[1:]
        read += ", labels in the first row"
    if time:
        times = read_times(table, time, choices.date_order)
        grid = on_grid(table.name, values, times, choices)
        (values,), step, notes = grid.signals, grid.time_step, notes + grid.notes
        left_out = columns.left_out([*samples, *times.columns]) + grid.left_out
    data = Dataset(
        unpadded(values.T, place), labels, read, time_step=step, left_out=left_out, notes=notes
    )
    return replace(data, names=names) if all(names) else data


def _is_label_row(values: np.ndarray) -> bool:
    """Whether the first row is a few whole numbers, above samples that have fractions."""
    n_classes = len(np.unique(values[0]))
    return (
        is_whole(values[0])
        and 1 < n_classes <= max(3, len(values[0]) // 2)
        and not is_whole(values[1:])
    )


def _long(
    columns: Columns, identifiers: list[int], time: list[int], label: int | None, samples: list[int]
) -> Dataset:
    """Read a table that has a sample in each row."""
    table = columns.table
    if not samples:
        raise InputError(f"{table.name} has no columns of samples")
    (values, notes), filled = columns.samples(samples), table.filled_rows()
    if columns.group is not None and columns.group not in identifiers:
        identifiers = [*identifiers, columns.group]  # trials may be numbered anew in each group
    signal = columns.signal_numbers(identifiers, filled)
    rows = slice(None) if filled.all() else np.flatnonzero(filled)  # a slice is no copy
    lines, line = table.lines[rows], table.row_word
    starts = run_starts(signal)
    firsts = starts[np.unique(signal[starts], return_index=True)[1]]  # each signal's first row
    times = read_times(table, time, columns.choices.date_order, restarts=True) if time else None
    order = (
        times.take(rows)
        if times
        else Times(pd.Series(signal).groupby(signal).cumcount().to_numpy(float))
    )
    grid = on_grid(table.name, values[rows], order, columns.choices, signal)

    def place(index: int) -> str:
        return f"{table.name}, the signal from {line} {lines[firsts[index]]}"

    if len(grid.signals) < len(firsts):
        raise InputError(f"{table.name}: some signal has no row with a time")
    labels, used = None, [*identifiers, *samples, *(times.columns if times else ())]
    read = f"a sample in each row, signals by {table.describe(*identifiers)}"
    if label is not None:
        cells = table.text(label)[rows]
        edges = np.union1d(starts, run_starts(cells))
        found = checked_labels(cells[edges], lambda i: f"{table.name}, {line} {lines[edges[i]]}")
        labels, used = found[np.searchsorted(edges, firsts)], [*used, label]
        if (changes := edges[found != labels[signal[edges]]]).size:
            raise InputError(
                f"{place(signal[changes[0]])}: the label changes on {line} {lines[changes[0]]}"
            )
        read += f", labels in {table.describe(label)}"
    step = grid.time_step if times else None
    data = Dataset(
        unpadded(grid.signals, place), labels, read, time_step=step, left_out=grid.left_out
    )
    data = replace(data, channels=table.headings_of(samples), notes=notes + grid.notes)
    return _grouped(data, columns, used, np.flatnonzero(filled)[firsts], place)

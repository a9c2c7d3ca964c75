"""Tables with one signal in each row, or in each column."""

import re

import numpy as np

from qrc_hw.datasets import columns
from qrc_hw.datasets.columns import Choices
from qrc_hw.datasets.dataset import Dataset, stacked
from qrc_hw.datasets.labels import checked_labels
from qrc_hw.datasets.series import grid_steps
from qrc_hw.datasets.ucr import unpadded
from qrc_hw.errors import InputError
from qrc_hw.tables import Table, is_number


def table_signals(table: Table, choices: Choices) -> Dataset:
    time = columns.time_column(table, choices.time_column)
    is_index = time is not None and columns.is_counter(table.values[:, time])
    # Labels that happen to rise, or a row number, are not yet a sign that time runs downwards.
    runs_down = time is not None and (time in columns.named(table, "time") or not is_index)
    if choices.layout == "columns":
        return _by_columns(table, time, choices)
    label = _label_column(table, choices)
    if choices.layout == "rows" or (label is not None and not (runs_down and time != label)):
        return _by_rows(table, label, choices)
    if runs_down and label is None:
        return _by_columns(table, time, choices)
    raise InputError(
        f"{table.path} has {len(table.values):,} rows and {table.values.shape[1]:,} columns, and "
        "nothing says which are the signals; give --layout rows or --layout columns, and "
        "--label-column if there are labels"
    )


def _looks_like_labels(values: np.ndarray) -> bool:
    whole = bool(np.isfinite(values).all() and (values == values.round()).all())
    return whole and len(np.unique(values)) <= max(3, len(values) // 2)


def _label_column(table: Table, choices: Choices) -> int | None:
    if (choice := choices.label_column) is not None:
        return None if choice.lower() == "none" else columns.find_column(table, choice)
    last, others = (
        table.values.shape[1] - 1,
        {*columns.named(table, "time"), *columns.named(table, "index")},
    )
    found = columns.named(table, "label")
    if (
        not found
        and re.search(r"_(train|test)$", table.path.stem, re.IGNORECASE)
        and not table.headings
    ):
        found = [0] * (not columns.is_counter(table.values[:, 0]))  # the archive's own layout
    if not found:
        wordy = [c for c in columns.word_columns(table) if c not in others]
        found = [c for c in wordy if len(set(table.text(c))) <= max(3, len(table.values) * 3 // 4)]
    if not found and last > 1:
        first = int(columns.is_counter(table.values[:, 0]) or table.is_text[:, 0].all())
        found = [
            c for c in (first, last) if c not in others and _looks_like_labels(table.values[:, c])
        ]
        varying = [c for c in found if np.ptp(table.values[:, c])]
        inner = table.values[:, first + 1 : last]
        if found and (not varying or (np.nan_to_num(inner) % 1 == 0).all()):
            found.append(-1)  # whole numbers, or one number, may as well be a signal's own samples
        else:
            found = varying
    if len(found) > 1:
        candidates = columns.listed(table, [column for column in found if column >= 0])
        raise InputError(
            f"{table.path}: the labels could be in {candidates}; "
            "choose with --label-column, or say --label-column none"
        )
    return found[0] if found else None


def _by_rows(table: Table, label: int | None, choices: Choices) -> Dataset:
    width, lines = table.values.shape[1], table.line_numbers
    dropped = {*columns.named(table, "time"), *columns.named(table, "index")}
    dropped |= {c for c in columns.word_columns(table) if np.isnan(table.values[:, c]).all()}
    dropped |= {
        c for c in (0, 1, width - 1) if c < width and columns.is_counter(table.values[:, c])
    }
    if table.headings and not table.names[0] and all(table.names[1:]):
        dropped.add(0)  # pandas' index, perhaps shuffled
    if choices.time_column and choices.time_column.lower() != "none":
        dropped.add(columns.find_column(table, choices.time_column))
    samples = [c for c in range(width) if c not in dropped and c != label]
    if not samples:
        raise InputError(f"{table.path} has no columns of samples")
    rows = zip(table.numbers(samples), lines, strict=True)
    signals = [unpadded(row, f"{table.path}, line {line}") for row, line in rows]
    read = [
        "a signal in each row",
        "no labels" if label is None else f"labels in {table.describe(label)}",
    ]
    if left_out := sorted(c for c in dropped if c != label):
        read.append(f"left out: {columns.listed(table, left_out)}")
    labels = None if label is None else checked_labels(table.path, table.text(label), lines)
    return Dataset(stacked(signals), labels, f"{table.path.name}: {'; '.join(read)}")


def _by_columns(table: Table, time: int | None, choices: Choices) -> Dataset:
    axes = {time, *columns.named(table, "time"), *columns.named(table, "index")}
    chosen = [columns.find_column(table, wanted) for wanted in choices.columns] or [
        c
        for c in columns.numeric_columns(table)
        if c not in axes and not columns.is_counter(table.values[:, c])
    ]
    if not chosen:
        raise InputError(f"{table.path} has no columns of samples")
    values, read = table.numbers(chosen), ["a signal in each column"]
    if time is not None:
        times = columns.read_times(table, time)
        order = np.argsort(times)
        if np.isnan(times).any() or grid_steps(table.path.name, times[order])[0][-1] >= len(times):
            raise InputError(
                f"{table.path}: {table.describe(time)} has gaps, and signals may have none"
            )
        values = values[order]
        read.append(f"times in {table.describe(time)}")

    names, labels = [table.names[c] for c in chosen], None
    stems = [name if is_number(name) else re.sub(r"[\s_.#-]*\d+$", "", name) for name in names]
    if choices.label_column != "none" and all(stems) and 1 < len(set(stems)) < len(stems):
        labels = checked_labels(table.path, stems, np.full(len(stems), table.line_numbers[0] - 1))
        read.append("labels from the headings")
    elif (
        choices.label_column != "none"
        and time is None
        and not table.headings
        and _has_label_row(values)
    ):
        labels, values = values[0].astype(int).astype(str), values[1:]
        read.append("labels in the first row")
    signals = [
        unpadded(x, f"{table.path}, {table.describe(c)}")
        for c, x in zip(chosen, values.T, strict=True)
    ]
    return Dataset(
        stacked(signals),
        labels,
        f"{table.path.name}: {'; '.join(read)}",
        names=names if all(names) else None,
    )


def _has_label_row(values: np.ndarray) -> bool:
    return (
        _looks_like_labels(values[0])
        and np.ptp(values[0]) > 0
        and bool(np.nan_to_num(values[1:] % 1).any())
    )

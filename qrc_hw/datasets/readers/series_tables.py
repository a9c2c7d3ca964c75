"""Tables of one series or several: logs, scope captures, light curves and years of months."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from qrc_hw.datasets.choices import Choices, is_none
from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.cadence import DAYS_PER_MONTH
from qrc_hw.datasets.readers.columns import Columns, is_monotonic, is_whole, run_starts
from qrc_hw.datasets.readers.grid import Times, on_grid, regular_series
from qrc_hw.datasets.readers.light_curves import flagged_rows, written_flags
from qrc_hw.datasets.readers.series_columns import (
    Channels,
    has_headings,
    named_target,
    series_columns,
    with_its_inputs,
)
from qrc_hw.datasets.readers.times import backwards, read_times, unused_times
from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import is_number, month_of, plain_name, value_of
from qrc_hw.storage.tables.table import Table

_MOST_CANDIDATES = 6


def table_series(table: Table, choices: Choices, channels: Channels = None) -> list[Series]:
    """The series in a table. Raises InputError if it is not clear which columns hold them."""
    if channels and not choices.columns and has_headings(table, channels):
        choices = replace(choices, columns=channels)
    name, columns = Path(table.name).name, Columns(table, choices)
    target = None if channels is None else named_target(columns)
    if columns.is_tektronix and len(table.values) < (stated := table.values[0, 1:2].sum()):
        raise InputError(f"{table.name} is cut short: {len(table.values):,} of {stated:,.0f} rows")
    time = columns.take_named_time()
    if len(table.values) == 1 and not (time or columns.chosen):
        choices.refuse(f"{table.name}, which has one row", "series")
        values, notes = columns.samples(columns.free, are_steps=True)
        return [
            regular_series(
                name, "its one row", values.T, None, choices, left_out=table.left_out, notes=notes
            )
        ]
    if choices.layout in ("rows", "long"):
        raise InputError(
            f'`Choices(layout="{choices.layout}")` applies to a set of signals; of several series '
            f"in {table.name}, choose one with `Choices.id_column` and `Choices.series`"
        )
    indices, headed = columns.take_indices(), columns.take_identifiers()
    times = _times(columns, time, [*indices, *headed], restarts=bool(headed))
    unused = None
    if is_none(choices.time_column):
        unused = unused_times(table, columns.named_times(), choices.date_order)
    identifiers = take_series_identifiers(columns, headed, times or unused)
    rows_of = series_rows(columns, identifiers)
    months = _month_columns(columns, times) if target is None else []
    if times and not (columns.chosen or months) and len(columns.of_kind("number")) > 1:
        rows = next(iter(rows_of.values()))  # if they are irregular, no choice of column helps
        on_grid(name, table.values[rows, :1], times.take(rows), choices)

    counts = [
        c for c in [*indices, *headed] if times and c > times.columns[0] and c not in identifiers
    ]
    if months:
        chosen = months
    elif target is not None:
        chosen = with_its_inputs(columns, target)
    else:
        chosen = columns.chosen or series_columns(columns, counts, _are_years(times), channels)
    read = "a month in each of twelve columns" if months else table.describe(*chosen)
    if times:
        read += f", against {table.describe(*times.columns)}"
    flags, dropped = _drop_flagged(table, chosen, times)
    left_out = [
        *columns.left_out([*chosen, *flags, *identifiers, *(times.columns if times else ())]),
        *dropped,
    ]
    reversal = backwards(table, unused)

    def series(own_name: str, rows: np.ndarray | slice) -> Series:
        values, notes = columns.samples(chosen, rows, are_steps=bool(months))
        when = times.take(rows) if times else None
        if when and months:
            values, when = values.reshape(-1, 1), _monthly(when)
        found = regular_series(
            f"{name}, {own_name}" if own_name else name,
            f"{read}, by {table.describe(*identifiers)}" if identifiers else read,
            values,
            when,
            choices,
            left_out=left_out,
            notes=[*notes, *reversal],
        )
        if months:
            return found
        found = replace(found, channels=table.headings_of(chosen))
        return found if target is None else replace(found, target=chosen.index(target))

    return [series(own_name, rows) for own_name, rows in rows_of.items()]


def _times(columns: Columns, time: list[int], counts: list[int], restarts: bool) -> Times | None:
    """A table's times: from the columns `time`, or else from any column that can serve.

    The last resort is one of `counts`, the columns that looked like row numbers.
    """
    table, choices = columns.table, columns.choices
    if not time and not is_none(choices.time_column):
        # Beside an index, a rising column is the time only if a signal is left over.
        time = (
            columns.take_rising_time()
            or [c for c in columns.of_kind("word") if _has_years(table.text(c))][:1]
            or [c for c in counts if is_monotonic(table.values[:, c])][:1]
        )
    if not time:
        return None
    times = read_times(table, time, choices.date_order, restarts)
    # Some Rigol scopes count samples, and give their interval under the heading Increment.
    if is_number(increment := table.units.get("increment", "")):
        return replace(times, values=times.values * value_of(increment))
    return times


def _drop_flagged(
    table: Table, chosen: list[int], times: Times | None
) -> tuple[list[int], list[str]]:
    """Empty the fluxes that have a bad quality flag. Returns the flags' columns, and a remark."""
    headings = [plain_name(heading) for heading in table.names]
    flags = [c for c, heading in enumerate(headings) if heading in ("quality", "sap quality")]
    if not (flags and any("flux" in headings[column] for column in chosen)):
        return [], []
    if (is_infinite := np.isinf(table.numbers(flags)).any(axis=1)).any():
        raise InputError(
            f"{table.name}, {table.place(is_infinite.argmax())}: a quality flag is infinite"
        )
    by_name = {headings[column]: written_flags(table.text(column)) for column in flags}
    flagged, remarks = flagged_rows(by_name, times.values if times else np.zeros(1))
    table.values[np.flatnonzero(flagged)[:, None], chosen] = np.nan
    return flags, remarks


def _has_years(cells: np.ndarray) -> bool:
    """Whether cells look like dates in an unknown spelling.

    Those must be refused, since to leave them out would close their gaps.
    """
    some = cells[:20]
    return len(set(some)) == len(some) and all(re.search(r"(19|20)\d\d", cell) for cell in some)


def _month_columns(columns: Columns, times: Times | None) -> list[int]:
    """The twelve columns of a table with a year in each row, in order of time; else none."""
    table, choices = columns.table, columns.choices
    if choices.layout == "months":
        choices.refuse('`Choices(layout="months")`, which reads all twelve columns', "columns")
    elif choices.layout or columns.chosen:
        return []
    months = {column: month for column in columns.free if (month := month_of(table.names[column]))}
    if sorted(months.values()) == list(range(1, 13)):
        # A hydrological year runs from October, say. Any other order is that of an alphabet.
        runs_on = (np.diff(list(months.values())) % 12 == 1).all()
        found = list(months) if runs_on else sorted(months, key=months.__getitem__)
    elif choices.layout == "months":
        after = max(times.columns) if times else -1
        found = list(range(after + 1, len(table.names)))[:12]
    else:
        return []
    if len(found) < 12 or not _are_years(times):
        raise InputError(
            f"{table.name} is read as a year in each row, so it needs a column of years and twelve "
            "columns of months after it. Name the years with `Choices.time_column`, or read one "
            "column with `Choices.columns`"
        )
    return found


def _are_years(times: Times | None) -> bool:
    """Whether the times are whole numbers that could be years."""
    if times is None or times.are_dates or not is_whole(times.values):
        return False
    return bool(np.nanmin(times.values) >= 0 and np.nanmax(times.values) < 3000)


def _monthly(years: Times) -> Times:
    """The times of the twelve months of each of these years."""
    months = (12 * years.values[:, None] + np.arange(12)).ravel()
    times = Times(months * DAYS_PER_MONTH, True, years.columns, lambda row: years.place(row // 12))
    return replace(times, monthly=pd.Timestamp("2000-01-01"))


def chosen_series(source: str, names: Sequence[str], choices: Choices, hint: str = "") -> list[int]:
    """The indices of the series that `choices.series` asks for.

    Args:
        source: says which file has them, as the start of a sentence.
        hint: ends the refusal if none was asked for.
    """
    wanted = None if choices.series is None else str(choices.series).strip()
    for spell in (str, str.casefold):
        if found := [n for n, name in enumerate(names) if wanted and spell(name) == spell(wanted)]:
            return found
    if (wanted or "").lower() == "all" or (wanted is None and len(names) == 1):
        return list(range(len(names)))
    listed = ", ".join(map(repr, names[:8])) + (", …" if len(names) > 8 else "")
    lacking = "" if wanted is None else f", and none is {wanted!r}"
    raise InputError(
        f"{source} {len(names):,} series ({listed}){lacking}. Choose one, as with "
        f'`Choices(series="{names[0]}")`, or give `Choices(series="all")` to screen them all{hint}'
    )


def take_series_identifiers(columns: Columns, headed: list[int], times: Times | None) -> list[int]:
    """Take the columns that tell a table's series apart; none if it holds one series.

    Args:
        headed: the columns that were chosen as identifiers, or are headed so.
    """
    if columns.choices.id_column is not None:
        return headed
    if times is not None and (found := _explaining_repeats(columns, headed, times.values)):
        return columns.take(found)
    if _names_one(columns.choices):
        return headed
    return [column for column in headed if _parts_rows(columns.codes(column), times is not None)]


def series_rows(columns: Columns, identifiers: list[int]) -> dict[str, np.ndarray | slice]:
    """The rows of each chosen series, by its name. A table of one series has no name for it."""
    table, choices = columns.table, columns.choices
    if not identifiers:
        if _names_one(choices):
            raise InputError(
                f"`Choices.series` does not apply to {table.name}, in which no column was found to "
                "tell series apart; leave it out, or name that column with `Choices.id_column`"
            )
        return {"": slice(None)}
    filled = table.filled_rows()
    numbers = columns.signal_numbers(identifiers, filled)
    order = np.argsort(numbers, kind="stable")
    rows = np.split(np.flatnonzero(filled)[order], run_starts(numbers[order])[1:])
    names = ["/".join(table.text(c)[own[0]].strip() for c in identifiers) for own in rows]
    source = f"{table.name} holds, by {table.describe(*identifiers)},"
    is_found = choices.id_column is None
    hint = '. If they are parts of one series, give `Choices(id_column="none")`' if is_found else ""
    return {names[n]: rows[n] for n in chosen_series(source, names, choices, hint)}


def _names_one(choices: Choices) -> bool:
    """Whether the choices ask for one series by its name."""
    return choices.series is not None and str(choices.series).lower() != "all"


def _parts_rows(codes: np.ndarray, has_times: bool) -> bool:
    """Whether a few names share the rows. Along times that never repeat, each needs one run."""
    n_names, n_runs = codes.max() + 1, len(run_starts(codes[codes >= 0]))
    return 1 < n_names <= len(codes) / 4 and (n_runs == n_names or not has_times)


def _explaining_repeats(columns: Columns, headed: list[int], times: np.ndarray) -> list[int]:
    """One or two columns of names that explain why times repeat: within a name, few do."""
    values = columns.table.values
    plain = [c for c in columns.of_kind("number") if is_whole(values[:1000, c])]
    if len(columns.of_kind("number") + columns.chosen) < 2:  # the signal itself
        plain = []
    if not (candidates := [*headed, *columns.of_kind("word"), *plain]):
        return []
    timed = np.isfinite(times)
    if (np.diff(times[timed]) > 0).all():
        return []
    moments = pd.factorize(times[timed])[0]
    n_repeats, most_at_once = len(moments) - moments.max() - 1, np.bincount(moments).max()
    candidates = [c for c in candidates if 0 < columns.codes(c).max() < len(moments) / 3]
    candidates = candidates[:_MOST_CANDIDATES] if n_repeats else []
    for found in [*combinations(candidates, 1), *combinations(candidates, 2)]:
        codes = pd.DataFrame({column: columns.codes(column)[timed] for column in found})
        # Any column of counts would tell a few repeated rows apart, so it needs a heading for that.
        is_likely = set(found) <= set(headed) or (
            10 * n_repeats > len(moments) and len(codes.drop_duplicates()) <= 2 * most_at_once
        )
        if is_likely and 10 * codes.assign(time=moments).duplicated().sum() < n_repeats:
            return list(found)
    return []

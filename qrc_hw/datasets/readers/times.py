"""Columns of times as numbers. pandas parses the dates; only their order is settled here."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from qrc_hw.datasets.readers.cadence import whole_steps
from qrc_hw.datasets.readers.columns import date_parts, is_monotonic, is_whole
from qrc_hw.datasets.readers.grid import DAY, Times
from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import CLOCK, MISSING, QUARTER, plain_name
from qrc_hw.storage.tables.table import Table

Parsed = TypeVar("Parsed")
_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DATE_AND_CLOCK = rf"^(.*?)(?:(?:(?<=\d)T|[,\s]+)((?:{CLOCK}|\d\d?\s*[AP]M).*))?$"
_ZONE = r"(?<=:\d\d)(\.\d+)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)"


class _FaultyRow(ValueError):
    """A time that cannot be read. Its arguments are the problem, and the index of the row."""


def read_times(
    table: Table, columns: list[int], date_order: str | None, restarts: bool = False
) -> Times:
    """Read a table's times from one column, or from the parts of a date in several.

    Args:
        restarts: whether the rows hold several signals, so that time may step back.
    """
    try:
        times = _times(table, columns, date_order, restarts)
    except InputError as error:
        problem = str(error).removeprefix(f"{table.name}, ")
        raise InputError(
            f"{table.name}, the times in {table.describe(*columns)}: {problem}"
        ) from error
    except ValueError as error:
        problem = str(error.args[0]).split(". You might")[0].rstrip(".")
        where = f", {table.place(error.args[1])}" if isinstance(error, _FaultyRow) else ""
        raise InputError(
            f"{table.name}{where}, the times in {table.describe(*columns)}: {problem}. Write dates "
            "as 2026-12-31 23:59, or choose another `Choices.time_column`. If the rows are evenly "
            'spaced and the oldest comes first, `Choices(time_column="none")` goes by their order'
        ) from error

    def written(row: int) -> str:
        return " ".join(table.text(column)[row].strip() for column in times.columns)

    first = int(np.isfinite(times.values).argmax())
    spelled = [
        table.text(column)[first] for column in times.columns if table.is_text[first, column]
    ]
    headings = [table.names[column] for column in times.columns]
    is_local = not re.search(f"{_ZONE}|utc|gmt", "|".join([*spelled, *headings]), re.IGNORECASE)
    return replace(
        times, place=lambda row: f"{table.place(row)} ({written(row)})", is_local=is_local
    )


def unused_times(table: Table, columns: list[int], date_order: str | None) -> Times | None:
    """The times that the user set aside, if readable. They still show the order of the rows."""
    with suppress(InputError):
        return read_times(table, columns, date_order, restarts=True) if columns else None
    return None


def backwards(table: Table, unused: Times | None) -> list[str]:
    """A note if the rows run against these times. For dates, there is a warning too."""
    if unused is None or ((steps := np.diff(unused.values)) < 0).sum() <= (steps > 0).sum():
        return []
    note = (
        f"the {'dates' if unused.are_dates else 'times'} in {table.describe(*unused.columns)} "
        "fall, so the rows run backwards in time"
    )
    if unused.are_dates:
        advice = 'to have them sorted, leave out `Choices(time_column="none")`'
        warnings.warn(f"{table.name}: {note}; {advice}", stacklevel=1)
    return [note]


def _times(table: Table, columns: list[int], date_order: str | None, restarts: bool) -> Times:
    """Join a date, a clock and an hour, as far as these columns have them, into times."""
    parts = date_parts(table, columns)
    texts = [column for column in columns if table.is_text[:, column].mean() > 0.5]
    clocks = [c for c in texts if re.match(CLOCK, table.text(c)[table.is_text[:, c].argmax()])][:1]
    others = [column for column in columns if column not in clocks]
    if len(others) > 1:  # dates before numbers, and a time before the parts of one
        others.sort(key=lambda c: (c not in texts, not is_monotonic(table.values[:, c])))
    if "year" in parts and "month" in parts:
        used, readings = list(parts.values()), [_assembled(table, parts)]
    elif others and others[0] in texts:
        used = others[:1]
        readings = _parsed(lambda cells: parse_dates(cells, date_order), table.text(others[0]))
    elif others and (readings := _digits_as_dates(table, others[0])):
        used = others[:1]
    elif clocks:
        days = (_parsed(_clock_times, table.text(clocks[0])) / DAY).to_numpy()
        has_days = "day" in table.text(clocks[0])[table.is_text[:, clocks[0]].argmax()]
        return Times(days if has_days else _past_midnight(days, restarts), True, clocks)
    else:
        return Times(table.values[:, others[0]], False, others[:1])
    if clocks:
        used, offsets = used + clocks, _parsed(_clock_times, table.text(clocks[0]))
        readings = [dates.normalize() + offsets for dates in readings]
    elif (hour := parts.get("hour", used[0])) not in used:
        used, offsets = [*used, hour], pd.to_timedelta(table.numbers([hour])[:, 0], "h")
        readings = [dates.normalize() + offsets for dates in readings]
    return replace(best_reading(readings), columns=used)


def _parsed(parse: Callable[[np.ndarray], Parsed], cells: np.ndarray) -> Parsed:
    """What `parse` makes of the cells. pandas does not say which one fails, so halving finds it."""
    try:
        return parse(cells)
    except ValueError as error:
        start, stop = 0, len(cells)
        while stop - start > 1:
            middle = (start + stop) // 2
            try:
                parse(np.r_[cells[:1], cells[start:middle]])  # the first shows the spelling
                start = middle
            except ValueError:
                stop = middle
        problem = f"{cells[start].strip()[:40]!r} cannot be read as a date or time like the others"
        raise _FaultyRow(problem, start) from error


def parse_dates(cells: np.ndarray, date_order: str | None) -> list[pd.DatetimeIndex]:
    """Every way in which all these cells can be dates. Raises ValueError if there is none."""
    if re.match(r"\d{4}-\d\d-\d\d", cells[0]) and date_order in (None, "ymd"):
        # Midnights in a zone are days, which would lie 23 or 25 hours apart in UTC.
        if re.search(_ZONE, cells[0]) and all(
            re.match("00:00(:00)?[+Z-]|$", c[11:]) for c in cells
        ):
            cells = np.array([cell[:10] for cell in cells], object)
        with suppress(ValueError):
            return [pd.to_datetime(cells, format="ISO8601", utc=True, cache=False)]
    # Days and clock times both repeat, so each distinct one is parsed once.
    parts = pd.Series(cells).str.strip().str.extract(_DATE_AND_CLOCK, flags=re.IGNORECASE)
    codes, days = pd.factorize(parts[0].mask(parts[0].str.casefold().isin(MISSING)))
    if days.empty:
        raise ValueError("there are no dates")
    if re.fullmatch(QUARTER, days[0], re.IGNORECASE):
        quarters = days.str.replace(r"(Q.) (.*)", r"\2\1", regex=True).str.replace(" ", "")
        days = pd.PeriodIndex(quarters, freq="Q").to_timestamp().astype(str)
    elif re.fullmatch(r"\d{4}-?W\d\d", days[0]):
        days = days + "-1"  # each week's Monday
    offsets, readings, errors = _clock_times(parts[1].fillna("0:00").to_numpy()), [], []
    for spelling in _spellings(days[0], date_order):
        try:
            if spelling.startswith("%b") and spelling.endswith("%d"):  # Python wants a year
                parsed = pd.to_datetime(days + " 1900", format=spelling + " %Y", utc=True)
            else:
                parsed = pd.to_datetime(days, format=spelling, utc=True)
            if parsed.year.min() < 1000:
                raise ValueError(f"{days[parsed.argmin()]!r} is not a whole date")
            readings.append(parsed.take(codes, allow_fill=True, fill_value=pd.NaT) + offsets)
        except ValueError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    return readings


def best_reading(readings: list[pd.DatetimeIndex]) -> Times:
    """Of several ways to read dates, the one that keeps the rows' order and leaves fewest holes.

    Raises InputError if another is about as good.
    """
    options, ranked = [Times.of_dates(dates) for dates in readings], []
    for times in options if len(options) > 1 else ():
        with suppress(InputError):
            days = times.values
            distinct, places = np.unique(days[np.isfinite(days)], return_inverse=True)
            whole, cadence = whole_steps("", np.diff(distinct))
            steps = np.arange(len(distinct)) if whole is None else np.r_[0, whole.cumsum()]
            n_unsorted = min((np.diff(places) < 0).sum(), (np.diff(places) > 0).sum())
            n_holes = steps[-1] + 1 - len(steps)
            ranked.append((n_holes, n_unsorted, cadence, steps[places], times))
    if not ranked:
        return options[0]
    fewest, least_unsorted, _, best_steps, best = min(ranked, key=lambda option: option[:3])
    for n_holes, n_unsorted, _, steps, _ in ranked:
        is_plausible = n_holes <= 3 * fewest and n_unsorted <= least_unsorted
        if is_plausible and not np.array_equal(steps, best_steps):
            raise InputError(
                "the day or the month could come first; say which with "
                '`Choices(date_order="dmy")` or `Choices(date_order="mdy")`'
            )
    return best


def _spellings(example: str, date_order: str | None) -> list[str]:
    """The formats, for `strptime`, that a date like this one may have."""
    if match := re.fullmatch(r"(\d+)([./-])\d\d?\2(\d+)", example):
        year = "Y" if 4 in (len(match[1]), len(match[3])) else "y"
        orders = [date_order] if date_order else ["dmy", "mdy", "ymd"]
        return ["%" + f"{match[2]}%".join(order.replace("y", year)) for order in orders]
    if match := re.fullmatch(r"[A-Za-z]{3}(\W)\d\d", example):  # Excel's Jan-01
        return [f"%b{match[1]}%y", f"%b{match[1]}%d"]
    if match := re.fullmatch(r"\d{4}([- ]?)([MW])\d\d(-\d)?", example):
        return [f"%Y{match[1]}M%m" if match[2] == "M" else f"%G{match[1]}W%V-%u"]
    return ["%b", "%B"] if example.isalpha() else ["mixed"]


def _clock_times(clocks: np.ndarray) -> pd.TimedeltaIndex:
    """Clock times, such as 23:59 or 11:59 PM, as durations since midnight."""
    codes, distinct = pd.factorize(clocks)
    written = pd.Series(distinct, dtype=str).str.strip()
    written = written.mask(written.str.casefold().isin(MISSING))
    if written.dropna().str.fullmatch(rf"{CLOCK}|\d\d?:\d\d\.\d+").all():  # these may pass 24:00
        written = written.str.replace(r"^(\d+:\d\d\.\d+)$", r"0:\1", regex=True)  # minutes first
        written = written.str.replace(r"^([^:]+:\d\d)$", r"\1:00", regex=True)
        return pd.TimedeltaIndex(pd.to_timedelta(written.str.replace(",", ".")))[codes]
    moments = pd.DatetimeIndex(pd.to_datetime("2000-01-01 " + written, format="mixed", utc=True))
    return (moments - pd.Timestamp("2000-01-01", tz="UTC"))[codes]


def _past_midnight(days: np.ndarray, restarts: bool) -> np.ndarray:
    """Clock times in days, counted on past midnight, where a clock jumps half a day or more."""
    steps = pd.Series(days).ffill().diff().fillna(0).to_numpy()
    direction = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    passes = direction * steps <= -0.5
    if not restarts and (is_back := ~passes & (direction * steps < 0)).any():
        problem = "the clock steps back, which may be a new day or rows out of order"
        raise _FaultyRow(problem, is_back.argmax())
    return days + direction * passes.cumsum()


def _assembled(table: Table, parts: dict[str, int]) -> pd.DatetimeIndex:
    """Dates from a column for each part: the year, the month and so on."""
    numbers = {"day": np.ones(len(table.values))}
    for part, column in parts.items():
        if part == "month" and table.is_text[:, column].any():
            names = pd.Index(table.text(column)).str.strip().str[:3]
            numbers[part] = pd.to_datetime(names, format="%b").month.to_numpy()
        else:
            numbers[part] = table.numbers([column])[:, 0]
    frame = pd.DataFrame(numbers)
    dates = pd.to_datetime(frame.dropna(), utc=True, errors="coerce")
    if dates.hasnans:
        raise _FaultyRow("there is no such date", dates.isna().idxmax())
    return pd.DatetimeIndex(dates.reindex(frame.index))


def _digits_as_dates(table: Table, column: int) -> list[pd.DatetimeIndex]:
    """The readings of whole numbers as dates: 20240131 or, under the heading date, 240131."""
    numbers, spellings, readings = table.numbers([column])[:, 0], [], []
    first = f"{numbers[0]:.0f}"
    if len(first) in _DIGITS and "1800" <= first[:4] <= "2100":
        spellings.append(_DIGITS[len(first)])
    if len(first) == 6 and plain_name(table.names[column]) == "date":
        spellings.append("%y%m%d")
    for spelling in spellings if spellings and is_whole(numbers) else ():
        with suppress(ValueError):
            digits = pd.Series(numbers).astype("Int64").astype("string")
            readings.append(pd.DatetimeIndex(pd.to_datetime(digits, format=spelling, utc=True)))
    return readings

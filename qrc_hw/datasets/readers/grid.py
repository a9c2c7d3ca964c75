"""Puts samples on a regular grid of times, with NaN wherever one is missing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from qrc_hw.datasets.calendar import Calendar
from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.containers import Series, summary_line
from qrc_hw.datasets.readers.cadence import (
    DAYS_PER_MONTH,
    across_clock_changes,
    rounded_steps,
    time_step,
    whole_steps,
    working_days,
)
from qrc_hw.errors import InputError
from qrc_hw.learning.signals import present_steps

MAX_SAMPLES = 20_000_000
DAY = pd.Timedelta(days=1)

_TAKE_ONE = (
    'take one sample for each time, with `Choices(repeated_times="first")`, or last, or mean'
)


def _numbered(row: int) -> str:
    return f"sample {row + 1:,}"


@dataclass(frozen=True)
class Times:
    """The time of each row of a file, or NaN for a row without one.

    Attributes:
        values: in days if they are dates, and otherwise in the file's own unit.
        columns: those of a table that they came from.
        place: says where this row stands in its file, and how its time is written there.
        dates: the times themselves, if they name days of the calendar.
        is_local: whether they are written without a time zone, so that the clock may change.
        monthly: if the values count months, any one of the dates, for its day of the month.
        week: if the values count working days, which days those are, from Monday on.
    """

    values: np.ndarray
    are_dates: bool = False
    columns: Sequence[int] = ()
    place: Callable[[int], str] = _numbered
    dates: pd.DatetimeIndex | None = None
    is_local: bool = False
    monthly: pd.Timestamp | None = None
    week: str | None = None

    @classmethod
    def of_dates(cls, dates: pd.DatetimeIndex) -> Self:
        """Dates as times in days. Monthly dates get months of one length, to lie on a grid."""
        dates = dates.tz_localize(None)
        known, days = dates.dropna(), ((dates - dates.min()) / DAY).to_numpy()
        if np.nanmax(days) > 27 and _are_months(known[:99]) and _are_months(known):
            months = (12 * dates.year + dates.month - 1).to_numpy(float)
            return cls(months * DAYS_PER_MONTH, True, monthly=known[known.day.argmax()])
        return cls(days, True, dates=dates)

    def calendar(self, last_step: int, cadence: float) -> Calendar:
        """The calendar of these rising times, whose last one is that of this step."""
        if self.monthly is not None:
            year, month = divmod(round(self.values[-1] / DAYS_PER_MONTH), 12)
            day = 31 if self.monthly.is_month_end else self.monthly.day  # the offset cuts it short
            year = max(year, 1)  # a table may count its years from 0, which no date has
            date = self.monthly + pd.DateOffset(year=year, month=month + 1, day=day)
            return Calendar(last_step, date.isoformat(), cadence / DAYS_PER_MONTH, "month")
        if self.dates is None:
            return Calendar(
                last_step, float(self.values[-1]), cadence, "day" if self.are_dates else "number"
            )
        is_zoned = not (self.is_local or self.dates.is_normalized)  # midnights stand for days
        time = self.dates[-1].tz_localize("UTC" if is_zoned else None).isoformat()
        if self.week:
            return Calendar(last_step, time, cadence, "working day", self.week)
        return Calendar(last_step, time, cadence, "day")

    def take(self, rows: np.ndarray | slice) -> Self:
        """The times of some of the rows."""
        numbers = range(len(self.values))[rows] if isinstance(rows, slice) else rows
        return replace(
            self,
            values=self.values[rows],
            place=lambda row: self.place(int(numbers[row])),
            dates=None if self.dates is None else self.dates[rows],
        )


class OnGrid(NamedTuple):
    """Signals with a row for each step.

    Attributes:
        left_out, notes: how they were made.
        times: those of the rows that were there, in their new order.
    """

    signals: list[np.ndarray]
    cadence: float
    time_step: str
    left_out: list[str]
    notes: list[str]
    times: Times


class _Rows(NamedTuple):
    """Rows of samples, with the time of each and the number of its signal."""

    values: np.ndarray
    times: Times
    signals: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "_Rows":
        return _Rows(self.values[rows], self.times.take(rows), self.signals[rows])

    def intervals(self) -> np.ndarray:
        """The interval from each time to the next, with NaN where another signal begins."""
        intervals = np.diff(self.times.values).astype(float, copy=False)
        intervals[self.signals[1:] != self.signals[:-1]] = np.nan
        return intervals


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
    calendar, tail = None, values[:0]
    if times is None:
        choices.refuse(f"{name}, which is read without times", "repeated_times", "spacing")
    else:
        grid = on_grid(name, values, times, choices)
        (values,), cadence, words = grid.signals, grid.cadence, grid.time_step
        left_out, notes = [*left_out, *grid.left_out], [*notes, *grid.notes]
        if choices.spacing != "rows":  # such rows say nothing of when the next ones come
            calendar = grid.times.calendar(len(values) - 1, cadence)
    present = present_steps(values)
    if not present.any():
        raise InputError(f"{name} has no samples")
    if not present.all():
        kept = slice(present.argmax(), len(present) - present[::-1].argmax())
        values, tail = np.where(present[kept, None], values[kept], np.nan), values[kept.stop :]
        calendar = calendar and replace(calendar, step=calendar.step - int(kept.start))
        if n_ends := len(present) - len(values):
            left_out = [*left_out, f"{n_ends:,} missing sample(s) at the ends"]
    series = Series(
        values,
        name,
        cadence=cadence,
        time_step=words,
        left_out=left_out,
        notes=notes,
        calendar=calendar,
        tail=None if np.isnan(tail).all() else tail,
    )
    return replace(series, source=summary_line(f"{name}: {read}", series.summary()))


def on_grid(
    name: str, values: np.ndarray, times: Times, choices: Choices, signals: np.ndarray | None = None
) -> OnGrid:
    """Sort rows of samples by signal and time, and put a row of NaN at each absent time.

    Args:
        values: a row for each time.
        signals: the number of the signal that each row belongs to; by default there is one.
    """
    rows = _Rows(values, times, np.zeros(len(values), np.int8) if signals is None else signals)
    left_out, notes = [], list[str]()
    if not (timed := np.isfinite(times.values)).all():
        if n_lost := (~np.isnan(values[~timed])).any(axis=1).sum():
            left_out.append(f"{n_lost:,} row(s) without a time")
        rows = rows.take(np.flatnonzero(timed))
    if not len(rows.values):
        raise InputError(f"{name} has no samples with a time")
    if (rows.signals[1:] < rows.signals[:-1]).any():
        rows = rows.take(np.argsort(rows.signals, kind="stable"))
    intervals = rows.intervals()
    steps, cadence = None, float(np.fmin.reduce(intervals, initial=np.inf))
    if cadence > 0 and np.fmax.reduce(intervals, initial=0) < 1.1 * cadence:  # the usual case
        steps, cadence = whole_steps(name, intervals)
    else:
        rows = _in_order(name, rows, choices, notes)
        steps, cadence = _steps(name, rows, choices, notes)
    values, starts = rows.values, np.flatnonzero(rows.signals[1:] != rows.signals[:-1]) + 1
    if steps is not None:
        if steps.sum() > MAX_SAMPLES:
            raise InputError(
                f"{name} spans {steps.sum():,.0f} steps, and the limit is {MAX_SAMPLES:,}; its "
                f"longest gap ends on {rows.times.place(int(steps.argmax()) + 1)}"
            )
        places = np.r_[0, steps.astype(np.int64).cumsum()]
        values, starts = np.full((places[-1] + 1, values.shape[1]), np.nan), places[starts]
        values[places] = rows.values
    step = time_step(cadence, times.are_dates)
    return OnGrid(np.split(values, starts), cadence, step, left_out, notes, rows.times)


def _in_order(name: str, rows: _Rows, choices: Choices, notes: list[str]) -> _Rows:
    """The rows with times that rise within each signal. What that takes is added to `notes`."""
    intervals = rows.intervals()
    if is_reversed := (intervals < 0).sum() > (intervals > 0).sum():
        rows = rows.take(np.argsort(-rows.signals, kind="stable")[::-1])
    if choices.spacing != "times":
        rows = _by_calendar(rows, choices, notes)
    if is_reversed:
        notes.append("sorted by time")
    as_written, how = rows, choices.repeated_times
    if is_unsorted := (rows.intervals() < 0).any():
        rows = rows.take(np.lexsort([rows.times.values, rows.signals]))
    is_new = np.r_[True, rows.intervals() != 0]
    if n_repeats := int((~is_new).sum()):
        if how is None:
            again = int(is_new.argmin())
            places = [rows.times.place(again - 1), rows.times.place(again)]
            in_the_file = places[::-1] if is_reversed else places
            raise _repeats_error(name, in_the_file, n_repeats, len(is_new))
        if how == "keep":
            notes.append(f"{n_repeats:,} row(s) that repeat a time are steps of their own")
            _, times, signals = as_written
            spread = _repeats_as_steps(name, times.values, signals, times.place)
            return as_written._replace(times=replace(times, values=spread))
        notes.append(f"{n_repeats:,} row(s) repeat a time, and the {how} is taken")
        opposite = {"first": "last", "last": "first"} if is_reversed else {}  # as in the file
        values = _repeats_merged(rows.values, is_new, opposite.get(how, how))
        rows = rows.take(np.flatnonzero(is_new))._replace(values=values)
    if is_unsorted and not is_reversed:
        notes.append("sorted by time")
    return rows


def _by_calendar(rows: _Rows, choices: Choices, notes: list[str]) -> _Rows:
    """The rows with times in which neither a weekend nor a clock change leaves a mark."""
    if (dates := rows.times.dates) is None:
        return rows
    week = None
    if not choices.spacing and (counted := working_days(dates)):
        days, week, note = counted
    elif rows.times.is_local and (changed := across_clock_changes(dates, rows.signals)):
        days, note = Times.of_dates(changed[0]).values, changed[1]
    else:
        return rows
    notes.append(note)
    return rows._replace(times=replace(rows.times, values=days, week=week))


def _steps(
    name: str, rows: _Rows, choices: Choices, notes: list[str]
) -> tuple[np.ndarray | None, float]:
    """The result of `whole_steps` for sorted rows, allowing for rounding and for `spacing`."""
    intervals = rows.intervals()
    known = intervals[~np.isnan(intervals)]

    def place(interval: int) -> str:
        return rows.times.place(interval + 1)

    if choices.spacing == "rows" and known.size:
        notes.append("each row is one step, whatever its time")
        return None, float(known.mean() if known.max() < 2.1 * known.min() else np.median(known))
    scale = 86_400 if rows.times.are_dates else 1  # rates are round numbers in hertz
    is_fine = not rows.times.are_dates or known.min(initial=1) * scale < 30
    prefers_gaps = choices.spacing == "times"
    if is_fine and (rounded := rounded_steps(name, intervals * scale, place, prefers_gaps)):
        notes.append("the times are rounded")
        return rounded[0], rounded[1] / scale
    return whole_steps(name, intervals, place)


def _are_months(dates: pd.DatetimeIndex) -> bool:
    """Whether the dates all fall on the same day of their months, at the same time."""
    same_day = dates.day.nunique() == 1 or dates.is_month_end.all()
    return bool(same_day and (dates - dates.normalize()).nunique() == 1)


def _repeats_merged(values: np.ndarray, is_new: np.ndarray, how: str) -> np.ndarray:
    """One row for each time: the "first", "last" or "mean" of the samples that are present."""
    return np.asarray(pd.DataFrame(values).groupby(is_new.cumsum()).agg(how), float)


def _repeats_as_steps(
    name: str, times: np.ndarray, signals: np.ndarray, place: Callable[[int], str]
) -> np.ndarray:
    """Rising times for rows that stay in their order, so that each repeat is a step of its own.

    Args:
        times: as they were written down, one signal after another.
    """
    rows = pd.DataFrame({"signal": signals, "time": times})
    latest = rows.groupby("signal").time.cummax().to_numpy()
    if (is_astray := (times < latest) & ~rows.duplicated().to_numpy()).any():
        raise InputError(
            f"{name}: {place(int(is_astray.argmax()))} is out of order, so the rows cannot be kept "
            f"as they stand; {_TAKE_ONE}"
        )
    advances = np.where(np.diff(signals) == 0, np.diff(latest), 0)
    usual = step = float(np.median(advances[advances > 0])) if advances.any() else 1.0
    if advances.any() and np.mean(np.diff(times) == 0) > 0.25:  # the clock is too coarse
        step *= np.mean(advances > 0)
    is_gap = advances > 1.5 * usual
    return np.r_[0, np.where(is_gap, advances - usual + step, step).cumsum()]


def _repeats_error(name: str, places: list[str], n_repeats: int, n_rows: int) -> InputError:
    """The error for repeated times. `places` say where one of them stands first, and again."""
    advice, condition = _TAKE_ONE, ""
    if 4 * n_repeats > n_rows:
        advice = (
            "if they belong to several series, name the column that tells those apart with "
            "`Choices.id_column`, and if these are not the times, give `Choices.time_column`. "
            f"Otherwise {advice}"
        )
        condition = " if it is all one series,"
    return InputError(
        f"{name}: the time on {places[0]} occurs more than once, again on {places[1]}. "
        f"{n_repeats:,} row(s) repeat a time; {advice}. Or{condition} give "
        '`Choices(repeated_times="keep")`, which makes each row a step of its own, in the order '
        "of the file"
    )

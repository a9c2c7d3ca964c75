"""The cadence of rising times, and how many steps lie between each and the next.

Even times may look uneven: when they are rounded, skip weekends, or cross a change of the clocks.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError

DAYS_PER_MONTH = 365.2425 / 12
_STRETCH = 16  # over so many intervals, rounding errors cancel, and real unevenness does not

_WEEKENDS = {  # by the days that are worked, from Monday on
    "1111100": "Saturdays and Sundays",
    "1111001": "Fridays and Saturdays",
    "1111110": "Sundays",
}
_FEWEST_CLOSED_DAYS = 4  # fewer may be absent by chance
# One for each rule of when the clocks change. All of North America follows New York's.
_ZONES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "America/New_York",
    "Australia/Sydney",
    "Pacific/Auckland",
)
_HOUR, _NO_TIME = np.timedelta64(1, "h"), np.timedelta64(0, "s")


def whole_steps(
    name: str, intervals: np.ndarray, place: Callable[[int], str] = str
) -> tuple[np.ndarray | None, float]:
    """Measure the intervals between rising times in steps of their cadence.

    Args:
        intervals: positive, or NaN where one signal ends and the next begins. That is one step.
        place: says where the row that ends this interval stands in its file.

    Returns:
        Each interval's number of steps, or None if every one is a single step; and the cadence.
    """
    if np.isnan(intervals).all():
        return None, 1.0
    # The stride is odd, so that of two intervals that take turns it meets both.
    some = intervals[:: len(intervals) // 100_000 | 1]
    some = some[~np.isnan(some)] if np.isfinite(some).any() else intervals[~np.isnan(intervals)]
    usual = np.quantile(some, 0.25, method="lower")
    cadence = float(some[np.abs(some / usual - 1) < 0.2].mean())
    shortest, longest = np.nanmin(intervals), np.nanmax(intervals)
    if 0.8 * cadence < shortest and longest < 1.2 * cadence:
        return None, cadence
    ratios = np.nan_to_num(intervals / cadence, nan=1)
    whole = ratios.round()
    fits = (np.abs(ratios - whole) < 0.2) & (whole > 0)
    if fits.mean() < 0.95 or whole.min() < 1:
        first = int(whole.argmin() if fits.mean() >= 0.95 else fits.argmin())
        raise InputError(
            f"{name} has no regular cadence: only {np.floor(100 * fits.mean()):.0f}% of its "
            f"intervals are multiples of the usual one, and {place(first)} comes "
            f"{ratios[first]:.3g} times that after the time before it. The reservoir needs evenly "
            "spaced samples, though it allows gaps. To make each row one step, in order of time, "
            'give `Choices(spacing="rows")`; if these are not the times, name them with '
            "`Choices.time_column`"
        )
    return whole, cadence


def rounded_steps(
    name: str, intervals: np.ndarray, place: Callable[[int], str], prefers_gaps: bool
) -> tuple[np.ndarray, float] | None:
    """Measure intervals in steps, if the times are even but were rounded so that they look uneven.

    Their intervals have two neighbouring values, such as 2 and 3 ms, which take regular turns.
    The result is like that of `whole_steps`, or None for any other times.

    Args:
        prefers_gaps: whether an interval of twice the usual one is known to be a gap.
    """
    if len(intervals) < _STRETCH or np.isnan(intervals).all():
        return None
    shortest = np.nanmin(intervals)
    if not 1.1 * shortest < np.nanmax(intervals):
        return None
    for reach in (1.75, 2.25):  # the second admits intervals of 1 and 2 units
        is_single = intervals < reach * shortest
        singles = intervals[is_single]
        if (unit := singles.max() - shortest) > 0.1 * shortest:
            break
    else:
        return None
    in_units, cadence = singles / unit, float(singles.mean())
    n_longer = (singles > cadence).sum()
    are_neighbours = np.allclose(in_units, in_units.round(), 0, 0.02)
    if not are_neighbours or min(n_longer, len(singles) - n_longer) < 3:
        return None
    errors = pd.Series(np.where(is_single, intervals - cadence, np.nan)).rolling(_STRETCH).sum()
    if not errors.abs().max() < 1.25 * unit or errors.count() < len(singles) / 4 - _STRETCH:
        return None
    if shortest < 1.5 * unit and n_longer < 0.75 * len(singles):  # the longer ones may be gaps
        is_decimal_place = unit < 0.5 and np.isclose(unit, 10 ** np.log10(unit).round(), 0.01, 0)
        if prefers_gaps or not (is_decimal_place and _takes_exact_turns(singles > cadence)):
            return None
        raise InputError(
            f"{name}: at regular turns, first on {place(int((intervals > cadence).argmax()))}, an "
            "interval is twice as long as the others. If the times are rounded, give "
            '`Choices(spacing="rows")`; if samples are missing there, give '
            '`Choices(spacing="times")`'
        )
    whole = np.where(intervals > shortest + 1.5 * unit, (intervals / cadence).round(), 1)
    return whole, _roundest_cadence(intervals, whole, unit) or cadence


def _takes_exact_turns(is_longer: np.ndarray) -> bool:
    """Whether the longer intervals come too evenly to be gaps that fell by chance."""
    places = np.flatnonzero(is_longer)
    between = np.diff(places)
    reaches_ends = max(places[0], len(is_longer) - 1 - places[-1]) <= between.max()
    return len(places) > 5 and np.ptp(between) <= 1 and reaches_ends


def _roundest_cadence(intervals: np.ndarray, whole: np.ndarray, unit: float) -> float | None:
    """The cadence of the roundest rate, such as 360 Hz, that gives all these times."""
    times, steps = intervals.cumsum(), whole.cumsum()
    for digits in range(1, 7):
        cadence = 1 / float(f"{steps[-1] / times[-1]:.{digits}g}")
        if np.ptp(times - cadence * steps) < 1.001 * unit:
            return cadence
    return None


def time_step(cadence: float, in_days: bool) -> str:
    """A cadence in words, such as "30 min". It has a unit only if it is `in_days`."""
    if not in_days:
        return f"{cadence:.6g}"
    if cadence > 1 and abs((months := cadence / DAYS_PER_MONTH) - round(months)) < 1e-6:
        return f"{months:.0f} month(s)"
    for unit, per_day in [("d", 1), ("h", 24), ("min", 1440)]:
        if cadence * per_day > 0.999:
            return f"{cadence * per_day:.6g} {unit}"
    return f"{cadence * 86400:.6g} s"


def working_days(dates: pd.DatetimeIndex) -> tuple[np.ndarray, str, str] | None:
    """Number daily dates that never fall on a weekend by their working days.

    Returns:
        The numbers, the days that are worked, and a note that says what was done; None for any
        other dates.
    """
    if np.ptp(dates[:99].hour) > 1:  # in UTC, summer time moves the hour by one
        return None
    days = dates.to_numpy().astype("M8[D]")
    distinct = np.unique(days)
    worked = set(pd.DatetimeIndex(distinct).day_of_week)
    week = "".join("1" if day in worked else "0" for day in range(7))
    if week not in _WEEKENDS or len(distinct) < dates.nunique():
        return None
    numbers = np.busday_count(distinct[0], days, weekmask=week)
    n_closed = (distinct[-1] - distinct[0]).astype(int) - numbers.max()
    if n_closed < _FEWEST_CLOSED_DAYS or np.median(np.diff(np.unique(numbers))) > 1:
        return None
    return numbers.astype(float), week, f"working days are equal steps, without {_WEEKENDS[week]}"


def across_clock_changes(
    dates: pd.DatetimeIndex, signals: np.ndarray
) -> tuple[pd.DatetimeIndex, str] | None:
    """Turn local times into UTC, if an hour repeats or is skipped where a country's clocks change.

    Args:
        dates: as they were written down, one signal after another.
        signals: the number of the signal that each belongs to.

    Returns:
        The times in UTC, and a note that says what was done; None for any other times.
    """
    steps = np.diff(dates.to_numpy())
    if not (forward := steps[:10_000][steps[:10_000] > _NO_TIME]).size:
        return None
    usual = np.sort(forward)[len(forward) // 2]
    odd = dates[1:][((steps <= _NO_TIME) | (steps == usual + _HOUR)) & (np.diff(signals) == 0)]
    odd = odd[(odd.day_of_week == 6) & (odd.hour < 5) & odd.month.isin([3, 4, 9, 10, 11])]
    if usual > _HOUR or odd.empty:
        return None
    days, written = dates.normalize(), pd.Series(dates)
    latest = written.groupby([signals, days]).cummax().groupby([signals, days]).shift()
    is_first_pass, is_odd_day = ~(written <= latest).to_numpy(), days.isin(odd.normalize())

    def faults(times: pd.DatetimeIndex) -> tuple[int, int, int]:
        """How many times repeat on those Sundays, how many in all, and how many gaps there are."""
        order = np.lexsort([times.to_numpy(), signals])
        ratios = np.where(np.diff(signals) == 0, np.diff(times.to_numpy()[order]) / usual, 1)
        repeats = ratios < 0.5
        return (repeats & is_odd_day[order][1:]).sum(), repeats.sum(), (ratios > 1.5).sum()

    readings = []
    # A time may name the end of its interval, and then the change seems to come a step later.
    for zone, lead in product(_ZONES, (_NO_TIME, usual)):
        local = (dates - lead).tz_localize(zone, ambiguous=is_first_pass, nonexistent="NaT")
        if not local.hasnans:
            readings.append(local.tz_convert(None))
    best, before = min(readings, key=faults, default=dates), faults(dates)
    unexplained, n_repeats, n_gaps = faults(best)
    # Among many gaps, one in the night of the spring change proves nothing.
    explains_gap = n_gaps < before[2] and n_gaps <= len(dates) // 1000
    if unexplained or not (n_repeats < before[1] or explains_gap):
        return None
    changes = days[1:][(np.diff(dates - best) != _NO_TIME) & (np.diff(signals) == 0)].unique()
    more = f" and {len(changes) - 2} more day(s)" if len(changes) > 2 else ""
    listed = ", ".join(changes.sort_values()[:2].strftime("%Y-%m-%d"))
    return best, f"local times, whose clock changes on {listed}{more}"

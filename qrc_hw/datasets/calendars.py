"""Dates that only look uneven: days without weekends, and local times across a clock change."""

from itertools import product

import numpy as np
import pandas as pd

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


def working_days(dates: pd.DatetimeIndex) -> tuple[np.ndarray, str] | None:
    """Number daily dates that never fall on a weekend by their working days.

    Returns:
        The numbers, and a note that says what was done; None for any other dates.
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
    return numbers.astype(float), f"working days are equal steps, without {_WEEKENDS[week]}"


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

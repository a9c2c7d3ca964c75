"""The cadence of ascending times, and how many steps lie between each and the next."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError

DAYS_PER_MONTH = 365.2425 / 12
_STRETCH = 16  # over so many intervals, rounding errors cancel, and real unevenness does not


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
    n_longer, are_neighbours = (
        (singles > cadence).sum(),
        np.allclose(in_units, in_units.round(), 0, 0.02),
    )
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

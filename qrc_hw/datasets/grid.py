"""Puts samples on a regular grid of times, with NaN wherever one is missing."""

import numpy as np

from qrc_hw.errors import InputError

MAX_SAMPLES = 20_000_000
DAYS_PER_MONTH = 365.2425 / 12


def grid_steps(
    name: str, times: np.ndarray, starts: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Each time's place on a regular grid, and that grid's cadence.

    Args:
        times: ascending.
        starts: for several signals in a row, where each but the first begins. Each is ascending
            on its own, and follows the last without a gap.
    """
    intervals = np.diff(times)
    if starts is not None:
        intervals[starts - 1] = np.nan
    if len(intervals) == (0 if starts is None else len(starts)):
        return np.arange(len(times)), 1.0
    if not intervals.all():
        repeated = np.flatnonzero(intervals == 0) + 1
        raise InputError(
            f"{name}: the time of sample {repeated[0] + 1:,} (in order of time) occurs more than "
            "once; remove the repeats, or choose the times with --time-column (none: go by the "
            "order of the rows)"
        )
    some = intervals[:: len(intervals) // 100_000 | 1]
    some = some[~np.isnan(some)] if np.isfinite(some).any() else intervals[~np.isnan(intervals)]
    usual = np.quantile(some, 0.25, method="lower")
    cadence = float(some[np.abs(some / usual - 1) < 0.2].mean())
    if starts is not None:
        intervals[starts - 1] = cadence
    if 0.8 * cadence < intervals.min() and intervals.max() < 1.2 * cadence:  # no gaps
        return np.arange(len(times)), cadence
    ratios = intervals / cadence
    whole = ratios.round()
    share = np.mean((np.abs(ratios - whole) < 0.2) & (whole > 0))
    if share < 0.95 or whole.min() < 1:
        raise InputError(
            f"{name} has no regular cadence: its intervals run from {intervals.min():.3g} to "
            f"{intervals.max():.3g}, and only {share:.0%} are multiples of the usual "
            f"{cadence:.3g}. The reservoir needs evenly spaced samples, though it allows gaps. To "
            "go by the order of the rows, give --time-column none"
        )
    if whole.sum() > MAX_SAMPLES:
        raise InputError(f"{name} spans {whole.sum():,.0f} steps, and the limit is {MAX_SAMPLES:,}")
    return np.r_[0, whole.astype(np.int64).cumsum()], cadence


def on_grid(
    name: str, values: np.ndarray, times: np.ndarray, signals: np.ndarray | None = None
) -> tuple[list[np.ndarray], float, list[str]]:
    """Rows in any order as signals; also their cadence, and what was left out, in words.

    Args:
        values: a row for each time.
        signals: the number of the signal that each row belongs to; by default there is one.
    """
    left_out = []
    signals = np.zeros(len(times), np.int8) if signals is None else signals
    if not (timed := np.isfinite(times)).all():
        if n_lost := (~np.isnan(values[~timed])).any(axis=1).sum():
            left_out.append(f"{n_lost:,} row(s) without a time")
        values, times, signals = values[timed], times[timed], signals[timed]
    if not len(times):
        raise InputError(f"{name} has no samples with a time")
    is_next = signals[1:] != signals[:-1]
    if (signals[1:] < signals[:-1]).any() or ((times[1:] < times[:-1]) & ~is_next).any():
        order = np.lexsort([times, signals])
        values, times, signals = values[order], times[order], signals[order]
        is_next = signals[1:] != signals[:-1]
    starts = np.flatnonzero(is_next) + 1
    steps, cadence = grid_steps(name, times, starts if starts.size else None)
    if steps[-1] >= len(steps):
        grid = np.full((steps[-1] + 1, values.shape[1]), np.nan)
        grid[steps] = values
        values = grid
    return np.split(values, steps[starts]), cadence, left_out


def time_step(cadence: float, in_days: bool) -> str:
    """A cadence in words; in a fitting unit if the times were dates."""
    if not in_days:
        return f"{cadence:.6g}"
    if cadence > 1 and abs((months := cadence / DAYS_PER_MONTH) - round(months)) < 1e-6:
        return f"{months:.0f} month(s)"
    for unit, per_day in [("d", 1), ("h", 24), ("min", 1440)]:
        if cadence * per_day > 0.999:
            return f"{cadence * per_day:.6g} {unit}"
    return f"{cadence * 86400:.6g} s"

"""One series on a regular grid of times, with NaN wherever a sample is missing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.errors import InputError
from qrc_hw.model.feed import as_real_array

MAX_SAMPLES = 20_000_000


@dataclass(frozen=True, eq=False)
class Series:
    """Evenly spaced samples.

    Attributes:
        values: (n_steps, n_channels). A gap is a row of NaN; nothing is ever filled in.
        name, source: what it is called, and what was read or generated, in words.
        cadence: the time between samples, in the file's own unit.
        drive: for an input–output task, the input that `values` is to be predicted from.
    """

    values: np.ndarray
    name: str = "series"
    source: str = ""
    cadence: float = 1.0
    drive: np.ndarray | None = None

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.values).any(axis=1)

    def one_channel(self) -> np.ndarray:
        if self.values.shape[1] != 1:
            raise InputError(f"{self.name} has {self.values.shape[1]} channels; give one --column")
        return self.values[:, 0]


def as_series(values: "Series | ArrayLike") -> Series:
    if isinstance(values, Series):
        return values
    array = as_real_array(values, "a series")
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"a series must have the shape (n_steps,), got {array.shape}")
    return regular_series("series", "", array.reshape(len(array), -1), None)


def grid_steps(name: str, times: np.ndarray) -> tuple[np.ndarray, float]:
    """Each time's place on a regular grid, and that grid's cadence. Times must be ascending."""
    if len(times) < 2:
        return np.arange(len(times)), 1.0
    intervals = np.diff(times)
    if not intervals.all():
        raise InputError(
            f"{name}: the time {times[intervals.argmin()]:.10g} occurs more than once; remove the "
            "repeats, or choose the times with --time-column (none: go by the order of the rows)"
        )
    usual = np.quantile(intervals, 0.25, method="lower")
    ratios = intervals / (cadence := intervals[np.abs(intervals / usual - 1) < 0.2].mean())
    on_grid = (np.abs(ratios - ratios.round()) < 0.2) & (ratios > 0.5)
    if on_grid.mean() < 0.95 or ratios.min() <= 0.5 or ratios.round().sum() > MAX_SAMPLES:
        raise InputError(
            f"{name} has no regular cadence: its intervals run from {intervals.min():.3g} to "
            f"{intervals.max():.3g}, and only {on_grid.mean():.0%} are multiples of the usual "
            f"{cadence:.3g}. The reservoir needs evenly spaced samples, though it allows gaps"
        )
    return np.r_[0, ratios.round().astype(np.int64).cumsum()], float(cadence)


def regular_series(name: str, read: str, values: np.ndarray, times: np.ndarray | None) -> Series:
    """From rows in any order of time. `read` says where they came from."""
    if np.isinf(values).any():
        raise InputError(f"{name}: sample {np.isinf(values).any(axis=1).argmax() + 1} is infinite")
    remarks, cadence, steps = [read] * bool(read), 1.0, np.arange(len(values))
    if times is not None:
        order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        remarks += [f"{len(times) - len(order):,} row(s) without a time dropped"] * (
            len(order) < len(times)
        )
        remarks += ["rows sorted by time"] * bool((np.diff(order) < 0).any())
        values, (steps, cadence) = values[order], grid_steps(name, times[order])
    known = ~np.isnan(values).any(axis=1)
    if not known.any():
        raise InputError(f"{name} has no samples")
    steps = steps[known] - steps[known][0]
    grid = np.full((steps[-1] + 1, values.shape[1]), np.nan)
    grid[steps] = values[known]

    remarks.append(f"{len(steps):,} samples" + f", {cadence:.6g} apart" * (times is not None))
    remarks += [f"{(~known).sum():,} missing value(s) left out"] * (not known.all())
    if n_gaps := (np.diff(steps) > 1).sum():
        remarks.append(f"{n_gaps:,} gap(s)")
    return Series(grid, name, f"{name}: {'; '.join(remarks)}", cadence)

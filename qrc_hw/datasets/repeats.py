"""Rows that have the same time."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError

_TAKE_ONE = (
    'take one sample for each time, with `Choices(repeated_times="first")`, or last, or mean'
)


def merged(values: np.ndarray, is_new: np.ndarray, how: str) -> np.ndarray:
    """One row for each time: the "first", "last" or "mean" of the samples that are present."""
    return np.asarray(pd.DataFrame(values).groupby(is_new.cumsum()).agg(how), float)


def spread_out(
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


def refusal(name: str, places: list[str], n_repeats: int, n_rows: int) -> InputError:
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

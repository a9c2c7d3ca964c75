"""What the studies share."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.errors import InputError

Value = TypeVar("Value", int, float)
MOST_POINTS = 200


def checked_sweep(
    name: str, values: Iterable[Value], check: Callable[[Value], object]
) -> list[Value]:
    """The distinct values, ascending. `check` raises for one that is impossible."""
    listed = list(values)
    if not 0 < len(listed) <= MOST_POINTS:
        raise InputError(f"the sweep of {name} needs 1 to {MOST_POINTS} values, got {len(listed)}")
    for value in listed:
        check(value)
    return sorted(set(listed))


def log_slope(x: ArrayLike, y: ArrayLike) -> float | None:
    """The exponent of the power law that fits best; None for fewer than two points."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0]) if np.size(x) > 1 else None


def rms(differences: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(differences))))

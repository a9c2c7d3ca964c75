"""The errors that users see, and the argument checks that raise them."""

import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import TypeVar

Value = TypeVar("Value", int, float, str)
MOST_VALUES = 200  # of one setting in a sweep


class QrcError(Exception):
    """A failure whose message is written for the user."""


class InputError(QrcError, ValueError):
    """An argument, signal or file that cannot be used."""


def check_integer(name: str, value: object, minimum: int, maximum: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    if int(value) > maximum:
        raise InputError(f"{name} is limited to {maximum:,}, got {int(value):,}")
    return int(value)


def check_finite(name: str, value: object) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, got {value!r}")
    return float(value)


def check_positive(name: str, value: object) -> float:
    if (number := check_finite(name, value)) <= 0:
        raise InputError(f"{name} must be positive, got {value!r}")
    return number


def check_non_negative(name: str, value: object) -> float:
    if (number := check_finite(name, value)) < 0:
        raise InputError(f"{name} must not be negative, got {value!r}")
    return number


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def checked_sweep(
    name: str, values: Iterable[Value], check: Callable[[Value], object]
) -> list[Value]:
    """The distinct values, ascending. `check` raises for one that is impossible."""
    listed = list(values)
    if not 0 < len(listed) <= MOST_VALUES:
        raise InputError(f"the sweep of {name} needs 1 to {MOST_VALUES} values, got {len(listed)}")
    for value in listed:
        check(value)
    return sorted(set(listed))

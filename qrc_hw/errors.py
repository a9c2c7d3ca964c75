"""The errors that users see, and the argument checks that raise them."""

import difflib
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Self, TypeVar

Value = TypeVar("Value", int, float, str)
MOST_VALUES = 200  # of one setting in a sweep


class QrcError(Exception):
    """A failure whose message is written for the user."""


class InputError(QrcError, ValueError):
    """An argument, signal or file that cannot be used."""


class SettingError(InputError):
    """A fault in one setting.

    Attributes:
        key: the setting's dotted key, with the place in a list in brackets.
        template: the message, with {key} in the place of that key.
        siblings: if the key is unknown, the keys that its table can have.
    """

    def __init__(self, key: str, template: str, siblings: Sequence[str] = ()) -> None:
        super().__init__(key, template, siblings)
        self.key, self.template, self.siblings = key, template, siblings

    def __str__(self) -> str:
        return self.naming(self.key)

    def naming(self, name: str) -> str:
        """The message, with another name for the setting."""
        return self.template.replace("{key}", name, 1)

    def within(self, parent: str) -> Self:
        """The same fault, as seen from the settings that hold this one under the key `parent`."""
        return type(self)(f"{parent}.{self.key}", *self.args[1:])

    def with_nearest(self, others: Iterable[str]) -> InputError:
        """For an unknown key, the message with the most similar of its siblings and these keys."""
        key = self.key[:80].lower()
        parent = self.key[: self.key.rfind(".") + 1]

        def likeness(name: str) -> float:
            """That of the whole keys or, counting a little less, that of their last parts."""
            whole = difflib.SequenceMatcher(None, key, name).ratio()
            ends = difflib.SequenceMatcher(None, key.split(".")[-1], name.split(".")[-1])
            return max(whole, 0.8 * ends.ratio() + 0.2 * whole)

        nearest = max([*(parent + name for name in self.siblings), *others], key=likeness)
        return InputError(f"{self.naming(self.key[:80])}; did you mean {nearest}?")


def check_integer(name: str, value: object, minimum: int, maximum: float = math.inf) -> int:
    """The value as an int. Raises InputError unless it is a whole number in this range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    if int(value) > maximum:
        raise InputError(f"{name} is limited to {maximum:,}, got {int(value):,}")
    return int(value)


def check_finite(name: str, value: object) -> float:
    """The value as a float. Raises InputError unless it is a finite number."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, got {value!r}")
    return float(value)


def check_positive(name: str, value: object) -> float:
    """The value as a float. Raises InputError unless it is finite and above 0."""
    if (number := check_finite(name, value)) <= 0:
        raise InputError(f"{name} must be positive, got {value!r}")
    return number


def check_non_negative(name: str, value: object) -> float:
    """The value as a float. Raises InputError unless it is finite and at least 0."""
    if (number := check_finite(name, value)) < 0:
        raise InputError(f"{name} must not be negative, got {value!r}")
    return number


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise InputError unless the value is one of the choices."""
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

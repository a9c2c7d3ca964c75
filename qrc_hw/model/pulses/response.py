"""A control line's measured impulse response, and the file that holds one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field

from qrc_hw.errors import InputError
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import NONE, Finite, Listed, Positive

if TYPE_CHECKING:
    from qrc_hw.storage.tables.table import Table

_MOST_VALUES = 100_000
_MOST_BYTES = 2 * 10**7
_ONSET = 0.01  # of the peak
_LEAST_AREA = 0.01  # of the area under its magnitude
_FEWEST_TO_JUDGE = 20  # values, to tell a step response from an impulse response
_NANOSECONDS = {"ps": 1e-3, "ns": 1.0, "us": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9, "sec": 1e9} | {
    "picoseconds": 1e-3,
    "nanoseconds": 1.0,
    "microseconds": 1e3,
    "seconds": 1e9,
}


class ImpulseResponse(Settings):
    """What a control line makes of a very short pulse.

    It is scaled to an area of 1, so that a constant passes unchanged.

    Args:
        step_ns: the time between the values. Each holds for that long, the first from time 0.
        values: in any unit, and up to 100,000.

    Raises:
        InputError: if the values add up to about 0, as on a line that passes no constant.
    """

    step_ns: Positive
    values: Annotated[Listed[Finite], Field(min_length=1, max_length=_MOST_VALUES)]

    def __post_init__(self) -> None:
        if not abs(np.sum(self.values)) > _LEAST_AREA * np.abs(self.values).sum():
            raise InputError(
                "the impulse response adds up to about 0, so this line could not hold a frequency"
            )

    def __repr__(self) -> str:
        return f"ImpulseResponse({len(self.values):,} values, {self.step_ns:.4g} ns apart)"

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a table of evenly spaced times, and the response at each.

        The times' heading gives their unit, as in `time_ns` or `Time (s)`. What comes before the
        rise to 1% of the peak is the cable's delay, which an experiment allows for, and is dropped.

        Args:
            path: a file with two columns, the time and the response.

        Raises:
            InputError: for other columns, a missing value or unit, uneven times or a step response.
        """
        from qrc_hw.storage.tables.reading import read_table  # only here, since it loads pandas

        table = read_table(Path(path), limit=_MOST_BYTES)
        times_ns, values = _times_and_values(table)
        upright = values * np.sign(values.sum())
        if (
            len(values) >= _FEWEST_TO_JUDGE
            and upright[-len(values) // 10 :].mean() > upright.max() / 2
        ):
            raise InputError(
                f"{path} ends near its peak, as a step response does; give the differences of its "
                "values, which are the impulse response"
            )
        quiet = np.flatnonzero(upright[: upright.argmax()] < _ONSET * upright.max())
        step_ns = (times_ns[-1] - times_ns[0]) / (len(values) - 1)
        return cls(float(f"{step_ns:.9g}"), values[quiet[-1] + 1 if len(quiet) else 0 :].tolist())

    @property
    def length_ns(self) -> float:
        """The time after which it is 0."""
        return self.step_ns * len(self.values)

    def risen(self, times_ns: np.ndarray) -> np.ndarray:
        """The step response: how much of a step at time 0 has arrived by these times.

        Args:
            times_ns: since the step, in ns.
        """
        arrived = np.r_[0.0, np.cumsum(self.values)]
        return np.interp(times_ns, self.step_ns * np.arange(len(arrived)), arrived / arrived[-1])


def _times_and_values(table: "Table") -> tuple[np.ndarray, np.ndarray]:
    """The times in ns, and the response."""
    from qrc_hw.storage.tables.cells import plain_name

    columns = [column for column in range(len(table.names)) if table.is_filled(column).any()]
    rows = np.flatnonzero(table.filled_rows())
    has_row_numbers = len(columns) == 3 and (np.diff(table.values[rows, columns[0]]) == 1).all()
    if has_row_numbers and not table.names[columns[0]]:  # as pandas writes them
        columns = columns[1:]
    if len(columns) != 2 or len(rows) < 2:
        raise InputError(
            f"{table.name} must have two columns, the time and the response, and at least two "
            f"rows; it has {len(rows):,} row(s) of {table.describe(*columns)}"
        )

    def nanoseconds_in_unit(column: int) -> float | None:
        heading = plain_name(table.names[column])
        words = f"{heading} {plain_name(table.units.get(heading, ''))}".split()
        return _NANOSECONDS.get(words[-1]) if words else None

    if not nanoseconds_in_unit(columns[0]):
        columns.reverse()
    if (unit := nanoseconds_in_unit(columns[0])) is None:
        raise InputError(
            f"{table.name} does not give the unit of its times; head their column with time_ns or "
            "time_s"
        )
    numbers = table.numbers(columns, rows)
    if (is_faulty := ~np.isfinite(numbers).all(axis=1)).any():
        raise InputError(
            f"{table.name}, {table.place(rows[is_faulty.argmax()])}: a value is missing"
        )
    order = np.argsort(numbers[:, 0], kind="stable")
    times, values = numbers[order].T
    steps = np.diff(times)
    if (is_uneven := ~(np.abs(steps - steps.mean()) < steps.mean() / 2)).any():
        raise InputError(
            f"{table.name}, {table.place(rows[order[is_uneven.argmax() + 1]])}: the times must be "
            "evenly spaced"
        )
    return unit * times, values


def names_a_response_file(setting: object) -> bool:
    """Whether the setting `impulse_response` is a path."""
    return isinstance(setting, str | Path) and setting != NONE


def _from_a_file(setting: Any) -> Any:
    return ImpulseResponse.read(setting) if names_a_response_file(setting) else setting


ResponseSetting = Annotated[ImpulseResponse | None, BeforeValidator(_from_a_file)]

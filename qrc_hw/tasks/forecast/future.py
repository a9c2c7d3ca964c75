"""The values past the end of a series, with their times, names and intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.datasets.containers import Series
from qrc_hw.errors import InputError
from qrc_hw.learning.forecasting.predictor import Roles
from qrc_hw.memory import require_memory
from qrc_hw.workflow.result import Report, Rows

_FIRST_SHOWN, _LAST_SHOWN = 10, 2


@dataclass(frozen=True, eq=False)
class Future:
    """A forecast that goes on from the end of a series.

    Attributes:
        values: (horizon, n_targets).
        times: of its steps, or their numbers, from 0, if the series has no times.
        channels: the name of each target.
        half_widths: of the prediction intervals, for as many of the first steps as have any.
        coverage: the share of the values that the intervals are meant to hold.
        diverged_at: the step, from 1, at which a closed loop left every plausible range, if it did.
            The values from there on repeat the one before.
        is_stand_in: whether a linear model gave it, since the series ends far outside the range
            that the reservoir was trained on.
    """

    values: np.ndarray
    times: pd.Index
    channels: list[str]
    half_widths: np.ndarray
    coverage: float
    diverged_at: int | None
    is_stand_in: bool

    @property
    def lower(self) -> np.ndarray:
        """The lower ends of the intervals, for the steps that have any."""
        return self.values[: len(self.half_widths)] - self.half_widths

    @property
    def upper(self) -> np.ndarray:
        """The upper ends of the intervals, for the steps that have any."""
        return self.values[: len(self.half_widths)] + self.half_widths

    def frame(self) -> pd.DataFrame:
        """A row for each step: its time, and each target's value and any interval."""
        columns = [pd.Series(self.times, name=self.times.name)]
        for target, name in enumerate(self.channels):
            columns.append(pd.Series(self.values[:, target], name=name))
            if len(self.half_widths):
                columns.append(pd.Series(self.lower[:, target], name=f"{name} lower"))
                columns.append(pd.Series(self.upper[:, target], name=f"{name} upper"))
        return pd.concat(columns, axis=1)

    def summary(self) -> dict[str, Any]:
        """The forecast as a JSON object."""
        are_dates = self.times.dtype.kind in "Mm"
        return {
            "times": (self.times.astype(str) if are_dates else self.times).tolist(),
            "channels": self.channels,
            "values": self.values.tolist(),
            "lower": self.lower.tolist(),
            "upper": self.upper.tolist(),
            "diverged_at": self.diverged_at,
            "is_stand_in": self.is_stand_in,
        }

    def report(self) -> Report:
        """Its first and last values, and what is to be said of them."""
        horizon, n_intervals = len(self.values), len(self.half_widths)
        heading = f"{horizon:,} step(s) past the end"
        if n_intervals:
            heading += f", ± the half-width of a {100 * self.coverage:g}% interval"
        if 0 < n_intervals < horizon:
            heading += f" for the first {n_intervals:,}, beyond which no errors are known"
        yield f"{heading}:"
        shown = [*range(horizon)[:_FIRST_SHOWN], *range(_FIRST_SHOWN, horizon)[-_LAST_SHOWN:]]
        times = self.times[shown]
        names = times.astype(str) if times.dtype.kind != "f" else [f"{t:.10g}" for t in times]
        rows = [[name, *self._cells(step)] for name, step in zip(names, shown, strict=True)]
        if horizon > len(shown):
            rows.insert(_FIRST_SHOWN, ["…", *[""] * len(self.channels)])
        yield Rows([str(self.times.name), *self.channels], rows)
        yield from self.cautions()

    def cautions(self) -> list[str]:
        """A sentence each if it diverged, and if a linear model stood in."""
        said = []
        if self.diverged_at:
            said.append(
                f"The forecast diverged at step {self.diverged_at:,}, far outside the training "
                "range. From there on its last value is held, and means nothing."
            )
        if self.is_stand_in:
            said.append(
                "The series ends far outside the range that the reservoir was trained on, so a "
                "linear model of its changes stood in."
            )
        return said

    def _cells(self, step: int) -> list[str]:
        cells = [f"{value:.6g}" for value in self.values[step]]
        if step >= len(self.half_widths):
            return cells
        return [
            f"{c} ± {width:.2g}" for c, width in zip(cells, self.half_widths[step], strict=True)
        ]


def require_room_for(horizon: int, n_channels: int) -> None:
    """Raise InputError unless a forecast of so many steps fits into memory, as text too."""
    require_memory("the forecast", lambda n: 400 * n_channels * n, horizon, "steps")


def with_known_future(series: Series, roles: Roles, horizon: int) -> np.ndarray:
    """The series, `aligned`, with its known channels going on for so many steps.

    Raises:
        InputError: if they do not go on so far.
    """
    if not roles.known:
        return series.values
    tail = series.values[:0] if series.tail is None else series.tail[:horizon]
    is_given = ~np.isnan(tail[:, roles.known]).any(axis=1)
    if (n_given := int(np.r_[is_given, False].argmin())) < horizon:
        names = ", ".join(repr(series.channel_names[channel]) for channel in roles.known)
        raise InputError(
            f"{names} must be known for the {horizon:,} step(s) of the forecast, and {series.name} "
            f"gives {n_given:,}. Add rows at its end that hold them, with the other channels empty"
        )
    return roles.aligned(np.vstack([series.values, tail]))

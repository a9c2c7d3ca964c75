"""The time of each step of a series, also past its end."""

from typing import Literal

import numpy as np
import pandas as pd

from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Finite, Positive, Whole


class Calendar(Settings):
    """The times of evenly spaced samples.

    They count from a late sample, so that forecasts go on from the clock as it last stood.

    Attributes:
        step: the number of one sample, counted from 0.
        time: that sample's time: a number, or a date in ISO 8601.
        interval: between two samples, in the `unit`.
        unit: "number" for plain numbers, "day", "month" or "working day". A `time` that is a
            number of days is a duration.
        week: which days are worked, from Monday on.
    """

    step: Whole
    time: Finite | str
    interval: Positive
    unit: Literal["number", "day", "month", "working day"] = "number"
    week: str = "1111111"

    def times(self, steps: np.ndarray) -> pd.Index:
        """The times of the samples with these numbers."""
        elapsed = (steps - self.step) * self.interval
        resolution = "us" if self.interval > 1e-8 else "ns"
        if not isinstance(self.time, str) and self.unit == "day":
            return pd.to_timedelta(self.time + elapsed, "D").round(resolution)
        if not isinstance(self.time, str):
            are_whole = float(self.time).is_integer() and float(self.interval).is_integer()
            return pd.Index((self.time + elapsed).astype(int if are_whole else float))
        date = pd.Timestamp(self.time)
        if self.unit == "day":
            interval = pd.Timedelta(days=self.interval).round(resolution).as_unit(resolution)
            return date + pd.to_timedelta((steps - self.step) * interval.to_timedelta64())
        naive, counts = date.tz_localize(None), elapsed.round().astype(int)
        day = naive.to_datetime64().astype("M8[D]")
        if self.unit == "working day":
            days = np.busday_offset(day, counts, weekmask=self.week)
        else:
            months = day.astype("M8[M]") + counts
            ends = (months + 1).astype("M8[D]") - 1
            same_days = np.minimum(months.astype("M8[D]") + naive.day - 1, ends)
            days = ends if naive.is_month_end else same_days
        return (pd.DatetimeIndex(days) + (naive - naive.normalize())).tz_localize(date.tz)

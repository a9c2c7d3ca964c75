"""A trained forecaster that continues any series like its own, and its file."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.grid import MAX_SAMPLES
from qrc_hw.datasets.readers.in_memory import as_series
from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.engines.base import Engine
from qrc_hw.learning.forecasting.features import Readings
from qrc_hw.learning.forecasting.predictor import Predictor
from qrc_hw.learning.forecasting.stored import StoredForecaster
from qrc_hw.learning.recordings import Recording
from qrc_hw.learning.saved_model import model_file, with_profile_read, with_profile_written
from qrc_hw.settings.base import from_table, to_table
from qrc_hw.storage.documents import intact, read_json, write_atomically
from qrc_hw.storage.formats import FORECASTER
from qrc_hw.tasks.forecast.future import Future, require_room_for, with_known_future

DEFAULT_COVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class ForecastModel:
    """A trained forecaster, to save as JSON.

    It is the `model` of a forecast's result and the `model_` of a `ReservoirForecaster`, or comes
    from `load`.

    Attributes:
        predictor: its features, the scaling of its input, and its trained weights.
        recording: the channels' names and the time step of the series that it learned from.
        half_widths: of its prediction intervals, (n_steps, n_targets), from held-out errors on that
            series; None if it has none.
        coverage: the share of the values that those are meant to hold.
    """

    predictor: Predictor
    recording: Recording
    half_widths: np.ndarray | None = None
    coverage: float = DEFAULT_COVERAGE

    @property
    def readings(self) -> Readings:
        """Its reservoir, observables and engine, and how those give its features."""
        assert isinstance(self.predictor.features, Readings)
        return self.predictor.features

    @property
    def engine(self) -> Engine:
        """The engine that it was trained on, and forecasts with."""
        return self.readings.engine

    def predict(self, series: Any, horizon: int) -> np.ndarray | pd.DataFrame:
        """The values past the end of a series, (horizon, n_targets).

        It warns if the run diverges. For pandas data it gives a data frame, with times and names.

        Args:
            series: as for `qrc.forecast`, with the channels that it learned from. Any that have to
                be known for the future go on in further rows, in which the others are NaN.
            horizon: how many steps to forecast.

        Raises:
            InputError: for other channels or another time step, too few samples, or a horizon
                beyond that of a direct forecaster.
        """
        future = self.future(self.matched(as_series(series)), horizon)
        return in_the_form_of(series, future, future.values, warns=True)

    def matched(self, series: Series) -> Series:
        """A new series, with this model's channels in their order.

        Args:
            series: the one that is to be continued.

        Raises:
            InputError: for other channels or another time step, or too few samples.
        """
        n_channels = self.predictor.roles.n_channels
        ours, theirs = self.recording, Recording(series.channels, series.time_step)
        if series.values.shape[1] == n_channels == 1:  # a lone heading may name the file's subject
            ours, theirs = replace(ours, channels=None), replace(theirs, channels=None)
        numbers = np.arange(series.values.shape[1])[None]
        ((order,),) = ours.matched([numbers], theirs, series.name)
        if len(order) != n_channels:
            raise InputError(
                f"{series.name} has {len(order)} channel(s), and the model was trained on "
                f"{n_channels}"
            )
        if len(series.values) < self.predictor.reach:
            raise InputError(
                f"{series.name} has {len(series.values):,} samples, and the model needs the latest "
                f"{self.predictor.reach:,}"
            )
        return series.with_channels(order.tolist())

    def future(self, series: Series, horizon: int, last_row: np.ndarray | None = None) -> Future:
        """The forecast past the end of a series, with its times and intervals.

        Args:
            series: as `matched` gives it.
            horizon: how many steps to forecast.
            last_row: the features of the series' last step, if they have been read already.
        """
        predictor, roles, n_samples = self.predictor, self.predictor.roles, len(series.values)
        self.require_horizon(horizon)
        if not series.present[-predictor.features.reach :].all():
            warnings.warn(
                f"{series.name} has a gap just before its end, across which the last value is held",
                stacklevel=2,
            )
        values = with_known_future(series, roles, horizon)
        paths = predictor.paths(values, np.array([n_samples - 1]), horizon, last_row)
        half_widths = paths.values[0, :0] if self.half_widths is None else self.half_widths
        names = series.channels or (["value"] if roles.n_channels == 1 else series.channel_names)
        return Future(
            paths.values[0],
            series.times(n_samples + np.arange(horizon)),
            [names[target] for target in roles.targets],
            half_widths[:horizon],
            self.coverage,
            int(paths.n_sound[0]) + 1 if paths.has_diverged[0] else None,
            bool(paths.is_stand_in[0]),
        )

    def require_horizon(self, horizon: int) -> None:
        """Raise InputError unless it can forecast so many steps.

        Args:
            horizon: how many steps to forecast.
        """
        predictor = self.predictor
        check_integer("`horizon`", horizon, 1, MAX_SAMPLES)
        require_room_for(horizon, predictor.roles.n_channels)
        if predictor.is_direct and horizon > len(predictor.leads):
            raise InputError(
                f"the model forecasts up to {len(predictor.leads):,} steps directly, and feeds "
                f"nothing back; for {horizon:,}, train it with that `horizon`"
            )

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, in place of any file at this path.

        Args:
            path: the file to write.

        Raises:
            InputError: if its engine may spend QPU time, or has a noise model.
        """
        write_atomically(Path(path), self.to_json().encode())

    def to_json(self) -> str:
        """The text that `save` writes."""
        stored = StoredForecaster.of(
            self.predictor, self.recording, self.half_widths, self.coverage
        )
        return FORECASTER.text(with_profile_written(to_table(stored), self.engine))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved model.

        Args:
            path: its file, or a result folder that holds one.

        Raises:
            InputError: naming the file and the cause, if it is damaged or of a newer format.
        """
        with intact(model_file(Path(path))) as file:
            contents = with_profile_read(FORECASTER.current(read_json(file), file), file)
            stored = from_table(StoredForecaster, contents)
            predictor = stored.predictor()
            return cls(predictor, stored.recording, stored.intervals(), stored.coverage)


def in_the_form_of(data: Any, future: Future, values: np.ndarray, warns: bool = False) -> Any:
    """Values for a future's steps: for pandas data a data frame with its kind of index."""
    for caution in future.cautions() if warns else ():
        warnings.warn(caution, stacklevel=3)
    if not isinstance(data, pd.Series | pd.DataFrame):
        return values
    index, times = data.index, future.times
    if isinstance(index, pd.PeriodIndex) and isinstance(times, pd.DatetimeIndex):
        times = times.to_period(index.freq)
    elif isinstance(times, pd.DatetimeIndex) and (zone := getattr(index, "tz", None)):
        times = times.tz_convert(zone) if times.tz else times.tz_localize(zone)
    elif times.name == "step" and index.dtype.kind in "iu" and index.is_monotonic_increasing:
        times = times + index[0]
    labels = {str(label): label for label in pd.DataFrame(data).columns}
    columns = [labels.get(name, name) for name in future.channels]
    return pd.DataFrame(values, times.rename(index.name), columns)

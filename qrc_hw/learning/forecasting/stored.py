"""A forecaster as the plain numbers and settings of its file."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.stored import StoredEngine, storable
from qrc_hw.learning.forecasting.classical import NoFeatures
from qrc_hw.learning.forecasting.features import Features, Readings, Restarted, Streamed
from qrc_hw.learning.forecasting.predictor import OwnPast, Predictor, Roles
from qrc_hw.learning.forecasting.ridge import Linear
from qrc_hw.learning.forecasting.scaling import Scaling
from qrc_hw.learning.recordings import Recording
from qrc_hw.learning.saved_model import Weights
from qrc_hw.model.observables import ObservablesSetting, plain_observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Count, Finite, Flag, Listed, Natural, NonNegative, Positive, Tried

_Steps = Annotated[Count, Field(le=20_000_000)]


class _Readout(Settings):
    """The scaling and the weights of a `Predictor`. The own past has a column for each output."""

    input_range: Listed[Listed[Finite]]
    feeds_changes: Flag
    gain: Positive
    is_cut: Flag
    n_raw: Natural
    own_past: Weights
    ridge: Weights

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        scaling, (weights, offsets) = predictor.scaling, predictor.own_past
        return cls(
            scaling.ends.tolist(),
            scaling.is_of_changes,
            scaling.gain,
            scaling.is_cut,
            predictor.n_raw,
            Weights(offsets.ravel().tolist(), weights.reshape(-1, offsets.size).tolist()),
            Weights(predictor.ridge.offsets.tolist(), predictor.ridge.weights.tolist()),
        )

    def predictor(
        self, features: Features, size: int, roles: Roles, leads: np.ndarray, is_direct: bool
    ) -> Predictor:
        """The predictor on `size` features. Raises InputError unless the weights fit those."""
        shape = len(roles.outputs(is_direct)), len(leads)
        n_columns = shape[0] * shape[1]
        self.own_past.require_shape(len(self.own_past.weights), n_columns)
        self.ridge.require_shape(self.n_raw * roles.n_channels + size, n_columns)
        ends = np.reshape(self.input_range, (2, roles.n_channels))
        if (ends[0] > ends[1]).any():
            raise InputError("input_range must hold each channel's low end, and then its high end")
        return Predictor(
            features,
            Scaling(ends, self.feeds_changes, self.gain, self.is_cut),
            roles,
            leads,
            OwnPast(
                np.reshape(self.own_past.weights, (-1, *shape)),
                np.reshape(self.own_past.offsets, shape),
            ),
            self.n_raw,
            Linear(np.reshape(self.ridge.weights, (-1, n_columns)), np.array(self.ridge.offsets)),
            is_direct,
        )


class _Windows(Settings):
    lengths: Tried[_Steps]
    n_read: Count


class _Stream(Settings):
    n_readings: _Steps
    washout: Annotated[Natural, Field(le=20_000_000)]
    stretch: _Steps


class StoredForecaster(Settings):
    """What a forecaster's model.json holds. Channels count from 0.

    Attributes:
        windows, stream: one of them says how the reservoir is read.
        ahead: the steps of a direct forecast, or those by which a closed loop feeds back.
    """

    reservoir: Reservoir
    observables: ObservablesSetting
    engine: StoredEngine
    windows: _Windows | None
    stream: _Stream | None
    n_channels: Annotated[Count, Field(le=10_000)]
    known: Listed[Natural]
    target: Natural | None
    recording: Recording
    is_direct: Flag
    ahead: _Steps
    coverage: Annotated[Positive, Field(lt=1)]
    half_widths: Listed[Listed[NonNegative]]
    readout: _Readout
    stand_in: _Readout | None

    def __post_init__(self) -> None:
        self.reservoir.inputs(self.n_channels)
        named = [*self.known, *([] if self.target is None else [self.target])]
        are_channels = len(set(named)) == len(named) and max(named, default=0) < self.n_channels
        if not are_channels or len(self.recording.channels or ()) not in (0, self.n_channels):
            raise InputError("its target, known inputs and names do not fit its channels")
        if (self.windows is None) == (self.stream is None):
            raise InputError("it must have either windows or a stream")
        if self.windows and self.windows.n_read > self.reservoir.n_nodes:
            raise InputError("it reads more nodes than its reservoir has")

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        recording: Recording,
        half_widths: np.ndarray | None,
        coverage: float,
    ) -> Self:
        """What is stored of this predictor. Raises InputError if no file can hold its engine."""
        features, windows, stream = predictor.features, None, None
        if isinstance(features, Restarted):
            windows = _Windows(features.lengths, features.n_read)
        else:
            assert isinstance(features, Streamed)
            stream = _Stream(features.readings[-1], features.washout, features.stretch)
        return cls(
            features.reservoir,
            plain_observables(features.choice),
            storable(features.engine),
            windows,
            stream,
            *predictor.roles,
            recording,
            predictor.is_direct,
            int(predictor.leads[-1]),
            coverage,
            [] if half_widths is None else half_widths.tolist(),
            _Readout.of(predictor),
            _Readout.of(predictor.stand_in) if predictor.stand_in else None,
        )

    def predictor(self) -> Predictor:
        """The predictor. Damaged weights raise errors that `intact` turns into InputError."""
        features = self._features()
        leads = np.arange(1 if self.is_direct else self.ahead, self.ahead + 1)
        rest = self._roles, leads, self.is_direct
        stand_in = self.stand_in.predictor(NoFeatures(), 0, *rest) if self.stand_in else None
        return replace(
            self.readout.predictor(features, features.sizes[-1], *rest), stand_in=stand_in
        )

    def intervals(self) -> np.ndarray:
        """The half-widths, (n_steps, n_targets). Raises ValueError for another shape."""
        return np.reshape(self.half_widths, (len(self.half_widths), len(self._roles.targets)))

    @property
    def _roles(self) -> Roles:
        return Roles(self.n_channels, tuple(self.known), self.target)

    def _features(self) -> Readings:
        source = self.reservoir, self.observables, self.engine
        if self.windows:
            return Restarted(*source, self.windows.lengths, self.windows.n_read)
        assert self.stream
        return Streamed(
            *source, (self.stream.n_readings,), self.stream.washout, self.stream.stretch
        )

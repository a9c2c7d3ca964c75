"""A trained forecaster: how it continues a series, directly or by feeding on its own output."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.learning.forecasting.features import Features, windows_up_to
from qrc_hw.learning.forecasting.ridge import Linear
from qrc_hw.learning.forecasting.scaling import FARTHEST_FED, Scaling
from qrc_hw.parallel import one_blas_thread

# In units of half the training range, from its middle.
_UNFAMILIAR = 1.5  # a start this far out is left to the stand-in
_DIVERGED = 5.0  # times the larger of 1 and the start's own distance
_STEPS_AT_ONCE = 256  # between two looks at a closed loop


class Roles(NamedTuple):
    """What the channels of a series are for. Channels are given by their indices.

    Attributes:
        known: those whose future is given. The reservoir is fed them one step early.
        target: the one that is wanted; None for all that are not known.
    """

    n_channels: int
    known: tuple[int, ...] = ()
    target: int | None = None

    @property
    def unknown(self) -> list[int]:
        """The channels that a closed loop has to forecast."""
        return [channel for channel in range(self.n_channels) if channel not in self.known]

    @property
    def targets(self) -> list[int]:
        """The channels that are wanted."""
        return self.unknown if self.target is None else [self.target]

    def outputs(self, is_direct: bool) -> list[int]:
        """The channels that a readout gives."""
        return self.targets if is_direct else self.unknown

    def require_closed_loop(self, is_direct: bool, horizon: int) -> None:
        """Raise InputError if a direct forecast of so many steps cannot use known channels."""
        if self.known and is_direct and horizon > 1:
            raise InputError(
                "`known` channels are fed step by step, so beyond one step they need "
                '`strategy="closed_loop"`, on a simulator. A direct forecast sees only their past, '
                "which needs no `known`"
            )

    def aligned(self, values: np.ndarray) -> np.ndarray:
        """The samples, with each known channel a step early. Its last value is held."""
        aligned = values.copy()
        aligned[:-1, self.known] = values[1:, self.known]
        return aligned


def bridged(values: np.ndarray) -> np.ndarray:
    """The samples, with the last one before each gap held across it."""
    return pd.DataFrame(values).ffill().bfill().to_numpy() if np.isnan(values).any() else values


class OwnPast(NamedTuple):
    """A linear forecast of each channel from its own raw samples.

    Attributes:
        weights: (n_lags, n_outputs, n_leads), the oldest sample first.
        offsets: (n_outputs, n_leads).
    """

    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def nothing(cls, n_outputs: int, n_leads: int) -> Self:
        """The forecast 0."""
        return cls(np.zeros((0, n_outputs, n_leads)), np.zeros((n_outputs, n_leads)))

    @classmethod
    def of_changes(cls, weights: np.ndarray, offsets: np.ndarray) -> Self:
        """The forecast that adds so much of the latest changes to the latest sample."""
        of_samples = -np.diff(weights, axis=0, prepend=0, append=0)
        of_samples[-1] += 1
        return cls(of_samples, offsets)

    def at(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The forecasts (n_steps, n_outputs, n_leads) from these steps of the outputs' samples."""
        found = [
            windows_up_to(own, steps, len(self.weights)) @ weights
            for own, weights in zip(values.T, self.weights.swapaxes(0, 1), strict=True)
        ]
        return np.stack(found, axis=1) + self.offsets


class Paths(NamedTuple):
    """Forecasts from several starts.

    Attributes:
        values: (n_starts, horizon, n_targets).
        n_sound: for each start, the values before it diverged. The last of them is then held.
        is_stand_in: for each start, whether a linear model took over.
    """

    values: np.ndarray
    n_sound: np.ndarray
    is_stand_in: np.ndarray

    @property
    def has_diverged(self) -> np.ndarray:
        """For each start, whether its run diverged."""
        return self.n_sound < self.values.shape[1]


@dataclass(frozen=True, eq=False)
class Predictor:
    """A forecast as the sum of a linear model of each channel's own past, and a ridge.

    Attributes:
        leads: how many steps ahead it forecasts: 1 to some number if it `is_direct`, and otherwise
            one number, beyond which it feeds on its own output.
        n_raw: how many of the latest inputs the ridge sees, before the features.
        ridge: its columns are the leads of the first output, then those of the second, and so on.
        stand_in: takes over where a series ends far outside the training range.
    """

    features: Features
    scaling: Scaling
    roles: Roles
    leads: np.ndarray
    own_past: OwnPast
    n_raw: int
    ridge: Linear
    is_direct: bool = False
    stand_in: "Predictor | None" = None

    @property
    def reach(self) -> int:
        """How many of the latest samples a forecast needs."""
        reach = max(self.features.reach, len(self.own_past.weights), self.n_raw)
        return max(reach + int(self.leads[0]) - 1, self.stand_in.reach if self.stand_in else 0)

    def paths(
        self, values: np.ndarray, starts: np.ndarray, horizon: int, rows: np.ndarray | None = None
    ) -> Paths:
        """The forecasts that go on from these steps of a series. No later sample has a say.

        Args:
            values: the series, `aligned`. Its gaps are bridged.
            rows: for a direct forecast, the features of these steps, if they are at hand.
        """
        values = bridged(values)
        with one_blas_thread():
            if self.is_direct:
                found = self._from_steps(values, starts, rows).swapaxes(1, 2)[:, :horizon]
                n_sound = np.full(len(starts), horizon)
            else:
                found, n_sound = self._fed_back(values, starts, horizon)
        is_stand_in = np.zeros(len(starts), bool)
        if self.stand_in:
            latest = windows_up_to(values, starts, self.features.reach + 1)
            is_stand_in = np.abs(self.scaling.uncut(latest)[:, 1:]).max(axis=(1, 2)) > _UNFAMILIAR
        if self.stand_in and is_stand_in.any():
            theirs = self.stand_in.paths(values, starts[is_stand_in], horizon)
            found[is_stand_in], n_sound[is_stand_in] = theirs.values, theirs.n_sound
        return Paths(found, n_sound, is_stand_in)

    def _from_steps(
        self, values: np.ndarray, steps: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The forecasts (n_steps, n_outputs, n_leads) that take no forecast as input."""
        fed = self.scaling.fed(values[: steps[-1] + 1])
        if rows is None:
            first = max(0, int(steps[0]) + 1 - self.features.run_up)
            rows = self.features.of(fed[first:], steps - first)
        own = self.own_past.at(values[:, self.roles.outputs(self.is_direct)], steps)
        return own + self.ridge(with_raw(fed, steps, self.n_raw, rows)).reshape(own.shape)

    def _fed_back(
        self, values: np.ndarray, starts: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The targets' values in a closed loop, and for each start how many are sound."""
        outputs, lead = self.roles.unknown, int(self.leads[0])
        if len(starts) == 1 and horizon <= lead > 1:
            steps = starts[0] + 1 - lead + np.arange(horizon)
            return self._from_steps(values, steps).transpose(2, 0, 1), np.array([horizon])
        n_before = max(self.features.run_up, len(self.own_past.weights), self.n_raw) + lead
        runs = windows_up_to(values, starts + horizon, n_before + horizon)
        runs[:, n_before:, outputs] = runs[:, n_before - 1 : n_before, outputs]
        limits = _DIVERGED * np.abs(self.scaling.uncut(runs[:, :n_before])[:, -1]).clip(min=1)
        with np.errstate(over="ignore", invalid="ignore"):
            self._close_loop(runs, n_before, limits)
            is_sound = self._is_sound(runs[:, n_before - 1 :], limits)
        n_sound = np.where(is_sound.all(axis=1), horizon, is_sound.argmin(axis=1))
        held = n_before + np.minimum(np.arange(horizon), n_sound[:, None] - 1)
        return np.take_along_axis(runs[..., self.roles.targets], held[..., None], axis=1), n_sound

    def _is_sound(self, runs: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """For each step of these runs but the first, whether its forecasts are within bounds."""
        is_within = np.abs(self.scaling.uncut(runs)[:, 1:]) <= limits[:, None]
        return is_within[..., self.roles.unknown].all(axis=2)

    def _close_loop(self, runs: np.ndarray, n_before: int, limits: np.ndarray) -> None:
        """Fill in the unknown channels of each run (n_runs, n_steps, n_channels), step by step."""
        scaling, (n_runs, n_steps, n_channels) = self.scaling, runs.shape
        unknown, lead, run_up = self.roles.unknown, int(self.leads[0]), self.features.run_up
        outputs = unknown if self.roles.known else slice(None)
        (factors, shifts), bound = scaling.as_line(), FARTHEST_FED * scaling.gain
        fed = scaling.fed(runs).clip(-bound, bound)
        features = self.features.loop(np.full((n_runs, run_up, n_channels), bound))
        n_lags, n_raw = len(self.own_past.weights), self.n_raw
        of_own = np.eye(n_channels)[:, unknown] * self.own_past.weights[:, None, :, 0]
        of_past = of_own.reshape(-1, len(unknown))
        of_raw, of_features = np.split(self.ridge.weights, [n_raw * n_channels])
        offsets = self.ridge.offsets + self.own_past.offsets[:, 0]
        with progress.bar("closed loop", n_steps - n_before) as advance:
            for first in range(n_before, n_steps, _STEPS_AT_ONCE):
                last = min(first + _STEPS_AT_ONCE, n_steps)
                for step in range(first, last):
                    stop = step - lead + 1
                    forecast = features(fed[:, stop - run_up : stop]) @ of_features + offsets
                    forecast += fed[:, stop - n_raw : stop].reshape(n_runs, -1) @ of_raw
                    forecast += runs[:, stop - n_lags : stop].reshape(n_runs, -1) @ of_past
                    runs[:, step, outputs] = forecast
                    new = runs[:, step]
                    if scaling.is_of_changes:
                        new = new - runs[:, step - 1]
                    # These also turn NaN into a bound.
                    np.fmin(np.fmax(new * factors + shifts, -bound), bound, out=fed[:, step])
                advance(last - first)
                if not self._is_sound(runs[:, first - 1 : last], limits).all(axis=1).any():
                    return


def with_raw(fed: np.ndarray, steps: np.ndarray, n_raw: int, rows: np.ndarray) -> np.ndarray:
    """What a `Predictor`'s ridge sees at these steps: the latest inputs, and then these rows."""
    return np.hstack([windows_up_to(fed, steps, n_raw).reshape(len(steps), -1), rows])

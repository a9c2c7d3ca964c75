"""Predicting a series some steps ahead, from the windows that end at each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrc_hw.datasets.grid import MAX_SAMPLES
from qrc_hw.datasets.series import Series, as_series
from qrc_hw.engines.base import Engine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError, check_finite, check_integer, check_positive
from qrc_hw.learning.estimators import HARDWARE_RESERVOIR
from qrc_hw.learning.gaps import whole_window_starts
from qrc_hw.learning.scaling import scale
from qrc_hw.learning.sliding import ending_window_features
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.studies.sweep import checked_sweep

LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16)
GAINS = (0.5, 1.0, 2.0, 4.0)
_FEWEST_TO_TRAIN, _FEWEST_TO_TEST = 40, 10


@dataclass(frozen=True, eq=False)
class Forecast:
    """`predictions` holds "reservoir", "persistence" and "linear", for the samples at `steps`."""

    series: Series
    ahead: int
    gain: float
    n_train: int
    steps: np.ndarray
    predictions: dict[str, np.ndarray]

    @property
    def truth(self) -> np.ndarray:
        return self.series.values[self.steps, 0]

    def nmse(self, method: str = "reservoir") -> float:
        """The mean squared error over the variance of the truth."""
        return float(np.mean((self.predictions[method] - self.truth) ** 2) / self.truth.var())

    def summary(self) -> dict[str, Any]:
        return {
            "nmse": self.nmse(),
            "baselines": {method: self.nmse(method) for method in ("persistence", "linear")},
            "data": self.series.source,
            "ahead": self.ahead,
            "input_gain": self.gain,
            "n_train": self.n_train,
            "n_test": len(self.steps),
        }


def forecast(
    series: Series | ArrayLike,
    ahead: int = 1,
    train_fraction: float = 2 / 3,
    lengths: Sequence[int] = LENGTHS,
    reservoir: Reservoir = HARDWARE_RESERVOIR,
    engine: Engine | None = None,
    gains: Sequence[float] = GAINS,
) -> Forecast:
    """Train on the start of a series, in which NaN marks a gap, and score on the rest.

    Scaling, the ridge penalty and, on the exact engine, the best of the `gains` on the input all
    come from the training part alone. Steps whose windows or target meet a gap are left out. The
    linear baseline sees the same samples as the longest window.
    """
    series, engine = as_series(series), engine or ExactEngine()
    lengths = checked_sweep(
        "window length", lengths, lambda n: check_integer("a window length", n, 1, MAX_SAMPLES)
    )
    gains = checked_sweep("gain", gains, lambda gain: check_positive("a gain", gain))
    check_integer("the steps ahead", ahead, 1, MAX_SAMPLES)
    if not 0 < check_finite("train_fraction", train_fraction) < 1:
        raise InputError(f"train_fraction must lie between 0 and 1, got {train_fraction}")
    values, reach = series.one_channel(), lengths[-1]
    inputs, cut = (
        values if series.drive is None else series.drive,
        round(train_fraction * len(values)),
    )

    now = whole_window_starts(series.present, reach) + reach - 1
    now = now[now + ahead < len(values)]
    now = now[series.present[now + ahead]]
    train, test = now + ahead < cut, now >= cut - 1
    if train.sum() < _FEWEST_TO_TRAIN + ahead * 4 or test.sum() < _FEWEST_TO_TEST:
        raise InputError(
            f"{series.name} is too short: windows of {reach} and {ahead} step(s) ahead leave "
            f"{train.sum()} steps to train on and {test.sum()} to test, where "
            f"{_FEWEST_TO_TRAIN + ahead * 4} and {_FEWEST_TO_TEST} are needed"
        )
    targets = values[now + ahead]
    if np.ptp(targets[train]) == 0 or np.ptp(targets[test]) == 0:
        raise InputError(f"{series.name} is constant over its training or its test part")
    per_step = 40 * (2 * reservoir.n_sites * len(lengths) + reach)
    require_memory("the features", lambda n: n * per_step, len(now), "steps", "Use --length.")
    longest = Feed(np.zeros((1, reach, 1)), np.array([reach * reservoir.n_nodes - 1]))
    engine.check(reservoir, longest)  # now, since the gain is chosen on the exact engine first

    scaled = scale(inputs, np.array([np.nanmin(inputs[:cut]), np.nanmax(inputs[:cut])]))

    def features(gain: float, steps: np.ndarray, on: Engine) -> np.ndarray:
        return ending_window_features(reservoir, on, gain * scaled, steps, lengths)

    def validated(gain: float) -> float:
        known = features(gain, now[train], ExactEngine())
        return float(forward_ridge(ahead).fit(known, targets[train]).best_score_)

    gain = max(gains, key=validated) if len(gains) > 1 else gains[0]
    designs = {
        "reservoir": features(gain, now, engine),
        "linear": sliding_window_view(scaled, reach)[now - reach + 1],
    }
    predictions = {
        method: forward_ridge(ahead).fit(x[train], targets[train]).predict(x[test])
        for method, x in designs.items()
    }
    predictions["persistence"] = values[now[test]]
    return Forecast(series, ahead, gain, int(train.sum()), now[test] + ahead, predictions)


def forward_ridge(ahead: int) -> GridSearchCV:
    """Validated forwards in time: neighbouring steps are too alike for leave-one-out."""
    return GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()),
        {"ridge__alpha": np.logspace(-7, 4, 12)},
        scoring="neg_mean_squared_error",
        cv=TimeSeriesSplit(3, gap=ahead - 1),
    )

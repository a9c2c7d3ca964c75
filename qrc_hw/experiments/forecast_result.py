"""What a forecast gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qrc_hw.datasets.series import Series
from qrc_hw.experiments.problem import Cost, qpu_score

BASELINES = {
    "persistence": "persistence",
    "linear": "linear autoregression",
    "echo_state": "echo state network",
}


@dataclass(frozen=True, eq=False)
class ForecastResult:
    """Predictions for the later part of a series.

    Attributes:
        gain, hold: the factor on the input, and the reservoir's hold, that were chosen.
        steps: the samples that are predicted.
        predictions: by method: "reservoir", "persistence", "linear" and "echo_state". Beside a
            device's stand those of its "rehearsal" and of the "exact" engine.
        n_features: of the readout; the echo state network has as many units.
        n_readings: with resets, how many of the latest readings those are from.
        engine: the name of the one that gave "reservoir".
        read: what was read, as the JSON's field of that name has it.
    """

    series: Series
    ahead: int
    gain: float
    hold: float
    n_train: int
    steps: np.ndarray
    predictions: dict[str, np.ndarray]
    n_features: int
    n_readings: int | None
    engine: str
    cost: Cost
    read: dict[str, Any]

    @property
    def truth(self) -> np.ndarray:
        """The series at `steps`."""
        return self.series.values[self.steps, 0]

    def nmse(self, method: str = "reservoir") -> float:
        """The mean squared error over the variance of the truth."""
        return float(np.mean((self.predictions[method] - self.truth) ** 2) / self.truth.var())

    def symbol_error(self, method: str = "reservoir") -> float | None:
        """For a series of symbols, the share of predictions that lie nearest to a wrong one."""
        if (symbols := self.series.symbols) is None:
            return None
        nearest = symbols[np.abs(self.predictions[method][:, None] - symbols).argmin(axis=1)]
        return float(np.mean(nearest != self.truth))

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table."""
        scores = {"nmse": self.nmse()}
        scores |= {
            f"{m}_nmse": self.nmse(m) for m in ("rehearsal", "exact") if m in self.predictions
        }
        scores |= {f"baseline_{method}": self.nmse(method) for method in BASELINES}
        if (wrong := self.symbol_error()) is not None:
            scores["symbol_error"] = wrong
        return scores | qpu_score(self.cost)

    def summary(self) -> dict[str, Any]:
        """The result as the command prints it with --json."""
        symbols = {
            "symbol_error": self.symbol_error(),
            "symbol_errors": {method: self.symbol_error(method) for method in self.predictions},
        }
        return {
            **{name: score for name, score in self.scores().items() if name.endswith("nmse")},
            "baselines": {method: self.nmse(method) for method in BASELINES},
            **({} if self.series.symbols is None else symbols),
            "engine": self.engine,
            "data": self.series.source,
            "ahead": self.ahead,
            "input_gain": self.gain,
            "hold": self.hold,
            "n_features": self.n_features,
            "n_readings": self.n_readings,
            "n_train": self.n_train,
            "n_test": len(self.steps),
            **self.cost,
            "read": self.read,
        }

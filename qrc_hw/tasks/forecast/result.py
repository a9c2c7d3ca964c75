"""What a forecast gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qrc_hw.datasets.containers import Series
from qrc_hw.learning.forecasting.remedies import OFF, REMEDIES
from qrc_hw.workflow.result import Report, Result, Rows, cost_lines, qpu_score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASELINES = {
    "persistence": "persistence",
    "linear": "linear autoregression",
    "echo_state": "echo state network",
}
WITHOUT_RESERVOIR = "without_reservoir"


@dataclass(frozen=True, eq=False)
class ForecastResult(Result):
    """Predictions for the later part of a series.

    Attributes:
        remedy: the one for a trend that was given or chosen; see `qrc.tasks.Forecast`.
        gain, hold: the factor on the input, and the reservoir's hold, that were chosen.
        reach: how many of the latest samples a forecast needs.
        steps: the samples that are predicted.
        predictions: by method: "reservoir", "persistence", "linear" and "echo_state". Beside a
            device's stand those of its "rehearsal" and of the "exact" engine. If "reservoir" uses
            raw samples, "without_reservoir" is what is left of it without the reservoir.
        is_stand_in: for each of `steps`, whether a classical forecast stood in for the reservoir's.
        n_features: of the readout; the echo state network has as many units.
        n_readings: with resets, how many of the latest readings those are from.
        engine: the name of the one that gave "reservoir".
        read: what was read, as the JSON's field of that name has it.
    """

    series: Series
    ahead: int
    remedy: str
    gain: float
    hold: float
    reach: int
    n_train: int
    steps: np.ndarray
    predictions: dict[str, np.ndarray]
    is_stand_in: np.ndarray
    n_features: int
    n_readings: int | None
    engine: str
    read: dict[str, Any]

    @property
    def truth(self) -> np.ndarray:
        """The series at `steps`."""
        return self.series.values[self.steps, 0]

    def nmse(self, method: str = "reservoir") -> float:
        """The mean squared error over the variance of the truth."""
        return float(np.mean((self.predictions[method] - self.truth) ** 2) / self.truth.var())

    def relative_error(self, method: str = "reservoir") -> float | None:
        """The mean squared error over that of persistence; None if persistence makes none.

        A trend makes the variance large, and so every NMSE small. It does not flatter this score.
        """
        persistence = self.nmse("persistence")
        return self.nmse(method) / persistence if persistence else None

    @property
    def uses_raw_samples(self) -> bool:
        """Whether any sample reaches the forecast other than through the reservoir."""
        return WITHOUT_RESERVOIR in self.predictions

    @property
    def nmse_without_reservoir(self) -> float | None:
        """The NMSE of the raw samples' part of the forecast alone; None if it uses none."""
        return self.nmse(WITHOUT_RESERVOIR) if self.uses_raw_samples else None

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
        scores["uses_raw_samples"] = float(self.uses_raw_samples)
        if (relative := self.relative_error()) is not None:
            scores["relative_error"] = relative
        if (wrong := self.symbol_error()) is not None:
            scores["symbol_error"] = wrong
        return scores | qpu_score(self.cost)

    def summary(self) -> dict[str, Any]:
        symbols = {
            "symbol_error": self.symbol_error(),
            "symbol_errors": {method: self.symbol_error(method) for method in self.predictions},
        }
        return {
            **{name: score for name, score in self.scores().items() if name.endswith("nmse")},
            "baselines": {method: self.nmse(method) for method in BASELINES},
            "relative_error": self.relative_error(),
            "relative_errors": {method: self.relative_error(method) for method in self.predictions},
            "remedy": self.remedy,
            "uses_raw_samples": self.uses_raw_samples,
            "nmse_without_reservoir": self.nmse_without_reservoir,
            "n_stand_ins": int(self.is_stand_in.sum()),
            **({} if self.series.symbols is None else symbols),
            "engine": self.engine,
            "data": self.series.source,
            "ahead": self.ahead,
            "input_gain": self.gain,
            "hold": self.hold,
            "reach": self.reach,
            "n_features": self.n_features,
            "n_readings": self.n_readings,
            "n_train": self.n_train,
            "n_test": len(self.steps),
            **self.cost,
            "read": self.read,
        }

    def frame(self) -> pd.DataFrame:
        table = pd.DataFrame({"step": self.steps, "truth": self.truth, **self.predictions})
        return table.assign(stand_in=self.is_stand_in) if self.uses_raw_samples else table

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.series import draw_forecast

        return draw_forecast(self)

    def report(self) -> Report:
        readings = f" from the last {self.n_readings} reading(s)" if self.n_readings else ""
        yield (
            f"{self.ahead} step(s) ahead; {self.n_train:,} steps to train, the later "
            f"{len(self.steps):,} to test; windows of up to {self.reach} samples; "
            f"input gain {self.gain:g}, hold {self.hold:g}; "
            f"{self.n_features:,} features{readings}"
        )
        if self.remedy != OFF:
            yield f"remedy for a trend: {self.remedy} ({REMEDIES[self.remedy]})"
        names = {name: f"baseline: {words}" for name, words in BASELINES.items()}
        names["reservoir"] = f"reservoir, {self.engine}"
        if self.uses_raw_samples:
            names["reservoir"] += ", with raw samples"
            names[WITHOUT_RESERVOIR] = "the same without the reservoir"
        rows = []
        for method in self.predictions:
            relative = self.relative_error(method)
            scores = [f"{self.nmse(method):.3g}", "" if relative is None else f"{relative:.3g}"]
            if (wrong := self.symbol_error(method)) is not None:
                scores.append(f"{wrong:.2%}")
            rows.append([names.get(method, f"reservoir, {method}"), *scores])
        yield Rows(["method", "NMSE", "over persistence", "symbol error"][: len(rows[0])], rows)
        if self.uses_raw_samples:
            yield from self._what_the_reservoir_adds()
        yield from cost_lines(self.cost)

    def _what_the_reservoir_adds(self) -> Report:
        if n_stand_ins := self.is_stand_in.sum():
            yield f"A classical forecast stood in at {n_stand_ins:,} of the test steps."
        ours, without = self.nmse(), self.nmse(WITHOUT_RESERVOIR)
        if ours < 0.995 * without:
            effect = f"The reservoir takes {1 - ours / without:.1%} off their error"
        else:
            effect = "The reservoir does not improve on them"
        yield f'Raw samples reach this forecast. {effect}; `remedy="off"` leaves them out.'

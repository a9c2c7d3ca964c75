"""What a forecast gives."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qrc_hw.datasets.containers import Series
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.stored import is_storable
from qrc_hw.learning.forecasting.predictor import Roles
from qrc_hw.learning.forecasting.remedies import OFF, REMEDIES
from qrc_hw.tasks.forecast.future import Future
from qrc_hw.tasks.forecast.model import ForecastModel
from qrc_hw.tasks.forecast.path_scores import PathScores
from qrc_hw.workflow.result import Report, Result, Rows, cost_lines, qpu_score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASELINES = {
    "persistence": "persistence",
    "linear": "linear autoregression",
    "echo_state": "echo state network",
    "next_generation": "next-generation reservoir computing",
}
WITHOUT_RESERVOIR = "without_reservoir"
FUTURE_FILE, ERRORS_FILE, MODEL_FILE = "future.csv", "errors.csv", "model.json"


@dataclass(frozen=True, eq=False)
class ForecastResult(Result):
    """Predictions for the later part of a series, and its `future`.

    Attributes:
        series: the one that was forecast.
        ahead: how many steps ahead the `predictions` are.
        remedy: the one for a trend that was given or chosen; see `qrc.tasks.Forecast`.
        gain: the factor on the input that was chosen.
        hold: the reservoir's hold that was chosen.
        reach: how many of the latest samples a forecast needs.
        n_train: how many steps the readout learned from.
        steps: the samples that are predicted, each from `ahead` steps earlier.
        predictions: by method: "reservoir", "persistence", "linear", "echo_state" and
            "next_generation". Beside a device's stand those of its "rehearsal" and of the "exact"
            engine. If "reservoir" uses raw samples, "without_reservoir" is what is left of it
            without the reservoir. With several targets, each has a column for each.
        is_stand_in: for each of `steps`, whether a classical forecast stood in for the reservoir's.
        n_features: of the readout; the echo state network has as many units.
        n_readings: with resets, how many of the latest readings those are from.
        engine: the name of the one that gave "reservoir".
        read: what was read, as the JSON's field of that name has it.
        model: the forecaster, having learned from the test part too. For a device it is that of
            the rehearsal, if there is one. A series with a drive has none.
        roles: which channels were forecast, and which were known.
        strategy: "closed_loop" or "direct".
        n_lags: with `paths`, the raw samples in the linear model of each channel's own past.
        paths: with a horizon or several channels, the forecasts of every step from many starts.
        found_future: the `future`, if it was worked out with the scores.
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
    model: ForecastModel | None
    roles: Roles = field(default_factory=lambda: Roles(1))
    strategy: str = "direct"
    n_lags: int | None = None
    paths: PathScores | None = None
    found_future: Future | None = field(default=None, repr=False)

    @cached_property
    def future(self) -> Future | None:
        """The forecast past the series' end: `values`, `times`, and intervals' `half_widths`.

        None if inputs are missing that would have to be known, or if they would cost QPU time.
        """
        is_from_device = "rehearsal" in self.predictions
        if self.paths or self.model is None or is_from_device:
            return self.found_future
        return self.model.future(self.series, self.ahead)

    def free_run(self, n_steps: int) -> np.ndarray | None:
        """At least so many steps of a closed loop past the end, (n_steps, n_targets).

        On an engine other than the exact one that could take long, so it is the `future` if that
        has a tenth as many. Otherwise it is None.

        Args:
            n_steps: how many are wanted.
        """
        if self.strategy == "direct" or self.future is None or self.model is None:
            return None
        values = self.future.values
        if len(values) < n_steps and isinstance(self.model.engine, ExactEngine):
            with warnings.catch_warnings(action="ignore"), suppress(InputError):
                return self.model.future(self.series, n_steps).values
        return values[: 10 * n_steps] if 10 * len(values) >= n_steps else None

    @property
    def truth(self) -> np.ndarray:
        """The series at `steps`, in the shape of the `predictions`."""
        truth = self.series.values[self.steps][:, self.roles.targets]
        return truth.reshape(self.predictions["reservoir"].shape)

    def nmse(self, method: str = "reservoir") -> float:
        """The mean squared error over the variance of the truth, averaged over the targets.

        Args:
            method: a key of `predictions`.
        """
        variances = self.paths.variances if self.paths else self.truth.var()
        return float(np.mean((self.predictions[method] - self.truth) ** 2 / variances))

    def relative_error(self, method: str = "reservoir") -> float | None:
        """The mean squared error over that of persistence; None if persistence makes none.

        A trend makes the variance large, and so every NMSE small. It does not flatter this score.

        Args:
            method: a key of `predictions`.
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
        """For a series of symbols, the share of predictions that lie nearest to a wrong one.

        Args:
            method: a key of `predictions`.
        """
        if (symbols := self.series.symbols) is None:
            return None
        nearest = symbols[np.abs(self.predictions[method][:, None] - symbols).argmin(axis=1)]
        return float(np.mean(nearest != self.truth))

    def scores(self) -> dict[str, float]:
        scores = (self.paths.scores() if self.paths else {}) | {"nmse": self.nmse()}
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
            "targets": self._names(self.roles.targets),
            "known_inputs": self._known_inputs,
            **({"strategy": self.strategy, "n_lags": self.n_lags} if self.paths else {}),
            **(self.paths.summary() if self.paths else {}),
            "future": self.future and self.future.summary(),
            **self.cost,
            "read": self.read,
        }

    def frame(self) -> pd.DataFrame:
        targets = self._names(self.roles.targets)
        columns = {"step": np.repeat(self.steps, len(targets))}
        if len(targets) > 1:
            columns["channel"] = np.tile(targets, len(self.steps))
        values = {"truth": self.truth, **self.predictions}
        table = pd.DataFrame(columns | {name: each.ravel() for name, each in values.items()})
        is_stand_in = np.repeat(self.is_stand_in, len(targets))
        return table.assign(stand_in=is_stand_in) if self.uses_raw_samples else table

    def files(self) -> dict[str, Any]:
        files = super().files()
        if self.future:
            files[FUTURE_FILE] = self.future.frame()
        if self.paths:
            files[ERRORS_FILE] = self.paths.frame()
        if self.model and is_storable(self.model.engine):
            files[MODEL_FILE] = self.model.to_json().encode()
        return files

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.series import draw_forecast

        return draw_forecast(self)

    def report(self) -> Report:
        readings = f" from the last {self.n_readings} reading(s)" if self.n_readings else ""
        scored = f"{self.ahead} step(s) ahead; {self.n_train:,} steps to train, the later "
        scored += f"{len(self.steps):,} to test"
        if self.paths:
            scored = f"{self.strategy.replace('_', ' ')}; {self.n_train:,} steps to train, "
            scored += f"{len(self.paths.starts):,} later starts to test"
        yield (
            f"{scored}; windows of up to {self.reach} samples; input gain {self.gain:g}, hold "
            f"{self.hold:g}; {self.n_features:,} features{readings}"
        )
        if self.remedy != OFF:
            yield f"remedy for a trend: {self.remedy} ({REMEDIES[self.remedy]})"
        yield from self._what_is_needed()
        yield self.paths.rows(self._labels, self.ahead) if self.paths else self._rows()
        if self.paths:
            yield from self.paths.remarks()
        if self.uses_raw_samples:
            yield from self._what_the_reservoir_adds()
        if self.future:
            yield from self.future.report()
        elif self.roles.known:
            yield "For values past the end, add rows in which only the known channels go on."
        elif self.series.drive is None:
            yield "For values past the end, give a `horizon`."
        yield from cost_lines(self.cost)

    @property
    def _labels(self) -> dict[str, str]:
        """What each method is called in the report."""
        labels = {method: f"reservoir, {method}" for method in self.predictions}
        labels |= {name: f"baseline: {words}" for name, words in BASELINES.items()}
        labels["reservoir"] = f"reservoir, {self.engine}"
        if self.uses_raw_samples:
            labels["reservoir"] += ", with raw samples"
            labels[WITHOUT_RESERVOIR] = "the same without the reservoir"
        return labels

    def _rows(self) -> Rows:
        rows = []
        for method in self.predictions:
            relative = self.relative_error(method)
            scores = [f"{self.nmse(method):.3g}", "" if relative is None else f"{relative:.3g}"]
            if (wrong := self.symbol_error(method)) is not None:
                scores.append(f"{wrong:.2%}")
            rows.append([self._labels[method], *scores])
        return Rows(["method", "NMSE", "over persistence", "symbol error"][: len(rows[0])], rows)

    def _names(self, channels: Iterable[int]) -> list[str]:
        return [self.series.channel_names[channel] for channel in channels]

    @property
    def _known_inputs(self) -> list[str]:
        return self._names(self.roles.known) if self.series.drive is None else ["drive"]

    def _what_is_needed(self) -> Report:
        """Which inputs have to be known for the future."""
        roles = self.roles
        if self.series.drive is not None:
            yield "It is predicted from its drive, which has to be known; so no model is kept."
        if roles.n_channels == 1:
            return
        needed = ", ".join(self._known_inputs) or "no input"
        line = f"Forecast: {', '.join(self._names(roles.targets))}. "
        if others := ", ".join(self._names(c for c in roles.unknown if c not in roles.targets)):
            is_direct = self.strategy == "direct"
            line += f"{'Only their past is used' if is_direct else 'Fed back too'}: {others}. "
        yield f"{line}Has to be known for the future: {needed}."

    def _what_the_reservoir_adds(self) -> Report:
        if n_stand_ins := self.is_stand_in.sum():
            yield f"A classical forecast stood in at {n_stand_ins:,} of the test steps."
        effect = self._effect_of_the_reservoir()
        yield f'Raw samples reach this forecast. {effect}; `remedy="off"` leaves them out.'

    def _effect_of_the_reservoir(self) -> str:
        # Once a chaotic forecast is lost a flat line errs less, so the mean error can mislead.
        if self.paths:
            ours, without = self.paths.valid_steps(), self.paths.valid_steps(WITHOUT_RESERVOIR)
            if ours >= 2 * without + 1:
                return f"The reservoir makes it last {ours:g} steps in place of {without:g}"
        error = self.paths.mean_error if self.paths else self.nmse
        ours, without = error("reservoir"), error(WITHOUT_RESERVOIR)
        if ours < 0.995 * without:
            return f"The reservoir takes {1 - ours / without:.1%} off their error"
        return "The reservoir does not improve on them"

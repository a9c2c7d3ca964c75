"""How forecasts from many starts fare against the horizon."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.learning.forecasting.scores import VALID_ERROR, nmse_by_lead, valid_steps
from qrc_hw.workflow.result import Report, Rows


@dataclass(frozen=True, eq=False)
class PathScores:
    """Forecasts from many starts in the test part, beside what came.

    Attributes:
        starts: the step that each goes on from.
        paths: by method, as in `ForecastResult.predictions`, (n_starts, horizon, n_targets).
        truth: (n_starts, horizon, n_targets), with NaN in its gaps.
        variances: of each target in the test part, which an NMSE is divided by.
        deviations: of each target in the training part, in which a valid time is measured.
        half_widths: of the reservoir's intervals, from errors that were known at each start.
        nominal_coverage: the share of the truth that those are meant to hold.
        n_diverged: how many of the reservoir's runs diverged.
        lyapunov_per_step: the Lyapunov exponent times the time step, if it is known.
    """

    starts: np.ndarray
    paths: dict[str, np.ndarray]
    truth: np.ndarray
    variances: np.ndarray
    deviations: np.ndarray
    half_widths: np.ndarray
    nominal_coverage: float
    n_diverged: int
    lyapunov_per_step: float | None

    @property
    def horizon(self) -> int:
        """How many steps are scored."""
        return int(self.truth.shape[1])

    def errors(self, method: str = "reservoir") -> np.ndarray:
        """The NMSE at 1, 2, … steps ahead, averaged over the targets.

        Args:
            method: a key of `paths`.
        """
        return nmse_by_lead(self.paths[method] - self.truth, self.variances)

    def mean_error(self, method: str = "reservoir") -> float:
        """The NMSE, averaged over the horizon too.

        Args:
            method: a key of `paths`.
        """
        return float(np.nanmean(self.errors(method)))

    def valid_steps(self, method: str = "reservoir") -> float:
        """The median of the steps before the rms error passes 0.4 standard deviations.

        A run that stays valid counts with the whole horizon.

        Args:
            method: a key of `paths`.
        """
        return float(np.median(valid_steps(self.paths[method] - self.truth, self.deviations)))

    def valid_time(self, method: str = "reservoir") -> float | None:
        """`valid_steps` in Lyapunov times; None if the exponent is not known.

        Args:
            method: a key of `paths`.
        """
        return self.lyapunov_per_step and self.lyapunov_per_step * self.valid_steps(method)

    def coverage(self) -> float | None:
        """The share of the truth that lay within the intervals; None if there were none."""
        slack = self.half_widths - np.abs(self.paths["reservoir"] - self.truth)
        slack = slack[~np.isnan(slack)]
        return float(np.mean(slack >= 0)) if slack.size else None

    def frame(self) -> pd.DataFrame:
        """Each method's NMSE against the steps ahead."""
        errors = {method: self.errors(method) for method in self.paths}
        return pd.DataFrame({"ahead": 1 + np.arange(self.horizon), **errors})

    def scores(self) -> dict[str, float]:
        """The reservoir's scores, for a sweep's table."""
        scores = self._scores_of("reservoir") | {"coverage": self.coverage()}
        return {name: score for name, score in scores.items() if score is not None}

    def summary(self) -> dict[str, Any]:
        """Its entries in a forecast's JSON."""
        return {
            **self._scores_of("reservoir"),
            "coverage": self.coverage(),
            "nominal_coverage": self.nominal_coverage,
            "scored_horizon": self.horizon,
            "n_starts": len(self.starts),
            "n_diverged": self.n_diverged,
            "against_horizon": {method: self._summary_of(method) for method in self.paths},
        }

    def rows(self, labels: Mapping[str, str], ahead: int) -> Rows:
        """The report's table, with a row for each method.

        Args:
            labels: what each method is called.
            ahead: a step whose NMSE is shown, beside those of the first and the last.
        """
        leads = sorted({1, ahead, self.horizon})
        headings = ["method", *(f"NMSE at {lead:,}" for lead in leads)]
        if self.horizon > 1:
            headings += ["mean", "valid time" if self.lyapunov_per_step else "valid steps"]
        rows = []
        for method in self.paths:
            errors, steps = self.errors(method), self.valid_steps(method)
            cells = [f"{errors[lead - 1]:.3g}" for lead in leads]
            valid = f"{self.valid_time(method):.3g}" if self.lyapunov_per_step else f"{steps:g}"
            cells += [
                f"{self.mean_error(method):.3g}",
                valid if steps < self.horizon else f"≥ {valid}",
            ]
            rows.append([labels[method], *cells][: len(headings)])
        return Rows(headings, rows)

    def remarks(self) -> Report:
        """What the table's valid time is, how the intervals did, and how many runs diverged."""
        if self.horizon > 1:
            unit = ", in Lyapunov times" if self.lyapunov_per_step else ""
            yield f"Valid: until the rms error passes {VALID_ERROR} σ; the median{unit}."
        if (covered := self.coverage()) is not None:
            yield f"The {100 * self.nominal_coverage:g}% intervals held {covered:.1%} of the truth."
        if self.n_diverged:
            yield f"{self.n_diverged:,} of the reservoir's runs diverged, and were held from there."

    def _scores_of(self, method: str) -> dict[str, float | None]:
        return {
            "horizon_nmse": self.mean_error(method),
            "valid_steps": self.valid_steps(method),
            "valid_time": self.valid_time(method),
        }

    def _summary_of(self, method: str) -> dict[str, Any]:
        errors = [None if np.isnan(error) else error for error in self.errors(method).tolist()]
        return {**self._scores_of(method), "nmse": errors}

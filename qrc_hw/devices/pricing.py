"""From the formula's time for a job to its estimate, and to the time at which IBM is to stop it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

from qrc_hw.devices.cost import MAX_JOB_SECONDS
from qrc_hw.errors import InputError, check_finite

# IBM cuts a job into sub-jobs by a rule that it does not publish, and charges for each.
SUB_JOB_SECONDS = 2.0
LEAST_MARGIN_SECONDS, MARGIN_SHARE = 10.0, 0.2


@dataclass(frozen=True)
class Pricing:
    """The formula of `devices.cost`, corrected by what IBM has said, and with a margin.

    Attributes:
        margin_seconds: for each job; by default a fifth of its estimate, and at least 10.
        factor, extra_seconds: the correction.
        basis: what that comes from: "formula", "earlier bills" or "dry run".
        least_ratio: of an allowance to the formula's time, after a job has run out of time.
    """

    margin_seconds: float | None = None
    factor: float = 1.0
    extra_seconds: float = 0.0
    basis: str = "formula"
    least_ratio: float = 0.0

    def after_bills(self, bills: Sequence[tuple[float, float]]) -> Self:
        """Corrected by finished jobs, each given as the formula's seconds and the billed ones."""
        return self._fitted(bills, "earlier bills") if bills else self

    def after_dry_run(self, formula_seconds: float, quoted_seconds: float) -> Self:
        """Corrected by IBM's own figure for one of the jobs that are to be sent."""
        return self._fitted([(formula_seconds, quoted_seconds)], "dry run")

    def estimate(self, formula_seconds: float) -> float:
        """What the job is likely to bill."""
        return max(0.0, self.factor * formula_seconds + self.extra_seconds)

    def allowance(self, formula_seconds: float) -> int:
        """The whole seconds after which IBM is told to stop the job."""
        seconds = self.estimate(formula_seconds)
        if self.basis != "dry run":  # other jobs' low bills are no reason to risk this one
            seconds = max(seconds, formula_seconds)
        margin = self.margin_seconds
        if margin is None:
            margin = max(LEAST_MARGIN_SECONDS, MARGIN_SHARE * seconds)
        seconds = max(seconds + margin, self.least_ratio * formula_seconds)
        return min(MAX_JOB_SECONDS, math.ceil(round(seconds, 6)))

    def _fitted(self, bills: Sequence[tuple[float, float]], basis: str) -> Self:
        """Up to a sub-job's charge counts as fixed, so that a tiny job cannot scale a long one."""
        formula, billed = (fmean(column) for column in zip(*bills, strict=True))
        extra = min(SUB_JOB_SECONDS, max(-SUB_JOB_SECONDS, billed - formula))
        return replace(self, factor=(billed - extra) / formula, extra_seconds=extra, basis=basis)


BY_FORMULA = Pricing()


def checked_margin(name: str, margin_seconds: float | None) -> float | None:
    """Raises InputError for a margin that would put jobs at risk."""
    if margin_seconds is not None and check_finite(name, margin_seconds) < LEAST_MARGIN_SECONDS:
        raise InputError(
            f"{name} must be at least {LEAST_MARGIN_SECONDS:g}, got {margin_seconds:g}: a job that "
            "is stopped at its allowance is billed, and returns nothing"
        )
    return margin_seconds

"""Choosing a forecaster's settings, by the paths that it takes within the training part."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from qrc_hw.learning.forecasting.classical import NoFeatures
from qrc_hw.learning.forecasting.features import Features
from qrc_hw.learning.forecasting.remedies import CHANGES, LINEAR, Remedy
from qrc_hw.learning.forecasting.training import PENALTIES, Choice, Design, Training

_LAGS = (0, 1, 2, 4, 8, 16, 32, 64, 192, 384)  # the longest span a week of half hours, or a year
_SAMPLES_PER_LAG = 4
_MARGIN = 0.02  # by which a loss has to be lower, so that chance does not choose
_CLEAR_LEAD = 5.0  # of a loss over the linear model's: the series then follows a rule
_STRONGER = (1.0, 1e3, 1e6)  # factors on the penalty, since feeding back may need a larger one
_JITTER, _MOST_JITTER, _NOISY = 3.0, 1e-3, 0.02


class Scored(NamedTuple):
    """A choice, with its `Training.loss`."""

    loss: float
    choice: Choice


@dataclass(frozen=True, eq=False)
class Search:
    """A search that changes one setting at a time.

    Attributes:
        remedy: the one that was given, if any.
    """

    training: Training
    remedy: Remedy | None = None

    @cached_property
    def own_past(self) -> Scored:
        """The best linear model of each channel's own past."""
        remedies = [self.remedy] if self.remedy in (LINEAR, CHANGES) else [CHANGES, LINEAR]
        n_rows = self.training.learned(self.training.n_fitted).sum()
        lags = [each for each in _LAGS if _SAMPLES_PER_LAG * each <= n_rows]
        choices = (
            Choice(NoFeatures(), remedy, n_lags=n_lags)
            for n_lags, remedy in product(lags, remedies)
        )
        return _best(self._without_ridge(self.training.design(each)) for each in choices)

    def best(
        self, candidates: Iterable[Features], gain: float = 1.0, is_exact: bool = True
    ) -> Scored:
        """The best of these features, the simplest first, each with and without the own past.

        Args:
            is_exact: whether they have no noise.
        """
        bases = [(self.remedy or LINEAR, 0)]
        if self.remedy in (None, LINEAR, CHANGES):
            bases = list(dict.fromkeys([*bases, self._own_base]))
        best, n_worse = None, 0
        for features in candidates:
            designs, found = {}, []
            for remedy, n_lags in bases:
                choice = Choice(features, remedy, gain, n_lags)
                if remedy not in designs:
                    designs[remedy] = self.training.design(choice)
                found.append(self._tuned(designs[remedy]._replace(choice=choice), is_exact))
                if best is None and (remedy, n_lags) == self._own_base:
                    found.insert(0, self._without_ridge(designs[remedy]._replace(choice=choice)))
            last, best = best, _best([best, *found] if best else found)
            n_worse = n_worse + 1 if best is last else 0
            if n_worse == 2 and best.loss < self.own_past.loss - _CLEAR_LEAD:
                break
        assert best is not None
        return best

    def best_of(
        self, choices: Iterable[Choice], is_exact: bool = True, so_far: Scored | None = None
    ) -> Scored:
        """The best of these choices, whose penalty and jitter are chosen anew, and one so far."""
        designs = (self.training.design(each._replace(jitter=0.0)) for each in choices)
        found = [self._tuned(design, is_exact) for design in designs]
        return _best([so_far, *found] if so_far else found)

    @property
    def _own_base(self) -> tuple[Remedy, int]:
        return self.own_past.choice.remedy, self.own_past.choice.n_lags

    def _without_ridge(self, design: Design) -> Scored:
        return self._scored(design, [float(PENALTIES[-1])])

    def _tuned(self, design: Design, is_exact: bool) -> Scored:
        """The design's choice, with the penalty and the jitter that suit it."""
        training = self.training
        penalty, error = training.best_penalty(design, is_exact)
        if training.is_direct or not is_exact:
            return self._scored(design, [penalty])
        plain = self._scored(design, [penalty * factor for factor in _STRONGER])
        if error > _NOISY:  # such data has jitter of its own
            return plain
        jittered = training.design(
            design.choice._replace(jitter=min(_JITTER * error, _MOST_JITTER))
        )
        penalty, _ = training.best_penalty(jittered, is_exact)
        return _best([plain, self._scored(jittered, [penalty, penalty * _STRONGER[1]])])

    def _scored(self, design: Design, penalties: list[float]) -> Scored:
        training, penalties = self.training, sorted(penalties, reverse=True)
        predictors = training.predictors(design, training.n_fitted, penalties)
        return _best(
            Scored(training.loss(predictor, design), design.choice._replace(penalty=penalty))
            for penalty, predictor in zip(penalties, predictors, strict=True)
        )


def _best(tried: Iterable[Scored]) -> Scored:
    """The one with the least loss. An earlier one stays unless a later one is clearly better."""
    best, *others = tried
    for other in others:
        if other.loss < best.loss - _MARGIN:
            best = other
    return best

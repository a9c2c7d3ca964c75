"""Choosing a forecaster's settings, by the paths that it takes within the training part."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from qrc_hw.learning.forecasting.classical import NoFeatures
from qrc_hw.learning.forecasting.features import Features
from qrc_hw.learning.forecasting.remedies import CHANGES, LINEAR, Remedy
from qrc_hw.learning.forecasting.training import NO_RIDGE, Choice, Design, Penalty, Training

_LAGS = (0, 1, 2, 4, 8, 16, 32, 64, 192, 384)  # the longest span a week of half hours, or a year
_SAMPLES_PER_LAG = 4
_MARGIN = 0.03
# An advantage is by how much a loss lies below the linear model's.
_SOME_ADVANTAGE = 1.0  # the series may follow a rule, so long runs are tested
_CLEAR_ADVANTAGE = 3.0  # it does, so the search ends after two candidates that are no better
_FULL_ADVANTAGE = 22.0  # the rule is found, so it ends at once
_DEPTH_COSTS = 0.1  # of an advantage, since longer windows are slower, and diverge more easily
_KEPT_IF_DIVERGING = 1 / 8  # of an advantage
_STRONGER = 1e3  # a factor on the penalty, since feeding back may need a larger one
_JITTER, _MOST_JITTER, _NOISY = 3.0, 1e-3, 0.02
_LAST_RESORTS = (3e-5, 3e-3)  # jitters for a closed loop that still diverges


class Scored(NamedTuple):
    """A choice, with its `Training.losses`. They are raised if a long run of it `diverges`."""

    losses: np.ndarray
    choice: Choice
    diverges: bool = False

    def beats(self, other: "Scored", margin: float = _MARGIN) -> bool:
        """Whether it is better by this margin and in every part, which chance seldom is."""
        gains = other.losses - self.losses
        return bool(gains.mean() > margin and gains.min() > 0)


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
            own, n_worse = _best(found), n_worse + 1
            margin = max(_MARGIN, _DEPTH_COSTS * self._advantage(best or own))
            if best is None or own.beats(best, margin):
                best, n_worse = own, 0
            if self._advantage(best) > (_CLEAR_ADVANTAGE if n_worse >= 2 else _FULL_ADVANTAGE):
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

    def _advantage(self, scored: Scored) -> float:
        return float(np.mean(self.own_past.losses - scored.losses))

    def _without_ridge(self, design: Design) -> Scored:
        return self._scored(design, [NO_RIDGE], must_last=False)

    def _tuned(self, design: Design, is_exact: bool) -> Scored:
        """The design's choice, with the penalty and the jitter that suit it."""
        training = self.training
        penalty, error = training.best_penalty(design, is_exact)
        if training.is_direct or not is_exact:
            return self._scored(design, [penalty], must_last=False)
        best = self._scored(design, _stronger(penalty, 3), must_last=True)
        # Noisy data has jitter of its own. Otherwise it is about as large as the errors fed back.
        jitters = [] if error > _NOISY else [min(_JITTER * error, _MOST_JITTER)]
        for jitter in [*jitters, *_LAST_RESORTS]:
            if jitter in jitters or best.diverges:
                jittered = training.design(design.choice._replace(jitter=jitter))
                penalty, _ = training.best_penalty(jittered, is_exact)
                best = _best([best, self._scored(jittered, _stronger(penalty, 2), must_last=True)])
        return best

    def _scored(self, design: Design, penalties: list[Penalty], must_last: bool) -> Scored:
        """The best of these penalties. If it must last, a long run that diverges counts too."""
        training = self.training
        predictors = training.predictors(design, training.n_fitted, penalties)
        untested = dict(zip(penalties, predictors, strict=True))
        found = {
            penalty: Scored(training.losses(each, design), design.choice._replace(penalty=penalty))
            for penalty, each in untested.items()
        }
        while True:
            best = _best(found.values())
            penalty = best.choice.penalty
            assert penalty is not None
            if not (must_last and penalty in untested and self._advantage(best) > _SOME_ADVANTAGE):
                return best
            if not training.diverges(untested.pop(penalty), design):
                return best
            linear = self.own_past.losses
            losses = linear - _KEPT_IF_DIVERGING * (linear - best.losses)
            found[penalty] = Scored(losses, best.choice, diverges=True)


def _stronger(penalty: Penalty, count: int) -> list[Penalty]:
    """So many penalties, from the strongest down to this one."""
    return [tuple(each * _STRONGER**power for each in penalty) for power in reversed(range(count))]


def _best(tried: Iterable[Scored]) -> Scored:
    """The first one, unless a later one beats it."""
    best, *others = tried
    for other in others:
        if other.beats(best):
            best = other
    return best

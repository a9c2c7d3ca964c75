"""How much one shot's value of a sum of strings scatters, from propagated means alone.

The variance of a sum holds the covariance of every two of its strings, which follows from the mean
of their product. Each covariance is taken at the unfavourable end of its error. One that is too
much work, or too small to matter, is taken at a bound, so that no variance is understated.

Unitary gates keep the sum of the squares of a propagated string's terms. Its variance arises where
that sum changes: in noise, and at each qubit's initial state. These sources are independent, so two
strings covary at most by the sum, over all sources, of the product of their two scatters there.
The changes only estimate those scatters. For a margin, each counts on both qubits of its pass.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

String = frozenset[int]  # the qubits on which it has Z

_MOST_PAIRED = 512  # strings of a sum; more have too many pairs to look at
# A sum's products may take so many times the work of its own strings, and about a second more.
_WORK_RATIO, _SPARE_WORK = 4, 2e7
_NEGLIGIBLE = 1e-3  # of the variance of independent strings, for all the bounds that are left


class Mean(NamedTuple):
    """A string's propagated mean.

    Attributes:
        work: the number of terms that it took, summed over all passes.
        sources: for each qubit, how much its passes changed the sum of the terms' squares.
    """

    value: float
    error: float
    work: float
    sources: np.ndarray


class ShotVariances:
    """The variances of sums of strings, for one reading of one circuit.

    Args:
        known: the means of all strings that occur in the sums.
        propagate: gives the mean of any other. Its error is inf if it does not converge.
        scores: (1 + n_variations, 2, n_qubits). A measured Z counts as offset + slope·Z, here and
            in all means. In each variation, every qubit's are off by one of their standard errors.
    """

    def __init__(
        self, known: Mapping[String, Mean], propagate: Callable[[String], Mean], scores: np.ndarray
    ) -> None:
        self._means, self._propagate, (offset, slope) = dict(known), propagate, scores[0]
        self._largest = (abs(offset) + abs(slope)).tolist()
        # A score has two values, so its square is constant + linear·score.
        self._constant, self._linear = (slope**2 - offset**2).tolist(), (2 * offset).tolist()
        # A variation adds shift + stretch·score to a score.
        moves = scores[1:] - scores[0]
        self._stretches = moves[:, 1] / np.where(slope, slope, 1.0)
        self._shifts = moves[:, 0] - self._stretches * offset
        self._work_left = 0.0
        self._scatters: dict[String, float] = {}

    def of_sum(self, weights: Mapping[String, float]) -> tuple[float, float]:
        """The variance of one shot's value of a sum, and that which the scores give its mean."""
        weights = {string: weight for string, weight in weights.items() if string}
        self._work_left = _SPARE_WORK + _WORK_RATIO * sum(self._means[s].work for s in weights)
        of_the_scores = self._of_the_scores(weights) if len(self._shifts) else 0.0
        return self._of_a_shot(weights), of_the_scores

    def _of_the_scores(self, weights: Mapping[String, float]) -> float:
        with_qubit, without_qubit, errors = (defaultdict[int, float](float) for _ in range(3))
        for string, weight in weights.items():
            for qubit in string:
                rest, error = self._mean(string - {qubit})
                with_qubit[qubit] += weight * self._means[string].value
                without_qubit[qubit] += weight * rest
                errors[qubit] += abs(weight) * error
        shifts, stretches = self._shifts[:, [*errors]], self._stretches[:, [*errors]]
        moves = shifts * [*without_qubit.values()] + stretches * [*with_qubit.values()]
        return float(((abs(moves) + abs(shifts) * [*errors.values()]) ** 2).sum())

    def _of_a_shot(self, weights: Mapping[String, float]) -> float:
        if len(weights) < 2:
            return sum((weight * self._scatter(s)) ** 2 for s, weight in weights.items())
        strings, sizes = list(weights), np.abs([*weights.values()])
        scatters = sizes * [self._scatter(string) for string in strings]
        by_source = sizes[:, None] * [self._by_source(string) for string in strings]
        if len(strings) > _MOST_PAIRED:
            return float(min(scatters.sum() ** 2, (by_source.sum(axis=0) ** 2).sum()))
        bounds = np.minimum(by_source @ by_source.T, scatters[:, None] * scatters).tolist()
        pairs = [(bounds[j][k], j, k) for j in range(len(strings)) for k in range(j)]
        independent, bounded = float(scatters @ scatters), sum(bound for bound, _, _ in pairs)
        covariances = 0.0
        for bound, j, k in sorted(pairs, reverse=True):
            if bounded <= _NEGLIGIBLE * independent:
                break
            weight = weights[strings[j]] * weights[strings[k]]
            covariance, error = self._covariance(strings[j], strings[k])
            covariances += min(weight * covariance + abs(weight) * error, bound)
            bounded -= bound
        return max(independent + 2 * (covariances + bounded), 0.0)

    def _by_source(self, string: String) -> np.ndarray:
        """The most that a string scatters by the sources on each qubit."""
        sources, variance = self._means[string].sources.copy(), self._scatter(string) ** 2
        # A qubit without gates has no pass to show its readout, so its own qubits take the rest.
        sources[[*string]] += max(variance - sources.sum() / 2, 0.0)
        return np.sqrt(sources)

    def _scatter(self, string: String) -> float:
        if string not in self._scatters:
            variance, error = self._covariance(string, string)
            self._scatters[string] = max(variance + error, 0.0) ** 0.5
        return self._scatters[string]

    def _covariance(self, one: String, other: String) -> tuple[float, float]:
        """The covariance of two strings, and its error."""
        a, b = self._means[one], self._means[other]
        product, error = self._product(one & other, one ^ other)
        of_the_means = abs(a.value) * b.error + abs(b.value) * a.error + a.error * b.error
        return product - a.value * b.value, error + of_the_means

    def _product(self, squared: String, rest: String) -> tuple[float, float]:
        """The mean of some squared scores times a string, and its error.

        Offsets are small, so the terms with several linear parts only count towards the error.
        """
        constant = math.prod(self._constant[qubit] for qubit in squared)
        terms = {rest: constant}
        for qubit in squared:
            if self._linear[qubit]:
                others = math.prod(self._constant[other] for other in squared - {qubit})
                terms[rest | {qubit}] = self._linear[qubit] * others
        sizes = (abs(self._constant[q]) + abs(self._linear[q]) * self._largest[q] for q in squared)
        value, error = 0.0, math.prod(sizes) * self._size(rest)  # what all the terms can add up to
        for string, weight in terms.items():
            own, own_error = self._mean(string)
            value += weight * own
            error += abs(weight) * (own_error - self._size(string))
        return value, max(error, 0.0)

    def _mean(self, string: String) -> tuple[float, float]:
        """A string's mean and its error. One that cannot be afforded may have any value."""
        if not string:
            return 1.0, 0.0
        if string not in self._means and self._work_left > 0:
            self._means[string] = self._propagate(string)
            self._work_left -= self._means[string].work
        mean = self._means.get(string)
        if mean is None or math.isinf(mean.error):
            return 0.0, self._size(string)
        return mean.value, mean.error

    def _size(self, string: String) -> float:
        """The largest value that a shot can give a string."""
        return math.prod(self._largest[qubit] for qubit in string)

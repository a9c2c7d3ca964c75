"""The features of the classical baselines: none, products of samples, or an echo state network."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement, product
from math import comb

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.learning.forecasting.features import RUN_UP, Features, Loop, windows_up_to
from qrc_hw.parallel import one_blas_thread

_MOST_UNITS = 2000
_RADII, _INPUT_SCALES = (0.7, 0.95), (0.1, 0.5, 2.0)
_LINKS = 10  # into each unit
_BIAS = 0.2

_DELAYS = (1, 2, 4, 8, 16)
_MOST_DEGREE, _MOST_PRODUCTS = 5, 300


@dataclass(frozen=True)
class NoFeatures(Features):
    """No features, which leaves a linear model of the `n_delays` latest raw samples."""

    n_delays: int = 1

    @property
    def reach(self) -> int:
        return self.n_delays

    def of(self, inputs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return np.zeros((len(steps), 0))

    def loop(self, largest: np.ndarray) -> Loop:
        return lambda latest: latest[:, 0, :0]


@dataclass(frozen=True)
class Products(Features):
    """Next-generation reservoir computing: every product of up to `degree` of the latest samples.

    See Gauthier et al., "Next generation reservoir computing", Nat. Commun. 12, 5564 (2021).
    """

    n_delays: int
    degree: int

    @property
    def reach(self) -> int:
        return self.n_delays

    def of(self, inputs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self._of_windows(windows_up_to(inputs, steps, self.n_delays))

    def loop(self, largest: np.ndarray) -> Loop:
        return self._of_windows

    def _of_windows(self, windows: np.ndarray) -> np.ndarray:
        factors = np.vstack([windows.reshape(len(windows), -1).T, np.ones(len(windows))])
        first, *others = _monomials(len(factors), self.degree)
        products = factors[first]
        for rows in others:
            products *= factors[rows]
        return products.T


@lru_cache(maxsize=16)
def _monomials(n_factors: int, degree: int) -> np.ndarray:
    """The factors of each product, (degree, n_products). The last factor is 1."""
    return np.array([*combinations_with_replacement(range(n_factors), degree)][:-1]).T


def products_to_try(reach: int, n_channels: int) -> Iterator[Products]:
    """For each of a few numbers of delays, the highest degree that gives few enough products."""
    for n_delays in (each for each in _DELAYS if each <= reach):
        degrees = [
            degree
            for degree in range(2, _MOST_DEGREE + 1)
            if comb(n_delays * n_channels + degree, degree) <= _MOST_PRODUCTS
        ]
        if degrees or n_delays == 1:
            yield Products(n_delays, max(degrees, default=2))


@dataclass(frozen=True, eq=False)
class EchoState(Features):
    """The states of an echo state network, x ← tanh(links·x + input·weights + bias).

    A gap counts as an input of 0.
    """

    links: csr_array
    weights: np.ndarray
    bias: np.ndarray

    @property
    def reach(self) -> int:
        return 1

    @property
    def run_up(self) -> int:
        return RUN_UP

    def of(self, inputs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        states = np.nan_to_num(inputs[: steps[-1] + 1]) @ self.weights + self.bias
        state = np.zeros(len(self.bias))
        for row in states:
            row[:] = state = np.tanh(row + self.links @ state)
        return states[steps]

    def loop(self, largest: np.ndarray) -> Loop:
        states, n_new = np.zeros((len(self.bias), len(largest))), self.run_up

        def features(latest: np.ndarray) -> np.ndarray:
            nonlocal states, n_new
            for inputs in latest[:, -n_new:].swapaxes(0, 1):
                states = np.tanh((inputs @ self.weights + self.bias).T + self.links @ states)
            n_new = 1
            return states.T

        return features


def echo_states_to_try(n_units: int, n_channels: int, seed: int) -> Iterator[EchoState]:
    """A random network of so many units, with a few spectral radii and sizes of its input."""
    n_units, rng = min(n_units, _MOST_UNITS), np.random.default_rng(seed)
    links = rng.standard_normal((n_units, n_units))
    links[rng.random(links.shape).argsort(axis=1) >= _LINKS] = 0
    with one_blas_thread():
        links /= np.abs(np.linalg.eigvals(links)).max()
    weights, bias = rng.uniform(-1, 1, (n_channels, n_units)), rng.uniform(-_BIAS, _BIAS, n_units)
    for radius, size in product(_RADII, _INPUT_SCALES):
        yield EchoState(csr_array(radius * links), size * weights, bias)

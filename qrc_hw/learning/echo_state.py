"""An echo state network, as the classical baseline of a forecast."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.sparse import csr_array

MOST_UNITS = 2000
_RADII, _INPUT_SCALES = (0.7, 0.95), (0.1, 0.5, 2.0)
_LINKS = 10  # into each unit
_BIAS = 0.2


def echo_states(inputs: np.ndarray, n_units: int, seed: int) -> Iterator[np.ndarray]:
    """The states (n_steps, n_units) of an echo state network, for each of a few settings.

    The network is x ← tanh(W·x + w·input + b), and serves as a classical baseline.

    The settings are the spectral radius of W and the size of w. A gap counts as an input of 0.
    """
    rng = np.random.default_rng(seed)
    links = rng.standard_normal((n_units, n_units))
    links *= rng.random(links.shape).argsort(axis=1) < _LINKS
    links /= np.abs(np.linalg.eigvals(links)).max()
    weights, bias = rng.uniform(-1, 1, n_units), rng.uniform(-_BIAS, _BIAS, n_units)
    for radius, size in product(_RADII, _INPUT_SCALES):
        matrix = csr_array(radius * links)
        states = np.outer(np.nan_to_num(inputs), size * weights) + bias
        state = np.zeros(n_units)
        for row in states:
            row[:] = state = np.tanh(row + matrix @ state)
        yield states

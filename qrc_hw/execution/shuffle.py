"""Where and when each circuit runs. Tiles differ and devices drift, so neither may follow the
order of the signals, which may be sorted by class.
"""

import numpy as np


def deal(root: int, first: int, count: int, n_tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """For circuits first … first + count − 1: a tile, and a moment of the run in [0, 1).

    Each round of `n_tiles` consecutive circuits gets every tile once, in random order, so loads
    are even and a signal's windows meet all tiles alike. Moments are independent.
    """
    start, end = first // n_tiles * n_tiles, -(-(first + count) // n_tiles) * n_tiles
    # Philox can jump to any counter, and gives four numbers for each.
    rng = np.random.Generator(np.random.Philox(seed=root, counter=start))
    draws = rng.random((end - start, 4))
    tiles = draws[:, 0].reshape(-1, n_tiles).argsort(axis=1).ravel()
    wanted = slice(first - start, first - start + count)
    return tiles[wanted], draws[wanted, 1]


def seated(tiles: np.ndarray, seats: np.ndarray, n_tiles: int) -> np.ndarray:
    """The dealt tiles, with each window of a signal on the one that it has in every other signal.

    The tiles' differences are then common to all signals, and no longer noise. If a signal's last
    round leaves tiles empty, the windows that were dealt to those go there, to keep loads even.
    """
    numbers, n_windows = seats.T
    n_in_last_round = n_windows % n_tiles
    fills_in = (numbers >= n_windows - n_in_last_round) & (tiles >= n_in_last_round)
    return np.where(fills_in, tiles, numbers % n_tiles)

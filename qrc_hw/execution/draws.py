"""The random choices of a run: its seeds, its shots, and where and when each circuit runs."""

import hashlib
import secrets
from functools import lru_cache
from itertools import count

import numpy as np

from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.base import to_table


def root_seed(seed: int | None) -> int:
    """An engine's seed, or a fresh one if it has none."""
    return secrets.randbits(63) if seed is None else seed


def signal_seeds(
    root: int, reservoir: Reservoir, feed: Feed, position: int, stride: int = 1
) -> np.ndarray:
    """A seed for each signal, (n_signals, 4), from the model, the variant and the signal.

    A signal's place in its draw keeps its copies independent. Its content keeps two runs with one
    seed, such as a training and a test set, independent. Neither depends on threads or chunks.
    Where each step is read, only the input up to the first reading counts, so that no shot depends
    on a later one. Another version of this package may give other seeds.
    """
    read_at, signals = feed.readings, feed.signals
    if reservoir.reads_each_step:
        read_at, signals = read_at[:1], signals[:, : feed.read_at[0] + 1]
    digests = []
    for seed, first, rows in feed.runs_of_draws(root, position, stride):
        named = f"{seed} {_model_digest(reservoir)} {feed.variant} ".encode()
        shared = hashlib.blake2b(named + read_at.tobytes(), digest_size=16)
        for place, signal in zip(count(first, stride), signals[rows]):
            digest = shared.copy()
            digest.update(place.to_bytes(8, "little") + signal.tobytes())
            digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), "<u4").reshape(-1, 4)


@lru_cache(maxsize=16)
def _model_digest(reservoir: Reservoir) -> str:
    """A hash of every setting that a file would store."""
    return hashlib.blake2b(repr(to_table(reservoir)).encode()).hexdigest()


def draw_counts(probabilities: np.ndarray, shots: int, seeds: np.ndarray) -> np.ndarray:
    """Counts shaped like `probabilities`, (n_signals, …, 2^n), from each signal's own seed."""
    # Rounding noise on an impossible outcome would shift all later random numbers.
    possible = np.where(probabilities > 1e-14, probabilities, 0.0)
    possible /= possible.sum(axis=-1, keepdims=True)
    pairs = zip(seeds, possible, strict=True)
    return np.array([np.random.default_rng(seed).multinomial(shots, p) for seed, p in pairs])


def drawn_apart(probabilities: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """Outcomes (n_stops, shots) from their probabilities at each stop, without any correlation."""
    below = probabilities.clip(min=0).cumsum(axis=1)
    levels = rng.random((len(below), shots)) * below[:, -1:]
    return np.array(
        [np.searchsorted(own[:-1], x, "right") for own, x in zip(below, levels, strict=True)]
    )


def in_random_order(packed: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Shots (n_signals, …, shots, n_bytes) that were drawn as counts, in a random order."""
    shuffled = np.empty_like(packed)
    for signal, seed in enumerate(seeds):
        order = np.random.default_rng([*seed, 2]).random(packed.shape[1:-1]).argsort()
        shuffled[signal] = np.take_along_axis(packed[signal], order[..., None], axis=-2)
    return shuffled


def deal(root: int, first: int, count: int, n_tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """For circuits first … first + count − 1: a tile, and a moment of the run in [0, 1).

    Each round of `n_tiles` consecutive circuits gets every tile once, in random order, so loads
    are even and a signal's windows meet all tiles alike. Moments are independent. Tiles differ and
    devices drift, so neither may follow the order of the signals, which may be sorted by class.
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

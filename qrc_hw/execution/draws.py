"""From outcome probabilities to shots, and the seeds that they are drawn from."""

import hashlib
import secrets
from itertools import count

import numpy as np

from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir


def root_seed(seed: int | None) -> int:
    return secrets.randbits(63) if seed is None else seed


def signal_seeds(
    root: int, reservoir: Reservoir, feed: Feed, position: int, stride: int = 1
) -> np.ndarray:
    """A seed for each signal, (n_signals, 4), from its content and its place in its draw.

    Its place keeps copies of a signal independent. Its content keeps two runs with one seed, such
    as a training and a test set, independent. Neither depends on threads or chunks.
    With resets only the input up to the first reading counts, so no shot depends on a later one.
    """
    model = (reservoir.kappa, reservoir.hold, reservoir.initial_state, *reservoir.potential)
    described = f" {model} {reservoir.rates.t2}".encode()
    read_at, signals = feed.read_at, feed.signals
    if reservoir.reset_sites:
        read_at, signals = read_at[:1], signals[:, : read_at[0] + 1]
    digests = []
    for seed, first, rows in feed.runs_of_draws(root, position, stride):
        shared = hashlib.blake2b(str(seed).encode() + described, digest_size=16)
        shared.update(read_at.tobytes() + feed.basis.encode())
        for place, signal in zip(count(first, stride), signals[rows]):
            digest = shared.copy()
            digest.update(place.to_bytes(8, "little") + signal.tobytes())
            digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), "<u4").reshape(-1, 4)


def draw_counts(probabilities: np.ndarray, shots: int, seeds: np.ndarray) -> np.ndarray:
    """Counts shaped like `probabilities`, (n_signals, …, 2^n), from each signal's own seed."""
    # Rounding noise on an impossible outcome would shift the random stream.
    possible = np.where(probabilities > 1e-14, probabilities, 0.0)
    possible /= possible.sum(axis=-1, keepdims=True)
    pairs = zip(seeds, possible, strict=True)
    return np.array([np.random.default_rng(seed).multinomial(shots, p) for seed, p in pairs])


def in_random_order(packed: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Shots (n_signals, …, shots, n_bytes) that were drawn as counts, in a random order."""
    shuffled = np.empty_like(packed)
    for signal, seed in enumerate(seeds):
        order = np.random.default_rng([*seed, 2]).random(packed.shape[1:-1]).argsort()
        shuffled[signal] = np.take_along_axis(packed[signal], order[..., None], axis=-2)
    return shuffled

"""From outcome probabilities to shots, and the seeds that they are drawn from."""

import hashlib
import secrets
from collections.abc import Sequence
from itertools import count

import numpy as np

from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir


def root_seed(seed: int | None) -> int:
    return secrets.randbits(63) if seed is None else seed


def signal_seeds(
    root: int, reservoir: Reservoir, feed: Feed, position: int, stride: int = 1
) -> np.ndarray:
    """A seed for each signal, (n_signals, 4), from its content and its place in the run.

    Its place keeps copies of a signal independent. Its content keeps two runs with one seed, such
    as a training and a test set, independent. Neither depends on threads or chunks.
    """
    # Not the reservoir's repr: a saved model must draw the same shots once that has more fields.
    model = (reservoir.kappa, reservoir.hold, reservoir.initial_state, *reservoir.potential)
    shared = hashlib.blake2b(f"{root} {model} {reservoir.rates.t2}".encode(), digest_size=16)
    shared.update(feed.read_at.tobytes())
    digests = []
    for place, signal in zip(count(position, stride), feed.signals):
        digest = shared.copy()
        digest.update(place.to_bytes(8, "little") + signal.tobytes())
        digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), "<u4").reshape(-1, 4)


def flip_bits(
    probabilities: np.ndarray, up: Sequence[np.ndarray], down: Sequence[np.ndarray]
) -> np.ndarray:
    """Outcome probabilities (…, 2^n) once qubit q has flipped 0→1 with up[q] and 1→0 with down[q].

    Each chance is a number, or an array that broadcasts against the leading axes.
    """
    flipped = probabilities.copy()
    for qubit, (rises, falls) in enumerate(zip(up, down, strict=True)):
        view = flipped.reshape(*flipped.shape[:-1], -1, 2, 2**qubit)
        flow = falls[..., None, None] * view[..., 1, :] - rises[..., None, None] * view[..., 0, :]
        view[..., 0, :] += flow
        view[..., 1, :] -= flow
    return flipped


def draw_counts(probabilities: np.ndarray, shots: int, seeds: np.ndarray) -> np.ndarray:
    """Counts shaped like `probabilities`, (n_signals, …, 2^n), from each signal's own seed."""
    # Rounding noise on an impossible outcome would shift the random stream.
    possible = np.where(probabilities > 1e-14, probabilities, 0.0)
    possible /= possible.sum(axis=-1, keepdims=True)
    pairs = zip(seeds, possible, strict=True)
    return np.array([np.random.default_rng(seed).multinomial(shots, p) for seed, p in pairs])


def with_loss(probabilities: np.ndarray, reservoir: Reservoir, read_at: np.ndarray) -> np.ndarray:
    """Probabilities (n_signals, n_readings, n_realisations, 2^n) after the loss and gain that
    the circuits left out: a whole T1 decay, just before each measurement.
    """
    if not (reservoir.loss_commutes and reservoir.rates.damping):
        return probabilities
    up, down = reservoir.rates.bit_flips(reservoir.reading_times(read_at)[:, None])
    return flip_bits(probabilities, [up] * reservoir.n_sites, [down] * reservoir.n_sites)

"""Chaotic series of several channels, whose Lyapunov exponents are known."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.integrate import odeint

from qrc_hw.datasets.built_in import series_generator
from qrc_hw.datasets.calendar import Calendar
from qrc_hw.datasets.containers import Series
from qrc_hw.errors import check_integer, check_positive

_Flow = Callable[[np.ndarray, float], Sequence[float]]
_TOLERANCE = 1e-12  # a closed loop can learn the rule to about 1e-10
_MOST_TIME = 10**6


def lorenz(length: int = 3000, seed: int = 0, dt: float = 0.02) -> Series:
    """Lorenz's attractor of 1963, sampled every `dt`. Its Lyapunov exponent is 0.9056.

    It solves ẋ = 10·(y − x), ẏ = x·(28 − z) − y, ż = x·y − 8·z/3.

    Args:
        length: the number of samples.
        seed: fixes the random start.
        dt: the time between samples.
    """

    def flow(state: np.ndarray, time: float) -> Sequence[float]:
        x, y, z = state.tolist()
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3

    return _series(_orbit(flow, length, seed, dt, 50), "lorenz", "Lorenz-63", dt, 0.9056)


def rossler(length: int = 3000, seed: int = 0, dt: float = 0.2) -> Series:
    """Rössler's attractor, sampled every `dt`. Its Lyapunov exponent is 0.0714.

    It solves ẋ = −y − z, ẏ = x + 0.2·y, ż = 0.2 + z·(x − 5.7).

    Args:
        length: the number of samples.
        seed: fixes the random start.
        dt: the time between samples.
    """

    def flow(state: np.ndarray, time: float) -> Sequence[float]:
        x, y, z = state.tolist()
        return -y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)

    return _series(_orbit(flow, length, seed, dt, 500), "rossler", "Rössler", dt, 0.0714)


def henon(length: int = 3000, seed: int = 0) -> Series:
    """Hénon's map, (x, y) → (1 − 1.4·x² + y, 0.3·x). Its Lyapunov exponent is 0.4192.

    Args:
        length: the number of samples.
        seed: fixes the random start.
    """
    skipped, points = 1000, []
    x, y = series_generator(length, seed).uniform(0, 0.2, 2).tolist()
    for _ in range(skipped + length):
        x, y = 1 - 1.4 * x * x + y, 0.3 * x
        points.append((x, y))
    return _series(np.array(points[skipped:]), "henon", "Hénon map", 1.0, 0.4192)


def _orbit(flow: _Flow, length: int, seed: int, dt: float, transient: float) -> np.ndarray:
    """Samples (length, 3) from a random start, after the time that it takes to settle."""
    start = series_generator(length, seed).uniform(0.5, 1.5, 3)
    check_integer("length·dt", round(check_positive("dt", dt) * length), 0, _MOST_TIME)
    times = dt * np.arange(length)
    return odeint(
        flow, start, np.r_[0, transient + times], rtol=_TOLERANCE, atol=_TOLERANCE, mxstep=10**9
    )[1:]


def _series(values: np.ndarray, name: str, title: str, dt: float, lyapunov: float) -> Series:
    return Series(
        values,
        name,
        f"{title}, {len(values):,} samples, {dt:g} apart",
        dt,
        time_step=f"{dt:.6g}",
        channels=tuple("xyz"[: values.shape[1]]),
        calendar=Calendar(0, 0.0, float(dt)),
        lyapunov=lyapunov,
    )

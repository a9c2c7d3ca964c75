"""Standard series for forecasting."""

import numpy as np
from scipy.signal import lfilter

from qrc_hw.datasets.series import Series
from qrc_hw.errors import InputError, check_finite, check_integer

_LONGEST = 10**6
_ECHOES = (1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01)


def narma(length: int = 3000, seed: int = 0) -> Series:
    """NARMA-10: y(t+1) = 0.3·y(t) + 0.05·y(t)·Σ_{i<10} y(t−i) + 1.5·u(t−9)·u(t) + 0.1.

    The task is to predict y from the input u alone, which is uniform in [0, 0.5]. The recurrence
    diverges for some inputs, which are then drawn again.
    """
    total, rng = check_integer("length", length, 1, _LONGEST) + 200, np.random.default_rng(seed)
    for _ in range(100):
        u, y = rng.uniform(0, 0.5, total), np.zeros(total)
        for t in range(9, total - 1):
            y[t + 1] = (
                0.3 * y[t] + 0.05 * y[t] * y[t - 9 : t + 1].sum() + 1.5 * u[t - 9] * u[t] + 0.1
            )
            if y[t + 1] > 2:
                break
        else:
            return Series(y[200:, None], "narma", f"NARMA-10, {length:,} samples", drive=u[200:])
    raise InputError(f"NARMA-10 diverges within {length:,} steps; choose a shorter length")


def equalisation(length: int = 6000, seed: int = 0, snr_db: float = 20.0) -> Series:
    """Symbols −3, −1, 1 and 3, to be recovered from a channel with echoes, distortion and noise.

    The channel is that of Hu et al., "Overcoming the coherence time barrier in quantum machine
    learning on temporal data". What it delivers is the `drive`. The values lag by one step, so that
    to predict the next one is to name the symbol that has just arrived.
    """
    length, rng = check_integer("length", length, 1, _LONGEST), np.random.default_rng(seed)
    symbols = rng.choice([-3.0, -1.0, 1.0, 3.0], length)
    echoed = sum(weight * np.roll(symbols, delay) for delay, weight in enumerate(_ECHOES))
    noise = 10 ** (-check_finite("snr_db", snr_db) / 20) * rng.standard_normal(length)
    received = echoed + 0.06 * echoed**2 - 0.01 * echoed**3 + noise
    source = f"channel equalisation at {snr_db:g} dB, {length:,} symbols"
    return Series(np.roll(symbols, 1)[:, None], "equalisation", source, drive=received)


def mackey_glass(length: int = 3000, seed: int = 0) -> Series:
    """The Mackey–Glass series, sampled at unit times from 1,000 on.

    It solves ẋ = 0.2·x(t−17) / (1 + x(t−17)^10) − 0.1·x.
    """
    per_unit, delay = 20, 17 * 20
    total = per_unit * (check_integer("length", length, 1, _LONGEST) + 1000)
    x = np.full(delay + total + delay, np.random.default_rng(seed).uniform(0.8, 1.3))
    # The trapezoid rule. For one delay at a time the forcing is known, which leaves a filter.
    kept, gain = (
        (1 - 0.05 / per_unit) / (1 + 0.05 / per_unit),
        0.5 / per_unit / (1 + 0.05 / per_unit),
    )
    for now in range(delay, delay + total, delay):
        past = x[now - delay : now + 1]
        forcing = 0.2 * past / (1 + past**10)
        pushes = gain * (forcing[:-1] + forcing[1:])
        x[now + 1 : now + delay + 1] = lfilter([1], [1, -kept], pushes, zi=[kept * x[now]])[0]
    sampled = x[delay + 1000 * per_unit :: per_unit][:length]
    return Series(
        sampled[:, None].copy(), "mackey-glass", f"Mackey–Glass, τ = 17, {length:,} samples"
    )

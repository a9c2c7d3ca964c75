"""Built-in data: the paper's two sets of signals to classify, and standard series to forecast."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.signal import lfilter

from qrc_hw.datasets.containers import Dataset, Series
from qrc_hw.errors import InputError, check_finite, check_integer, check_non_negative
from qrc_hw.memory import require_memory
from qrc_hw.model.hamiltonians import GOLDEN
from qrc_hw.parallel import parallel_map
from qrc_hw.simd import kernel

# The ranges of the forcing, for nonchaotic and for chaotic signals.
_DUFFING_RANGES = ((0.42, 0.60), (0.68, 0.90))
_LOGISTIC_RANGES = ((0.01, 0.06), (0.17, 0.28))
_DT, _STEPS_PER_SAMPLE = 0.05, 5  # of the Duffing oscillator's integration

_State = tuple[float, float, float, float]

MOST_ORDER = 1000  # of NARMA and parity
_MOST_SAMPLES = 10**6  # of a series
_ECHOES = (1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01)  # of the channel to equalise


def duffing(
    n_per_class: int = 100,
    random_phase: bool = False,
    seed: int = 0,
    length: int = 1500,
    *,
    transient: int = 500,
    start_spread: float = 0.5,
) -> Dataset:
    """Nonchaotic (label 0) and chaotic (label 1) signals of the paper's Duffing oscillator.

    Each is x(t) of ẍ + 0.2·ẋ − x + x³ = 0.3·cos t + A₂·cos(φ·t), sampled every 0.25.

    As in the paper, the label is the range that A₂ was drawn from, whatever the sign of the
    signal's own exponent, which is about 0 near A₂ = 0.90.

    Args:
        n_per_class: how many signals of each class.
        random_phase: start each signal at a random time. Otherwise all share the drive's phase,
            and a classifier can recognise the waveform that a nonchaotic signal locks to.
        seed: fixes the random A₂, first state and starting time of each signal.
        length: the number of samples in each signal.
        transient: the samples that are left out before each signal.
        start_spread: the first x and ẋ are uniform between this and its negative.

    Returns:
        The signals, (2·n_per_class, length), with each one's `lyapunov` exponent and `forcing` A₂.
    """
    check_integer("transient", transient, 0, 1_000_000)
    check_non_negative("start_spread", start_spread)
    labels, rng = _labels_and_generator(n_per_class, length, seed)
    forcing = rng.uniform(*np.array(_DUFFING_RANGES)[labels].T)
    states = rng.uniform(-start_spread, start_spread, (len(labels), 2))
    starts = rng.uniform(0, 1e4, len(labels))
    if not random_phase:
        starts[:] = 0.0
    arguments = [(*each, transient) for each in np.column_stack([forcing, states, starts]).tolist()]
    signals, exponents = _orbits(duffing_orbit, arguments, length)
    source = f"Duffing oscillator, {'random' if random_phase else 'shared'} drive phase"
    return Dataset(signals, labels, source, exponents, forcing)


def logistic(n_per_class: int = 100, seed: int = 0, length: int = 1500) -> Dataset:
    """Nonchaotic (label 0) and chaotic (label 1) signals of the paper's forced logistic map.

    The map is x → 3.277·x·(1 − x)·(1 + ε·cos 2πθ), θ → θ + φ, with x clipped to [1e-10, 1 − 1e-10].

    A signal is drawn again until its exponent has its class's sign. Nothing tests whether the
    nonchaotic attractors are strange.

    Args:
        n_per_class: how many signals of each class.
        seed: fixes the random ε, first x and first θ of each signal.
        length: the number of samples in each signal.

    Returns:
        The signals, (2·n_per_class, length), with each one's `lyapunov` exponent and `forcing` ε.
    """
    labels, rng = _labels_and_generator(n_per_class, length, seed)
    kept = []
    for is_chaotic, (low, high) in zip((False, True), _LOGISTIC_RANGES, strict=True):
        n_missing = n_per_class
        while n_missing:
            draws = rng.uniform((low, 0.1, 0), (high, 0.9, 1), (n_missing, 3))  # ε, x and θ
            signals, exponents = _orbits(logistic_orbit, draws.tolist(), length)
            fits = (exponents > 0) == is_chaotic
            kept.append((signals[fits], exponents[fits], draws[fits, 0]))
            n_missing -= int(np.count_nonzero(fits))
    signals, exponents, forcing = map(np.concatenate, zip(*kept, strict=True))
    return Dataset(signals, labels, "forced logistic map", exponents, forcing)


def _labels_and_generator(
    n_per_class: int, length: int, seed: int
) -> tuple[np.ndarray, np.random.Generator]:
    """Check a set's size, and return its labels and its random generator."""
    per_signal = 32 * check_integer("length", length, 1)
    n_signals = 2 * check_integer("n_per_class", n_per_class, 1)
    require_memory("the data set", lambda n: n * per_signal, n_signals, "signals")
    return np.repeat([0, 1], n_per_class), np.random.default_rng(check_integer("seed", seed, 0))


def _orbits(
    orbit: Callable[..., float], arguments: list, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """The signal that `orbit` fills, and its exponent, for each set of arguments."""
    signals = np.empty((len(arguments), length))
    jobs = [(*own, signal) for own, signal in zip(arguments, signals, strict=True)]
    return signals, np.array(list(parallel_map(orbit, jobs, "signals", in_this_process=True)))


def duffing_orbit(
    a2: float, x: float, v: float, start: float, transient: int, out: np.ndarray
) -> float:
    """Fill `out` after `transient` samples, by RK4 with five steps to a sample.

    Returns the growth rate of a tangent vector over at least 8,000 samples.
    """
    n_samples = max(len(out), 8000)
    tones = _tones(start, transient + n_samples)
    return _integrate_duffing(a2, x, v, tones, transient, n_samples, out)


@lru_cache(maxsize=1)
def _tones(start: float, n_samples: int) -> np.ndarray:
    """The drive's cos t and cos(φ·t) at every half step of RK4, (n_half_steps + 1, 2).

    They take most of an orbit's time, so signals that start together share them.
    """
    per_sample = 2 * _STEPS_PER_SAMPLE
    require_memory("the Duffing drive", lambda n: 16 * per_sample * n, n_samples, "samples")
    tones = np.empty((per_sample * n_samples + 1, 2))
    _fill_tones(start, tones)
    return tones


@kernel
def _fill_tones(start: float, tones: np.ndarray) -> None:
    tones[0] = np.cos(start), np.cos(GOLDEN * start)
    for step in range(len(tones) // 2):
        t = start + _DT * step
        tones[2 * step + 1] = np.cos(t + _DT / 2), np.cos(GOLDEN * (t + _DT / 2))
        tones[2 * step + 2] = np.cos(t + _DT), np.cos(GOLDEN * (t + _DT))


@kernel
def _integrate_duffing(
    a2: float,
    x: float,
    v: float,
    tones: np.ndarray,
    transient: int,
    n_samples: int,
    out: np.ndarray,
) -> float:
    state, growth, half_step = (x, v, 1.0, 0.0), 0.0, 0
    force = 0.3 * tones[0, 0] + a2 * tones[0, 1]
    for sample in range(-transient, n_samples):
        if 0 <= sample < len(out):
            out[sample] = state[0]
        for _ in range(_STEPS_PER_SAMPLE):
            half_step += 2
            middle = 0.3 * tones[half_step - 1, 0] + a2 * tones[half_step - 1, 1]
            k1 = _duffing_flow(state, force)
            k2 = _duffing_flow(_advance(state, k1, _DT / 2), middle)
            k3 = _duffing_flow(_advance(state, k2, _DT / 2), middle)
            force = 0.3 * tones[half_step, 0] + a2 * tones[half_step, 1]
            k4 = _duffing_flow(_advance(state, k3, _DT), force)
            state = _advance(_advance(state, k1, _DT / 6), k2, _DT / 3)
            state = _advance(_advance(state, k3, _DT / 3), k4, _DT / 6)
        stretch = np.hypot(state[2], state[3])
        state = (state[0], state[1], state[2] / stretch, state[3] / stretch)
        if sample >= 0:
            growth += np.log(stretch)
    return growth / (_STEPS_PER_SAMPLE * _DT * n_samples)


@kernel
def _duffing_flow(state: _State, force: float) -> _State:
    x, v, dx, dv = state
    return v, force - 0.2 * v + x - x**3, dv, -0.2 * dv + (1 - 3 * x**2) * dx


@kernel
def _advance(y: _State, slope: _State, dt: float) -> _State:
    return y[0] + dt * slope[0], y[1] + dt * slope[1], y[2] + dt * slope[2], y[3] + dt * slope[3]


@kernel
def logistic_orbit(epsilon: float, x: float, theta: float, out: np.ndarray) -> float:
    """Fill `out` after 5,000 iterates; return the mean of log|∂x'/∂x| over at least 100,000."""
    n_iterates, growth = max(len(out), 100_000), 0.0
    for iterate in range(-5000, n_iterates):
        gain = 3.277 * (1 + epsilon * np.cos(2 * np.pi * theta))
        if 0 <= iterate < len(out):
            out[iterate] = x
        if iterate >= 0:
            growth += np.log(abs(gain * (1 - 2 * x)))
        x = min(max(gain * x * (1 - x), 1e-10), 1 - 1e-10)
        theta += GOLDEN
        theta -= np.floor(theta)  # the same as % 1, and faster
    return growth / n_iterates


def series_generator(length: int, seed: int) -> np.random.Generator:
    """Check a series' length and seed, and return its random generator."""
    check_integer("length", length, 1, _MOST_SAMPLES)
    return np.random.default_rng(check_integer("seed", seed, 0))


def narma(length: int = 3000, seed: int = 0, order: int = 10) -> Series:
    """NARMA, a nonlinear response y to a random input u, which is the series' `drive`.

    y(t+1) = 0.3·y(t) + 0.05·y(t)·Σ_{i<n} y(t−i) + 1.5·u(t−n+1)·u(t) + 0.1 for the order n. Above
    10 that would always diverge, so it is taken through tanh. Order 2 has its own usual form,
    y(t+1) = 0.4·y(t) + 0.4·y(t)·y(t−1) + 0.6·u(t)³ + 0.1.

    The task is to predict y from the input u alone, which is uniform in [0, 0.5]. The recurrence
    diverges for some inputs, which are then drawn again.

    Args:
        length: the number of samples.
        seed: fixes the random input.
        order: n, the number of past steps that y depends on; at least 2.
    """
    skipped = max(200, 4 * check_integer("the order of NARMA", order, 2, MOST_ORDER))
    rng = series_generator(length, seed)
    for _ in range(100):
        u = rng.uniform(0, 0.5, skipped + length)
        if np.isfinite(y := narma_response(u, order)[:-1]).all():
            name = "narma" if order == 10 else f"narma{order}"
            source = f"NARMA-{order}, {length:,} samples"
            return Series(y[skipped:, None], name, source, drive=u[skipped:])
    raise InputError(f"NARMA-{order} diverges within {length:,} steps; choose a shorter length")


def narma_response(u: np.ndarray, order: int) -> np.ndarray:
    """`narma`'s y(0) … y(T) for the inputs u(0) … u(T − 1) along a first axis.

    It is NaN from where it diverges.
    """
    y = np.zeros((len(u) + 1, *u.shape[1:]))
    for t in range(order - 1, len(u)):
        first = t - order + 1
        if order == 2:
            value = 0.4 * y[t] + 0.4 * y[t] * y[first] + 0.6 * u[t] ** 3 + 0.1
        else:
            value = 0.3 * y[t] + 0.05 * y[t] * y[first : t + 1].sum(0) + 1.5 * u[first] * u[t] + 0.1
        y[t + 1] = np.tanh(value) if order > 10 else np.where(value > 2, np.nan, value)
    return y


def parity(length: int = 3000, seed: int = 0, order: int = 3) -> Series:
    """The parity of the latest `order` bits of a random `drive`, which no linear model can give.

    The values lag by one step, so that the next one includes the bit that has just arrived.

    Args:
        length: the number of samples.
        seed: fixes the random bits.
        order: how many bits each parity is taken of.
    """
    rng = series_generator(length, seed)
    bits = rng.integers(2, size=length + check_integer("the order of parity", order, 1, MOST_ORDER))
    parities = np.convolve(bits, np.ones(order, int), "valid")[:-1] % 2
    source = f"parity of {order} bits, {length:,} samples"
    return Series(
        parities[:, None].astype(float), f"parity{order}", source, drive=bits[order:].astype(float)
    )


def equalisation(length: int = 6000, seed: int = 0, snr_db: float = 20.0) -> Series:
    """Symbols −3, −1, 1 and 3, to be recovered from a channel with echoes, distortion and noise.

    The channel is that of Hu et al., "Overcoming the coherence time barrier in quantum machine
    learning on temporal data". What it delivers is the `drive`. The values lag by one step, so that
    to predict the next one is to name the symbol that has just arrived.

    Args:
        length: the number of symbols.
        seed: fixes the random symbols and noise.
        snr_db: the noise has the standard deviation 10^(−snr_db/20).
    """
    rng = series_generator(length, seed)
    symbols = rng.choice([-3.0, -1.0, 1.0, 3.0], length)
    echoed = sum(weight * np.roll(symbols, delay) for delay, weight in enumerate(_ECHOES))
    noise = 10 ** (-check_finite("snr_db", snr_db) / 20) * rng.standard_normal(length)
    received = echoed + 0.06 * echoed**2 - 0.01 * echoed**3 + noise
    source = f"channel equalisation at {snr_db:g} dB, {length:,} symbols"
    return Series(np.roll(symbols, 1)[:, None], "equalisation", source, drive=received)


def mackey_glass(length: int = 3000, seed: int = 0) -> Series:
    """The Mackey–Glass series, sampled at unit times from 1,000 on.

    It solves ẋ = 0.2·x(t−17) / (1 + x(t−17)^10) − 0.1·x.

    Args:
        length: the number of samples.
        seed: fixes the random value of x before time 0.
    """
    rng = series_generator(length, seed)
    per_unit, delay = 20, 17 * 20
    total = per_unit * (length + 1000)
    x = np.full(delay + total + delay, rng.uniform(0.8, 1.3))
    # The trapezoid rule. For one delay at a time the forcing is known, which leaves a filter.
    kept = (1 - 0.05 / per_unit) / (1 + 0.05 / per_unit)
    gain = 0.5 / per_unit / (1 + 0.05 / per_unit)
    for now in range(delay, delay + total, delay):
        past = x[now - delay : now + 1]
        forcing = 0.2 * past / (1 + past**10)
        pushes = gain * (forcing[:-1] + forcing[1:])
        x[now + 1 : now + delay + 1] = lfilter([1], [1, -kept], pushes, zi=[kept * x[now]])[0]
    sampled = x[delay + 1000 * per_unit :: per_unit][:length]
    return Series(
        sampled[:, None].copy(), "mackey-glass", f"Mackey–Glass, τ = 17, {length:,} samples"
    )

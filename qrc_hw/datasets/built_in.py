"""Built-in data: the paper's two sets of signals to classify, and standard series to forecast."""

import numpy as np
from scipy.signal import lfilter

from qrc_hw.datasets.containers import Dataset, Series
from qrc_hw.errors import InputError, check_finite, check_integer, check_non_negative
from qrc_hw.memory import require_memory
from qrc_hw.model.hamiltonians import GOLDEN
from qrc_hw.simd import kernel

DUFFING_RANGES = ((0.42, 0.60), (0.68, 0.90))
LOGISTIC_RANGES = ((0.01, 0.06), (0.17, 0.28))

_State = tuple[float, float, float, float]

MOST_ORDER = 1000  # of NARMA and parity
LONGEST = 10**6  # series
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
        random_phase: start each signal at a random time. Otherwise all share the drive's phase,
            and a classifier can recognise the waveform that a nonchaotic signal locks to.
        transient: the samples that are left out before each signal.
        start_spread: the first x and ẋ are uniform between this and its negative.
    """
    check_integer("transient", transient, 0, 1_000_000)
    check_non_negative("start_spread", start_spread)
    labels, rng = _start(n_per_class, length, seed)
    forcing = rng.uniform(*np.array(DUFFING_RANGES)[labels].T)
    states = rng.uniform(-start_spread, start_spread, (len(labels), 2))
    starts = rng.uniform(0, 1e4, len(labels))
    if not random_phase:
        starts[:] = 0.0
    signals, exponents = np.empty((len(labels), length)), np.empty(len(labels))
    for index, signal in enumerate(signals):
        x, v = states[index]
        exponents[index] = duffing_orbit(forcing[index], x, v, starts[index], transient, signal)
    source = f"Duffing oscillator, {'random' if random_phase else 'shared'} drive phase"
    return Dataset(signals, labels, source, exponents, forcing)


def logistic(n_per_class: int = 100, seed: int = 0, length: int = 1500) -> Dataset:
    """Nonchaotic (label 0) and chaotic (label 1) signals of the paper's forced logistic map.

    The map is x → 3.277·x·(1 − x)·(1 + ε·cos 2πθ), θ → θ + φ, with x clipped to [1e-10, 1 − 1e-10].

    A signal is drawn again until its exponent has its class's sign. Nothing tests whether the
    nonchaotic attractors are strange.
    """
    labels, rng = _start(n_per_class, length, seed)
    signals, (exponents, forcing) = np.empty((len(labels), length)), np.empty((2, len(labels)))
    for index, label in enumerate(labels):
        while True:
            forcing[index] = rng.uniform(*LOGISTIC_RANGES[label])
            x, theta = rng.uniform(0.1, 0.9), rng.uniform()
            exponents[index] = logistic_orbit(forcing[index], x, theta, signals[index])
            if (exponents[index] > 0) == label:
                break
    return Dataset(signals, labels, "forced logistic map", exponents, forcing)


def _start(n_per_class: int, length: int, seed: int) -> tuple[np.ndarray, np.random.Generator]:
    """Check a set's size, and return its labels and its random generator."""
    per_signal = 32 * check_integer("length", length, 1)
    n_signals = 2 * check_integer("n_per_class", n_per_class, 1)
    require_memory("the data set", lambda n: n * per_signal, n_signals, "signals")
    return np.repeat([0, 1], n_per_class), np.random.default_rng(check_integer("seed", seed, 0))


@kernel
def duffing_orbit(
    a2: float, x: float, v: float, start: float, transient: int, out: np.ndarray
) -> float:
    """Fill `out` after `transient` samples, by RK4 with five steps to a sample.

    Returns the growth rate of a tangent vector over at least 8,000 samples.
    """
    dt, n_samples = 0.05, max(len(out), 8000)
    state, growth = (x, v, 1.0, 0.0), 0.0
    force = 0.3 * np.cos(start) + a2 * np.cos(GOLDEN * start)
    for sample in range(-transient, n_samples):
        if 0 <= sample < len(out):
            out[sample] = state[0]
        for step in range(5):
            t = start + dt * (5 * (sample + transient) + step)
            middle = 0.3 * np.cos(t + dt / 2) + a2 * np.cos(GOLDEN * (t + dt / 2))
            k1 = _duffing_flow(state, force)
            k2 = _duffing_flow(_advance(state, k1, dt / 2), middle)
            k3 = _duffing_flow(_advance(state, k2, dt / 2), middle)
            force = 0.3 * np.cos(t + dt) + a2 * np.cos(GOLDEN * (t + dt))
            k4 = _duffing_flow(_advance(state, k3, dt), force)
            state = _advance(_advance(state, k1, dt / 6), k2, dt / 3)
            state = _advance(_advance(state, k3, dt / 3), k4, dt / 6)
        stretch = np.hypot(state[2], state[3])
        state = (state[0], state[1], state[2] / stretch, state[3] / stretch)
        if sample >= 0:
            growth += np.log(stretch)
    return growth / (5 * dt * n_samples)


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


def narma(length: int = 3000, seed: int = 0, order: int = 10) -> Series:
    """NARMA of any order from 2 on; `narma_response` has its recurrence.

    The task is to predict y from the input u alone, which is uniform in [0, 0.5]. The recurrence
    diverges for some inputs, which are then drawn again.
    """
    skipped = max(200, 4 * check_integer("the order of NARMA", order, 2, MOST_ORDER))
    total, rng = check_integer("length", length, 1, LONGEST) + skipped, np.random.default_rng(seed)
    for _ in range(100):
        u = rng.uniform(0, 0.5, total)
        if np.isfinite(y := narma_response(u, order)[:-1]).all():
            name = "narma" if order == 10 else f"narma{order}"
            source = f"NARMA-{order}, {length:,} samples"
            return Series(y[skipped:, None], name, source, drive=u[skipped:])
    raise InputError(f"NARMA-{order} diverges within {length:,} steps; choose a shorter length")


def narma_response(u: np.ndarray, order: int) -> np.ndarray:
    """y(0) … y(T) for the inputs u(0) … u(T − 1) along a first axis. It is NaN once it diverges.

    y(t+1) = 0.3·y(t) + 0.05·y(t)·Σ_{i<n} y(t−i) + 1.5·u(t−n+1)·u(t) + 0.1 for the order n. Above
    10 that would always diverge, so it is taken through tanh. Order 2 has its own usual form,
    y(t+1) = 0.4·y(t) + 0.4·y(t)·y(t−1) + 0.6·u(t)³ + 0.1.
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
    """
    length, rng = check_integer("length", length, 1, LONGEST), np.random.default_rng(seed)
    bits = rng.integers(2, size=length + check_integer("the order of parity", order, 1, MOST_ORDER))
    parities = np.convolve(bits, np.ones(order, int), "valid")[:-1] % 2
    source = f"parity of {order} bits, {length:,} samples"
    return Series(1.0 * parities[:, None], f"parity{order}", source, drive=1.0 * bits[order:])


def equalisation(length: int = 6000, seed: int = 0, snr_db: float = 20.0) -> Series:
    """Symbols −3, −1, 1 and 3, to be recovered from a channel with echoes, distortion and noise.

    The channel is that of Hu et al., "Overcoming the coherence time barrier in quantum machine
    learning on temporal data". What it delivers is the `drive`. The values lag by one step, so that
    to predict the next one is to name the symbol that has just arrived.
    """
    length, rng = check_integer("length", length, 1, LONGEST), np.random.default_rng(seed)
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
    total = per_unit * (check_integer("length", length, 1, LONGEST) + 1000)
    x = np.full(delay + total + delay, np.random.default_rng(seed).uniform(0.8, 1.3))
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

"""The Chebyshev series of the Schrödinger equation, under Pauli strings and with no stored matrix.

A buffer holds the real parts of the amplitudes, and then their imaginary parts. Each amplitude is
there for `together` signals in a row: either one, or as many as a vector has lanes. Where all 2^N
states are kept, the lanes are neighbouring states of one signal instead.
"""

from typing import Any, NamedTuple

import numpy as np

from qrc_hw.chebyshev import Expansion
from qrc_hw.simd import (
    Lanes,
    count_ones,
    fma,
    inlined,
    kernel,
    load,
    splat,
    store,
    vectors,
    with_lanes_flipped,
)


class Terms(NamedTuple):
    """The strings off the diagonal, in groups that flip the same bits and have the same source.

    A source is 0 for the undriven H, or else the channel, counted from 1.
    """

    flipped: np.ndarray  # of each group
    source: np.ndarray
    start: np.ndarray  # where each group starts among the strings, and where the last one ends
    signed: np.ndarray  # of each string
    real: np.ndarray  # [string, lane]: its weight, with the sign that it has on that state
    imaginary: np.ndarray
    energy: np.ndarray  # [source, state]: the diagonal, centred on zero


class Basis(NamedTuple):
    """The states that are kept.

    Attributes:
        states: the bits of each.
        position: for any bits, the number of that state; −1 if it is not kept.
        fills_lanes: whether they are all 2^N, and at least as many as a vector has lanes.
    """

    states: np.ndarray
    position: np.ndarray
    fills_lanes: bool


@kernel
def evolve(
    terms: Terms,
    basis: Basis,
    amplitudes: np.ndarray,
    signals: np.ndarray,
    expansion: Expansion,
    done: int,
    stops: np.ndarray,
    together: int,
    lanes: Lanes,
) -> np.ndarray:
    """The states at each stop, (n_signals, n_stops, n_states).

    `amplitudes` go on from so many pieces that are `done` to the end of the last stop's piece.
    """
    n_rows, n_states = len(expansion.coefficients), len(basis.states)
    size = -(-2 * n_states * together // len(lanes))
    out = np.empty((len(signals), len(stops), n_states), np.complex128)
    newer, older = vectors(size, lanes), vectors(size, lanes)
    totals = vectors(n_rows * size, lanes).reshape(n_rows, -1)  # for each row of coefficients
    inputs = np.ones(len(terms.energy) * together)
    for first in range(0, len(signals), together):
        live, reading = min(together, len(signals) - first), 0
        for signal in range(live):
            for state, value in enumerate(amplitudes[first + signal]):
                totals[-1, state * together + signal] = value.real
                totals[-1, (n_states + state) * together + signal] = value.imag
        for piece in range(done, stops[-1] // n_rows + 1):
            for signal in range(live):
                for channel, level in enumerate(signals[first + signal, piece // expansion.pieces]):
                    inputs[(channel + 1) * together + signal] = level
            # The rows before this piece's first stop are not needed.
            first_row = min(stops[reading] - piece * n_rows, n_rows - 1)
            _sum_series(terms, basis, inputs, expansion, newer, older, totals, first_row, lanes)
            while reading < len(stops) and stops[reading] // n_rows == piece:
                for signal in range(live):
                    found = out[first + signal, reading]
                    _unpack(totals[stops[reading] % n_rows], together, signal, found)
                reading += 1
        for signal in range(live):
            _unpack(totals[-1], together, signal, amplitudes[first + signal])
    return out


@inlined
def _unpack(buffer: np.ndarray, together: int, signal: int, out: np.ndarray) -> None:
    for state in range(len(out)):
        at = state * together + signal
        out[state] = complex(buffer[at], buffer[at + len(out) * together])


@inlined
def _sum_series(
    terms: Terms,
    basis: Basis,
    inputs: np.ndarray,
    expansion: Expansion,
    newer: np.ndarray,
    older: np.ndarray,
    totals: np.ndarray,
    first_row: int,
    lanes: Lanes,
) -> None:
    """From the state in the last row of `totals`, write the rows from `first_row` on."""
    weights, size = expansion.coefficients, len(newer) // len(lanes)
    for at in range(len(newer)):
        newer[at], older[at] = totals[-1, at], 0.0
    totals[first_row:] = 0.0
    for order in range(weights.shape[1]):
        if order:
            scale = (2.0 if order > 1 else 1.0) / expansion.frequency
            if basis.fills_lanes:
                _sweep_states(terms, inputs, newer, older, scale, lanes)
            elif len(inputs) == len(terms.energy):
                _sweep_signals(terms, basis, inputs, newer, older, scale, lanes[:1])
            else:
                _sweep_signals(terms, basis, inputs, newer, older, scale, lanes)
            newer, older = older, newer
        for row in range(first_row, len(weights)):
            total, weight = totals[row], splat(weights[row, order], lanes)
            for at in range(size):
                store(total, at, fma(weight, load(newer, at, lanes), load(total, at, lanes)))


@inlined
def _sweep_signals(
    terms: Terms,
    basis: Basis,
    inputs: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
    scale: float,
    lanes: Lanes,
) -> None:
    """out += −i·scale·H·state, for a signal in each lane."""
    flipped, source, start, signed, reals, imaginaries, energy = terms
    size = len(basis.states)
    for a, bits in enumerate(basis.states):
        level = splat(0.0, lanes)
        for each in range(len(energy)):
            level = fma(splat(energy[each, a], lanes), load(inputs, each, lanes), level)
        x, y = level * load(state, a, lanes), level * load(state, size + a, lanes)
        for group in range(len(flipped)):
            partner = basis.position[np.uint64(bits ^ flipped[group])]
            if partner < 0:
                continue
            real, imaginary = 0.0, 0.0
            for term in range(start[group], start[group + 1]):
                sign = _sign(bits, signed[term])
                real += sign * reals[term, 0]
                imaginary += sign * imaginaries[term, 0]
            level = load(inputs, source[group], lanes)
            u, v = level * load(state, partner, lanes), level * load(state, size + partner, lanes)
            x, y = _plus_product(x, y, splat(real, lanes), splat(imaginary, lanes), u, v)
        _add_turned(out, a, size, x, y, scale, lanes)


@inlined
def _sweep_states(
    terms: Terms, inputs: np.ndarray, state: np.ndarray, out: np.ndarray, scale: float, lanes: Lanes
) -> None:
    """out += −i·scale·H·state, for one signal on all 2^N states. Their lowest bits are the lane."""
    flipped, source, start, signed, reals, imaginaries, energy = terms
    width = np.uint64(len(lanes))
    size = energy.shape[1] // len(lanes)
    for a in range(size):
        level = splat(0.0, lanes)
        for each in range(len(energy)):
            level = fma(load(energy, each * size + a, lanes), splat(inputs[each], lanes), level)
        x, y = level * load(state, a, lanes), level * load(state, size + a, lanes)
        for group in range(len(flipped)):
            real = imaginary = splat(0.0, lanes)
            for term in range(start[group], start[group + 1]):
                factor = splat(_sign(a * len(lanes), signed[term]) * inputs[source[group]], lanes)
                real = fma(factor, load(reals, term, lanes), real)
                imaginary = fma(factor, load(imaginaries, term, lanes), imaginary)
            across, within = divmod(np.uint64(flipped[group]), width)
            partner = a ^ np.int64(across)
            u, v = load(state, partner, lanes), load(state, size + partner, lanes)
            if within:
                u, v = with_lanes_flipped(u, within), with_lanes_flipped(v, within)
            x, y = _plus_product(x, y, real, imaginary, u, v)
        _add_turned(out, a, size, x, y, scale, lanes)


@inlined
def _sign(bits: int, signed: int) -> float:
    return 1.0 - 2.0 * (count_ones(bits & signed) & 1)


@inlined
def _plus_product(x: Any, y: Any, real: Any, imaginary: Any, u: Any, v: Any) -> tuple[Any, Any]:
    """The parts of x + iy + (real + i·imaginary)·(u + iv)."""
    return x + fma(real, u, -imaginary * v), y + fma(real, v, imaginary * u)


@inlined
def _add_turned(
    out: np.ndarray, at: int, size: int, x: Any, y: Any, scale: float, lanes: Lanes
) -> None:
    """Add −i·scale·(x + iy) to one vector of amplitudes, of which there are `size`."""
    store(out, at, fma(splat(scale, lanes), y, load(out, at, lanes)))
    store(out, size + at, fma(splat(-scale, lanes), x, load(out, size + at, lanes)))


@kernel
def pauli_means(
    flipped: np.ndarray,
    signed: np.ndarray,
    phases: np.ndarray,
    basis: Basis,
    amplitudes: np.ndarray,
) -> np.ndarray:
    """The mean of each string in each row of amplitudes, (n_strings, n_rows)."""
    means = np.empty((len(flipped), len(amplitudes)))
    for row, vector in enumerate(amplitudes):
        for string in range(len(flipped)):
            total = 0j
            for a, bits in enumerate(basis.states):
                partner = basis.position[bits ^ flipped[string]]
                if partner >= 0:
                    total += _sign(bits, signed[string]) * np.conj(vector[a]) * vector[partner]
            means[string, row] = (phases[string] * total).real
    return means

"""The kernel that fits the gates on a few sites to the exact evolution U of those sites.

It is given some vectors X, and brings V^m·X close to U^m·X for m = 1, 2, …, where V is the product
of the gates. It descends along the gradient, with Nesterov's momentum.
"""

from typing import NamedTuple

import numpy as np

from qrc_hw.simd import inlined, kernel

_NEGLIGIBLE = 1e-26  # the squared size of the term that ends a gate's series
_EXACT_ENOUGH = 1e-16  # the same for the exact evolution, which only has to beat the fit
_LONGEST_PHASE = 2.0  # of one series for the exact evolution


class Window(NamedTuple):
    """A few neighbouring sites, with the part of the Hamiltonian and of the circuit on them.

    Attributes:
        probes: the vectors X, flattened.
        places: (n_bonds, size, n_groups), the elements of X that each bond's matrix mixes.
        terms: (1 + n_channels, n_bonds, size, size), each bond's undriven H and its drives.
        durations: how long each input value is held.
        bonds: the bond of each gate.
        is_free: for each gate, whether it may change.
        allowed: (size², size²), the projector onto the changes that a gate may make.
    """

    probes: np.ndarray
    places: np.ndarray
    terms: np.ndarray
    durations: np.ndarray
    n_layers: int
    bonds: np.ndarray
    is_free: np.ndarray
    allowed: np.ndarray


@kernel
def improve(
    window: Window,
    start: np.ndarray,
    gates: np.ndarray,
    inputs: np.ndarray,
    n_repeats: int,
    n_steps: int,
    rows: tuple[int, ...],
) -> None:
    """Improve each circuit's gates, (n_circuits, n_gates, size, size), in place.

    Args:
        start: what the gates are applied to in place of X.
        inputs: (n_circuits, n_values, n_channels).
        n_repeats: the highest power m.
        rows: a tuple as long as a gate's matrix, so that loops over that can be unrolled.
    """
    places, size = window.places, len(rows)
    # No direction is steeper than one along which all layers of all repeats act alike.
    steepest = window.n_layers * (np.arange(1, n_repeats + 1) ** 2).sum()
    rate = 1 / (steepest * (np.abs(window.probes[places[0, 0]]) ** 2).sum())
    targets = np.empty((n_repeats, len(start)), np.complex128)
    states, ahead = targets.copy(), start.copy()
    scratch = np.empty((3, size, size), np.complex128)
    for circuit in range(len(gates)):
        own, target = gates[circuit], window.probes
        for repeat in range(n_repeats):
            targets[repeat] = target = evolved(window, target, inputs[circuit], rows)
        speeds, slopes = np.zeros_like(own), np.zeros_like(own)
        for step in range(n_steps):
            _fill_slopes(window, start, own, targets, states, ahead, scratch[0], slopes, rows)
            for gate in np.flatnonzero(window.is_free):
                _project(slopes[gate], window.allowed, scratch[0], rows)
                momentum = step / (step + 3)
                for i in range(size):
                    for j in range(size):
                        push = rate * scratch[0, i, j]
                        speeds[gate, i, j] = momentum * speeds[gate, i, j] + push
                        scratch[0, i, j] = momentum * speeds[gate, i, j] + push
                _turn(own[gate], scratch[0], scratch[1], scratch[2], rows)


@kernel
def _fill_slopes(
    window: Window,
    start: np.ndarray,
    gates: np.ndarray,
    targets: np.ndarray,
    states: np.ndarray,
    ahead: np.ndarray,
    inverse: np.ndarray,
    slopes: np.ndarray,
    rows: tuple[int, ...],
) -> None:
    """For each gate, the overlaps of the state after it with where that state should be."""
    for repeat in range(len(targets)):
        states[repeat] = states[repeat - 1] if repeat else start
        for gate in range(len(gates)):
            _apply(gates[gate], states[repeat], window.places[window.bonds[gate]], rows)
    slopes[:], ahead[:] = 0.0, 0.0
    for repeat in range(len(targets) - 1, -1, -1):
        state, phase = states[repeat], 1 + 0j
        if len(rows) == 4:  # the phase of a state of qubits is free, unlike that of a mode
            phase = np.exp(1j * np.angle(np.vdot(targets[repeat], state)))
        for at in range(len(ahead)):
            ahead[at] += phase * targets[repeat, at]
        for gate in range(len(gates) - 1, -1, -1):
            mixed = window.places[window.bonds[gate]]
            if window.is_free[gate]:
                _add_overlaps(ahead, state, mixed, slopes[gate], rows)
            _invert(gates[gate], inverse, rows)
            _apply(inverse, ahead, mixed, rows)
            _apply(inverse, state, mixed, rows)


@kernel
def undone(
    window: Window, gates: np.ndarray, state: np.ndarray, rows: tuple[int, ...]
) -> np.ndarray:
    """V†·state."""
    state, inverse = state.copy(), gates[0].copy()
    for gate in range(len(gates) - 1, -1, -1):
        _invert(gates[gate], inverse, rows)
        _apply(inverse, state, window.places[window.bonds[gate]], rows)
    return state


@kernel
def evolved(
    window: Window, state: np.ndarray, inputs: np.ndarray, rows: tuple[int, ...]
) -> np.ndarray:
    """U·state, for inputs (n_values, n_channels), from Taylor series."""
    state, following, durations = state.copy(), state.copy(), window.durations
    for value in range(len(inputs)):
        bonds = window.terms[0].copy()
        for channel, level in enumerate(inputs[value]):
            bonds += level * window.terms[1 + channel]
        norms = np.abs(bonds).sum(axis=2)
        phase = durations[value] * sum([each.max() for each in norms])
        n_pieces = int(phase / _LONGEST_PHASE) + 1
        for _ in range(n_pieces):
            term, order = state.copy(), 0
            while np.vdot(term, term).real > _EXACT_ENOUGH:
                order += 1
                following[:] = 0.0
                for bond in range(len(bonds)):
                    _add_product(bonds[bond], term, following, window.places[bond], rows)
                factor = -1j * durations[value] / (n_pieces * order)
                for at in range(len(state)):
                    term[at] = factor * following[at]
                    state[at] += term[at]
    return state


@inlined
def _apply(matrix: np.ndarray, state: np.ndarray, places: np.ndarray, rows: tuple) -> None:
    for group in range(places.shape[1]):
        a, b = state[places[0, group]], state[places[1, group]]
        if len(rows) == 2:
            for i in range(2):
                state[places[i, group]] = matrix[i, 0] * a + matrix[i, 1] * b
        else:
            c, d = state[places[2, group]], state[places[3, group]]
            for i in range(4):
                first = matrix[i, 0] * a + matrix[i, 1] * b
                state[places[i, group]] = first + matrix[i, 2] * c + matrix[i, 3] * d


@inlined
def _add_product(
    matrix: np.ndarray, state: np.ndarray, total: np.ndarray, places: np.ndarray, rows: tuple
) -> None:
    for i in range(len(rows)):
        for j in range(len(rows)):
            entry = matrix[i, j]
            if entry != 0:
                for group in range(places.shape[1]):
                    total[places[i, group]] += entry * state[places[j, group]]


@inlined
def _invert(gate: np.ndarray, inverse: np.ndarray, rows: tuple) -> None:
    for i in range(len(rows)):
        for j in range(len(rows)):
            inverse[i, j] = np.conj(gate[j, i])


@inlined
def _add_overlaps(
    ahead: np.ndarray, state: np.ndarray, places: np.ndarray, total: np.ndarray, rows: tuple
) -> None:
    for group in range(places.shape[1]):
        for i in range(len(rows)):
            for j in range(len(rows)):
                total[i, j] += ahead[places[i, group]] * np.conj(state[places[j, group]])


@inlined
def _project(slope: np.ndarray, allowed: np.ndarray, out: np.ndarray, rows: tuple) -> None:
    """The allowed part of the slope's anti-Hermitian part."""
    size = len(rows)
    for entry in range(size * size):
        total = 0j
        for i in range(size):
            for j in range(size):
                share = allowed[entry, size * i + j]
                if share != 0:
                    total += share * (slope[i, j] - np.conj(slope[j, i]))
        out[entry // size, entry % size] = total * 0.5


@inlined
def _turn(
    gate: np.ndarray, turn: np.ndarray, term: np.ndarray, following: np.ndarray, rows: tuple
) -> None:
    """Multiply the gate by exp(turn), from the left. `term` and `following` are scratch space."""
    size = len(rows)
    for i in range(size):
        for j in range(size):
            term[i, j] = gate[i, j]
    order, squared = 0, 1.0
    while squared > _NEGLIGIBLE:
        order, squared = order + 1, 0.0
        for i in range(size):
            for j in range(size):
                total = 0j
                for k in range(size):
                    total += turn[i, k] * term[k, j]
                following[i, j] = total * (1 / order)
        for i in range(size):
            for j in range(size):
                term[i, j] = following[i, j]
                gate[i, j] += term[i, j]
                squared += term[i, j].real ** 2 + term[i, j].imag ** 2

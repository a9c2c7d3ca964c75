"""The kernel that fits the gates on a few sites to the exact evolution U of those sites.

It is given some vectors X, and brings V·X close to U·X, where V is the product of the gates. Each
gate in turn takes a step towards its best value, with all the others held fixed.
"""

from typing import NamedTuple

import numpy as np

from qrc_hw.simd import inlined, kernel

# Each step overshoots by this factor, which saves most of the sweeps. From 2 on it diverges.
_OVERSHOOT = 1.6
_NEGLIGIBLE = 1e-26  # the squared size of the term that ends a series
_EXACT_ENOUGH = 1e-16  # the same for the exact evolution, which only has to beat the fit
_LONGEST_PHASE = 2.0  # of one series for the exact evolution


class Window(NamedTuple):
    """A few neighbouring sites, with the part of the Hamiltonian and of the circuit on them.

    Attributes:
        probes: the vectors X, flattened.
        places: (n_bonds, size, n_groups), the elements of X that each bond's matrix mixes.
        terms: (1 + n_channels, n_bonds, size, size), each bond's undriven H and its drives.
        bonds: the bond of each gate.
        is_free: for each gate, whether it may change.
        allowed: (size², size²), the projector onto the changes that a gate may make.
    """

    probes: np.ndarray
    places: np.ndarray
    terms: np.ndarray
    bonds: np.ndarray
    is_free: np.ndarray
    allowed: np.ndarray


@kernel
def improve(
    window: Window,
    gates: np.ndarray,
    inputs: np.ndarray,
    durations: np.ndarray,
    n_sweeps: int,
    rows: tuple[int, ...],
) -> None:
    """Improve each circuit's gates, (n_circuits, n_gates, size, size), in place.

    Args:
        inputs: (n_circuits, n_values, n_channels), which are held for the `durations`.
        rows: a tuple as long as a gate's matrix, so that loops over that can be unrolled.
    """
    probes, places, size = window.probes, window.places, len(rows)
    weight = _OVERSHOOT / (np.abs(probes[places[0, 0]]) ** 2).sum()
    ahead, behind = probes.copy(), probes.copy()
    scratch = np.empty((4, size, size), np.complex128)
    for circuit in range(len(gates)):
        own, target = gates[circuit], _evolved(window, inputs[circuit], durations, rows)
        for _ in range(n_sweeps):
            ahead[:] = target
            for gate in range(len(own) - 1, -1, -1):
                for i in range(size):
                    for j in range(size):
                        scratch[0, i, j] = np.conj(own[gate, j, i])
                _apply(scratch[0], ahead, places[window.bonds[gate]], rows)
            behind[:] = probes
            for gate in range(len(own)):
                mixed = places[window.bonds[gate]]
                _apply(own[gate], ahead, mixed, rows)
                if window.is_free[gate]:
                    _overlaps(ahead, behind, mixed, scratch[0], rows)
                    _step(own[gate], window.allowed, weight, scratch, rows)
                _apply(own[gate], behind, mixed, rows)


@kernel
def _evolved(
    window: Window, inputs: np.ndarray, durations: np.ndarray, rows: tuple[int, ...]
) -> np.ndarray:
    """U·X, from Taylor series."""
    state, following = window.probes.copy(), window.probes.copy()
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
def _overlaps(
    ahead: np.ndarray, behind: np.ndarray, places: np.ndarray, out: np.ndarray, rows: tuple
) -> None:
    """The matrix that the gate between these two states should be parallel to."""
    out[:] = 0.0
    for group in range(places.shape[1]):
        for i in range(len(rows)):
            for j in range(len(rows)):
                out[i, j] += ahead[places[i, group]] * np.conj(behind[places[j, group]])


@inlined
def _step(
    gate: np.ndarray, allowed: np.ndarray, weight: float, scratch: np.ndarray, rows: tuple
) -> None:
    """Turn the gate towards the matrix in scratch[0]."""
    size, overlaps, turn, term, following = (
        len(rows),
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
    )
    for i in range(size):
        for j in range(size):
            term[i, j] = 0.0
            for k in range(size):
                term[i, j] += overlaps[i, k] * np.conj(gate[j, k])
    for entry in range(size * size):
        total = 0j
        for i in range(size):
            for j in range(size):
                share = allowed[entry, size * i + j]
                if share != 0:
                    total += share * (term[i, j] - np.conj(term[j, i]))
        turn[entry // size, entry % size] = total * (weight / 2)
    # gate ← exp(turn)·gate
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

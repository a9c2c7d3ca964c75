"""Trotter steps for fermions that hop beyond their neighbours.

A fermionic swap exchanges two modes with their Jordan–Wigner sign. It is a rotation of two modes,
as a hop is, so a swap and a hop on the same qubits are one gate of two CZ.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.linalg import expm

from qrc_hw.circuits.chain_steps import pair_layer, site_layer
from qrc_hw.circuits.line_routes import Move, routes
from qrc_hw.circuits.merging import in_pairs
from qrc_hw.circuits.operations import Kind, Operation, Rotation
from qrc_hw.circuits.routing import gates_times_layers
from qrc_hw.model.reservoir import Reservoir

_SWAP = np.array([[0, 1], [1, 0]], complex)
_NEGLIGIBLE = 1e-14

Mixer = tuple[int, np.ndarray]  # a unitary on this mode and the next


def hopping_step(
    reservoir: Reservoir, n_channels: int, time: float, is_symmetric: bool, fused: bool
) -> list[Operation]:
    """The sites and then the hopping; if `is_symmetric`, half of the sites comes after it."""
    on_sites = time / 2 if is_symmetric else time
    sites = site_layer(reservoir, n_channels, on_sites)
    sites += pair_layer(reservoir, "even", on_sites) + pair_layer(reservoir, "odd", on_sites)
    mixers = _hopping(reservoir, time, is_symmetric, fused)
    hops = [gate for qubit, matrix in mixers for gate in _gates_of(qubit, matrix)]
    return [*sites, *hops, *sites] if is_symmetric else [*sites, *hops]


def _hopping(reservoir: Reservoir, time: float, is_symmetric: bool, fused: bool) -> list[Mixer]:
    n, h, candidates = reservoir.n_sites, reservoir.one_body(), []
    np.fill_diagonal(h, 0)
    for moves, way_back in routes(n, reservoir.bonds):
        if is_symmetric:
            candidates.append(_merged(h, [*moves, *reversed(moves)], time / 2))
        else:
            candidates.append(_merged(h, [*moves, *way_back], time))
    best = min(candidates, key=_expense)
    if fused and _expense(best) > n * n * (n - 1) / 2:
        return _as_one_network(expm(-1j * time * h))
    return best


def _expense(mixers: Sequence[Mixer]) -> int:
    hops = (qubit for qubit, matrix in mixers if abs(matrix[0, 1]) > _NEGLIGIBLE)
    return gates_times_layers(((qubit, qubit + 1), 1) for qubit in hops)


def _merged(h: np.ndarray, moves: Sequence[Move], time: float) -> list[Mixer]:
    def matrix_of(move: Move) -> np.ndarray:
        if move.sites is None:
            return _SWAP
        bond = h[np.ix_(move.sites, move.sites)]
        size = abs(bond[0, 1])
        return np.cos(size * time) * np.eye(2) - 1j * np.sin(size * time) * bond / (size or 1)

    steps = (((move.qubit, move.qubit + 1), matrix_of(move)) for move in moves)
    return [(pair[0], reduce(np.matmul, reversed(run))) for pair, run in in_pairs(steps, len(h))]


def _as_one_network(unitary: np.ndarray) -> list[Mixer]:
    """Any rotation of N modes, in the N layers of one swap network, with no way back to pay for.

    Mixers on either side clear the lower triangle, one diagonal at a time (Clements, Humphreys,
    Metcalf, Kolthammer and Walmsley, "Optimal design for universal multiport interferometers").
    """
    rest, n = unitary.copy(), len(unitary)
    first, last = [], []
    for diagonal in range(n - 1):
        for step in range(diagonal + 1):
            if diagonal % 2 == 0:
                mode = diagonal - step
                x, y = rest[n - 1 - step, mode : mode + 2]
                mixer = _clearing(y, x).T[::-1, ::-1]
                rest[:, mode : mode + 2] = rest[:, mode : mode + 2] @ mixer
                first.append((mode, mixer.conj().T))
            else:
                mode = n - 2 - diagonal + step
                mixer = _clearing(*rest[mode : mode + 2, step])
                rest[mode : mode + 2] = mixer @ rest[mode : mode + 2]
                last.append((mode, mixer.conj().T))
    phases = [(mode, np.diag([rest[mode, mode], 1])) for mode in range(n - 1)]
    return [*first, *phases, (n - 2, np.diag([1, rest[-1, -1]])), *reversed(last)]


def _clearing(kept: complex, cleared: complex) -> np.ndarray:
    """A unitary that moves all of the column (kept, cleared) into its first entry."""
    if abs(cleared) <= _NEGLIGIBLE:
        return np.eye(2, dtype=complex)
    rows = [[np.conj(kept), np.conj(cleared)], [-cleared, kept]]
    return np.array(rows) / np.hypot(abs(kept), abs(cleared))


def mixer_angles(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The angles of unitaries on two modes, (…, 2, 2), as four rotations.

    Those are a phase on the lower mode, a hop of at most π, and a phase on each mode.
    """
    moves, stays = matrices[..., 0, 1], matrices[..., 1, 1]
    is_hop = np.abs(moves) > _NEGLIGIBLE
    lower, upper = np.where(is_hop, -np.angle(1j * moves), 0.0), -np.angle(stays)
    before = -np.angle(np.linalg.det(matrices)) - lower - upper
    hop = np.where(is_hop, 2 * np.arctan2(np.abs(moves), np.abs(stays)), 0.0)
    return before, hop, lower, upper


def _gates_of(qubit: int, matrix: np.ndarray) -> list[Rotation]:
    before, hop, lower, upper = map(float, mixer_angles(matrix))
    gates = [
        Rotation.at(Kind.PHASE, qubit, before),
        Rotation.at(Kind.HOP, qubit, hop),
        Rotation.at(Kind.PHASE, qubit, lower),
        Rotation.at(Kind.PHASE, qubit + 1, upper),
    ]
    return [gate for gate in gates if gate.angle.offset]

"""Second-order steps, with the end of each fused into the start of the next.

Between two layers of even bonds come half a step of the odd bonds, the site energies, and another
half. On each odd bond that is one rotation of two modes: a phase, a hop and two more phases. Their
angles follow from two input values, and from nothing else.

A block's slots hold the channels; then for each odd bond its first phase; each one's hop, less its
usual 2·|h|·dt; and the last phase of every site.
"""

import numpy as np

from qrc_hw.circuits.layers import (
    bond_gates,
    bonds,
    dissipation_layer,
    hop_layer,
    site_layer,
    strengths,
)
from qrc_hw.circuits.program import Gate, GateProgram, Kind, Rotation
from qrc_hw.model.reservoir import Reservoir


def fused_program(reservoir: Reservoir, n_channels: int, dt: float) -> GateProgram:
    """Dissipation would stand in the way between steps, so it acts around the even bonds.

    The first block has a whole step of the odd bonds' interaction, where half is due. From given
    bits, that is only a global phase.
    """
    odd, n_sites = bonds(reservoir, "odd"), reservoir.n_sites
    hops, phases = n_channels + len(odd), n_channels + 2 * len(odd)
    pair, half = reservoir.interaction * dt, dissipation_layer(reservoir, dt / 2)
    usual = (2 * strengths(reservoir) * dt).tolist()
    odd_hops = [Rotation(Kind.HOP, q, usual[q], 1.0, hops + i, pair) for i, q in enumerate(odd)]
    block: list[Gate] = [
        *(Rotation(Kind.PHASE, q, gain=1.0, slot=n_channels + i) for i, q in enumerate(odd)),
        *(gate for hop in odd_hops for gate in bond_gates(hop)),
        *(Rotation(Kind.PHASE, q, gain=1.0, slot=phases + q) for q in range(n_sites)),
        *half,
        *hop_layer(reservoir, "even", dt, fused=True),
        *half,
    ]
    closing = hop_layer(reservoir, "odd", dt / 2, fused=True)
    closing += site_layer(reservoir, n_channels, dt / 2)
    return GateProgram(n_sites, (), tuple(block), phases + n_sites, closing=tuple(closing))


def fused_angles(reservoir: Reservoir, held: np.ndarray, dt: float) -> np.ndarray:
    """All slots, from the input of each step, (n_signals, n_steps, n_channels)."""
    channels, qubits = reservoir.inputs(held.shape[2])
    energies = np.tile(reservoir.potential, (*held.shape[:2], 1))
    energies[..., qubits] += reservoir.kappa * held[..., channels]
    phases = energies * dt / 2
    phases[:, 1:] += energies[:, :-1] * dt / 2

    # The first row of each odd bond's 2 × 2 matrix. Before the first step there is no half to fuse.
    lower = np.array(bonds(reservoir, "odd"), np.int64)
    a, b = np.exp(-1j * phases[..., lower]), np.exp(-1j * phases[..., lower + 1])
    turn = strengths(reservoir)[lower] * dt
    c, s = np.cos(turn / 2), np.sin(turn / 2)
    stays, moves = c * c * a - s * s * b, 1j * c * s * (a + b)
    stays[:, 0], moves[:, 0] = c * a[:, 0], 1j * s * b[:, 0]

    hops = 2 * np.arctan2(np.abs(moves), np.abs(stays)) - 2 * turn
    after = -np.angle(1j * moves)
    before = -np.angle(stays) - after
    phases[..., lower + 1] += phases[..., lower] - after - before  # which keeps the determinant
    phases[..., lower] = after
    return np.concatenate([held, before, hops, phases], axis=2)

"""The layers of gates in a chain's product formulas, and second-order steps that are fused.

A fused step joins its end to the start of the next. Between two layers of even bonds come half a
step of the odd bonds, the site energies, and another half. On each odd bond that is one rotation of
two modes: a phase, a hop and two more phases. Their angles follow from two input values, and from
nothing else.

A fused block's slots hold the channels; for each odd bond its first phase; each one's hop, less its
usual 2·|h|·dt; and the last phase of every site.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.quantum_info import PauliList, SparsePauliOp
from scipy.linalg import expm
from scipy.sparse import csr_array

from qrc_hw.circuits.operations import Angle, Channel, Kind, Operation, Relaxation, Rotation
from qrc_hw.circuits.program import Program
from qrc_hw.model.operators import dissipator
from qrc_hw.model.reservoir import Reservoir


def bonds(reservoir: Reservoir, layer: str) -> range:
    """The lower qubit of each "even" or "odd" bond."""
    return range(1 if layer == "odd" else 0, reservoir.n_sites - 1, 2)


def strengths(reservoir: Reservoir) -> np.ndarray:
    """The size of the hopping on each bond. Its phase is left to `gauge_phases`."""
    return np.abs([reservoir.bonds.get((q, q + 1), 0.0) for q in range(reservoir.n_sites - 1)])


def gauge_phases(reservoir: Reservoir) -> np.ndarray:
    """θ_j such that h_jk = −|h_jk|·exp(i·θ_j − i·θ_k). Only the ends of a circuit need them."""
    hops = [reservoir.bonds.get((q, q + 1)) or -1.0 for q in range(reservoir.n_sites - 1)]
    return -np.cumsum([0.0, *np.angle(np.negative(hops))])


def bond_gates(hop: Rotation) -> list[Operation]:
    """The hop or, where a bond has no hopping, only its interaction if there is any."""
    if hop.angle.offset:
        return [hop]
    return [Rotation(hop.qubits, Kind.PAIR, Angle(hop.pair))] if hop.pair else []


def hop_layer(reservoir: Reservoir, layer: str, time: float, fused: bool) -> list[Operation]:
    """Hopping on the "even" or "odd" bonds and, if `fused`, their interaction."""
    pair, sizes = reservoir.interaction * time if fused else 0.0, strengths(reservoir).tolist()
    hops = [
        Rotation.at(Kind.HOP, q, -2 * sizes[q] * time, pair=pair) for q in bonds(reservoir, layer)
    ]
    return [gate for hop in hops for gate in bond_gates(hop)]


def pair_layer(reservoir: Reservoir, layer: str, time: float) -> list[Operation]:
    """The interaction alone on the "even" or "odd" bonds, if there is any."""
    if not reservoir.interaction:
        return []
    return [
        Rotation.at(Kind.PAIR, q, reservoir.interaction * time) for q in bonds(reservoir, layer)
    ]


def site_layer(reservoir: Reservoir, n_channels: int, time: float) -> list[Operation]:
    """The sites' energies and the input, whose channels are the first slots."""
    gates = [
        Rotation.at(Kind.PHASE, q, energy * time) for q, energy in enumerate(reservoir.potential)
    ]
    if not reservoir.is_driven_by_field:
        return list(gates)
    for channel, qubit in zip(*reservoir.inputs(n_channels), strict=True):
        angle = gates[qubit].angle._replace(gain=reservoir.kappa * time, slot=int(channel))
        gates[qubit] = replace(gates[qubit], angle=angle)
    return list(gates)


def dissipation_layer(reservoir: Reservoir, time: float) -> list[Operation]:
    """T1 and T2 on every site, but for loss and gain that can wait, and then any own jumps."""
    if reservoir.is_closed:
        return []
    rates = replace(reservoir.rates, damping=0.0) if reservoir.loss_commutes else reservoir.rates
    sites = [rates.on_site(qubit) for qubit in range(reservoir.n_sites)]
    relaxations = [
        Relaxation(qubit, time, own.t1, own.t2, own.excited_population)
        for qubit, own in enumerate(sites)
        if own.t2 < math.inf
    ]
    return [*relaxations, *_own_channels(reservoir.rates.own_jumps, time)]


def _own_channels(jumps: Sequence[SparsePauliOp], time: float) -> Iterator[Channel]:
    """For each site or pair of sites, the exact channel of all the jumps on just those."""
    generators: dict[tuple[int, ...], Any] = defaultdict(int)
    for jump in jumps:
        qubits = np.flatnonzero((jump.paulis.x | jump.paulis.z).any(axis=0))
        if qubits.size:
            strings = PauliList.from_symplectic(jump.paulis.z[:, qubits], jump.paulis.x[:, qubits])
            matrix = SparsePauliOp(strings, jump.coeffs).to_matrix()
            generators[tuple(qubits.tolist())] += dissipator(csr_array(matrix)).toarray()
    for support, generator in sorted(generators.items()):
        size = 2 ** len(support)
        choi = expm(time * generator).reshape((size,) * 4).swapaxes(1, 2).reshape(size**2, -1)
        weights, vectors = np.linalg.eigh(choi)
        operators = (vectors * np.sqrt(weights.clip(min=0))).T[weights > 1e-15]
        yield Channel(support, tuple(map(tuple, operators.tolist())))


def fused_program(reservoir: Reservoir, n_channels: int, dt: float) -> Program:
    """The program of fused second-order steps.

    Dissipation would stand in the way between steps, so it acts around the even bonds. The first
    block has a whole step of the odd bonds' interaction, where half is due. From given bits,
    that is only a global phase.
    """
    odd, n_sites = bonds(reservoir, "odd"), reservoir.n_sites
    hops, phases = n_channels + len(odd), n_channels + 2 * len(odd)
    pair, half = reservoir.interaction * dt, dissipation_layer(reservoir, dt / 2)
    usual = (2 * strengths(reservoir) * dt).tolist()
    odd_hops = [Rotation.at(Kind.HOP, q, usual[q], 1.0, hops + i, pair) for i, q in enumerate(odd)]
    block: list[Operation] = [
        *(Rotation.at(Kind.PHASE, q, gain=1.0, slot=n_channels + i) for i, q in enumerate(odd)),
        *(gate for hop in odd_hops for gate in bond_gates(hop)),
        *(Rotation.at(Kind.PHASE, q, gain=1.0, slot=phases + q) for q in range(n_sites)),
        *half,
        *hop_layer(reservoir, "even", dt, fused=True),
        *reversed(half),
    ]
    closing = hop_layer(reservoir, "odd", dt / 2, fused=True)
    closing += site_layer(reservoir, n_channels, dt / 2)
    return Program(n_sites, (), tuple(block), phases + n_sites, closing=tuple(closing))


def fused_angles(reservoir: Reservoir, held: np.ndarray, dt: float) -> np.ndarray:
    """The slots of `fused_program`, from each step's input, (n_signals, n_steps, n_channels)."""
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

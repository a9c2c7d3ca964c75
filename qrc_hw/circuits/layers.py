"""The layers of gates that a chain's product formulas are made of."""

import math
from dataclasses import replace

import numpy as np

from qrc_hw.circuits.program import Gate, Kind, Relaxation, Rotation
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


def bond_gates(hop: Rotation) -> list[Gate]:
    """The hop or, where a bond has no hopping, only its interaction if there is any."""
    if hop.offset:
        return [hop]
    return [Rotation(Kind.PAIR, hop.qubit, hop.pair)] if hop.pair else []


def hop_layer(reservoir: Reservoir, layer: str, time: float, fused: bool) -> list[Gate]:
    """Hopping on the "even" or "odd" bonds and, if `fused`, their interaction."""
    pair, sizes = reservoir.interaction * time if fused else 0.0, strengths(reservoir).tolist()
    hops = [Rotation(Kind.HOP, q, -2 * sizes[q] * time, pair=pair) for q in bonds(reservoir, layer)]
    return [gate for hop in hops for gate in bond_gates(hop)]


def pair_layer(reservoir: Reservoir, layer: str, time: float) -> list[Gate]:
    """The interaction alone on those bonds, if there is any."""
    if not reservoir.interaction:
        return []
    return [Rotation(Kind.PAIR, q, reservoir.interaction * time) for q in bonds(reservoir, layer)]


def site_layer(reservoir: Reservoir, n_channels: int, time: float) -> list[Gate]:
    """The sites' energies and the input, whose channels are the first slots."""
    gates = [Rotation(Kind.PHASE, q, energy * time) for q, energy in enumerate(reservoir.potential)]
    for channel, qubit in zip(*reservoir.inputs(n_channels), strict=True):
        gates[qubit] = replace(gates[qubit], gain=reservoir.kappa * time, slot=int(channel))
    return list(gates)


def dissipation_layer(reservoir: Reservoir, time: float) -> list[Gate]:
    """T1 and T2 on every site, without any loss and gain that can wait until readout."""
    if reservoir.is_closed:
        return []
    rates = replace(reservoir.rates, damping=0.0) if reservoir.loss_commutes else reservoir.rates
    sites = [rates.on_site(qubit) for qubit in range(reservoir.n_sites)]
    return [
        Relaxation(qubit, time, own.t1, own.t2, own.excited_population)
        for qubit, own in enumerate(sites)
        if own.t2 < math.inf
    ]

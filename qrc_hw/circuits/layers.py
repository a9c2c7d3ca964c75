"""The layers of gates that a chain's product formulas are made of."""

import math
from dataclasses import replace

from qrc_hw.circuits.program import Gate, Kind, Relaxation, Rotation
from qrc_hw.model.reservoir import Reservoir


def bonds(reservoir: Reservoir, layer: str) -> range:
    """The lower qubit of each "even" or "odd" bond."""
    return range(1 if layer == "odd" else 0, reservoir.n_sites - 1, 2)


def hop_layer(reservoir: Reservoir, layer: str, time: float, fused: bool) -> list[Gate]:
    """Hopping on the "even" or "odd" bonds and, if `fused`, their interaction."""
    pair = reservoir.interaction * time if fused else 0.0
    return [Rotation(Kind.HOP, q, -2 * time, pair=pair) for q in bonds(reservoir, layer)]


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
    rates = replace(reservoir.rates, damping=0.0) if reservoir.loss_commutes else reservoir.rates
    if rates.t2 == math.inf:
        return []
    return [
        Relaxation(qubit, time, rates.t1, rates.t2, rates.excited_population)
        for qubit in range(reservoir.n_sites)
    ]

"""A rigorous commutator bound on the Trotter error of a closed, non-interacting chain.

A step of order p evolves under Σ_k a_k·H_k, each H_k conjugated by the later stages. That differs
from H only by the Taylor remainders of those conjugations, which are nested commutators of p + 1
layers (Childs, Su, Tran, Wiebe and Zhu, "Theory of Trotter Error with Commutator Scaling"). All of
it holds for the N × N one-particle matrices.
"""

import math
from collections import defaultdict
from functools import cache

import numpy as np
from scipy.sparse import csr_array, diags_array

from qrc_hw.circuits.chain_steps import bonds, strengths
from qrc_hw.circuits.trotter import Order, Trotter
from qrc_hw.model.reservoir import Reservoir


def commutator_bound(reservoir: Reservoir, order: Order, amplitudes: np.ndarray) -> float:
    """C such that no observable is off by more than C·t·dt^order.

    `amplitudes` bounds the input of each channel.
    """
    n = reservoir.n_sites
    layers = {"sites": csr_array(diags_array(np.array(reservoir.potential)))}
    for name in ("odd", "even"):
        sizes = np.where(np.isin(range(n - 1), bonds(reservoir, name)), strengths(reservoir), 0.0)
        layers[name] = csr_array(diags_array([sizes, sizes], offsets=[1, -1], dtype=float))
    # The input commutes with the site energies, so each channel can count as a layer of its own.
    channels, qubits = reservoir.inputs(len(amplitudes))
    inputs = [f"input{channel}" for channel in range(len(amplitudes))]
    for channel, name in enumerate(inputs):
        energies = np.zeros(n)
        energies[qubits[channels == channel]] = reservoir.kappa * amplitudes[channel]
        layers[name] = csr_array(diags_array(energies))

    @cache
    def nested(word: tuple[str, ...]) -> csr_array:
        if len(word) == 1:
            return layers[word[0]]
        inner, outer = nested(word[:-1]), layers[word[-1]]
        return outer @ inner - inner @ outer

    # The weight of each nested commutator, innermost layer first, as the stages go by.
    weights: dict[tuple[str, ...], float] = defaultdict(float)
    for stage, share in Trotter(order).stages():
        for layer in [stage, *inputs] if stage == "sites" else [stage]:
            for word, weight in list(weights.items()):
                for repeats in range(1, order + 2 - len(word)):
                    if nested(longer := word + (layer,) * repeats).count_nonzero():
                        weights[longer] += weight * abs(share) ** repeats / math.factorial(repeats)
            weights[layer,] += abs(share)

    # A row sum bounds the norm. An error ε in the orbitals moves ⟨n⟩ by ε, and ⟨nn⟩ by 2ε, at most.
    deepest = [word for word in weights if len(word) == order + 1]
    total = sum(weights[word] * abs(nested(word)).sum(axis=1).max() for word in deepest)
    return float(2 * total / (order + 1))

"""Circuits whose depth does not grow with the input."""

import math
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.kicks import dephasing_kicks
from qrc_hw.circuits.orbitals import evolve_orbitals, givens_angles, givens_gates
from qrc_hw.circuits.program import Program
from qrc_hw.model.feed import Feed
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import BEYOND_A_DRIVEN_FIELD, Trait
from qrc_hw.settings.types import Whole


class Compressed(Compiler):
    """Prepares the state at a reading directly, with k(N − k) Givens rotations in N − 1 layers.

    The classical computer works out the state, so this gives no quantum advantage.

    It refuses Pauli terms, an interaction, resets, qubit jumps and uneven damping, which do not
    keep a Slater state one, and a scrambled Hamiltonian.

    Args:
        realisations: under dephasing, each reading's shots are shared among this many circuits,
            each with its own random phases. Their spread counts in the standard error.

    Raises:
        InputError: for fewer than 2 realisations, or more than 100,000.
    """

    realisations: Annotated[Whole, Field(ge=2, le=100_000)] = 32

    kind = "compressed"
    one_pass = False
    refuses = BEYOND_A_DRIVEN_FIELD.union(
        {
            Trait.SCRAMBLE,
            Trait.PAULI_TERMS,
            Trait.RESETS,
            Trait.INTERACTION,
            Trait.QUBIT_JUMPS,
            Trait.STRING_JUMPS,
            Trait.UNEVEN_LOSS,
        }
    )
    absorbs = frozenset({Trait.GROUND_STATE, Trait.DEPHASING, Trait.READOUT_LOSS})

    def __repr__(self) -> str:
        return "Compressed()" if self == Compressed() else f"Compressed({self.realisations})"

    def program(self, reservoir: Reservoir, n_channels: int = 1, track: int = 0) -> Program:
        self.check(reservoir)
        return _program(reservoir.n_sites, reservoir.n_particles)

    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        return 1

    def n_realisations(self, reservoir: Reservoir) -> int:
        return self.realisations if Trait.DEPHASING in reservoir.traits else 1

    def slots(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> np.ndarray:
        if Trait.DEPHASING in reservoir.traits:
            orbitals = np.array(
                [
                    self._dephased(reservoir, signal, reading, seed, feed.basis)
                    for signal, seed in zip(feed.signals, seeds, strict=True)
                    for reading in feed.read_at.tolist()
                ]
            )
        else:
            orbitals = evolve_orbitals(reservoir, feed, reservoir.initial_orbitals())
        return givens_angles(orbitals.reshape(-1, *orbitals.shape[-2:]))[:, None]

    def _dephased(
        self, reservoir: Reservoir, signal: np.ndarray, reading: int, seed: np.ndarray, basis: str
    ) -> np.ndarray:
        """The orbitals of each realisation. Readings share no phases, and so no errors."""
        rates, interval = reservoir.site_rates.dephasing, reservoir.hold / reservoir.n_nodes
        # The splitting error goes as rate·(h·dt)²; this holds it at that of a uniform chain with
        # dt = 0.05 and γ = 0.05.
        hopping = _hopping_scale(reservoir)
        pace = max(hopping, math.sqrt(hopping * rates.max() / 0.05))
        per_node = max(1, math.ceil(interval / 0.05 * pace - 1e-9))
        shape = ((reading + 1) * per_node, reservoir.n_sites)
        variances = np.broadcast_to(rates * (interval / per_node), shape)
        kicks = dephasing_kicks(variances, self.realisations, [*seed, reading, 1])
        kicks[:, 0] /= np.sqrt(2)  # half a kick at each end
        copies = Feed(np.repeat(signal[None], self.realisations, axis=0), np.array([reading]))
        orbitals = evolve_orbitals(reservoir, copies, reservoir.initial_orbitals(), kicks)
        if basis == Z_BASIS:  # where the last one cannot be seen
            return orbitals
        last = dephasing_kicks(variances[:1] / 2, self.realisations, [*seed, reading, 2])
        return np.exp(1j * last)[..., None] * orbitals


@lru_cache(maxsize=8)
def _hopping_scale(reservoir: Reservoir) -> float:
    """How fast a particle can leave a site, where a uniform chain has 1."""
    hopping = reservoir.one_body() - np.diag(reservoir.potential)
    return math.sqrt((np.abs(hopping) ** 2).sum(axis=1).max() / 2)


@lru_cache(maxsize=8)
def _program(n_qubits: int, n_particles: int) -> Program:
    gates = givens_gates(n_qubits, n_particles)
    return Program(n_qubits, tuple(range(n_particles)), gates, len(gates))

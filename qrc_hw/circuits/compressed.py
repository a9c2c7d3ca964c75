"""Circuits whose depth does not grow with the input."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qrc_hw.circuits.compiler import Compiler, dephasing_kicks
from qrc_hw.circuits.givens import givens_angles, givens_gates
from qrc_hw.circuits.orbitals import evolve_orbitals
from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.errors import check_integer
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait


@dataclass(frozen=True, repr=False)
class Compressed(Compiler):
    """Prepares the state at a reading directly, with k(N − k) Givens rotations in N − 1 layers.

    The classical computer works out the state, so this gives no quantum advantage.

    Args:
        realisations: under dephasing, each reading's shots are shared among this many circuits,
            each with its own random phases. Their spread counts in the standard error.

    Raises:
        InputError: for qubit jumps or an interaction, which do not keep a Slater state one.
    """

    realisations: int = 32

    kind = "compressed"
    one_pass = False
    refuses = frozenset({Trait.SCRAMBLE, Trait.INTERACTION, Trait.QUBIT_JUMPS, Trait.STRING_JUMPS})
    absorbs = frozenset({Trait.GROUND_STATE, Trait.DEPHASING, Trait.READOUT_LOSS})

    def __post_init__(self) -> None:
        check_integer("realisations", self.realisations, 2, 100_000)

    def __repr__(self) -> str:
        return "Compressed()" if self == Compressed() else f"Compressed({self.realisations})"

    def program(self, reservoir: Reservoir, n_channels: int = 1) -> GateProgram:
        self.check(reservoir)
        return _program(reservoir.n_sites, reservoir.n_particles)

    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        return 1

    def n_realisations(self, reservoir: Reservoir) -> int:
        return self.realisations if reservoir.rates.dephasing else 1

    def compile(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> Circuits:
        program = self.program(reservoir)
        if reservoir.rates.dephasing:
            orbitals = np.array(
                [
                    self._dephased(reservoir, signal, reading, seed)
                    for signal, seed in zip(feed.signals, seeds, strict=True)
                    for reading in feed.read_at.tolist()
                ]
            )
        else:
            orbitals = evolve_orbitals(reservoir, feed, reservoir.initial_orbitals())
        angles = givens_angles(orbitals.reshape(-1, *orbitals.shape[-2:]))
        return Circuits(program, angles[:, None], np.ones(1, np.int64))

    def _dephased(
        self, reservoir: Reservoir, signal: np.ndarray, reading: int, seed: np.ndarray
    ) -> np.ndarray:
        """Every reading has phases of its own, so that errors are independent between them."""
        rate, interval = reservoir.rates.dephasing, reservoir.hold / reservoir.n_nodes
        # The splitting error goes as rate·dt²; this holds it at that of dt = 0.05 and γ = 0.05.
        per_node = math.ceil(interval / 0.05 * max(1.0, math.sqrt(rate / 0.05)) - 1e-9)
        shape = ((reading + 1) * per_node, reservoir.n_sites)
        durations = np.broadcast_to(interval / per_node, shape)
        kicks = dephasing_kicks(reservoir, durations, self.realisations, [*seed, reading, 1])
        kicks[:, 0] /= np.sqrt(2)  # half a kick at each end; the last one cannot be seen
        copies = Feed(np.repeat(signal[None], self.realisations, axis=0), np.array([reading]))
        return evolve_orbitals(reservoir, copies, reservoir.initial_orbitals(), kicks)


@lru_cache(maxsize=8)
def _program(n_qubits: int, n_particles: int) -> GateProgram:
    gates = givens_gates(n_qubits, n_particles)
    return GateProgram(n_qubits, tuple(range(n_particles)), gates, len(gates))

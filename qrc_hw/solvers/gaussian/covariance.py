"""Noisy circuits of phases and hops on any number of qubits, through covariance matrices."""

import numpy as np

from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.model.observables import Pairs, pair_indices
from qrc_hw.random_keys import split_keys
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gaussian.covariance_kernels import LANES, draw_shots, mean_over_errors, mean_z
from qrc_hw.solvers.gaussian.hop_sequence import HopSequence, hop_sequence

# The mean of a pair comes from so many estimates, each over so many draws of the errors.
_N_ESTIMATES, _N_DRAWS = 16, 512
_MOST_GATES = 2 * 10**11  # two-qubit gates over all shots of one circuit, which take about an hour


class Covariance(DirectSolver):
    """The direct solver for noisy phases and hops.

    Each stop is a run from the start, so that its errors are its own, as on a device.
    """

    def shots(
        self, circuits: Circuits, chain: Device | None, n_shots: int, keys: np.ndarray
    ) -> np.ndarray:
        bits = np.empty((*keys.shape, n_shots, circuits.program.n_qubits), np.uint8)
        for stop, n_blocks in enumerate(circuits.stops.tolist()):
            sequence, own = hop_sequence(circuits.program, chain, n_blocks), keys[:, stop].copy()
            bits[:, stop] = draw_shots(sequence, circuits.slots, n_shots, own, LANES)
        return bits

    def moments(
        self, circuits: Circuits, chain: Device | None, pairs: Pairs, keys: np.ndarray
    ) -> np.ndarray:
        """The ⟨n_j⟩ are exact. Pairs would take N⁴ numbers, so they are averaged over errors."""
        ends, found = np.sort(pair_indices(circuits.program.n_qubits, pairs)), []
        for stop, n_blocks in enumerate(circuits.stops.tolist()):
            sequence = hop_sequence(circuits.program, chain, n_blocks)
            found.append(_moments(sequence, circuits.slots, ends, keys[:, stop].copy()))
        return np.stack(found, axis=1)

    def reading_bytes(self, program: Program, n_moments: int) -> int:
        return 48 * n_moments * (_N_ESTIMATES if n_moments > program.n_qubits else 1)

    def check(self, program: Program, stops: np.ndarray, n_shots: int | None) -> None:
        deepest, advice = program.two_qubit_gates(int(stops[-1])), "Use a larger dt, or windows."
        require_memory("one noisy circuit", lambda n: 1000 * n, deepest, "two-qubit gates", advice)
        n_runs = n_shots or _N_ESTIMATES * _N_DRAWS
        gates = n_runs * len(stops) * program.two_qubit_gates(int(stops.mean()))
        if gates > _MOST_GATES:
            raise InputError(
                f"on {program.n_qubits} noisy sites each shot is simulated alone, and one signal's "
                f"would pass {gates:.1e} two-qubit gates, over the limit of {_MOST_GATES:.0e}; "
                "use fewer shots, fewer readings or a larger dt"
            )


def _moments(
    sequence: HopSequence, slots: np.ndarray, ends: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    exact = mean_z(sequence, slots)[:, None]
    if not len(ends):
        return (1 - exact) / 2
    each = split_keys(keys, _N_ESTIMATES)
    drawn = mean_over_errors(sequence, slots, ends, _N_DRAWS, each, LANES)
    z, zz = np.split(drawn, [exact.shape[-1]], axis=-1)
    j, k = ends.T
    # Most of a pair's scatter is that of its two sites, whose true means are known.
    scatter = z - exact
    zz = zz - exact[..., j] * scatter[..., k] - exact[..., k] * scatter[..., j]
    products = (1 - exact[..., j] - exact[..., k] + zz) / 4
    return np.concatenate([np.broadcast_to((1 - exact) / 2, z.shape), products], axis=-1)

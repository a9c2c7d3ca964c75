"""The same circuits and noise as on Aer, in the particle-number basis."""

from dataclasses import replace
from math import comb

import numpy as np

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import with_device_noise
from qrc_hw.engines.simulator import Simulator
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import after_flips
from qrc_hw.sampling.estimation import Outcomes, estimate
from qrc_hw.sampling.plan import Plan
from qrc_hw.solvers.gate_blocks import density_probabilities
from qrc_hw.solvers.gate_orbitals import circuit_orbitals
from qrc_hw.solvers.slater import slater_observables, slater_probabilities, slater_shots

_MOST_LISTED_QUBITS = 14
_WIDTH = 8
_WIDE_ELEMENTS = 3_000_000  # larger states take one circuit at a time, to spare memory


class EmulatorEngine(Simulator):
    """Takes AerEngine's arguments and gives its results, far faster.

    Without a device the two agree to rounding. On one, the emulator keeps the part of
    the native gates' errors that makes no coherence between particle numbers.
    """

    name = "emulator"
    chunk_bytes = 2**24
    circuits_at_once = _WIDTH

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        if chain is not None:
            circuits = replace(circuits, program=with_device_noise(circuits.program, chain))
        program = circuits.program
        if program.is_free:
            return slater_probabilities(circuit_orbitals(circuits))
        return density_probabilities(circuits, _width(_elements(program, program.n_qubits)))

    def state_bytes(self, program: GateProgram, n_qubits: int) -> int:
        if self.device:
            elements = comb(2 * n_qubits, n_qubits)
        else:
            elements = 0 if program.is_free else _elements(program, n_qubits)
        return 8 * elements * _width(elements)

    def _bytes_per_signal(self, plan: Plan, feed: Feed) -> int:
        if not _follows_orbitals(plan, feed):
            return super()._bytes_per_signal(plan, feed)
        n, rows = plan.reservoir.n_sites, len(feed.read_at) * plan.n_realisations
        per_row = 48 * n * (plan.reservoir.n_particles + 2)
        require_memory("one signal's orbitals", lambda count: count * per_row, rows, "circuits")
        require_memory("one reading", lambda count: 100 * n * count, plan.shots or 1, "shots")
        return self._angle_bytes(plan, feed) + rows * per_row

    def _run_ideal(
        self, plan: Plan, feed: Feed, circuits: Circuits, seeds: np.ndarray
    ) -> np.ndarray:
        if not _follows_orbitals(plan, feed):
            return super()._run_ideal(plan, feed, circuits, seeds)
        n, shots = plan.reservoir.n_sites, plan.shots_per_circuit
        orbitals = circuit_orbitals(circuits)
        orbitals = orbitals.reshape(len(feed), len(feed.read_at), -1, *orbitals.shape[-2:])
        up, down = plan.reservoir.rates.bit_flips(plan.reservoir.reading_times(feed.read_at))
        if shots is None:
            each = slater_observables(np.moveaxis(orbitals, -1, 0)).swapaxes(1, 2)
            each = after_flips(each, n, up, down)
            return np.array(
                [each.mean(axis=1), each.std(axis=1) / max(1, each.shape[1] - 1) ** 0.5]
            )

        found = np.empty((2, *orbitals.shape[:2], 2 * n - 1))
        for signal, rng in enumerate(map(np.random.default_rng, seeds)):
            for reading, states in enumerate(orbitals[signal]):
                bits = np.array([slater_shots(s, rng.random((shots, s.shape[1]))) for s in states])
                bits ^= rng.random(bits.shape) < np.where(bits, down[reading], up[reading])
                packed = np.packbits(bits[None], axis=-1, bitorder="little")
                found[:, signal, reading] = estimate(Outcomes.of_shots(packed, n))[:, 0]
        return found


def _follows_orbitals(plan: Plan, feed: Feed) -> bool:
    """A long chain has too many outcomes to list, but its Slater states need no list."""
    program = plan.circuits.program(plan.reservoir, feed.n_channels)
    return plan.device is None and program.is_free and program.n_qubits > _MOST_LISTED_QUBITS


def _elements(program: GateProgram, n_qubits: int) -> int:
    if program.conserves_number:
        return comb(n_qubits, len(program.occupied) * n_qubits // program.n_qubits) ** 2
    return comb(2 * n_qubits, n_qubits)


def _width(elements: int) -> int:
    return _WIDTH if elements <= _WIDE_ELEMENTS else 1

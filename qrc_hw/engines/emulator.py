"""The same circuits and noise as on Aer, with kernels of our own."""

from collections.abc import Callable, Iterator

import numpy as np

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.engines.simulator import Measured, Simulator
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Moments, Observables
from qrc_hw.model.traits import Trait
from qrc_hw.sampling.estimation import Outcomes
from qrc_hw.sampling.plan import Plan
from qrc_hw.solvers import gate_blocks
from qrc_hw.solvers.gate_orbitals import circuit_orbitals
from qrc_hw.solvers.shot_vectors import vector_records
from qrc_hw.solvers.slater import slater_moments, slater_shots
from qrc_hw.solvers.table import first_solver

_MOST_LISTED_QUBITS = 14
_SMALL_MEMORY = 100  # elements of a density matrix; with more, a state vector is faster for a shot


class EmulatorEngine(Simulator):
    """Simulates the circuits with our own kernels. It gives AerEngine's results, far faster.

    Without a device the two agree to rounding. On one, fermions that are measured in Z get only
    the part of the native gates' errors that makes no coherence between particle numbers. With
    resets, shots that are drawn on state vectors get all of it.

    Args:
        circuits: by default `Compressed()` on a device, and `Trotter()` without one, for Pauli
            terms or with resets.
        shots: for each reading; None for the probabilities themselves.
        seed: None for fresh randomness on every run.
        device: whose noise to add; None for ideal gates.
        mitigation: on a device, "readout" correction, "postselect" on particle number, "none",
            or "auto" for all that is valid.
        tiles: on a device, at most this many chains, or the chains themselves as lists of qubits.
            By default, as many good ones as fit.

    Raises:
        InputError: for a setting that is out of range, or tiles without a device.
    """

    name = "emulator"
    chunk_bytes = 2**24
    circuits_at_once = gate_blocks.WIDTH

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        if circuits.program.resets:
            measurement = self._solver(circuits, chain)(circuits.program, chain)
            return measurement.probabilities(circuits.parameters, circuits.stops)
        return self._solver(circuits, chain)(circuits, chain)

    def record(
        self, circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        measurement = self._solver(circuit, chain)(circuit.program, chain)
        # Building a step's matrix takes one run for each element, which few shots do not repay.
        if len(measurement.trace) > min(_SMALL_MEMORY, shots):
            return vector_records(circuit, chain, shots, rng)
        return measurement.records(circuit.parameters[0], circuit.stops, shots, rng)

    def _solver(self, circuits: Circuits, chain: Device | None) -> Callable:
        noise = set() if chain is None else {Trait.GATE_NOISE}
        solver = first_solver(self.name, circuits.program.traits | noise)
        assert solver.run is not None
        return solver.run

    def _bytes_per_signal(self, plan: Plan, feed: Feed, observables: Observables | None) -> int:
        if not _follows_orbitals(plan, feed, observables):
            return super()._bytes_per_signal(plan, feed, observables)
        n, rows = plan.reservoir.n_sites, len(feed.read_at) * plan.n_realisations
        per_row = 48 * max(n * (plan.reservoir.n_particles + 2), len(observables or ()))
        require_memory("one signal's orbitals", lambda count: count * per_row, rows, "circuits")
        require_memory("one reading", lambda count: 100 * n * count, plan.shots or 1, "shots")
        return self._angle_bytes(plan, feed) + rows * per_row

    def _estimate_chunk(
        self, plan: Plan, feed: Feed, position: int, observables: Observables
    ) -> np.ndarray:
        if plan.shots is not None or not _follows_orbitals(plan, feed, observables):
            return super()._estimate_chunk(plan, feed, position, observables)
        assert observables.pairs is not None
        orbitals = _orbitals(plan, feed, plan.seeds(feed, position))
        moments = slater_moments(np.moveaxis(orbitals, -1, 0), observables.pairs).swapaxes(1, 2)
        if flips := plan.reservoir.readout_flips(feed.read_at):
            moments = Moments(observables.n_sites, observables.pairs).after_flips(moments, flips)
        each = observables.from_moments(moments)
        return np.array([each.mean(axis=1), each.std(axis=1) / max(1, each.shape[1] - 1) ** 0.5])

    def _measured(self, plan: Plan, feed: Feed, position: int) -> Iterator[Measured]:
        shots = plan.shots_per_circuit
        if shots is None or not _follows_orbitals(plan, feed, None):
            yield from super()._measured(plan, feed, position)
            return
        seeds = plan.seeds(feed, position)
        orbitals = _orbitals(plan, feed, seeds)
        rates = plan.reservoir.rates.on_site(0)  # the loss is even, or there would be no circuits
        up, down = rates.bit_flips(plan.reservoir.reading_times(feed.read_at))
        for signal, rng in enumerate(map(np.random.default_rng, seeds)):
            for reading, states in enumerate(orbitals[signal]):
                bits = np.array([slater_shots(s, rng.random((shots, s.shape[1]))) for s in states])
                bits ^= rng.random(bits.shape) < np.where(bits, down[reading], up[reading])
                packed = np.packbits(bits[None], axis=-1, bitorder="little")
                row = np.array([signal * len(feed.read_at) + reading])
                yield row, 0, Outcomes.of_shots(packed, plan.reservoir.n_sites)


def _follows_orbitals(plan: Plan, feed: Feed, observables: Observables | None) -> bool:
    """A long chain has too many outcomes to list. Slater states give shots and moments without."""
    if plan.device is not None or plan.reservoir.n_sites <= _MOST_LISTED_QUBITS:
        return False
    if plan.shots is None and observables is not None and observables.pairs is None:
        return False
    return not plan.circuits.gate_traits(plan.reservoir.traits | feed.traits)


def _orbitals(plan: Plan, feed: Feed, seeds: np.ndarray) -> np.ndarray:
    """(n_signals, n_readings, n_realisations, n_sites, n_particles)."""
    orbitals = circuit_orbitals(plan.circuits.compile(plan.reservoir, feed, seeds))
    return orbitals.reshape(len(feed), len(feed.read_at), -1, *orbitals.shape[-2:])

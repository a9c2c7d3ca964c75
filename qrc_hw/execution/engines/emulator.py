"""The same circuits and noise as on Aer, with kernels of our own."""

import math
from collections.abc import Callable

import numpy as np

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.plan import Plan
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.traits import Trait
from qrc_hw.solvers import gate_blocks
from qrc_hw.solvers.direct import DirectSolver
from qrc_hw.solvers.shot_vectors import vector_records
from qrc_hw.solvers.table import Solver, choose_solver, first_solver

_SMALL_MEMORY = 100  # elements of a density matrix; with more, a state vector is faster for a shot


class EmulatorEngine(Simulator):
    """Simulates the circuits with our own kernels. It gives AerEngine's results, far faster.

    Without a device the two agree to rounding. On one, fermions that are measured in Z get only
    the main part of T1's pull, and the two agree to about 0.001. Free fermions without resets can
    then have as many sites as fit on the device. docs/long_chains.md has the methods.

    In `qrc.run` and `Model.predict`, what you leave out is the experiment's or the model's.

    Args:
        circuits: by default `Compressed()` on a device, and `Trotter()` without one, for Pauli
            terms or with resets.
        shots: for each reading, by default 4,096; None for the probabilities themselves.
        seed: by default None, for fresh randomness on every run.
        device: whose noise to add; by default None, for ideal gates.
        mitigation: on a device, "readout" correction, "postselect" on particle number, "none",
            or by default "auto", for all that is valid.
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

    def direct_solver(
        self, plan: Plan, feed: Feed, observables: Observables | None
    ) -> DirectSolver | None:
        return self._solver_for(plan, feed, observables).direct

    def _solver_for(self, plan: Plan, feed: Feed, observables: Observables | None) -> Solver:
        shots, reservoir = plan.shots_per_circuit, plan.reservoir
        # Shots give any observable of their basis, so only means depend on what is wanted.
        wanted = observables if shots is None and feed.basis == Z_BASIS else feed
        n_shots = math.inf if shots is None else shots
        if plan.circuits.one_pass:  # a direct solver has to start again for every reading
            n_shots *= (feed.read_at + 1).sum() / (feed.read_at[-1] + 1)
        is_noisy = self._has_gate_noise
        return choose_solver(self.name, reservoir, wanted, plan.circuits, is_noisy, n_shots)

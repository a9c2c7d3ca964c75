"""The engines that run circuits on our own kernels: the emulator, and two variations of it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.estimation import with_plain_error_bars
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import contrast
from qrc_hw.model.bases import Z_BASIS
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import BitStrings, Observables, all_outcomes
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.solvers.gates import blocks
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gates.lone_qubits import LoneQubits, lone_occupations
from qrc_hw.solvers.gates.shot_vectors import vector_records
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
    circuits_at_once = blocks.WIDTH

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


# A linear readout learns around lost contrast, so noise costs it only shots. A mitigated shot is
# worth this power of the contrast in ideal ones: 4.7 to 7.4, for 4 to 14 coarse steps on realistic
# Kingston and Torino, with and without an interaction.
_WORTH_OF_A_SHOT = 6


class RoughEngine(EmulatorEngine):
    """The means of ideal circuits, with Gaussian errors about as large as the rehearsal's."""

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        ideal = EmulatorEngine(self.circuits_for(reservoir), None)
        return ideal.seconds(reservoir, feed, observables)

    def _estimate_chunk(
        self, plan: Plan, feed: Feed, position: int, observables: Observables
    ) -> np.ndarray:
        assert plan.shots is not None
        if self.direct_solver(replace(plan, shots=None), feed, None):
            # A long chain has no list of outcomes, and its rehearsal takes little longer.
            return super()._estimate_chunk(plan, feed, position, observables)
        without_device = replace(self, device=None, tiles=None)  # so that it applies the damping
        ideal = without_device._readings(replace(plan, device=None, tiles=()), feed, position, None)
        probabilities = ideal.probabilities().mean(axis=2)
        table = observables.evaluate(all_outcomes(observables.n_sites).astype(float))
        means, squares = (np.tensordot(probabilities, each, 1) for each in (table, table**2))
        kept = contrast(
            plan, plan.circuits.n_blocks(plan.reservoir, feed.read_at[-1]), feed.n_channels
        )
        shots = max(1e-6, plan.shots * kept**_WORTH_OF_A_SHOT)
        stderr = np.sqrt((squares - means**2).clip(min=0) / shots)
        # Philox can jump to any counter, so the errors do not depend on how feeds are cut.
        per_signal = -(-means[0].size // 4)
        seed = [plan.seed, *feed.basis.encode()]
        rng = np.random.Generator(np.random.Philox(seed, counter=position * per_signal))
        uniform = rng.random((len(means), 4 * per_signal))[:, : means[0].size]
        noise = ndtri(uniform.clip(min=1e-12)).reshape(means.shape)
        return with_plain_error_bars(means + stderr * noise, stderr)


class UncoupledEngine(Simulator):
    """Keeps the single-qubit gates around and between the CZ gates, without any noise.

    A driven qubit then still responds to the input, but each qubit evolves alone.
    """

    name = "uncoupled"
    chunk_bytes = 2**24
    circuits_at_once = 1

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        read = list(circuits.program.resets or range(circuits.program.n_qubits))
        return BitStrings(len(read)).evaluate(lone_occupations(circuits)[..., read])

    def record(
        self, circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Nothing is remembered, so the steps are independent."""
        (steps,) = self.execute(circuit)
        return np.array([rng.choice(len(p), shots, p=p / p.sum()) for p in steps])

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        return 0.0  # next to nothing, beside the run that it is a control for

    def _require_solver(self, reservoir: Reservoir, feed: Feed | None) -> None:
        """Any circuits will do."""

    def direct_solver(
        self, plan: Plan, feed: Feed, observables: Observables | None
    ) -> DirectSolver | None:
        if plan.shots_per_circuit is None:
            is_direct = observables is not None and observables.pairs is not None
        else:
            is_direct = plan.shots_per_circuit < 2**plan.reservoir.n_sites
        return LoneQubits() if is_direct and not plan.reservoir.reset_sites else None

"""A control: the same circuits, with every two-qubit gate taken out."""

import numpy as np

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.plan import Plan
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import BitStrings, Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.solvers.direct import DirectSolver
from qrc_hw.solvers.lone_qubits import LoneQubits, lone_occupations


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

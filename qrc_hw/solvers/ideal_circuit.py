"""The exact solver for a reservoir whose step is a circuit: that circuit, without any noise."""

import math
from dataclasses import replace

import numpy as np

from qrc_hw.circuits.operations import Relaxation
from qrc_hw.circuits.program import Circuits
from qrc_hw.circuits.verbatim import Verbatim
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables, all_outcomes, numbers_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.solvers.continuous.evolutions import Evolution, summing
from qrc_hw.solvers.gates.general import matrix_probabilities, vector_probabilities
from qrc_hw.solvers.gates.passes import state_bytes

_LEAST_COHERENCE = 1e-100


class IdealCircuit(Evolution):
    """The state vector or, if the circuit is not unitary, the mean of every Pauli string.

    Ancillas are left out, since all that they do to the sites is to dephase them.
    """

    width = 8

    def __init__(self, reservoir: Reservoir, observables: Observables) -> None:
        super().__init__(reservoir, observables)
        self._plain = replace(reservoir, ancillas=None)
        program, self._marginals = Verbatim().program(self._plain), None
        if reservoir.ancillas:
            decay = -math.log(max(reservoir.ancillas.coherence, _LEAST_COHERENCE))
            dephasing = [Relaxation(q, decay, math.inf, 1.0) for q in reservoir.read_qubits]
            program = replace(program, block=(*program.block, *dephasing))
            read = all_outcomes(reservoir.n_sites)[:, reservoir.read_qubits]
            self._marginals = summing(numbers_of(read))
        self._run = vector_probabilities if program.is_unitary else matrix_probabilities
        if not program.is_unitary:
            what = "the density matrix, with a qubit for each bit that is measured early,"
            n_qubits = program.n_qubits + program.n_ancillas
            require_memory(what, lambda n: state_bytes(4**n), n_qubits, "qubits")
        parts = observables.by_basis(loss_waits=False).items()
        self._parts = [(program.measured_in(basis), part) for basis, part in parts]

    def numbers_per_reading(self) -> int:
        return 4 * 2**self.reservoir.n_sites

    def solve(self, feed: Feed) -> np.ndarray:
        slots = Verbatim().slots(self._plain, feed, np.zeros(0))
        means = np.zeros((len(feed), len(feed.read_at), len(self.observables)))
        for program, part in self._parts:
            chances = self._run(Circuits(program, slots, feed.read_at + 1, feed.past), None)
            if self._marginals is not None:
                chances = chances.reshape(-1, chances.shape[-1]) @ self._marginals
            means += part.from_probabilities(chances).reshape(means.shape)
        return means

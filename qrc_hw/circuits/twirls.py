"""Random Pauli twirls of a circuit's entangling gates, by the library that IBM's client uses."""

import numpy as np
from qiskit import QuantumCircuit


class Twirls:
    """A measured circuit of CZ, RZ, √X and X, with a random Pauli frame around each layer of CZ.

    Attributes:
        template: the circuit whose angles hold both the frames and the original angles. Barriers
            keep its layers apart.
    """

    def __init__(self, circuit: QuantumCircuit) -> None:
        from samplomatic import build  # only here, since it loads slowly
        from samplomatic.transpiler import generate_boxing_pass_manager

        boxing = generate_boxing_pass_manager(
            enable_measures=False, twirling_strategy="active_accum"
        )
        self._used = [angle.index for angle in circuit.parameters]
        self.template, self._samplex = build(boxing.run(circuit))

    def angles(self, rows: np.ndarray, n_twirls: int, rng: np.random.Generator) -> np.ndarray:
        """The template's angles (n_rows·n_twirls, n_angles), for rows of the circuit's own."""
        found = np.empty((len(rows), n_twirls, self.template.num_parameters))
        distinct, which = np.unique(rows[:, self._used], axis=0, return_inverse=True)
        for index, row in enumerate(distinct):  # a call takes as long as hundreds of twirls
            here = which == index
            given = {"parameter_values": row} if self._used else {}
            drawn = self._samplex.sample(given, int(here.sum()) * n_twirls, rng=rng, max_workers=1)
            found[here] = drawn["parameter_values"].reshape(-1, *found.shape[1:])
        return found.reshape(-1, found.shape[2])

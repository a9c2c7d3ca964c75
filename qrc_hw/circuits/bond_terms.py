"""A chain's Hamiltonian as a matrix for each bond.

That is 2 × 2 on the two modes of free fermions, and otherwise 4 × 4 on two qubits, with the lower
one as the faster index.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from qiskit.quantum_info import Pauli

from qrc_hw.model.operators import pauli_operators
from qrc_hw.model.paulis import qubits_of
from qrc_hw.model.reservoir import Reservoir

_SAME_NUMBER = np.equal.outer([0, 1, 1, 2], [0, 1, 1, 2])
_ZZ = np.diag([1.0, -1, -1, 1]).ravel()


@dataclass(frozen=True, eq=False)
class BondTerms:
    """A Hamiltonian as a sum over a chain's bonds. Each site's terms are shared among its bonds.

    Attributes:
        terms: (1 + n_channels, n_bonds, size, size), the undriven H and then each drive.
        keeps_number: whether each bond conserves the number of particles, and no drive is an
            interaction. A gate is then a hop between phases, with a constant interaction.
    """

    terms: np.ndarray
    keeps_number: bool

    @property
    def n_bonds(self) -> int:
        return self.terms.shape[1]

    @property
    def size(self) -> int:
        """The size of a gate's matrix."""
        return self.terms.shape[2]

    @cached_property
    def driven(self) -> np.ndarray:
        """The bonds that the input acts on."""
        return np.flatnonzero(self.terms[1:].any(axis=(0, 2, 3)))

    @cached_property
    def interacts(self) -> bool:
        """Whether any bond has a term n_j·n_{j+1}, without input."""
        return self.size == 4 and bool(np.abs(self.terms[0].reshape(-1, 16) @ _ZZ).max() > 1e-12)

    def allowed(self, with_interaction: bool) -> np.ndarray:
        """The projector onto the entries of the changes that a gate may make."""
        if self.size == 2:
            return np.eye(4)
        entries = _SAME_NUMBER.ravel() if self.keeps_number else np.ones(16)
        barred = [np.eye(4).ravel()]
        if self.keeps_number and not with_interaction:
            barred.append(_ZZ)
        return np.diag(entries) - sum(np.outer(each, each) / 4 for each in barred)


@lru_cache(maxsize=16)
def bond_terms(reservoir: Reservoir, n_channels: int) -> BondTerms:
    """The terms of a reservoir that couples only neighbouring sites."""
    n_bonds, size = reservoir.n_sites - 1, 2 if reservoir.is_free else 4
    terms = np.zeros((1 + n_channels, n_bonds, size, size), complex)

    def add_to_site(index: int, qubit: int, as_lower: np.ndarray, as_upper: np.ndarray) -> None:
        own = [(b, m) for b, m in ((qubit, as_lower), (qubit - 1, as_upper)) if 0 <= b < n_bonds]
        for bond, matrix in own:
            terms[index, bond] += matrix / len(own)

    if reservoir.is_free:
        for (bond, _), amplitude in reservoir.bonds.items():
            terms[0, bond] = [[0, amplitude], [np.conj(amplitude), 0]]
        energies = [(0, qubit, energy) for qubit, energy in enumerate(reservoir.potential)]
        driven = zip(*reservoir.inputs(n_channels), strict=True)
        energies += [(1 + channel, qubit, reservoir.kappa) for channel, qubit in driven]
        for index, qubit, energy in energies:
            add_to_site(index, qubit, np.diag([energy, 0]), np.diag([0, energy]))
        return BondTerms(terms, True)

    for index, operator in enumerate(pauli_operators(reservoir, n_channels)):
        for label, weight in operator.items():
            (lower, *upper), letters = qubits_of(label), label.replace("I", "")
            if upper:
                terms[index, lower] += weight * Pauli(letters).to_matrix()
            else:
                both = (weight * Pauli(s).to_matrix() for s in ("I" + letters, letters + "I"))
                add_to_site(index, lower, *both)
    changes_number = np.abs(terms[..., ~_SAME_NUMBER]).max() > 1e-12
    drives_interaction = np.abs(terms[1:].reshape(-1, 16) @ _ZZ).max() > 1e-12
    return BondTerms(terms, not (changes_number or drives_interaction))

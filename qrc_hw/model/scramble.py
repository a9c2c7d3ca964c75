"""Random many-body Hamiltonians that keep some feature of a chain's own."""

from dataclasses import dataclass

import numpy as np

from qrc_hw.errors import check_choice, check_integer

KINDS = ("gue", "permuted", "sectors")


@dataclass(frozen=True)
class Scramble:
    """Replaces the undriven Hamiltonian. The input, dissipation and observables stay.

    Args:
        kind: "gue", a GUE matrix with the chain's lowest and highest energy; "permuted", the
            chain's energies with Haar-random eigenvectors; or "sectors", a GUE matrix in each
            particle-number sector, with that sector's lowest and highest energy.
    """

    kind: str
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("a scramble's kind", self.kind, KINDS)
        check_integer("seed", self.seed, 0)

    @property
    def conserves_number(self) -> bool:
        """Whether the random Hamiltonian keeps the number of particles."""
        return self.kind == "sectors"

    def apply(self, hamiltonian: np.ndarray) -> np.ndarray:
        """The random matrix that takes the place of this one, over all 2^N states."""
        rng = np.random.default_rng([self.seed, KINDS.index(self.kind)])
        if self.kind == "gue":
            return _gue_like(hamiltonian, rng)
        if self.kind == "permuted":
            from scipy.stats import unitary_group  # only here, since it is slow to import

            basis = unitary_group.rvs(len(hamiltonian), random_state=rng)
            return basis * np.linalg.eigvalsh(hamiltonian) @ basis.conj().T
        scrambled, numbers = hamiltonian.copy(), np.bitwise_count(np.arange(len(hamiltonian)))
        for number in range(1, numbers.max()):
            sector = np.ix_(numbers == number, numbers == number)
            scrambled[sector] = _gue_like(hamiltonian[sector], rng)
        return scrambled


def _gue_like(matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    drawn = rng.normal(size=matrix.shape) + 1j * rng.normal(size=matrix.shape)
    drawn += drawn.conj().T
    wanted, found = np.linalg.eigvalsh(matrix), np.linalg.eigvalsh(drawn)
    stretch = np.ptp(wanted) / np.ptp(found)
    return stretch * drawn + (wanted[0] - stretch * found[0]) * np.eye(len(matrix))

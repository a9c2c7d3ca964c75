"""Random many-body Hamiltonians that keep some feature of a chain's own."""

from typing import Literal, get_args

import numpy as np

from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Natural

ScrambleKind = Literal["gue", "permuted", "sectors"]


class Scramble(Settings):
    """Replaces the undriven Hamiltonian. The input, dissipation and observables stay.

    Args:
        kind: "gue", a GUE matrix with the chain's lowest and highest energy; "permuted", the
            chain's energies with Haar-random eigenvectors; or "sectors", a GUE matrix in each
            particle-number sector, with that sector's lowest and highest energy.
    """

    kind: ScrambleKind
    seed: Natural = 0

    @property
    def conserves_number(self) -> bool:
        """Whether the random Hamiltonian keeps the number of particles."""
        return self.kind == "sectors"

    def apply(self, hamiltonian: np.ndarray) -> np.ndarray:
        """The random matrix that takes the place of this one, over all 2^N states."""
        rng = np.random.default_rng([self.seed, get_args(ScrambleKind).index(self.kind)])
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

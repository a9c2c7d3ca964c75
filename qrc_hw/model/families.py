"""Named rules, which give a Hamiltonian from a few settings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import ClassVar

import numpy as np

from qrc_hw.errors import check_choice, check_finite, check_integer
from qrc_hw.model.couplings import MAX_SITES, PauliModel

GOLDEN = (5**0.5 - 1) / 2
_MOST_ISING_SITES = 200


@dataclass(frozen=True)
class Family:
    """A rule for a Hamiltonian on `n_sites` sites."""

    n_sites: int = 8

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        check_integer("n_sites", self.n_sites, 2, MAX_SITES)

    @property
    def potential(self) -> Sequence[float]:
        """The energy of each site, site 1 first."""
        return (0.0,) * self.n_sites

    def couplings(self) -> PauliModel | None:
        """What joins the sites; None for the uniform chain."""
        return None


@dataclass(frozen=True)
class ChainFamily(Family, ABC):
    """A rule for the energies along a chain, whose strength is `delta`."""

    delta: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_finite("delta", self.delta)

    @property
    def potential(self) -> Sequence[float]:
        return tuple((self.delta * self.pattern()).tolist())

    @abstractmethod
    def pattern(self) -> np.ndarray:
        """The energies for a strength of 1."""


@dataclass(frozen=True)
class AubryAndre(ChainFamily):
    beta: float = GOLDEN
    phi0: float = 0.0

    kind = "aah"

    def pattern(self) -> np.ndarray:
        beta, phi0 = check_finite("beta", self.beta), check_finite("phi0", self.phi0)
        return np.cos(2 * np.pi * beta * np.arange(1, self.n_sites + 1) + phi0)


@dataclass(frozen=True)
class Disordered(ChainFamily):
    seed: int = 0

    kind = "disordered"

    def pattern(self) -> np.ndarray:
        rng = np.random.default_rng(check_integer("seed", self.seed, 0))
        return rng.uniform(-1, 1, self.n_sites)


@dataclass(frozen=True)
class Fibonacci(ChainFamily):
    kind = "fibonacci"

    def pattern(self) -> np.ndarray:
        return 2 * np.diff(np.floor(GOLDEN * np.arange(1, self.n_sites + 2))) - 1


@dataclass(frozen=True)
class ThueMorse(ChainFamily):
    kind = "thue_morse"

    def pattern(self) -> np.ndarray:
        return (-1.0) ** np.bitwise_count(np.arange(self.n_sites))


@dataclass(frozen=True)
class Ising(Family):
    coupling: float = 1.0
    field: float = 1.0
    graph: str = "chain"
    seed: int = 0

    kind = "ising"

    def couplings(self) -> PauliModel:
        n = check_integer("n_sites of an Ising model", self.n_sites, 2, _MOST_ISING_SITES)
        check_choice("graph", self.graph, ("chain", "ring", "complete"))
        bonds = list(combinations(range(n), 2) if self.graph == "complete" else pairwise(range(n)))
        if self.graph == "ring" and n > 2:
            bonds.append((0, n - 1))
        rng = np.random.default_rng(check_integer("seed", self.seed, 0))
        strengths = check_finite("coupling", self.coupling) * rng.uniform(-1, 1, len(bonds))

        def label(letter: str, qubits: Sequence[int]) -> str:
            return "".join(letter if qubit in qubits else "I" for qubit in reversed(range(n)))

        terms = [(label("Z", bond), j) for bond, j in zip(bonds, strengths.tolist(), strict=True)]
        terms += [(label("X", [qubit]), check_finite("field", self.field)) for qubit in range(n)]
        return PauliModel(terms)


FAMILIES = (AubryAndre, Disordered, Fibonacci, ThueMorse, Ising)

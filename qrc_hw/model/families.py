"""Named rules, which give a Hamiltonian from a few settings."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from qrc_hw.model.couplings import MAX_SITES, Hopping, PauliModel
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Finite, Natural, Whole

GOLDEN = (5**0.5 - 1) / 2
_MOST_ISING_SITES = 200

Graph = Literal["chain", "ring", "complete"]


class Rule(Settings):
    """A way to state a Hamiltonian in a few settings."""

    kind: ClassVar[str]

    @abstractmethod
    def energies(self) -> Sequence[float]:
        """The energy of each site, site 1 first."""

    def couplings(self) -> Hopping | PauliModel | None:
        """What joins the sites; None for the uniform chain."""
        return None


class Family(Rule):
    """A rule that gives a Hamiltonian for any number of sites."""

    n_sites: Annotated[Whole, Field(ge=2, le=MAX_SITES)] = 8

    def energies(self) -> Sequence[float]:
        return (0.0,) * self.n_sites


class ChainFamily(Family):
    """A rule for the energies along a chain, whose strength is `delta`."""

    delta: Finite = 2.0

    def energies(self) -> Sequence[float]:
        return tuple((self.delta * self.pattern()).tolist())

    @abstractmethod
    def pattern(self) -> np.ndarray:
        """The energies for a strength of 1."""


class AubryAndre(ChainFamily):
    """The energies delta·cos(2π·beta·j + phi0)."""

    beta: Finite = GOLDEN
    phi0: Finite = 0.0

    kind = "aah"

    def pattern(self) -> np.ndarray:
        return np.cos(2 * np.pi * self.beta * np.arange(1, self.n_sites + 1) + self.phi0)


class Disordered(ChainFamily):
    """Energies drawn uniformly from [−delta, delta]."""

    seed: Natural = 0

    kind = "disordered"

    def pattern(self) -> np.ndarray:
        return np.random.default_rng(self.seed).uniform(-1, 1, self.n_sites)


class Fibonacci(ChainFamily):
    """Energies ±delta that follow the Fibonacci word."""

    kind = "fibonacci"

    def pattern(self) -> np.ndarray:
        return 2 * np.diff(np.floor(GOLDEN * np.arange(1, self.n_sites + 2))) - 1


class ThueMorse(ChainFamily):
    """Energies ±delta that follow the Thue–Morse word."""

    kind = "thue_morse"

    def pattern(self) -> np.ndarray:
        return (-1.0) ** np.bitwise_count(np.arange(self.n_sites))


class Ising(Family):
    """Random ZZ couplings on a graph, in a uniform transverse field."""

    n_sites: Annotated[Whole, Field(ge=2, le=_MOST_ISING_SITES)] = Family.n_sites
    coupling: Finite = 1.0
    field: Finite = 1.0
    graph: Graph = "chain"
    seed: Natural = 0

    kind = "ising"

    def couplings(self) -> PauliModel:
        n = self.n_sites
        bonds = list(combinations(range(n), 2) if self.graph == "complete" else pairwise(range(n)))
        if self.graph == "ring" and n > 2:
            bonds.append((0, n - 1))
        strengths = self.coupling * np.random.default_rng(self.seed).uniform(-1, 1, len(bonds))

        def label(letter: str, qubits: Sequence[int]) -> str:
            return "".join(letter if qubit in qubits else "I" for qubit in reversed(range(n)))

        terms = [(label("Z", bond), j) for bond, j in zip(bonds, strengths.tolist(), strict=True)]
        terms += [(label("X", [qubit]), self.field) for qubit in range(n)]
        return PauliModel(terms)

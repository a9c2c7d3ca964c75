"""Rules that give each site of a chain its energy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qrc_hw.errors import check_finite, check_integer

GOLDEN = (5**0.5 - 1) / 2
MAX_SITES = 2048


@dataclass(frozen=True)
class Family(ABC):
    """A rule for the energies of `n_sites` sites, whose strength is `delta`."""

    n_sites: int = 8
    delta: float = 2.0

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        check_integer("n_sites", self.n_sites, 2, MAX_SITES)
        check_finite("delta", self.delta)

    @property
    def potential(self) -> Sequence[float]:
        """The energy of each site, site 1 first."""
        return tuple((self.delta * self.pattern()).tolist())

    @abstractmethod
    def pattern(self) -> np.ndarray:
        """The energies for a strength of 1."""


@dataclass(frozen=True)
class AubryAndre(Family):
    beta: float = GOLDEN
    phi0: float = 0.0

    kind = "aah"

    def pattern(self) -> np.ndarray:
        beta, phi0 = check_finite("beta", self.beta), check_finite("phi0", self.phi0)
        return np.cos(2 * np.pi * beta * np.arange(1, self.n_sites + 1) + phi0)


@dataclass(frozen=True)
class Disordered(Family):
    seed: int = 0

    kind = "disordered"

    def pattern(self) -> np.ndarray:
        rng = np.random.default_rng(check_integer("seed", self.seed, 0))
        return rng.uniform(-1, 1, self.n_sites)


@dataclass(frozen=True)
class Fibonacci(Family):
    kind = "fibonacci"

    def pattern(self) -> np.ndarray:
        return 2 * np.diff(np.floor(GOLDEN * np.arange(1, self.n_sites + 2))) - 1


@dataclass(frozen=True)
class ThueMorse(Family):
    kind = "thue_morse"

    def pattern(self) -> np.ndarray:
        return (-1.0) ** np.bitwise_count(np.arange(self.n_sites))


FAMILIES = (AubryAndre, Disordered, Fibonacci, ThueMorse)

"""Uniform dephasing, loss and gain, and the T1 and T2 that they amount to."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from qrc_hw.errors import InputError, check_choice, check_non_negative
from qrc_hw.model.flips import Flips


@dataclass(frozen=True)
class Dissipation:
    """The jump operators √dephasing·n_j, √damping·a_j and √(damping·nbar)·a_j† on every site.

    With `jumps="fermionic"`, a_j is the fermion c_j, with its Jordan–Wigner string. With
    `jumps="qubit"` it is σ⁻_j, a qubit's own T1 decay. These are different models.

    Args:
        dephasing, damping: rates, in units of J. The defaults are the paper's.
        nbar: the rate of gain over that of loss.

    Raises:
        InputError: for a negative rate, or an unknown kind of jump.
    """

    dephasing: float = 0.05
    damping: float = 0.02
    nbar: float = 0.1
    jumps: str = "fermionic"

    def __post_init__(self) -> None:
        for name in ("dephasing", "damping", "nbar"):
            object.__setattr__(self, name, check_non_negative(name, getattr(self, name)))
        check_choice("jumps", self.jumps, ("fermionic", "qubit"))

    @classmethod
    def from_times(
        cls, t1: float, t2: float, excited_population: float = 0.0, jumps: str = "qubit"
    ) -> Self:
        """The rates that give these T1 and T2, in units of 1/J. Either may be infinite."""
        if not (t1 > 0 and t2 > 0):
            raise InputError(f"t1 and t2 must be positive, got {t1!r} and {t2!r}")
        if t2 > 2 * t1 * (1 + 1e-12):
            raise InputError(f"t2 cannot exceed 2·t1, got t1={t1!r} and t2={t2!r}")
        if not 0 <= excited_population < 1:
            raise InputError(f"excited_population must be in [0, 1), got {excited_population!r}")
        ground = 1 - excited_population
        return cls(max(0.0, 2 / t2 - 1 / t1), ground / t1, excited_population / ground, jumps)

    @property
    def t1(self) -> float:
        """1/T1 = damping·(1 + nbar)."""
        return 1 / (self.damping * (1 + self.nbar)) if self.damping else math.inf

    @property
    def t2(self) -> float:
        """1/T2 = dephasing/2 + 1/(2·T1)."""
        rate = (self.dephasing + 1 / self.t1) / 2
        return 1 / rate if rate else math.inf

    @property
    def excited_population(self) -> float:
        """The occupation of each site in the steady state."""
        return self.nbar / (1 + self.nbar)

    def bit_flips(self, times: np.ndarray) -> Flips:
        """The chances of 0→1 and of 1→0 that loss and gain alone add up to by these times."""
        redrawn = -np.expm1(-times / self.t1)
        return Flips(redrawn * self.excited_population, redrawn * (1 - self.excited_population))

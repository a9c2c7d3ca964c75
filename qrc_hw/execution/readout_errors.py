"""The errors of measuring a chain's qubits, and their correction."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from qrc_hw.devices.calibration import LEAST_READOUT_CONTRAST
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError
from qrc_hw.model.feed import as_real_array


class Correction(Protocol):
    """What undoes readout errors. `ReadoutErrors` describes its methods."""

    def corrected(self, bits: np.ndarray) -> np.ndarray: ...

    def variations(self, groups: Sequence[np.ndarray]) -> Iterator[Self]: ...


@dataclass(frozen=True, eq=False)
class ReadoutErrors:
    """The readout errors of some qubits, each of which errs by itself.

    Attributes:
        up: P(1|0) for each qubit, site 1 first.
        down: P(0|1) for each qubit.
        n_trials: how many shots each was measured with; None for values that are taken as exact.
        assumed: the occupation that a qubit is given if its readout does not work at all.
        strength: below 1, the qubits are `Ancillas` that show their sites' bits only so well.

    Raises:
        InputError: unless `up` and `down` each hold one probability for every qubit.
    """

    up: np.ndarray
    down: np.ndarray
    n_trials: int | None = None
    assumed: float = 0.5
    strength: float = 1.0

    def __post_init__(self) -> None:
        up, down = as_real_array(self.up, "up"), as_real_array(self.down, "down")
        are_lists = up.ndim == 1 and up.shape == down.shape
        if not (are_lists and all(0 <= chance <= 1 for chance in (*up, *down))):
            raise InputError("up and down must each hold one probability for every qubit")
        object.__setattr__(self, "up", up)
        object.__setattr__(self, "down", down)

    @classmethod
    def published(cls, chain: Device, qubits: Sequence[int] | None = None) -> Self:
        """The errors in the chain's calibration.

        Args:
            chain: a device, or a tile of one.
            qubits: those of its qubits that are read; by default all.
        """
        read = chain.qubits if qubits is None else [chain.qubits[qubit] for qubit in qubits]
        up, down = np.array([(qubit.read_up, qubit.read_down) for qubit in read]).T
        return cls(up, down)

    @classmethod
    def measured(cls, packed: np.ndarray, n_qubits: int) -> Self:
        """The errors that a readout check shows.

        Args:
            packed: shots (2, shots, n_bytes), after preparing 1010… and then 0101… Site 1 is the
                lowest bit of byte 0.
            n_qubits: how many bits a shot has.
        """
        bits = np.unpackbits(packed, axis=-1, count=n_qubits, bitorder="little")
        first, second = bits.mean(axis=1)
        first_was_one = np.arange(n_qubits) % 2 == 0
        up = np.where(first_was_one, second, first)
        down = 1 - np.where(first_was_one, first, second)
        return cls(up, down, bits.shape[1])

    def as_measured(self, n_trials: int, rng: np.random.Generator) -> Self:
        """What a readout check might find these errors to be.

        Args:
            n_trials: its shots for each state of each qubit.
            rng: what those are drawn with.
        """
        up, down = rng.binomial(n_trials, [self.up, self.down]) / n_trials
        return replace(self, up=up, down=down, n_trials=n_trials)

    @property
    def dead(self) -> list[int]:
        """The qubits whose readout does not tell 0 from 1."""
        return np.flatnonzero(np.abs(self.contrast) < LEAST_READOUT_CONTRAST).tolist()

    @property
    def contrast(self) -> np.ndarray:
        """How much more often each qubit reads 1 after |1⟩ than after |0⟩."""
        return 1 - self.up - self.down

    @property
    def noise_gain(self) -> float:
        """The factor by which correcting all of a shot's bits at once can raise a variance."""
        return math.inf if self.dead else float(np.prod(self.contrast**-2.0))

    def corrected(self, bits: np.ndarray) -> np.ndarray:
        """Each bit's quasi-probability of having been 1.

        Args:
            bits: (…, n_qubits), as measured.
        """
        works = ~np.isin(np.arange(len(self.up)), self.dead)
        assumed = np.full(bits.shape, self.assumed)
        shown = np.divide(bits - self.up, self.contrast, out=assumed, where=works)
        return shown if self.strength == 1 else 0.5 + (shown - 0.5) / self.strength

    @cached_property
    def bit_scores(self) -> np.ndarray:
        """What a 0 and a 1 are corrected to, by these errors and then by each of their variations.

        Its shape is (1 + n_variations, 2, n_qubits). In a variation, all qubits move at once.
        """
        qubits = np.arange(len(self.up))
        bits = np.outer([0.0, 1.0], np.ones(len(qubits)))
        return np.array([each.corrected(bits) for each in (self, *self.variations([qubits]))])

    def variations(self, groups: Sequence[np.ndarray]) -> Iterator[Self]:
        """Copies with some measured values lowered by their standard errors.

        Args:
            groups: qubits that can move together, since no observable involves two of them.
        """
        if self.dead and self.assumed:  # an occupation that is unknown is 1/2 ± 1/2
            yield replace(self, n_trials=None, assumed=0.0)
        if self.n_trials is None:
            return
        for group in groups:
            moving = np.setdiff1d(group, self.dead)
            up, down = self.up.copy(), self.down.copy()
            for chances in (up, down):
                own = chances[moving]
                chances[moving] = (own - np.sqrt(own * (1 - own) / self.n_trials)).clip(min=0)
            yield replace(self, n_trials=None, up=up)
            yield replace(self, n_trials=None, down=down)

"""What every protocol is made of: cuts, which take pieces of a signal and pool their readings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import AfterValidator

from qrc_hw.learning.signals import Signals
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Count, OneOrMore


def _all_different(sizes: tuple[int, ...]) -> tuple[int, ...]:
    if not 0 < len(set(sizes)) == len(sizes):
        raise ValueError("one or more different numbers")
    return sizes


DifferentCounts = Annotated[OneOrMore[Count], AfterValidator(_all_different)]


class Protocol(Settings):
    """Which pieces of a signal are fed to the reservoir, and when it is read."""

    kind: ClassVar[str]

    @abstractmethod
    def fitted(self, signals: Signals, is_sampled: bool = False) -> "Protocol":
        """This protocol, with defaults that suit these signals and this kind of engine."""

    @abstractmethod
    def cuts(self, n_nodes: int) -> list["Cut"]:
        """Each kind of piece that this protocol feeds, once it is `fitted`."""

    def joined_cuts(self, n_nodes: int) -> list["Cut"]:
        """Fewer and larger cuts that give the same features, with the pieces in another order."""
        return self.cuts(n_nodes)


@dataclass(frozen=True)
class Cut(ABC):
    """The pieces of one kind that a protocol takes from a signal, and how they are pooled.

    It takes up to `n_pieces` of each signal, spread evenly, and each is fed from the initial state.

    A piece has `length` input values, which lie `stride` samples apart. Its readings form rows of
    `n_nodes`. If it `is_deviation`, it is cut from the signal less the mean training signal.
    """

    name: str
    length: int
    n_pieces: int
    read_at: range
    n_nodes: int = 1
    stride: int = 1
    is_deviation: bool = False

    @property
    def span(self) -> int:
        """How many samples a piece covers."""
        return self.length * self.stride

    @property
    @abstractmethod
    def statistics(self) -> list[str]:
        """The names of what `pool` gives for each node and observable, in its order."""

    @abstractmethod
    def most_pieces(self, n_steps: int) -> int:
        """How many pieces it takes from a signal of this length that has no gap."""

    @abstractmethod
    def positions(self, signal: np.ndarray) -> np.ndarray:
        """Where in the signal each piece lies."""

    @abstractmethod
    def count(self, signal: np.ndarray) -> int:
        """How many pieces it takes from this signal."""

    @abstractmethod
    def pieces(self, signal: np.ndarray) -> np.ndarray:
        """The input values, (n_pieces, length, n_channels)."""

    @abstractmethod
    def pool(self, signal: np.ndarray, values: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """A signal's features, from the readings of its pieces and their variances."""

    @abstractmethod
    def lack(self, signal: np.ndarray) -> str | None:
        """Why the signal is too short for this cut; None if it is long enough."""


def last_reading(length: int, n_nodes: int) -> range:
    """The one reading at the end of a window of so many input values."""
    return range(length * n_nodes - 1, length * n_nodes)


def spread(positions: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of these positions, evenly from the first to the last."""
    chosen = np.linspace(0, len(positions) - 1, min(count, len(positions)))
    return positions[chosen.round().astype(np.int64)]


def pool(values: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The mean of each column of (n_samples, n_columns), then its standard deviation.

    Shot noise adds each value's `variance` to the spread between samples. Its expected share is
    taken out, and what is left is clipped at zero.
    """
    n_samples = len(values)
    spread = values.var(axis=0) - variance.mean(axis=0) * (n_samples - 1) / n_samples
    return np.concatenate([values.mean(axis=0), np.sqrt(spread.clip(min=0.0))])

"""Cuts: the pieces of one kind that a protocol takes from a signal, and how they are pooled."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import AfterValidator

from qrc_hw.learning.gaps import longest_run, present_steps, whole_window_starts
from qrc_hw.learning.pooling import pool
from qrc_hw.learning.scaling import Signals
from qrc_hw.learning.spacing import spread, spread_out_of_step
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Count, OneOrMore

_SAMPLES_JUDGED = 8  # of each window, to tell whether the windows are in step with a period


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
    def candidates(self, signal: np.ndarray) -> np.ndarray:
        """Every place in the signal where a piece could lie."""

    def positions(self, signal: np.ndarray) -> np.ndarray:
        """Where in the signal each piece lies."""
        return spread(self.candidates(signal), self.n_pieces)

    def count(self, signal: np.ndarray) -> int:
        """How many pieces it takes from this signal."""
        return min(self.n_pieces, len(self.candidates(signal)))

    @abstractmethod
    def pieces(self, signal: np.ndarray) -> np.ndarray:
        """The input values, (n_pieces, length, n_channels)."""

    @abstractmethod
    def pool(self, values: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """One signal's features, from the readings of its pieces and their variances."""

    @abstractmethod
    def lack(self, signal: np.ndarray) -> str | None:
        """Why the signal is too short for this cut; None if it is long enough."""


@dataclass(frozen=True)
class SegmentCut(Cut):
    """Pieces of block means that meet no gap, pooled in `n_segments` consecutive groups."""

    n_segments: int = 1
    dodges_periods: bool = False

    @property
    def statistics(self) -> list[str]:
        segments = range(1, self.n_segments + 1)
        return [f"segment{n}_{statistic}" for n in segments for statistic in ("mean", "std")]

    def most_pieces(self, n_steps: int) -> int:
        return min(self.n_pieces, n_steps - self.span + 1)

    def candidates(self, signal: np.ndarray) -> np.ndarray:
        return whole_window_starts(present_steps(signal), self.span)

    def positions(self, signal: np.ndarray) -> np.ndarray:
        if not self.dodges_periods:
            return super().positions(signal)
        offsets = spread(np.arange(self.span), _SAMPLES_JUDGED)
        return spread_out_of_step(self.candidates(signal), self.n_pieces, signal, offsets)

    def pieces(self, signal: np.ndarray) -> np.ndarray:
        firsts = self.positions(signal)[:, None] + self.stride * np.arange(self.length)
        return (
            sum((signal[firsts + i] for i in range(1, self.stride)), signal[firsts]) / self.stride
        )

    def pool(self, values: np.ndarray, variance: np.ndarray) -> np.ndarray:
        rows = (array.reshape(-1, self.n_nodes * values.shape[-1]) for array in (values, variance))
        segments = zip(*(np.array_split(array, self.n_segments) for array in rows), strict=True)
        return np.concatenate([pool(*segment) for segment in segments])

    def lack(self, signal: np.ndarray) -> str | None:
        present = present_steps(signal)
        if (run := longest_run(present)) < self.span:
            has = f"{run} samples" if present.all() else f"at most {run} samples between gaps"
            return f"it has {has}, but the model's windows need {self.span}"
        if (n_windows := len(whole_window_starts(present, self.span))) < self.n_segments:
            return (
                f"it holds {n_windows} window(s) of {self.span} samples, but the model needs one "
                f"for each of its {self.n_segments} segments"
            )
        return None


def last_reading(length: int, n_nodes: int) -> range:
    """The one reading at the end of a window of so many input values."""
    return range(length * n_nodes - 1, length * n_nodes)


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
    def cuts(self, n_nodes: int) -> list[Cut]:
        """Each kind of piece that this protocol feeds, once it is `fitted`."""

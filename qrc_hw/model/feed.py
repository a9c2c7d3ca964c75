"""A checked batch of input, and the readings wanted from it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.errors import InputError
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait


@dataclass(frozen=True)
class Feed:
    """A batch of signals of one length, and the readings that are wanted of them.

    Attributes:
        signals: (n_signals, n_steps, n_channels).
        read_at: the indices of the readings, sorted and without repeats.
        basis: the one that shots are to be taken in.
        draws: (n_signals, 2). A signal's tile and shots follow from the engine's seed and these two
            numbers: its draw, and its place among the signals of that draw. By default all have the
            draw 0, and their places count through the whole run.
        change: the name of what a mitigation does to the circuits, if it does anything.
        seats: (n_signals, 2), for windows that are to share their tiles with the like windows of
            other signals: each one's number among its signal's windows, and how many those are.
        copies: (n_signals,), where each signal is there several times: each one's number, from 0.
    """

    signals: np.ndarray
    read_at: np.ndarray
    basis: str = Z_BASIS
    draws: np.ndarray | None = None
    seats: np.ndarray | None = None
    change: str = ""
    copies: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.signals)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        draws, seats, copies = (
            None if each is None else each[rows] for each in (self.draws, self.seats, self.copies)
        )
        return replace(self, signals=self.signals[rows], draws=draws, seats=seats, copies=copies)

    def copied(self, n_copies: int) -> Self:
        """This feed with each signal so many times in a row. Each copy has shots of its own."""
        if n_copies == 1:
            return self
        rows, copies = np.divmod(np.arange(len(self) * n_copies), n_copies)
        feed = replace(self[rows], copies=copies)
        if feed.draws is not None:
            feed.draws[:, 1] = feed.draws[:, 1] * n_copies + copies
        if feed.seats is not None:
            feed.seats[:] *= n_copies
            feed.seats[:, 0] += copies
        return feed

    def only(self, reading: int) -> Self:
        """This feed with a single reading."""
        return replace(self, read_at=np.array([reading]))

    def runs_of_draws(
        self, root: int, position: int, n_passes: int
    ) -> list[tuple[int, int, slice]]:
        """For each run of signals with one draw: its seed, its first pass, and its rows.

        Args:
            root: the engine's seed.
            position: how many passes came before this feed.
            n_passes: how many each signal has.
        """
        if self.draws is None:
            return [(root, position, slice(0, len(self)))]
        draws, places = self.draws.T
        is_next = (np.diff(draws) == 0) & (np.diff(places) == 1)
        edges = [0, *(np.flatnonzero(~is_next) + 1).tolist(), len(self)]
        return [
            (root + (int(draws[first]) << 64), int(places[first]) * n_passes, slice(first, stop))
            for first, stop in pairwise(edges)
        ]

    @property
    def variant(self) -> str:
        """The name of the variant of the circuits that it is for: the basis, and any change."""
        return f"{self.basis}/{self.change}" if self.change else self.basis

    @property
    def traits(self) -> frozenset[Trait]:
        """What a solver must be able to give."""
        return frozenset() if self.basis == Z_BASIS else frozenset({Trait.OTHER_BASIS})

    @property
    def n_channels(self) -> int:
        return int(self.signals.shape[2])


def with_positions(
    feeds: Iterable[Feed], length: Callable[[Feed], int]
) -> Iterator[tuple[Feed, int]]:
    """Each feed, with the total length of those before it.

    Each variant counts alone, so that a signal's position does not depend on how feeds are cut.
    """
    reached: Counter[str] = Counter()
    for feed in feeds:
        yield feed, reached[feed.variant]
        reached[feed.variant] += length(feed)


def as_real_array(values: ArrayLike, name: str) -> np.ndarray:
    """Masked values, and those that pandas holds as missing, become NaN."""
    try:
        array: np.ndarray = np.ma.asarray(values)
        if array.dtype.kind == "O":
            import pandas as pd  # only here, so that the engines start without it

            array = np.ma.masked_where(pd.isna(np.ma.getdata(array)), array).filled(np.nan)
        if array.dtype.kind != "c":
            return np.asarray(np.ma.filled(array.astype(float, copy=False), np.nan), order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a regular array of numbers: {error}") from error
    raise InputError(f"{name} must be real, got complex numbers")


def require_finite(signal: np.ndarray, index: int, allow_gaps: bool) -> None:
    if (faulty := np.isinf(signal) if allow_gaps else ~np.isfinite(signal)).any():
        where = np.argwhere(faulty)[0]
        kind = "NaN" if np.isnan(signal[tuple(where)]) else "infinite"
        raise InputError(f"sample {where[0]} of signal {index} (both counted from 0) is {kind}")


def checked_signals(signals: ArrayLike, allow_gaps: bool = False) -> np.ndarray:
    """Finite numbers, or NaN if gaps are allowed, shaped (n_signals, n_steps, n_channels)."""
    array = as_real_array(signals, "signals")
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(
            "signals must have the shape (n_signals, n_steps) or (n_signals, n_steps, "
            f"n_channels), and not be empty; got {array.shape}"
        )
    for index in np.flatnonzero(~np.isfinite(array).reshape(len(array), -1).all(axis=1)):
        require_finite(array[index], int(index), allow_gaps)
    return np.atleast_3d(array)


def checked_readings(reservoir: Reservoir, n_steps: int, read_at: ArrayLike | None) -> np.ndarray:
    """The indices of the readings asked for, in the order asked, counted from the start."""
    total = n_steps * reservoir.n_nodes
    if read_at is None:
        return np.arange(total)
    indices = np.asarray(read_at)
    if indices.ndim != 1 or indices.size == 0 or indices.dtype.kind not in "iu":
        raise InputError(f"read_at must be a non-empty list of whole numbers, got {read_at!r}")
    outside = indices[(indices < -total) | (indices >= total)]
    if outside.size:
        raise InputError(
            f"read_at holds {outside[0]}, but {n_steps} steps of {reservoir.n_nodes} nodes give "
            f"readings 0 to {total - 1}"
        )
    return indices.astype(np.int64) % total

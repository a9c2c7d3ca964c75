"""A checked batch of input, and the readings wanted from it."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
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
class Past:
    """What came before a feed that goes on from kept states, and where it leaves the next ones.

    A solver reads and writes each signal's state under a key of its own. It never changes the
    states that it has read, so a feed that fails or is run twice does no harm.

    Attributes:
        n_readings: how many came before. At the start there are none, and no states.
        last_values: each signal's latest input, (n_signals, n_channels).
        before, after: a dict for each signal.
    """

    n_readings: int
    last_values: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @classmethod
    def at_the_start(cls, n_signals: int, n_channels: int) -> Self:
        """The past of so many signals that have had no input."""
        return cls(0, np.zeros((n_signals, n_channels)), _dicts(n_signals), _dicts(n_signals))

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        own = self.last_values[rows], self.before[rows], self.after[rows]
        return type(self)(self.n_readings, *own)

    def states(self, key: Hashable) -> np.ndarray | None:
        """Each signal's state under this key, along a first axis; None at the start."""
        return np.array([each[key] for each in self.before]) if self.n_readings else None

    def keep(self, key: Hashable, states: Iterable[np.ndarray]) -> None:
        """Leave each signal's next state under this key."""
        for each, state in zip(self.after, states, strict=True):
            each[key] = state

    def followed_by(self, feed: "Feed") -> Self:
        """The past once a feed with this one has been run, and read at every node."""
        n_readings = self.n_readings + len(feed.read_at)
        last_values = feed.signals[:, -1].copy()
        return type(self)(n_readings, last_values, self.after, _dicts(len(feed)))


def _dicts(count: int) -> np.ndarray:
    return np.array([{} for _ in range(count)], object)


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
        past: for signals that go on from kept states. They are then read at every node.
    """

    signals: np.ndarray
    read_at: np.ndarray
    basis: str = Z_BASIS
    draws: np.ndarray | None = None
    seats: np.ndarray | None = None
    change: str = ""
    copies: np.ndarray | None = None
    past: Past | None = None

    def __len__(self) -> int:
        return len(self.signals)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        draws, seats, copies = (
            None if each is None else each[rows] for each in (self.draws, self.seats, self.copies)
        )
        signals, past = self.signals[rows], self.past and self.past[rows]
        return replace(self, signals=signals, draws=draws, seats=seats, copies=copies, past=past)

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
        present = {Trait.OTHER_BASIS: self.basis != Z_BASIS, Trait.KEPT_STATE: self.past}
        return frozenset(trait for trait, is_present in present.items() if is_present)

    @property
    def readings(self) -> np.ndarray:
        """The indices of its readings, counted from the start of its past."""
        return self.read_at + self.past.n_readings if self.past else self.read_at

    @property
    def n_channels(self) -> int:
        """The number of input channels."""
        return int(self.signals.shape[2])


def opened(reservoir: Reservoir, feed: Feed) -> tuple[Reservoir, Feed]:
    """The reservoir without its feedback, and the feed with zeros in those channels."""
    if not reservoir.feedback:
        return reservoir, feed
    reservoir.inputs(feed.n_channels)  # which refuses another number of channels
    signals = np.pad(feed.signals, [(0, 0), (0, 0), (0, len(reservoir.feedback))])
    return reservoir.open_loop, replace(feed, signals=signals)


def warn_if_cut(reservoir: Reservoir, signals: np.ndarray) -> None:
    """Warn if a user's signals leave the range in which this reservoir's input has a meaning."""
    if reservoir.is_bounded and np.abs(signals).max() > 1 + 1e-9:
        warnings.warn(
            "this reservoir's input has a meaning only from −1 to 1, so values beyond count as −1 "
            "or 1; scale the signals into that range",
            stacklevel=3,
        )


def with_draws(feeds: Iterable[Feed]) -> Iterator[Feed]:
    """Each feed with its `draws` written out, so that it can be run in pieces."""
    for feed, position in with_positions(feeds, len):
        draws = np.outer(position + np.arange(len(feed)), [0, 1])
        yield replace(feed, draws=draws) if feed.draws is None else feed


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
    """The values as floats. Masked ones, and those that pandas holds as missing, become NaN."""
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
    """Raise InputError, naming the sample, for an infinity or, without gaps, a NaN."""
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

"""Readings that restart from only as far back as a reservoir remembers.

A measurement destroys the state, so each reading of a long signal has a circuit of its own. From
the signal's start, those would grow without end. A reservoir that forgets needs only a window.

Run folders hold the circuits of the length that `measured_memory` gave, so its recipe is part of
their format.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qrc_hw.execution.trace import Trace
from qrc_hw.model.feed import Feed, with_draws
from qrc_hw.model.observables import observables_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.solvers.table import choose_solver

TOLERANCE = 0.002  # the error that an automatic length leaves, as a share of an observable's range
_SHORTEST = 8
_HORIZONS = (16, 32, 64, 128, 256)
_MOST_SITES = 8  # on more, measuring the memory would take minutes
_N_RANDOM = 8  # signals
_LEVELS = np.linspace(-1, 1, 9)  # of the inputs that stay constant
_NUMBERS_AT_ONCE = 2**20


class Memory(NamedTuple):
    """So many input values, and the error of a reading whose circuit holds no more than those.

    That error is for the worst of X, Y and Z on any site, as a share of their range. It is the rms
    over random inputs, or that of the worst constant input, which is often forgotten more slowly.
    """

    length: int
    error: float


def can_be_measured(reservoir: Reservoir) -> bool:
    """Whether `measured_memory` takes this reservoir."""
    can_restart = not (reservoir.feedback or reservoir.reads_each_step)
    return can_restart and reservoir.n_sites <= _MOST_SITES


def measured_memory(reservoir: Reservoir, n_channels: int, n_steps: int) -> Memory | None:
    """The shortest length that leaves the TOLERANCE; None if none below `n_steps` is found."""
    for horizon in _HORIZONS:
        errors = _errors_by_length(reservoir, n_channels, horizon)
        length = max(_SHORTEST, int(np.flatnonzero(np.r_[np.inf, errors] > TOLERANCE)[-1]) + 1)
        if length <= horizon:
            return Memory(length, float(errors[length - 1])) if length < n_steps else None
        if horizon >= n_steps:
            break
    return None


def error_of_length(reservoir: Reservoir, n_channels: int, length: int) -> float | None:
    """`Memory.error` for any length; None if it cannot be measured."""
    horizon = next((each for each in _HORIZONS if each >= length), None)
    if horizon is None or not can_be_measured(reservoir):
        return None
    return float(_errors_by_length(reservoir, n_channels, horizon)[length - 1])


@lru_cache(maxsize=64)
def _errors_by_length(reservoir: Reservoir, n_channels: int, horizon: int) -> np.ndarray:
    """For each length from 1 on, how far its readings are from those with `horizon` values more."""
    n, n_nodes = reservoir.n_sites, reservoir.n_nodes
    labels = ["I" * (n - 1 - site) + letter + "I" * site for site in range(n) for letter in "XYZ"]
    observables = observables_of(reservoir, labels)
    solver = choose_solver("exact", reservoir, observables)
    assert solver.run is not None
    evolution, readings = solver.run(reservoir, observables), np.arange(horizon * n_nodes)
    signals = _trial_signals(n_channels, horizon)
    whole = Feed(signals, readings + len(readings))
    cut = Feed(signals[:, horizon:].copy(), readings)
    evolution.prepare(whole)
    errors = (evolution.solve(whole) - evolution.solve(cut)) / observables.spans
    squares = (errors**2).reshape(len(signals), horizon, n_nodes, -1).mean(axis=2)
    random, constant = squares[:_N_RANDOM].mean(axis=0), squares[_N_RANDOM:].max(axis=0)
    return np.sqrt(np.maximum(random, constant).max(axis=1))


def _trial_signals(n_channels: int, horizon: int) -> np.ndarray:
    """Signals of twice the horizon: random, then constant from halfway on, then all constant."""
    shape = _N_RANDOM + 2 * len(_LEVELS), 2 * horizon, n_channels
    signals = np.random.default_rng(0).uniform(-1, 1, shape)
    settling, constant = np.split(signals[_N_RANDOM:], 2)
    settling[:, horizon:] = constant[:] = _LEVELS[:, None, None]
    return signals


def may_rewind(reservoir: Reservoir) -> bool:
    """Whether any of its readings could be rewound."""
    if reservoir.rewind == "auto":
        return reservoir.acts_in_mid_circuit and can_be_measured(reservoir)
    return reservoir.rewind is not None


def rewind_length(reservoir: Reservoir, feed: Feed, on_a_device: bool) -> int | None:
    """How many input values this feed's circuits hold at most; None if they hold all."""
    n_steps = int(feed.read_at[-1]) // reservoir.n_nodes + 1
    if isinstance(reservoir.rewind, int):
        return reservoir.rewind if reservoir.rewind < n_steps else None
    if not (may_rewind(reservoir) and on_a_device and n_steps > _SHORTEST):
        return None
    memory = measured_memory(reservoir, feed.n_channels, n_steps)
    return memory.length if memory else None


class Rewound:
    """A feed whose late readings come from windows of `length` values, each a signal of its own.

    Its early readings keep their circuits, as do all if `length` is None.
    """

    def __init__(self, feed: Feed, length: int | None, n_nodes: int) -> None:
        self.feed, self._length, self._n_nodes = feed, length, n_nodes
        self._n_early = len(feed.read_at)
        if length is not None:
            self._n_early = int(np.searchsorted(feed.read_at, length * n_nodes))
        steps, nodes = np.divmod(feed.read_at[self._n_early :], n_nodes)
        self._steps, self._step_of = np.unique(steps, return_inverse=True)
        self._nodes, self._node_of = np.unique(nodes, return_inverse=True)

    def pieces(self) -> Iterator[Feed]:
        """The feeds that are run in its place. The feed must have its `draws`."""
        feed, length, n_late = self.feed, self._length, len(self._steps)
        if length is None:
            yield feed
            return
        assert feed.draws is not None
        draws = feed.draws * [1, n_late + 1]
        if self._n_early:
            yield Feed(feed.signals[:, :length], feed.read_at[: self._n_early], draws=draws)
        windows = sliding_window_view(feed.signals, length, axis=1).swapaxes(2, 3)
        read_at = (length - 1) * self._n_nodes + self._nodes
        for first in self._firsts:
            some = np.arange(first, min(first + self._firsts.step, self._firsts.stop))
            signals, late = np.divmod(some, n_late)
            own = draws[signals] + np.outer(1 + late, [0, 1])
            yield Feed(windows[signals, self._steps[late] + 1 - length], read_at, draws=own)

    def joined(self, traces: Iterator[Trace], times: np.ndarray) -> Trace:
        """The feed's trace, from the next of these: one for each of its `pieces`."""
        if self._length is None:
            return next(traces)
        early = [next(traces).estimates] if self._n_early else []
        windows = list(islice(traces, len(self._firsts)))
        late = np.concatenate([trace.estimates for trace in windows], axis=1)
        late = late.reshape(len(late), len(self.feed), len(self._steps), *late.shape[2:])
        estimates = np.concatenate([*early, late[:, :, self._step_of, self._node_of]], axis=2)
        return Trace.of(estimates, times, windows[0].names)

    @property
    def _firsts(self) -> range:
        """The first window of each batch."""
        at_once = max(1, _NUMBERS_AT_ONCE // ((self._length or 1) * self._n_nodes))
        return range(0, len(self.feed) * len(self._steps), at_once)


def rewound(reservoir: Reservoir, feeds: Iterable[Feed], on_a_device: bool) -> Iterator[Rewound]:
    """Each feed of a stream, as the reservoir's `rewind` has it."""
    for feed in with_draws(feeds) if may_rewind(reservoir) else feeds:
        yield Rewound(feed, rewind_length(reservoir, feed, on_a_device), reservoir.n_nodes)


def feeds_as_run(reservoir: Reservoir, feeds: Iterable[Feed], on_a_device: bool) -> Iterator[Feed]:
    """The feeds that are run in place of these."""
    return (piece for each in rewound(reservoir, feeds, on_a_device) for piece in each.pieces())


def rewound_traces(
    stream: Callable[[Iterable[Feed]], Iterator[Trace]],
    reservoir: Reservoir,
    feeds: Iterable[Feed],
    on_a_device: bool,
) -> Iterator[Trace]:
    """The trace of each feed, from one call of `stream` on `feeds_as_run`."""
    begun: deque[Rewound] = deque()

    def pieces() -> Iterator[Feed]:
        for each in rewound(reservoir, feeds, on_a_device):
            begun.append(each)
            yield from each.pieces()

    traces = stream(pieces())
    for first in traces:
        each = begun.popleft()
        yield each.joined(chain([first], traces), reservoir.reading_times(each.feed.read_at))

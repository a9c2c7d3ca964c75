"""Signals → pieces → engine → pooled features, a bounded batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine, require_engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.trace import Trace
from qrc_hw.learning.probes import require_response
from qrc_hw.learning.protocols.cuts import Cut, Protocol
from qrc_hw.learning.protocols.scales import has_picks, uses_mean_signal
from qrc_hw.learning.recordings import Recording
from qrc_hw.learning.signals import (
    LAST,
    MIDDLE,
    InputScaling,
    Signals,
    aligned,
    channel_axis_for,
    content_of,
    fit_range,
    present_steps,
    scale,
    steps_first,
    stretched,
)
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import (
    DEFAULT_OBSERVABLES,
    Observables,
    observables_of,
    plain_observables,
)
from qrc_hw.model.paulis import PauliTerms
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import parallel_map, thread_count

BATCH_NUMBERS = 2**22  # in the input and the trace of one batch
_WORTH_A_THREAD = 2**14  # pieces of one signal, times their statistics
_LANES = 16  # the most signals that a kernel advances at once


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Everything but the engine that turns a signal into features.

    Attributes:
        mean_signal: that of the scaled training signals, if a cut is a deviation from it.
        is_joined: whether it takes the protocol's `joined_cuts`, which spares the work that each
            feed costs. That would deal other shots and tiles to the pieces.
    """

    reservoir: Reservoir
    protocol: Protocol
    n_channels: int
    input_range: np.ndarray | None
    choice: str | tuple[PauliTerms, ...]  # of observables
    recording: Recording = field(default_factory=Recording)
    mean_signal: np.ndarray | None = None
    is_joined: bool = False

    @classmethod
    def fit(
        cls,
        reservoir: Reservoir,
        protocol: Protocol,
        scaling: InputScaling,
        training: Signals,
        observables: object = DEFAULT_OBSERVABLES,
        is_sampled: bool = False,
    ) -> "FeatureMap":
        """Fit the scaling and the protocol's defaults to the training signals.

        `is_sampled` says whether the engine takes shots, on which default windows may depend.
        """
        if not isinstance(reservoir, Reservoir):
            raise InputError(f"reservoir must be a Reservoir, got {reservoir!r}")
        if not isinstance(protocol, Protocol):
            raise InputError(
                f"protocol must be Scales(), Windows() or Continuous(), got {protocol!r}"
            )
        n_channels = training[0].shape[1]
        ends, choice = fit_range(scaling, training), plain_observables(observables)
        fitted = cls(reservoir, protocol.fitted(training, is_sampled), n_channels, ends, choice)
        if not uses_mean_signal(protocol):
            return fitted
        fitted.check(training)
        mean_signal = aligned([scale(signal, ends) for signal in training]).mean(axis=0)
        return replace(fitted, mean_signal=mean_signal)

    @cached_property
    def observables(self) -> Observables:
        """What is read after each piece."""
        return observables_of(self.reservoir, self.choice)

    @cached_property
    def cuts(self) -> list[Cut]:
        """Each kind of piece that is fed."""
        cuts = self.protocol.joined_cuts if self.is_joined else self.protocol.cuts
        return cuts(self.reservoir.n_nodes)

    @cached_property
    def _joined(self) -> "FeatureMap":
        return replace(self, is_joined=True)

    @property
    def cuts_of_each_length(self) -> list[Cut]:
        """One cut of each length, and so one for each kind of circuit."""
        return list({cut.length: cut for cut in self.cuts}.values())

    def new_signals(self, given: Any, channel_axis: int | None = None) -> Signals:
        """A `Dataset`, or signals in any layout, checked and with the training signals' channels.

        Raises:
            InputError: if they lack one of those, have another time step, or do not pass `check`.
        """
        theirs, values = Recording.of(given), getattr(given, "signals", given)
        if values is not given:
            channel_axis = LAST
        elif channel_axis == MIDDLE:  # a data frame's columns are then its steps
            theirs = Recording()
        elif theirs.channels:
            channel_axis = LAST
        signals = steps_first(values, channel_axis or channel_axis_for(values, self.n_channels))
        signals = self.recording.matched(signals, theirs, "the new signals")
        self._joined.check(signals)
        return signals

    def check(self, signals: Signals, names: Sequence[str] | None = None) -> None:
        """Raise InputError, naming the signal by `names` or its index, if one cannot be used."""
        self.reservoir.inputs(self.n_channels)
        if signals[0].shape[1] != self.n_channels:
            raise InputError(
                f"these signals have {signals[0].shape[1]} channel(s), but the training signals "
                f"had {self.n_channels}"
            )
        cut = max(self.cuts, key=lambda cut: cut.span)
        for index, signal in enumerate(signals):
            if problem := cut.lack(signal):
                raise InputError(
                    f"signal {names[index] if names else index} is too short: {problem}"
                )
        longest, advice = max(map(len, signals)), "Use fewer or shorter windows, or fewer sites."
        numbers = max(self._numbers_per_signal(cut, longest) for cut in self.cuts)
        require_memory("the windows of one signal", lambda n: 32 * n, numbers, "numbers", advice)
        per_signal = 32 * self.n_features
        require_memory("the features", lambda n: n * per_signal, len(signals), "signals")

    def check_engine(self, engine: Engine) -> None:
        """Raise InputError, before any work, if the engine cannot run this model and protocol."""
        for cut in self.cuts_of_each_length:
            engine.check(self.reservoir, self.silent_piece(cut), self.observables)

    def require_response(self, engine: Engine) -> None:
        """Raise InputError if no signal could change the features on this engine."""
        require_response(engine, self.reservoir, self.longest_piece(), self.observables)

    def seconds(self, signals: Signals, engine: Engine) -> float:
        """Roughly how long the engine takes for these signals."""
        lengths = Counter(map(len, signals))
        each = {
            cut.length: engine.seconds(self.reservoir, self.silent_piece(cut), self.observables)
            for cut in self.cuts_of_each_length
        }
        return sum(
            each[cut.length] * count * cut.most_pieces(length)
            for cut in self.cuts
            for length, count in lengths.items()
        )

    def longest_piece(self) -> Feed:
        """The `silent_piece` of the longest cut."""
        return self.silent_piece(max(self.cuts, key=lambda cut: cut.length))

    def silent_piece(self, cut: Cut) -> Feed:
        """One piece of this cut without any input, for its size alone."""
        return Feed(np.zeros((1, cut.length, self.n_channels)), np.array(cut.read_at))

    @property
    def n_features(self) -> int:
        """How many features a signal has."""
        return sum(map(self._width, self.cuts))

    def _width(self, cut: Cut) -> int:
        return len(cut.statistics) * cut.n_nodes * len(self.observables)

    def names(self) -> list[str]:
        """The name of each feature: its cut, statistic, node and observable."""
        return [
            f"{cut.name}_{statistic}_node{node + 1}_{observable}"
            for cut in self.cuts
            for statistic in cut.statistics
            for node in range(self.reservoir.n_nodes - cut.n_nodes, self.reservoir.n_nodes)
            for observable in self.observables.names
        ]

    def pieces(self, cut: Cut, scaled: np.ndarray) -> np.ndarray:
        """This cut's input values from a signal that has been scaled."""
        if not cut.is_deviation:
            return cut.pieces(scaled)
        assert self.mean_signal is not None
        length = np.flatnonzero(present_steps(scaled))[-1] + 1
        return cut.pieces(scaled[:length] - stretched(self.mean_signal, length))

    def feeds(self, signals: Signals, is_training: bool = False) -> Iterator[Feed]:
        """The pieces of these signals, in batches for an engine. They must have passed `check`.

        The training signals are dealt to the tiles together. Any other signal gets a draw of its
        own, from its samples. Its features then depend on no other signal, and its tiles on
        nothing that could give away its label, such as its place in a sorted file.
        """
        own = np.array([] if is_training else [int(content_of(s)[:15], 16) + 1 for s in signals])
        number_of = {cut: number for number, cut in enumerate(self.cuts)}
        is_seated = has_picks(self.protocol)
        if is_seated:
            sizes = np.array([[cut.count(signal) for signal in signals] for cut in self.cuts])
            before, in_all = sizes.cumsum(axis=0) - sizes, sizes.sum(axis=0)
        for cut, rows in self._batches(signals):
            scaled = [(cut, scale(each, self.input_range)) for each in signals[rows]]
            pieces = _for_each_signal(self.pieces, scaled, cut)
            counts, draws, seats = list(map(len, pieces)), None, None
            if is_seated or not is_training:
                places = np.concatenate(list(map(np.arange, counts)))
            if not is_training:
                draws = np.column_stack([np.repeat(own[rows] + number_of[cut], counts), places])
            if is_seated:
                numbers = np.repeat(before[number_of[cut], rows], counts) + places
                seats = np.column_stack([numbers, np.repeat(in_all[rows], counts)])
            yield Feed(np.concatenate(pieces), np.array(cut.read_at), draws=draws, seats=seats)

    def pool(self, signals: Signals, traces: Iterable[Trace]) -> np.ndarray:
        """Features, (n_signals, n_features), from the traces of `feeds(signals)`."""
        features = np.empty((len(signals), self.n_features))
        edges = np.cumsum([self._width(cut) for cut in self.cuts])[:-1]
        blocks = dict(zip(self.cuts, np.split(features, edges, axis=1), strict=True))
        with progress.bar("features", len(signals) * len(blocks)) as advance:
            for (cut, rows), trace in zip(self._batches(signals), traces, strict=True):
                ends = _ends_of_signals(cut, signals[rows])
                parts = np.split(trace.values, ends), np.split(trace.variance, ends)
                jobs = list(zip(signals[rows], *parts, strict=True))
                blocks[cut][rows] = _for_each_signal(cut.pool, jobs, cut)
                advance(len(ends) + 1)
        return features

    def transform(self, signals: Signals, engine: Engine, is_training: bool = False) -> np.ndarray:
        """Run the signals through the engine, and return their features (n_signals, n_features)."""
        require_engine(engine)
        if isinstance(engine, ExactEngine) and not self.is_joined:  # it has no shots to deal
            return self._joined.transform(signals, engine, is_training=True)
        self.check(signals)
        advice = "Fewer signals, sites or windows (`n_windows`) shorten it."
        with progress.job(lambda: self.seconds(signals, engine), advice):
            feeds = self.feeds(signals, is_training)
            return self.pool(signals, engine.stream(self.reservoir, feeds, self.observables))

    def readings(self, training: Signals, engine: Engine) -> list[list[np.ndarray]]:
        """For each cut and signal, what `transform` would pool: a row for each piece."""
        traces = engine.stream(self.reservoir, self.feeds(training, True), self.observables)
        found: dict[Cut, list[np.ndarray]] = {cut: [] for cut in self.cuts}
        for (cut, rows), trace in zip(self._batches(training), traces, strict=True):
            ends = _ends_of_signals(cut, training[rows])
            found[cut] += np.split(trace.values.reshape(len(trace.values), -1), ends)
        return list(found.values())

    def _numbers_per_signal(self, cut: Cut, n_steps: int) -> int:
        """How many numbers the input and the trace hold, for one signal of this length."""
        per_piece = cut.length * self.n_channels + 2 * len(self.observables) * len(cut.read_at)
        return per_piece * cut.most_pieces(n_steps)

    def _batches(self, signals: Signals) -> Iterator[tuple[Cut, slice]]:
        longest = max(map(len, signals))
        for cut in self.cuts:
            per_signal = self._numbers_per_signal(cut, longest)
            all_lanes = -(-_LANES * thread_count() // cut.n_pieces)  # in signals
            size = BATCH_NUMBERS // per_signal // all_lanes * all_lanes
            # Long signals get larger batches, or most lanes and threads would idle.
            size = size or max(1, min(all_lanes, 16 * BATCH_NUMBERS // per_signal))
            for start in range(0, len(signals), size):
                yield cut, slice(start, start + size)


def _for_each_signal(function: Callable, jobs: list[tuple], cut: Cut) -> list[np.ndarray]:
    """`function(*job)` for each job, on threads if a job's kernel takes longer than its Python."""
    if len(jobs) == 1 or len(cut.statistics) * cut.n_pieces < _WORTH_A_THREAD:
        return list(starmap(function, jobs))
    return list(parallel_map(function, jobs, "windows", in_this_process=True))


def _ends_of_signals(cut: Cut, signals: Signals) -> np.ndarray:
    """Where to split a batch of this cut's pieces, to get those of each signal."""
    return np.cumsum([cut.count(signal) for signal in signals])[:-1]

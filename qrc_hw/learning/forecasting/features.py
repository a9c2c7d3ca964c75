"""A forecast's features from a reservoir: restarted for every window, or read as it goes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.running import Running
from qrc_hw.learning.features import BATCH_NUMBERS
from qrc_hw.learning.signals import present_steps
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import ObservableChoice, Observables, observables_of
from qrc_hw.model.reservoir import Reservoir

# Takes the latest inputs of some runs, (n_runs, run_up, n_channels), which move on by one step from
# call to call. Returns their features, (n_runs, size).
Loop = Callable[[np.ndarray], np.ndarray]

STRETCH = 100  # the steps that one circuit with resets reads, by default
RUN_UP = 200  # the steps in which a kept state forgets its start, before a closed loop
_SETTLING_STEPS = 500


class Features(ABC):
    """A way to turn scaled inputs into a row of numbers for each step."""

    @property
    @abstractmethod
    def reach(self) -> int:
        """How many samples up to a step have to be there."""

    @property
    def run_up(self) -> int:
        """How many samples up to a step a closed loop is given."""
        return self.reach

    @abstractmethod
    def of(self, inputs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """A row for each of these rising steps. No later input is fed.

        Args:
            inputs: (n_steps, n_channels), with NaN in their gaps.
        """

    @abstractmethod
    def loop(self, largest: np.ndarray) -> Loop:
        """What gives the features in a closed loop.

        Args:
            largest: of the shape that the loop is given, and full of the largest size of an input.
        """


def windows_up_to(series: np.ndarray, steps: np.ndarray, length: int) -> np.ndarray:
    """The samples up to each step, (n_steps, length, …). Those before the first one repeat it."""
    return series[(steps[:, None] + np.arange(1 - length, 1)).clip(0, len(series) - 1)]


@dataclass(frozen=True, eq=False)
class Readings(Features):
    """Features that an engine reads from a reservoir."""

    reservoir: Reservoir
    choice: ObservableChoice
    engine: Engine

    @cached_property
    def observables(self) -> Observables:
        """What is measured."""
        return observables_of(self.reservoir, self.choice)

    @property
    @abstractmethod
    def sizes(self) -> list[int]:
        """The numbers of leading features that a readout may use. The last is that of all."""

    @abstractmethod
    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        """What a device would be fed for the features of these steps."""


@dataclass(frozen=True, eq=False)
class Restarted(Readings):
    """The readings after windows of several lengths, which all end with the step.

    Attributes:
        lengths: ascending.
        n_read: at how many evenly spaced nodes a window's last input value is read.
    """

    lengths: Sequence[int]
    n_read: int = 1

    @property
    def reach(self) -> int:
        return self.lengths[-1]

    @property
    def sizes(self) -> list[int]:
        return [len(self.observables) * len(self.lengths) * self.n_read]

    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        for length in self.lengths:
            starts, read_at = steps - length + 1, self._read_at(length)
            yield from window_feeds(inputs, starts, length, read_at, len(self.observables))

    def of(self, inputs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        traces = self.engine.stream(self.reservoir, self.feeds(inputs, steps), self.observables)
        readings = np.concatenate([trace.values.reshape(len(trace.values), -1) for trace in traces])
        return np.hstack(np.split(readings, len(self.lengths)))

    def loop(self, largest: np.ndarray) -> Loop:
        if len(largest) == 1 and isinstance(self.engine, ExactEngine):
            return self._side_by_side(largest)
        readers = {
            length: self._reader(largest[:, -length:], self._read_at(length))
            for length in self.lengths
        }

        def features(latest: np.ndarray) -> np.ndarray:
            found = [read(latest[:, -length:].copy()) for length, read in readers.items()]
            return np.concatenate(found, axis=1).reshape(len(latest), -1)

        return features

    def _side_by_side(self, largest: np.ndarray) -> Loop:
        """The loop of one run, as one batch: each window is padded after its reading."""
        lengths = np.array(self.lengths)
        windows = (np.arange(self.reach) - lengths[:, None]).clip(max=-1)
        read = self._reader(largest[0, windows], np.concatenate([*map(self._read_at, lengths)]))
        if len(lengths) == 1:
            return lambda latest: read(latest).reshape(1, -1)
        own = np.arange(len(lengths) * self.n_read)
        rows = own // self.n_read
        return lambda latest: read(latest[0].take(windows, axis=0))[rows, own].reshape(1, -1)

    def _reader(self, like: np.ndarray, read_at: np.ndarray) -> Loop:
        return self.engine.repeated(self.reservoir, self.observables, Feed(like, read_at))

    def _read_at(self, length: int) -> np.ndarray:
        n_nodes = self.reservoir.n_nodes
        return length * n_nodes - 1 - n_nodes // self.n_read * np.arange(self.n_read)[::-1]


@dataclass(frozen=True, eq=False)
class Streamed(Readings):
    """Features from a reservoir whose qubits are read or reset, and so forget.

    They are the step's readings at every node, and then the earlier ones.

    Attributes:
        readings: how many steps' readings a readout may use, ascending.
        washout, stretch: the steps before a circuit's first reading, and those that it reads.
    """

    readings: Sequence[int]
    washout: int
    stretch: int = STRETCH

    @property
    def reach(self) -> int:
        return self.washout + self.readings[-1]

    @property
    def run_up(self) -> int:
        return self.reach if self._is_cut else max(self.reach, RUN_UP)

    @property
    def per_step(self) -> int:
        """How many numbers the readings at all nodes of one step have."""
        return len(self.observables) * self.reservoir.n_nodes

    @property
    def sizes(self) -> list[int]:
        return [self.per_step * count for count in self.readings]

    def feeds(self, inputs: np.ndarray, steps: np.ndarray) -> Iterator[Feed]:
        inputs = inputs[: steps[-1] + 1]
        return self._stretches(len(inputs)).feeds(inputs, len(self.observables))

    def of(self, inputs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        inputs = inputs[: steps[-1] + 1]
        stretches = self._stretches(len(inputs))
        if isinstance(self.engine, ExactEngine):  # without noise, any trace of a restart would show
            stretches = replace(stretches, length=len(inputs), settling=_SETTLING_STEPS)
        feeds = stretches.feeds(inputs, len(self.observables))
        traces = self.engine.stream(self.reservoir, feeds, self.observables)
        readings = stretches.joined(inputs, (trace.values for trace in traces))
        return readings[steps[:, None] - np.arange(self.readings[-1])].reshape(len(steps), -1)

    def loop(self, largest: np.ndarray) -> Loop:
        engine, n_nodes = self.engine.with_fixed_seed(), self.reservoir.n_nodes
        running, features, n_starts = None, np.zeros((len(largest), 0)), 0
        # Circuits start anew now and then, since some engines can only repeat all the input.
        most_steps = np.inf if isinstance(engine, ExactEngine) else self.run_up + self.stretch

        def step(latest: np.ndarray) -> np.ndarray:
            nonlocal running, features, n_starts
            if running is None or running.n_steps >= most_steps:
                running = Running(engine.stepper, self.reservoir, self.observables)
                n_starts += 1
            new = latest[:, -1:] if running.n_steps else latest
            draws = np.column_stack([np.full(len(new), n_starts), np.arange(len(new))])
            feed = Feed(new.copy(), np.arange(new.shape[1] * n_nodes), draws=draws)
            readings = running.advance(feed).values.reshape(len(new), -1, self.per_step)
            newest_first = readings[:, ::-1].reshape(len(new), -1)
            features = np.hstack([newest_first, features])[:, : self.sizes[-1]]
            return features

        return step

    @property
    def _is_cut(self) -> bool:
        """Whether it is read in stretches, each of which starts only a washout earlier."""
        return self.reservoir.reads_each_step and not isinstance(self.engine, ExactEngine)

    def _stretches(self, n_steps: int) -> "Stretches":
        # If each reading has a circuit of its own, the engine says how far back that starts.
        length = self.stretch if self.reservoir.reads_each_step else n_steps
        return Stretches(length, self.washout, n_nodes=self.reservoir.n_nodes)


def window_feeds(
    series: np.ndarray, starts: np.ndarray, length: int, read_at: np.ndarray, n_observables: int
) -> Iterator[Feed]:
    """The sliding windows that begin at these steps, in batches of a bounded size."""
    series = series.reshape(len(series), -1)
    size = max(1, BATCH_NUMBERS // (length * series.shape[1] + 2 * n_observables * len(read_at)))
    for first in range(0, len(starts), size):
        yield Feed(series[starts[first : first + size, None] + np.arange(length)], read_at)


@dataclass(frozen=True)
class Stretches:
    """A long series as stretches, each of which is one circuit of a reservoir with resets.

    Each is read for at most `length` steps, after a `washout` that overlaps the one before.

    Attributes:
        settling: steps without input that come before the washout.
        n_nodes: the readings of one step.
    """

    length: int
    washout: int
    settling: int = 0
    n_nodes: int = 1

    def spans(self, inputs: np.ndarray) -> list[range]:
        """The steps that each stretch reads. No stretch reaches over a gap, which is NaN."""
        edges = np.flatnonzero(np.diff(np.r_[False, present_steps(inputs), False])).reshape(-1, 2)
        return [
            range(first, min(first + self.length, end))
            for begin, end in edges.tolist()
            for first in range(begin + self.washout, end, self.length)
        ]

    def feeds(self, inputs: np.ndarray, n_observables: int) -> Iterator[Feed]:
        """The stretches of these inputs in order of time, in batches of a bounded size."""
        for length, same in groupby(self.spans(inputs), len):
            n_unread = self.settling + self.washout
            readings = np.arange(n_unread * self.n_nodes, (n_unread + length) * self.n_nodes)
            spans, size = list(same), max(1, BATCH_NUMBERS // (2 * n_observables * len(readings)))
            for first in range(0, len(spans), size):
                rows = [
                    inputs[s.start - self.washout : s.stop] for s in spans[first : first + size]
                ]
                yield Feed(np.pad(rows, [(0, 0), (self.settling, 0), (0, 0)]), readings)

    def joined(self, inputs: np.ndarray, values: Iterable[np.ndarray]) -> np.ndarray:
        """The readings of `feeds` as a row for each step, with NaN for a step that has none."""
        rows = np.concatenate([each.reshape(-1, self.n_nodes * each.shape[-1]) for each in values])
        readings = np.full((len(inputs), rows.shape[1]), np.nan)
        readings[np.concatenate(self.spans(inputs))] = rows
        return readings

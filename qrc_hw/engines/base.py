"""The contract that every engine keeps."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed, checked_readings, checked_signals
from qrc_hw.model.observables import (
    DEFAULT_OBSERVABLES,
    ObservableChoice,
    Observables,
    as_observables,
)
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.sampling.samples import Samples
from qrc_hw.sampling.trace import Trace


class Engine(ABC):
    """Turns signals into a trace. It runs the model that it is given, or refuses it.

    A subclass implements `stream`, and `check` if there are models that it cannot run.
    """

    name: ClassVar[str]
    costs_qpu_time: ClassVar[bool] = False

    def run(
        self,
        reservoir: Reservoir,
        signals: ArrayLike,
        read_at: ArrayLike | None = None,
        observables: ObservableChoice = DEFAULT_OBSERVABLES,
    ) -> Trace:
        """Drive the reservoir with each signal, from its initial state.

        Args:
            reservoir: the model.
            signals: (n_signals, n_steps) or (n_signals, n_steps, n_channels), used as given.
            read_at: indices into the n_steps·n_nodes readings; all of them by default.
            observables: "occupations" for each n_j; "all" for those and then each n_j·n_{j+1};
                "pairs" for those and then every n_j·n_k with j < k; "outcomes" for the probability
                of each bit string, in Qiskit's order; or a list of `SparsePauliOp` made of I and Z,
                in which site j is qubit j − 1.

        Raises:
            InputError: for bad input, or a model that this engine cannot run or that is too large
                for it. The message then names the engines that can run it.
        """
        _require_reservoir(reservoir)
        wanted = as_observables(observables, reservoir.n_sites)
        feed, order = _feed_of(reservoir, signals, read_at, "the trace", 32 * len(wanted))
        (trace,) = self.stream(reservoir, [feed], wanted)
        if order is None:
            return trace
        values, stderr = trace.values[:, order], trace.stderr[:, order]
        return Trace(values, stderr, trace.times[order], trace.names)

    def check(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> None:  # noqa: B027
        """Raise the InputError that `stream` would for this model or size, without running it.

        A job that uses several engines checks them all first, so that no finished work is lost.
        """

    @abstractmethod
    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: Observables
    ) -> Iterator[Trace]:
        """Yield a trace for each feed. How the signals are cut into feeds changes no result."""


class SamplingEngine(Engine):
    """An engine whose estimates come from shots. A subclass implements `measure`."""

    shots: int | None

    def sample(
        self, reservoir: Reservoir, signals: ArrayLike, read_at: ArrayLike | None = None
    ) -> Samples:
        """Like `run`, but return the raw shots. Their `.bits` is a Qiskit `BitArray`.

        With a seed, their `.estimate()` equals the result of `run`.

        Raises:
            InputError: as `run` does, and if the engine has `shots=None`.
        """
        _require_reservoir(reservoir)
        if self.shots is None:
            raise InputError("this engine has shots=None, so it draws no bits; give it shots")
        per_reading = (16 + 4 * -(-reservoir.n_sites // 8)) * self.shots
        feed, order = _feed_of(reservoir, signals, read_at, "the bits", per_reading)
        (samples,) = self.measure(reservoir, [feed])
        return samples if order is None else samples.reordered(order)

    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: Observables
    ) -> Iterator[Trace]:
        """Yield a trace for each feed, estimated from what `measure` gives."""
        for samples in self.measure(reservoir, feeds):
            yield samples.estimate(observables)

    @abstractmethod
    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        """Yield the shots of each feed."""


def _require_reservoir(reservoir: object) -> None:
    if not isinstance(reservoir, Reservoir):
        raise InputError(f"reservoir must be a Reservoir, got {reservoir!r}")


def _feed_of(
    reservoir: Reservoir, signals: ArrayLike, read_at: ArrayLike | None, result: str, size: int
) -> tuple[Feed, np.ndarray | None]:
    """The checked feed, and how its sorted readings give those asked for, if they differ.

    Args:
        result, size: what is returned, and its bytes for one reading of one signal.
    """
    inputs = checked_signals(signals)
    n_readings = inputs.shape[1] * reservoir.n_nodes if read_at is None else np.size(read_at)
    advice = "Choose readings with read_at, or run fewer signals at once."
    require_memory(result, lambda n: n * size * len(inputs), n_readings, "readings", advice)
    readings = checked_readings(reservoir, inputs.shape[1], read_at)
    distinct, order = np.unique(readings, return_inverse=True)
    return Feed(inputs, distinct), None if np.array_equal(distinct, readings) else order

"""The contract that every engine keeps."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed, checked_readings, checked_signals
from qrc_hw.model.observables import count_observables
from qrc_hw.model.reservoir import Reservoir


@dataclass(frozen=True)
class Trace:
    """Observables against time, ordered n_1 … n_N, then n_1·n_2 … n_{N−1}·n_N.

    Attributes:
        values: (n_signals, n_readings, n_observables).
        stderr: their standard errors; zero where nothing was sampled.
        times: (n_readings,).
    """

    values: np.ndarray
    stderr: np.ndarray
    times: np.ndarray


class Engine(ABC):
    """Runs the model that it is given, or refuses it."""

    name: ClassVar[str]
    costs_qpu_time: ClassVar[bool] = False

    def run(
        self,
        reservoir: Reservoir,
        signals: ArrayLike,
        read_at: ArrayLike | None = None,
        observables: str = "all",
    ) -> Trace:
        """Drive the reservoir with each signal, from its initial state.

        Args:
            reservoir: the model.
            signals: (n_signals, n_steps) or (n_signals, n_steps, n_channels), used as given.
            read_at: indices into the n_steps·n_nodes readings; all of them by default.
            observables: "all", or "occupations" for ⟨n_j⟩ alone.

        Raises:
            InputError: for bad input, a model that this engine cannot run, or too large a size.
        """
        if not isinstance(reservoir, Reservoir):
            raise InputError(f"reservoir must be a Reservoir, got {reservoir!r}")
        inputs = checked_signals(signals)
        n_readings = inputs.shape[1] * reservoir.n_nodes if read_at is None else np.size(read_at)
        per_reading = 32 * len(inputs) * count_observables(reservoir.n_sites, observables)
        advice = "Choose readings with read_at, or run fewer signals at once."
        require_memory("the trace", lambda n: n * per_reading, n_readings, "readings", advice)
        readings = checked_readings(reservoir, inputs.shape[1], read_at)
        distinct, order = np.unique(readings, return_inverse=True)
        (trace,) = self.stream(reservoir, [Feed(inputs, distinct)], observables)
        if np.array_equal(distinct, readings):
            return trace
        return Trace(trace.values[:, order], trace.stderr[:, order], trace.times[order])

    def check(self, reservoir: Reservoir, feed: Feed, observables: str = "all") -> None:  # noqa: B027
        """Raise the InputError that `stream` would for this model or size, without running it.

        A job that uses several engines checks them all first, so that no finished work is lost.
        """

    @abstractmethod
    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: str = "all"
    ) -> Iterator[Trace]:
        """Yield a trace for each feed. How the signals are cut into feeds changes no result."""

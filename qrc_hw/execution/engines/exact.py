"""Exact expectation values, from the smallest state that determines them."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.running import Stepper, closed_loop
from qrc_hw.execution.trace import Trace
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import chunks, parallel_map, thread_count
from qrc_hw.settings.base import Settings
from qrc_hw.solvers.continuous.evolutions import Evolution
from qrc_hw.solvers.durations import evolution_seconds
from qrc_hw.solvers.table import choose_solver

_SHORT_SECONDS = 0.005  # threads would hardly shorten so little work


class ExactEngine(Settings, Engine):
    """Solves the master equation to 1e-8 or better, with no sampling.

    It propagates orbitals for a closed chain, the one- and two-body density matrices under
    dephasing and fermionic jumps, and every block of equal particle number under qubit jumps
    or an interaction. A scrambled reservoir takes the whole density matrix and is less exact: to
    2e-4 at the paper's rates, and to 2e-6 once the initial state has decayed. A reservoir whose
    step is a circuit is that circuit, without any noise.
    """

    name = "exact"
    tag = "name"

    def check(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> None:
        choose_solver(self.name, reservoir, observables)

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        return evolution_seconds(choose_solver(self.name, reservoir, observables), reservoir, feed)

    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: Observables
    ) -> Iterator[Trace]:
        if reservoir.feedback:
            return closed_loop(self.stepper, reservoir, feeds, observables)
        evolution = self._evolution(reservoir, observables, False)
        return (_trace(evolution, f, self.seconds(reservoir, f, observables)) for f in feeds)

    def stepper(self, reservoir: Reservoir, observables: Observables, like: Feed) -> Stepper:
        evolution = self._evolution(reservoir, observables, True)
        per_value = self.seconds(reservoir, like, observables) / like.signals.shape[1]
        return lambda feed: _trace(evolution, feed, per_value * feed.signals.shape[1])

    def repeated(
        self, reservoir: Reservoir, observables: Observables, like: Feed
    ) -> Callable[[np.ndarray], np.ndarray]:
        if reservoir.feedback:
            return super().repeated(reservoir, observables, like)
        evolution = self._evolution(reservoir, observables, False)
        seconds = self.seconds(reservoir, like, observables)
        if _is_short(evolution, like, seconds):
            return evolution.repeated(like)
        return lambda signals: _trace(evolution, Feed(signals, like.read_at), seconds).values

    def _evolution(self, reservoir: Reservoir, observables: Observables, keeps: bool) -> Evolution:
        solver = choose_solver(self.name, reservoir, observables, keeps_state=keeps)
        assert solver.run is not None
        return solver.run(reservoir, observables)


def _is_short(evolution: Evolution, feed: Feed, seconds: float) -> bool:
    """Whether a feed, at so many seconds for a signal, is best solved in one piece."""
    is_quick = len(feed) * seconds < _SHORT_SECONDS
    fits = len(feed) <= max(evolution.width, evolution.signals_per_chunk(feed))
    return len(feed) == 1 or (is_quick and fits)


def _trace(evolution: Evolution, feed: Feed, seconds: float) -> Trace:
    """The feed's trace. `seconds` is about what one of its signals takes."""
    reservoir, observables = evolution.reservoir, evolution.observables
    evolution.prepare(feed)
    if _is_short(evolution, feed, seconds):
        values = evolution.solve(feed)
    else:
        most, together = evolution.signals_per_chunk(feed), evolution.width
        if feed.past:  # a step is short, so each thread gets one part if that fits
            together = max(together, min(most, -(-len(feed) // thread_count())))
        parts = chunks(len(feed), most, together)
        jobs = [(feed[rows],) for rows in parts]
        solved = parallel_map(
            evolution.solve, jobs, "exact engine", in_this_process=bool(feed.past)
        )
        values = np.empty((len(feed), len(feed.read_at), len(observables)))
        for rows, part in zip(parts, solved, strict=True):
            values[rows] = part
    stderr, variance = np.zeros((2, *values.shape))
    return Trace(
        values, stderr, reservoir.reading_times(feed.readings), observables.names, variance
    )

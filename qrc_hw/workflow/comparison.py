"""One signal through several engines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qrc_hw import progress
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.dynamics.engine import DynamicsEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.trace import Trace
from qrc_hw.model.feed import Feed, as_real_array, checked_readings, checked_signals
from qrc_hw.model.observables import observables_of
from qrc_hw.model.pulse import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.loaded import SignalSet
from qrc_hw.workflow.one_signal import chosen_signal
from qrc_hw.workflow.problem import Cost, Problem
from qrc_hw.workflow.tasks import Compare


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each engine's ⟨n_j⟩(t), by its name, and the exact solution."""

    reservoir: Reservoir
    signal: np.ndarray
    exact: Trace
    traces: dict[str, Trace]
    line: ControlLine | None = None  # of the pulse-level engine, if it took part
    cost: Cost = field(default_factory=dict)  # of a run on a device

    def summary(self) -> dict[str, dict[str, float | None]]:
        """For each engine: its errors, and how often its 95% interval holds the exact value."""
        found: dict[str, dict[str, float | None]] = {}
        for name, trace in self.traces.items():
            error = np.abs(trace.values - self.exact.values)
            sampled = trace.stderr > 0
            covered = (error <= 1.96 * trace.stderr)[sampled]
            found[name] = {
                "max_error": float(error.max()),
                "rms_error": float(np.sqrt((error**2).mean())),
                "rms_stderr": float(np.sqrt((trace.stderr**2).mean())),
                "coverage": float(covered.mean()) if covered.size else None,
            }
        return found

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table: each engine's rms error, then each one's largest error."""
        return {
            f"{name}_{error}": errors[error] or 0.0
            for error in ("rms_error", "max_error")
            for name, errors in self.summary().items()
        }

    def table(self) -> pd.DataFrame:
        """A row for each time and site, with each engine's value and standard error."""
        sites = self.reservoir.read_sites
        index = pd.MultiIndex.from_product([self.exact.times, sites], names=["time", "site"])
        columns = {"exact": self.exact.values.ravel()}
        for name, trace in self.traces.items():
            columns |= {name: trace.values.ravel(), f"{name}_stderr": trace.stderr.ravel()}
        return pd.DataFrame(columns, index).reset_index()


class ComparisonProblem(Problem[Comparison]):
    """The start of one signal, read at every node."""

    data: SignalSet

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        assert isinstance(experiment.task, Compare)
        self.data = experiment.load_signals()
        self.feed = _feed_of(experiment.reservoir, chosen_signal(self.data, experiment.task))

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield [self.feed]

    def check(self, engine: Engine) -> None:
        _check(self.experiment.reservoir, self.feed, engine)

    def check_runnable(self) -> None:
        for engine in [ExactEngine(), *self._engines()]:
            self.check(engine)

    def seconds(self, engine: Engine) -> float:
        return _seconds(self.experiment.reservoir, self.feed, [engine])

    def run_seconds(self, engine: Engine | None = None) -> float:
        return sum(map(self.seconds, [ExactEngine(), *([engine] if engine else self._engines())]))

    def evaluate(self, engine: Engine) -> Trace:
        return engine.run(self.experiment.reservoir, self.feed.signals, observables="occupations")

    def result(self, evaluated: Mapping[str, Trace], cost: Cost) -> Comparison:
        traces = {name: trace for name, trace in evaluated.items() if name != "exact"}
        signal = self.feed.signals[0]
        return Comparison(self.experiment.reservoir, signal, evaluated["exact"], traces, None, cost)

    def _run(self, engine: Engine | None) -> Comparison:
        """On this engine; by default on all of the task's."""
        engines = [engine] if engine else self._engines()
        return compare(self.experiment.reservoir, self.feed.signals[0], engines)

    def _engines(self) -> list[Engine]:
        """With a seed each, or two engines would draw the same shots."""
        experiment = self.experiment
        names = [name for name in dict.fromkeys(experiment.engine_names) if name != "exact"]
        return [experiment.engine(name, experiment.seed + 1000 * i) for i, name in enumerate(names)]


def compare(reservoir: Reservoir, signal: ArrayLike, engines: Sequence[Engine]) -> Comparison:
    """Run one signal through these engines and the exact one, and read every ⟨n_j⟩ at every node.

    Args:
        signal: (n_steps,) or (n_steps, n_channels), used as given.

    Returns:
        The traces, with `summary()` for each engine's errors and `table()` for all values. They
        have their engines' names; a second emulator is "emulator_2", and so on.

    Raises:
        InputError: before any engine runs, if one of them cannot run this model.
    """
    feed = _feed_of(reservoir, signal)
    for engine in (ExactEngine(), *engines):
        _check(reservoir, feed, engine)
    named, counts = {}, Counter[str]()
    for engine in (ExactEngine(), *engines):
        counts[engine.name] += 1
        named[engine.name + (f"_{counts[engine.name]}" if counts[engine.name] > 1 else "")] = engine
    advice = "A shorter signal, or fewer sites, shorten it."
    with progress.job(lambda: _seconds(reservoir, feed, named.values()), advice):
        traces = {
            name: engine.run(reservoir, feed.signals, observables="occupations")
            for name, engine in named.items()
        }
    line = next((e.line for e in engines if isinstance(e, DynamicsEngine)), None)
    return Comparison(reservoir, feed.signals[0], traces.pop("exact"), traces, line)


def _seconds(reservoir: Reservoir, feed: Feed, engines: Iterable[Engine]) -> float:
    occupations = observables_of(reservoir, "occupations")
    return sum(engine.seconds(reservoir, feed, occupations) for engine in engines)


def _feed_of(reservoir: Reservoir, signal: ArrayLike) -> Feed:
    signals = checked_signals(as_real_array(signal, "signal")[None])
    return Feed(signals, checked_readings(reservoir, signals.shape[1], None))


def _check(reservoir: Reservoir, feed: Feed, engine: Engine) -> None:
    engine.check(reservoir, feed, observables_of(reservoir, "occupations"))

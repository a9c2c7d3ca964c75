"""One signal through several engines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qrc_hw.engines.base import Engine, Trace
from qrc_hw.engines.dynamics.engine import DynamicsEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.model.feed import Feed, as_real_array, checked_readings, checked_signals
from qrc_hw.model.pulse import ControlLine
from qrc_hw.model.reservoir import Reservoir


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each engine's ⟨n_j⟩(t), by its name, and the exact solution."""

    reservoir: Reservoir
    signal: np.ndarray
    exact: Trace
    traces: dict[str, Trace]
    line: ControlLine | None = None  # of the pulse-level engine, if it took part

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

    def table(self) -> pd.DataFrame:
        sites = range(1, self.reservoir.n_sites + 1)
        index = pd.MultiIndex.from_product([self.exact.times, sites], names=["time", "site"])
        columns = {"exact": self.exact.values.ravel()}
        for name, trace in self.traces.items():
            columns |= {name: trace.values.ravel(), f"{name}_stderr": trace.stderr.ravel()}
        return pd.DataFrame(columns, index).reset_index()


def compare(reservoir: Reservoir, signal: ArrayLike, engines: Sequence[Engine]) -> Comparison:
    signals = checked_signals(as_real_array(signal, "signal")[None])
    feed = Feed(signals, checked_readings(reservoir, signals.shape[1], None))
    for engine in (ExactEngine(), *engines):
        engine.check(reservoir, feed, "occupations")
    exact = ExactEngine().run(reservoir, signals, observables="occupations")
    traces = {e.name: e.run(reservoir, signals, observables="occupations") for e in engines}
    line = next((e.line for e in engines if isinstance(e, DynamicsEngine)), None)
    return Comparison(reservoir, signals[0], exact, traces, line)

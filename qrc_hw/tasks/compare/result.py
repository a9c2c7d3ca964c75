"""What a comparison gives: each engine's readings, its errors, and where those come from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.dynamics.engine import DynamicsEngine
from qrc_hw.execution.trace import Trace
from qrc_hw.learning.statistics import rms
from qrc_hw.model.dissipation import PerSite
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.workflow.result import Report, Result, Rows, cost_lines, qpu_score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WAVEFORMS_FILE = "compare_waveforms.csv"
RAW = "raw"
_ERRORS = ("max_error", "rms_error", "rms_stderr")
_BUDGET = ("formula_error", "device_error", "shot_error")


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """Each engine's ⟨n_j⟩(t) for one signal.

    Attributes:
        reservoir: the model that every engine ran.
        signal: the input values that it was fed.
        exact: the exact solution; None if the model is too large for that engine.
        traces: the other engines' readings, by their names.
        engine: the first engine, whose circuits and shots the report names.
        pulsed: the pulse-level engine, if that took part.
        read: what was read, as the JSON's field of that name has it.
        raw: if the first engine extrapolates, what its device gives without any mitigation.
        ideal: for each engine that runs circuits, their readings without noise and shots.
        noisy: the names of those whose gates have noise.
    """

    reservoir: Reservoir
    signal: np.ndarray
    exact: Trace | None
    traces: dict[str, Trace]
    engine: Engine
    pulsed: DynamicsEngine | None
    read: dict[str, Any]
    raw: Trace | None
    ideal: dict[str, Trace]
    noisy: frozenset[str]

    @property
    def curves(self) -> dict[str, Trace]:
        """The `traces`, and then any `raw` one."""
        return self.traces | ({RAW: self.raw} if self.raw else {})

    @property
    def reference(self) -> tuple[str, Trace] | None:
        """The exact solution or else that of ideal circuits, with its name."""
        if self.exact:
            return "exact", self.exact
        return next((("ideal circuits", trace) for trace in self.ideal.values()), None)

    @property
    def times(self) -> np.ndarray:
        """The times of the readings, in units of 1/J."""
        return (self.exact or next(iter(self.traces.values()))).times

    def summary(self) -> dict[str, dict[str, float | None]]:
        """For each engine: its errors, and how often its 95% interval holds the exact value.

        The rms error has three parts, whose squares add up to about its own. `formula_error` is
        that of the circuits on ideal gates, and `shot_error` the sampling's. `device_error` is the
        rest of the distance from the ideal circuits. This is the field `engines` of the JSON.
        """
        return {name: self._errors(name, trace) for name, trace in self.traces.items()}

    def document(self) -> dict[str, Any]:
        return {
            "engines": self.summary(),
            "shots": self._shots,
            "steps": len(self.signal),
            "qpu_seconds": None,
            **self.cost,
            **({RAW: self._errors(RAW, self.raw)} if self.raw else {}),
            "read": self.read,
            **({"left_out": dict(self.left_out)} if self.left_out else {}),
        }

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table: each engine's rms error, then each one's largest error."""
        kinds = ("rms_error", "max_error") if self.exact else ("rms_stderr",)
        summary = self.summary()
        errors = {
            f"{name}_{kind}": summary[name][kind] or 0.0 for kind in kinds for name in summary
        }
        return errors | qpu_score(self.cost)

    def table(self) -> pd.DataFrame:
        """A row for each time and site, with each engine's value and standard error."""
        sites = self.reservoir.read_sites
        index = pd.MultiIndex.from_product([self.times, sites], names=["time", "site"])
        columns = {"exact": self.exact.values.ravel()} if self.exact else {}
        if not self.exact and self.reference:
            columns["ideal"] = self.reference[1].values.ravel()
        for name, trace in self.curves.items():
            columns |= {name: trace.values.ravel(), f"{name}_stderr": trace.stderr.ravel()}
            if trace.leakage is not None:
                columns[f"{name}_leakage"] = trace.leakage.repeat(len(sites))
        return pd.DataFrame(columns, index).reset_index()

    def frame(self) -> pd.DataFrame:
        return self.table()

    def files(self) -> dict[str, Any]:
        if self.pulsed is None or self.reservoir.feedback:
            return super().files()
        return super().files() | {
            WAVEFORMS_FILE: self.pulsed.waveforms(self.reservoir, self.signal)
        }

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.comparison import draw_comparison

        return draw_comparison(self)

    def report(self) -> Report:
        reservoir, rates = self.reservoir, self.reservoir.rates
        circuits = self.engine.circuits_for(reservoir) or (
            "pulses" if self.pulsed else "no circuits"
        )
        noise = f"{rates.jumps} jumps, T1 = {_span(rates.t1)}, T2 = {_span(rates.t2)}"
        yield (
            f"{reservoir.n_sites} sites, {'closed' if reservoir.is_closed else noise}; "
            f"{len(self.signal)} steps, {circuits}, {self._shots or 'no'} shots"
        )
        if self.pulsed:
            line, unit = self.pulsed.line, self.pulsed.line.time_unit_us
            yield (
                f"{line}: 1/J = 1/(2π·{line.j_mhz:g} MHz) = {1000 * unit:.3g} ns, "
                f"T1 = {_span(rates.t1, unit, 3)} µs, T2 = {_span(rates.t2, unit, 3)} µs"
            )
        if self.pulsed and (leakage := self.traces[self.pulsed.name].leakage) is not None:
            yield (
                f"{self.pulsed.transmons}: some site is above level 1 with a chance of up to "
                f"{leakage.max():.2g}"
            )
        yield from self._error_tables()
        yield from cost_lines(self.cost)

    @property
    def _shots(self) -> int | None:
        return getattr(self.engine, "shots", None)

    def _errors(self, name: str, trace: Trace) -> dict[str, float | None]:
        found = dict.fromkeys([*_ERRORS, "coverage", *_BUDGET])
        shots = rms(np.sqrt(trace.variance))
        found |= {"rms_stderr": rms(trace.stderr), "shot_error": shots}
        if trace.leakage is not None:
            found["max_leakage"] = float(trace.leakage.max())
        if ideal := self.ideal.get(name):
            beyond_shots = rms(trace.values - ideal.values) ** 2 - shots**2
            found["device_error"] = max(0.0, beyond_shots) ** 0.5 if name in self.noisy else 0.0
        if self.exact is None:
            return found
        error = np.abs(trace.values - self.exact.values)
        covered = (error <= 1.96 * trace.stderr)[trace.stderr > 0]
        return found | {
            "max_error": float(error.max()),
            "rms_error": rms(error),
            "coverage": float(covered.mean()) if covered.size else None,
            "formula_error": rms(ideal.values - self.exact.values) if ideal else None,
        }

    def _error_tables(self) -> Iterator[Rows]:
        rows = {name: self._errors(name, trace) for name, trace in self.curves.items()}
        errors = [
            [name, *(_cell(row[key], ".2g") for key in _ERRORS), _cell(row["coverage"], ".1%")]
            for name, row in rows.items()
        ]
        if self.exact or not self.ideal:
            headings = ["largest error", "rms error", "rms stderr", "in 95% interval"]
            yield Rows(["⟨n_j⟩ against exact", *headings], errors)
        if self.ideal:
            yield Rows(
                ["rms error from", "formula", "device", "shots"],
                [[name, *(_cell(rows[name][k], ".2g") for k in _BUDGET)] for name in self.ideal],
            )


def _span(times: PerSite, unit: float = 1.0, digits: int = 4) -> str:
    """The time of all sites, or else the shortest and the longest."""
    ends = dict.fromkeys(f"{unit * end:.{digits}g}" for end in (np.min(times), np.max(times)))
    return " to ".join(ends)


def _cell(value: float | None, style: str) -> str:
    return "" if value is None else f"{value:{style}}"

"""The task compare: one signal through several engines, beside the exact solution."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from qrc_hw.datasets.containers import Dataset
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.dynamics.engine import DynamicsEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.stored import EngineName
from qrc_hw.execution.plan import SIMULATED_SHOTS
from qrc_hw.execution.trace import Trace
from qrc_hw.learning.statistics import rms
from qrc_hw.model.dissipation import PerSite
from qrc_hw.model.feed import Feed, as_real_array, checked_signals
from qrc_hw.model.observables import Observables, observables_of
from qrc_hw.model.pulse import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count, Listed
from qrc_hw.workflow.data import Data, LoadedDataset, chosen_signal
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Cost, Report, Result, Rows, cost_lines
from qrc_hw.workflow.runner import result_on
from qrc_hw.workflow.task import LEARNING_KEYS, Evaluation, PreparedTask, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_STEPS = 40
_ERRORS = ("max_error", "rms_error", "rms_stderr")


class Compare(Task):
    """Run one signal through several engines, beside the exact solution.

    Args:
        engines: those to set beside the exact one.
        signal: which signal of the data, counted from 1.
        steps: how many of its samples to feed; by default 40, or all if it has fewer.
    """

    engines: Annotated[Listed[EngineName], Field(min_length=1)] = ("aer",)
    signal: Count = 1
    steps: Count | None = None

    kind = "compare"
    ignores = LEARNING_KEYS | {"engine"}
    preset = "paper"
    shortened_by = ("fewer `steps`",)

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == "paper":  # T1 and T2 in every step
            return {"shots": SIMULATED_SHOTS, "reservoir.dissipation.jumps": "qubit"}
        return {"shots": SIMULATED_SHOTS}

    def engine_names(self) -> Sequence[str]:
        return self.engines

    def on_the_emulator(self) -> Self:
        return replace(self, engines=["emulator"])

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedCompare":
        signal = chosen_signal(data, self.signal, self.steps, _USUAL_STEPS)
        return PreparedCompare(experiment, data, signal)


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """Each engine's ⟨n_j⟩(t) for one signal.

    Attributes:
        exact: the exact solution; None if the model is too large for that engine.
        traces: the other engines' readings, by their names.
        engine: the first engine, whose circuits and shots the report names.
        line: the control line of the pulse-level engine, if that took part.
        read: what was read, as the JSON's field of that name has it.
    """

    reservoir: Reservoir
    signal: np.ndarray
    exact: Trace | None
    traces: dict[str, Trace]
    engine: Engine
    line: ControlLine | None
    read: dict[str, Any]

    @property
    def times(self) -> np.ndarray:
        """The times of the readings, in units of 1/J."""
        return (self.exact or next(iter(self.traces.values()))).times

    def summary(self) -> dict[str, dict[str, float | None]]:
        """For each engine: its errors, and how often its 95% interval holds the exact value.

        That is the field `engines` of the command's JSON.
        """
        return {name: self._errors(trace) for name, trace in self.traces.items()}

    def document(self) -> dict[str, Any]:
        return {
            "engines": self.summary(),
            "shots": self._shots,
            "steps": len(self.signal),
            **self.cost,
            "read": self.read,
            **({"left_out": dict(self.left_out)} if self.left_out else {}),
        }

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table: each engine's rms error, then each one's largest error."""
        kinds = ("rms_error", "max_error") if self.exact else ("rms_stderr",)
        summary = self.summary()
        return {f"{name}_{kind}": summary[name][kind] or 0.0 for kind in kinds for name in summary}

    def table(self) -> pd.DataFrame:
        """A row for each time and site, with each engine's value and standard error."""
        sites = self.reservoir.read_sites
        index = pd.MultiIndex.from_product([self.times, sites], names=["time", "site"])
        columns = {"exact": self.exact.values.ravel()} if self.exact else {}
        for name, trace in self.traces.items():
            columns |= {name: trace.values.ravel(), f"{name}_stderr": trace.stderr.ravel()}
        return pd.DataFrame(columns, index).reset_index()

    def frame(self) -> pd.DataFrame:
        return self.table()

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.comparison import draw_comparison

        return draw_comparison(self)

    def report(self) -> Report:
        reservoir, rates = self.reservoir, self.reservoir.rates
        circuits = self.engine.circuits_for(reservoir) or self.experiment.circuits
        noise = f"{rates.jumps} jumps, T1 = {_span(rates.t1)}, T2 = {_span(rates.t2)}"
        yield (
            f"{reservoir.n_sites} sites, {'closed' if reservoir.is_closed else noise}; "
            f"{len(self.signal)} steps, {circuits}, {self._shots or 'no'} shots"
        )
        if line := self.line:
            unit = line.time_unit_us
            yield (
                f"{line}: 1/J = 1/(2π·{line.j_mhz:g} MHz) = {1000 * unit:.3g} ns, "
                f"T1 = {_span(rates.t1, unit, 3)} µs, T2 = {_span(rates.t2, unit, 3)} µs"
            )
        yield Rows(
            ["⟨n_j⟩ against exact", "largest error", "rms error", "rms stderr", "in 95% interval"],
            [
                [name, *(_cell(row[key], ".2g") for key in _ERRORS), _cell(row["coverage"], ".1%")]
                for name, row in self.summary().items()
            ],
        )
        yield from cost_lines(self.cost)

    @property
    def _shots(self) -> int | None:
        return getattr(self.engine, "shots", None)

    def _errors(self, trace: Trace) -> dict[str, float | None]:
        if self.exact is None:
            return dict.fromkeys([*_ERRORS, "coverage"]) | {"rms_stderr": rms(trace.stderr)}
        error = np.abs(trace.values - self.exact.values)
        covered = (error <= 1.96 * trace.stderr)[trace.stderr > 0]
        return {
            "max_error": float(error.max()),
            "rms_error": rms(error),
            "rms_stderr": rms(trace.stderr),
            "coverage": float(covered.mean()) if covered.size else None,
        }


class PreparedCompare(PreparedTask):
    """One signal, whose occupations are read at every node.

    Args:
        engines: those to run, in place of the ones that the task names.
    """

    def __init__(
        self,
        experiment: Experiment,
        data: LoadedDataset,
        signal: np.ndarray,
        engines: Sequence[Engine] | None = None,
    ) -> None:
        super().__init__(experiment, data)
        self._feed = self.feed(signal[None])
        self._engines = engines

    @cached_property
    def observables(self) -> Observables:
        return observables_of(self.reservoir, "occupations")

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield [self._feed]

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        engines = [engine] if engine else self._own_engines()
        counts, found = Counter(["exact"]), dict[Hashable, Evaluation]()
        for each in engines:
            counts[each.name] += 1
            number = f"_{counts[each.name]}" if counts[each.name] > 1 else ""
            found[each.name + number] = Evaluation(self, each)
        references = self.references(engine) if engine else {}
        for name, each in (references | {"exact": ExactEngine()}).items():
            found[name] = Evaluation(self, each, is_reference=bool(engines))
        return found

    def evaluate(self, engine: Engine) -> tuple[Engine, Trace]:
        return engine, engine.run(self.reservoir, self._feed.signals, observables="occupations")

    def result(self, evaluated: Mapping[str, tuple[Engine, Trace]]) -> Comparison:
        traces = {name: trace for name, (_, trace) in evaluated.items()}
        lines = [
            engine.line for engine, _ in evaluated.values() if isinstance(engine, DynamicsEngine)
        ]
        exact, line = traces.pop("exact", None), next(iter(lines), None)
        (first, _), *_ = evaluated.values()
        return Comparison(
            self.reservoir, self._feed.signals[0], exact, traces, first, line, self.data.read
        )

    def cost_on(self, engine: Engine) -> Cost:
        """No cost, since several simulators may take part."""
        return {}

    def require_fit_for(self, backend: str) -> None:
        """Raise InputError if there is no exact solution, without which a device is not paid."""
        self.check(ExactEngine())

    def _own_engines(self) -> Sequence[Engine]:
        """The task's engines, each with its own seed, or two would draw the same shots."""
        if self._engines is not None:
            return self._engines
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
        InputError: before any engine runs, if one of these cannot run this model. If only the
            exact one cannot, it is left out with a warning.
    """
    (checked,) = checked_signals(as_real_array(signal, "signal")[None])
    data = LoadedDataset.of(Dataset([checked], None, "a signal in memory"))
    start = Experiment.preset(task=Compare.kind)
    experiment = replace(start, reservoir=reservoir, data=Data((), in_memory=data))
    return result_on(PreparedCompare(experiment, data, checked, engines))


def _span(times: PerSite, unit: float = 1.0, digits: int = 4) -> str:
    """The time of all sites, or else the shortest and the longest."""
    ends = dict.fromkeys(f"{unit * end:.{digits}g}" for end in (np.min(times), np.max(times)))
    return " to ".join(ends)


def _cell(value: float | None, style: str) -> str:
    return "" if value is None else f"{value:{style}}"

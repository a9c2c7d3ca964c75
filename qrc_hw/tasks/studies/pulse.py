"""The study of pulses: how the error on transmons depends on J, and which J is best."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.dynamics.engine import DynamicsEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.trace import Trace
from qrc_hw.learning.protocols.cuts import spread
from qrc_hw.learning.signals import scale
from qrc_hw.learning.statistics import rms
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables, observables_of
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.transmons import Transmons
from qrc_hw.settings.types import Count, Flag, Listed, NonNegative, Positive, Tried
from qrc_hw.solvers.pulsed.truncation import level_error, levels_for
from qrc_hw.tasks.classify import Classification, Classify, PreparedClassify
from qrc_hw.tasks.studies.accuracy import SIGNALS_PER_CLASS, fewer_windows
from qrc_hw.workflow.data import LoadedDataset, first_steps
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Report, Result, Rows, records
from qrc_hw.workflow.runner import result_on
from qrc_hw.workflow.task import CIRCUIT_KEYS, Evaluation, PreparedTask, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WAVEFORMS_FILE = "pulse_waveforms.csv"
# Each cause is added to those before it, and its error is the distance that this makes.
CAUSES = ("level_2", "calibration", "line", "decoherence")
_USUAL_STEPS, _USUAL_WINDOWS = 16, 12
_TOLERANCE = 1e-4  # far below the smallest error that matters here


class PulseStudy(Task):
    """The error of ⟨n_j⟩ on the experiment's `transmons` and `line`, for each J/2π in `j_mhz`.

    Attributes:
        j_mhz: the values of J/2π to try, in MHz.
        t1_us: the transmons' T1 in µs, for all sites or for each.
        t2_us: their T2 in µs, for all sites or for each.
        excited_population: their thermal population of level 1, for all sites or for each.
        steps: after how many input values the error is taken; by default 16.
        n_signals: how many of the data's signals the error is averaged over.
        accuracy: whether to classify at the best J; by default if the signals have labels.
    """

    j_mhz: Tried[Positive] = (0.5, 0.8, 1.25, 2.0, 3.0, 5.0, 8.0, 16.0, 40.0, 100.0)
    t1_us: Positive | Listed[Positive] = 20.0
    t2_us: Positive | Listed[Positive] = 10.0
    excited_population: NonNegative | Listed[NonNegative] = 0.0
    steps: Count | None = None
    n_signals: Annotated[Count, Field(le=1000)] = 16
    accuracy: Flag | None = None

    kind = "pulse_study"
    ignores = CIRCUIT_KEYS - {"shots"} | {"engine", "ibm", "run_folder"}
    preset = "compressed"
    signals_per_class = SIGNALS_PER_CLASS
    shortened_by = ("fewer values of `j_mhz`", "`accuracy=False`")

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        device = {"transmons": Transmons(), "line": ControlLine(5.0, 1000.0, 200.0)}
        if preset != PulseStudy.preset:
            return device | fewer_windows(preset, _USUAL_WINDOWS) | {"reservoir.dissipation": None}
        return device | {
            "reservoir": Reservoir.aah(dissipation=None),
            "shots": 4096,
            "protocol.lengths": [_USUAL_STEPS],
            "protocol.n_windows": _USUAL_WINDOWS,
        }

    def engine_names(self) -> list[str]:
        return [DynamicsEngine.name]

    def files(self) -> list[str]:
        return [*super().files(), WAVEFORMS_FILE]

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedPulseStudy":
        if experiment.reservoir.feedback:
            raise InputError("this study needs pulses that are fixed, so leave out the feedback")
        if experiment.transmons is None:
            raise InputError("this study is of transmons, so it needs `transmons`")
        if not experiment.reservoir.is_closed:
            raise InputError(
                "this study takes its decoherence from `t1_us` and `t2_us`, so give the reservoir "
                "`dissipation=None`"
            )
        if experiment.line.j_mhz != ControlLine.j_mhz:
            raise InputError("this study sweeps J/2π, so list its values in task.j_mhz")
        return PreparedPulseStudy(experiment, data, self)

    def at(self, experiment: Experiment, j_mhz: float) -> Experiment:
        """The classification on the experiment's transmons at this J, with their T1 and T2."""
        line = replace(experiment.line, j_mhz=j_mhz)
        rates = line.dissipation(self.t1_us, self.t2_us, self.excited_population)
        reservoir = replace(experiment.reservoir, dissipation=rates)
        return replace(
            experiment, task=Classify(), engine_name="dynamics", line=line, reservoir=reservoir
        )


class PreparedPulseStudy(PreparedTask):
    """The same signals at each J, with one cause of error added after another."""

    def __init__(self, experiment: Experiment, data: LoadedDataset, study: PulseStudy) -> None:
        super().__init__(experiment, data)
        chosen = [data.signals[index] for index in spread(np.arange(len(data)), study.n_signals)]
        starts = [first_steps(scale(each, None), study.steps, _USUAL_STEPS) for each in chosen]
        self._signals = np.array([each[: min(map(len, starts))] for each in starts])
        self._study = study
        self._classifies = data.labels is not None if study.accuracy is None else study.accuracy
        if self._classifies:  # so that a fault shows before any work
            PreparedClassify(study.at(experiment, study.j_mhz[0]), data)

    @cached_property
    def observables(self) -> Observables:
        return observables_of(self.reservoir, "occupations")

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield [self.feed(self._signals, [-1])]

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        found: dict[Hashable, Evaluation] = {"exact": Evaluation(self, ExactEngine())}
        for j_mhz in self._j_mhz:
            decaying = copy(self)
            decaying.experiment = self._study.at(self.experiment, j_mhz)
            whole = decaying.experiment.engine()
            assert isinstance(whole, DynamicsEngine) and whole.transmons
            transmons = replace(whole.transmons, tolerance=whole.transmons.tolerance or _TOLERANCE)
            whole = replace(whole, shots=None, transmons=transmons)
            ideal_line = replace(whole, line=ControlLine(j_mhz))
            perfect = Transmons(
                transmons.anharmonicity_mhz, transmons.levels, tolerance=transmons.tolerance
            )
            found[j_mhz, "level_2"] = Evaluation(self, replace(ideal_line, transmons=perfect))
            found[j_mhz, "calibration"] = Evaluation(self, ideal_line)
            found[j_mhz, "line"] = Evaluation(self, whole)
            found[j_mhz, "decoherence"] = Evaluation(decaying, whole)
        return found

    def result(self, evaluated: Mapping[Any, list[Trace]]) -> "PulseResult":
        traces = {key: trace for key, (trace,) in evaluated.items()}
        table = pd.DataFrame(self._row(j_mhz, traces) for j_mhz in self._j_mhz)
        best = self._study.at(self.experiment, float(table.j_mhz[table.total.idxmin()]))
        classified = result_on(PreparedClassify(best, self.data)) if self._classifies else None
        values = traces["exact"].values
        beyond = sorted(set(self._study.j_mhz) - set(self._j_mhz))
        return PulseResult(
            table,
            best,
            self._signals[0],
            rms(values - values.mean(axis=0)),
            beyond,
            classified,
            self.data.read,
        )

    @cached_property
    def _j_mhz(self) -> list[float]:
        """The values of J whose pulses the generator can give. If none, the check says so."""
        reach = self.experiment.line.range_mhz or np.inf
        needed = abs(self.reservoir.kappa) * np.abs(self._signals).max()
        return [j for j in self._study.j_mhz if j * needed <= reach] or [self._study.j_mhz[0]]

    def _row(self, j_mhz: float, traces: Mapping[Any, Trace]) -> dict[str, float]:
        added = [traces["exact"].values, *(traces[j_mhz, cause].values for cause in CAUSES)]
        leakage, transmons = traces[j_mhz, CAUSES[-1]].leakage, self.experiment.transmons
        assert leakage is not None and transmons is not None
        _, n_steps, n_channels = self._signals.shape
        probed = self.reservoir, transmons, j_mhz, n_steps, n_channels
        n_levels = levels_for(*probed)
        return {
            "j_mhz": j_mhz,
            "hold_ns": self.reservoir.hold * ControlLine(j_mhz).time_unit_ns,
            **dict(zip(CAUSES, map(rms, np.diff(added, axis=0)), strict=True)),
            "total": rms(added[-1] - added[0]),
            "leakage": float(leakage.mean()),
            "levels": n_levels,
            "one_more_level": level_error(n_levels, *probed),
        }


@dataclass(frozen=True, eq=False)
class PulseResult(Result):
    """What `PulseStudy` gives.

    Attributes:
        table: for each J, the rms error of ⟨n_j⟩ from each cause and in `total`.
        best: the classification at the J with the smallest total.
        signal: the first of those that were fed.
        spread: the rms difference between the signals' exact occupations and their mean.
        beyond_range: the values of J that were left out, since the generator cannot give them.
        classified: the result of `best`, if it was run.
    """

    table: pd.DataFrame
    best: Experiment
    signal: np.ndarray
    spread: float
    beyond_range: list[float]
    classified: Classification | None
    read: dict[str, Any]

    def scores(self) -> dict[str, float]:
        found = {"best_error": float(self.table.total.min()), "best_j_mhz": self.best.line.j_mhz}
        return found | (self.classified.scores() if self.classified else {})

    def summary(self) -> dict[str, Any]:
        return self.scores() | {
            "steps": len(self.signal),
            "signal_spread": self.spread,
            "beyond_range": self.beyond_range,
            "rows": records(self.table),
            "classification": self.classified.summary() if self.classified else None,
            "read": self.read,
        }

    def report(self) -> Report:
        study, table, j_mhz = self.experiment.task, self.table, self.best.line.j_mhz
        assert isinstance(study, PulseStudy)
        yield f"{self.best.transmons}, T1 = {study.t1_us} µs, T2 = {study.t2_us} µs"
        yield str(self.best.line)
        yield f"The rms error of ⟨n_j⟩ after {len(self.signal)} input values, by its cause:"
        yield Rows.of(table.loc[:, table.any()].map(lambda value: float(f"{value:.3g}")))
        if self.beyond_range:
            yield f"The generator's range ends below J/2π = {self.beyond_range[0]:g} MHz."
        is_at_an_end = j_mhz in (table.j_mhz.min(), table.j_mhz.max())
        yield (
            f"The best J/2π {'of these ' if is_at_an_end else ''}is {j_mhz:g} MHz, with an error "
            f"of {table.total.min():.2g}. The signals differ by {self.spread:.2g}."
        )
        if self.classified:
            yield (
                f"The classifier there, with {self.best.shots or 'no'} shots. The exact engine has "
                "two-level qubits with the same T1 and T2."
            )
            yield from self.classified.score_report()

    def frame(self) -> pd.DataFrame:
        return self.table

    def waveforms(self) -> pd.DataFrame:
        """`DynamicsEngine.waveforms` for the `signal`, at the best J."""
        return DynamicsEngine(self.best.line).waveforms(self.best.reservoir, self.signal)

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.pulses import draw_pulse_study

        return draw_pulse_study(
            self.table, self.spread, self.best.reservoir, self.best.line, self.signal
        )

    def files(self) -> dict[str, Any]:
        return super().files() | {WAVEFORMS_FILE: self.waveforms()}

"""The study of Trotter error, measured on the circuits that the engines run."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.error_bound import commutator_bound
from qrc_hw.circuits.trotter import Order, Trotter
from qrc_hw.devices.device import Device
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.signals import scale
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables, observables_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.settings.types import Count, Flag, Positive, Tried
from qrc_hw.studies.trotter import best_on_device, cheapest, fitted_slopes, worst_over_time
from qrc_hw.tasks.classify import PreparedClassify, classification_of
from qrc_hw.tasks.studies.accuracy import (
    SIGNALS_PER_CLASS,
    baseline_accuracies,
    fewer_windows,
    reference_lines,
)
from qrc_hw.workflow.data import LoadedDataset, first_steps
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import TableResult
from qrc_hw.workflow.runner import evaluate_all
from qrc_hw.workflow.task import ENGINE_KEYS, Evaluation, PreparedTask, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_STEPS = 16
_FOLLOWED_SIGNALS = 4


class TrotterStudy(Task):
    """Trotter error against dt, order and time.

    Args:
        dts: by default the hold over 1, 2, 4, 8 and 16.
        steps: how many input steps to follow; by default 16, or all if there are fewer.
        tolerance: name the cheapest formula with at most this error.
        accuracy: whether to classify with each formula; by default for short, closed, free chains.
    """

    orders: Tried[Order] = (1, 2, 4)
    dts: Tried[Positive] | None = None
    steps: Annotated[Count, Field(le=10_000)] | None = None
    tolerance: Positive | None = None
    accuracy: Flag | None = None

    kind = "trotter_study"
    ignores = ENGINE_KEYS - {"device", "noise"}
    preset = "compressed"
    signals_per_class = SIGNALS_PER_CLASS
    shortened_by = ("fewer `steps`", "larger `dts`", "`accuracy=False`")

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return {"device": None, "reservoir.n_nodes": 1, **fewer_windows(preset, 48)}

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedTrotterStudy":
        """The study of the starts of a few signals, spread over the set and scaled to [−1, 1]."""
        every = -(-len(data.signals) // _FOLLOWED_SIGNALS)
        spread = [scale(signal, None) for signal in data.signals[::every]]
        length = min(len(first_steps(signal, self.steps, _USUAL_STEPS)) for signal in spread)
        followed = np.array([first_steps(signal, length, length) for signal in spread])
        reservoir, classified = experiment.reservoir, None
        is_quick = reservoir.n_sites <= 10 and reservoir.is_closed and reservoir.is_free
        if is_quick if self.accuracy is None else self.accuracy:
            classified = PreparedClassify(_read_once_a_step(experiment), data)
        device = experiment.rehearsed_device
        return PreparedTrotterStudy(experiment, data, followed, device, classified)


class PreparedTrotterStudy(PreparedTask):
    """Some signals under every formula: on ideal gates, and on a device if there is one.

    Args:
        signals: those whose error is followed, (n_signals, n_steps, n_channels).
        classified: what gives each formula's accuracy, if that is wanted.
    """

    def __init__(
        self,
        experiment: Experiment,
        data: Any,
        signals: ArrayLike,
        device: Device | None,
        classified: PreparedClassify | None,
    ) -> None:
        super().__init__(_read_once_a_step(experiment), data)
        assert isinstance(experiment.task, TrotterStudy)
        self._task, self._device, self._classified = experiment.task, device, classified
        self._feed = self.feed(signals)
        dts = self._task.dts or [self.reservoir.hold / 2**halvings for halvings in range(5)]
        self._formulas = [
            Trotter(order, dt) for order in self._task.orders for dt in sorted(dts, reverse=True)
        ]

    @cached_property
    def observables(self) -> Observables:
        return observables_of(self.reservoir, "all")

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield [self._feed]

    def evaluate(self, engine: Engine) -> np.ndarray:
        return engine.run(self.reservoir, self._feed.signals).values

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        device, classified = self._device, self._classified
        found: dict[Hashable, Evaluation] = {}
        if classified:
            found["exact accuracy"] = Evaluation(classified, ExactEngine(), is_reference=True)
        for formula in self._formulas:
            found["ideal", formula] = Evaluation(self, _emulator(formula, None))
            if device:
                found["device", formula] = Evaluation(self, _emulator(formula, device))
            if classified:
                found["accuracy", formula] = Evaluation(classified, _emulator(formula, None))
        if device and Compressed().carries(self.reservoir):
            found["compressed"] = Evaluation(self, _emulator(Compressed(), device))
        return found | {"exact": Evaluation(self, ExactEngine())}

    def table(self, evaluated: Mapping[Any, Any]) -> pd.DataFrame:
        """The table of `trotter_study`."""
        reservoir, feed, exact = self.reservoir, self._feed, evaluated["exact"]
        times, frames = reservoir.reading_times(feed.read_at), []

        def error(values: np.ndarray) -> np.ndarray:
            return np.abs(values - exact).max(axis=(0, 2))

        for order, formulas in groupby(self._formulas, lambda formula: formula.order):
            constant, coarser, coarser_dt = self._bound_constant(order), exact * np.nan, np.inf
            for formula in formulas:
                values, dt = evaluated["ideal", formula], formula.step(reservoir)
                program = formula.program(reservoir, feed.n_channels)
                depths = (formula.n_blocks(reservoir, reading) for reading in feed.read_at)
                extrapolated = values + (values - coarser) / ((coarser_dt / dt) ** order - 1)
                columns = {
                    "order": order,
                    "dt": dt,
                    "time": times,
                    "two_qubit_gates": list(map(program.two_qubit_gates, depths)),
                    "error": error(values),
                    "bound": constant * times * dt**order,
                    "richardson_error": error(extrapolated),
                }
                if self._device:
                    columns["device_error"] = error(evaluated["device", formula])
                    columns["compressed_error"] = error(evaluated.get("compressed", exact * np.nan))
                if self._classified:
                    columns["accuracy"] = evaluated["accuracy", formula].score
                frames.append(pd.DataFrame(columns))
                coarser, coarser_dt = values, dt
        return pd.concat(frames, ignore_index=True)

    def result(self, evaluated: Mapping[Any, Any]) -> TableResult:
        table, references, tolerance = self.table(evaluated), {}, self._task.tolerance
        if exact := evaluated.get("exact accuracy"):
            references["exact"] = exact.score
        if self._classified:
            references |= baseline_accuracies(self._classified)
        worst, slopes = worst_over_time(table), fitted_slopes(table)
        findings: dict[str, Any] = {"slopes": slopes, "reference_accuracies": references}
        lines = reference_lines(references)
        lines += [
            f"order {p}: slope {slope:.2f}" for p, slope in slopes.items() if slope is not None
        ]
        scores = {"error": float(worst.error.min())}
        scores |= {f"error_order_{p}": e for p, e in worst.groupby("order").error.min().items()}
        if tolerance is not None:
            found = cheapest(table, tolerance)
            findings["cheapest"] = vars(found) if found else None
            answer = found or "none of these; add smaller `dts`"
            lines.append(f"cheapest within {tolerance:g}: {answer}")
        if device := self._device:
            findings["best_on_device"] = vars(best := best_on_device(table))
            scores["device_error"] = float(worst.device_error.min())
            lines.append(f"least error on {device.name}: {best}, with {scores['device_error']:.2g}")
            if "compressed" in evaluated:
                lines.append(f"the compressed circuit has {worst.compressed_error.max():.2g}")

        def draw() -> "Figure":
            from qrc_hw.studies.figures.studies import draw_trotter

            return draw_trotter(table, references)

        return TableResult(table, scores, findings | {"read": self.data.read}, lines, worst, draw)

    def _bound_constant(self, order: Order) -> float:
        """The commutator bound over time·dt^order; NaN unless the chain is closed and free."""
        reservoir = self.reservoir
        if not (reservoir.is_chain and reservoir.traits <= {Trait.GROUND_STATE}):
            return np.nan
        return commutator_bound(reservoir, order, np.abs(self._feed.signals).max(axis=(0, 1)))


def trotter_study(
    reservoir: Reservoir,
    signals: ArrayLike,
    orders: Sequence[Order] = TrotterStudy.orders,
    dts: Sequence[float] | None = None,
    device: Device | None = None,
    experiment: Experiment | None = None,
) -> pd.DataFrame:
    """A row for each order, dt and input step, which is read at its end only.

    Errors are the largest over the signals and observables.

    Args:
        dts: each must divide the hold. By default the hold over 1, 2, 4, 8 and 16.
        device: adds `device_error`, with the noise of its best chain and mitigation, and the
            compressed circuit's as `compressed_error`.
        experiment: adds the `accuracy` of each formula, without sampling.

    Returns:
        Also `two_qubit_gates`; `error`; `richardson_error`, from this dt and the next larger one;
        and, for closed free chains, the commutator `bound`.
    """
    start = Experiment.preset(task=TrotterStudy.kind)
    own = replace(start, task=TrotterStudy(orders, dts), reservoir=reservoir)
    classified = classification_of(_read_once_a_step(experiment)) if experiment else None
    study = PreparedTrotterStudy(own, None, signals, device, classified)
    return study.table(evaluate_all(study).values)


def _read_once_a_step(experiment: Experiment) -> Experiment:
    return replace(experiment, reservoir=replace(experiment.reservoir, n_nodes=1))


def _emulator(circuits: Compiler, device: Device | None) -> EmulatorEngine:
    return EmulatorEngine(circuits, None, 0, device, tiles=1 if device else None)

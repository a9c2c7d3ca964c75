"""The settings of the study of Trotter error, and how its table is filled."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.error_bound import commutator_bound
from qrc_hw.circuits.fitted import Fitted
from qrc_hw.circuits.trotter import Order, Trotter
from qrc_hw.devices.device import Device
from qrc_hw.errors import MOST_VALUES, InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.mitigation import DEFAULT_MITIGATION, Mitigation
from qrc_hw.execution.trace import Trace
from qrc_hw.execution.variants import LOST_SIGNAL
from qrc_hw.learning.signals import scale
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import (
    DEFAULT_OBSERVABLES,
    Moments,
    ObservableChoice,
    plain_observables,
)
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.settings.types import Count, Flag, Listed, Positive, Tried
from qrc_hw.studies.step_limits import Ladder, needed_steps
from qrc_hw.tasks.classify import PreparedClassify, classification_of
from qrc_hw.tasks.studies.accuracy import (
    SIGNALS_PER_CLASS,
    baseline_accuracies,
    fewer_windows,
)
from qrc_hw.tasks.studies.trotter.result import TrotterErrors
from qrc_hw.workflow.data import LoadedDataset, first_steps
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.runner import evaluate_all
from qrc_hw.workflow.task import ENGINE_KEYS, Evaluation, PreparedTask, Task

_USUAL_STEPS = 16
_USUAL_SPANS = (1, 2, 4, 6)
_FOLLOWED_SIGNALS = 4
_SATURATED = 0.4  # of the rms error of random bits


class TrotterStudy(Task):
    """Trotter error against dt, order, time, size and gates, beside fitted steps.

    Attributes:
        orders: of the product formulas, each 1, 2 or 4.
        dts: by default the hold over 1, 2, 4, 8 and 16.
        steps: how many input steps to follow; by default 16, or all if there are fewer.
        tolerance: name the cheapest formula with at most this error.
        accuracy: whether to classify with each formula; by default for short, closed, free chains.
        spans: of fitted steps. By default 1, 2, 4 and 6, if the model has such steps and neither
            `orders` nor `dts` is chosen.
        layers: of each fitted step.
        sizes: further numbers of sites.
    """

    orders: Tried[Order] = (1, 2, 4)
    dts: Tried[Positive] | None = None
    steps: Annotated[Count, Field(le=10_000)] | None = None
    tolerance: Positive | None = None
    accuracy: Flag | None = None
    spans: Annotated[Listed[Count], Field(max_length=MOST_VALUES)] | None = None
    layers: Annotated[Count, Field(le=33)] = Fitted.layers
    sizes: Tried[Count] | None = None

    kind = "trotter_study"
    ignores = ENGINE_KEYS - {"device", "noise", "mitigation"}
    preset = "compressed"
    signals_per_class = SIGNALS_PER_CLASS
    shortened_by = ("fewer `steps`", "larger `dts`", "`accuracy=False`")

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        mitigation = {} if preset == "faithful" else {"mitigation": DEFAULT_MITIGATION}
        return {"device": None, "reservoir.n_nodes": 1, **mitigation, **fewer_windows(preset, 48)}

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
        task = experiment.task
        assert isinstance(task, TrotterStudy)
        self._task, self._device, self._classified = task, device, classified
        self._feed, reservoir = self.feed(signals), self.reservoir
        if reservoir.circuit:
            raise InputError(
                "a circuit of your own is run as it was written, so it has no Trotter error"
            )
        dts = task.dts or [reservoir.hold / 2**halvings for halvings in range(5)]
        self._dts = sorted(dts, reverse=True)
        is_open = (task.spans, task.dts, task.orders) == (None, None, TrotterStudy.orders)
        spans = _USUAL_SPANS if is_open and Fitted().carries(reservoir) else task.spans or ()
        if not spans and task.layers != TrotterStudy.layers:
            raise InputError("`layers` are those of fitted steps, so give their `spans` too")
        self._fitted = [Fitted(span, task.layers) for span in sorted(set(spans))]
        alone = replace(experiment, task=replace(task, sizes=None))
        self._other_sizes = [
            PreparedTrotterStudy(alone.changed({"reservoir.n_sites": n}), data, signals, None, None)
            for n in task.sizes or ()
            if n != reservoir.n_sites
        ]

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield [self._feed]

    def evaluate(self, engine: Engine) -> Trace:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", LOST_SIGNAL)  # the table says which are saturated
            (trace,) = super().evaluate(engine)
        return trace

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        device, classified, orders = self._device, self._classified, self._task.orders
        formulas = [*(Trotter(order, dt) for order in orders for dt in self._dts), *self._fitted]
        finer = [Trotter(order, dt) for order in orders for dt in needed_steps(self._dts)]
        found: dict[Hashable, Evaluation] = {}
        if classified:
            found["exact accuracy"] = Evaluation(classified, ExactEngine(), is_reference=True)
        for formula in [*formulas, *finer, *map(_with_twice_the_layers, self._fitted)]:
            found[self, formula] = Evaluation(self, EmulatorEngine(formula, None, 0))
        for formula in formulas:
            if device:
                found["device", formula] = Evaluation(self, self._on_device(formula))
            if classified:
                found["accuracy", formula] = Evaluation(
                    classified, EmulatorEngine(formula, None, 0)
                )
        if device and Compressed().carries(self.reservoir):
            found["compressed"] = Evaluation(self, self._on_device(Compressed()))
        for study in self._other_sizes:
            found |= study.evaluations(None)
        return found | {(self, "exact"): Evaluation(self, ExactEngine(), is_reference=True)}

    def table(self, evaluated: Mapping[Any, Any]) -> pd.DataFrame:
        """The table of `trotter_study`."""
        frames = [each for order in self._task.orders for each in self._of_order(order, evaluated)]
        for formula in self._fitted:
            limit = evaluated[self, _with_twice_the_layers(formula)].values
            naming = {"span": formula.span, "layers": formula.layers}
            frames.append(self._of_formula(formula, naming, limit, evaluated))
        frames += [study.table(evaluated) for study in self._other_sizes]
        return pd.concat(frames, ignore_index=True)

    def result(self, evaluated: Mapping[Any, Any]) -> TrotterErrors:
        references = {}
        if exact := evaluated.get("exact accuracy"):
            references["exact"] = exact.score
        if self._classified:
            references |= baseline_accuracies(self._classified)
        device = self._device.name if self._device else None
        table = self.table(evaluated)
        return TrotterErrors(table, references, self._task.tolerance, device, self.data.read)

    def _on_device(self, circuits: Compiler) -> EmulatorEngine:
        return EmulatorEngine(circuits, None, 0, self._device, self.experiment.mitigation, tiles=1)

    def _ideal(self, order: Order, evaluated: Mapping[Any, Any]) -> dict[float, np.ndarray]:
        """The readings on ideal gates for each step, and for the finer ones that they need."""
        return {dt: evaluated[self, Trotter(order, dt)].values for dt in needed_steps(self._dts)}

    def _exact(self, evaluated: Mapping[Any, Any]) -> np.ndarray:
        """The exact readings or, if the model is too large for those, the finest steps' limit."""
        if exact := evaluated.get((self, "exact")):
            return exact.values
        order = max(self._task.orders)
        return Ladder(order, self._ideal(order, evaluated)).limit(self._dts[-1])

    def _of_order(self, order: Order, evaluated: Mapping[Any, Any]) -> Iterator[pd.DataFrame]:
        """The rows of each step of this order."""
        ideal, exact = self._ideal(order, evaluated), self._exact(evaluated)
        sources = {"": ideal}
        if self._device:
            sources["device_"] = {
                dt: evaluated["device", Trotter(order, dt)].values for dt in self._dts
            }
        ladder, constant = Ladder(order, ideal), self._bound_constant(order)
        for index, dt in enumerate(self._dts):
            naming = {"order": order, "dt": dt}
            rows = self._of_formula(Trotter(order, dt), naming, ladder.limit(dt), evaluated)
            rows["bound"] = constant * rows.time * dt**order
            for name, n_products in (("richardson", 2), ("multi_product", 3)):
                dts = self._dts[: index + 1][-n_products:]
                formula = ladder.multi_product(dts) if len(dts) == n_products else None
                for source, readings in sources.items():
                    error = formula and _largest(formula.of(readings) - exact)
                    rows[f"{source}{name}_error"] = np.nan if formula is None else error
                rows[f"{name}_norm"] = np.abs(formula.weights).sum() if formula else np.nan
            yield rows

    def _of_formula(
        self,
        formula: Compiler,
        naming: Mapping[str, Any],
        limit: np.ndarray,
        evaluated: Mapping[Any, Any],
    ) -> pd.DataFrame:
        """A formula's rows. `limit` is what finer circuits say that the exact readings are."""
        reservoir, feed = self.reservoir, self._feed
        values, exact = evaluated[self, formula].values, self._exact(evaluated)
        outlines = (formula.outline(reservoir, each, feed.n_channels) for each in feed.read_at)
        columns = {
            **naming,
            "time": reservoir.reading_times(feed.read_at),
            "two_qubit_gates": [outline.two_qubit_gates for outline in outlines],
            "error": _largest(values - exact),
            "rms_error": _rms(values - exact),
            "estimate": _largest(values - limit),
            "stderr": _largest(evaluated[self, formula].stderr),
            "circuits": formula.kind,
            "n_sites": reservoir.n_sites,
        }
        if self._device:
            compressed = evaluated["compressed"].values if "compressed" in evaluated else np.nan
            noisy, halves = evaluated["device", formula].values, np.full(reservoir.n_read, 0.5)
            at_random = sum(p.evaluate(halves) for p in self.observables.by_basis(False).values())
            lost, whole = (np.sum((each - exact) ** 2) for each in (noisy, at_random))
            columns |= {
                "device_error": _largest(noisy - exact),
                "device_rms_error": _rms(noisy - exact),
                "device_stderr": _largest(evaluated["device", formula].stderr),
                "saturated": bool(lost > _SATURATED**2 * whole),
                "compressed_error": _largest(compressed - exact),
            }
        if self._classified:
            columns["accuracy"] = evaluated["accuracy", formula].score
        return pd.DataFrame(columns)

    def _bound_constant(self, order: Order) -> float:
        """The commutator bound over time·dt^order; NaN but for a closed free chain's moments."""
        reservoir = self.reservoir
        is_free = reservoir.is_chain and reservoir.traits <= {Trait.GROUND_STATE}
        if not (is_free and isinstance(self.observables, Moments)):
            return np.nan
        return commutator_bound(reservoir, order, np.abs(self._feed.signals).max(axis=(0, 1)))


def trotter_study(
    reservoir: Reservoir,
    signals: ArrayLike,
    orders: Sequence[Order] = TrotterStudy.orders,
    dts: Sequence[float] | None = None,
    device: Device | None = None,
    experiment: Experiment | None = None,
    *,
    spans: Sequence[int] = (),
    layers: int = TrotterStudy.layers,
    sizes: Sequence[int] | None = None,
    observables: ObservableChoice = DEFAULT_OBSERVABLES,
    mitigation: Mitigation = DEFAULT_MITIGATION,
) -> pd.DataFrame:
    """A row for each formula and input step, which is read at its end only.

    Errors are the largest over the signals and observables. docs/studies.md lists the columns.

    Args:
        reservoir: the model.
        signals: (n_signals, n_steps) or (n_signals, n_steps, n_channels), used as given.
        orders: of the product formulas, each 1, 2 or 4.
        dts: each must divide the hold. By default the hold over 1, 2, 4, 8 and 16.
        device: adds the errors with the noise of its best tile, under the `mitigation`.
        experiment: adds the `accuracy` of each formula, without sampling.
        spans: adds `Fitted` steps of each span.
        layers: of each fitted step.
        sizes: adds rows for these numbers of sites, on ideal gates.
        observables: what is measured, as for `Engine.run`.
        mitigation: of the device's errors, as for `EmulatorEngine`.

    Raises:
        InputError: before any work, for a formula that the reservoir does not have, or `sizes`
            for a reservoir that is not of a named family.
    """
    task = TrotterStudy(orders, dts, spans=spans, layers=layers, sizes=sizes)
    own = replace(
        Experiment.preset(task=TrotterStudy.kind),
        task=task,
        reservoir=reservoir,
        observables=plain_observables(observables),
        mitigation=mitigation,
    )
    classified = classification_of(_read_once_a_step(experiment)) if experiment else None
    study = PreparedTrotterStudy(own, None, signals, device, classified)
    return study.table(evaluate_all(study).values)


def _read_once_a_step(experiment: Experiment) -> Experiment:
    return replace(experiment, reservoir=replace(experiment.reservoir, n_nodes=1))


def _with_twice_the_layers(formula: Fitted) -> Fitted:
    return replace(formula, layers=2 * formula.layers - 1)


def _largest(differences: np.ndarray) -> np.ndarray:
    """Each reading's largest difference, over the signals and observables."""
    return np.abs(differences).max(axis=(0, 2))


def _rms(differences: np.ndarray) -> np.ndarray:
    """Each reading's rms difference, over the signals and observables."""
    return np.sqrt((differences**2).mean(axis=(0, 2)))

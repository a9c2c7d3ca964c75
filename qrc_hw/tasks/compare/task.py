"""The settings of a comparison, and the engines that it runs."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.fitted import Fitted
from qrc_hw.datasets.containers import Dataset
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.dynamics.engine import DynamicsEngine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.engines.stored import EngineName
from qrc_hw.execution.mitigation import mitigator_named
from qrc_hw.execution.plan import SIMULATED_SHOTS
from qrc_hw.execution.trace import Trace
from qrc_hw.model.feed import Feed, as_real_array, checked_signals
from qrc_hw.model.observables import Observables, observables_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count, Listed
from qrc_hw.tasks.compare.budget import SignalBudget
from qrc_hw.tasks.compare.result import RAW, WAVEFORMS_FILE, Comparison
from qrc_hw.workflow.data import Data, LoadedDataset, chosen_signal
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.presets import FAITHFUL_SHOTS
from qrc_hw.workflow.result import Cost
from qrc_hw.workflow.runner import result_on
from qrc_hw.workflow.task import LEARNING_KEYS, DeviceReadings, Evaluation, PreparedTask, Task

_USUAL_STEPS = 40
_IDEAL = "ideal "  # it starts the names of those references


class Compare(Task):
    """Run one signal through several engines, beside the exact solution.

    Attributes:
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
        if preset == "faithful":
            return {"shots": FAITHFUL_SHOTS, "task.engines": ["emulator"], "task.steps": 16}
        return {"shots": SIMULATED_SHOTS}

    def engine_names(self) -> Sequence[str]:
        return self.engines

    def files(self) -> list[str]:
        has_pulses = DynamicsEngine.name in self.engines
        return [*super().files(), *([WAVEFORMS_FILE] if has_pulses else [])]

    def on_the_emulator(self) -> Self:
        return replace(self, engines=["emulator"])

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedCompare":
        signal = chosen_signal(data, self.signal, self.steps, _USUAL_STEPS)
        return PreparedCompare(experiment, data, signal)


class PreparedCompare(PreparedTask):
    """One signal, whose occupations are read at every node.

    Args:
        engines: those to run, in place of the ones that the task names.
    """

    open_shots = FAITHFUL_SHOTS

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
        if engines and (raw := _unmitigated(engines[0], self.reservoir)):
            references[RAW] = raw
        for each in engines:
            if circuits := each.circuits_for(self.reservoir):
                references[self._ideal_of(each)] = EmulatorEngine(circuits, None, 0)
        for name, each in (references | {"exact": ExactEngine()}).items():
            found[name] = Evaluation(self, each, is_reference=bool(engines))
        return found

    def evaluate(self, engine: Engine) -> tuple[Engine, Trace]:
        return engine, engine.run(self.reservoir, self._feed.signals, observables="occupations")

    def result(self, evaluated: Mapping[str, tuple[Engine, Trace]]) -> Comparison:
        traces = {name: trace for name, (_, trace) in evaluated.items()}
        engines = {name: engine for name, (engine, _) in evaluated.items()}
        ideal = {
            name: traces[reference]
            for name, engine in engines.items()
            if not name.startswith(_IDEAL) and (reference := self._ideal_of(engine)) in traces
        }
        pulsed = [each for each in engines.values() if isinstance(each, DynamicsEngine)]
        return Comparison(
            self.reservoir,
            self._feed.signals[0],
            traces.pop("exact", None),
            {k: v for k, v in traces.items() if k != RAW and not k.startswith(_IDEAL)},
            next(iter(engines.values())),
            next(iter(pulsed), None),
            self.data.read,
            traces.get(RAW),
            ideal,
            frozenset(name for name in ideal if _is_noisy(engines[name])),
        )

    def cost_on(self, engine: Engine) -> Cost:
        """The cost of the first engine, if that rehearses a device."""
        return super().cost_on(engine) if getattr(engine, "device", None) else {}

    @property
    def takes_default_budget(self) -> bool:
        experiment, circuits = self.experiment, self.experiment.circuits
        is_open = experiment.shots == self.open_shots
        is_open |= isinstance(circuits, Fitted) and circuits.span is None
        return is_open and experiment.samples_a_device

    def with_choices_of(self, fitted: Experiment) -> Experiment:
        chosen = super().with_choices_of(fitted)
        asked, circuits = chosen.circuits, fitted.circuits
        if isinstance(asked, Fitted) and asked.span is None and isinstance(circuits, Fitted):
            chosen = replace(chosen, circuits=replace(asked, span=circuits.span))
        return replace(chosen, tiles=chosen.tiles or fitted.tiles)

    def budget(self, seconds: float) -> SignalBudget:
        return SignalBudget.of(self, self._feed, seconds)

    def require_fit_for(self, backend: str) -> None:
        """Raise InputError if nothing could stand beside its readings, not even ideal circuits."""
        with suppress(InputError):
            return self.check(ExactEngine())
        return self.check(EmulatorEngine(self.experiment.circuits, None))

    def _ideal_of(self, engine: Engine) -> str:
        """The name of the reference that runs this engine's circuits without noise and shots."""
        circuits = engine.circuits_for(self.reservoir)
        return "exact" if isinstance(circuits, Compressed) else f"{_IDEAL}{circuits}"

    def _own_engines(self) -> Sequence[Engine]:
        """The task's engines, each with its own seed, or two would draw the same shots."""
        if self._engines is not None:
            return self._engines
        experiment = self.experiment
        names = [name for name in dict.fromkeys(experiment.engine_names) if name != "exact"]
        return [experiment.engine(name, experiment.seed + 1000 * i) for i, name in enumerate(names)]


def _unmitigated(engine: Engine, reservoir: Reservoir) -> Engine | None:
    """For an engine that extrapolates, one with its device's raw readings, if those are free."""
    if not mitigator_named(getattr(engine, "applied_mitigation", "none")).extrapolates:
        return None
    if isinstance(engine, DeviceReadings):
        return engine.unmitigated()
    if not isinstance(engine, Simulator):
        return None
    # One signal runs on one tile, so it gets the best, and the shots that fit the same time.
    tiles = engine.plan(reservoir).tiles
    shots = engine.shots and max(2, engine.shots // (len(tiles) or 1))
    return replace(engine, mitigation="none", shots=shots, tiles=tiles[:1] or None)


def _is_noisy(engine: Engine) -> bool:
    return not isinstance(engine, Simulator) or engine.has_gate_noise


def compare(reservoir: Reservoir, signal: ArrayLike, engines: Sequence[Engine]) -> Comparison:
    """Run one signal through these engines and the exact one, and read every ⟨n_j⟩ at every node.

    Args:
        reservoir: the model.
        engines: those to set beside the exact one.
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

"""What a task is: its settings, what it feeds to engines, and how it scores their answers.

A task is one module, with a `Task` for its settings and a `PreparedTask` for its work. The runner
needs nothing else, and neither do experiment files, sweeps and runs on a device.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.jobs import circuit_readings
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.rewinding import error_of_length, feeds_as_run, may_rewind, rewind_length
from qrc_hw.execution.running import host_loop_refusal
from qrc_hw.execution.schedule import MAX_READINGS, Schedule, circuit_cost
from qrc_hw.execution.variants import Variants
from qrc_hw.model.feed import Feed, checked_readings, checked_signals
from qrc_hw.model.observables import Observables, observables_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.base import Settings, paths_in, to_table
from qrc_hw.workflow.result import Cost
from qrc_hw.workflow.result_folder import result_files

if TYPE_CHECKING:
    from qrc_hw.execution.ibm.settings import RunSettings
    from qrc_hw.workflow.budget import Budget
    from qrc_hw.workflow.experiment import Experiment
    from qrc_hw.workflow.result import Result
    from qrc_hw.workflow.result_folder import ResultFolder

# Groups of an experiment's settings, for `Task.ignores`.
MODEL_KEYS = frozenset({"seed", "data", "reservoir"})
LEARNING_KEYS = frozenset({"observables", "protocol", "input_scaling", "readout"})
CIRCUIT_KEYS = frozenset({"circuits", "shots", "device", "noise", "mitigation", "tiles"})
ENGINE_KEYS = CIRCUIT_KEYS | {"engine", "line", "transmons", "integrator", "ibm", "run_folder"}


class Task(Settings):
    """What an experiment does. A subclass declares its settings, its `kind` and `prepare`.

    Attributes:
        kind: its name in a file.
        ignores: the settings of an experiment that play no part in it.
        preset: the one that it starts from unless another is named.
        reads_series: whether its data is one or more series, and not a set of signals.
        is_supervised: whether it splits labelled signals into training and test signals.
        predicts_numbers: whether built-in signals are to have numbers as labels, and not classes.
        signals_per_class: its own default size for built-in signals, if it has one.
        shortened_by: the changes to its own settings that make it quicker, in words.
    """

    kind: ClassVar[str]
    ignores: ClassVar[frozenset[str]] = frozenset()
    preset: ClassVar[str] = "hardware"
    reads_series: ClassVar[bool] = False
    is_supervised: ClassVar[bool] = False
    predicts_numbers: ClassVar[bool] = False
    signals_per_class: ClassVar[int | None] = None
    shortened_by: ClassVar[Sequence[str]] = ()

    @classmethod
    def kinds(cls) -> Mapping[str, type[Self]]:
        """Every task by its kind: the built-in ones, and any subclass that has been defined."""
        import_module("qrc_hw.tasks")  # by its name, since the tasks are built on this package
        return super().kinds()

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        """What this task changes in a preset, by dotted keys.

        Args:
            preset: the preset's name.
        """
        return {}

    @classmethod
    def preset_for(cls, settings: Mapping[str, Any]) -> str:
        """The preset to start from if none is named, given those of its own settings that are.

        Args:
            settings: the task's table in an experiment file.
        """
        return cls.preset

    def channels_to_read(self) -> Sequence[str] | None:
        """For a task on series, the `channels` of `read_series`. By default it takes one."""
        return None

    @abstractmethod
    def prepare(self, experiment: "Experiment", data: Any) -> "PreparedTask":
        """The task with this experiment and its data. Raises InputError if they do not fit.

        Args:
            experiment: the one whose task this is.
            data: the experiment's data, as `PreparedTask` takes it.
        """

    @property
    def takes_engine(self) -> bool:
        """Whether it runs on any one engine, and so on a device too. A study has its own."""
        return "run_folder" not in self.ignores

    @property
    def file_stem(self) -> str:
        """The name of its result's files, without their suffixes."""
        return self.kind.removesuffix("_study")

    def files(self) -> list[str]:
        """The files of its result, as far as its settings alone tell them."""
        return result_files(self.file_stem)

    def engine_names(self) -> Sequence[str]:
        """The engines that it names in place of the experiment's, if it does."""
        return ()

    def on_the_emulator(self) -> Self:
        """A copy whose `engine_names`, if it has any, are the emulator alone."""
        return self

    def input_files(self) -> list[Path]:
        """The files that its own settings name."""
        return paths_in(to_table(self))

    def input_digests(self) -> dict[str, str]:
        """A SHA-256 of each input that its own settings name."""
        return {}


class Evaluation(NamedTuple):
    """One piece of a run: what this task feeds, on this engine.

    Attributes:
        task: what feeds the engine, and takes its answers.
        engine: what runs the feeds.
        is_reference: whether it only stands beside the result, and is left out if it cannot run.
    """

    task: "PreparedTask"
    engine: Engine
    is_reference: bool = False


class DeviceReadings(Engine):
    """An engine that answers from the bits of a run on a device.

    Attributes:
        settings: those of the run.
        rehearsal: the emulator on the same tiles. It has no device if no calibration is left.
    """

    settings: "RunSettings"
    rehearsal: Simulator

    @abstractmethod
    def unmitigated(self) -> Engine:
        """The engine that answers from the same bits without any mitigation."""

    @abstractmethod
    def cost(self, task: "PreparedTask", is_rehearsed: bool) -> Cost:
        """What the device ran for this task, and what that was billed."""


class PreparedTask(ABC):
    """A task with its experiment and its data at hand.

    A subclass implements `streams` and `result`. A simulator, a plan for a device and a device's
    saved bits all go through the same methods, so they see the same feeds.

    Args:
        experiment: the one whose task this is.
        data: its `signals` and `labels` or, for a task that `reads_series`, its list of `series`.

    Attributes:
        loaded: the data as it was loaded; None for a task that takes none.
        data: the same data as the task uses it, such as with its splits.
        n_accuracy_tests: if its main score is an accuracy, how many independent tests that has.
        open_shots: the shots of its preset that the default budget may change.
    """

    n_accuracy_tests: float | None = None
    open_shots: ClassVar[int | None] = None

    def __init__(self, experiment: "Experiment", data: Any) -> None:
        self.experiment, self.loaded, self.data = experiment, data, data

    def with_experiment(self, experiment: "Experiment") -> "PreparedTask":
        """The task of another experiment, which has the same data.

        Args:
            experiment: the other experiment.
        """
        if experiment is self.experiment:
            return self
        return experiment.task.prepare(experiment, self.loaded)

    # What it feeds, and what it makes of the answers

    @cached_property
    def observables(self) -> Observables:
        """What is measured."""
        return observables_of(self.reservoir, self.experiment.observables)

    @property
    def reservoir(self) -> Reservoir:
        """What is driven."""
        return self.experiment.reservoir

    def feed(self, signals: ArrayLike, read_at: ArrayLike | None = None) -> Feed:
        """Signals and their readings, as `Engine.run` takes them, checked for use in `streams`.

        Args:
            signals: (n_signals, n_steps) or (n_signals, n_steps, n_channels), used as given.
            read_at: indices into the readings; all of them by default.
        """
        inputs = checked_signals(signals)
        return Feed(inputs, np.unique(checked_readings(self.reservoir, inputs.shape[1], read_at)))

    def streams(self) -> Iterator[Iterable[Feed]]:
        """The feeds of each call of `Engine.stream` that `evaluate` makes."""
        return iter(())

    def check(self, engine: Engine) -> None:
        """Raise InputError, before any work, if this engine cannot run it.

        Args:
            engine: that of one of its `evaluations`.
        """
        for feed in chain.from_iterable(self.streams()):
            engine.check(self.reservoir, feed, self.observables)

    def require_response(self, engine: Engine) -> None:  # noqa: B027
        """Raise InputError if it gives a score, and no input could change that on this engine.

        Args:
            engine: that of its first evaluation.
        """

    def seconds(self, engine: Engine) -> float:
        """Roughly how long `evaluate` takes on this engine.

        Args:
            engine: that of one of its `evaluations`.
        """
        feeds = chain.from_iterable(self.streams())
        return sum(len(f) * engine.seconds(self.reservoir, f, self.observables) for f in feeds)

    def seconds_to_settle(self) -> float:
        """Roughly how long the choices take that `settled` writes out."""
        return 0.0

    def evaluate(self, engine: Engine) -> Any:
        """Do all the work that needs an engine. By default that gives a trace for each feed.

        Args:
            engine: that of one of its `evaluations`.
        """
        traces = (
            engine.stream(self.reservoir, feeds, self.observables) for feeds in self.streams()
        )
        return list(chain.from_iterable(traces))

    @abstractmethod
    def result(self, evaluated: Mapping[Any, Any]) -> "Result":
        """The result, from what `evaluate` gave for each of its `evaluations`.

        Args:
            evaluated: by the keys of the evaluations, without any reference that was left out.
        """

    def reserve(self, folder: "ResultFolder") -> None:
        """Claim the files of its result. Raises InputError, before any work, if they are taken.

        Args:
            folder: the one that the result is to be written to.
        """
        folder.reserve(self.experiment.task.files())

    # On which engines

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        """The main engine, which is this one or else the experiment's, and then its references.

        Args:
            engine: the user's, or a device's saved bits; None for the experiment's own.
        """
        main = engine or self.experiment.engine()
        beside = {
            name: Evaluation(self, each, True) for name, each in self.references(main).items()
        }
        beside.pop(main.name, None)
        return dict([(main.name, Evaluation(self, main)), *beside.items()])

    def references(self, main: Engine) -> dict[str, Engine]:
        """The engines, by name, to set beside the main one.

        Args:
            main: the engine whose result counts.
        """
        if not isinstance(main, DeviceReadings):
            return {}
        rehearsal = {"rehearsal": self.rehearsal(main.rehearsal)} if main.rehearsal.device else {}
        return rehearsal | {"exact": ExactEngine()}

    def rehearsal(self, emulator: Simulator) -> Engine:
        """The engine that says what to expect of a device, given the emulator on its tiles.

        Args:
            emulator: with the device's calibration and tiles.
        """
        return emulator

    def completed(self, engine: Engine) -> Engine:
        """A user's engine, with the experiment's settings for those that it leaves unset.

        Args:
            engine: the one that was handed to `qrc.run`.
        """
        return self.experiment.completed(engine)

    # On a device

    def variants(self, plan: Plan) -> Variants:
        """The variants that a device runs of each circuit: bases and a mitigation's changes.

        Args:
            plan: the circuits, shots and mitigation of the run.
        """
        return Variants.of(self.reservoir, self.observables, plan.mitigation, plan.shots)

    def device_feeds(self, plan: Plan) -> Iterator[Iterable[Feed]]:
        """`streams` as a device runs them: rewound, and each feed once for every variant.

        Args:
            plan: the circuits, shots and mitigation of the run.
        """
        variants = self.variants(plan)
        return (variants.feeds(feeds_as_run(plan.reservoir, each, True)) for each in self.streams())

    def count_circuits(self, plan: Plan) -> int:
        """How many circuits a device would run for it. None of them is kept.

        Args:
            plan: the circuits, shots and mitigation of the run.
        """
        feeds = chain.from_iterable(map(self.variants(plan).feeds, self.streams()))
        return sum(
            len(feed) * len(circuit_readings(feed, plan.reservoir).read_at) for feed in feeds
        )

    def settled(self) -> "Experiment":
        """The experiment, with the choices that it makes from its data written out."""
        return self.experiment

    def for_device(self) -> "Experiment":
        """The experiment with all the settings that a device is to run."""
        return self.settled()

    def require_fit_for(self, backend: str) -> None:
        """Raise InputError, or warn, if this backend's readings would be of no use.

        Args:
            backend: its name, such as "ibm_kingston".
        """
        experiment = self.experiment
        device = Device.load() if experiment.reservoir.circuit else None  # only its noise counts
        self.require_response(EmulatorEngine(experiment.circuits, device=device))

    def stored_in(self, folder: Path) -> "Experiment":
        """The experiment for a run folder to keep, after copying there any file that it needs.

        Args:
            folder: the run folder.
        """
        return self.settled()

    def is_stored_as(self, task: Task) -> bool:
        """Whether this task of a run folder is its own.

        Args:
            task: that of the experiment which the folder keeps.
        """
        return task == self.settled().task

    @property
    def takes_default_budget(self) -> bool:
        """Whether it leaves open how much it measures, so that it is fitted to a QPU minute."""
        return False

    def with_choices_of(self, fitted: "Experiment") -> "Experiment":
        """Its experiment, with what a budget has chosen for this one.

        Args:
            fitted: the experiment that the budget gave.
        """
        return replace(self.experiment, protocol=fitted.protocol, shots=fitted.shots)

    def budget(self, seconds: float) -> "Budget":
        """What fits it to this much QPU time. Raises InputError if nothing can.

        Args:
            seconds: the most QPU time that it may ask for.
        """
        raise InputError(f"the task {self.experiment.task.kind} cannot be fitted to a QPU budget")

    def cost_on(self, engine: Engine) -> Cost:
        """What a device would run in place of this engine; empty unless it simulates circuits.

        Args:
            engine: the main one.
        """
        if not isinstance(engine, Simulator):
            return {}
        cost = self.cost(self.device_plan(engine))
        if engine.models_shots(self.reservoir, self._deepest_feed(), self.observables):
            cost["propagated"] = True
        return cost

    def device_plan(self, engine: Simulator) -> Plan:
        """This simulator's plan, with any fractional gates, which it does not rehearse.

        Args:
            engine: the simulator that rehearses it.
        """
        plan = engine.plan(self.experiment.reservoir)
        if self.experiment.ibm.fractional_gates and plan.device:
            return replace(plan, fractional=True).on(plan.device, engine.tiles)
        return plan

    def cost(self, plan: Plan) -> Cost:
        """Its circuits under this plan and, if that has a device, the tiles and the QPU time.

        Args:
            plan: the circuits, shots and tiles of the run.
        """
        n_circuits = self.count_circuits(plan)
        reservoir = plan.reservoir
        if plan.device and n_circuits <= MAX_READINGS and not reservoir.feedback:
            return Schedule(plan, self.device_feeds(plan)).cost() | self.rewinding(True)
        longest = self._deepest_feed()
        deepest = plan.deepest(_deepest(feeds_as_run(reservoir, [longest], bool(plan.device))))
        cost = circuit_cost(plan, n_circuits, len(self.variants(plan).parts), deepest)
        if plan.device and reservoir.feedback:
            cost["no_device"] = str(host_loop_refusal("feedback", longest.signals.shape[1]))
        return cost | self.rewinding(bool(plan.device))

    def rewinding(self, on_a_device: bool) -> Cost:
        """From how far back its readings restart, and the error of that; empty if they do not.

        Args:
            on_a_device: whether it runs on a device or its rehearsal.
        """
        if not may_rewind(self.reservoir):
            return {}
        longest = self._deepest_feed()
        if (length := rewind_length(self.reservoir, longest, on_a_device)) is None:
            return {}
        error = error_of_length(self.reservoir, longest.n_channels, length)
        return {"rewind": length, "rewind_error": error}

    def require_open_loop(self) -> None:
        """Raise InputError, with its cost, if a device would have to wait for feedback."""
        if self.reservoir.feedback:
            raise host_loop_refusal("feedback", self._deepest_feed().signals.shape[1])

    def _deepest_feed(self) -> Feed:
        return _deepest(chain.from_iterable(self.streams()))


def _deepest(feeds: Iterable[Feed]) -> Feed:
    return max(feeds, key=lambda feed: feed.read_at[-1])

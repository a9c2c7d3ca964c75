"""An experiment: every setting of a run, as one value."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, fields, replace
from functools import cached_property, reduce
from itertools import product
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.verbatim import Verbatim
from qrc_hw.datasets.containers import Dataset, Series
from qrc_hw.devices.device import DEFAULT_DEVICE, Device, Noise, profile_digest
from qrc_hw.devices.tiling import TileChoice
from qrc_hw.errors import MOST_VALUES, InputError, check_choice, check_integer
from qrc_hw.execution.engines.base import Engine, KnowsUnset, require_engine
from qrc_hw.execution.engines.dynamics.engine import IntegratorName
from qrc_hw.execution.engines.stored import ENGINES, EngineName
from qrc_hw.execution.estimation import measured_parts
from qrc_hw.execution.ibm.settings import IBMOptions
from qrc_hw.execution.mitigation import Mitigation
from qrc_hw.execution.plan import Shots, needs_trotter
from qrc_hw.learning.protocols.cuts import Protocol
from qrc_hw.learning.protocols.scales import Scales
from qrc_hw.learning.protocols.windows import TIME_SCALE_SETTINGS, Continuous, Windows
from qrc_hw.learning.readouts import DEFAULT_READOUT, Readout
from qrc_hw.learning.signals import DEFAULT_SCALING, InputScaling
from qrc_hw.model.hamiltonians import GraphName, Ising
from qrc_hw.model.observables import ObservablesSetting, observables_of
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.reservoir_table import ReservoirSetting
from qrc_hw.model.traits import Trait
from qrc_hw.model.transmons import Transmons
from qrc_hw.settings.base import Settings, SettingsTable, Typed, nested, paths_in, to_table, updated
from qrc_hw.settings.types import NONE, NOT_STORED, Count, Listed, Natural, OptionalPath
from qrc_hw.storage.documents import write_atomically
from qrc_hw.workflow.data import Data, LoadedData, LoadedDataset, LoadedSeries
from qrc_hw.workflow.experiment_file import (
    read_toml,
    relative_to,
    seen_from_here,
    toml_text,
    with_included_files_in,
)
from qrc_hw.workflow.presets import HARDWARE_CIRCUITS, HARDWARE_RESERVOIR, PRESET_CHANGES
from qrc_hw.workflow.task import Task

_USUAL_TASK = "classify"
MOST_RUNS = 100_000


class SweepGrid(Settings):
    """Every combination of some settings' values, each with several seeds.

    Attributes:
        over: the values of each setting, by its dotted key.
        seeds: how many, counting up from the experiment's own.
    """

    over: Mapping[str, Annotated[Listed[Any], Field(min_length=1, max_length=MOST_VALUES)]] = field(
        default_factory=dict
    )
    seeds: Count = 5

    def __post_init__(self) -> None:
        for key in self.over:
            if key.partition(".")[0] in ("seed", "sweep", "run_folder") or key == "task.kind":
                raise InputError(f"{key} cannot be swept; for several seeds, give `seeds`")
        n_runs = self.seeds * math.prod(len(values) for values in self.over.values())
        check_integer("the number of runs in a sweep", n_runs, 1, MOST_RUNS)

    def points(self) -> Iterator[dict[str, Any]]:
        """The combinations, with the last setting changing fastest."""
        for values in product(*self.over.values()):
            yield dict(zip(self.over, values, strict=True))


def _name_or_path(device: Device | str | Path | None) -> Device | str | Path | None:
    if not isinstance(device, str):
        return device
    if device == NONE:
        return None
    return device if re.fullmatch(r"[\w-]+", device) else Path(device)


class Experiment(Settings, kw_only=True):
    """Everything that decides a result. `qrc.run` runs it, and `save` and `load` keep it as TOML.

    The defaults are the `hardware` preset. Change it with `changed`, or with `dataclasses.replace`.

    Attributes:
        task: what to do, such as `qrc.tasks.Forecast(ahead=5)`.
        seed: of the built-in data, the splits, the shuffle and the shots.
        engine_name: "emulator", "aer", "dynamics" or "exact". In a file, its key is `engine`.
        shots: for each reading; None for the probabilities themselves.
        mitigation: "readout", "postselect", "auto", "zne" or "none", as for `EmulatorEngine`.
        tiles: at most this many tiles, or the tiles as lists of qubits; None for all good ones.
        reservoir: the model that is driven.
        circuits: the compiler of its step, such as `Trotter()`.
        device: a `Device`, a snapshot's name or a calibration file; None for ideal gates.
        noise: "realistic" rehearses on `device.realistic(seed=seed)`, and "calibrated" on the
            published numbers.
        observables: what is measured, as for `Engine.run`.
        input_scaling: how signals are brought to the input's range, as for `ReservoirFeatures`.
        protocol: how signals are fed and pooled: `Windows`, `Scales` or `Continuous`.
        readout: "cv" for cross-validated ridge on standardised features, "signed" for the same
            with a penalty that may be negative, or "paper".
        run_folder: take the readings from the bits that this run on a device has saved.
        data: what to read or generate.
        line: the control line of the pulse-level engine.
        transmons: that engine's sites; None for two-level qubits.
        integrator: how that engine solves its equation, as for `DynamicsEngine`.
        ibm: what IBM does to the circuits.
        sweep: the settings to vary, and the number of seeds.
        python: the pulse-level engine's interpreter. No file holds it, so none can start a program.

    Raises:
        InputError: for a setting that is out of range.
    """

    task: Task = field(default_factory=lambda: Task.kinds()[_USUAL_TASK]())
    seed: Natural = 0
    engine_name: Annotated[EngineName, Field(serialization_alias="engine")] = "emulator"
    shots: Shots | None = 70
    device: Annotated[Device | str | Path | None, AfterValidator(_name_or_path)] = DEFAULT_DEVICE
    noise: Noise = "realistic"
    mitigation: Mitigation = "readout"  # with so few shots, post-selection costs more than it gains
    tiles: TileChoice = None
    observables: ObservablesSetting = "pairs"
    input_scaling: InputScaling = DEFAULT_SCALING
    readout: Readout = DEFAULT_READOUT
    run_folder: OptionalPath = None
    data: Data = Data()
    reservoir: ReservoirSetting = HARDWARE_RESERVOIR
    protocol: Protocol = Windows(stride=None)
    circuits: Compiler = HARDWARE_CIRCUITS
    line: ControlLine = ControlLine()
    transmons: Transmons | None = None
    integrator: IntegratorName = "auto"
    ibm: IBMOptions = IBMOptions()
    sweep: SweepGrid | None = None
    python: Annotated[str | Path | None, NOT_STORED] = None

    def __post_init__(self) -> None:
        # A circuit of the user's own has one compiler, which suits nothing else.
        if self.reservoir.circuit:
            object.__setattr__(self, "circuits", Verbatim())
        elif isinstance(self.circuits, Verbatim):
            object.__setattr__(self, "circuits", HARDWARE_CIRCUITS)

    @classmethod
    def preset(cls, name: str | None = None, task: str = _USUAL_TASK) -> Self:
        """The settings that the command for this task starts from.

        Args:
            name: "hardware", "faithful", "multiscale", "streaming", "free_running",
                "compressed" or "paper"; by default the task's own.
            task: a task's kind, such as "forecast".
        """
        check_choice("task.kind", task, Task.kinds())
        kind = Task.kinds()[task]
        name = kind.preset if name is None else name
        check_choice("preset", name, PRESET_CHANGES)
        return cls(task=kind(), **PRESET_CHANGES[name]).changed(kind.defaults(name))

    @classmethod
    def start_for(cls, task: str, settings: Mapping[str, Any]) -> Self:
        """The preset that these settings, as nested tables, change if they name none.

        It is the task's own, except that signals from a file are learned at every time scale,
        unless the settings say something of that.

        Args:
            task: a task's kind, such as "forecast".
            settings: the changes that are to follow, as an experiment file has them.
        """
        start = cls.preset(None, task)
        start = cls.preset(start.task.preset_for(_part_of(settings, "task")), task)
        data, protocol = (_part_of(settings, name) for name in ("data", "protocol"))
        source = data.get("source", start.data.source)
        is_file = isinstance(source, str | Path) and not Data(source).is_built_in
        sets_time_scale = not protocol.keys().isdisjoint(TIME_SCALE_SETTINGS)
        kind = protocol.get("kind", Scales.kind if is_file and not sets_time_scale else None)
        is_multiscale = start.task.is_supervised and kind == Scales.kind
        return cls.preset("multiscale", task) if is_multiscale else start

    @classmethod
    def of(
        cls,
        data: Dataset | Series,
        setup: Self,
        test: Dataset | None = None,
        seed: int | None = None,
    ) -> Self:
        """The experiment `setup`, such as a preset, on signals or a series in memory.

        Signals are scored on `test`, or else on ten stratified 70/30 splits. The experiment cannot
        be saved, since no file holds its data.

        Args:
            data: the signals or the series.
            setup: the experiment that gives every other setting.
            test: the signals to score on.
            seed: in place of the setup's.

        Raises:
            InputError: if `data` and `test` share a group, or differ in their channels or their
                time step.
        """
        if isinstance(data, Series) and test is not None:
            raise InputError("a series is scored on its own later part, so it takes no `test`")
        loaded = LoadedSeries([data]) if isinstance(data, Series) else LoadedDataset.of(data, test)
        in_memory = Data((), in_memory=loaded)
        return replace(setup, data=in_memory, seed=setup.seed if seed is None else seed)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a TOML file. What it leaves out comes from the `preset` that it names.

        Without one it starts from its task's own, or from "multiscale" to learn from a file's
        signals at no given time scale.

        Args:
            path: the file. The paths in it are relative to its folder.

        Raises:
            InputError: naming the file and the setting, and for a mistyped key the nearest one.
        """
        path = Path(path)
        settings = with_included_files_in(path.parent, read_toml(path).settings)
        try:
            task, preset = settings.get("task"), settings.pop("preset", None)
            kind = task.get("kind", _USUAL_TASK) if isinstance(task, dict) else _USUAL_TASK
            start = cls.start_for(kind, settings) if preset is None else cls.preset(preset, kind)
            experiment = start._updated(settings)
            before, after = to_table(start), to_table(experiment)
            experiment._require_known_to_task(key for key in settings if before[key] != after[key])
            return experiment.with_grid(experiment.sweep).found_in(path.parent)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def save(self, path: str | Path) -> None:
        """Write it as TOML, in place of any file at this path.

        Args:
            path: the file to write.

        Raises:
            InputError: if its data is only in memory.
        """
        path = Path(path)
        write_atomically(path, toml_text(self.settings_in(path.parent)).encode())

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other settings.

        Args:
            changes: the new values by their dotted keys, such as `{"reservoir.delta": 3}`.

        Raises:
            InputError: for a value that does not fit, or an unknown key. It names the nearest key.
        """
        return self._updated(nested(changes))

    def engine(self, name: str | None = None, seed: int | None = None) -> Engine:
        """An engine with this experiment's settings.

        Args:
            name: "emulator", "aer", "dynamics" or "exact"; by default the experiment's.
            seed: of its shots; by default the experiment's.

        Raises:
            InputError: for an unknown name, or a device that cannot be loaded.
        """
        name = self.engine_name if name is None else name
        check_choice("engine", name, ENGINES)
        settings = self._engine_settings(_settings_of(name))
        if "seed" in settings and seed is not None:
            settings["seed"] = seed
        return ENGINES[name](**settings)

    def completed(self, engine: Engine) -> Engine:
        """This engine, with the experiment's settings for those that it leaves unset.

        Args:
            engine: any engine. It is not changed.

        Raises:
            InputError: if it may be billed for other circuits than the experiment's.
        """
        require_engine(engine)
        if not isinstance(engine, KnowsUnset):
            return engine
        engine = engine.completed(self._engine_settings(engine.unset))
        circuits = engine.circuits_for(self.reservoir)
        if engine.may_be_billed and circuits != self.circuits:
            raise InputError(
                f"the experiment has the circuits {self.circuits}, and the {engine.name} engine "
                f"would pay for {circuits}, which give other features. Leave `circuits` out of the "
                "engine, or change them in the experiment"
            )
        return engine

    @property
    def engine_names(self) -> Sequence[str]:
        """The engines that it runs on. Only a comparison can have several."""
        return self.task.engine_names() or [self.engine_name]

    @cached_property
    def bases(self) -> list[str]:
        """The bases that its observables are measured in, each with its own circuits."""
        if "observables" in self.task.ignores or isinstance(self.observables, str):
            return [Z_BASIS]
        observables = observables_of(self.reservoir, self.observables)
        return list(measured_parts(self.reservoir, observables))

    @cached_property
    def loaded_device(self) -> Device | None:
        """`device` as a `Device`. It is loaded on first use, since that takes seconds."""
        if isinstance(self.device, str | Path):
            return Device.load(self.device)
        return self.device

    @cached_property
    def rehearsed_device(self) -> Device | None:
        """The device with the experiment's `noise`, unless it has that kind already."""
        device = self.loaded_device
        if device is None or device.noise == self.noise:
            return device
        return (
            device.realistic(seed=self.seed) if self.noise == "realistic" else device.as_published()
        )

    def load_data(self) -> LoadedData | None:
        """Generate or read the data, anew on every call; None for a task that takes none.

        Raises:
            InputError: for a faulty or ambiguous file, or a setting that does not apply to it.
        """
        task = self.task
        if not self.uses("data"):
            return None
        if task.reads_series:
            return self.data.load_series(self.seed, task.channels_to_read())
        if self.data.test is not None and "protocol" in task.ignores:
            raise InputError(f"`data.test` does not apply to the task {task.kind}")
        return self.data.load_signals(self.seed, task.signals_per_class, task.predicts_numbers)

    def with_grid(self, grid: SweepGrid | None) -> Self:
        """A copy that sweeps over this grid, whose values are checked and given their types.

        Args:
            grid: the values and seeds to sweep over; None for no sweep.
        """
        if grid is None:
            return replace(self, sweep=None)
        firsts = {key: values[0] for key, values in grid.over.items()}

        def typed(key: str, value: Any) -> Any:
            table = to_table(self.changed(firsts | {key: value}), NONE)
            return reduce(getitem, key.split("."), table)

        over = {key: [typed(key, value) for value in values] for key, values in grid.over.items()}
        return replace(self, sweep=replace(grid, over=over))

    def settings_in(self, folder: Path) -> SettingsTable:
        """The settings that its task uses, as a file in this folder holds them.

        Args:
            folder: the one that relative paths are to start from.
        """
        if not self.data.sources:
            raise InputError(
                "this experiment's data is only in memory, so no file could repeat it; name the "
                'data instead, as in experiment.changed({"data.source": "signals.npz"})'
            )
        return relative_to(folder, self._table())

    def found_in(self, folder: Path) -> Self:
        """A copy whose relative paths, which start from this folder, start from the current one.

        Args:
            folder: that of the file which the settings came from.
        """
        with_files = {key: part for key, part in self._table().items() if paths_in(part)}
        return updated(self, seen_from_here(folder, with_files))

    def input_files(self) -> list[Path]:
        """The files and folders that it reads, which no result may replace."""
        table = self._table()
        table.pop("run_folder", None)  # its reports are kept inside it
        named = [Path(self.device)] if isinstance(self.device, str) else []  # may be a file too
        del table["task"]
        return [*paths_in(table), *named, *self.task.input_files()]

    def digests(self, data: LoadedData | None) -> dict[str, str]:
        """A SHA-256 of each input that it uses: this data of its, the device and a saved model.

        Args:
            data: what `load_data` gave.
        """
        found = {} if data is None else {"data": data.digest()}
        if self.uses("device") and self.run_folder is None and self.loaded_device:
            found["device"] = profile_digest(self.loaded_device)
        return found | self.task.input_digests()

    @property
    def samples_a_device(self) -> bool:
        """Whether it has shots still to take on a device or its rehearsal, as a budget needs."""
        is_sampled = self.uses("device") and None not in (self.device, self.shots)
        return is_sampled and self.run_folder is None

    def what_shortens(self, *first: str) -> str:
        """A sentence that lists the changes that make it quicker, after the caller's own.

        Args:
            *first: the caller's changes, in words.
        """
        reservoir, has_model = self.reservoir, self.uses("reservoir")
        has_protocol, is_continuous = self.uses("protocol"), isinstance(self.protocol, Continuous)
        has_device = self.uses("device") and self.device is not None
        is_open = not reservoir.traits.isdisjoint({Trait.QUBIT_JUMPS, Trait.DEPHASING})
        is_slow_engine = not {"aer", "dynamics"}.isdisjoint(self.engine_names)
        applies = {
            '`engine="emulator"`': is_slow_engine and self.transmons is None,
            "fewer `n_sites`": has_model and not reservoir.circuit,
            "`interaction=0`": has_model and reservoir.interaction,
            "`dissipation=None`": has_model and is_open,
            "`device=None`": has_device,
            "fewer `shots`": self.uses("shots") and (has_device or reservoir.reads_each_step),
            "fewer `n_windows`": has_protocol and not is_continuous,
            "a shorter `washout` or `horizon`": has_protocol and is_continuous,
            "a smaller `n_per_class`": has_protocol and self.data.is_built_in,
        }
        useful = (change for change, is_of_use in applies.items() if is_of_use)
        *changes, last = [*first, *useful, *self.task.shortened_by] or ["less data"]
        return f"To shorten it, take {', '.join(changes)}{' or ' if changes else ''}{last}."

    def uses(self, key: str) -> bool:
        """Whether the setting with this dotted key plays a part, given the task and the engine.

        Args:
            key: such as "reservoir.delta".
        """
        return not self._why_unused(key.partition(".")[0])

    def require_used(self, keys: Iterable[str]) -> None:
        """Raise InputError if one of these settings would have no effect. Turning one off may.

        Args:
            keys: the dotted keys of the settings that a user gave.
        """
        for key in keys:
            name = key.partition(".")[0]
            if (reason := self._why_unused(name)) and getattr(self, name, True) is not None:
                raise InputError(f"the setting {key} {reason}")
            if key == "reservoir.kappa" and not self.reservoir.is_driven_by_field:
                raise InputError(f'the setting {key} plays no part in the encoding "state"')

    def _engine_settings(self, names: Iterable[str]) -> dict[str, Any]:
        def setting(name: str) -> Any:
            if name in self.ibm.options:
                return self.ibm.options[name]
            return self.rehearsed_device if name == "device" else getattr(self, name)

        return {name: setting(name) for name in names}

    def _updated(self, settings: SettingsTable) -> Self:
        """A copy with this table. A model without compressed circuits does not inherit those."""
        new = updated(self, _with_patch(settings, self.reservoir.n_sites))
        asked = _part_of(settings, "circuits")
        if new.reservoir.circuit and asked and dict(asked) != to_table(Verbatim()):
            raise InputError(
                "a circuit of your own is run as it was written, so leave out `circuits`"
            )
        inherits = "circuits" not in settings and isinstance(self.circuits, Compressed)
        if inherits and needs_trotter(new.reservoir) and "circuits" not in new.task.ignores:
            return replace(new, circuits=HARDWARE_CIRCUITS)
        return new

    def _require_known_to_task(self, names: Iterable[str]) -> None:
        self.require_used(name for name in names if name in self.task.ignores)

    def _why_unused(self, name: str) -> str:
        if name in self.task.ignores:
            return f"plays no part in the task {self.task.kind}"
        if name == "noise" and self.device is None:
            return "has no effect without a device"
        # A task without a choice of engine runs circuits. Noise and IBM's options go with
        # the device.
        chosen = ["emulator"] if "line" in self.task.ignores else self.engine_names
        needed = "device" if name in ("ibm", "noise") else name
        owners = [engine for engine in ENGINES if needed in _settings_of(engine)]
        if name == "seed" or not owners or not set(owners).isdisjoint(chosen):
            return ""
        return (
            f"has no effect on the {' or '.join(chosen)} engine; it needs the "
            f"{' or '.join(owners)} engine"
        )

    def _table(self) -> SettingsTable:
        table = to_table(self, NONE)
        unset = [key for key in ("run_folder", "sweep") if getattr(self, key) is None]
        return {k: v for k, v in table.items() if k not in self.task.ignores and k not in unset}


def _with_patch(settings: SettingsTable, n_sites: int) -> SettingsTable:
    """The table, with the bonds of a device's patch in place of a `graph` that is that device."""
    reservoir = _part_of(settings, "reservoir")
    graph = reservoir.get("graph")
    graph = graph.parsed() if isinstance(graph, Typed) else graph
    if not isinstance(graph, str | Device) or graph in get_args(GraphName):
        return settings
    try:
        device = graph if isinstance(graph, Device) else Device.load(graph)
    except InputError as error:
        raise InputError(
            f"`graph` must be chain, ring, complete, bonds or a device: {error}"
        ) from error
    family = updated(Ising(), {"n_sites": reservoir.get("n_sites", n_sites)})
    return settings | {"reservoir": {**reservoir, "graph": device.patch(family.n_sites)}}


def _part_of(settings: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    part = settings.get(name)
    return part if isinstance(part, Mapping) else {}


def _settings_of(engine: str) -> list[str]:
    """The settings of an experiment that this engine gets: those it has a field for."""
    ours = {each.name for each in (*fields(Experiment), *fields(IBMOptions))}
    return [each.name for each in fields(ENGINES[engine]) if each.name in ours]

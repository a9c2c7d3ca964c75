"""An experiment: every setting of a run, as one value."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.datasets.dataset import Dataset
from qrc_hw.devices.device import DEFAULT_DEVICE, Device, Noise, profile_digest
from qrc_hw.devices.tiling import TileChoice
from qrc_hw.errors import InputError, check_choice
from qrc_hw.execution.engines.base import Engine, KnowsUnset, require_engine
from qrc_hw.execution.engines.stored import ENGINES, EngineName
from qrc_hw.execution.estimation import measured_parts
from qrc_hw.execution.ibm.settings import IBMOptions
from qrc_hw.execution.mitigation import Mitigation
from qrc_hw.execution.plan import Shots, needs_trotter
from qrc_hw.learning.cuts import Protocol
from qrc_hw.learning.protocols import TIME_SCALE_SETTINGS, Windows
from qrc_hw.learning.readouts import DEFAULT_READOUT, Readout
from qrc_hw.learning.saved_model import model_file
from qrc_hw.learning.scales import Scales
from qrc_hw.learning.scaling import DEFAULT_SCALING, InputScaling
from qrc_hw.model.bases import Z_BASIS
from qrc_hw.model.observable_choice import ObservablesSetting, observables_of
from qrc_hw.model.pulse import ControlLine
from qrc_hw.model.reservoir_setting import ReservoirSetting
from qrc_hw.settings.base import Settings, SettingsTable, nested, paths_in, to_table, updated
from qrc_hw.settings.types import NONE, NOT_STORED, Natural, OptionalPath
from qrc_hw.storage.documents import digest, write_atomically
from qrc_hw.storage.files import read_text
from qrc_hw.workflow.data import Data, Kept
from qrc_hw.workflow.grid import Grid
from qrc_hw.workflow.loaded import LoadedData, SeriesSet, SignalSet
from qrc_hw.workflow.presets import HARDWARE_CIRCUITS, HARDWARE_RESERVOIR, PRESET_CHANGES
from qrc_hw.workflow.tasks import TASKS, Classify, Compare, Predict, Regress, Supervised, Task
from qrc_hw.workflow.toml_files import read_toml, relative_to, seen_from_here, toml_text


def _name_or_path(device: Device | str | Path | None) -> Device | str | Path | None:
    if not isinstance(device, str):
        return device
    if device == NONE:
        return None
    return device if re.fullmatch(r"[\w-]+", device) else Path(device)


class Experiment(Settings, kw_only=True):
    """Everything that decides a result. `qrc.run` runs it, and `save` and `load` keep it as TOML.

    The defaults are the `hardware` preset. Change it with `changed`, or with `dataclasses.replace`.

    Args:
        task: what to do, such as `qrc.tasks.Forecast(ahead=5)`.
        seed: of the built-in data, the splits, the shuffle and the shots.
        engine_name: "emulator", "aer", "dynamics" or "exact". In a file, its key is `engine`.
        shots, mitigation, tiles, circuits: as for `EmulatorEngine`.
        device: a `Device`, a snapshot's name or a calibration file; None for ideal gates.
        noise: "realistic" rehearses on `device.realistic(seed=seed)`, and "calibrated" on the
            published numbers.
        observables: as for `Engine.run`.
        input_scaling, protocol: as for `ReservoirFeatures`.
        readout: "cv" for cross-validated ridge on standardised features, "signed" for the same
            with a penalty that may be negative, or "paper".
        run_folder: take the readings from the bits that this run on a device has saved.
        data: what to read or generate.
        line: the control line of the pulse-level engine.
        ibm: what IBM does to the circuits.
        sweep: the settings to vary, and the number of seeds.
        python: the pulse-level engine's interpreter. No file holds it, so none can start a program.

    Raises:
        InputError: for a setting that is out of range.
    """

    task: Task = Classify()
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
    ibm: IBMOptions = IBMOptions()
    sweep: Grid | None = None
    python: Annotated[str | Path | None, NOT_STORED] = None

    @classmethod
    def preset(cls, name: str | None = None, task: str = Classify.kind) -> Self:
        """The settings that the command for this task starts from.

        Args:
            name: "hardware", "multiscale", "streaming", "compressed" or "paper"; by default the
                task's own.
            task: a task's kind, such as "forecast".
        """
        check_choice("task.kind", task, TASKS)
        kind = TASKS[task]
        name = kind.preset if name is None else name
        check_choice("preset", name, PRESET_CHANGES)
        return cls(task=kind(), **PRESET_CHANGES[name]).changed(kind.defaults(name))

    @classmethod
    def start_for(cls, task: str, settings: Mapping[str, Any]) -> Self:
        """The preset that these settings, as nested tables, change if they name none.

        It is the task's own, except that signals from a file are learned at every time scale,
        unless the settings say something of that.
        """
        start = cls.preset(None, task)
        data, protocol = (_part_of(settings, name) for name in ("data", "protocol"))
        source = data.get("source", start.data.source)
        is_file = isinstance(source, str | Path) and not Data(source).is_built_in
        sets_time_scale = not protocol.keys().isdisjoint(TIME_SCALE_SETTINGS)
        kind = protocol.get("kind", Scales.kind if is_file and not sets_time_scale else None)
        is_multiscale = isinstance(start.task, Supervised) and kind == Scales.kind
        return cls.preset("multiscale", task) if is_multiscale else start

    @classmethod
    def of(
        cls, data: Dataset, setup: Self, test: Dataset | None = None, seed: int | None = None
    ) -> Self:
        """The experiment `setup`, such as a preset, on signals that are in memory.

        It is scored on `test`, or else on ten stratified 70/30 splits. It cannot be saved, since no
        file holds its data.

        Raises:
            InputError: if `data` and `test` share a group, or differ in their channels or their
                time step.
        """
        without_source = replace(setup, data=Data(()), seed=setup.seed if seed is None else seed)
        return without_source.with_data(SignalSet.of(data, test))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a TOML file. What it leaves out comes from its `preset`, or else `start_for`.

        Raises:
            InputError: naming the file and the setting, and for a mistyped key the nearest one.
        """
        path = Path(path)
        settings = dict(read_toml(path).settings)
        try:
            task, preset = settings.get("task"), settings.pop("preset", None)
            kind = task.get("kind", Classify.kind) if isinstance(task, dict) else Classify.kind
            start = cls.start_for(kind, settings) if preset is None else cls.preset(preset, kind)
            experiment = start._updated(settings)
            before, after = to_table(start), to_table(experiment)
            experiment._require_known_to_task(key for key in settings if before[key] != after[key])
            return experiment.with_grid(experiment.sweep).found_in(path.parent)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def save(self, path: str | Path) -> None:
        """Write it as TOML, in place of any file at this path.

        Raises:
            InputError: if its data is only in memory.
        """
        path = Path(path)
        write_atomically(path, toml_text(self.settings_in(path.parent)).encode())

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these settings, given by their dotted keys: `{"reservoir.delta": 3}`.

        Raises:
            InputError: for a value that does not fit, or an unknown key. It names the nearest key.
        """
        return self._updated(nested(changes))

    def engine(self, name: str | None = None, seed: int | None = None) -> Engine:
        """An engine with this experiment's settings. `name` and `seed` default to its own.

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

        Raises:
            InputError: if it may be billed for other circuits than the experiment's.
        """
        require_engine(engine)
        if not isinstance(engine, KnowsUnset):
            return engine
        own = engine.unset - self.ibm.options.keys()
        engine = engine.completed(self.ibm.options | self._engine_settings(own))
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
        return self.task.engines if isinstance(self.task, Compare) else [self.engine_name]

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

    def load_data(self) -> LoadedData:
        """Generate or read the data, unless it is in memory.

        Raises:
            InputError: for a faulty or ambiguous file, or a setting that does not apply to it.
        """
        return self.load_series() if self.task.reads_series else self.load_signals()

    def load_series(self) -> SeriesSet:
        """`load_data`, for a task that takes series."""
        kept = self._kept_data()
        return kept if isinstance(kept, SeriesSet) else self.data.load_series(self.seed)

    def load_signals(self) -> SignalSet:
        """`load_data`, for a task that takes a set of signals."""
        if self.data.test is not None and "protocol" in self.task.ignores:
            raise InputError(f"data.test (--test) does not apply to the task {self.task.kind}")
        if isinstance(kept := self._kept_data(), SignalSet):
            return kept
        wants_numbers = isinstance(self.task, Regress)
        return self.data.load_signals(self.seed, self.task.signals_per_class, wants_numbers)

    def with_data(self, loaded: LoadedData | None = None) -> Self:
        """A copy that keeps its data in memory, until a setting that decides the data changes."""
        kept = Kept(self.load_data() if loaded is None else loaded, self._data_settings())
        return replace(self, data=replace(self.data, kept=kept))

    def with_grid(self, grid: Grid | None) -> Self:
        """A copy that sweeps over this grid, whose values are checked and given their types."""
        if grid is None:
            return replace(self, sweep=None)
        firsts = {key: values[0] for key, values in grid.over.items()}

        def typed(key: str, value: Any) -> Any:
            table = to_table(self.changed(firsts | {key: value}), NONE)
            return reduce(getitem, key.split("."), table)

        over = {key: [typed(key, value) for value in values] for key, values in grid.over.items()}
        return replace(self, sweep=replace(grid, over=over))

    def settings_in(self, folder: Path) -> SettingsTable:
        """The settings that its task uses, as a file in this folder holds them."""
        if not self.data.sources:
            raise InputError(
                "this experiment's data is only in memory, so no file could repeat it; name the "
                'data instead, as in experiment.changed({"data.source": "signals.npz"})'
            )
        return relative_to(folder, self._table())

    def found_in(self, folder: Path) -> Self:
        """A copy whose relative paths, which start from this folder, start from the current one."""
        with_files = {key: part for key, part in self._table().items() if paths_in(part)}
        return updated(self, seen_from_here(folder, with_files))

    def input_files(self) -> list[Path]:
        """The files and folders that it reads, which no result may replace."""
        table = self._table()
        table.pop("run_folder", None)  # its reports are kept inside it
        named = [Path(self.device)] if isinstance(self.device, str) else []  # may be a file too
        paths = [*paths_in(table), *named]
        if isinstance(self.task, Predict):  # of a model's folder, only that file is read
            paths.remove(Path(self.task.model))
            paths.append(model_file(Path(self.task.model)))
        return paths

    def digests(self) -> dict[str, str]:
        """A SHA-256 of each input that it uses: the data, the device and a saved model."""
        found = {}
        if self.uses("data"):
            found["data"] = self.load_data().digest()
        if self.uses("device") and self.run_folder is None and self.loaded_device:
            found["device"] = profile_digest(self.loaded_device)
        if isinstance(self.task, Predict):
            found["model"] = digest(read_text(model_file(Path(self.task.model))))
        return found

    def uses(self, key: str) -> bool:
        """Whether the setting with this dotted key plays a part, given the task and the engine."""
        return not self._why_unused(key.partition(".")[0])

    def require_used(self, keys: Iterable[str]) -> None:
        """Raise InputError if one of these settings would have no effect. Turning one off may."""
        for key in keys:
            name = key.partition(".")[0]
            if (reason := self._why_unused(name)) and getattr(self, name, True) is not None:
                raise InputError(f"the setting {key} {reason}")

    def _engine_settings(self, names: Iterable[str]) -> dict[str, Any]:
        return {n: self.rehearsed_device if n == "device" else getattr(self, n) for n in names}

    def _data_settings(self) -> tuple[Any, ...]:
        """All that decides its data."""
        source, task = replace(self.data, kept=None), self.task
        if not source.is_built_in:
            return (source,)
        return source, self.seed, task.signals_per_class, isinstance(task, Regress)

    def _kept_data(self) -> LoadedData | None:
        kept = self.data.kept
        return kept.data if kept and kept.settings == self._data_settings() else None

    def _updated(self, settings: SettingsTable) -> Self:
        """A kind of model that has no compressed circuits does not inherit those."""
        new = updated(self, settings)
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


def _part_of(settings: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    part = settings.get(name)
    return part if isinstance(part, Mapping) else {}


def _settings_of(engine: str) -> list[str]:
    """An engine gets every setting of an experiment for which it has a field of the same name."""
    ours = {each.name for each in fields(Experiment)}
    return [each.name for each in fields(ENGINES[engine]) if each.name in ours]


PRESETS = {name: Experiment.preset(name) for name in PRESET_CHANGES}

"""From what was typed to an experiment."""

import math
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from qrc_hw.cli.options import Given
from qrc_hw.devices.cost import BY_FORMULA, Pricing
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError, check_choice
from qrc_hw.execution.layout import tiles_for
from qrc_hw.execution.plan import device_circuits
from qrc_hw.learning.protocols.scales import Scales
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.settings.base import Typed, nested
from qrc_hw.tasks.forecast.continuation import Continuation
from qrc_hw.tasks.forecast.horizon import PreparedHorizon
from qrc_hw.tasks.forecast.prepared import PreparedForecast
from qrc_hw.tasks.forecast.task import Forecast
from qrc_hw.workflow.budget import DEFAULT_SECONDS, priced_within
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.presets import PRESET_TASKS
from qrc_hw.workflow.task import PreparedTask

Changes = dict[str, Any]

# The options that exist for one kind of a part, and so choose that kind.
_CHOOSE_KIND = {
    ("circuits.kind", "trotter"): ("circuits.order", "circuits.dt"),
    ("circuits.kind", "fitted"): ("circuits.span", "circuits.layers"),
    ("protocol.kind", "windows"): (
        "protocol.lengths",
        "protocol.n_windows",
        "protocol.n_segments",
        "protocol.stride",
    ),
    ("protocol.kind", "continuous"): ("protocol.washout", "protocol.horizon"),
}
# The commands that take any task have these options for signals. A forecast has them too.
_OF_A_FORECAST = {"protocol.horizon": "task.horizon", "protocol.lengths": "task.lengths"}
_TIMES = ("t1_us", "t2_us", "excited_population")
_CONFLICTS = {
    "circuits.kind": (
        "--order and --dt belong to Trotter circuits, and --span and --layers to fitted ones; "
        "choose one kind of circuits"
    ),
    "protocol.kind": (
        "--window, --stride, --n-windows and --segments belong to the window protocol, and "
        "--washout and --horizon to the continuous one; choose one protocol"
    ),
}


def for_task(kind: str, given: Given, implied: Changes | None = None) -> Experiment:
    """The task's preset, with what was typed. `implied` settings give way to typed ones."""
    start = _start(kind, given, given.changes.get("data.source"))
    return applied(start.changed(implied or {}), given)


def _start(kind: str, given: Given, source: object) -> Experiment:
    """The preset that was named, or else the one that suits the data and the options."""
    if given.get("preset"):
        return Experiment.preset(given.get("preset"), kind)
    pairs = (key_and_value(text, "--set") for text in given.get("set") or [])
    return Experiment.start_for(
        kind, nested({"data.source": source} | _as_for(kind, given.changes) | dict(pairs))
    )


def _as_for(kind: str, changes: Changes) -> Changes:
    """These changes, with the keys that this kind of task has for them."""
    keys = _OF_A_FORECAST if kind in (Forecast.kind, Continuation.kind) else {}
    return {keys.get(key, key): value for key, value in changes.items()}


def within_typed_budget(
    task: PreparedTask,
    given: Given,
    fixed: Collection[str],
    is_new: bool = False,
    pricing: Pricing = BY_FORMULA,
) -> PreparedTask:
    """The task with what --max-qpu-seconds buys.

    Args:
        fixed: the dotted keys of the settings that were typed.
        is_new: whether it comes from a preset. A streaming or direct forecast then gets a minute.
    """
    seconds = given.get("max_qpu_seconds")
    if seconds is None:
        if not (is_new and _forecasts_on_a_device(task)) or "shots" in fixed:
            return task
        seconds = DEFAULT_SECONDS
    for key, name, option in (
        ("shots", "shots", "--shots"),
        ("protocol.n_windows", "windows", "--n-windows"),
    ):
        if key in fixed:
            raise InputError(f"--max-qpu-seconds sets the {name}, so leave out {option}")
    return task.with_experiment(priced_within(task, seconds, pricing))


def _forecasts_on_a_device(task: PreparedTask) -> bool:
    experiment = task.experiment
    is_streaming = isinstance(task, PreparedForecast) and task.reservoir.acts_in_mid_circuit
    is_direct = isinstance(task, PreparedHorizon) and task.is_direct
    is_rehearsed = experiment.uses("device") and experiment.device and not experiment.run_folder
    return bool((is_streaming or is_direct) and is_rehearsed)


def from_file(path: Path, given: Given) -> Experiment:
    """The file's experiment, before any option is applied."""
    if given.get("preset"):
        raise InputError(f"{path} brings its own settings, so --preset does not apply")
    return Experiment.load(path)


def file_or_data(given: Given, preset: str | None = None) -> tuple[Experiment, Path | None]:
    """The experiment that the argument names, before any option is applied, and its file if any.

    Args:
        preset: for data, the command's own default.
    """
    what = given.get("what")
    if what.lower().endswith(".toml"):
        return from_file(Path(what), given), Path(what)
    task = PRESET_TASKS.get(given.get("preset"), "classify")
    if preset and not given.get("preset"):
        start = Experiment.preset(preset, task)
    else:
        start = _start(task, given, what)
    return start.changed({"data.source": what}), None


def applied(experiment: Experiment, given: Given, any_engine: bool = False) -> Experiment:
    """The experiment with what was typed.

    Args:
        any_engine: whether the engine is still open, as in a sweep over it.

    Raises:
        InputError: if an option would have no effect.
    """
    changes = changes_of(experiment, given)
    if isinstance(experiment.task, Forecast) and "task.kind" not in changes:
        changes = Forecast.without_choices(changes) | changes
    experiment = experiment.changed(changes)
    keys = list(changes)
    if python := given.get("dynamics_python"):
        experiment = replace(experiment, python=python)
        keys.append("python")
    if _names_times(given) and not experiment.uses("line"):  # --j-mhz has converted those
        keys = [key for key in keys if key != "line.j_mhz"]
    if any_engine:
        keys = [key for key in keys if key.partition(".")[0] in experiment.task.ignores]
    experiment.require_used(keys)
    return experiment


def changes_of(experiment: Experiment, given: Given) -> Changes:
    """The settings that the options and --set change, by their dotted keys."""
    changes = _as_for(experiment.task.kind, given.changes)
    choosing = set(changes)
    if isinstance(experiment.protocol, Scales):
        choosing -= {"protocol.lengths", "protocol.n_windows"}  # which it has too
    for (key, kind), owned in _CHOOSE_KIND.items():
        if not choosing.isdisjoint(owned) and changes.setdefault(key, kind) != kind:
            raise InputError(_CONFLICTS[key])
    for formula in ("circuits", "task.trotter"):
        if f"{formula}.dt" in changes:  # it takes the place of a preset's number of steps
            changes[f"{formula}.steps"] = 1
    if not changes.keys().isdisjoint(("reservoir.reset_sites", "reservoir.ancillas.strength")):
        changes["reservoir.n_nodes"] = 1  # they are read once for each input value
    if "reservoir.qasm" in changes:
        changes.setdefault("reservoir.kind", "circuit")
    if "reservoir.graph" in changes:
        changes.setdefault("reservoir.kind", "ising")
    if changes.get("shots") == 0:
        changes["shots"] = None
    if "input_scaling" in changes:
        changes["input_scaling"] = _scaling(changes["input_scaling"])
    if given.get("j_mhz") is not None:
        changes["line.j_mhz"] = given.get("j_mhz")
    for text in given.get("set") or []:
        key, value = key_and_value(text, "--set")
        if key in given.changes and key != "data.source":
            raise InputError(f"{key} is given both by --set and by an option of its own")
        changes[key] = Typed(value)
    if given.get("rates_from"):  # which needs the number of sites
        experiment = experiment.changed(changes)
    rates = _rates(experiment, given)
    return {f"reservoir.dissipation.{name}": value for name, value in rates.items()} | changes


def key_and_value(text: str, option: str) -> tuple[str, str]:
    """The two parts of KEY=VALUE. Raises InputError, naming the option, for other text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise InputError(f"{option} takes KEY=VALUE, as in reservoir.delta=3; got {text!r}")
    return key, value


def _names_times(given: Given) -> bool:
    return not given.values.keys().isdisjoint((*_TIMES, "rates_from"))


def _rates(experiment: Experiment, given: Given) -> Changes:
    """The settings of `Dissipation` that --jumps, the rates and the times give."""
    jumps = given.get("jumps")
    check_choice("--jumps", jumps or "none", ("fermionic", "qubit", "none"))
    rates = {name: rate for name, rate in given.values.items() if name in ("dephasing", "damping")}
    if _names_times(given):
        if rates or jumps == "none":
            raise InputError(
                "--t1-us, --t2-us and --rates-from set the rates; leave out other rates and "
                "--jumps none"
            )
        own = experiment.reservoir.rates.operators
        return asdict(
            replace(_from_times(experiment, given), jumps=jumps or "qubit", operators=own)
        )
    if jumps == "none":
        if rates:
            raise InputError("--jumps none is a closed chain, which takes no rates")
        return asdict(Dissipation(0.0, 0.0))
    if jumps and experiment.reservoir.dissipation is None:  # it then gets the paper's rates
        return asdict(Dissipation(jumps=jumps, **rates))
    return rates | {"jumps": jumps} if jumps else rates


def _from_times(experiment: Experiment, given: Given) -> Dissipation:
    line = replace(experiment.line, j_mhz=given.values.get("j_mhz", experiment.line.j_mhz))
    if given.get("rates_from") is None:
        t1 = given.values.get("t1_us", math.inf)
        t2 = given.values.get("t2_us", 2 * t1)
        if given.get("excited_population") and t1 == math.inf:
            raise InputError("--excited-population needs --t1-us, which sets the rate of heating")
        return line.dissipation(t1, t2, given.values.get("excited_population", 0.0))
    if not given.values.keys().isdisjoint(_TIMES):
        raise InputError(
            "--rates-from gives T1 and T2, so leave out --t1-us, --t2-us and --excited-population"
        )
    device = Device.load(given.get("rates_from"))
    reservoir = experiment.reservoir
    closed = replace(reservoir, dissipation=None)
    (tile,) = tiles_for(closed, device_circuits(closed), device, 1)
    return device.dissipation(tile[: reservoir.n_sites], line.j_mhz)


def _scaling(text: str) -> Any:
    if ":" not in text:
        return text.replace("-", "_")
    try:
        return tuple(float(end) for end in text.split(":"))
    except ValueError as error:
        raise InputError(f"--scaling {text!r} is not a range LOW:HIGH") from error

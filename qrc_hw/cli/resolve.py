"""From options to the library's objects."""

import math
import re
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from qrc_hw import datasets
from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.cli.options import (
    CircuitOptions,
    DataOptions,
    LearningOptions,
    ModelOptions,
    PulseOptions,
    ReadOptions,
)
from qrc_hw.cli.output import note
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError, check_choice
from qrc_hw.learning.gaps import longest_run, present_steps, whole_window_starts
from qrc_hw.learning.protocols import Continuous, Protocol, Windows
from qrc_hw.learning.readouts import READOUTS
from qrc_hw.learning.scaling import InputScaling, scale, signal_list
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.pulse import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.studies.experiment import Experiment
from qrc_hw.studies.presets import DELTAS, DEVICES, ENGINES, PRESETS, Setup

BUILT_IN = ("duffing", "logistic")
Summary = dict[str, Any]


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def setup_from(
    preset: str,
    model: ModelOptions,
    circuits: CircuitOptions,
    learning: LearningOptions | None = None,
    engines: Sequence[str] = ("emulator",),
    pulse: PulseOptions | None = None,
) -> Setup:
    """A device is loaded only if one of `engines` runs circuits."""
    check_choice("--preset", preset, PRESETS)
    base, learning = PRESETS[preset], learning or LearningOptions()
    check_choice("--readout", learning.readout or base.readout, READOUTS)
    for name in engines:
        check_choice("--engine", name, ENGINES)
    pulse = pulse or PulseOptions()
    if pulse != PulseOptions() and "dynamics" not in engines:
        raise InputError("the sample rate, bandwidth and interpreter need --engine dynamics")
    source = circuits.device or DEVICES[preset]
    on_device = source not in (None, "none") and not {"emulator", "aer"}.isdisjoint(engines)
    if circuits.device not in (None, "none") and not on_device:
        raise InputError(
            "--device adds a device's noise to circuits, so it needs the emulator or aer engine"
        )
    device = Device.load(source) if on_device else None
    if set(engines) == {"exact"} and circuits.shots:
        raise InputError("the exact engine draws no shots; add --engine emulator")
    for remark in device.notes if device and circuits.device else ():
        note(f"{source}: {remark}")
    return Setup(
        reservoir=reservoir_from(preset, model),
        protocol=_protocol(base.protocol, learning),
        input_scaling=_scaling(learning.scaling) if learning.scaling else base.input_scaling,
        readout=learning.readout or base.readout,
        circuits=_compiler(base.circuits, circuits),
        shots=base.shots if circuits.shots is None else circuits.shots or None,
        device=device,
        mitigation=circuits.mitigation,
        tiles=circuits.tiles,
        line=ControlLine(model.j_mhz, pulse.sample_rate_mhz, pulse.bandwidth_mhz),
        dynamics_python=pulse.dynamics_python,
    )


def reservoir_from(preset: str, model: ModelOptions) -> Reservoir:
    check_choice("--preset", preset, PRESETS)
    check_choice("--jumps", model.jumps or "none", ("fermionic", "qubit", "none"))
    dissipation = PRESETS[preset].reservoir.dissipation
    rates = given(dephasing=model.dephasing, damping=model.damping)
    if given(t1=model.t1_us, t2=model.t2_us):
        if rates or model.jumps == "none":
            raise InputError(
                "--t1-us and --t2-us set the rates; leave out other rates and --jumps none"
            )
        t1 = math.inf if model.t1_us is None else model.t1_us
        t2 = 2 * t1 if model.t2_us is None else model.t2_us
        dissipation = ControlLine(model.j_mhz).dissipation(t1, t2, jumps=model.jumps or "qubit")
    elif model.jumps == "none":
        if rates:
            raise InputError("--jumps none is a closed chain, which takes no rates")
        dissipation = None
    elif model.jumps:
        dissipation = Dissipation(jumps=model.jumps, **rates)
    elif rates:
        dissipation = replace(dissipation or Dissipation(0.0, 0.0), **rates)
    return Reservoir.aah(
        delta=DELTAS[preset] if model.delta is None else model.delta,
        dissipation=dissipation,
        **given(
            n_sites=model.sites,
            kappa=model.kappa,
            interaction=model.interaction,
            initial_state=model.initial_state,
        ),
    )


def experiment_from(data: DataOptions, setup: Setup, seed: int) -> tuple[Experiment, Summary]:
    """Also what was read, with the test set's under "test"."""
    train, test = dataset_from(data, seed), None
    read = say_what_was_read(train)
    if data.test is not None:
        test = datasets.read_signals(data.test, choices_from(data))
        read["test"] = say_what_was_read(test)
    return Experiment.of(train, setup, test, seed), read


def say_what_was_read(data: datasets.Dataset | datasets.Series) -> Summary:
    """Print one line on standard error, and return the same as the JSON's field `read`."""
    note(data.source)
    return {"source": data.source, **data.summary()}


def dataset_from(data: DataOptions, seed: int) -> datasets.Dataset:
    if data.data in BUILT_IN and data.test is None:
        choices_from(data).require_only(data.data)
    if data.random_phase and data.data != "duffing":
        raise InputError("--random-phase applies to duffing only")
    size = given(n_per_class=data.n_per_class)
    if data.data == "duffing":
        return datasets.duffing(random_phase=data.random_phase, seed=seed, **size)
    if data.data == "logistic":
        return datasets.logistic(seed=seed, **size)
    if not Path(data.data).exists():
        raise InputError(f"{data.data} does not exist; DATA is duffing, logistic or a file")
    if size:
        raise InputError("--n-per-class applies to duffing and logistic only")
    return datasets.read_signals(data.data, choices_from(data))


def one_signal(
    data: str, number: int, seed: int, reading: ReadOptions
) -> tuple[np.ndarray, Summary]:
    """One signal of DATA, scaled to [−1, 1], and what was read."""
    found = dataset_from(DataOptions(data, **vars(reading)), seed)
    read, signals = say_what_was_read(found), signal_list(found.signals)
    if number > len(signals):
        raise InputError(f"--signal is {number}, but {data} holds {len(signals)} signals")
    return scale(signals[number - 1], None), read


def first_steps(signal: np.ndarray, steps: int | None, default: int) -> np.ndarray:
    """The first stretch without a gap: as long as --steps says, or else at most the default."""
    present = present_steps(signal)
    longest = longest_run(present)
    if steps is not None and steps > longest:
        raise InputError(f"--steps is {steps:,}, but the signal has {longest:,} samples in a row")
    length = steps or min(default, longest)
    start = whole_window_starts(present, length)[0]
    return signal[start : start + length]


def choices_from(reading: ReadOptions) -> datasets.Choices:
    others = {f.name: getattr(reading, f.name) for f in fields(ReadOptions) if f.name != "column"}
    return datasets.Choices(reading.column or (), **others)


def series_from(
    data: list[str], reading: ReadOptions, length: int | None, seed: int
) -> datasets.Series:
    makers = {
        "narma": datasets.narma,
        "narma10": datasets.narma,
        "mackeyglass": datasets.mackey_glass,
    }
    if len(data) == 1 and (make := makers.get(re.sub("[-_]", "", data[0]))):
        choices_from(reading).require_only(data[0])
        return make(seed=seed, **given(length=length))
    found = datasets.read_series(*data, choices=choices_from(reading))
    if len(found) > 1:
        raise InputError(f"these files hold {len(found)} series, and a forecast takes one")
    if length is None:
        return found[0]
    return replace(
        found[0],
        values=found[0].values[:length],
        source=f"{found[0].source}; first {length:,} used",
    )


def _compiler(base: Compiler, circuits: CircuitOptions) -> Compiler:
    formula = given(order=circuits.order, dt=circuits.dt)
    check_choice("--circuits", circuits.circuits or "trotter", ("compressed", "trotter"))
    if circuits.circuits == "compressed":
        if formula:
            raise InputError("--order and --dt belong to Trotter circuits, not to compressed ones")
        return Compressed()
    return Trotter(**formula) if formula or circuits.circuits else base


def _protocol(base: Protocol, learning: LearningOptions) -> Protocol:
    windows = given(
        lengths=learning.window or None, n_windows=learning.n_windows, n_segments=learning.segments
    )
    continuous = given(washout=learning.washout, horizon=learning.horizon)
    if windows and continuous:
        raise InputError(
            "--window, --n-windows and --segments belong to the window protocol, and --washout "
            "and --horizon to the continuous one; choose one protocol"
        )
    return Windows(**windows) if windows else Continuous(**continuous) if continuous else base


def _scaling(text: str) -> InputScaling:
    if ":" not in text:
        return text.replace("-", "_")
    try:
        return tuple(float(end) for end in text.split(":"))
    except ValueError as error:
        raise InputError(f"--scaling {text!r} is not a range LOW:HIGH") from error

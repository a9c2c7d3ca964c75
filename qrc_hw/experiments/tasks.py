"""What an experiment can do, and the settings that belong to each task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.datasets.grid import MAX_SAMPLES
from qrc_hw.errors import (
    InputError,
    check_choice,
    check_finite,
    check_integer,
    check_non_negative,
    check_positive,
    checked_sweep,
)
from qrc_hw.experiments.paper_sizes import DEFAULT, Sizes
from qrc_hw.experiments.presets import HARDWARE_CIRCUITS, STREAMING_CIRCUITS
from qrc_hw.learning.remedies import REMEDIES
from qrc_hw.model.families import Family
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.reservoir_setting import ReservoirSetting
from qrc_hw.sampling.plan import SIMULATED_SHOTS

# Groups of an experiment's settings.
_MODEL = frozenset({"seed", "data", "reservoir"})
_LEARNING = frozenset({"observables", "protocol", "input_scaling", "readout"})
_CIRCUITS = frozenset({"circuits", "shots", "device", "noise", "mitigation", "tiles"})
_ENGINE = _CIRCUITS | {"engine", "line", "ibm", "run_folder", "sweep"}

_CONTINUOUS_PRESETS = ("paper", "streaming")
_STUDY_WINDOWS, _STUDY_SIGNALS_PER_CLASS = 96, 50


@dataclass(frozen=True)
class Task:
    """What an experiment does.

    Attributes:
        kind: its name in a file.
        ignores: the settings of an experiment that play no part in it.
        preset: the one that it starts from unless another is named.
        signals_per_class: its own default size for built-in signals, if it has one.
    """

    kind: ClassVar[str]
    ignores: ClassVar[frozenset[str]] = frozenset()
    preset: ClassVar[str] = "hardware"
    reads_series: ClassVar[bool] = False
    signals_per_class: ClassVar[int | None] = None

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        """What this task changes in a preset, by dotted keys."""
        return {}


@dataclass(frozen=True)
class Supervised(Task):
    """Train and score a readout, beside the exact engine and classical baselines.

    Args:
        n_splits: how many random 70/30 splits to score on, unless there is a test file.
    """

    n_splits: int = 10

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        check_integer("n_splits", self.n_splits, 1, 1000)


@dataclass(frozen=True)
class Classify(Supervised):
    """Tell classes of signals apart. It takes `n_splits`, as `Supervised` does."""

    kind = "classify"


@dataclass(frozen=True)
class Regress(Supervised):
    """Predict one number for each signal. It takes `n_splits`, as `Supervised` does."""

    kind = "regress"


@dataclass(frozen=True)
class Forecast(Task):
    """Predict a series from the windows that end at each step or, with resets, as it goes by.

    Args:
        ahead: how many steps ahead to predict.
        train_fraction: the share to train on; the rest is scored.
        lengths: of the windows; by default eight, from 1 to 16.
        gains: factors on the input, of which the best on the training part is used.
        holds: factors on the hold at a fixed kappa·hold; again the best.
        readings: with resets, how many of the latest readings the readout sees; again the best.
            By default 1 to 12.
        stretch, washout: with resets, the steps that one circuit reads, and those before them,
            which are 10 by default. Scattered gaps shorten the default lengths, readings and
            washout.
        remedy: for a series that leaves its training range: "levels", "linear" or "changes", or
            "off" for the reservoir alone. By default the best on the training part.
    """

    ahead: int = 1
    train_fraction: float = 2 / 3
    lengths: Sequence[int] | None = None
    gains: Sequence[float] = (0.5, 1.0, 2.0, 4.0)
    holds: Sequence[float] = (1.0,)
    readings: Sequence[int] | None = None
    stretch: int = 100
    washout: int | None = None
    remedy: str | None = None

    kind = "forecast"
    ignores = _LEARNING - {"observables"}
    preset = "compressed"
    reads_series = True

    def __post_init__(self) -> None:
        check_integer("the steps ahead", self.ahead, 1, MAX_SAMPLES)
        if not 0 < check_finite("train_fraction", self.train_fraction) < 1:
            raise InputError(f"train_fraction must lie between 0 and 1, got {self.train_fraction}")
        gains = checked_sweep("gain", self.gains, lambda gain: check_positive("a gain", gain))
        holds = checked_sweep("hold", self.holds, lambda hold: check_positive("a hold", hold))
        object.__setattr__(self, "gains", tuple(gains))
        object.__setattr__(self, "holds", tuple(holds))
        if self.lengths is not None:
            lengths = checked_sweep(
                "window length",
                self.lengths,
                lambda n: check_integer("a window length", n, 1, MAX_SAMPLES),
            )
            object.__setattr__(self, "lengths", tuple(lengths))
        if self.readings is not None:
            readings = checked_sweep(
                "number of readings",
                self.readings,
                lambda n: check_integer("readings", n, 1, 10_000),
            )
            object.__setattr__(self, "readings", tuple(readings))
        check_integer("stretch", self.stretch, 1, MAX_SAMPLES)
        if self.washout is not None:
            check_integer("washout", self.washout, 0, MAX_SAMPLES)
        if self.remedy is not None:
            check_choice("remedy", self.remedy, REMEDIES)

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == "streaming":
            gains = [0.05, 0.125, 0.25, 0.5, 1.0, 1.5]
            return {"data.source": "narma", "task.gains": gains, "task.holds": [1.0, 1.4]}
        return {"engine": "exact", "data.source": "narma"}

    @staticmethod
    def without_choices(fixed: Iterable[str]) -> dict[str, Any]:
        """The changes that stop it from varying the settings with these dotted keys."""
        factors = {
            "reservoir.kappa": "task.gains",
            "reservoir.hold": "task.holds",
            "circuits.dt": "task.holds",  # which it has to divide
        }
        return {factors[key]: [1.0] for key in fixed if key in factors}


@dataclass(frozen=True)
class Screen(Task):
    """Test series against their surrogates, without training.

    Args:
        surrogates: for each null. By default 99, and always at least 20 for each series, without
            which no corrected p could reach 0.05.
        nulls: "ft" for Fourier surrogates, and "iaaft".
        recipe: "windows", or "paper" for one run through the central 1,000 samples.
    """

    surrogates: int | None = None
    nulls: Sequence[str] = ("ft", "iaaft")
    recipe: str = "windows"

    kind = "screen"
    ignores = _LEARNING - {"observables"}
    preset = "compressed"
    reads_series = True

    def __post_init__(self) -> None:
        check_choice("recipe", self.recipe, ("windows", "paper"))
        checked_sweep("nulls", self.nulls, lambda null: check_choice("a null", null, Screen.nulls))

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == "paper":
            return {"engine": "exact", "task.recipe": "paper", "observables": "occupations"}
        return {"engine": "exact"}


@dataclass(frozen=True)
class Compare(Task):
    """Run one signal through several engines, beside the exact solution.

    Args:
        engines: those to set beside the exact one.
        signal: which signal of the data, counted from 1.
        steps: how many of its samples to feed; by default 40, or all if it has fewer.
    """

    engines: Sequence[str] = ("aer",)
    signal: int = 1
    steps: int | None = None

    kind = "compare"
    ignores = _LEARNING | {"engine"}
    preset = "paper"
    usual_steps = 40

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == "paper":  # T1 and T2 in every step
            return {"shots": SIMULATED_SHOTS, "reservoir.dissipation.jumps": "qubit"}
        return {"shots": SIMULATED_SHOTS}


@dataclass(frozen=True)
class Predict(Task):
    """Apply a saved model, which brings its own settings.

    Args:
        model: a model.json, or the folder that holds it.
        engine: "exact", in place of the engine that the model was trained on. It is refused unless
            that leaves the answers as they are.
    """

    model: str | Path = "model.json"
    engine: str | None = None

    kind = "predict"
    ignores = _LEARNING | _ENGINE - {"device", "tiles", "ibm", "run_folder"} | {"reservoir", "seed"}

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", Path(self.model))

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return {"device": None}  # the model's own


@dataclass(frozen=True)
class Export(Task):
    """Write the circuits for one signal as files.

    Args:
        circuits: "compressed" or "trotter"; by default both.
        trotter: the formula of the latter.
        signal, steps: as for `Compare`, with 4 steps by default.
    """

    circuits: str | None = None
    trotter: Trotter = field(default_factory=Trotter)
    signal: int = 1
    steps: int | None = None

    kind = "export"
    ignores = _LEARNING | _ENGINE - {"device"}
    preset = "compressed"
    usual_steps = 4

    def __post_init__(self) -> None:
        check_choice("circuits", self.circuits or "trotter", ("compressed", "trotter"))

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset in ("hardware", "multiscale"):
            return {"device": None, "task.trotter": HARDWARE_CIRCUITS}
        if preset == "streaming":
            return {"device": None, "task.trotter": STREAMING_CIRCUITS}
        return {"device": None}


@dataclass(frozen=True)
class Calibrate(Task):
    """Say what a device's noise amounts to, for a chain of this length and this formula."""

    n_sites: int = Family.n_sites
    trotter: Trotter = field(default_factory=Trotter)

    kind = "calibrate"
    ignores = _MODEL | _LEARNING | _ENGINE - {"device", "tiles"}


@dataclass(frozen=True)
class TrotterStudy(Task):
    """Trotter error against dt, order and time.

    Args:
        dts: by default the hold over 1, 2, 4, 8 and 16.
        steps: how many input steps to follow; by default 16, or all if there are fewer.
        tolerance: name the cheapest formula with at most this error.
        accuracy: whether to classify with each formula; by default for short, closed, free chains.
    """

    orders: Sequence[int] = (1, 2, 4)
    dts: Sequence[float] | None = None
    steps: int | None = None
    tolerance: float | None = None
    accuracy: bool | None = None

    kind = "trotter_study"
    ignores = _ENGINE - {"device", "noise"}
    preset = "compressed"
    signals_per_class = _STUDY_SIGNALS_PER_CLASS
    usual_steps = 16

    def __post_init__(self) -> None:
        if self.steps is not None:
            check_integer("steps", self.steps, 1, 10_000)
        if self.tolerance is not None:
            check_positive("tolerance", self.tolerance)

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        windows = {} if preset in _CONTINUOUS_PRESETS else {"protocol.n_windows": 48}
        return {"device": None, "reservoir.n_nodes": 1, **windows}


@dataclass(frozen=True)
class ShotsStudy(Task):
    """Feature error and accuracy against shots.

    Args:
        within: the distance from the exact accuracy that counts as enough, as a fraction.
        repeats: independent runs to average.
        presets: "hardware" or "compressed" runs the experiment's own settings, which start from
            that preset. "paper" runs that preset, on ideal gates and with `paper_reservoir`.
    """

    shots: Sequence[int] = (4, 16, 64, 256, 1024, 4096, 16_384, 65_536)
    within: float = 0.02
    repeats: int = 2
    presets: Sequence[str] = ("hardware", "paper")
    paper_reservoir: ReservoirSetting = field(default_factory=Reservoir.aah)

    kind = "shots_study"
    ignores = _ENGINE - _CIRCUITS | {"shots"}
    signals_per_class = _STUDY_SIGNALS_PER_CLASS

    def __post_init__(self) -> None:
        check_non_negative("within", self.within)
        if {"hardware", "compressed"} <= set(self.presets):
            raise InputError("one study takes the preset hardware or compressed, and not both")
        known = ["hardware", "compressed", "paper"]
        checked_sweep("presets", self.presets, lambda name: check_choice("a preset", name, known))

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        check_choice("the preset of this study", preset, ["hardware", "compressed"])
        return {"protocol.n_windows": _STUDY_WINDOWS, "task.presets": [preset, "paper"]}


@dataclass(frozen=True)
class NoiseStudy(Task):
    """Accuracy as each of these `sources` of noise is multiplied by each of these `scales`."""

    scales: Sequence[float] = (1.0, 3.0, 10.0, 30.0)
    sources: Sequence[str] = ("gates", "relaxation", "readout")

    kind = "noise_study"
    ignores = _ENGINE - _CIRCUITS | {"mitigation"}
    signals_per_class = _STUDY_SIGNALS_PER_CLASS

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return {} if preset in _CONTINUOUS_PRESETS else {"protocol.n_windows": _STUDY_WINDOWS}


@dataclass(frozen=True)
class CapacityStudy(Task):
    """What a reservoir remembers and computes of a random input, and how fast it forgets.

    Args:
        delays: the furthest step back.
        degree: the highest degree of a product of past inputs.
        runs: independent runs, each of which is read once.
        shots: numbers of shots to set beside the exact readings.
    """

    delays: int = 20
    degree: int = 4
    runs: int = 10_000
    shots: Sequence[int] = (100, 10_000, 1_000_000)

    kind = "capacity_study"
    ignores = _ENGINE | _LEARNING - {"observables"} | {"data"}
    preset = "streaming"

    def __post_init__(self) -> None:
        check_integer("delays", self.delays, 0, 1000)
        check_integer("degree", self.degree, 1, 20)
        check_integer("runs", self.runs, 100, 10**7)
        counts = {check_integer("shots", count, 1) for count in self.shots}
        object.__setattr__(self, "shots", tuple(sorted(counts)))


@dataclass(frozen=True)
class Reproduce(Task):
    """Recompute these `parts` of the paper, by default all, at these `sizes`."""

    parts: Sequence[str] = ()
    sizes: Sizes = DEFAULT

    kind = "reproduce"
    ignores = _MODEL | _LEARNING | _ENGINE


TASKS = {
    task.kind: task
    for task in (*Supervised.__subclasses__(), *Task.__subclasses__())
    if task is not Supervised
}

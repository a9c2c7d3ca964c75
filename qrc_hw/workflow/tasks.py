"""What an experiment can do, and the settings that belong to each task."""

from collections.abc import Iterable
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from qrc_hw.circuits.trotter import Order, Trotter
from qrc_hw.datasets.readers.grid import MAX_SAMPLES
from qrc_hw.errors import (
    InputError,
    check_choice,
)
from qrc_hw.execution.engines.stored import EngineName
from qrc_hw.execution.plan import SIMULATED_SHOTS, Shots
from qrc_hw.learning.forecasting.remedies import Remedy
from qrc_hw.model.families import Family
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.reservoir_setting import ReservoirSetting
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import (
    Count,
    FilePath,
    Flag,
    Listed,
    Natural,
    NonNegative,
    Positive,
    Tried,
    Whole,
)
from qrc_hw.workflow.paper_sizes import DEFAULT, Sizes
from qrc_hw.workflow.presets import HARDWARE_CIRCUITS, STREAMING_CIRCUITS

# Groups of an experiment's settings.
_MODEL = frozenset({"seed", "data", "reservoir"})
_LEARNING = frozenset({"observables", "protocol", "input_scaling", "readout"})
_CIRCUITS = frozenset({"circuits", "shots", "device", "noise", "mitigation", "tiles"})
_ENGINE = _CIRCUITS | {"engine", "line", "ibm", "run_folder", "sweep"}

_CONTINUOUS_PRESETS = ("paper", "streaming")
Steps = Annotated[Count, Field(le=MAX_SAMPLES)]
_STUDY_WINDOWS, _STUDY_SIGNALS_PER_CLASS = 96, 50


class Task(Settings):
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


class Supervised(Task):
    """Train and score a readout, beside the exact engine and classical baselines.

    Args:
        n_splits: how many random 70/30 splits to score on, unless there is a test file.
    """

    n_splits: Annotated[Count, Field(le=1000)] = 10

    kind: ClassVar[str]


class Classify(Supervised):
    """Tell classes of signals apart. It takes `n_splits`, as `Supervised` does."""

    kind = "classify"


class Regress(Supervised):
    """Predict one number for each signal. It takes `n_splits`, as `Supervised` does."""

    kind = "regress"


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

    ahead: Steps = 1
    train_fraction: Annotated[Positive, Field(lt=1)] = 2 / 3
    lengths: Tried[Steps] | None = None
    gains: Tried[Positive] = (0.5, 1.0, 2.0, 4.0)
    holds: Tried[Positive] = (1.0,)
    readings: Tried[Annotated[Count, Field(le=10_000)]] | None = None
    stretch: Steps = 100
    washout: Annotated[Natural, Field(le=MAX_SAMPLES)] | None = None
    remedy: Remedy | None = None

    kind = "forecast"
    ignores = _LEARNING - {"observables"}
    preset = "compressed"
    reads_series = True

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


class Screen(Task):
    """Test series against their surrogates, without training.

    Args:
        surrogates: for each null. By default 99, and always at least 20 for each series, without
            which no corrected p could reach 0.05.
        nulls: "ft" for Fourier surrogates, and "iaaft".
        recipe: "windows", or "paper" for one run through the central 1,000 samples.
    """

    surrogates: Count | None = None
    nulls: Tried[Literal["ft", "iaaft"]] = ("ft", "iaaft")
    recipe: Literal["windows", "paper"] = "windows"

    kind = "screen"
    ignores = _LEARNING - {"observables"}
    preset = "compressed"
    reads_series = True

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == "paper":
            return {"engine": "exact", "task.recipe": "paper", "observables": "occupations"}
        return {"engine": "exact"}


class Compare(Task):
    """Run one signal through several engines, beside the exact solution.

    Args:
        engines: those to set beside the exact one.
        signal: which signal of the data, counted from 1.
        steps: how many of its samples to feed; by default 40, or all if it has fewer.
    """

    engines: Listed[EngineName] = ("aer",)
    signal: Count = 1
    steps: Count | None = None

    kind = "compare"
    ignores = _LEARNING | {"engine"}
    preset = "paper"
    usual_steps = 40

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == "paper":  # T1 and T2 in every step
            return {"shots": SIMULATED_SHOTS, "reservoir.dissipation.jumps": "qubit"}
        return {"shots": SIMULATED_SHOTS}


class Predict(Task):
    """Apply a saved model, which brings its own settings.

    Args:
        model: a model.json, or the folder that holds it.
        engine: "exact", in place of the engine that the model was trained on. It is refused unless
            that leaves the answers as they are.
    """

    model: FilePath = Path("model.json")
    engine: EngineName | None = None

    kind = "predict"
    ignores = _LEARNING | _ENGINE - {"device", "tiles", "ibm", "run_folder"} | {"reservoir", "seed"}

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return {"device": None}  # the model's own


class Export(Task):
    """Write the circuits for one signal as files.

    Args:
        circuits: "compressed" or "trotter"; by default both.
        trotter: the formula of the latter.
        signal, steps: as for `Compare`, with 4 steps by default.
    """

    circuits: Literal["compressed", "trotter"] | None = None
    trotter: Trotter = Trotter()
    signal: Count = 1
    steps: Count | None = None

    kind = "export"
    ignores = _LEARNING | _ENGINE - {"device"}
    preset = "compressed"
    usual_steps = 4

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset in ("hardware", "multiscale"):
            return {"device": None, "task.trotter": HARDWARE_CIRCUITS}
        if preset == "streaming":
            return {"device": None, "task.trotter": STREAMING_CIRCUITS}
        return {"device": None}


class Calibrate(Task):
    """Say what a device's noise amounts to, for a chain of this length and this formula."""

    n_sites: Count = Family.n_sites
    trotter: Trotter = Trotter()

    kind = "calibrate"
    ignores = _MODEL | _LEARNING | _ENGINE - {"device", "tiles"}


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
    ignores = _ENGINE - {"device", "noise"}
    preset = "compressed"
    signals_per_class = _STUDY_SIGNALS_PER_CLASS
    usual_steps = 16

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        windows = {} if preset in _CONTINUOUS_PRESETS else {"protocol.n_windows": 48}
        return {"device": None, "reservoir.n_nodes": 1, **windows}


class ShotsStudy(Task):
    """Feature error and accuracy against shots.

    Args:
        within: the distance from the exact accuracy that counts as enough, as a fraction.
        repeats: independent runs to average.
        presets: "hardware" or "compressed" runs the experiment's own settings, which start from
            that preset. "paper" runs that preset, on ideal gates and with `paper_reservoir`.
    """

    shots: Tried[Shots] = (4, 16, 64, 256, 1024, 4096, 16_384, 65_536)
    within: NonNegative = 0.02
    repeats: Count = 2
    presets: Tried[Literal["hardware", "compressed", "paper"]] = ("hardware", "paper")
    paper_reservoir: ReservoirSetting = field(default_factory=Reservoir.aah)

    kind = "shots_study"
    ignores = _ENGINE - _CIRCUITS | {"shots"}
    signals_per_class = _STUDY_SIGNALS_PER_CLASS

    def __post_init__(self) -> None:
        if {"hardware", "compressed"} <= set(self.presets):
            raise InputError("one study takes the preset hardware or compressed, and not both")

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        check_choice("the preset of this study", preset, ["hardware", "compressed"])
        return {"protocol.n_windows": _STUDY_WINDOWS, "task.presets": [preset, "paper"]}


class NoiseStudy(Task):
    """Accuracy as each of these `sources` of noise is multiplied by each of these `scales`."""

    scales: Tried[Positive] = (1.0, 3.0, 10.0, 30.0)
    sources: Listed[str] = ("gates", "relaxation", "readout")

    kind = "noise_study"
    ignores = _ENGINE - _CIRCUITS | {"mitigation"}
    signals_per_class = _STUDY_SIGNALS_PER_CLASS

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return {} if preset in _CONTINUOUS_PRESETS else {"protocol.n_windows": _STUDY_WINDOWS}


class CapacityStudy(Task):
    """What a reservoir remembers and computes of a random input, and how fast it forgets.

    Args:
        delays: the furthest step back.
        degree: the highest degree of a product of past inputs.
        runs: independent runs, each of which is read once.
        shots: numbers of shots to set beside the exact readings.
    """

    delays: Annotated[Natural, Field(le=1000)] = 20
    degree: Annotated[Count, Field(le=20)] = 4
    runs: Annotated[Whole, Field(ge=100, le=10**7)] = 10_000
    shots: Annotated[Listed[Count], AfterValidator(lambda shots: tuple(sorted(set(shots))))] = (
        100,
        10_000,
        1_000_000,
    )

    kind = "capacity_study"
    ignores = _ENGINE | _LEARNING - {"observables"} | {"data"}
    preset = "streaming"


class Reproduce(Task):
    """Recompute these `parts` of the paper, by default all, at these `sizes`."""

    parts: Listed[str] = ()
    sizes: Sizes = DEFAULT

    kind = "reproduce"
    ignores = _MODEL | _LEARNING | _ENGINE


TASKS = Task.kinds()

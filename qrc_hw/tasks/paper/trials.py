"""The units of work: a reservoir of the paper's on one set of signals, exactly or on a device."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from qrc_hw import datasets
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.signals import Signals, scale
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.feed import Feed
from qrc_hw.model.hamiltonians import Scramble
from qrc_hw.model.observables import NEIGHBOURS, Moments
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import thread_count
from qrc_hw.settings.base import Settings
from qrc_hw.studies.horizons import horizon_features
from qrc_hw.tasks.classify import PRESETS, classification_of
from qrc_hw.tasks.paper.dense_shots import DenseShots
from qrc_hw.tasks.paper.sizes import Size
from qrc_hw.workflow.budget import DEFAULT_SECONDS, within_budget
from qrc_hw.workflow.experiment import Experiment

PHASES = {"delocalised": 0.5, "critical": 2.0, "localised": 3.0}  # with their Δ
DENSE = ("permuted", "GUE")

_GENERATORS: dict[str, Callable[..., datasets.Dataset]] = {
    "duffing": datasets.duffing,
    "unit variance": datasets.duffing,
    "random phase": partial(datasets.duffing, random_phase=True),
    "short transient": partial(datasets.duffing, transient=100),
    "one start": partial(datasets.duffing, start_spread=0.0),
    "logistic": datasets.logistic,
}


def named_reservoir(name: str, n_sites: int = 8, seed: int = 0) -> Reservoir:
    """One of the paper's reservoirs, or of our controls. `seed` draws those that are random."""
    if name in PHASES:
        return Reservoir.aah(n_sites, PHASES[name])
    critical = Reservoir.aah(n_sites)
    return {
        "β mismatched": Reservoir.aah(n_sites, beta=(2**0.5 - 1) / 2),
        "β = 8/13": Reservoir.aah(n_sites, beta=8 / 13),
        "disorder": Reservoir.disordered(n_sites, seed=seed),
        "Fibonacci": Reservoir.fibonacci(n_sites),
        "Thue–Morse": Reservoir.thue_morse(n_sites),
        "interacting": replace(critical, interaction=1.0),
        "random in sectors": replace(critical, scramble=Scramble("sectors", seed)),
        "permuted": replace(critical, scramble=Scramble("permuted", seed)),
        "GUE": replace(critical, scramble=Scramble("gue", seed)),
    }[name]


class SignalChoice(Settings):
    """A set of signals. `kind` is "logistic", "duffing", or a variation on the latter."""

    kind: str
    n_per_class: int
    seed: int


@lru_cache(maxsize=16)
def load_signals(which: SignalChoice) -> datasets.Dataset:
    """The signals, scaled to [−1, 1] as in the paper, or else to unit variance."""
    data = _GENERATORS[which.kind](which.n_per_class, seed=which.seed)
    scaled = scale(np.transpose(data.signals), None)
    if which.kind == "unit variance":
        scaled = (scaled - scaled.mean(axis=0)) / scaled.std(axis=0)
    return replace(data, signals=np.ascontiguousarray(scaled.T))


WASHOUT = 200
SHOTS = (4096, 100_000)


class ExactTrial(Settings):
    """The paper's protocol on the exact engine."""

    reservoir: Reservoir
    signals: SignalChoice
    horizons: tuple[int, ...]
    washout: int

    def features(self) -> np.ndarray:
        """The features at each horizon, and then at the first with each number of `SHOTS`."""
        signals, seed = load_signals(self.signals).signals, self.signals.seed
        return horizon_features(self.reservoir, signals, self.horizons, self.washout, SHOTS, seed)

    def rows(self, shots: int | None) -> list[int]:
        """The rows of its features that are exact, or else that have so many shots."""
        n_exact = len(self.horizons)
        return list(range(n_exact)) if shots is None else [n_exact + SHOTS.index(shots)]

    def estimated_seconds(self) -> float:
        """Its time, from timing a few steps of a model that takes the same solver."""
        model = self.reservoir
        alike = replace(
            named_reservoir("critical", model.n_sites),
            interaction=model.interaction,
            dissipation=Dissipation(jumps=model.rates.jumps),
            scramble=model.scramble and replace(model.scramble, seed=0),
        )
        unread, read = _seconds_per_step(alike, False), _seconds_per_step(alike, True)
        return 2 * self.signals.n_per_class * (self.washout * unread + self.horizons[-1] * read)


class DeviceTrial(Settings):
    """The `compressed` preset within one QPU minute, rehearsed under realistic noise.

    The reservoir keeps its Hamiltonian and its drive, and loses its engineered dissipation. A dense
    one gets the windows and shots that the minute buys for a chain.
    """

    reservoir: Reservoir
    signals: SignalChoice

    def features(self) -> np.ndarray:
        """The features as a single row, since windows have no horizon."""
        feature_map, engine, signals = self._job()
        return feature_map.transform(signals, engine, is_training=True)[None]

    def rows(self, shots: int | None) -> list[int]:
        """The one row of its features, whose shots the budget has fixed."""
        return [0]

    def estimated_seconds(self) -> float:
        """Its time, from timing a few signals of a model that takes the same engine."""
        name = "GUE" if self.reservoir.scramble else "critical"
        alike = named_reservoir(name, self.reservoir.n_sites)
        return _device_seconds(DeviceTrial(alike, replace(self.signals, seed=0)))

    def _job(self) -> tuple[FeatureMap, Engine, Signals]:
        closed, seed = replace(self.reservoir, dissipation=None), self.signals.seed
        setup = replace(
            PRESETS["compressed"], reservoir=replace(closed, scramble=None), input_scaling=None
        )
        experiment = within_budget(
            Experiment.of(load_signals(self.signals), setup, seed=seed), DEFAULT_SECONDS
        )
        task = classification_of(experiment)
        assert experiment.shots is not None
        engine = DenseShots(experiment.shots, seed) if closed.scramble else experiment.engine()
        return replace(task.feature_map, reservoir=closed), engine, task.data.signals


Trial = ExactTrial | DeviceTrial


@dataclass(frozen=True)
class Ensemble:
    """One trial for each seed. `changes` are made to the named reservoir."""

    reservoir: str
    size: Size
    signals: str = "duffing"
    changes: tuple[tuple[str, Any], ...] = ()
    washout: int = WASHOUT
    on_device: bool = False

    def trials(self) -> list[Trial]:
        """Its trials, in the order of their seeds."""
        return [self._trial(seed) for seed in range(self.size.n_seeds)]

    def _trial(self, seed: int) -> Trial:
        named = named_reservoir(self.reservoir, self.size.n_sites, seed)
        reservoir = replace(named, **dict(self.changes))
        signals = SignalChoice(self.signals, self.size.n_per_class, seed)
        if self.on_device:
            return DeviceTrial(reservoir, signals)
        return ExactTrial(reservoir, signals, self.size.horizons, self.washout)


@cache
def _seconds_per_step(reservoir: Reservoir, read: bool) -> float:
    # Enough work to drown the overheads, and no more.
    if Compressed().carries(reservoir):
        each = 256
    elif reservoir.scramble:
        each = 4 ** max(0, 8 - reservoir.n_sites)
    else:
        each = 32
    n_signals, n_steps = thread_count() * each, 60
    signals, seconds = np.ones((n_signals, n_steps, 1)), []
    feeds = [Feed(signals, np.arange(0 if read else 5 * n_steps - 1, 5 * n_steps))] * 2
    for _ in ExactEngine().stream(reservoir, feeds, Moments(reservoir.n_sites, NEIGHBOURS)):
        seconds.append(time.perf_counter())
    return (seconds[1] - seconds[0]) / (n_signals * n_steps)


@cache
def _device_seconds(trial: DeviceTrial) -> float:
    feature_map, engine, signals = trial._job()
    few = signals[: max(1, len(signals) // 10)]
    feature_map.transform(few[:1], engine)  # compiles the kernels and chooses the tiles
    start = time.perf_counter()
    feature_map.transform(few, engine)
    return (time.perf_counter() - start) * len(signals) / len(few)

"""The units of work, their sizes, and the folder that keeps the finished ones."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from qrc_hw import datasets, progress
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.experiments.paper_sizes import Size
from qrc_hw.learning.scaling import scale
from qrc_hw.learning.splits import random_splits
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import NEIGHBOURS, Moments
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.scramble import Scramble
from qrc_hw.parallel import thread_count
from qrc_hw.settings import to_plain
from qrc_hw.storage import digest, intact, read_arrays, write_arrays
from qrc_hw.studies.horizons import HorizonScan, horizon_features

WASHOUT = 200
SHOTS = (4096, 100_000)
_UNIT_VERSION = 2


def named_reservoir(name: str, n_sites: int = 8, seed: int = 0) -> Reservoir:
    critical = Reservoir.aah(n_sites)
    return {
        "delocalised": Reservoir.aah(n_sites, delta=0.5),
        "critical": critical,
        "localised": Reservoir.aah(n_sites, delta=3.0),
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


@dataclass(frozen=True)
class SignalChoice:
    """`kind` is duffing, random phase, unit variance or logistic."""

    kind: str
    n_per_class: int
    seed: int


@lru_cache(maxsize=64)
def load(which: SignalChoice) -> datasets.Dataset:
    """Scaled to [−1, 1] as in the paper, or else to unit variance."""
    if which.kind == "logistic":
        data = datasets.logistic(which.n_per_class, which.seed)
    else:
        data = datasets.duffing(which.n_per_class, which.kind == "random phase", which.seed)
    scaled = scale(np.transpose(data.signals), None)
    if which.kind == "unit variance":
        scaled = (scaled - scaled.mean(axis=0)) / scaled.std(axis=0)
    return replace(data, signals=np.ascontiguousarray(scaled.T))


@dataclass(frozen=True)
class Trial:
    reservoir: Reservoir
    signals: SignalChoice
    horizons: tuple[int, ...]
    washout: int

    @property
    def name(self) -> str:
        return digest([_UNIT_VERSION, SHOTS, to_plain(self)])[:20]


@dataclass(frozen=True)
class Ensemble:
    """One trial for each seed. `changes` are made to the named reservoir."""

    reservoir: str
    size: Size
    signals: str = "duffing"
    changes: tuple[tuple[str, Any], ...] = ()
    washout: int = WASHOUT

    def trials(self) -> list[Trial]:
        return [
            Trial(
                replace(
                    named_reservoir(self.reservoir, self.size.n_sites, seed), **dict(self.changes)
                ),
                SignalChoice(self.signals, self.size.n_per_class, seed),
                self.size.horizons,
                self.washout,
            )
            for seed in range(self.size.n_seeds)
        ]


class Lab:
    """Runs trials, and saves each one's features under a hash of its settings."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def missing(self, ensembles: Iterable[Ensemble]) -> list[Trial]:
        """Low seeds first, so that a run that is cut short has whole comparisons."""
        trials = dict.fromkeys(trial for one in ensembles for trial in one.trials())
        unsaved = [trial for trial in trials if not self._file(trial).exists()]
        return sorted(unsaved, key=lambda trial: trial.signals.seed)

    def run(self, trials: list[Trial]) -> None:
        with progress.task("trials", len(trials)) as advance:
            for trial in trials:
                data, seed = load(trial.signals), trial.signals.seed
                found = horizon_features(
                    trial.reservoir, data.signals, trial.horizons, trial.washout, SHOTS, seed
                )
                write_arrays(self._file(trial), {"features": found, "labels": data.required_labels()})
                advance(1)

    def scans(
        self, ensemble: Ensemble, readout: str = "paper", shots: int | None = None
    ) -> list[HorizonScan]:
        """One for each seed. With shots, at the shortest horizon only."""
        scans = []
        for trial in ensemble.trials():
            with intact(self._file(trial), "Delete it, and it is computed again.") as path:
                saved = read_arrays(path)
                features, labels = saved["features"], saved["labels"]
            n = len(trial.horizons)
            wanted = features[:n] if shots is None else features[[n + SHOTS.index(shots)]]
            scans.append(
                HorizonScan(wanted, labels, random_splits(labels, trial.signals.seed), readout)
            )
        return scans

    def _file(self, trial: Trial) -> Path:
        return self.folder / f"{trial.name}.npz"


def estimated_seconds(trials: Iterable[Trial]) -> float:
    """From timing a few steps of each kind of model on this machine."""
    rates: dict[object, tuple[float, float]] = {}
    total = 0.0
    for trial in trials:
        model = trial.reservoir
        kind = (
            model.n_sites,
            model.interaction,
            model.rates.jumps,
            model.scramble and model.scramble.conserves_number,
        )
        if kind not in rates:
            rates[kind] = _seconds_per_step(model, False), _seconds_per_step(model, True)
        unread, read = rates[kind]
        total += 0.5 + 2 * trial.signals.n_per_class * (
            trial.washout * unread + trial.horizons[-1] * read
        )
    return total


def _seconds_per_step(reservoir: Reservoir, read: bool) -> float:
    # Enough work to drown the overheads, and no more.
    if Compressed().carries(reservoir):
        each = 256
    elif reservoir.scramble:
        each = 4 ** max(0, 8 - reservoir.n_sites)
    else:
        each = 32
    n_signals, n_steps = thread_count() * min(each, 256), 60
    signals, seconds = np.ones((n_signals, n_steps, 1)), []
    feeds = [Feed(signals, np.arange(0 if read else 5 * n_steps - 1, 5 * n_steps))] * 2
    for _ in ExactEngine().stream(reservoir, feeds, Moments(reservoir.n_sites, NEIGHBOURS)):
        seconds.append(time.perf_counter())
    return (seconds[1] - seconds[0]) / (n_signals * n_steps)

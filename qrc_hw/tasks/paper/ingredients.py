"""The paper's reservoirs and signals, by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from qrc_hw import datasets
from qrc_hw.learning.signals import scale
from qrc_hw.model.hamiltonians import Scramble
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.base import Settings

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
def load(which: SignalChoice) -> datasets.Dataset:
    """The signals, scaled to [−1, 1] as in the paper, or else to unit variance."""
    data = _GENERATORS[which.kind](which.n_per_class, seed=which.seed)
    scaled = scale(np.transpose(data.signals), None)
    if which.kind == "unit variance":
        scaled = (scaled - scaled.mean(axis=0)) / scaled.std(axis=0)
    return replace(data, signals=np.ascontiguousarray(scaled.T))

"""What a few random inputs show about a reservoir, without noise and at no cost."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.statistics import rms
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.operators import drive_operators, qubit_hamiltonian
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait

_N_SIGNALS = 3
_ROUNDING = 1e-9
_SOME_DECAY = Dissipation(0.0, 0.05, 0.0, "qubit")
_MOST_SECONDS = 10.0  # for one signal


def require_response(
    engine: Engine, reservoir: Reservoir, feed: Feed, observables: Observables
) -> None:
    """Raise InputError if, on signals like this feed's, no input can change the observables."""
    if not _responds(engine, reservoir, feed, observables):
        raise InputError(
            "the input cannot change these observables, so a score would come from noise alone. "
            "That happens if kappa is 0, if the drive commutes with the Hamiltonian or with what "
            "is read, if no coupling leads from the driven sites to those that are read, or if a "
            "window is a single Trotter step"
        )


def distance_between(
    first: Engine, second: Engine, reservoir: Reservoir, feed: Feed, observables: Observables
) -> float:
    """The rms difference of two engines' readings without noise, over the observables' ranges."""
    ours, theirs = (_readings(engine, reservoir, feed, observables) for engine in (first, second))
    return rms(ours - theirs)


def _responds(engine: Engine, reservoir: Reservoir, feed: Feed, observables: Observables) -> bool:
    # Nearly every reservoir responds within two values, and is far quicker without dissipation.
    n_steps = min(2, feed.signals.shape[1])
    start = Feed(feed.signals[:, :n_steps], np.array([n_steps * reservoir.n_nodes - 1]))
    with suppress(InputError):
        if _differ(engine, replace(reservoir, dissipation=None), start, observables):
            return True
    has_noise = engine.stands_for_a_device or getattr(engine, "has_gate_noise", False)
    if reservoir.circuit and reservoir.is_closed and has_noise:  # which may be what makes it work
        reservoir = replace(reservoir, dissipation=_SOME_DECAY)
    try:
        return _differ(engine, reservoir, feed, observables)
    except InputError:
        return not _drive_is_conserved(reservoir, feed.n_channels, observables)


def _differ(engine: Engine, reservoir: Reservoir, feed: Feed, observables: Observables) -> bool:
    """Whether random inputs give different readings. Raises InputError if they cannot be had."""
    if _without_noise(engine, reservoir).seconds(reservoir, feed, observables) > _MOST_SECONDS:
        raise InputError("this model takes too long to try")
    return np.ptp(_readings(engine, reservoir, feed, observables), axis=0).max() > _ROUNDING


def _readings(
    engine: Engine, reservoir: Reservoir, feed: Feed, observables: Observables
) -> np.ndarray:
    inputs = np.random.default_rng(0).uniform(-1, 1, (_N_SIGNALS, *feed.signals.shape[1:]))
    simulator = _without_noise(engine, reservoir)
    (trace,) = simulator.stream(reservoir, [Feed(inputs, feed.read_at)], observables)
    return trace.values / observables.spans.clip(min=1e-150)


def _without_noise(engine: Engine, reservoir: Reservoir) -> Engine:
    """A noiseless engine that evolves the state as this one does: in steps, or exactly."""
    circuits = engine.circuits_for(reservoir)
    return (
        ExactEngine()
        if isinstance(circuits, Compressed | None)
        else EmulatorEngine(circuits, None, 0)
    )


def _drive_is_conserved(reservoir: Reservoir, n_channels: int, observables: Observables) -> bool:
    """For a model too large to try: whether the input only turns phases that nothing feels."""
    if not reservoir.is_driven_by_field or reservoir.rates.operators:
        return False
    if not reservoir.kappa:
        return True
    if reservoir.scramble or Trait.OTHER_BASIS in observables.traits:
        return False
    undriven = qubit_hamiltonian(reservoir)
    for drive in drive_operators(reservoir, n_channels + len(reservoir.feedback)):
        commutator = (undriven @ drive - drive @ undriven).simplify(atol=0, rtol=0)
        size = np.abs(undriven.coeffs).max() * np.abs(drive.coeffs).max()
        if drive.paulis.x.any() or np.abs(commutator.coeffs).max() > _ROUNDING * size:
            return False
    return True

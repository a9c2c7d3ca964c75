"""Whether a readout that was trained on one engine's features may be given another engine's."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine, KnowsUnset, require_engine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.probes import distance_between
from qrc_hw.learning.protocols.cuts import spread
from qrc_hw.learning.signals import Signals
from qrc_hw.learning.statistics import rms

SIMULATION = "a simulation"
_SAME_EVOLUTION = 0.01  # fine Trotter steps are about 0.001 from the continuous model, coarse 0.1
_MOST_TRIED = 200  # signals
_SLACK = 0.03  # the share of the classes, or of the numbers' spread, that may change
_NOISE = (
    "device",
    "noise_model",
    "mitigation",
    "tiles",
    "line",
    "transmons",
    "twirling",
    "dynamical_decoupling",
)
_REMEDY = "Leave the engine out, or train again on the one that is to predict"


@dataclass(frozen=True, eq=False)
class Trained:
    """A trained readout, with the feature map and the engine that its features came from.

    Attributes:
        decide: from rows of features to answers.
    """

    feature_map: FeatureMap
    engine: Engine
    decide: Callable[[np.ndarray], np.ndarray]
    is_classifier: bool

    def engine_for(self, given: Engine | None, signals: Signals) -> Engine:
        """The engine to predict these signals with: its own, or the given one once that is checked.

        The given engine takes what it left unset from the own one. It has to evolve the state in
        the same way. If its noise is another, a simulation has to show that the answers stay.

        Raises:
            InputError: before any QPU time is spent, if the readout would not hold on it.
        """
        if given is None or given is self.engine:
            return self.engine
        require_engine(given)
        engine = given.completed(self._settings()) if isinstance(given, KnowsUnset) else given
        self._require_same_evolution(engine)
        if differences := self._differences(engine):
            self._require_same_answers(engine, differences, signals)
        return engine

    def _settings(self) -> dict[str, Any]:
        """The settings that another engine takes over, including a lack of shots or of a device."""
        own, circuits = self.engine, self.engine.circuits_for(self.feature_map.reservoir)
        settings = own.handed_on() if isinstance(own, KnowsUnset) else {}
        return {"shots": None} | settings | {"circuits": circuits}

    def _require_same_evolution(self, engine: Engine) -> None:
        feature_map, reservoir = self.feature_map, self.feature_map.reservoir
        ours, theirs = (each.circuits_for(reservoir) for each in (self.engine, engine))
        if ours == theirs:
            return
        # On a device, other circuits have other errors, even where they compute the same.
        if ours is None or not engine.runs_elsewhere:
            probe = (reservoir, feature_map.longest_piece(), feature_map.observables)
            if distance_between(self.engine, engine, *probe) <= _SAME_EVOLUTION:
                return
        raise InputError(
            f"the model was trained on features from {ours or 'the continuous model'}, and the "
            f"{engine.name} engine would run {theirs or 'the continuous model'}, which gives "
            f"others. {_REMEDY}"
        )

    def _differences(self, engine: Engine) -> list[str]:
        """The settings that make another engine's features noisy in another way."""
        own, reservoir = self.engine, self.feature_map.reservoir
        shots = [getattr(each, "shots", None) or np.inf for each in (own, engine)]
        found = ["shots"] if shots[1] < shots[0] else []
        if own.circuits_for(reservoir) != engine.circuits_for(reservoir):
            found.append("circuits")
        if not (own.runs_elsewhere or engine.runs_elsewhere):
            return found + [
                name for name in _NOISE if _setting(own, name) != _setting(engine, name)
            ]
        mitigations = {getattr(each, "mitigation", None) for each in (own, engine)} - {None}
        return [*found, "mitigation"] if len(mitigations) > 1 else found

    def _require_same_answers(
        self, engine: Engine, differences: list[str], signals: Signals
    ) -> None:
        """Raise InputError if the engine changes more answers than fresh shots would."""
        which = (
            f"the {engine.name} engine differs from the model's own in: {', '.join(differences)}"
        )
        if self.engine.runs_elsewhere:
            raise InputError(f"{which}, which changes the features. {_REMEDY}")
        some = [signals[index] for index in spread(np.arange(len(signals)), _MOST_TRIED)]

        def answers(on: Engine) -> np.ndarray:
            return self.decide(self.feature_map.transform(some, on))

        own, again = (answers(_with_seed(self.engine, seed)) for seed in (1, 2))
        tried = answers(_with_seed(self._stand_in(engine), 3))
        if self.is_classifier:
            moved, allowed = np.mean(tried != own), np.mean(again != own) + _SLACK
            effect = f"changes {moved:.0%} of its answers"
        else:
            moved, allowed = rms(tried - own), rms(again - own) + _SLACK * own.std()
            allowed += 1e-6 * rms(own)  # a single signal has no spread
            effect = f"moves its answers by {moved:.3g} rms"
        if moved > allowed:
            raise InputError(
                f"{which}. On {len(some):,} of these signals, that {effect}. {_REMEDY}"
            )

    def _stand_in(self, engine: Engine) -> Engine:
        """An engine that shows the effect of this one's settings at no cost."""
        if not engine.runs_elsewhere:
            return engine
        settings = {name: getattr(engine, name) for name in ("shots", "mitigation")}
        circuits = engine.circuits_for(self.feature_map.reservoir)
        return EmulatorEngine(circuits, **settings).completed(self._settings())


def source_of(engine: Engine) -> str:
    """Whose errors an engine's features have, in words: a backend's name, if it has one."""
    if not engine.runs_elsewhere:
        return SIMULATION
    backend = getattr(engine, "backend", None)
    return str(getattr(backend, "name", backend) or "a sampler")


def warn_of_unknown_noise(trained_on: str, predicting_on: str) -> None:
    """Warn if a model predicts on another device than the one it was trained on.

    Only paid shots can tell how one device's errors differ from another's, or from simulated ones.
    """
    if trained_on != predicting_on:
        warnings.warn(
            f"the model was trained on {trained_on}, whose errors are not those of "
            f"{predicting_on}; check it there on some signals with known answers",
            stacklevel=1,
        )


def _setting(engine: Engine, name: str) -> Any:
    """An engine's setting; None if it has no such setting, or one that changes nothing."""
    value = getattr(engine, name, None)
    if name == "line" and value is not None:
        return None if value.is_ideal and not _setting(engine, "transmons") else value
    if name in ("mitigation", "twirling", "dynamical_decoupling"):
        return value if _setting(engine, "device") or _setting(engine, "noise_model") else None
    return value


def _with_seed(engine: Any, seed: int) -> Engine:
    has_seed = isinstance(engine, KnowsUnset)
    return replace(engine, seed=seed) if has_seed else engine

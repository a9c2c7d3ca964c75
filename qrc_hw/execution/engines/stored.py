"""The engines that a file can name. None can spend QPU time or name a program to run."""

from typing import Any, Literal, get_args

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.aer import AerEngine
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.dynamics.engine import DynamicsEngine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine

EngineName = Literal["exact", "emulator", "aer", "dynamics"]
StoredEngine = ExactEngine | EmulatorEngine | AerEngine | DynamicsEngine
ENGINES: dict[str, Any] = {engine.name: engine for engine in get_args(StoredEngine)}


def is_storable(engine: Engine) -> bool:
    """Whether a saved model can hold this engine."""
    return isinstance(engine, StoredEngine) and getattr(engine, "noise_model", None) is None


def storable(engine: Engine) -> StoredEngine:
    """The engine itself. Raises InputError if a saved model cannot hold it."""
    if not isinstance(engine, StoredEngine):
        raise InputError(
            f"a model cannot hold the {engine.name} engine, since no file may spend QPU time. "
            "Pickle the estimator, or train by `qrc-hw ibm submit`, whose report holds a model"
        )
    if not is_storable(engine):
        raise InputError("a model cannot hold a noise model; pickle the estimator instead")
    return engine

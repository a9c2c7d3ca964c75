"""Engines as plain data, for saved models. None can spend QPU time or name a program to run."""

import json
from typing import Any

from qrc_hw.devices.device import Device
from qrc_hw.devices.profile import calibration_from_dict, profile_text
from qrc_hw.engines.aer import AerEngine
from qrc_hw.engines.base import Engine
from qrc_hw.engines.dynamics.engine import DynamicsEngine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError
from qrc_hw.settings import from_plain, to_plain

# The engines that a file can name.
ENGINES: dict[str, Any] = {
    engine.name: engine for engine in (ExactEngine, EmulatorEngine, AerEngine, DynamicsEngine)
}


def engine_to_dict(engine: Engine) -> dict[str, Any]:
    if engine.name not in ENGINES:
        raise InputError(
            f"a model cannot hold the {engine.name} engine, since no file may spend QPU time. "
            "Pickle the estimator, or train by `qrc-hw ibm submit`, whose report holds a model"
        )
    if getattr(engine, "noise_model", None) is not None:
        raise InputError("a model cannot hold a noise model; pickle the estimator instead")
    stored = {"name": engine.name} | to_plain(engine)
    if device := getattr(engine, "device", None):
        stored["device"] = json.loads(profile_text(device))
    return stored


def engine_from_dict(stored: dict[str, Any]) -> Engine:
    settings = {key: value for key, value in stored.items() if key != "name"}
    if settings.get("device") is not None:
        settings["device"] = Device.of(calibration_from_dict(settings["device"], "its device"))
    return from_plain(ENGINES[stored["name"]], settings)

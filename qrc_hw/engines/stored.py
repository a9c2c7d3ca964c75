"""Engines as plain data, for saved models. Nothing stored can spend QPU time or start a program."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from qrc_hw.circuits.stored import circuits_from_dict, circuits_to_dict
from qrc_hw.devices.device import Device
from qrc_hw.devices.profile import calibration_from_dict, profile_text
from qrc_hw.engines.aer import AerEngine
from qrc_hw.engines.base import Engine
from qrc_hw.engines.dynamics.engine import DynamicsEngine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import InputError
from qrc_hw.model.pulse import ControlLine


def engine_to_dict(engine: Engine) -> dict[str, Any]:
    stored: dict[str, Any] = {"name": engine.name}
    if isinstance(engine, DynamicsEngine):
        return stored | {"line": asdict(engine.line), "shots": engine.shots, "seed": engine.seed}
    if isinstance(engine, Simulator):
        tiles = engine.tiles
        return (
            stored
            | vars(engine)
            | {
                "circuits": engine.circuits and circuits_to_dict(engine.circuits),
                "device": engine.device and json.loads(profile_text(engine.device)),
                "tiles": [list(tile) for tile in tiles] if isinstance(tiles, Sequence) else tiles,
            }
        )
    if not isinstance(engine, ExactEngine):
        raise InputError(f"a model cannot hold the {engine.name} engine; replace it by a simulator")
    return stored


def engine_from_dict(stored: dict[str, Any]) -> Engine:
    if stored["name"] == "exact":
        return ExactEngine()
    if stored["name"] == "dynamics":
        return DynamicsEngine(ControlLine(**stored["line"]), stored["shots"], stored["seed"])
    return {"aer": AerEngine, "emulator": EmulatorEngine}[stored["name"]](
        stored["circuits"] and circuits_from_dict(stored["circuits"]),
        stored["shots"],
        stored["seed"],
        None
        if stored["device"] is None
        else Device.of(calibration_from_dict(stored["device"], "its device")),
        stored["mitigation"],
        stored["tiles"],
    )

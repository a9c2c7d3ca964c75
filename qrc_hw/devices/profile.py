"""Device profiles: our own versioned JSON, meant to be read and edited."""

import json
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from qrc_hw.devices.calibration import Calibration
from qrc_hw.settings.base import SettingsTable, from_table
from qrc_hw.storage.documents import digest, intact, read_json
from qrc_hw.storage.formats import PROFILE


def profile_text(calibration: Calibration) -> str:
    """JSON with a line for each qubit and coupler. An unlimited T1 or T2 is written as null."""
    return _text(_document(calibration))


def profile_digest(calibration: Calibration) -> str:
    """Of the numbers that a rehearsal uses. Result folders record it, so the recipe is fixed."""

    def rehearsed(document: dict[str, Any]) -> dict[str, Any]:
        del document["lacks"]
        for coupler in document["couplers"]:
            del coupler["rzz_error"]
        for qubit in document["qubits"]:
            if qubit["read_reset_ns"] is None:
                del qubit["read_reset_ns"]
        published = document["published"]
        return document | {"version": 2, "published": published and rehearsed(published)}

    return digest(_text(rehearsed(_document(calibration))))


def _document(calibration: Calibration) -> dict[str, Any]:
    document = PROFILE.stamp | asdict(replace(calibration, published=None))
    document["qubits"] = tuple(
        {"index": index} | {key: None if v == math.inf else v for key, v in qubit.items()}
        for index, qubit in enumerate(document["qubits"])
    )
    return document | {"published": calibration.published and _document(calibration.published)}


def _text(document: dict[str, Any]) -> str:
    def written(value: Any) -> str:
        if isinstance(value, tuple) and value:
            return "[\n" + ",\n".join(f"    {written(item)}" for item in value) + "\n  ]"
        return json.dumps(value, ensure_ascii=False)

    entries = {key: written(value) for key, value in document.items()}
    if document["published"] is not None:
        entries["published"] = _text(document["published"]).strip().replace("\n", "\n  ")
    return "{\n" + ",\n".join(f'  "{key}": {text}' for key, text in entries.items()) + "\n}\n"


def read_profile(path: Path) -> Calibration:
    """The calibration in a profile of any version. Raises InputError if the file is damaged."""
    document = read_json(path)
    with intact(path):
        return from_table(Calibration, profile_table(document, path))


def profile_table(document: Any, path: Path) -> SettingsTable:
    """A profile's document as the table of a `Calibration`, for use inside `intact`."""
    table = PROFILE.current(document, path)
    if (published := table["published"]) is not None:
        if published.get("published") is not None:
            raise ValueError("its published calibration has one of its own")
        table["published"] = profile_table(published, path)
    qubits = [dict(qubit) for qubit in table["qubits"]]
    for index, qubit in enumerate(qubits):
        if qubit.pop("index") != index:
            raise ValueError('qubits must be listed in order; set "usable": false to drop one')
        qubit |= {key: math.inf for key in ("t1_us", "t2_us") if qubit[key] is None}
    return table | {"qubits": qubits}

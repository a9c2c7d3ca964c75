"""Device profiles: our own versioned JSON, meant to be read and edited."""

import json
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from qrc_hw.devices.calibration import Calibration, Coupler, Qubit
from qrc_hw.errors import InputError
from qrc_hw.formats import StoredProfile, StoredProfileV1, StoredProfileV2
from qrc_hw.storage import checked_document, digest, read_json, stamp

FORMAT, VERSION = "qrc-hw device profile", 3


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
    document = stamp(FORMAT, VERSION) | asdict(replace(calibration, published=None))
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
    return calibration_from_dict(read_json(path), path)


def calibration_from_dict(stamped: Any, path: Path | str) -> Calibration:
    document, _ = checked_document(
        stamped, path, FORMAT, {1: StoredProfileV1, 2: StoredProfileV2, VERSION: StoredProfile}
    )
    if (published := document.get("published")) is not None:
        if published.get("published") is not None:
            raise InputError(f"{path} is damaged: its published calibration has one of its own")
        document["published"] = calibration_from_dict(published, f"{path}, published")
    where = ""
    try:
        qubits, couplers = [], []
        for index, qubit in enumerate(document.pop("qubits")):
            where = f", qubit {index}"
            if qubit.pop("index") != index:
                raise InputError('qubits must be listed in order; set "usable": false to drop one')
            times = {k: math.inf if qubit[k] is None else qubit[k] for k in ("t1_us", "t2_us")}
            qubits.append(Qubit(**qubit | times))
        for index, coupler in enumerate(document.pop("couplers")):
            where = f", coupler {index}"
            couplers.append(Coupler(**coupler))
        where = ""
        return Calibration(qubits=tuple(qubits), couplers=tuple(couplers), **document)
    except InputError as error:
        raise InputError(f"{path}{where}: {error}") from error

"""Device profiles: our own versioned JSON, meant to be read and edited."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from qrc_hw.devices.device import Coupler, Device, Qubit
from qrc_hw.errors import InputError
from qrc_hw.storage import read_json, stamp, unstamped

FORMAT, VERSION = "qrc-hw device profile", 1


def profile_text(device: Device) -> str:
    """An unlimited T1 or T2 is written as null."""
    document = stamp(FORMAT, VERSION) | asdict(device)
    document["qubits"] = tuple(
        {"index": index} | {key: None if v == math.inf else v for key, v in qubit.items()}
        for index, qubit in enumerate(document["qubits"])
    )

    def written(value: Any) -> str:
        if isinstance(value, tuple) and value:
            return "[\n" + ",\n".join(f"    {written(item)}" for item in value) + "\n  ]"
        return json.dumps(value, ensure_ascii=False)

    return "{\n" + ",\n".join(f'  "{key}": {written(v)}' for key, v in document.items()) + "\n}\n"


def read_profile(path: Path) -> Device:
    return device_from_dict(read_json(path), path)


def device_from_dict(stamped: Any, path: Path | str) -> Device:
    document = unstamped(stamped, path, FORMAT, VERSION)
    where = ""
    try:
        qubits, couplers = [], []
        for index, qubit in enumerate(document.pop("qubits")):
            where = f", qubit {index}"
            if qubit.pop("index") != index:
                raise InputError('qubits must be listed in order; set "usable": false to drop one')
            times = {k: math.inf if qubit[k] is None else qubit[k] for k in ("t1_us", "t2_us")}
            qubits.append(_complete(Qubit, qubit | times))
        where = ""
        for index, coupler in enumerate(document.pop("couplers")):
            where = f", coupler {index}"
            couplers.append(_complete(Coupler, coupler))
        where = ""
        return _complete(Device, document | {"qubits": qubits, "couplers": couplers})
    except KeyError as error:
        raise InputError(f"{path}{where}: the entry {error} is missing") from error
    except (TypeError, AttributeError, InputError) as error:
        raise InputError(f"{path}{where}: {error}") from error


def _complete(kind: Any, values: dict[str, Any]) -> Any:
    """A missing error must not pass for an ideal one."""
    for name in kind.__dataclass_fields__:
        if name not in values:
            raise KeyError(name)
    if not isinstance(values.get("usable", True), bool):
        raise InputError(f"usable must be true or false, got {values['usable']!r}")
    return kind(**values)

"""A choice of circuits as plain data."""

from typing import Any

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.trotter import Trotter


def circuits_to_dict(circuits: Compiler) -> dict[str, Any]:
    return {"kind": "trotter" if isinstance(circuits, Trotter) else "compressed", **vars(circuits)}


def circuits_from_dict(stored: dict[str, Any]) -> Compiler:
    kind = {"compressed": Compressed, "trotter": Trotter}[stored["kind"]]
    return kind(**{name: value for name, value in stored.items() if name != "kind"})

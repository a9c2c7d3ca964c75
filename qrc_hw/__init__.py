"""Quantum reservoir computing with free-fermion chains, on simulated and real qubits."""

from typing import Any

import lazy_loader

# The names are in __init__.pyi. They load on first use, so that `qrc-hw --help` is instant.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name != "__version__":
        return _load(name)
    from importlib import metadata

    return metadata.version("qrc-hw")

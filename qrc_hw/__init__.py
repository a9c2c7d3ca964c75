"""Quantum reservoir computing with free-fermion chains, on simulated and real qubits."""

import lazy_loader

# The names are in __init__.pyi. They load on first use, so that `qrc-hw --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

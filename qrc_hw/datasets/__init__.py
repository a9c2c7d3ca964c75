"""Built-in signals, and readers of users' files."""

from qrc_hw.datasets.attractors import henon, lorenz, rossler
from qrc_hw.datasets.built_in import duffing, equalisation, logistic, mackey_glass, narma, parity
from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.containers import Dataset, Series
from qrc_hw.datasets.readers.files import read_series, read_signals
from qrc_hw.datasets.readers.in_memory import as_series

__all__ = [
    "Choices",
    "Dataset",
    "Series",
    "as_series",
    "duffing",
    "equalisation",
    "henon",
    "logistic",
    "lorenz",
    "mackey_glass",
    "narma",
    "parity",
    "read_series",
    "read_signals",
    "rossler",
]

"""Built-in signals, and readers of users' files."""

from qrc_hw.datasets.attractors import duffing, logistic
from qrc_hw.datasets.benchmarks import equalisation, mackey_glass, narma
from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.dataset import Dataset
from qrc_hw.datasets.files import read_signals
from qrc_hw.datasets.series import Series, as_series
from qrc_hw.datasets.series_files import read_series

__all__ = [
    "Choices",
    "Dataset",
    "Series",
    "as_series",
    "duffing",
    "equalisation",
    "logistic",
    "mackey_glass",
    "narma",
    "read_series",
    "read_signals",
]

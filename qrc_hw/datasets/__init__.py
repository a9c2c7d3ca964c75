"""Built-in signals, and readers of users' files."""

from qrc_hw.datasets.attractors import duffing, logistic
from qrc_hw.datasets.dataset import Dataset
from qrc_hw.datasets.ucr import read_ucr

__all__ = ["Dataset", "duffing", "logistic", "read_ucr"]

"""NumPy's and MATLAB's files."""

import numpy as np
import pytest
from scipy.io import savemat

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series, read_signals
from tests.datasets.samples import LABELS, SECONDS, SIGNALS

X, Y = np.random.default_rng(0).normal(size=(4, 6)).round(2), ["up", "down", "down", "up"]


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "a.npz", X=SIGNALS, y=LABELS)
    data = read_signals(tmp_path / "a.npz")
    assert np.array_equal(data.signals, SIGNALS) and data.labels.tolist() == LABELS
    np.savez(tmp_path / "b.npz", time=SECONDS, volts=SIGNALS[0])
    assert read_series(tmp_path / "b.npz")[0].values[:, 0].tolist() == SIGNALS[0].tolist()
    np.save(tmp_path / "c.npy", SIGNALS.reshape(3, 2, 9))
    with pytest.raises(qrc.InputError, match=r'layout="rows".*layout="columns"'):
        read_signals(tmp_path / "c.npy")
    assert read_signals(tmp_path / "c.npy", Choices(layout="columns")).signals.shape == (3, 9, 2)
    np.save(tmp_path / "d.npy", np.array([{}]))
    with pytest.raises(qrc.InputError, match="never loaded"):
        read_signals(tmp_path / "d.npy")


def test_matlab_signals_with_a_cell_array_of_labels(tmp_path):
    savemat(tmp_path / "a.mat", {"X": X, "y": np.array(Y, object)})
    data = read_signals(tmp_path / "a.mat")
    assert np.array_equal(data.signals, X) and data.labels.tolist() == Y


def test_labels_in_an_npz(tmp_path):
    np.savez(tmp_path / "hot.npz", X=X, y=np.eye(3)[[2, 0, 1, 2]])
    assert read_signals(tmp_path / "hot.npz").labels.tolist() == list("2012")
    np.savez(tmp_path / "objects.npz", X=X, y=np.array(Y, object))
    with pytest.raises(qrc.InputError, match=r"y\.astype\(str\)"):
        read_signals(tmp_path / "objects.npz")

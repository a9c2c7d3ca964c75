"""Sound files, alone and in folders."""

import wave as wave_files

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_signals
from tests.datasets.samples import assert_holds, one, saved

SOUND = np.array([0, 0.5, -0.25, -1, 0.75, 0.125])


def sound_file(path, samples, n_bytes=2):
    """`samples` run from -1 to 1, with a column for each channel."""
    whole = (samples * 2 ** (8 * n_bytes - 1)).astype("<i4") + 128 * (n_bytes == 1)
    path.parent.mkdir(exist_ok=True)
    with wave_files.open(str(path), "wb") as file:
        file.setparams((samples.size // len(samples), n_bytes, 44_100, 0, "NONE", ""))
        file.writeframes(whole.astype("<i4").reshape(-1, 1).view(np.uint8)[:, :n_bytes].tobytes())
    return path


@pytest.mark.parametrize("n_bytes", [1, 2, 3, 4])
def test_sound_of_any_depth(tmp_path, n_bytes):
    assert_holds(series := one(sound_file(tmp_path / "a.WAV", SOUND, n_bytes)), SOUND)
    assert series.cadence == 1 / 44_100


def test_stereo_sound_in_floats(tmp_path):
    wavfile.write(path := tmp_path / "a.wav", 8000, np.c_[SOUND, -SOUND].astype(np.float32))
    assert_holds(one(path, columns="2"), -SOUND)
    with pytest.raises(qrc.InputError, match='columns="1"'):
        one(path).one_channel()
    with pytest.raises(qrc.InputError, match="no channel 'left'"):
        one(path, columns="left")


def test_a_folder_of_sounds(tmp_path):
    stereo = np.c_[SOUND, SOUND[::-1]]
    sound_file(tmp_path / "high/a.wav", stereo, 3)
    sound_file(tmp_path / "low/a.wav", stereo / 2)
    data = read_signals(tmp_path)
    assert np.array_equal(data.signals, [stereo, stereo / 2])
    assert data.labels.tolist() == ["high", "low"]
    sound_file(tmp_path / "low/mono.wav", SOUND)
    with pytest.raises(qrc.InputError, match=r"mono.wav has 1 channel.*columns="):
        read_signals(tmp_path)
    assert read_signals(tmp_path, Choices(columns="1")).signals.shape == (3, 6)


def test_a_recording_beside_its_export_is_read_once(tmp_path):
    sound_file(tmp_path / "a.wav", SOUND)
    saved(tmp_path, {"v": SOUND})
    assert read_signals(tmp_path).names == ["a.csv"]


@pytest.mark.parametrize("name", ["a.wav", "a.parquet"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    sound_file(tmp_path / "a.wav", SOUND)
    pd.DataFrame({"v": SOUND}).to_parquet(tmp_path / "a.parquet")
    data = (tmp_path / name).read_bytes()
    for length in range(0, len(data), len(data) // 50):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(qrc.InputError, match=name):
            one(tmp_path / name)

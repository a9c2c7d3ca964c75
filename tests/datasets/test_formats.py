"""WAV, Parquet, LabVIEW and the Monash archive's files."""

import wave as wave_files

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series, read_signals
from qrc_hw.storage.tables import reading
from tests.datasets.samples import NAN, assert_holds, one, saved, table, wave, written

SOUND = np.array([0, 0.5, -0.25, -1, 0.75, 0.125])
LEVELS = wave(24)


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


def test_another_binary_file_gets_one_message(cli, tmp_path):
    (tmp_path / "a.mp3").write_bytes(bytes(range(256)))
    assert cli.error("forecast", "a.mp3").startswith("error: a.mp3 is not text")


HOURS = pd.date_range("2025-10-25 20:00", periods=24, freq="h", tz="Europe/Oslo", name="time")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"v": LEVELS}, HOURS).drop(HOURS[5])[::-1],
        pd.DataFrame({"at": HOURS.tz_localize(None), "v": LEVELS}).drop(5),
        pd.DataFrame({"month": pd.period_range("2020-01", periods=24, freq="M"), "v": LEVELS}).drop(
            5
        ),
        pd.DataFrame({"t": HOURS - HOURS[0], "v": pd.array(LEVELS, "Float64")}).drop(5),
        pd.DataFrame({"v": LEVELS.astype(str)}).replace(str(LEVELS[5]), "n/a"),
    ],
)
def test_a_series_in_parquet(tmp_path, frame):
    frame.to_parquet(tmp_path / "a.parquet")
    assert_holds(one(tmp_path / "a.parquet"), np.where(np.arange(24) == 5, NAN, LEVELS))


@pytest.mark.parametrize("labels", [list("uvuv"), [3, 5, 3, 5], [True, False, True, False]])
def test_signals_in_parquet_are_as_in_csv(tmp_path, labels):
    signal, step = np.divmod(np.arange(24), 6)
    long = {"id": signal, "time": step, "v": LEVELS, "label": pd.Categorical(np.repeat(labels, 6))}
    wide = pd.DataFrame(LEVELS.reshape(4, 6)).add_prefix("t").assign(label=labels)
    for frame in (pd.DataFrame(long), wide):
        frame.to_parquet(tmp_path / "a.parquet")
        data, as_csv = read_signals(tmp_path / "a.parquet"), read_signals(saved(tmp_path, frame))
        assert np.array_equal(data.signals, LEVELS.reshape(4, 6))
        assert data.labels.tolist() == list(map(str, labels)) and data.summary() == as_csv.summary()


def test_parquet_that_is_too_large_or_nested(tmp_path, monkeypatch):
    pd.DataFrame({"v": [[1, 2], [3]]}).to_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(qrc.InputError, match="'v' has lists"):
        one(path)
    monkeypatch.setattr(reading, "MAX_CELLS", 47)
    pd.DataFrame({"t": range(24), "v": LEVELS}).to_parquet(path)
    with pytest.raises(qrc.InputError, match="24 rows of 2 columns; the limits"):
        one(path)


def labview(folder, x_columns, separator="\t", decimal=".", starts=(0,), stated=12):
    rows = [["LabVIEW Measurement"], ["Separator", {"\t": "Tab", ",": "Comma"}[separator]]]
    rows += [["X_Columns", x_columns], ["***End_of_Header***"]]
    for start, values in zip(starts, LEVELS.reshape(2, 12), strict=False):
        second = ["X_Value"] * (x_columns == "Multi")
        rows += [[""], ["Channels", 2], ["Samples", stated, stated], ["X0", start, start]]
        rows += [["Delta_X", 0.5, 0.5], ["***End_of_Header***"]]
        rows += [["X_Value", "Force", *second, "Strain", "Comment"]]
        for n, value in enumerate(values):
            time = "" if x_columns == "No" else start + n / 2
            rows.append([time, value, *[time] * len(second), -value, *["warm"] * (n == 0)])
    text = "\r\n".join(separator.join(map(str, row)) for row in rows)
    return written(folder, text.replace(".", decimal), "a.lvm")


@pytest.mark.parametrize("x_columns", ["No", "One", "Multi"])
@pytest.mark.parametrize("spelling", ["\t.", "\t,", ",."])
def test_labview(tmp_path, x_columns, spelling):
    path = labview(tmp_path, x_columns, *spelling, starts=(0, 7))
    with pytest.raises(
        qrc.InputError, match=r"could be column 2 \('Force'\), column . \('Strain'\);"
    ):
        one(path)
    assert_holds(series := one(path, columns="strain"), -np.insert(LEVELS, 12, [NAN, NAN]))
    assert series.cadence == 0.5


def test_labview_cut_short(tmp_path):
    with pytest.raises(qrc.InputError, match="cut short: 12 of 30 rows"):
        one(labview(tmp_path, "No", stated=30))
    with pytest.raises(qrc.InputError, match="not a whole LabVIEW file"):
        one(written(tmp_path, "LabVIEW Measurement\nSeparator\tTab\n", "a.lvm"))


@pytest.mark.parametrize(
    ("frequency", "step"),
    [("half_hourly", "30 min"), ("10_minutes", "10 min"), ("quarterly", "3 month(s)")],
)
def test_the_monash_archive(tmp_path, frequency, step):
    header = f"# made up / @attribute name string / @attribute start date / @frequency {frequency}"
    rows = "P:2001-01-01 00-00-00:4,7,1 / Q:2003-01-01 00-00-00:2.5,?,8,3"
    path = table(tmp_path, f"{header} / @data / {rows}", "a.tsf")
    with pytest.raises(qrc.InputError, match=r"2 series \('P', 'Q'\)"):
        one(path)
    assert_holds(series := one(path, series="Q"), [2.5, NAN, 8, 3])
    assert series.time_step == step
    assert len(read_series(path, choices=Choices(series="all"))) == 2

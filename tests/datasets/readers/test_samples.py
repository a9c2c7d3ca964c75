"""A code for a missing sample is never a sample, and a real value is never lost as one."""

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_signals
from tests.datasets.samples import NAN, assert_holds, light_curve, one, saved, table, wave

LEVELS = wave(40)
CODES = ["-999", "-9999", "-99.99", "999.9", "9999", "1e+20", "9.96921e+36", "-32768", "-200"]


def holed(code):
    return np.where(np.isin(np.arange(40), [7, 22]), code, LEVELS)


@pytest.mark.parametrize("code", CODES)
def test_a_code_is_asked_about_and_both_answers_work(tmp_path, code):
    path = saved(tmp_path, {"t": range(40), "level": holed(float(code))})
    with pytest.raises(qrc.InputError, match=r"line 9, column 2") as refusal:
        one(path)
    assert f'Choices(missing="{code}")' in str(refusal.value)
    assert_holds(series := one(path, missing=code), holed(NAN))
    assert series.summary()["notes"] == [f"{code} marks 2 missing sample(s)"]
    assert one(path, missing="none").values[7, 0] == pytest.approx(float(code))


@pytest.mark.parametrize(
    "values",
    [
        np.arange(1000.0)[np.r_[0:1000:2, 1:1000:2]],  # a count that reaches 999
        np.clip(40_000 * np.sin(np.arange(90.0)), -32_768, 32_767).round(),
        np.r_[LEVELS, 4321.5],
        np.tile([-3.0, 1, -1, 3], 9),
        np.tile([0.0, 0, 999], 9),
        10.0**LEVELS,
    ],
)
def test_real_values_are_not_asked_about(tmp_path, values):
    np.testing.assert_allclose(one(saved(tmp_path, {"level": values})).values[:, 0], values)


def test_a_second_code_is_asked_about_too(tmp_path):
    path = saved(tmp_path, {"level": np.r_[9999, holed(-999)]})
    with pytest.raises(qrc.InputError, match="9999 occurs 1 time"):
        one(path, missing=-999)
    assert_holds(one(path, missing=[-999, 9999]), holed(NAN))
    assert_holds(one(path, missing=[-999, "none"]), np.r_[9999, holed(NAN)])


@pytest.mark.parametrize("word", ["M", ".", "no data", "inf"])
def test_a_word_is_named_with_its_option(tmp_path, word):
    path = saved(tmp_path, {"t": range(40), "level": holed(NAN)}, na_rep=word)
    with pytest.raises(qrc.InputError, match=f'line 9.*missing="{word}"'):
        one(path)
    assert_holds(one(path, missing=word), holed(NAN))


def test_a_word_in_the_first_row_is_no_heading(tmp_path):
    assert_holds(
        one(table(tmp_path, "v / M / 5 / 7 / M / 4"), columns="v", missing="m"), [5, 7, NAN, 4]
    )


def test_a_code_marks_only_samples(tmp_path):
    assert_holds(one(table(tmp_path, "t,v / -1,5 / 0,7 / 1,-1 / 2,4"), missing=-1), [5, 7, NAN, 4])
    path = table(tmp_path, "label,e,f,g / M,1.5,M,2.5 / -1,-1,3.5,4.5 / M,6.5,0.5,-1")
    data = read_signals(path, Choices(missing=["M", -1]))
    assert data.labels.tolist() == ["M", "-1", "M"]
    np.testing.assert_array_equal(
        np.concatenate(data.signals), [1.5, NAN, 2.5, NAN, 3.5, 4.5, 6.5, 0.5]
    )


def rows(folder, signals):
    return saved(folder, pd.DataFrame(signals).add_prefix("t").assign(label=list("uvuv")))


def columns(folder, signals):
    return saved(
        folder, {"time": range(10)} | dict(zip(["u1", "v1", "u2", "v2"], signals, strict=True))
    )


def long(folder, signals):
    signal, step = np.divmod(np.arange(40), 10)
    return saved(folder, {"id": signal, "time": step, "value": signals.ravel()})


def single_precision(folder, signals):
    np.savez(folder / "a.npz", X=signals.astype(np.float32), y=list("uvuv"))
    return folder / "a.npz"


def archive(folder, signals):
    lines = [",".join(map(str, signal)) + ":u" for signal in signals]
    return table(folder, " / ".join(["@classLabel true u", "@data", *lines]), "a.ts")


def files(folder, signals):
    for index, signal in enumerate(signals):
        saved(folder, {"level": signal}, f"{index}.csv")
    return folder


@pytest.mark.parametrize("save", [rows, columns, long, single_precision, archive, files])
def test_codes_in_sets_of_signals(tmp_path, save):
    path = save(tmp_path, holed(-99.99).reshape(4, 10))
    with pytest.raises(qrc.InputError, match=r'(line \d+|signal 1, sample 8).*missing="-99.99"'):
        read_signals(path)
    data = read_signals(path, Choices(missing=-99.99))
    np.testing.assert_allclose(data.signals, holed(NAN).reshape(4, 10), 1e-6)
    assert "-99.99 marks" in data.source


def test_a_code_is_gone_before_a_light_curve_is_scaled(tmp_path):
    path = light_curve(tmp_path / "a.fits", {"TIME": np.arange(40.0), "FLUX": holed(-999)})
    assert_holds(one(path, missing=-999), holed(NAN) / np.nanmedian(holed(NAN)))


def test_a_word_cannot_apply_to_arrays(tmp_path):
    np.save(tmp_path / "a.npy", LEVELS)
    with pytest.raises(qrc.InputError, match="is a word"):
        one(tmp_path / "a.npy", missing="M")


@pytest.mark.parametrize("spelling", ["-999", "[-999.0]", '["-999", "M"]'])
def test_an_experiment_file_names_the_code(tmp_path, spelling):
    saved(tmp_path, {"level": holed(-999)})
    text = f'task.kind = "forecast" / data.source = "a.csv" / data.choices.missing = {spelling}'
    experiment = qrc.Experiment.load(table(tmp_path, text, "a.toml"))
    assert_holds(experiment.load_data().series[0], holed(NAN))
    experiment.save(tmp_path / "again.toml")
    assert qrc.Experiment.load(tmp_path / "again.toml").data == experiment.data


def test_a_command_names_its_option_and_takes_it(cli, tmp_path):
    path = saved(tmp_path, {"level": np.r_[holed(-999), wave(260)]})
    command = ["forecast", path, "--engine", "exact", "--sites", 4, "--window", 2]
    assert "--missing -999;" in (refusal := " ".join(cli.error(*command).split()))
    assert "Choices" not in refusal
    assert cli.json(*command, "--missing", "-999", "--missing", "M")["read"]["missing_samples"] == 2

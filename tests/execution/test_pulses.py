from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.learning.statistics import rms
from tests import oracle

CHAIN = qrc.Reservoir.aah(4, dissipation=None)
TRANSMONS = qrc.Transmons(tolerance=1e-6)
TIMES_NS = np.arange(0, 40, 0.5)
WITH_AN_ECHO = np.exp(-TIMES_NS / 2) + 0.15 * np.exp(-((TIMES_NS - 12) ** 2))
MEASURED = qrc.ImpulseResponse(0.5, WITH_AN_ECHO.round(6).tolist())


def readings(line, signals, read_at=(-1,)):
    return qrc.DynamicsEngine(line, transmons=TRANSMONS).run(CHAIN, signals, read_at).values


@pytest.mark.parametrize("response", [{"bandwidth_mhz": 60}, {"impulse_response": MEASURED}])
@pytest.mark.parametrize(("range_mhz", "share_left"), [(None, 0.02), (20, 0.1), (13, 0.5)])
def test_predistortion_removes_the_lines_error_within_the_range(response, range_mhz, share_left):
    signals, line = oracle.signals(8, 16), qrc.ControlLine(5, 1000, range_mhz=range_mhz, **response)
    ideal, corrected = readings(qrc.ControlLine(5), signals), replace(line, predistort=True)
    assert rms(readings(corrected, signals) - ideal) < share_left * rms(
        readings(line, signals) - ideal
    )
    played = qrc.DynamicsEngine(corrected).waveforms(CHAIN, signals[0]).site1_mhz
    assert 10 < played.abs().max() <= (range_mhz or 200) + 1e-9


def test_predistortion_gives_no_reading_a_later_value():
    signals = np.array([[0.3, -0.5, 1.0], [0.3, -0.5, -1.0]])
    first, second = readings(qrc.ControlLine(5, 1000, 40, predistort=True), signals, [9, 14])
    np.testing.assert_allclose(first[0], second[0], atol=1e-9)
    assert np.abs(first[1] - second[1]).max() > 1e-3


def test_waveforms_are_in_nanoseconds_megahertz_and_volts():
    line = qrc.ControlLine(5, 500, idle_mhz=100, ramp_ns=4, mhz_per_volt=200)
    table = qrc.DynamicsEngine(line).waveforms(CHAIN, [1.0, -0.5]).set_index("time_ns")
    assert table.site1_mhz[[-6, -4, -2, 0, 6, 8, 14]].tolist() == pytest.approx(
        [100, 75, 25, 10, 10, -5, -5]
    )
    assert table.site2_volts.iloc[[0, -1]].tolist() == pytest.approx([-0.5, -0.5])
    assert list(qrc.DynamicsEngine().waveforms(CHAIN, [1.0])) == ["time_ns", "site1_mhz"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"range_mhz": 8}, "need a range of 10 MHz"),
        ({"predistort": True}, "sample_rate_mhz"),
        ({"sample_rate_mhz": 1000, "ramp_ns": 2}, "idle_mhz"),
        ({"bandwidth_mhz": 100, "impulse_response": MEASURED}, "leave out `bandwidth_mhz`"),
        ({"sample_rate_mhz": 1000, "ramp_ns": 2, "idle_mhz": [1, 2]}, "idle_mhz"),
        ({"sample_rate_mhz": 1e13}, "samples"),
    ],
)
def test_a_line_that_cannot_work_is_refused(settings, cause):
    with pytest.raises(qrc.InputError, match=cause):
        readings(qrc.ControlLine(5, **settings), [[1.0]])


@pytest.mark.parametrize(
    ("heading", "unit", "options"),
    [
        ("time_ns", 1, {"index": False}),
        ("Time (s)", 1e-9, {"index": False, "sep": ";", "decimal": ","}),
        ("t [µs]", 1e-3, {"sep": "\t"}),
    ],
)
def test_a_response_is_read_in_any_unit_without_the_cables_delay(tmp_path, heading, unit, options):
    values = [0.0] * 10 + list(MEASURED.values)
    table = pd.DataFrame({heading: unit * 0.5 * np.arange(len(values)), "h": values})
    table.to_csv(path := tmp_path / "line.csv", **options)
    assert qrc.ImpulseResponse.read(path) == MEASURED


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"time": TIMES_NS, "h": WITH_AN_ECHO}, "unit of its times"),
        ({"time_ns": TIMES_NS**2, "h": WITH_AN_ECHO}, "evenly spaced"),
        ({"time_ns": TIMES_NS, "h": WITH_AN_ECHO.cumsum()}, "step response"),
        ({"time_ns": TIMES_NS, "a": WITH_AN_ECHO, "b": WITH_AN_ECHO}, "two columns"),
        ({"time_ns": [0, 1, 2], "h": [1, None, 0.2]}, "missing"),
        ({"time_ns": [0, 1, 2], "h": [1, -1, 0]}, "adds up to about 0"),
    ],
)
def test_a_file_that_holds_no_response_is_refused(tmp_path, columns, cause):
    pd.DataFrame(columns).to_csv(path := tmp_path / "line.csv", index=False)
    with pytest.raises(qrc.InputError, match=cause):
        qrc.ImpulseResponse.read(path)


def test_a_result_repeats_without_the_responses_file(cli, tmp_path):
    pd.DataFrame({"time_ns": TIMES_NS, "h": MEASURED.values}).to_csv("line.csv", index=False)
    first = cli.json(
        *("compare", "logistic", "--engine", "dynamics", "--sites", 3, "--steps", 4, "--t1-us", 9),
        *("--anharmonicity-mhz", -200, "--sample-rate-mhz", 1000, "--impulse-response", "line.csv"),
        *("--predistort", "--mhz-per-volt", 300, "--shots", 0, "--out", "first"),
    )
    (tmp_path / "line.csv").unlink()
    assert qrc.Experiment.load("first/experiment.toml").line.impulse_response == MEASURED
    assert cli.json("run", "first/experiment.toml", "--out", "again")["engines"] == first["engines"]
    assert "site1_volts" in pd.read_csv("first/compare_waveforms.csv")


def test_a_model_from_transmons_is_saved_and_predicts(tmp_path):
    data = qrc.datasets.logistic(n_per_class=4, seed=0)
    line = qrc.ControlLine(40, 2000, impulse_response=MEASURED)
    engine = qrc.DynamicsEngine(line, transmons=qrc.Transmons(zz_mhz=0.2, tolerance=1e-4))
    classifier = qrc.ReservoirClassifier(CHAIN, qrc.Windows(4, 3), engine)
    qrc.Model.from_estimator(classifier.fit(data.signals, data.labels)).save(tmp_path / "m.json")
    model = qrc.Model.load(tmp_path / "m.json")
    assert model.engine == engine
    assert list(model.predict(data.signals)) == list(classifier.predict(data.signals))


def test_the_study_splits_the_error_and_finds_the_best_j(cli):
    found = cli.json(
        *("study", "pulse", "logistic", "--sites", 4, "--n-per-class", 6, "--n-windows", 3),
        *("--j-mhz", 0.1, "--j-mhz", 2, "--j-mhz", 40, "--out", "study"),
    )
    slow, best, fast = found["rows"]
    assert found["best_j_mhz"] == 2 and 0.5 <= found["accuracy"] <= 1
    assert slow["decoherence"] == pytest.approx(slow["total"], rel=0.02)
    assert fast["level_2"] > 10 * fast["decoherence"] and fast["line"] > 5 * best["line"] > 0
    assert best["calibration"] == 0 and best["one_more_level"] < 1e-3
    assert pd.read_csv("study/pulse_waveforms.csv").site1_mhz.abs().max() <= 4


def test_the_studys_total_is_the_engines_distance_from_the_exact_closed_chain():
    experiment = qrc.Experiment.preset(task="pulse_study").changed(
        {"reservoir.n_sites": 3, "task.j_mhz": [4.0], "task.n_signals": 1, "task.accuracy": False}
        | {"data.n_per_class": 2, "task.t1_us": 2.0, "task.t2_us": 1.0, "transmons.zz_mhz": 0.3}
    )
    result, line = qrc.run(experiment), qrc.ControlLine(4, 1000, 200)
    engine = qrc.DynamicsEngine(line, transmons=qrc.Transmons(zz_mhz=0.3))
    decaying = replace(experiment.reservoir, dissipation=line.dissipation(2.0, 1.0))
    found = engine.run(decaying, [result.signal], [-1], "occupations")
    exact = qrc.ExactEngine().run(experiment.reservoir, [result.signal], [-1], "occupations")
    assert result.table.total[0] == pytest.approx(rms(found.values - exact.values), abs=2e-4)

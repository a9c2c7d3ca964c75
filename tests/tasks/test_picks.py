"""A small QPU budget is spent on the few kinds of windows that training signals pick."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrc_hw as qrc
from benchmarks.bands import weak_band
from qrc_hw.datasets import Dataset
from qrc_hw.learning.evaluation.splits import never_tested
from qrc_hw.learning.picking import share_a_course
from qrc_hw.learning.protocols.views import VIEWS, Part, Pick
from qrc_hw.workflow.budget import within_default_budget
from qrc_hw.workflow.preparation import prepare

SMALL = qrc.PRESETS["multiscale"].changed({"reservoir.n_sites": 4, "tiles": 2})
FOUR_SITES = ["--sites", 4, "--tiles", 2]


def notches(n_signals, seed=0, depth=0.1):
    """A large common course, with a small notch near its end in one class."""
    rng, labels, steps = np.random.default_rng(seed), np.arange(n_signals) % 2, np.arange(40)
    notch = depth * np.outer(labels, np.abs(steps - 33) < 2)
    return 5 * np.sin(steps / 3) + notch + 0.01 * rng.normal(size=notch.shape), labels


def fitted(signals, labels, seconds=30, **settings):
    return qrc.within_budget(
        qrc.Experiment.of(Dataset(signals, labels), SMALL, **settings), seconds
    )


@given(st.integers(1, 999), st.sampled_from(list(VIEWS)), st.integers(0, 99), st.integers(3, 300))
def test_a_pick_has_its_windows_in_its_part(stride, view, start, length):
    pick, signal = Pick(stride, view, Part(start, min(100, start + 25))), np.zeros((length, 1))
    whole, own = (
        qrc.Scales(n_windows=999, picks=[each.name]).fitted([signal]).cuts(1)[0]
        for each in (Pick(stride, view), pick)
    )
    places, positions = whole.positions(signal).tolist(), own.positions(signal)
    assert Pick.named(pick.name) == pick and len(positions) == own.most_pieces(length)
    shares = np.array([places.index(position) for position in positions]) / len(places)
    assert (start / 100 - 1 / len(places) <= shares).all() and (shares < (start + 25) / 100).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"picks": ["slope4"]}, "must be like"),
        ({"picks": ["stride4_slope_75to25"]}, "must be like"),
        ({"picks": ["stride4_slop"]}, "a view"),
        ({"picks": []}, "one or more"),
        ({"picks": ["stride4_slope"], "strides": [1, 2]}, "set picks to none"),
    ],
)
def test_faulty_picks_are_refused(settings, cause):
    with pytest.raises(qrc.InputError, match=cause):
        qrc.Scales(**settings)


def test_steady_signals_are_told_from_those_with_a_common_course():
    for (signals, labels), expected in ((notches(20), True), (weak_band(0.3, 20, 200), False)):
        assert share_a_course(list(np.atleast_3d(signals)), np.eye(2)[labels]) == expected


def test_a_fast_band_is_found_at_the_finest_scale():
    experiment = qrc.within_budget(
        qrc.Experiment.of(Dataset(*weak_band(0.45, 60, 100)), qrc.PRESETS["multiscale"]), 30
    )
    assert experiment.protocol.picks[0] in ("stride1_ripple", "stride1_slope")
    result = qrc.run(experiment)
    assert result.main.score > 0.9 and 28 <= result.cost["max_qpu_seconds"] <= 30


def test_a_small_notch_is_found_in_the_deviation_and_the_model_keeps_the_mean(tmp_path):
    experiment = fitted(*notches(40), test=Dataset(*notches(40, 1)))
    picks = list(map(Pick.named, experiment.protocol.picks))
    assert any("deviation" in pick.view and pick.part.stop > 80 for pick in picks)
    assert not any(a.overlaps(b) for a in picks for b in picks if a != b)
    result = qrc.run(experiment)
    even = {"protocol": qrc.Scales(9, 5, [1, 2, 3, 4], ["contrast"])}
    assert result.main.score > 0.95 and qrc.run(experiment.changed(even)).main.score < 0.8

    result.model().save(tmp_path / "model.json")
    model, (signals, labels) = qrc.Model.load(tmp_path / "model.json"), notches(40, 1)
    assert np.array_equal(model.predict(signals), result.main.predictions[0])
    gappy = [np.r_[signal[:5], np.nan, signal[6:], np.nan] for signal in signals]
    assert np.mean(model.predict(gappy) == labels) > 0.9


@pytest.mark.parametrize("has_test", [False, True])
def test_no_tested_signal_has_a_say_under_any_seed(has_test):
    signals, labels = notches(60)

    def experiment_for(values):
        test = Dataset(list(values[30:]), labels[30:]) if has_test else None
        return fitted(
            list(values[: 30 if has_test else 60]), labels[: 30 if has_test else 60], test=test
        )

    experiment, tested = experiment_for(signals), set()
    for seed, n_splits in ((0, 10), (1, 10), (2, 10)) if has_test else ((0, 50), (1, 50), (2, 1)):
        task = prepare(experiment.changed({"seed": seed, "task.n_splits": n_splits}))
        tested |= set(range(60)) - set(never_tested(task.data.splits))
    assert len(tested) == (30 if has_test else 42)
    signals[list(tested)] = 50 * np.random.default_rng(0).normal(size=(len(tested), 40))
    assert experiment_for(signals).protocol == experiment.protocol


def test_picked_windows_keep_their_tiles_from_signal_to_signal():
    scales = qrc.Scales(n_windows=5, picks=["stride1_slope", "stride2_level"])
    experiment = replace(SMALL, protocol=scales, tiles=4)
    task = prepare(qrc.Experiment.of(Dataset(*notches(20)), experiment, Dataset(*notches(20, 1))))
    plan, tiles = task.device_plan(experiment.engine()), []
    for stream in task.streams():
        tiles.append(np.hstack([plan.place(feed, 0).tiles.reshape(20, 5) for feed in stream]))
    whole_rounds, rest = np.split(np.vstack(tiles), [8], axis=1)
    assert (whole_rounds == [0, 1, 2, 3] * 2).all()
    assert set(rest[:, 0]) == {0, 2, 3} and set(rest[:, 1]) == {1, 2, 3}
    assert np.ptp(np.bincount(rest.ravel())) < 12


def test_a_file_is_rehearsed_within_a_minute_and_its_result_repeats(cli):
    np.savez("a.npz", **dict(zip("Xy", notches(40), strict=True)))
    result = cli.json("classify", "a.npz", *FOUR_SITES, "--out", "out")
    assert 55 <= result["max_qpu_seconds"] <= 60 and result["protocol"]["picks"]
    assert (
        list(qrc.Experiment.load("out/experiment.toml").protocol.picks)
        == result["protocol"]["picks"]
    )
    assert cli.json("run", "out/experiment.toml")["accuracy"] == result["accuracy"]
    in_python = SMALL.changed({"data.source": "a.npz"})
    assert qrc.run(in_python).summary()["protocol"] == result["protocol"]
    assert qrc.run(in_python, qrc.ExactEngine()).summary()["protocol"]["picks"] is None


def within_a_default_minute(experiment, fixed=()):
    return within_default_budget(prepare(experiment), fixed).experiment


def test_the_default_budget_keeps_what_the_user_gave():
    experiment = qrc.Experiment.of(Dataset(*notches(40)), SMALL)
    sized = experiment.changed({"protocol.n_windows": 50})
    assert within_a_default_minute(sized) is sized
    own = within_a_default_minute(experiment.changed({"shots": 200, "protocol.views": ["level"]}))
    assert own.shots == 200 and {Pick.named(name).view for name in own.protocol.picks} == {"level"}
    assert within_a_default_minute(experiment, ["shots"]).shots == experiment.shots


def test_a_set_too_large_for_a_minute_says_what_it_needs():
    def within_a_minute(n_signals):
        return within_a_default_minute(
            qrc.Experiment.of(Dataset(*notches(n_signals)), SMALL), ["shots"]
        )

    with pytest.warns(UserWarning, match=r"buy only \d windows .* need \d+ s"):
        within_a_minute(1000)
    with pytest.raises(qrc.InputError, match=r"5,000 signals; that needs at least (\d+) s"):
        within_a_minute(5000)


def test_a_regression_picks_too():
    rng = np.random.default_rng(0)
    sizes = rng.uniform(0, 1, 60)
    signals = rng.normal(size=(60, 80)).cumsum(axis=1) / 3 + np.outer(sizes, (-1) ** np.arange(80))
    experiment = qrc.Experiment.of(Dataset(signals, sizes), SMALL.changed({"task.kind": "regress"}))
    result = qrc.run(experiment).summary()
    assert result["r2"] > 0.8 and result["protocol"]["picks"][0].startswith("stride1_")


def test_a_file_is_submitted_within_a_minute_and_paid_for_once(cli, server):
    np.savez("a.npz", **dict(zip("Xy", notches(30, depth=3), strict=True)))
    options = ["a.npz", "--sites", 4, "--shots", 300, "--device", "ibm_small"]
    assert cli.json("ibm", "plan", *options)["max_qpu_seconds"] <= 60
    for _ in range(2):
        cli.text("ibm", "submit", *options, "--out", "run", "--yes", "--max-qpu-seconds", 60)
    result = cli.json("ibm", "collect", "run")
    assert len(server.jobs) == 1 and result["protocol"]["picks"] and result["accuracy"] > 0.8
    assert "picks" in Path("run/experiment.toml").read_text()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

import qrc_hw as qrc
from benchmarks.bands import weak_band
from qrc_hw.learning.protocols.summaries import SUMMARIES, summaries
from qrc_hw.learning.protocols.views import VIEWS
from qrc_hw.learning.readouts import LeaveOneOutClassifier


def cut_of(view, stride, n_windows=10**6, length=9):
    (cut,) = qrc.Scales(length, n_windows, stride, [view]).cuts(1)
    return cut


def plain_window(signal, centre, stride, view):
    """From the docs' table, one sample at a time, before it is sized."""

    def at(step):
        return signal[min(max(step, 0), len(signal) - 1)]

    starts = [centre - 9 * stride // 2 + block * stride for block in range(9)]
    if view == "dilated":
        values = [at(start + stride // 2) for start in starts]
    elif view in ("slope", "ripple", "faint"):
        values = [at(start + stride) - at(start) for start in starts]
    else:
        values = [np.mean([at(start + i) for i in range(stride)], axis=0) for start in starts]
    if view == "ripple":
        return np.array([(-1) ** block * value for block, value in enumerate(values)])
    return np.array(values) - (0 if view == "level" else np.mean(values, axis=0))


@given(st.integers(3, 60), st.integers(1, 9), st.sampled_from(list(VIEWS)))
def test_windows_follow_their_definition(n_steps, stride, view):
    signal, cut = np.random.default_rng(n_steps).normal(size=(n_steps, 2)), cut_of(view, stride, 5)
    gain, view = VIEWS[view].gain, view.removeprefix("strong_")
    plain = np.array([plain_window(signal, at, stride, view) for at in cut.positions(signal)])
    own, common = (np.sqrt((plain**2).mean(axes, keepdims=True)) for axes in (1, (0, 1)))
    size = {
        "level": own**0.5,
        "contrast": own**0.5,
        "ripple": own**0.5,
        "shape": own,
        "dilated": own,
    }.get(view, common)
    np.testing.assert_allclose(cut.pieces(signal), gain * plain / size, atol=1e-3)
    assert len(plain) == cut.most_pieces(n_steps)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=3), st.integers(1, 40))
def test_the_tails_of_each_kind_are_those_of_its_sorted_readings(counts, n_columns):
    values = np.random.default_rng(0).normal(size=(sum(counts), n_columns))
    found = summaries(values, np.array(counts)).reshape(len(counts), len(SUMMARIES), n_columns)
    for own, rows in zip(found, np.split(values, np.cumsum(counts)[:-1]), strict=True):
        ordered, tail = np.sort(rows, axis=0), max(1, len(rows) // 10)
        expected = rows.mean(0), rows.std(0), ordered[:tail].mean(0), ordered[-tail:].mean(0)
        np.testing.assert_allclose(own[:4], expected, rtol=0, atol=1e-12)


def test_joined_cuts_give_the_features_of_separate_ones():
    signals = [np.random.default_rng(n).normal(size=(n, 2)) for n in (40, 90, 61)]
    signals[1][30:45] = np.nan
    picks = ["stride1_slope", "stride3_level_25to75", "stride3_deviation", "stride5_ripple"]
    fitted = qrc.ReservoirFeatures(protocol=qrc.Scales([4, 7], 30, picks=picks)).fit(signals)
    features, engine = fitted.feature_map_, qrc.ExactEngine()
    traces = engine.stream(features.reservoir, features.feeds(signals), features.observables)
    assert np.array_equal(fitted.transform(signals), features.pool(signals, traces))


def test_summaries_of_known_readings():
    early_spike = np.r_[1.0, np.zeros(19)]
    wave = np.cos(2 * np.pi * (np.arange(20) + 0.5) / 20)
    found = summaries(np.column_stack([early_spike, wave, np.full(20, 0.1)])).reshape(-1, 3)
    spike, bent, flat = (dict(zip(SUMMARIES, column, strict=True)) for column in found.T)
    angle = np.pi / 40
    assert list(spike.values()) == pytest.approx(
        [0.05, 0.0475**0.5, 0, 0.5, 0.05, np.cos(angle) / 20, np.cos(2 * angle) / 20]
    )
    assert (bent["trend"], bent["bend"], bent["share"]) == pytest.approx((0, 0.5, 0.5))
    assert (flat["std"], flat["share"], flat["high"]) == pytest.approx((0, 0, 0.1))


def test_scales_run_from_one_sample_to_most_of_the_median_signal():
    signals = [np.zeros((n, 1)) for n in (30, 1280, 9000)]
    assert qrc.Scales().fitted(signals).strides == (1, 2, 4, 8, 16, 32, 64, 128)
    sampled = qrc.Scales(9, 96, [1, 2, 3], list(VIEWS)[:7])
    assert qrc.Scales().fitted(signals[:1], is_sampled=True) == sampled


@pytest.mark.parametrize("frequency", [0.2, 0.45])
def test_a_weak_band_is_heard_under_pink_noise(frequency):
    signals, labels = weak_band(frequency, n_signals=80, length=100)
    scores = []
    for views in (None, ["contrast", "relative", "shape", "level", "dilated"]):
        model = qrc.ReservoirClassifier(protocol=qrc.Scales(n_windows=96, views=views))
        scores.append(model.fit(signals[:40], labels[:40]).score(signals[40:], labels[40:]))
    assert scores[0] >= 0.9 > scores[1]


def test_windows_keep_out_of_a_gap_and_missing_ends_change_nothing():
    signal = np.random.default_rng(0).normal(size=(100, 1))
    signal[40:50] = np.nan
    assert not set(cut_of("shape", 1).positions(signal)) & set(range(36, 54))
    assert len(cut_of("shape", 11).positions(signal)) == 50  # no block lies wholly in the gap
    padded = np.pad(signal, ((3, 20), (0, 0)), constant_values=np.nan)
    assert np.array_equal(cut_of("level", 4).pieces(padded), cut_of("level", 4).pieces(signal))


def test_a_flat_window_stays_flat():
    signal = np.full((50, 1), 0.3)
    for view in set(VIEWS) - {"level", "strong_level"}:
        assert np.abs(cut_of(view, 3).pieces(signal)).max() < 1e-6


def bursts(labels, seed, period):
    """A short burst at a random place in the second of two channels, with gaps, of any length."""
    rng, signals = np.random.default_rng(seed), []
    for label in labels:
        signal = 0.3 * rng.normal(size=(rng.integers(30, 40) * period, 2))
        start, steps = rng.integers(len(signal) - 8 * period), np.arange(8 * period)
        signal[start + steps, 1] += np.sin(np.pi * steps / period / (1 + label))
        signal[rng.random(len(signal)) < 0.05] = np.nan
        signals.append(signal)
    return signals


@pytest.mark.parametrize("period", [2, 40])
def test_one_setting_finds_a_pattern_at_any_time_scale(period):
    labels = np.tile([0, 1], 10)
    model = qrc.ReservoirClassifier(protocol=qrc.Scales(n_windows=24))
    assert (
        model.fit(bursts(labels, 0, period), labels).score(bursts(labels, 1, period), labels) > 0.8
    )


def test_bad_settings_and_an_empty_signal_are_named():
    with pytest.raises(qrc.InputError, match="a view must be one of"):
        qrc.Scales(views=["raw"])
    with pytest.raises(qrc.InputError, match=r"strides\[1\] must be at least 1"):
        qrc.Scales(strides=[1, 0])
    with pytest.raises(qrc.InputError, match="signal 1 is too short"):
        qrc.ReservoirFeatures().fit([np.ones(9), np.full(9, np.nan)])


@pytest.mark.parametrize("through", ["experiment", "classifier", "features"])
def test_the_errors_of_tiles_do_not_give_away_a_test_signals_label(through):
    """Labels are random, but both sets list them in one order, as sorted files do."""
    rng, protocol = np.random.default_rng(0), qrc.Scales(3, 2, [1, 2, 3])
    train, test = np.sin(np.arange(12)) + 1e-6 * rng.normal(size=(2, 40, 12))
    labels = rng.permutation(np.arange(40) % 2)
    changes = {"protocol": protocol, "reservoir.n_sites": 4, "shots": None, "tiles": 6}
    setup = qrc.PRESETS["multiscale"].changed(changes)
    parts = setup.reservoir, protocol, setup.engine()
    if through == "experiment":
        sets = [qrc.datasets.Dataset(signals, labels) for signals in (train, test)]
        experiment = qrc.Experiment.of(sets[0], setup, sets[1])
        accuracy = qrc.classify(experiment, setup.engine()).summary()["accuracy"]
    elif through == "classifier":
        accuracy = qrc.ReservoirClassifier(*parts).fit(train, labels).score(test, labels)
    else:
        model = make_pipeline(qrc.ReservoirFeatures(*parts), LeaveOneOutClassifier())
        accuracy = model.fit(train, labels).score(test, labels)
    assert accuracy < 0.75  # with shared tiles it is about 0.9

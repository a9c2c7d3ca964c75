from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qrc_hw as qrc


def tones(frequencies, seed):
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0, 7, (len(frequencies), 1))
    return np.sin(np.outer(frequencies, np.arange(80)) + phases)


FREQUENCIES = np.tile([0.2, 0.45, 0.8], 8)
FEW = qrc.Scales(n_windows=12, strides=[1, 4])
TRAIN, TEST = tones(FREQUENCIES, 0), tones(FREQUENCIES, 1)


@pytest.mark.parametrize("names", [["low", "mid", "high"], [7, -1, 3], [True, False, False]])
def test_classifies_with_any_labels(names):
    labels = np.tile(names, 8)
    model = qrc.ReservoirClassifier(protocol=FEW).fit(pd.DataFrame(TRAIN), labels)
    assert model.predict(TEST).tolist() == labels.tolist()
    assert model.classes_.tolist() == sorted(set(names))


def test_regresses():
    frequencies = np.linspace(0.2, 0.8, 60)
    model = qrc.ReservoirRegressor(protocol=FEW).fit(tones(frequencies, 0), frequencies)
    assert model.score(tones(frequencies, 1), frequencies) > 0.95


def test_works_in_a_pipeline_and_names_its_features():
    features = qrc.ReservoirFeatures(protocol=FEW).set_output(transform="pandas")
    pipeline = make_pipeline(features, StandardScaler(), LogisticRegression())
    assert pipeline.fit(TRAIN, FREQUENCIES > 0.3).score(TEST, FREQUENCIES > 0.3) == 1
    assert features.transform(TEST).columns[0] == "window9_stride1_contrast_mean_node1_n1"


def test_grid_search_reaches_into_the_parts():
    grid = {"reservoir__kappa": [0.5, 2.0], "reservoir__n_sites": [4], "protocol__n_windows": [8]}
    model = qrc.ReservoirRegressor(protocol=FEW)
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(TRAIN, FREQUENCIES)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    feature_map = search.best_estimator_.feature_map_
    assert feature_map.reservoir.kappa == search.best_params_["reservoir__kappa"]
    assert (feature_map.protocol.n_windows, feature_map.reservoir.n_sites) == (8, 4)


def test_a_reservoirs_rule_and_rates_are_parameters():
    model = qrc.ReservoirRegressor(qrc.Reservoir.aah(4))
    model.set_params(reservoir__delta=3.0, reservoir__dissipation__damping=0.5, reservoir__hold=1)
    rates = replace(qrc.Dissipation(), damping=0.5)
    assert model.reservoir == qrc.Reservoir.aah(4, delta=3, hold=1, dissipation=rates)
    with pytest.raises(qrc.InputError, match="did you mean delta"):
        model.set_params(reservoir__detla=1)


def test_naming_a_time_scale_chooses_single_windows_and_their_reservoir():
    model = qrc.ReservoirFeatures().set_params(protocol__lengths=8, reservoir__kappa=1.0)
    assert model.protocol == qrc.Windows(8)
    assert model.reservoir == replace(qrc.PRESETS["compressed"].reservoir, kappa=1.0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind", [qrc.ReservoirClassifier, qrc.ReservoirRegressor, qrc.ReservoirFeatures]
)
def test_scikit_learns_own_checks_pass(kind):
    model = kind(protocol=qrc.Scales(n_windows=2, views=["level"]))
    results = check_estimator(model, on_fail=None)
    others = {each["check_name"]: each["status"] for each in results if each["status"] != "passed"}
    # scikit-learn skips that one itself: it is for arrays other than NumPy's.
    assert len(results) > 40 and others == {"check_array_api_input": "skipped"}


def test_probabilities_come_with_the_readout():
    labels = np.tile(["a", "b", "c"], 8)
    model = qrc.ReservoirClassifier(protocol=FEW).fit(TRAIN, labels)
    assert (model.classes_[model.predict_proba(TEST).argmax(axis=1)] == labels).all()
    assert not hasattr(qrc.ReservoirClassifier(readout=RidgeClassifier()), "predict_proba")


@pytest.mark.filterwarnings("error")
def test_other_lengths_work_but_other_headings_do_not():
    frame = pd.DataFrame(TRAIN).add_prefix("t")
    model = qrc.ReservoirClassifier(protocol=FEW).fit(frame, FREQUENCIES > 0.3)
    assert model.feature_names_in_[0] == "t0" and model.score(TEST[:, :60], FREQUENCIES > 0.3) == 1
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


def test_the_size_of_a_signal_can_be_learned():
    sizes = np.linspace(1, 3, 24)
    train, test = (sizes[:, None] * tones(np.full(24, 0.5), seed) for seed in (0, 1))
    for protocol in (FEW, qrc.Windows(8)):
        assert qrc.ReservoirRegressor(protocol=protocol).fit(train, sizes).score(test, sizes) > 0.9
    assert qrc.ReservoirClassifier(protocol=FEW).fit(train, sizes > 2).score(test, sizes > 2) > 0.9


@pytest.mark.parametrize("n_channels", [1, 3])
def test_aeons_layout_gives_the_same_features(n_channels):
    ours = np.random.default_rng(0).normal(size=(3, 20, n_channels))
    uneven = [signal[: 20 - index] for index, signal in enumerate(ours)]
    for signals, theirs in [(ours, ours.swapaxes(1, 2)), (uneven, [each.T for each in uneven])]:
        expected = qrc.ReservoirFeatures(protocol=FEW).fit_transform(signals)
        assert np.array_equal(qrc.ReservoirFeatures(protocol=FEW).fit_transform(theirs), expected)


@pytest.mark.parametrize("shape", [(2, 3, 6), (2, 10, 30)])
def test_a_shape_that_could_be_either_layout_has_to_be_named(shape):
    signals = np.random.default_rng(0).normal(size=shape)
    with pytest.raises(qrc.InputError, match="`channel_axis=1`"):
        qrc.ReservoirFeatures().fit(signals)
    feature_map = qrc.ReservoirFeatures(channel_axis=1).fit(signals).feature_map_
    assert (feature_map.n_channels, feature_map.reservoir.n_sites) == (shape[1], max(8, shape[1]))


def test_a_saved_regressor_predicts_the_same_in_either_layout(tmp_path):
    signals = np.random.default_rng(0).normal(size=(6, 20, 2))
    for targets in (signals[:, 0, 0], signals[:, 0]):
        model = qrc.ReservoirRegressor(protocol=FEW).fit(signals, targets)
        qrc.Model.from_estimator(model).save(tmp_path / "model.json")
        predicted = qrc.Model.load(tmp_path / "model.json").predict(signals.swapaxes(1, 2) / 2)
        np.testing.assert_allclose(predicted, model.predict(signals / 2), atol=1e-9, strict=True)


def test_a_clone_is_unfitted_and_equal():
    model = qrc.ReservoirClassifier(qrc.Reservoir.aah(3), engine=qrc.EmulatorEngine(seed=2))
    copy = clone(model.fit(TRAIN[:6, :9], [0, 1] * 3))
    assert copy.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(TEST)


def test_bad_labels_are_named():
    with pytest.raises(qrc.InputError, match="one class"):
        qrc.ReservoirClassifier().fit(TRAIN, ["a"] * 24)
    with pytest.raises(qrc.InputError, match="24 signals, but y has 2"):
        qrc.ReservoirClassifier().fit(TRAIN, [0, 1])

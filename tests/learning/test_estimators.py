import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qrc_hw as qrc


def tones(frequencies, seed):
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0, 7, (len(frequencies), 1))
    return np.sin(np.outer(frequencies, np.arange(80)) + phases)


FREQUENCIES = np.tile([0.2, 0.45, 0.8], 8)
TRAIN, TEST = tones(FREQUENCIES, 0), tones(FREQUENCIES, 1)


@pytest.mark.parametrize("names", [["low", "mid", "high"], [7, -1, 3], [True, False, False]])
def test_classifies_with_any_labels(names):
    labels = np.tile(names, 8)
    model = qrc.ReservoirClassifier().fit(pd.DataFrame(TRAIN), labels)
    assert model.predict(TEST).tolist() == labels.tolist()
    assert model.classes_.tolist() == sorted(set(names))


def test_regresses():
    frequencies = np.linspace(0.2, 0.8, 60)
    model = qrc.ReservoirRegressor().fit(tones(frequencies, 0), frequencies)
    assert model.score(tones(frequencies, 1), frequencies) > 0.95


def test_works_in_a_pipeline_and_names_its_features():
    features = qrc.ReservoirFeatures().set_output(transform="pandas")
    pipeline = make_pipeline(features, StandardScaler(), LogisticRegression())
    assert pipeline.fit(TRAIN, FREQUENCIES > 0.3).score(TEST, FREQUENCIES > 0.3) == 1
    assert features.transform(TEST).columns[0] == "window40_segment1_mean_node5_n1"


def test_grid_search_reaches_into_the_parts():
    grid = {"reservoir__kappa": [0.0, 2.0], "protocol__n_windows": [16]}
    search = GridSearchCV(qrc.ReservoirClassifier(), grid, cv=2).fit(TRAIN, FREQUENCIES > 0.3)
    assert search.best_params_["reservoir__kappa"] == 2.0
    assert search.best_estimator_.feature_map_.protocol.n_windows == 16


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

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrc_hw.learning.readouts import (
    LeaveOneOutClassifier,
    LeaveOneOutRegressor,
    leave_one_out_ridge,
    ridge_classifier,
)


def test_with_few_features_it_is_scikit_learns_ridge():
    rng = np.random.default_rng(0)
    x = rng.normal(3, [1, 2, 5, 0, 1, 1], (30, 6))
    y = x[:, 0] + 2 * rng.normal(size=30)
    theirs = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 6, 21))).fit(x, y)
    ours = LeaveOneOutRegressor().fit(x, y)
    assert ours.alpha_ == pytest.approx(theirs[-1].alpha_)
    np.testing.assert_allclose(ours.predict(x + 1)[:1] - ours.coef_[3], theirs.predict(x + 1)[:1])
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x))


@pytest.mark.parametrize("n_features", [5, 200])
def test_without_a_sign_it_classifies_as_scikit_learn_does(n_features):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=40)
    x = rng.normal(size=(40, n_features)) + labels[:, None]
    theirs = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-4, 4, 17)))
    ours, theirs = (model.fit(x, labels) for model in (ridge_classifier("cv"), theirs))
    np.testing.assert_allclose(ours.decision_function(x + 1), theirs.decision_function(x + 1))


@pytest.mark.parametrize(("kind", "units"), [("cv", [1e-12, 1, 1e6]), ("signed", 1e-12)])
def test_the_features_units_do_not_matter(kind, units):
    x = np.random.default_rng(0).normal(size=(40, 3))
    plain, scaled = (
        ridge_classifier(kind).fit(each, x[:, 0] > 0).decision_function(each)
        for each in (x, x * units)
    )
    np.testing.assert_allclose(scaled, plain)


def noisy_copies(n_signals, seed):
    """Many features of two hidden numbers, each with more noise than signal."""
    hidden = np.random.default_rng(seed).normal(size=(n_signals, 2 + 1500))
    mixing = np.random.default_rng(99).normal(size=(2, 1500))
    return hidden[:, :2] @ mixing + 5 * hidden[:, 2:], hidden[:, 0]


def test_a_negative_penalty_undoes_noise_and_its_left_out_errors_are_exact():
    (x, y), (new_x, new_y) = noisy_copies(25, 0), noisy_copies(300, 1)
    fit = leave_one_out_ridge(x, y[:, None])
    assert fit.penalty < 0
    standard = StandardScaler().fit_transform(x)
    rest, mean = standard[1:] - standard[1:].mean(axis=0), y[1:].mean()
    dual = np.linalg.solve(rest @ rest.T + fit.penalty * np.eye(24), y[1:] - mean)
    left_out = (standard[0] - standard[1:].mean(axis=0)) @ rest.T @ dual + mean
    assert fit.left_out[0, 0] == pytest.approx(left_out)
    usual = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 6, 21))).fit(x, y)
    ours = LeaveOneOutRegressor().fit(x, y)
    assert 1 - ours.score(new_x, new_y) < 0.5 * (1 - usual.score(new_x, new_y))


def test_probabilities_match_the_true_ones():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=4000)
    x = (labels - 0.5 + rng.normal(size=4000))[:, None]  # the log odds are x
    grid = np.linspace(-2, 2, 5)[:, None]
    found = LeaveOneOutClassifier().fit(x, labels).predict_proba(grid)[:, 1]
    np.testing.assert_allclose(found, 1 / (1 + np.exp(-grid[:, 0])), atol=0.03)


def test_constant_features_give_the_mean():
    model = LeaveOneOutRegressor().fit(np.ones((4, 9)), [1, 2, 3, 6])
    assert model.predict(np.zeros((1, 9))) == pytest.approx([3])

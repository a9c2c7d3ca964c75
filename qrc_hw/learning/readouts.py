"""Readouts: the linear fits that are trained to turn features into classes or numbers."""

from contextlib import nullcontext
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import Ridge, RidgeClassifier

from qrc_hw.errors import InputError, check_choice
from qrc_hw.parallel import one_blas_thread

Readout = Literal["cv", "signed", "paper"]
READOUTS = get_args(Readout)
DEFAULT_READOUT: Readout = "cv"

_CV_PENALTIES = np.logspace(-4, 4, 17)
_SIGNED_PENALTIES = np.logspace(-4, 6, 21)
_NEGATIVE_SHARES = np.array([0.3, 0.5, 0.7, 0.8, 0.9])  # of the Gram matrix's least eigenvalue
_WORTH_THREADS = 1000  # signals; with fewer, BLAS's threads spin for longer than they work
_SOLVER_ERROR = 1e-9  # of features of size 1


def ridge_classifier(kind: str = DEFAULT_READOUT) -> BaseEstimator:
    """A classifying readout: ridge on standardised features, with λ from leave-one-out.

    The "signed" kind may also choose a negative λ, which suits many noisy features. The "paper"
    kind has λ = 1e-4 on unscaled features. Its targets of ±1, split at 0, decide as the paper's
    0 and 1 do at 0.5.
    """
    check_choice("readout", kind, READOUTS)
    return RidgeClassifier(1e-4) if kind == "paper" else LeaveOneOutClassifier(kind == "signed")


def ridge_regressor(kind: str = DEFAULT_READOUT) -> BaseEstimator:
    """A readout for numbers, of one of the kinds that `ridge_classifier` describes."""
    check_choice("readout", kind, READOUTS)
    return Ridge(1e-4) if kind == "paper" else LeaveOneOutRegressor(kind == "signed")


def require_classes(labels: np.ndarray) -> None:
    """Raise InputError unless the labels have at least two classes."""
    classes = np.unique(labels).tolist()
    if len(classes) < 2:
        raise InputError(
            f"every training signal has the label {classes[0]!r}: with one class there is nothing "
            "to tell apart, and at least two are needed"
        )


class RidgeFit(NamedTuple):
    """A fitted ridge, which predicts `features @ weights + offsets`.

    `left_out` holds each training signal's prediction from a fit to all the others.
    """

    weights: np.ndarray
    offsets: np.ndarray
    penalty: float
    left_out: np.ndarray


def leave_one_out_ridge(features: np.ndarray, targets: np.ndarray, signed: bool = True) -> RidgeFit:
    """Fit ridge on standardised features, with a penalty that may be negative if it is `signed`.

    With more features than signals, independent noise in the features adds a constant to the
    diagonal of their Gram matrix. That is a penalty which nobody chose, and a negative one takes it
    off again (Kobak, Lomond and Sanchez, JMLR 21, 169, 2020). Leave-one-out on the training data
    picks the size.

    The features are (n_signals, n_features), and the targets (n_signals, n_targets).
    """
    means, deviations = features.mean(axis=0), features.std(axis=0)
    deviations[deviations <= _rounding_errors(features, signed)] = np.inf
    standard = features - means
    standard /= deviations
    centred = targets - targets.mean(axis=0)
    eigenvalues, basis = _gram_spectrum(standard)
    projected, squares = basis.T @ centred, basis**2

    # What no feature can fit. Without any of it, every eigenvalue of the Gram matrix is positive.
    rest, rest_leverage = centred - basis @ projected, 1 - 1 / len(targets) - squares.sum(axis=1)
    penalties = _SIGNED_PENALTIES if signed else _CV_PENALTIES
    if 0 < len(eigenvalues) == len(targets) - 1:
        rest, rest_leverage = 0 * rest, 0 * rest_leverage
        if signed:
            penalties = np.r_[penalties, -_NEGATIVE_SHARES * eigenvalues[0]]

    def left_out_errors(penalty: float) -> np.ndarray:
        kept = penalty / (eigenvalues + penalty)
        residuals = basis @ (kept[:, None] * projected) + rest
        return residuals / (squares @ kept + rest_leverage)[:, None]

    penalty = min(penalties, key=lambda penalty: np.square(left_out_errors(penalty)).sum())
    dual = basis @ (projected / (eigenvalues + penalty)[:, None])
    weights = standard.T @ dual / deviations[:, None]
    offsets = targets.mean(axis=0) - means @ weights
    return RidgeFit(weights, offsets, float(penalty), targets - left_out_errors(penalty))


def _rounding_errors(features: np.ndarray, signed: bool) -> np.ndarray:
    """How much each feature may vary and still count as constant, in its own units.

    A signed fit leaves out what only a solver's error moves. The other follows `StandardScaler`.
    """
    if signed:
        return np.full(features.shape[1], _SOLVER_ERROR * min(1.0, np.abs(features).max()))
    return len(features) * np.finfo(float).eps * np.abs(features.mean(axis=0))


def _gram_spectrum(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positive eigenvalues of `centred @ centred.T`, least first, and their eigenvectors."""
    is_wide = centred.shape[1] >= len(centred)
    values, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    is_positive = values > 1e-11 * values[-1]
    values, vectors = values[is_positive], vectors[:, is_positive]
    return values, vectors if is_wide else centred @ vectors / np.sqrt(values)


class _LeaveOneOut(BaseEstimator):
    """A `leave_one_out_ridge`, whose `coef_` applies to the unscaled features."""

    def __init__(self, signed: bool = True) -> None:
        self.signed = signed

    def _solve(self, X: ArrayLike, targets: np.ndarray) -> RidgeFit:
        with one_blas_thread() if len(targets) < _WORTH_THREADS else nullcontext():
            fit = leave_one_out_ridge(np.asarray(X, float), targets, self.signed)
        self.coef_, self.intercept_, self.alpha_ = fit.weights.T, fit.offsets, fit.penalty
        return fit


class LeaveOneOutRegressor(RegressorMixin, _LeaveOneOut):
    """A ridge for one number or several."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the penalty, which `alpha_` then holds, and solve."""
        targets = np.asarray(y, float)
        self._solve(X, targets.reshape(len(targets), -1))
        if targets.ndim == 1:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """A number, or a row of them, for each row of features."""
        return np.asarray(X) @ self.coef_.T + self.intercept_


class LeaveOneOutClassifier(ClassifierMixin, _LeaveOneOut):
    """A ridge that fits ±1 for each class or, with two classes, for the second one."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the penalty, solve, and calibrate the probabilities on left-out signals."""
        self.classes_, truth = np.unique(y, return_inverse=True)
        is_member = truth[:, None] == np.arange(len(self.classes_))
        fitted = is_member[:, 1:] if len(self.classes_) == 2 else is_member
        fit = self._solve(X, np.where(fitted, 1.0, -1.0))
        self.sharpness_ = _sharpness(score_of_each_class(fit.left_out), is_member)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The score of each class or, with two classes, of the second one."""
        scores = np.asarray(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the highest score."""
        return self.classes_[score_of_each_class(self.decision_function(X)).argmax(axis=1)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The softmax of the scores, as sharp as the left-out training signals justify."""
        return softmax(self.sharpness_ * score_of_each_class(self.decision_function(X)), axis=1)


def score_of_each_class(scores: np.ndarray) -> np.ndarray:
    """Scores with a column for each class, also where two classes have a single score."""
    scores = scores.reshape(len(scores), -1)
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def _sharpness(scores: np.ndarray, is_member: np.ndarray) -> float:
    """The factor on the scores with the least log loss.

    As in Platt's scaling, the labels are softened a little, so that a few signals which are all
    classified rightly do not claim certainty.
    """
    n_signals, n_classes = is_member.shape
    soft = (n_signals * is_member + 1) / (n_signals + n_classes)

    def loss(log_factor: float) -> float:
        return -float((soft * log_softmax(np.exp(log_factor) * scores, axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 6), method="bounded").x))

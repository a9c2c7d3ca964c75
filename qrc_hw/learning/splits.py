"""Splits of labelled signals into training and test sets, and the accuracy on each."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit, cross_val_predict

from qrc_hw.errors import InputError
from qrc_hw.parallel import one_blas_thread

Split = tuple[np.ndarray, np.ndarray]  # indices of the training and of the test signals


def split_accuracies(
    features: Sequence[np.ndarray],
    labels: np.ndarray,
    splits: Sequence[Split],
    model: BaseEstimator,
) -> np.ndarray:
    """The test accuracy of each split, from one set of features, or one for each split."""
    with one_blas_thread():
        scores = [
            clone(model).fit(x[train], labels[train]).score(x[test], labels[test])
            for (train, test), x in zip(splits, cycle(features))
        ]
    return np.array(scores)


def cross_validated(
    features: np.ndarray, labels: np.ndarray, model: BaseEstimator, seed: int
) -> tuple[float, float]:
    """The accuracy over up to five stratified folds, and the squared hinge loss.

    That loss also falls as right answers get safer, so it ranks settings that are all accurate.
    """
    classes, truth, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if counts.min() < 3:
        raise InputError(
            f"the label {classes[counts.argmin()].item()!r} has only {counts.min()} training "
            "signal(s), and validating needs at least 3"
        )
    folds = StratifiedKFold(min(5, counts.min()), shuffle=True, random_state=seed % 2**32)
    with one_blas_thread():
        scores = cross_val_predict(model, features, truth, cv=folds, method="decision_function")
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    is_right = truth[:, None] == np.arange(len(classes))
    margins = (scores[is_right] - np.where(is_right, -np.inf, scores).max(axis=1)) / 2
    return float(np.mean(margins > 0)), float(np.mean((1 - margins).clip(min=0) ** 2))


def at_most(n_signals: int, labels: np.ndarray, seed: int) -> np.ndarray:
    """The indices of about so many random signals. No class is cut to fewer than five."""
    rng, share = np.random.default_rng(seed), n_signals / len(labels)
    members = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    return np.sort(np.concatenate([own[: max(5, round(share * len(own)))] for own in members]))


def random_splits(labels: np.ndarray, seed: int, n_splits: int = 10) -> list[Split]:
    """Stratified, with 30% of the signals to test."""
    classes, counts = np.unique(labels, return_counts=True)
    if counts.min() < 2:
        raise InputError(
            f"only one signal has the label {classes[counts.argmin()].item()!r}, so it cannot be "
            "both trained on and tested; every class needs at least two"
        )
    n_test = max(len(classes), round(0.3 * len(labels)))
    splitter = StratifiedShuffleSplit(n_splits, test_size=n_test, random_state=seed % 2**32)
    return list(splitter.split(labels, labels))

"""Splits of labelled signals into training and test sets, and the accuracy on each."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import StratifiedShuffleSplit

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

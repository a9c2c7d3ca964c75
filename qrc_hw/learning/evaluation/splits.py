"""Splits of labelled signals into training and test sets, and a readout's answers on each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import (
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    cross_val_predict,
)

from qrc_hw.errors import InputError
from qrc_hw.learning.readouts import score_of_each_class
from qrc_hw.learning.signals import content_of
from qrc_hw.parallel import one_blas_thread

Split = tuple[np.ndarray, np.ndarray]  # indices of the training and of the test signals


def split_predictions(
    features: Sequence[np.ndarray],
    labels: np.ndarray,
    splits: Sequence[Split],
    model: BaseEstimator,
) -> list[np.ndarray]:
    """The model's answers on each split's test signals, after training on its others.

    `features` holds one set for all splits, or one for each.
    """
    with one_blas_thread():
        return [
            clone(model).fit(x[train], labels[train]).predict(x[test])
            for (train, test), x in zip(splits, cycle(features))
        ]


def split_accuracies(
    features: Sequence[np.ndarray],
    labels: np.ndarray,
    splits: Sequence[Split],
    model: BaseEstimator,
) -> np.ndarray:
    """The test accuracy of each split, with the arguments of `split_predictions`."""
    return accuracies_of(split_predictions(features, labels, splits, model), labels, splits)


def accuracies_of(
    predictions: Sequence[np.ndarray], labels: np.ndarray, splits: Sequence[Split]
) -> np.ndarray:
    """The share of right answers in each split."""
    pairs = zip(predictions, splits, strict=True)
    return np.array([np.mean(predicted == labels[test]) for predicted, (_, test) in pairs])


def cross_validated(
    features: np.ndarray,
    labels: np.ndarray,
    model: BaseEstimator,
    seed: int,
    groups: np.ndarray | None = None,
) -> tuple[float, float]:
    """The accuracy over up to five stratified folds, and the squared hinge loss.

    That loss also falls as right answers get safer, so it ranks settings that are all accurate.
    """
    classes, truth = np.unique(labels, return_inverse=True)
    units = np.arange(len(labels)) if groups is None else groups
    counts = np.array([len(np.unique(units[truth == index])) for index in range(len(classes))])
    if counts.min() < 3:
        raise InputError(
            f"the label {classes[counts.argmin()].item()!r} has only {counts.min()} training "
            f"{'signal' if groups is None else 'group'}(s), and validating needs at least 3"
        )
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    folds = splitter(min(5, counts.min()), shuffle=True, random_state=seed % 2**32)
    with one_blas_thread():
        found = cross_val_predict(
            model, features, truth, groups=groups, cv=folds, method="decision_function"
        )
    scores, is_right = score_of_each_class(found), truth[:, None] == np.arange(len(classes))
    margins = (scores[is_right] - np.where(is_right, -np.inf, scores).max(axis=1)) / 2
    return float(np.mean(margins > 0)), float(np.mean((1 - margins).clip(min=0) ** 2))


def at_most(n_signals: int, labels: np.ndarray, seed: int) -> np.ndarray:
    """The indices of about so many random signals. No class is cut to fewer than five."""
    rng, share = np.random.default_rng(seed), n_signals / len(labels)
    members = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    return np.sort(np.concatenate([own[: max(5, round(share * len(own)))] for own in members]))


def random_splits(
    labels: np.ndarray,
    seed: int,
    n_splits: int = 10,
    groups: np.ndarray | None = None,
    kept: np.ndarray | None = None,
) -> list[Split]:
    """Stratified splits that test 30% of the signals, or of the groups, which then stay whole.

    Args:
        kept: for each signal, whether it is for training in every split; see `kept_back`.
    """
    if groups is None:
        group_of, strata = np.arange(len(labels)), labels
        _require_two_of_each(labels, "signal")
    else:
        group_of, strata = _group_strata(labels, groups)
        _require_groups_to_test(labels, group_of)
    n_test = max(len(np.unique(strata)), round(0.3 * len(strata)))
    splitter = StratifiedShuffleSplit(n_splits, test_size=n_test, random_state=seed % 2**32)
    splits = list(splitter.split(strata, strata))
    if kept is not None:
        splits = _without_testing(splits, strata, np.isin(np.arange(len(strata)), group_of[kept]))
    if groups is None:
        return splits
    in_test = (np.isin(group_of, test) for _, test in splits)
    return [(np.flatnonzero(~is_tested), np.flatnonzero(is_tested)) for is_tested in in_test]


def kept_back(labels: np.ndarray, groups: np.ndarray, n_wanted: int) -> np.ndarray:
    """For each signal, whether its group is among about so many that are never to be tested.

    What is fitted to those alone serves all splits, so that no signal has to be run twice. They
    are 10 to 30% of each class, and the same for every seed, so that what they chose can be kept.
    """
    group_of, strata = _group_strata(labels, groups)
    share, rng = np.clip(n_wanted / len(strata), 0.1, 0.3), np.random.default_rng(0)
    members = [rng.permutation(np.flatnonzero(strata == each)) for each in np.unique(strata)]
    return np.isin(
        group_of, np.concatenate([own[: max(1, round(share * len(own)))] for own in members])
    )


def first_copies(signals: Iterable[np.ndarray]) -> np.ndarray:
    """For each signal, the index of the first one that has the very same samples."""
    firsts: dict[str, int] = {}
    return np.array([firsts.setdefault(content_of(each), i) for i, each in enumerate(signals)])


def joined_groups(groups: np.ndarray | None, copy_of: np.ndarray) -> np.ndarray:
    """A group for each signal, such that its own group and all its copies lie within that one."""
    if groups is None:
        return copy_of
    names, codes = np.unique(groups, return_inverse=True)
    links = coo_array((np.ones(len(codes)), (codes, codes[copy_of])), (len(names),) * 2)
    return connected_components(links, directed=False)[1][codes]


def splits_with_copies(
    labels: np.ndarray,
    copy_of: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
    n_splits: int,
    kept: np.ndarray | None,
) -> list[Split]:
    """`random_splits` of the distinct signals, whose copies then go to the same side."""
    distinct = np.unique(copy_of)
    whose = None if groups is None else joined_groups(groups, copy_of)[distinct]
    kept = None if kept is None else kept[distinct]
    try:
        splits = random_splits(labels[distinct], seed, n_splits, whose, kept)
    except InputError as error:
        if len(distinct) == len(labels):
            raise
        copies = f"{len(labels) - len(distinct):,} signal(s) are copies of others"
        raise InputError(f"{error}. {copies}, and go with those") from None

    def with_copies(part: np.ndarray) -> np.ndarray:
        members = np.flatnonzero(np.isin(copy_of, distinct[part]))
        return np.r_[distinct[part], np.setdiff1d(members, distinct)]

    return [(with_copies(train), with_copies(test)) for train, test in splits]


def never_tested(splits: Sequence[Split]) -> np.ndarray:
    """The signals that are for training in every split."""
    return np.setdiff1d(splits[0][0], np.concatenate([test for _, test in splits]))


def _group_strata(labels: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each signal's group as a number, and each group's label if every group has just one."""
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    is_pure = (labels == labels[firsts][group_of]).all()
    return group_of, labels[firsts] if is_pure else np.zeros(len(firsts))


def _require_groups_to_test(labels: np.ndarray, group_of: np.ndarray) -> None:
    if not group_of.any():
        raise InputError("all signals are in one group, so none is left to test on")
    classes, truth = np.unique(labels, return_inverse=True)
    _require_two_of_each(classes[np.unique([truth, group_of], axis=1)[0]], "group")


def _require_two_of_each(labels: np.ndarray, unit: str) -> None:
    classes, counts = np.unique(labels, return_counts=True)
    if counts.min() < 2:
        raise InputError(
            f"only one {unit} has the label {classes[counts.argmin()].item()!r}, so it cannot be "
            "both trained on and tested; every class needs at least two"
        )


def _without_testing(splits: list[Split], strata: np.ndarray, is_kept: np.ndarray) -> list[Split]:
    """Where a kept signal would be tested, a training signal of its stratum takes its place."""
    changed = []
    for train, test in splits:
        is_tested = np.isin(np.arange(len(strata)), test) & ~is_kept
        for stratum, count in Counter(strata[test[is_kept[test]]]).items():
            is_tested[train[(strata[train] == stratum) & ~is_kept[train]][:count]] = True
        changed.append((np.flatnonzero(~is_tested), np.flatnonzero(is_tested)))
    return changed

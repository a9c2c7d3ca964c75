import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrc_hw as qrc
from qrc_hw.learning.evaluation.splits import kept_back, never_tested, random_splits


@given(st.integers(4, 30), st.booleans(), st.booleans(), st.integers(0, 99))
def test_groups_stay_whole(n_groups, is_pure, keeps_some_back, seed):
    groups = np.repeat(np.arange(n_groups), np.random.default_rng(seed).integers(2, 6, n_groups))
    labels = (groups if is_pure else np.arange(len(groups))) % 2
    kept = kept_back(labels, groups, 8) if keeps_some_back else None
    splits = random_splits(labels, seed, 10, groups, kept)
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(len(groups)))
        assert not set(groups[train]) & set(groups[test])
        assert set(labels[train]) == set(labels[test]) == {0, 1}
    assert kept is None or set() < set(np.flatnonzero(kept)) <= set(never_tested(splits))


@given(st.lists(st.integers(2, 40), min_size=1, max_size=4), st.integers(0, 99))
def test_keeping_some_back_changes_no_share(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    kept = kept_back(labels, np.arange(len(labels)), 60)
    usual, changed = (random_splits(labels, seed, 10, None, each) for each in (None, kept))
    for (_, before), (train, after) in zip(usual, changed, strict=True):
        assert sorted(labels[before]) == sorted(labels[after]) and not set(train) & set(after)
    assert set(labels[never_tested(changed)]) == set(labels)


def test_no_tested_signal_sets_the_input_range():
    signals, labels = np.random.default_rng(0).normal(size=(40, 20)), np.arange(40) % 2

    def prepared():
        data = qrc.datasets.Dataset(signals, labels)
        experiment = qrc.Experiment.of(data, qrc.PRESETS["multiscale"])
        return experiment.task.prepare(experiment, experiment.load_data())

    first = prepared()
    signals[np.concatenate([test for _, test in first.data.splits])] *= 100
    assert np.array_equal(prepared().feature_map.input_range, first.feature_map.input_range)


def test_a_class_from_one_group_is_named():
    with pytest.raises(qrc.InputError, match="only one group has the label 'b'"):
        random_splits(np.array(list("aaaabb")), 0, groups=np.array([1, 1, 2, 2, 3, 3]))

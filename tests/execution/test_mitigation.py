"""Readout correction, post-selection, and the shuffle that keeps a device's faults from labels."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score

import qrc_hw as qrc
from qrc_hw.devices.calibration import Qubit
from qrc_hw.execution import plan
from qrc_hw.execution.draws import deal
from qrc_hw.execution.scores import scores
from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.model.observables import all_outcomes, as_observables
from tests import oracle
from tests.devices.lines import line

CLOSED = qrc.Reservoir.aah(8, delta=0.5, dissipation=None)
SHORT = qrc.Reservoir.aah(4, delta=0.5, dissipation=None)


def ends(engine, reservoir, signals):
    return engine.run(reservoir, signals, [-1], "occupations").values


def test_scores_equal_inverting_the_confusion_matrix_and_then_selecting():
    chain, bits = qrc.Device.load("fake_manila"), all_outcomes(5)
    confusion = np.ones((1, 1))
    for q in chain.qubits:
        confusion = np.kron([[1 - q.read_up, q.read_down], [q.read_up, 1 - q.read_down]], confusion)
    selected = np.linalg.inv(confusion) * (bits.sum(axis=1) == 2)[:, None]
    observables = as_observables("all", bits.shape[1])
    totals, weights = scores(bits, observables, qrc.ReadoutErrors.published(chain), 2)
    np.testing.assert_allclose(weights, selected.sum(axis=0), atol=1e-12)
    np.testing.assert_allclose(totals, selected.T @ observables.evaluate(bits), atol=1e-12)


@pytest.mark.parametrize("dissipation", [None, qrc.Dissipation(0.0, 0.05)])
def test_mitigation_at_least_halves_the_bias(dissipation):
    reservoir, signals = replace(CLOSED, dissipation=dissipation), oracle.signals(56, 48)
    exact = ends(qrc.ExactEngine(), reservoir, signals)
    raw, mitigated = (
        np.abs(
            ends(qrc.EmulatorEngine(None, None, 0, qrc.Device.load(), m), reservoir, signals)
            - exact
        )
        for m in ("none", "auto")
    )
    assert mitigated.mean() < raw.mean() / 3


@pytest.mark.parametrize("mitigation", ["auto", "readout", "postselect", "none"])
def test_error_bars_include_the_cost_of_mitigation(mitigation):
    reservoir = replace(SHORT, dissipation=qrc.Dissipation(0.0, 0.1))
    engine = qrc.EmulatorEngine(None, 1000, 0, line(4, 0.02, (0.05, 0.1)), mitigation)
    signals = oracle.signals(1500, 8)
    trace = engine.run(reservoir, signals, [20, -1])
    truth = replace(engine, shots=None).run(reservoir, signals, [20, -1]).values
    assert 0.94 < (np.abs(trace.values - truth) < 1.96 * trace.stderr).mean() < 0.96


def test_very_poor_readout_is_corrected_without_wild_estimates():
    engine, signals = (
        qrc.EmulatorEngine(None, 256, 0, line(8, read=(0.2, 0.2))),
        oracle.signals(200, 12),
    )
    assert (
        np.abs(ends(engine, CLOSED, signals) - ends(qrc.ExactEngine(), CLOSED, signals)).max()
        < 0.25
    )


def test_too_few_kept_shots_still_give_finite_estimates():
    trace = qrc.EmulatorEngine(None, 2, 0, line(4, 0.3)).run(SHORT, oracle.signals(40, 2))
    assert np.abs(trace.values).max() < 1.3 and np.isfinite(trace.stderr).all()


def test_qubit_jumps_are_not_post_selected_away():
    reservoir = qrc.Reservoir.aah(3, dissipation=qrc.Dissipation(0.1, 0.5, jumps="qubit"))
    device = replace(line(3, 0.0), qubits=[Qubit(read_up=0.1, read_down=0.2)] * 3)
    engine, signals = qrc.EmulatorEngine(qrc.Trotter(), None, device=device), oracle.signals(1, 4)
    exact = ends(qrc.ExactEngine(), reservoir, signals)
    np.testing.assert_allclose(ends(engine, reservoir, signals), exact, atol=2e-3)


def test_dealing_is_even_and_the_same_in_any_chunks():
    tiles, moments = deal(7, 0, 600, 12)
    assert set(np.bincount(tiles)) == {50}
    parts = [deal(7, first, count, 12) for first, count in [(0, 5), (5, 100), (105, 495)]]
    assert np.array_equal(np.hstack(parts), [tiles, moments])


def test_neither_a_bad_tile_nor_drift_carries_the_label(monkeypatch):
    device = line(8, drift=0.15)
    bad = [replace(qubit, sx_error=0.03) for qubit in device.qubits[4:]]
    device = replace(device, qubits=[*device.qubits[:4], *bad])
    engine = qrc.EmulatorEngine(None, 256, 0, device, "none", [range(4), range(4, 8)])
    signals, labels = np.tile(oracle.signals(200, 30), (2, 1)), np.repeat([0, 1], 200)

    feature_map = qrc.ReservoirFeatures(SHORT, qrc.Windows(12, 5, 1)).fit(signals).feature_map_

    def accuracy():
        features = feature_map.transform(list(signals[..., None]), engine, is_training=True)
        folds = StratifiedKFold(5)  # twins stay in one fold
        return cross_val_score(ridge_classifier(), features, labels, cv=folds).mean()

    assert 0.42 < accuracy() < 0.58

    def in_order(root, first, count, n_tiles):
        moments = np.arange(first, first + count) / 2000
        return (moments * n_tiles).astype(int), moments

    monkeypatch.setattr(plan, "deal", in_order)
    assert accuracy() > 0.9

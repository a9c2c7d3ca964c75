from dataclasses import replace
from functools import partial
from math import comb

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.learning import statistics
from qrc_hw.learning.evaluation.splits import random_splits
from qrc_hw.storage.arrays import write_arrays
from qrc_hw.studies import spectra
from qrc_hw.studies.horizons import HorizonScan, horizon_features, memory_capacity
from qrc_hw.tasks.paper import findings, lab, report, trials
from qrc_hw.tasks.paper.dense_shots import DenseShots, final_probabilities
from qrc_hw.tasks.paper.sizes import Size, Sizes
from qrc_hw.tasks.paper.trials import SignalChoice, named_reservoir
from tests import oracle

TINY = Sizes(Size(5, 6, 2, 100), Size(4, 6, 2, 50))


def test_free_transitions_follow_the_one_particle_formula():
    chain = qrc.Reservoir.aah(6)
    lines, (energies, orbitals) = spectra.transitions(chain), np.linalg.eigh(chain.one_body())
    assert np.bincount(lines.sectors)[1:].tolist() == [30 * comb(4, k) for k in range(5)]
    weights = 16 * np.outer(orbitals[0] ** 2, orbitals[0] ** 2) * 4 * (1 - np.eye(6))
    lorentzian = 0.07 / np.pi / ((1.3 - energies[:, None] + energies) ** 2 + 0.07**2)
    assert lines.broadened(np.array([1.3]))[0] == pytest.approx((weights * lorentzian).sum())
    assert len(spectra.transitions(named_reservoir("GUE", 6))) == 64 * 63
    assert len(spectra.transitions(qrc.Reservoir.thue_morse())) == 3584  # its levels coincide


def test_a_weak_probe_and_a_drive_find_the_resonance():
    pair, omegas = qrc.Reservoir([1.0, -1.0], initial_state="ground"), np.linspace(1, 5, 41)
    assert omegas[spectra.transfer_function(pair, omegas).argmax()] == pytest.approx(
        8**0.5, abs=0.1
    )
    frequencies, power = spectra.driven_spectrum(pair, [0.1 * np.sin(1.5 * 0.25 * np.arange(400))])
    assert frequencies[frequencies > 0.5][power[frequencies > 0.5].argmax()] == pytest.approx(
        1.5, abs=0.1
    )


def test_a_clean_chains_spacings_are_those_of_a_cosine_band():
    expected = np.diff(-2 * np.cos(np.pi * np.arange(1, 21) / 21))[2:-2]
    np.testing.assert_allclose(
        spectra.level_spacings([qrc.Reservoir([0.0] * 20)]), expected / expected.mean()
    )


def test_one_run_serves_every_horizon():
    reservoir, signals = qrc.Reservoir.aah(3), oracle.signals(3, 30)
    short, long, sampled = horizon_features(reservoir, signals, [20, 5], 10, shots=[10**6])
    for found, horizon in ((short, 5), (long, 20)):
        features = qrc.ReservoirFeatures(reservoir, qrc.Continuous(10, horizon), input_scaling=None)
        np.testing.assert_allclose(found, features.fit_transform(signals), atol=1e-12)
    assert 1e-5 < np.abs(sampled - short).max() < 2e-3


def test_a_horizon_chosen_on_training_data_is_not_flattered_by_luck():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 30)
    scan = HorizonScan(rng.normal(size=(12, 60, 3)), labels, random_splits(labels, 0))
    assert scan.chosen_on_training().mean() < scan.accuracies().mean(axis=1).max()
    scan.features[7, :, 0] += 9 * labels
    assert scan.chosen_on_training().min() == 1


def test_memory_needs_an_input():
    assert memory_capacity(qrc.Reservoir.aah(3), 5, 10, 300).sum() > 0.5
    assert memory_capacity(qrc.Reservoir.aah(3, kappa=0), 5, 10, 300).sum() < 0.3


def test_statistics():
    assert statistics.permutation_p([4, 5, 6], [1, 2, 3]) == pytest.approx(1 / 20)
    assert statistics.t_interval([1, 2, 3]) == pytest.approx((2 - 2.4841, 2 + 2.4841), abs=1e-4)
    assert statistics.fisher_ratios(np.array([[0.0], [2], [4], [6]]), np.array([0, 0, 1, 1])) == [8]
    with pytest.raises(qrc.InputError, match="two classes, got 3"):
        statistics.fisher_ratios(np.ones((3, 1)), np.arange(3))


@pytest.mark.parametrize(
    "judge, paper, mean, spread, expected",
    [  # With these 16 seeds, the interval is ± 0.55 spreads, and one data set is within ± 2.27.
        (findings.lead, 7, 2, 3, "confirmed"),
        (findings.lead, 7, 1, 3, "contradicted"),
        (findings.lead, 7, 4, 9, "undecided"),
        (findings.lead, 0, -1, 3, "undecided"),
        (findings.lead, 0, -2, 3, "contradicted"),
        (findings.match, 0.1, 2, 3, "confirmed"),
        (findings.match, 0.1, 2, 9, "undecided"),
        (findings.match, 0.1, -4, 3, "contradicted"),
        (findings.accuracy, 82, 80, 3, "confirmed"),
        (findings.accuracy, 86, 80, 3, "undecided"),
        (findings.accuracy, 87, 80, 3, "contradicted"),
        (findings.accuracy, 80, 80, 9, "undecided"),
    ],
)
def test_verdicts(judge, paper, mean, spread, expected):
    seeds = (mean + spread * np.resize([-1, 1], 16)) / 100
    assert judge("", paper, seeds, "").verdict == expected


def test_dense_shots_follow_the_exact_engine():
    gue, windows = replace(named_reservoir("GUE", 4), dissipation=None), 2 * oracle.signals(40, 12)
    outcomes = qrc.ExactEngine().run(gue, windows, [-1], "outcomes").values[:, 0]
    found = final_probabilities(gue, windows.reshape(40, 12, 1))
    np.testing.assert_allclose(found, outcomes, atol=1e-4)
    exact, drawn = (
        each.run(gue, windows, [-1]) for each in (qrc.ExactEngine(), DenseShots(100, 0))
    )
    assert np.mean((drawn.values - exact.values) ** 2) == pytest.approx(
        np.mean(drawn.stderr**2), rel=0.25
    )


def test_a_dense_reservoir_gets_the_windows_and_shots_of_a_chain():
    jobs = [
        trials.DeviceTrial(named_reservoir(name, 4), SignalChoice("duffing", 6, 0))._job()
        for name in ("critical", "GUE")
    ]
    (chain, rehearsal, _), (dense, sampler, _) = jobs
    assert chain.protocol == dense.protocol and rehearsal.shots == sampler.shots
    assert rehearsal.device is not None and dense.reservoir.scramble is not None


def test_every_part_reports_and_an_interrupted_run_resumes(tmp_path, monkeypatch):
    calls = []

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return write_arrays(*arguments)

    monkeypatch.setattr("qrc_hw.workflow.saved_runs.write_arrays", counted)
    monkeypatch.setattr(trials, "DEFAULT_SECONDS", 8)
    monkeypatch.setattr(lab, "random_splits", partial(random_splits, n_splits=2))
    parts = [name for name in report.PARTS if name != "spectra"]
    with pytest.raises(KeyboardInterrupt):
        report.reproduce(tmp_path, parts, TINY)
    table = report.reproduce(tmp_path, parts, TINY)
    assert len(calls) == len(list((tmp_path / "trials").iterdir())) + 1
    assert list(table.part.unique()) == parts and not table.ours.str.contains("nan").any()
    assert {path.stem for path in tmp_path.glob("*.png")} == set(parts)


def test_the_spectra_command(cli, tmp_path):
    rows = {row["quantity"]: row for row in cli.json("reproduce", "spectra", "--dense-sites", 4)}
    assert rows["active transitions, critical"]["ours"] == "3584"
    assert rows["active transitions by sector"]["verdict"] == "confirmed"
    assert "| 65280 | 65280 |" in (tmp_path / "results/paper/report_spectra.md").read_text()
    assert "must be one of" in cli.error("reproduce", "figure9")

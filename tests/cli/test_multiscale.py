"""Signals from a file are learned at every time scale, within a QPU budget if one is given."""

from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc


@pytest.fixture
def signals(cli):
    np.savez("a.npz", X=np.random.default_rng(0).normal(size=(6, 700)), y=[0, 1] * 3)


def planned(cli, *options):
    summary = cli.json("ibm", "plan", "a.npz", *options, "--out", "plan", "--force")
    return summary, qrc.Experiment.load("plan/experiment.toml")


@pytest.mark.parametrize(
    ("text", "preset"),
    [
        ('[data]\nsource = "a.npz"', "multiscale"),
        ('[data]\nsource = "a.npz"\n[protocol]\nstride = 2', "hardware"),
        ('preset = "hardware"\n[data]\nsource = "a.npz"', "hardware"),
        ('[data]\nsource = "logistic"', "hardware"),
    ],
)
def test_a_file_of_settings_starts_from_the_preset_that_suits_its_data(cli, text, preset):
    Path("a.toml").write_text(text)
    assert qrc.Experiment.load("a.toml").reservoir == qrc.PRESETS[preset].reservoir


def test_options_choose_between_the_presets(cli, signals):
    def kind(*options):
        few = ["--engine", "exact", "--sites", 3, "--n-windows", 2]
        return cli.json("classify", "a.npz", *few, *options)["protocol"]["kind"]

    assert kind() == kind("--preset", "multiscale", "--window", 5) == "scales"
    assert kind("--window", 5) == kind("--set", "protocol.stride=2") == "windows"


def test_a_budget_that_pays_for_every_kind_of_window_feeds_them_all(cli, signals):
    summary, experiment = planned(cli, "--max-qpu-seconds", 40)
    scales = experiment.protocol
    assert 36 <= summary["max_qpu_seconds"] <= 40 and scales.picks is None
    assert summary["circuits"] == 6 * 7 * 7 * scales.n_windows


def test_too_few_signals_to_pick_on_get_evenly_spread_scales(cli, signals):
    summary, experiment = planned(cli, "--max-qpu-seconds", 17)
    scales = experiment.protocol
    assert 15 <= summary["max_qpu_seconds"] <= 17 and "contrast" in scales.views
    assert (scales.strides[0], scales.strides[-1]) == (1, 70)


def test_a_budget_that_cannot_be_met_or_used_is_refused(cli, signals):
    budget = ["classify", "a.npz", "--max-qpu-seconds"]
    assert "needs at least 14 s" in cli.error(*budget, 2)
    assert planned(cli, "--max-qpu-seconds", 14)[0]["max_qpu_seconds"] == 14
    assert "leave out --shots" in cli.error(*budget, 20, "--shots", 9)
    assert "needs windows and a device" in cli.error(*budget, 20, "--engine", "exact")


@pytest.mark.parametrize("engine", ["exact", "emulator"])
def test_each_of_nine_channels_gets_a_site(cli, engine):
    np.savez("a.npz", X=np.random.default_rng(0).normal(size=(8, 30, 9)), y=[0, 1] * 4)
    few = ["classify", "a.npz", "--engine", engine, "--n-windows", 2, "--set", "protocol.strides=1"]
    assert len(cli.json(*few, "--out", "out")["reservoir"]["potential"]) == 9
    assert qrc.Experiment.load("out/experiment.toml").reservoir.n_sites == 9
    assert len(cli.json("predict", "out", "a.npz")["predictions"]) == 8
    assert "each needs one of the chain's 8 sites" in cli.error(*few, "--sites", 8)


def test_tune_takes_a_file_with_a_users_own_hamiltonian_and_data(cli):
    np.savez("a.npz", X=np.random.default_rng(0).normal(size=(16, 40)), y=[0, 1] * 8)
    hopping = [[0.0, 1.0, 0.0], [1.0, 0.5, 0.7], [0.0, 0.7, 0.0]]
    Path("a.toml").write_text(
        f'data.source = "a.npz"\n[reservoir]\nkind = "hopping"\nmatrix = {hopping}'
    )
    cli.text("tune", "a.toml", "--trials", 2, "--max-qpu-seconds", 15, "--out", "tuned")
    given, tuned = (qrc.Experiment.load(path) for path in ("a.toml", "tuned/experiment.toml"))
    assert tuned.reservoir.couplings == given.reservoir.couplings and tuned.reservoir.n_sites == 3
    assert cli.json("run", "tuned/experiment.toml")["max_qpu_seconds"] <= 15

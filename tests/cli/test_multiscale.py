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


@pytest.mark.parametrize(("seconds", "n_scales", "n_views"), [(17, 6, 5), (40, 7, 6)])
def test_a_budget_is_spread_over_the_scales_and_nearly_used_up(
    cli, signals, seconds, n_scales, n_views
):
    summary, experiment = planned(cli, "--max-qpu-seconds", seconds)
    scales = experiment.protocol
    assert 0.9 * seconds <= summary["max_qpu_seconds"] <= seconds
    assert (len(scales.strides), scales.strides[0], scales.strides[-1]) == (n_scales, 1, 70)
    assert summary["circuits"] == 6 * n_scales * n_views * scales.n_windows


def test_a_budget_that_cannot_be_met_or_used_is_refused(cli, signals):
    budget = ["classify", "a.npz", "--max-qpu-seconds"]
    assert "needs at least 14 s" in cli.error(*budget, 2)
    assert planned(cli, "--max-qpu-seconds", 14)[0]["max_qpu_seconds"] == 14
    assert "leave out --shots" in cli.error(*budget, 20, "--shots", 9)
    assert "needs windows and a device" in cli.error(*budget, 20, "--engine", "exact")

"""The preset faithful, and the error budget of a comparison."""

import numpy as np
import pytest

import qrc_hw as qrc
from tests import oracle
from tests.devices.lines import line

SMALL = qrc.PRESETS["faithful"].changed(
    {"device": line(8), "reservoir.n_sites": 4, "task.steps": 6}
)


def test_the_rehearsed_chain_agrees_with_the_exact_one_within_a_minute(cli, rendered_figures):
    result = cli.json("compare", "duffing", "--preset", "faithful", "--steps", 16)
    errors = result["engines"]["emulator"]
    assert errors["rms_error"] < 0.012 and errors["coverage"] > 0.9 and errors["rms_stderr"] < 0.015
    assert result["raw"]["rms_error"] > 4 * errors["rms_error"]
    assert 45 < result["qpu_seconds"] < result["max_qpu_seconds"] <= 60
    parts = [errors[f"{source}_error"] for source in ("formula", "device", "shot")]
    assert np.linalg.norm(parts) == pytest.approx(errors["rms_error"], rel=0.2)
    chosen = qrc.Experiment.load("results/experiment.toml")
    assert chosen.circuits.span and chosen.tiles == result["tiles"]


def test_a_budget_chooses_only_what_is_open_and_its_choice_repeats():
    chosen = qrc.run(SMALL)
    assert qrc.run(chosen.experiment).summary() == chosen.summary()
    fixed = qrc.run(SMALL.changed({"circuits.span": 2, "tiles": 1})).experiment
    assert (fixed.circuits.span, fixed.tiles) == (2, 1) and fixed.shots < chosen.experiment.shots
    assert qrc.run(SMALL.changed({"shots": 5000})).experiment.shots == 5000
    assert qrc.within_budget(SMALL, 30).shots < 0.5 * chosen.experiment.shots


def test_the_depth_follows_the_noise():
    chain = SMALL.changed({"reservoir.interaction": 1, "task.steps": 8})
    devices = line(4, 1e-5), line(4, 0.02)
    spans = [qrc.within_budget(chain.changed({"device": d}), 6000).circuits.span for d in devices]
    assert spans[0] < spans[1]


@pytest.mark.parametrize(
    ("engine", "source"),
    [
        (qrc.EmulatorEngine(qrc.Trotter(1, None), None), "formula"),
        (qrc.EmulatorEngine(qrc.Compressed(), None, 0, line(4), "none"), "device"),
        (qrc.EmulatorEngine(qrc.Compressed(), 100, 0), "shot"),
    ],
)
def test_each_source_of_error_shows_in_its_own_part(engine, source):
    chain = qrc.Reservoir.aah(4, n_nodes=1, dissipation=None)
    errors = qrc.compare(chain, oracle.signals(1, 40)[0], [engine]).summary()["emulator"]
    for each in ("formula", "device", "shot"):
        expected = errors["rms_error"] * (each == source)
        assert errors[f"{each}_error"] == pytest.approx(expected, rel=0.15, abs=1e-12)


def test_a_model_keeps_its_fitted_circuits_and_its_mitigation(tmp_path):
    data = qrc.datasets.logistic(n_per_class=3)
    setup = qrc.Experiment.preset("faithful").changed(
        {"device": line(3), "reservoir.n_sites": 3, "protocol.n_windows": 2, "ibm.twirling": True}
    )
    model = qrc.run(qrc.Experiment.of(data, setup)).model()
    model.save(tmp_path / "model.json")
    loaded = qrc.Model.load(tmp_path / "model.json")
    assert loaded.engine == model.engine and loaded.engine.twirling
    np.testing.assert_array_equal(loaded.predict(data), model.predict(data))

"""A user's own models in experiment files and commands."""

from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from tests.ibm.small_run import YES
from tests.own import models

SMALL = """
tiles = 2
[data]
source = "logistic"
n_per_class = 6
[protocol]
lengths = 3
n_windows = 8
n_segments = 1
"""
RESERVOIRS = {
    "hopping": """
[reservoir]
kind = "hopping"
matrix = [[0.3, -1, "0.5i"], [-1, 0, -0.7], ["-0.5j", -0.7, 1]]
""",
    "paulis": """
[reservoir]
kind = "paulis"
h0 = [["IZZ", 1], ["XIX", -0.4], ["IIX", 0.8], ["IYI", 0.6]]
drives = [[["IIZ", 0.5], ["XII", 0.1]]]
""",
}
TWO_BASES = "observables = [{ IIZ = 1 }, { XII = 1, IXX = 0.5 }]\n"


def written(text):
    Path("own.toml").write_text(text)
    return "own.toml"


@pytest.mark.parametrize("kind", RESERVOIRS)
def test_classify_save_and_predict(cli, kind):
    file = written(SMALL + RESERVOIRS[kind])
    result = cli.json("run", file, "--out", "out")
    assert result["reservoir"]["couplings"]["kind"] == kind and result["aer_check"]
    reservoir = qrc.Experiment.load(file).reservoir
    assert qrc.Model.load("out").feature_map.reservoir == reservoir
    assert qrc.Experiment.load("out/experiment.toml").reservoir == reservoir
    np.savez("new.npz", X=qrc.datasets.logistic(n_per_class=2).signals)
    assert len(cli.json("predict", "out", "new.npz")["predictions"]) == 4


def test_a_file_holds_the_model_that_python_does(cli):
    from_file = qrc.Experiment.load(written(RESERVOIRS["hopping"])).reservoir.one_body()
    np.testing.assert_array_equal(from_file, [[0.3, -1, 0.5j], [-1, 0, -0.7], [-0.5j, -0.7, 1]])
    large = np.roll(np.eye(40), 1, axis=0) * (0.3 + 1j)
    for reservoir in (
        models.hopping().reservoir,
        models.paulis().changed(dissipation=models.uneven("qubit")).reservoir,
        qrc.Reservoir.from_hopping(large + large.conj().T),
        qrc.Reservoir.ising(5, graph="ring", seed=2),
    ):
        qrc.Experiment(reservoir=reservoir).save("saved.toml")
        assert qrc.Experiment.load("saved.toml").reservoir == reservoir


@pytest.mark.parametrize("kind", RESERVOIRS)
def test_forecast_and_the_trotter_study(cli, kind):
    task = '[task]\nkind = "forecast"\nlengths = [1, 2]\ngains = [1.0]\n'
    file = written('engine = "emulator"\ntiles = 1\n' + task + RESERVOIRS[kind])
    assert cli.json("run", file)["nmse"] > 0
    task = '[task]\nkind = "trotter_study"\nsteps = 3\naccuracy = false\n'
    slopes = cli.json("run", written(task + RESERVOIRS[kind]))["slopes"]
    assert list(slopes.values()) == pytest.approx([1, 2, 4], abs=0.15)


def test_tune_and_sweep_an_ising_model(cli):
    file = written(SMALL + '[reservoir]\nkind = "ising"\nn_sites = 3\n')
    found = cli.json("tune", file, "--trials", 3, "--max-qpu-seconds", 15, "--out", "tuned")
    assert {"coupling", "field"} < found["settings"].keys() and "delta" not in found["settings"]
    assert qrc.Experiment.load("tuned/experiment.toml").reservoir.family.kind == "ising"
    cli.text("sweep", file, "--over", "reservoir.seed=0,1", "--seeds", 1, "--out", "swept")


def test_tuning_leaves_a_users_terms_alone(cli):
    file = written(TWO_BASES + SMALL + RESERVOIRS["paulis"])
    found = cli.json("tune", file, "--trials", 3, "--max-qpu-seconds", 15, "--out", "tuned")
    before, after = (qrc.Experiment.load(f).reservoir for f in (file, "tuned/experiment.toml"))
    assert (after.couplings, after.interaction) == (before.couplings, 0)
    planned = cli.json("ibm", "plan", "tuned/experiment.toml")
    assert planned["qpu_seconds"] == pytest.approx(found["qpu_seconds"])


@pytest.mark.parametrize("kind", RESERVOIRS)
def test_a_device_run_pays_for_each_basis(cli, server, kind):
    one = cli.json("ibm", "plan", written(SMALL + RESERVOIRS[kind]), "--shots", 400)
    file = written(TWO_BASES + SMALL + RESERVOIRS[kind])
    two = cli.json("ibm", "plan", file, "--shots", 400)
    assert (one["circuits"], one["bases"], two["circuits"], two["bases"]) == (96, 1, 192, 2)
    assert two["qpu_seconds"] > one["qpu_seconds"] + 4
    cli.text("ibm", "submit", file, "--shots", 400, "--device", "ibm_small", "--out", "run", *YES)
    result = cli.json("ibm", "collect", "run")
    assert result["circuits"] == 192
    scored = qrc.run(qrc.Experiment.load("run/experiment.toml"))
    # The stand-in has ideal gates, so the shots alone set this distance.
    assert scored.feature_errors(scored.controls["noiseless"])["device"] < 0.03
    assert "need the basis YYY" in cli.error(
        "ibm", "collect", "run", "--set", "observables=[{IIY=1}]"
    )


def test_rates_from_a_device(cli):
    options = ["--reservoir", "ising", "--sites", 3, "--rates-from", "fake_kingston"]
    text = cli.text("compare", *options, "--j-mhz", 0.01, "--steps", 2, "--out", "out")
    rates = qrc.Experiment.load("out/experiment.toml").reservoir.dissipation
    assert "qubit jumps" in text and len(set(rates.t1)) == 3
    t1s = [qubit.t1_us * 2 * np.pi * 0.01 for qubit in qrc.Device.load().qubits]
    assert all(np.isclose(t1s, t1).any() for t1 in rates.t1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('kind = "hopping"\nmatrix = [[0, 1], [2, 0]]', "must be Hermitian"),
        ('kind = "hopping"\nmatrix = [[0, "one"], [1, 0]]', "holds 'one'"),
        ('kind = "hopping"\nmatrix = [[0, 1], [1]]', "must be a square"),
        ("matrix = [[0, 1], [1, 0]]", "only with the kind hopping"),
        ('kind = "paulis"\nh0 = [["XX", 1], ["Z", 1]]', "labels have 1 and 2 letters"),
        ('kind = "paulis"\nh0 = { XX = 1 }', "reservoir.h0 must be a list"),
        ('kind = "paulis"\nh0 = [["XX", 1]]\ndrives = [["XX", 1]]', "drives"),
        ('kind = "paulis"\nh0 = [["XX", 1]]\nn_sites = 3', "n_sites exists only with"),
    ],
)
def test_a_bad_file_is_named(cli, text, message):
    assert message in cli.error("run", written(f"[reservoir]\n{text}\n"))

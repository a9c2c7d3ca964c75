import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.solvers.gaussian import covariance
from qrc_hw.solvers.gaussian.covariance_kernels import mean_z

SMALL = ("--sites", 4, "--window", 12, "--n-windows", 16, "--preset", "compressed")


def write_tones(path, seed, labels=("slow", "[fast]")):
    rng = np.random.default_rng(seed)
    rows = [
        [label, *np.sin(frequency * np.arange(60) + rng.uniform(0, 7))]
        for label, frequency in zip(labels * 10, [0.15, 0.9] * 10, strict=True)
    ]
    pd.DataFrame(rows).to_csv(path, sep="\t", header=False, index=False)
    return path


@pytest.mark.usefixtures("rendered_figures")
def test_scores_a_file_on_its_test_set(cli, tmp_path):
    train, test = (write_tones(tmp_path / f"$\\{n}$.tsv", n) for n in (0, 1))
    result = cli.json("classify", train, "--test", test, *SMALL, "--out", "out")
    assert result["accuracy"] == result["exact_accuracy"] == result["baselines"]["spectrum"] == 1
    assert (result["n_signals"], result["circuits"], result["shots"]) == (40, 640, 256)
    assert (result["device"], result["two_qubit_gates"], result["jobs"]) == ("fake_kingston", 8, 1)
    rounds = -(-640 // result["tiles"])
    public_bill = 2.6 + (rounds + 16) * (256 * 282e-6 + 0.002)  # 16 sets check the readout
    assert result["qpu_seconds"] == pytest.approx(public_bill, rel=0.005)
    assert (tmp_path / "out" / "classify.png").stat().st_size > 10_000


def test_test_labels_never_reach_training(cli, tmp_path):
    train = write_tones(tmp_path / "train.tsv", 0)
    swapped = write_tones(tmp_path / "test.tsv", 1, ("[fast]", "slow"))
    assert cli.json("classify", train, "--test", swapped, "--engine", "exact")["accuracy"] == 0


def test_the_paper_preset_prints_baselines_and_cost(cli):
    table = cli.text("classify", "logistic", "--preset", "paper", "--sites", 3, "--n-per-class", 5)
    for expected in ("reservoir, exact", "log spectrum", "2,500 circuits", "100,000 shots", "Aer"):
        assert expected in table


def test_a_disagreement_with_aer_is_an_error(cli, monkeypatch):
    execute = qrc.AerEngine.execute
    monkeypatch.setattr(qrc.AerEngine, "execute", lambda *a: execute(*a)[..., ::-1])
    arguments = ("classify", "logistic", "--n-per-class", 3, *SMALL)
    assert "over the bound of 0.0" in cli.error(*arguments)
    assert "bound of 1e-09" in cli.error(*arguments, "--device", "none")


@pytest.mark.parametrize("n_sites", [8, 20])
def test_the_aer_check_takes_the_solver_of_the_run(cli, monkeypatch, n_sites):
    monkeypatch.setattr(covariance, "mean_z", lambda *a: 0.9 * mean_z(*a))
    arguments = ("classify", "logistic", "--n-per-class", 3, "--sites", n_sites)
    assert "over the bound of 0.0" in cli.error(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.ts"], "does not exist"),
        (["logistic", "--random-phase"], "duffing only"),
        (["duffing", "--preset", "fast"], "'hardware', 'faithful', 'multiscale'"),
        (["duffing", "--engine", "qpu"], "engine must be one of"),
        (["duffing", "--initial-state", "00000000"], "cannot respond"),
        (["duffing", "--dephasing", "-1"], "must not be negative"),
        (["duffing", "--n-per-class", 2, "--dt", 0.03], "does not divide"),
        (["duffing", "--n-per-class", 2, "--window", 2000], "too short"),
        (["duffing", "--n-per-class", 1], "at least two"),
        (
            ["duffing", "--n-per-class", 2, "--jumps", "qubit", "--circuits", "compressed"],
            "--circuits trotter",
        ),
        (["duffing", "--device", "fake_nowhere"], "fake_kingston"),
        (["duffing", "--device", "fake_fez", "--engine", "exact"], "needs the emulator"),
        (["duffing", "--window", 4, "--horizon", 4], "choose one protocol"),
    ],
)
def test_mistakes_get_a_short_message(cli, arguments, message):
    assert message in cli.error("classify", *arguments)


def test_a_single_class_is_refused(cli, tmp_path):
    assert "one class" in cli.error("classify", write_tones(tmp_path / "a.tsv", 0, ("a", "a")))


@pytest.mark.usefixtures("rendered_figures")
def test_compare_sets_aer_beside_the_exact_engine(cli, tmp_path):
    result = cli.json("compare", "logistic", "--sites", 4, "--steps", 20)["engines"]["aer"]
    assert result["rms_error"] == pytest.approx(result["rms_stderr"], rel=0.2)
    assert len(pd.read_csv(tmp_path / "results" / "compare.csv")) == 20 * 5 * 4
    assert (tmp_path / "results" / "compare.png").stat().st_size > 10_000


def test_help_loads_no_heavy_library():
    code = "import sys, qrc_hw.cli.app; print({'numpy', 'qiskit'} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120) == "set()\n"
    )


@pytest.mark.parametrize(
    ("engine", "unused"),
    [("exact", {"qiskit_aer", "bs4"}), ("emulator", set())],
)
def test_a_classification_loads_only_what_it_needs(engine, unused):
    unused = unused | {"qiskit_ibm_runtime", "matplotlib", "optuna"}
    arguments = ["classify", "logistic", "--n-per-class", "3", "--engine", engine]
    command = [sys.executable, "-X", "importtime", "-m", "qrc_hw", *arguments]
    imports = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=120
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "sklearn" in loaded and not loaded & unused

"""A result's experiment.toml gives the same result again."""

import os
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.cli.test_classify import write_tones
from tests.workflow.built_in import TASKS

MODEL = Path(__file__).parents[1] / "released" / "0.1.0" / "command_model.json"
NOISY = "--sites 3 --device fake_manila --seed 3"
STUDY = f"logistic --n-per-class 3 --n-windows 4 {NOISY}"
COMMANDS = {
    "classify": f"classify a.tsv --test b.tsv --n-windows 4 --shots 8 {NOISY}",
    "regress": f"regress logistic --n-per-class 4 --n-windows 4 --shots 8 {NOISY}",
    "predict": "predict model.json a.tsv",
    "forecast": f"forecast narma --length 200 --window 2 --engine emulator {NOISY}",
    "continuation": "predict forecaster.json x.txt --horizon 3",
    "screen": "screen x.txt --surrogates 20 --sites 3 --seed 3",
    "compare": "compare a.tsv --steps 2 --sites 3 --t1-us 2 --seed 3",
    "export": f"export a.tsv --signal 2 {NOISY}",
    "calibrate": "calibrate fake_manila --sites 3 --dt 0.025",
    "trotter_study": "study trotter a.tsv --sites 3 --order 1 --dt 0.25 --dt 0.125 --no-accuracy",
    "shots_study": f"study shots {STUDY} --shots 8 --preset hardware --repeats 1",
    "noise_study": f"study noise {STUDY} --scale 2 --of gates",
    "capacity_study": "study capacity --sites 4 --runs 200 --delays 3 --degree 2 --seed 3",
    "pulse_study": "study pulse logistic --n-per-class 3 --n-windows 4 --sites 3 --j-mhz 40",
    "reproduce": "reproduce spectra --dense-sites 4",
}


@pytest.fixture
def inputs(cli):
    write_tones(Path("a.tsv"), 0)
    write_tones(Path("b.tsv"), 1)
    np.savetxt("x.txt", np.random.default_rng(0).normal(size=200))
    shutil.copy(MODEL, "model.json")
    shutil.copy(Path(__file__).parents[1] / "forecasting" / "forecaster.json", ".")


def results(folder):
    """A PDF holds the time at which it was drawn."""
    files = [path for path in Path(folder).iterdir() if path.is_file() and path.suffix != ".pdf"]
    return {path.name: path.read_bytes() for path in files}


def test_no_task_is_left_out():
    assert set(COMMANDS) == set(TASKS)


@pytest.mark.parametrize("task", COMMANDS)
def test_the_file_gives_the_same_files_from_another_folder(cli, inputs, task):
    cli.text(*COMMANDS[task].split(), "--out", "first")
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    cli.text("run", "../first/experiment.toml", "--out", "../second")
    assert results("../first") == results("../second")
    stored = tomllib.loads(Path("../first/experiment.toml").read_text())
    assert stored["task"]["kind"] == task and "qiskit" in stored["record"]["versions"]
    assert ("data" in stored["record"]["digests"]) == ("data" not in TASKS[task].ignores)


def test_changed_data_is_refused_and_a_changed_setting_is_not(cli, inputs):
    first = cli.json("classify", "a.tsv", "--engine", "exact", "--sites", 3, "--out", "out")
    again = ["run", "out/experiment.toml"]
    assert cli.json(*again, "--set", "reservoir.delta=3")["reservoir"] != first["reservoir"]
    Path("a.tsv").write_text(Path("a.tsv").read_text().replace("\t", ","))
    assert cli.json(*again)["split_accuracies"] == first["split_accuracies"]
    write_tones(Path("a.tsv"), 5)
    assert "the data is no longer" in cli.error(*again)
    assert cli.json(*again, "--set", "data.source=b.tsv")["read"]["source"].startswith("b.tsv")


def test_other_package_versions_are_named(cli, inputs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("platform.python_version", lambda: "2.7")
        cli.text("predict", "model.json", "a.tsv", "--out", "out")
    code, _, message = cli.run("run", "out/experiment.toml")
    assert code == 0 and "was run with python 2.7" in message


def test_each_result_in_a_folder_keeps_its_own_file_and_a_users_file_stays(cli, inputs):
    Path("experiment.toml").write_text("seed = 5")
    cli.text("predict", "model.json", "a.tsv", "--out", ".")
    cli.text("export", "a.tsv", "--sites", 3, "--out", ".")
    cli.text("predict", "model.json", "b.tsv", "--out", ".", "--force")
    texts = [path.read_text() for path in sorted(Path().glob("experiment*.toml"))]
    assert len(texts) == 3 and texts[0] == "seed = 5"
    assert '"b.tsv"' in texts[1] and '"export"' in texts[2]


def test_run_replaces_neither_its_file_nor_a_result_unasked(cli, inputs):
    cli.text("predict", "model.json", "a.tsv", "--out", "out")
    again, before = ["run", "out/experiment.toml", "--out", "out"], results("out")
    assert "--force" in cli.error(*again)
    assert "is an input" in cli.error(*again, "--force", "--set", "data.source=b.tsv")
    cli.text(*again, "--force")
    assert results("out") == before

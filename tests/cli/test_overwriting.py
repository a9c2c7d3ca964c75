"""Every command with --out, against a folder that holds its input and an earlier result."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import qrc_hw as qrc
from qrc_hw.cli.app import app
from tests.cli.test_classify import write_tones
from tests.ibm.small_run import SUBMIT, YES

ROOT = Path(__file__).parents[2]
FEW = ["--sites", 3, "--n-windows", 3]
STUDY = ["--device", "fake_manila", "--shots", 4, *FEW]
# The kind of input, the other arguments, and a file that the command writes.
COMMANDS = {
    "classify": ("signals", ["--engine", "exact", "--test", "test.tsv", *FEW], "predictions.csv"),
    "regress": ("numbers", ["--engine", "exact", "--test", "test.tsv", *FEW], "predictions.csv"),
    "predict": ("signals", [], "predictions.csv"),
    "forecast": ("series", ["--sites", 3, "--window", 2, "--kappa", 1], "forecast.csv"),
    "screen": ("series", ["--sites", 3, "--surrogates", 20], "screen.csv"),
    "compare": ("signals", ["--sites", 3, "--steps", 2], "compare.csv"),
    "export": ("signals", ["--sites", 3], "trotter2_n3.qasm"),
    "calibrate": ("profile", ["--sites", 3], "fake_manila_map.png"),
    "study trotter": ("signals", ["--sites", 3, "--no-accuracy", "--order", 1], "trotter.csv"),
    "study shots": ("signals", ["--preset", "hardware", "--repeats", 1, *STUDY], "shots.csv"),
    "study noise": ("signals", ["--scale", 1, "--of", "gates", *STUDY], "noise.csv"),
    "study pulse": ("signals", ["--sites", 3, "--j-mhz", 40, "--no-accuracy"], "pulse.csv"),
    "ibm plan": ("signals", ["--device", "fake_manila", *FEW], "plan.json"),
}


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def with_out(command, name=()):
    if hasattr(command, "commands"):
        for word, member in command.commands.items():
            yield from with_out(member, (*name, word))
    elif any("--out" in parameter.opts for parameter in command.params):
        yield " ".join(name)


def test_no_command_is_left_out():
    tested_apart = {"reproduce", "run", "sweep", "tune", "ibm submit", "ibm collect"}
    tested_apart.add("study capacity")  # which reads no file
    assert set(with_out(get_command(app))) == {*COMMANDS, *tested_apart}


@pytest.mark.parametrize("name", COMMANDS)
def test_inputs_are_never_replaced_and_results_only_by_force(cli, name):
    kind, arguments, written = COMMANDS[name]
    source = Path("input.json" if kind == "profile" else "input.txt")
    labels = {"labels": (1, 2)} if kind == "numbers" else {}
    write_tones(Path("test.tsv"), 1, **labels)
    if kind in ("signals", "numbers"):
        write_tones(source, 0, **labels)
    elif kind == "series":
        np.savetxt(source, np.random.default_rng(0).normal(size=200))
    else:
        qrc.Device.load("fake_manila").save(source)
    command = name.split()
    if name == "predict":
        command.append(ROOT / "tests" / "released" / "0.1.0" / "command_model.json")

    cli.text(*command, source, *arguments, "--out", ".")
    Path(written).write_text("edited")
    before = contents()
    code, out, message = cli.run(*command, source, *arguments, "--out", ".")
    assert (code, out) == (1, "") and "--force" in message and contents() == before
    cli.text(*command, source, *arguments, "--out", ".", "--force")
    assert Path(written).read_bytes() != b"edited" and source.read_bytes() == before[source]

    # The input has the name of a result, and is given by another path.
    source.replace(written)
    source.symlink_to(written)
    before = contents()
    assert "is an input" in cli.error(*command, source, *arguments, "--out", ".", "--force")
    assert contents() == before


def test_a_test_set_a_device_and_a_folder_are_inputs_too(cli):
    classify = ["classify", write_tones(Path("train.tsv"), 0), "--out", ".", "--force"]
    assert "is an input" in cli.error(*classify, "--test", write_tones(Path("predictions.csv"), 1))
    qrc.Device.load("fake_manila").save("model.json")
    assert "is an input" in cli.error(*classify, "--device", "model.json")
    assert "part of the input ." in cli.error("classify", ".", "--out", ".", "--force")


def test_an_edited_profile_is_kept(cli):
    cli.text("calibrate", "fake_manila", "--sites", 3)
    path = Path("calibration/fake_manila.json")
    path.write_text(edited := path.read_text().replace('"usable": true', '"usable": false', 1))
    for picture in Path("calibration").glob("*_map.*"):
        picture.unlink()
    assert "fake_manila.json exists already" in cli.error("calibrate", "fake_manila", "--sites", 3)
    cli.text("calibrate", path, "--sites", 3, "--force")
    assert path.read_text() == edited and Path("calibration/fake_manila_map.png").exists()


def test_reproduce_replaces_only_its_own_files(cli):
    command, report = ["reproduce", "spectra", "--out", "."], Path("report_spectra.md")
    cli.text(*command, "--dense-sites", 4)
    cli.text(*command, "--dense-sites", 4)
    assert "--force" in cli.error(*command, "--dense-sites", 5)
    report.write_text("edited")
    assert "--force" in cli.error(*command, "--dense-sites", 4) and report.read_text() == "edited"
    cli.text(*command, "--dense-sites", 4, "--force")
    assert "3584" in report.read_text()


def test_submit_leaves_a_users_files_alone(cli, server):
    np.savez("experiment.npz", X=np.random.default_rng(0).random((4, 9)), y=[0, 1, 0, 1])
    submit = ["ibm", "submit", "experiment.npz", *FEW, "--device", "ibm_small", *YES]
    before = Path("experiment.npz").read_bytes()
    assert "is an input" in cli.error(*submit, "--out", ".")
    assert "holds experiment.npz but no run.json" in cli.error(*SUBMIT, *YES, "--out", ".")
    assert Path("experiment.npz").read_bytes() == before and not server.jobs


def test_collecting_again_needs_no_flag_and_replaces_nothing(cli):
    shutil.copytree(ROOT / "tests" / "released" / "0.1.0" / "run_collected", "run")
    collect, report = ["ibm", "collect", "run"], Path("run/report_auto_cv/classify.json")
    result = cli.json(*collect)
    report.write_text("edited")
    assert cli.json(*collect) == result and report.read_text() == "edited"
    assert "--force" in cli.error(*collect, "--out", report.parent)
    cli.text(*collect, "--force")
    assert json.loads(report.read_text()) == result

"""Files that version 0.1.0 wrote open whole, and damaged ones are named.

`expected.json` has what that version itself made of them; for the models that take shots, what
version 0.2.0 made of them without those. The bits came from the stand-in.
"""

import json
import shutil
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.ledger import Ledger
from qrc_hw.workflow.stored_run import load_experiment
from tests.cli.test_classify import write_tones
from tests.ibm.small_run import COLLECT, RESUME, SUBMIT, YES
from tests.released.samples import answers_without_shots, assert_kept, restore_jobs

SAMPLES = Path(__file__).with_name("0.1.0")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def test_a_profile_opens():
    snapshot = qrc.Device.load("fake_manila")
    as_stored = [replace(qubit, reset_ns=None) for qubit in snapshot.qubits]
    assert qrc.Device.load(SAMPLES / "profile.json") == replace(
        snapshot, qubits=as_stored, lacks=()
    )


@pytest.mark.parametrize("name", ["exact", "scrambled", "emulator", "aer"])
def test_a_model_predicts_the_same(name):
    model = qrc.Model.load(SAMPLES / f"model_{name}.json")
    signals = np.load(SAMPLES / "signals.npy")[..., : model.feature_map.n_channels]
    assert answers_without_shots(model, signals) == pytest.approx(
        EXPECTED[f"model_{name}"], abs=1e-5
    )


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("model_*")), ids=lambda path: path.stem)
def test_nothing_of_a_model_is_dropped(path):
    stored, saved = json.loads(path.read_text()), json.loads(qrc.Model.load(path).to_json())
    assert_kept(stored, saved)
    assert (saved["observables"], saved["protocol"].get("stride", 1)) == ("all", 1)
    assert not (saved["engine"].get("circuits") or {}).get("fused")


def test_a_model_from_the_command_line_predicts(cli, tmp_path):
    model = SAMPLES / "command_model.json"
    assert cli.json("predict", model, write_tones(tmp_path / "a.tsv", 5))["accuracy"] == 1


def test_a_run_without_an_interaction_key_opens(cli):
    shutil.copytree(SAMPLES / "run_without_interaction", "run")
    result = cli.json(*COLLECT)
    assert result["circuits"] == 24 and result["feature_rms_error"]["device"] < 0.03


@pytest.mark.parametrize("records_lost", [False, True])
def test_a_collected_run_gives_the_same_offline(cli, server, records_lost):
    server.expired, expected = True, EXPECTED["run_collected"]
    shutil.copytree(SAMPLES / "run_collected", "run")
    for record in Path("run/jobs").glob("*.json") if records_lost else ():
        record.unlink()
    result = cli.json(*COLLECT)
    assert (result["accuracy"], result["circuits"]) == (expected["accuracy"], expected["circuits"])
    found, stored = (each["feature_rms_error"]["device"] for each in (result, expected))
    assert found == pytest.approx(stored, rel=1e-6)
    assert records_lost or result["job_ids"] == expected["job_ids"]


@pytest.fixture
def unfinished(cli, server):
    """Two of its three jobs are at IBM, each with an allowance of 68 s."""
    shutil.copytree(SAMPLES / "run_unfinished", "run")
    restore_jobs(server, SAMPLES)
    return server


@pytest.mark.parametrize("records_lost", [False, True])
def test_an_unfinished_run_goes_on(cli, unfinished, records_lost):
    for record in Path("run/jobs").glob("*.json") if records_lost else ():
        record.unlink()
    unfinished.holding = True
    # A lost allowance is worked out from today's estimate, which is a little higher.
    assert f"needs a budget of {163 if records_lost else 151} s" in cli.error(*RESUME, *YES)
    unfinished.holding = False
    cli.text(*RESUME, *YES)
    result = cli.json(*COLLECT)
    assert result["circuits"] == 24 and result["feature_rms_error"]["device"] < 0.03
    assert [job["executions"] for job in unfinished.jobs.values()] == [2048, 2048, 2048 + 4096]


def test_an_old_run_without_its_jobs_is_not_bought_again(cli, unfinished):
    shutil.rmtree("run/jobs")
    assert "has lost jobs/" in cli.error(*RESUME, *YES)
    assert len(unfinished.jobs) == 2


def places(value, path=()):
    """The path to each entry, and to the first item of each list."""
    keys = value if isinstance(value, dict) else range(len(value[:1]) if type(value) is list else 0)
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def damaged_documents(text):
    yield text[: len(text) // 2]
    yield "[]"
    yield json.dumps(json.loads(text) | {"version": 99})
    for *parents, key in places(json.loads(text)):
        for wrong in ("removed", float("nan"), [[["x"]]]):
            document = json.loads(text)
            parent = reduce(getitem, parents, document)
            if wrong != "removed":
                parent[key] = wrong
            elif isinstance(key, str) and parents[-1:] not in (["attempts"], ["versions"]):
                del parent[key]
            else:
                continue
            yield json.dumps(document)


def damaged_arrays(path):
    arrays = dict(np.load(path))
    for name, array in arrays.items():
        if not name.startswith("parameters"):  # a job restored from IBM has none
            yield {key: value for key, value in arrays.items() if key != name}
        yield arrays | {name: array[None]}
        yield arrays | {name: np.full(array.shape, np.nan)}


def assert_named(path, open_it):
    with pytest.raises(qrc.InputError) as refusal:
        open_it()
    assert path.name in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["profile", "model_exact", "model_emulator", "model_dynamics"])
def test_every_damage_to_a_document_is_named(tmp_path, name):
    path, load = tmp_path / "stored.json", qrc.Device.load if name == "profile" else qrc.Model.load
    for text in damaged_documents((SAMPLES / f"{name}.json").read_text()):
        path.write_text(text)
        assert_named(path, lambda: load(path))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights": [[1, 2]]}, "do not fit"),
        ({"classes": ["a", "a", "b"]}, "each once"),
        ({"input_range": [[0], [1]]}, "input_range must hold"),
        ({"offsets": [0, None, 1]}, r"offsets\[1\] must be a number, got None"),
        ({"version": 4}, "needs a newer qrc-hw"),
        ({"engine": {"name": "ibm"}}, "damaged: engine"),
    ],
)
def test_the_cause_is_named(tmp_path, change, cause):
    stored = json.loads((SAMPLES / "model_exact.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | change))
    with pytest.raises(qrc.InputError, match=cause):
        qrc.Model.load(tmp_path)


def open_run():
    folder = RunFolder("run")
    load_experiment(folder)
    ledger = Ledger(folder)
    for message in ledger.damaged.values():
        raise qrc.InputError(message)
    for record in ledger.records.values():
        folder.bits(record, folder.job(record))
        folder.calibration(record.calibration)


@pytest.mark.parametrize("version", [1, 2])
def test_every_damage_to_a_run_folder_is_named(cli, server, version):
    if version == 1:
        shutil.copytree(SAMPLES / "run_collected", "run")
    else:
        cli.text(*SUBMIT, *YES)
        cli.text(*COLLECT, "--out", "report")
    open_run()
    for pattern in (
        "run.json",
        "experiment.json",
        "experiment.npz",
        "jobs/*.json",
        "jobs/*.npz",
        "bits/*",
    ):
        for path in sorted(Path("run").glob(pattern))[:2]:
            whole = path.read_bytes()
            if path.suffix == ".json":
                for text in damaged_documents(whole.decode()):
                    path.write_text(text)
                    assert_named(path, open_run)
            else:
                for arrays in list(damaged_arrays(path)):
                    np.savez(path, **arrays)
                    assert_named(path, open_run)
                path.write_bytes(whole[:-30])
                assert_named(path, open_run)
            path.write_bytes(whole)

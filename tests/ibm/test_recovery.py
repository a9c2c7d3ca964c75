"""Folders that have lost files, and jobs that cannot be read."""

import copy
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.devices import cost
from qrc_hw.execution.ibm import service
from tests import oracle
from tests.ibm.small_run import (
    COLLECT,
    RESUME,
    SUBMIT,
    YES,
    assert_whole_and_paid_once,
    job_records,
    lose,
    says,
)

pytestmark = pytest.mark.usefixtures("three_jobs")


@pytest.mark.parametrize("holding", [False, True])
@pytest.mark.parametrize("lost", ["jobs/*.json", "jobs/*.npz", "[jc]*/*"])
def test_lost_files_are_restored_from_ibm(cli, server, lost, holding):
    server.holding = holding
    sent = cli.json(*SUBMIT, *YES)
    lose(lost)
    assert cli.json(*SUBMIT, *YES) == sent
    server.holding = False
    lose(lost)
    assert_whole_and_paid_once(cli, server)
    assert len(server.jobs) == 3


def test_every_page_of_ibms_list_is_read(cli, server, monkeypatch):
    monkeypatch.setattr(cost, "JOB_SECONDS", 4.2)
    monkeypatch.setattr(service, "_JOBS_PER_PAGE", 10)
    cli.text(*SUBMIT, "--yes", "--max-qpu-seconds", 400)
    lose("jobs/*")
    assert len(cli.json(*RESUME, *YES)["jobs"]) == len(server.jobs) == 24


def test_an_older_copy_adopts_what_a_script_bought_later(server, tmp_path):
    engine = qrc.IBMEngine("ibm_small", tmp_path / "run", max_qpu_seconds=100)
    reservoir, signals = qrc.Reservoir.aah(4, dissipation=None), oracle.signals(20, 3)
    engine.run(reservoir, signals[:5], [-1])
    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    later = engine.run(reservoir, signals, [-1])
    shutil.rmtree(tmp_path / "run")
    (tmp_path / "copy").rename(tmp_path / "run")
    assert np.array_equal(engine.run(reservoir, signals[8:], [-1]).values, later.values[8:])
    assert len(server.jobs) == 2


def test_a_queued_job_of_unknown_contents_is_waited_for(cli, server):
    server.holding, server.keeps_inputs = True, False
    cli.text(*SUBMIT, *YES)
    lose("jobs/*")
    refusal = cli.error(*SUBMIT, *YES)
    assert "Nothing was submitted" in refusal and says(refusal, "--wait")
    assert cli.json("ibm", "status", "run")["committed_seconds"] == server.committed()
    server.holding = False
    assert_whole_and_paid_once(cli, server)


@pytest.mark.parametrize("answer", [(403, {}), (200, "<html>"), (200, {"jobs": None})])
def test_nothing_is_sent_if_ibm_cannot_be_asked(cli, server, answer):
    cli.text(*SUBMIT, *YES)
    lose("jobs/*")
    server.broken["/jobs"] = answer
    assert re.search("list of jobs|request to IBM failed", cli.error(*SUBMIT, *YES))
    assert len(server.jobs) == 3


def test_collected_results_open_offline_without_their_records(cli, server):
    cli.text(*SUBMIT, *YES)
    before = cli.json(*COLLECT)
    lose("jobs/*.json")
    server.expired = True
    assert cli.json(*COLLECT)["split_accuracies"] == before["split_accuracies"]
    assert cli.text("ibm", "status", "run").count("collected") == 3


def test_a_folder_that_has_lost_its_id_is_not_started_again(cli, server):
    cli.text(*SUBMIT, *YES)
    lose("run.json")
    assert "restore its run.json" in cli.error(*SUBMIT, *YES)
    assert len(server.jobs) == 3


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/job0/results", (200, "")),
        ("/job0/results", (200, '{"schema_version": "v2.0", "data": 3}')),
        ("/job0/results", (403, {})),
        ("/job0", (404, {})),
        ("/job0", (200, {"state": None})),
    ],
)
def test_one_bad_job_does_not_block_the_rest(cli, server, path, answer):
    server.holding = True
    cli.text(*SUBMIT, *YES)
    server.holding, server.broken[path] = False, answer
    message = cli.error(*COLLECT, "--wait")
    assert "job job0: unreadable" in message and says(message, "--retry job0")
    assert len(list(Path("run/bits").iterdir())) == 2
    cli.text(*RESUME, "--retry", "all", *YES)
    assert len(server.jobs) == 3  # it may only be out of reach, so it has to be named
    cli.text(*RESUME, "--retry", "job0", *YES)
    assert sorted(cli.json(*COLLECT)["job_ids"]) == ["job1", "job2", "job3"]


def test_a_result_that_can_be_read_again_is_not_bought_again(cli, server):
    cli.text(*SUBMIT, *YES)
    server.once("download", lambda: True)
    message = cli.error(*COLLECT)
    (bad,) = [job for job in server.jobs if f"job {job}:" in message]
    assert "not a failed or cancelled job" in cli.error(*RESUME, "--retry", bad, *YES)
    assert_whole_and_paid_once(cli, server)


@pytest.mark.parametrize("suffix", ["json", "npz"])
def test_a_damaged_job_file_is_named_and_the_rest_is_saved(cli, server, suffix):
    cli.text(*SUBMIT, *YES)
    damaged = min(Path("run/jobs").glob(f"*.{suffix}"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    for command in (COLLECT, [*SUBMIT, *YES], ["ibm", "status", "run"]):
        assert f"{damaged} is damaged" in cli.error(*command)
    assert len(list(Path("run/bits").iterdir())) == 2
    damaged.unlink()
    assert_whole_and_paid_once(cli, server)
    assert len(server.jobs) == 3


def test_the_calibration_at_a_jobs_start_is_kept(cli, server):
    properties = server.at_start["ibm_small"] = copy.deepcopy(
        server.documents["ibm_small", "properties"]
    )
    next(entry for entry in properties["qubits"][2] if entry["name"] == "T1")["value"] = 77
    cli.text(*SUBMIT, *YES)
    server.broken["/metrics"] = (403, {})
    assert "not the calibration at its start" in cli.run(*COLLECT)[2]
    server.broken.clear()
    cli.text("ibm", "status", "run")
    assert len(job_records()) == 3
    for record in job_records():
        planned, started = (
            qrc.Device.load(f"run/calibration/{record[key]}.json").qubits[2].t1_us
            for key in ("calibration", "start_calibration")
        )
        assert (round(planned), started) == (159, 77)


def test_a_model_too_large_to_simulate_still_gives_its_result(cli, server, monkeypatch):
    def too_large(*arguments):
        raise qrc.InputError("too large")

    cli.text(*SUBMIT, *YES)
    shutil.copytree("run", "undisturbed")
    whole = cli.json("ibm", "collect", "undisturbed", "--out", "whole")
    monkeypatch.setattr(qrc.ExactEngine, "stream", too_large)
    result = cli.json(*COLLECT, "--out", "partial")
    assert whole["exact_accuracy"] is not None and result["exact_accuracy"] is None
    for key in ("accuracy", "rehearsal_accuracy", "circuits", "job_ids"):
        assert result[key] == whole[key]
    assert result["split_accuracies"]["device"] == whole["split_accuracies"]["device"]
    weights = [qrc.Model.load(report).weights for report in ("whole", "partial")]
    assert weights[0].any() and np.array_equal(*weights)

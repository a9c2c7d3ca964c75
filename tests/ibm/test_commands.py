"""The `qrc-hw ibm` commands, also when they are killed or run side by side."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from qiskit_ibm_runtime.accounts import management

from qrc_hw.devices import cost
from tests.ibm.server import TOKEN
from tests.ibm.small_run import (
    COLLECT,
    EXPERIMENT,
    JOB_SECONDS,
    SUBMIT,
    YES,
    assert_whole_and_paid_once,
    says,
)

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("three_jobs")
CHILD_SECONDS = 300
CHILD = f"""
import os
import tests.loopback
from qrc_hw.cli.app import main
from qrc_hw.devices import cost

cost.JOB_SECONDS = {JOB_SECONDS}
fsync = os.fsync

def die_in_a_write(descriptor):
    if os.path.isdir("run/bits") and "DIE" in os.environ:
        os.ftruncate(descriptor, 100)
        os.kill(os.getpid(), 9)
    fsync(descriptor)

os.fsync = die_in_a_write
main()
"""


@pytest.fixture
def child():
    """Starts `qrc-hw` in a process of its own, which does not outlive the test."""
    started = []

    def start(*arguments, **environment):
        command = [sys.executable, "-c", CHILD, *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
        started.append(subprocess.Popen(command, env=environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait(CHILD_SECONDS)


@pytest.mark.usefixtures("rendered_figures")
def test_plan_submit_and_collect_on_156_qubits(cli, server, tmp_path, monkeypatch):
    monkeypatch.setattr(cost, "JOB_SECONDS", 60)
    experiment = ["duffing", "--n-per-class", 8, "--n-windows", 28, "--preset", "compressed"]
    plan = cli.json("ibm", "plan", *experiment)
    assert (plan["circuits"], plan["two_qubit_gates"], plan["jobs"]) == (448, 32, 1)
    assert not server.jobs
    sent = cli.json("ibm", "submit", *experiment, "--device", "ibm_kingston", "--out", "run", *YES)
    assert sent["qpu_seconds"] == pytest.approx(plan["qpu_seconds"])
    assert server.jobs["job0"]["executions"] == -(-448 // plan["tiles"]) * 256 + 2 * 2048
    result = cli.json(*COLLECT)
    assert result["feature_rms_error"]["device"] < 0.007  # shot noise alone gives 0.005
    assert set(result["split_accuracies"]) == {"device", "rehearsal", "exact"}
    assert (tmp_path / "run" / "report_auto_cv" / "classify.png").is_file()

    server.expired = True  # from here on, any request would fail
    shutil.copytree(tmp_path / "run", tmp_path / "elsewhere")
    assert cli.json("ibm", "collect", "elsewhere") == result
    raw = cli.json(*COLLECT, "--mitigation", "none", "--readout", "paper")
    assert raw["feature_rms_error"]["device"] != result["feature_rms_error"]["device"]


def test_plan_uses_the_devices_own_rep_delay(cli, monkeypatch):
    monkeypatch.setattr(cost, "JOB_SECONDS", 60)
    plan = cli.json("ibm", "plan", *EXPERIMENT, "--device", "fake_miami", "--tiles", 1)
    assert plan["jobs"] == 4
    shots = 120 * 256 + 4 * 2 * 2048
    assert plan["qpu_seconds"] == pytest.approx(4 * 2.6 + shots * 4.04e-3, rel=0.01)


def test_submit_asks_before_it_spends(cli, server, monkeypatch):
    assert says(cli.error(*SUBMIT, "--yes"), "needs --max-qpu-seconds")
    assert says(cli.error(*SUBMIT, "--yes", "--max-qpu-seconds", 5), "over --max-qpu-seconds 5")
    assert "backend of your account" in cli.error("ibm", "submit", *EXPERIMENT, *YES)
    for answer in ("", "\n", "n\n"):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        assert "nothing was submitted" in cli.error(*SUBMIT)
    assert not server.jobs
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    assert len(cli.json(*SUBMIT)["jobs"]) == 3
    cli.text(*SUBMIT)
    assert_whole_and_paid_once(cli, server)


@pytest.mark.parametrize("event", ["before", "after"])
def test_killed_around_the_creation_of_a_job(cli, server, child, event):
    process = child(*SUBMIT, *YES)

    def kill():
        process.kill()
        process.wait(CHILD_SECONDS)
        return 500, {}

    server.once(event, lambda: server.once(event, kill))
    assert process.wait(CHILD_SECONDS) == -9
    assert len(server.jobs) == (1 if event == "before" else 2)
    assert "not submitted" in cli.error(*COLLECT)
    cli.text("ibm", "submit", "run", *YES)
    assert_whole_and_paid_once(cli, server)
    assert len(server.jobs) == 3


@pytest.mark.parametrize("event", ["download", "write"])
def test_killed_while_collecting(cli, server, child, event):
    cli.text(*SUBMIT, *YES)
    process = child(*COLLECT, **{"DIE": "1"} if event == "write" else {})
    if event == "download":
        server.once("download", lambda: (process.kill(), process.wait(CHILD_SECONDS)))
    assert process.wait(CHILD_SECONDS) == -9
    assert_whole_and_paid_once(cli, server)


def test_a_broken_download_or_file_loses_nothing(cli, server, tmp_path):
    cli.text(*SUBMIT, *YES)
    server.once("download", lambda: True)
    assert "Try again later" in cli.error(*COLLECT)
    assert len(list((tmp_path / "run" / "bits").iterdir())) == 2
    cli.text(*COLLECT)
    damaged = next((tmp_path / "run" / "bits").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:99])
    assert "downloaded again" in cli.error(*COLLECT)
    damaged.unlink()
    assert_whole_and_paid_once(cli, server)


def test_two_processes_on_one_folder(cli, server, child):
    processes = [child(*SUBMIT, *YES) for _ in range(2)]
    assert [process.wait(CHILD_SECONDS) for process in processes] == [0, 0]
    assert_whole_and_paid_once(cli, server)
    assert len(server.jobs) == 3


def test_cancelled_jobs_are_named_and_can_be_sent_alone(cli, server):
    server.holding = True
    cli.text(*SUBMIT, *YES)
    server.end(server.jobs["job0"], {"status": "Completed"}, 7)
    states = [job["state"] for job in cli.json("ibm", "cancel", "run")["jobs"]]
    assert sorted(states) == ["cancelled", "cancelled", "collected"]
    server.holding = False
    cli.text(*SUBMIT, *YES)
    message = cli.error(*COLLECT)
    assert "job job1: cancelled" in message and len(server.jobs) == 3
    assert says(message, "--retry job1") and says(message, "--retry all")
    assert "not a failed or cancelled job" in cli.error("ibm", "submit", "run", "--retry", "job0")
    cli.text("ibm", "submit", "run", "--retry", "job1", *YES)
    assert len(server.jobs) == 4
    cli.text("ibm", "submit", "run", "--retry", "all", *YES)
    assert_whole_and_paid_once(cli, server)


def test_an_expired_token_and_an_exhausted_quota(cli, server):
    server.usage["usage_consumed_seconds"] = 595
    assert "5 s of its quota left" in cli.error(*SUBMIT, *YES) and not server.jobs
    server.usage["usage_consumed_seconds"] = 0
    server.once("after", lambda: setattr(server, "expired", True))
    for command in ([*SUBMIT, *YES], ["ibm", "status", "run"]):
        message = cli.error(*command)
        assert "token has expired" in message and TOKEN not in message
    server.expired = False
    cli.text(*SUBMIT, *YES)
    assert_whole_and_paid_once(cli, server)


def test_a_folder_is_not_reused_for_something_else(cli, server):
    cli.text(*SUBMIT, *YES)
    assert "other settings (shots)" in cli.error(*SUBMIT, *YES, "--shots", 100)
    assert "another experiment" in cli.error(*SUBMIT, *YES, "--seed", 1)
    assert "own settings" in cli.error("ibm", "submit", "run", "--shots", 100)
    assert "input_scaling" in cli.error(*SUBMIT, *YES, "--scaling", "per_channel")
    assert len(server.jobs) == 3


def test_without_an_account_the_message_says_how_to_save_one(cli, server, tmp_path, monkeypatch):
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    monkeypatch.setattr(
        management, "_DEFAULT_ACCOUNT_CONFIG_JSON_FILE", str(tmp_path / "none.json")
    )
    assert "save_account" in cli.error(*SUBMIT, *YES)

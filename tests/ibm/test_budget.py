"""What IBM can bill, and how jobs are sized and paced."""

import json
import time

import pytest

from qrc_hw.devices import cost
from qrc_hw.engines.ibm import run
from tests.ibm.small_run import (
    COLLECT,
    EXPERIMENT,
    RESUME,
    SUBMIT,
    YES,
    assert_whole_and_paid_once,
)


def budget(seconds):
    return ["--yes", "--max-qpu-seconds", seconds]


def test_the_budget_that_plan_prints_is_just_enough(cli, server, three_jobs):
    plan = ["ibm", "plan", *EXPERIMENT, "--device", "ibm_small"]
    needed = cli.json(*plan)["max_qpu_seconds"]
    assert f"--max-qpu-seconds {needed})" in cli.text(*plan)
    assert f"needs a budget of {needed} s" in cli.error(*SUBMIT, *budget(needed - 0.1))
    assert not server.jobs
    cli.text(*SUBMIT, *budget(needed))
    assert sum(job["cost"] for job in server.jobs.values()) == needed
    result = assert_whole_and_paid_once(cli, server)
    assert result["billed_seconds"] == pytest.approx(server.committed())
    assert result["billed_units"] == pytest.approx(7 * server.committed())


@pytest.mark.parametrize("shots", [54, 256, 100_000])
def test_jobs_last_a_minute_and_are_estimated_as_public_bills_run(cli, shots):
    options = ("--preset", "compressed", "--n-per-class", 25, "--shots", shots)
    plan = cli.json("ibm", "plan", "duffing", *options)
    assert 40 < plan["longest_job_seconds"] <= 60 or plan["jobs"] == 1
    assert 1.2 <= plan["max_qpu_seconds"] / plan["qpu_seconds"] < 1.25
    if shots == 256:
        sets = -(-plan["circuits"] // plan["tiles"]) + 16 * plan["jobs"]
        bill = 2.6 * plan["jobs"] + sets * (256 * 282e-6 + 0.002)
        assert plan["jobs"] == 2 and plan["qpu_seconds"] == pytest.approx(bill, rel=0.005)


def test_cancelled_jobs_count_what_they_billed(cli, server):
    server.holding, server.wasted = True, 0.75
    cli.text(*SUBMIT, *budget(30))
    (allowance,) = [job["cost"] for job in server.jobs.values()]
    assert allowance == 16
    cli.text("ibm", "cancel", "run")
    cli.text(*RESUME, "--retry", "all", *budget(30))
    cli.text("ibm", "cancel", "run")
    assert "needs a budget of 40 s" in cli.error(*RESUME, "--retry", "all", *budget(30))
    assert len(server.jobs) == 2 and server.most_committed == 28


def test_a_pending_bill_counts_the_whole_allowance(cli, server):
    server.failing = server.bills_pending = True
    assert cli.json(*SUBMIT, *budget(20))["committed_seconds"] == 16
    assert "pending" in cli.text("ibm", "status", "run")
    assert "needs a budget of 32 s" in cli.error(*RESUME, "--retry", "all", *budget(20))
    server.settle_bills()  # a failure of the system is free
    cli.text(*RESUME, "--retry", "all", *budget(20))
    assert len(server.jobs) == 2


@pytest.mark.parametrize(("wasted", "counted"), [(0.5, 16), (0, 0)])
def test_a_bill_in_resource_units_alone(cli, server, wasted, counted):
    server.failing, server.wasted, server.bills_in_seconds = True, wasted, False
    status = cli.json(*SUBMIT, *YES)
    assert (status["billed_seconds"], status["billed_units"]) == (None, 7 * 16 * wasted)
    assert status["committed_seconds"] == counted


def test_a_job_that_ran_out_of_time_gets_more_on_retry(cli, server):
    server.slowdown = 1.5
    cli.text(*SUBMIT, *YES)
    assert "maximum execution time" in cli.error(*COLLECT)
    cli.text(*RESUME, "--retry", "all", *YES)
    assert server.states() == ["Cancelled", "Completed"]


def test_a_limit_is_hard_and_an_allocation_is_soft(cli, server):
    server.usage = {"usage_limit_ru": 50, "usage_consumed_ru": 50}
    assert "none of its quota left" in cli.error(*SUBMIT, *YES) and not server.jobs
    server.usage = {"usage_allocation_seconds": 50, "usage_consumed_seconds": 49}
    code, _, warning = cli.run(*SUBMIT, *YES)
    assert code == 0 and "allocation" in warning


@pytest.mark.parametrize("status", [500, 504])
def test_a_server_error_after_creation_makes_no_second_job(cli, server, three_jobs, status):
    server.once("after", lambda: (status, {}))
    cli.text(*SUBMIT, *YES)
    assert len(server.jobs) == 3
    assert_whole_and_paid_once(cli, server)


def test_a_copy_of_a_job_is_cancelled_and_counted(cli, server, three_jobs):
    server.holding, server.wasted = True, 0.5
    cli.text(*SUBMIT, *YES)
    server.jobs["job3"] = server.jobs["job0"] | {"id": "job3"}
    code, out, warning = cli.run("ibm", "status", "run", "--json")
    assert code == 0 and "job3 as a copy of job0" in warning
    assert server.states() == ["Queued", "Queued", "Queued", "Cancelled"]
    assert json.loads(out)["committed_seconds"] == server.committed()
    assert "3 of 3 job(s) have not finished" in cli.error(*COLLECT)
    server.holding = False
    assert_whole_and_paid_once(cli, server)


def test_too_many_requests_are_waited_out(cli, server):
    server.once("before", lambda: server.once("before", lambda: (429, {})) or (429, {}))
    cli.text(*SUBMIT, *YES)
    assert server.states() == ["Completed"]


def test_jobs_are_paced_and_batches_end_in_time(cli, server, monkeypatch):
    monkeypatch.setattr(cost, "JOB_SECONDS", 4.2)
    monkeypatch.setattr(run, "PERIOD_SECONDS", 1.5)
    started = time.time()
    cli.text(*SUBMIT, "--mode", "batch", *budget(200))
    arrived = [job["_arrived"] - started for job in server.jobs.values()]
    assert len(arrived) == 24
    assert min(sixth - first for first, sixth in zip(arrived, arrived[5:], strict=False)) >= 1.5
    for name, batch in server.sessions.items():
        jobs = [job for job in server.jobs.values() if job["session_id"] == name]
        assert (batch["mode"], batch["accepting_jobs"]) == ("batch", False)
        assert 0 < sum(job["cost"] + 30 for job in jobs) < 600
    assert len(server.sessions) == 2

"""What IBM can bill, and how jobs are sized and paced."""

import json
import math
import time

import pytest

import qrc_hw as qrc
from qrc_hw.devices import cost
from qrc_hw.devices.cost import Pricing
from qrc_hw.execution.ibm import run, submission
from tests import oracle
from tests.ibm.small_run import (
    COLLECT,
    EXPERIMENT,
    RESUME,
    SUBMIT,
    YES,
    assert_whole_and_paid_once,
    job_records,
    says,
)

PLAN = ["ibm", "plan", *EXPERIMENT, "--device", "ibm_small"]
ALLOWANCE = 23  # for an estimate of 12.8 s


def budget(seconds):
    return ["--yes", "--max-qpu-seconds", seconds]


def test_the_budget_that_plan_prints_is_just_enough(cli, server, three_jobs):
    needed = cli.json(*PLAN)["max_qpu_seconds"]
    assert says(cli.text(*PLAN), f"--max-qpu-seconds {needed}")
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
    assert 10 <= (plan["max_qpu_seconds"] - plan["qpu_seconds"]) / plan["jobs"] <= 13
    if shots == 256:
        sets = -(-plan["circuits"] // plan["tiles"]) + 16 * plan["jobs"]
        bill = 2.6 * plan["jobs"] + sets * (256 * 282e-6 + 0.002)
        assert plan["jobs"] == 2 and plan["qpu_seconds"] == pytest.approx(bill, rel=0.005)


def test_the_default_job_fits_in_a_minute_with_its_margin(cli):
    plan = cli.json("ibm", "plan", "duffing")
    assert plan["qpu_seconds"] + 10 <= plan["max_qpu_seconds"] <= 60


def test_the_margin_pays_for_four_sub_jobs_more_than_were_expected(cli, server):
    server.shots_per_sub_job = 7000
    estimate = cli.json(*SUBMIT, *YES)["qpu_seconds"]
    assert cli.json(*COLLECT)["billed_seconds"] == pytest.approx(estimate + 8, abs=0.5)


def test_the_user_sets_the_margin_but_not_under_ten_seconds(cli, server):
    wide = ["--margin-seconds", 30]
    assert cli.json(*PLAN, *wide)["max_qpu_seconds"] == ALLOWANCE + 20
    fitted = cli.json("ibm", "plan", "duffing", "--n-per-class", 9, "--max-qpu-seconds", 45, *wide)
    assert 14 < fitted["qpu_seconds"] <= 15 and fitted["max_qpu_seconds"] == 45
    refusal = cli.error(*SUBMIT, *YES, "--margin-seconds", 9)
    assert says(refusal, "--margin-seconds must be at least 10")
    assert "needs a budget of 43 s" in cli.error(*SUBMIT, *budget(42), *wide)
    cli.text(*SUBMIT, *YES, *wide)
    assert [job["cost"] for job in server.jobs.values()] == [43]


def test_a_budget_without_room_for_a_margin_still_sizes_a_rehearsal():
    experiment = qrc.PRESETS["hardware"].changed({"data.source": "duffing", "data.n_per_class": 4})
    with pytest.warns(UserWarning, match="takes a budget of 20 s"):
        fitted = qrc.within_budget(experiment, 10)
    assert 9 < qrc.run(fitted).summary()["qpu_seconds"] <= 10
    with pytest.raises(qrc.InputError, match=r"needs at least 1[45] s"):
        qrc.within_budget(experiment, 3)


@pytest.mark.parametrize("slowdown", [0.5, 1.7])
def test_earlier_bills_correct_later_estimates(server, tmp_path, slowdown):
    """The second job is three times as long as the first, so the usual margin would not do."""
    server.slowdown = slowdown
    engine = qrc.IBMEngine("ibm_small", tmp_path / "run", max_qpu_seconds=150, shots=1024)
    reservoir, signals = qrc.Reservoir.aah(2, dissipation=None), oracle.signals(170, 2)
    engine.run(reservoir, signals[:30], [-1])
    engine.run(reservoir, signals[30:], [-1])
    assert server.states() == ["Completed"] * 2
    last = job_records(engine.run_dir)[-1]
    assert last["qpu_seconds"] == pytest.approx(server.jobs["job1"]["_billed"], rel=0.25)
    assert last["allowance"] >= max(last["qpu_seconds"], last["formula_seconds"]) + 10


def test_the_bill_of_a_tiny_job_does_not_scale_a_long_one():
    for billed in (2.0, 6.0):
        assert Pricing().after_bills([(4.0, billed)]).estimate(49) == 49 + billed - 4


@pytest.mark.parametrize("slowdown", [0.5, 2.5])
def test_a_dry_run_gives_the_estimate(cli, server, slowdown):
    server.has_mocks, server.slowdown = True, slowdown
    plan = cli.json(*PLAN)
    assert plan["estimated_from"] == "dry run" and not server.jobs
    cli.text(*SUBMIT, *budget(plan["max_qpu_seconds"]))
    result = cli.json(*COLLECT)
    assert result["billed_seconds"] == pytest.approx(plan["qpu_seconds"])
    assert plan["max_qpu_seconds"] == math.ceil(plan["qpu_seconds"] + 10)
    assert len(server.jobs) == 1 and len(server.dry_runs) == 2


def test_plan_fits_its_budget_to_the_dry_run(cli, server):
    server.has_mocks, server.slowdown = True, 1.6
    options = ["logistic", "--n-per-class", 3, "--sites", 4, "--device", "ibm_small"]
    plan = cli.json("ibm", "plan", *options, "--max-qpu-seconds", 30)
    assert plan["estimated_from"] == "dry run" and 27 <= plan["max_qpu_seconds"] <= 30


def test_a_dry_run_that_fails_stops_the_job_and_one_that_hangs_does_not(cli, server, monkeypatch):
    monkeypatch.setattr(submission, "DRY_RUN_SECONDS", 1)
    server.has_mocks, server.dry_runs_become = True, "Failed"
    assert "failed in IBM's dry run" in cli.error(*SUBMIT, *YES) and not server.jobs
    server.dry_runs_become = "Queued"
    code, _, warning = cli.run(*SUBMIT, *YES)
    assert code == 0 and "the estimate is our own" in warning
    assert server.jobs["job0"]["cost"] == ALLOWANCE
    assert server.dry_runs["dry1"]["state"]["status"] == "Cancelled"


def test_cancelled_jobs_count_what_they_billed(cli, server):
    server.holding, server.wasted = True, 0.75
    cli.text(*SUBMIT, *budget(45))
    assert [job["cost"] for job in server.jobs.values()] == [ALLOWANCE]
    cli.text("ibm", "cancel", "run")
    cli.text(*RESUME, "--retry", "all", *budget(45))
    cli.text("ibm", "cancel", "run")
    assert "needs a budget of 58 s" in cli.error(*RESUME, "--retry", "all", *budget(45))
    assert len(server.jobs) == 2 and server.most_committed == 1.75 * ALLOWANCE


def test_a_pending_bill_counts_the_whole_allowance(cli, server):
    server.failing = server.bills_pending = True
    assert cli.json(*SUBMIT, *budget(30))["committed_seconds"] == ALLOWANCE
    assert "pending" in cli.text("ibm", "status", "run")
    assert "needs a budget of 46 s" in cli.error(*RESUME, "--retry", "all", *budget(30))
    server.settle_bills()  # a failure of the system is free
    cli.text(*RESUME, "--retry", "all", *budget(30))
    assert len(server.jobs) == 2


@pytest.mark.parametrize(
    ("wasted", "in_detail", "seconds", "counted"),
    [(0.5, True, 11.5, 11.5), (0.5, False, None, ALLOWANCE), (0, False, None, 0)],
)
def test_a_bill_in_resource_units_alone(cli, server, wasted, in_detail, seconds, counted):
    server.failing, server.wasted = True, wasted
    server.bills_in_seconds, server.bills_in_detail = False, in_detail
    status = cli.json(*SUBMIT, *YES)
    assert (status["billed_seconds"], status["billed_units"]) == (seconds, 7 * ALLOWANCE * wasted)
    assert status["committed_seconds"] == counted


def test_a_job_that_ran_out_of_time_gets_more_on_retry(cli, server):
    server.slowdown = 2.2
    cli.text(*SUBMIT, *YES)
    assert "maximum execution time" in cli.error(*COLLECT)
    cli.text(*RESUME, "--retry", "all", *YES)
    assert server.states() == ["Cancelled", "Completed"]


@pytest.mark.parametrize(
    ("usage", "message"),
    [
        ({"usage_limit_reached": True}, "none of its quota left"),
        ({"usage_limit_seconds": 600, "usage_consumed_seconds": 590}, "has 10 s of its quota"),
        ({"usage_limit_ru": 10, "usage_consumed_ru": 9.99}, "0.01 resource units"),
        ({"usage_limit_ru": 10, "usage_consumed_ru": 9.8, "usage_limit_seconds": None}, "0.2 res"),
        ({"usage_limit_ru": 20, "usage_consumed_ru": 10, "usage_consumed_seconds": 10}, "10 res"),
    ],
)
def test_a_limit_is_hard(cli, server, usage, message):
    server.usage = usage
    assert message in cli.error(*PLAN)
    assert message in cli.error(*SUBMIT, *YES) and not server.jobs


@pytest.mark.parametrize("unit", ["seconds", "ru"])
def test_an_allocation_is_soft(cli, server, unit):
    server.usage = {f"usage_allocation_{unit}": 50, f"usage_consumed_{unit}": 49.9}
    code, _, warning = cli.run(*SUBMIT, *YES)
    assert code == 0 and "over your IBM instance's allocation" in warning and len(server.jobs) == 1


def test_the_folders_bills_give_the_rate_of_resource_units(cli, server):
    server.usage, server.failing, server.wasted = {"usage_limit_ru": 50}, True, 0.1
    cli.text(*SUBMIT, *YES)
    assert "the rate of this run's bills" in cli.error(*RESUME, "--retry", "all", *YES)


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
    assert says(cli.error(*COLLECT), "3 of 3 job(s) have not finished; add --wait")
    server.holding = False
    assert_whole_and_paid_once(cli, server)


def test_too_many_requests_are_waited_out(cli, server):
    server.once("before", lambda: server.once("before", lambda: (429, {})) or (429, {}))
    cli.text(*SUBMIT, *YES)
    assert server.states() == ["Completed"]


def test_jobs_are_paced_and_batches_end_in_time(cli, server, monkeypatch):
    monkeypatch.setattr(cost, "JOB_SECONDS", 4.2)
    monkeypatch.setattr(run, "PERIOD_SECONDS", 1.5)
    server.minute, started = 1.4, time.time()
    cli.text(*SUBMIT, "--mode", "batch", *budget(400))
    arrived = [job["_arrived"] - started for job in server.jobs.values()]
    assert len(arrived) == 24
    assert min(sixth - first for first, sixth in zip(arrived, arrived[5:], strict=False)) >= 1.5
    for name, batch in server.sessions.items():
        jobs = [job for job in server.jobs.values() if job["session_id"] == name]
        assert (batch["mode"], batch["accepting_jobs"]) == ("batch", False)
        assert 0 < sum(job["cost"] + 30 for job in jobs) < 600
    assert len(server.sessions) == 3

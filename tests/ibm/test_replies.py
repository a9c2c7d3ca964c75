"""No reply of IBM's makes us ask without end."""

import itertools
import re

import pytest

from tests.ibm.server import CRN
from tests.ibm.small_run import COLLECT, RESUME, SUBMIT, YES, assert_whole_and_paid_once, lose


@pytest.mark.parametrize("miscount", [-3, -1, 1, 10**9])
def test_a_wrong_count_neither_hangs_nor_hides_a_job(cli, server, three_jobs, miscount):
    server.miscount = miscount
    cli.text(*SUBMIT, *YES)
    lose("jobs/*")
    cli.text(*RESUME, *YES)
    assert_whole_and_paid_once(cli, server)
    assert server.n_requests < 300


def listing(size, ids):
    return lambda: (200, {"jobs": [{"id": next(ids)} for _ in range(size)], "count": 10**9})


@pytest.mark.parametrize(
    "reply",
    [
        listing(1, map(str, itertools.count())),
        listing(100, itertools.cycle(map(str, range(100)))),
        (200, {"count": 5}),
        (200, {"jobs": None, "count": None}),
        (200, {"jobs": [7], "count": 1}),
        (200, "<html>"),
    ],
)
def test_a_job_list_without_end_or_sense_buys_nothing(cli, server, reply):
    server.once("run", lambda: True)
    cli.text(*SUBMIT, *YES)
    server.broken["/jobs"], server.n_requests = reply, 0
    assert re.search("list of|request to IBM failed", cli.error(*RESUME, "--retry", "all", *YES))
    assert len(server.jobs) == 1 and server.n_requests < 130


def test_a_list_of_instances_without_end(cli, server):
    instance = {"crn": CRN, "name": "open", "service_plan_unique_id": "plan"}
    page = {"items": [instance | {"doc": {"extensions": {"any": 1}}}], "search_cursor": "more"}
    server.broken["/search"] = 200, page
    cli.text(*SUBMIT, *YES)
    assert server.states() == ["Completed"] and server.n_requests < 200


@pytest.mark.parametrize(
    ("is_billed", "state", "message"),
    [(False, "Pondering", "unknown state"), (True, "Queued", "no longer says")],
)
def test_a_job_whose_state_makes_no_sense_is_not_waited_for(cli, server, is_billed, state, message):
    server.holding = not is_billed
    cli.text(*SUBMIT, *YES)
    server.holding, server.jobs["job0"]["state"] = True, {"status": state}
    assert message in cli.error(*COLLECT, "--wait")


@pytest.mark.parametrize("seconds", [-5, "many", [1]])
def test_a_bill_that_makes_no_sense_leaves_the_allowance_counted(cli, server, seconds):
    usage = {"status": "complete", "value": 1, "details": [{"metric": {"value": seconds}}]}
    server.broken["/metrics"] = 200, {"usage": usage}
    assert cli.json(*SUBMIT, *YES)["committed_seconds"] == server.jobs["job0"]["cost"]

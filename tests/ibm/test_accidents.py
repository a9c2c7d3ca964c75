"""Random sequences of accidents, judged by what the stand-in received and billed."""

import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from qrc_hw.execution.ibm.run import Run
from tests import oracle
from tests.ibm.small_run import COLLECT

# Random signals, so that no two windows are alike.
SUBMIT = ["ibm", "submit", "data.npz", "--sites", 4, "--window", 6, "--n-windows", 10]
SUBMIT += ["--device", "ibm_small", "--out", "run", "--preset", "compressed"]
N_SEQUENCES = int(os.environ.get("QRC_HW_SEQUENCES", 12))
N_STEPS = 14


class Killed(BaseException):
    """Once it has been raised, no further file is written, as if the process were dead."""


class Accidents:
    def __init__(self, cli, server, seed):
        self.cli, self.server, self.random = cli, server, random.Random(seed)
        self.budget = self.random.choice([54, 62, 75, 105])
        self.copies, self.results = [], {}
        server.wasted = self.random.choice([0, 0.5, 1])
        server.miscount = self.random.choice([0, 0, -1, 2])
        server.bills_in_seconds, server.has_mocks = (self.random.random() < 0.6 for _ in range(2))
        server.shots_per_sub_job = self.random.choice([5000, 50_000])
        server.keeps_inputs = self.random.random() < 0.7

    def command(self, *arguments):
        """May be killed at any write; the one after a job's creation is the worst."""
        writes_left = self.random.choice([self.random.randrange(20), 10**6])
        fsync = os.fsync

        def fsync_or_die(descriptor):
            nonlocal writes_left
            writes_left -= 1
            if writes_left < 0:
                raise Killed
            fsync(descriptor)

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(os, "fsync", fsync_or_die)
            self.cli.run(*arguments)

    def submit(self):
        if self.random.random() < 0.5:  # the next job's creation gets a bad answer
            event, status = self.random.choice([("after", 504), ("before", 504), ("before", 429)])
            self.server.once(event, lambda: (status, {}))
        retry = self.random.choice([[], ["--retry", "all"], ["--retry", "all"]])
        self.command(*SUBMIT, "--yes", "--max-qpu-seconds", self.budget, *retry)

    def submit_while_the_search_is_down(self):
        self.server.broken["/jobs"] = (403, {})
        self.submit()
        self.server.broken.clear()

    def cancel(self):
        self.command("ibm", "cancel", "run")

    def collect(self):
        """Without the scoring, which is slow and spends nothing."""
        collect = Run.collect

        def collect_and_stop(*arguments, **options):
            collect(*arguments, **options)
            raise Killed

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Run, "collect", collect_and_stop)
            self.command(*COLLECT)

    def run_a_job(self):
        for job in self.server.jobs.values():
            if job["state"]["status"] == "Queued":
                self.server.holding, self.server.failing = False, self.random.random() < 0.5
                self.server.bills_pending = self.random.random() < 0.5
                self.server.public(job)
                self.server.holding, self.server.failing = True, False
                return

    def lose_files(self):
        pattern = self.random.choice(["jobs/*.json", "jobs/*", "calibration/*"])
        for file in sorted(Path("run").glob(pattern)):
            if self.random.random() < 0.7:
                file.unlink()

    def restore_an_older_copy(self):
        if self.copies:
            shutil.rmtree("run")
            shutil.copytree(self.random.choice(self.copies), "run")
            self.results = {}

    def step(self):
        action = self.random.choice(
            [
                *[self.submit, self.run_a_job] * 3,
                *[self.lose_files, self.collect] * 2,
                self.submit_while_the_search_is_down,
                self.cancel,
                self.server.settle_bills,
                self.restore_an_older_copy,
            ]
        )
        action()
        if Path("run/run.json").exists():
            self.copies.append(shutil.copytree("run", f"copy{len(self.copies)}"))

    def assert_no_result_is_lost(self):
        now = {file: file.read_bytes() for file in Path("run/bits").glob("*.npz")}
        assert self.results.items() <= now.items()
        self.results = now


def circuits_bought(server):
    """How many jobs that ran or may run hold each circuit, which its angles identify."""
    counts = Counter()
    for job in server.jobs.values():
        if job["state"]["status"] in ("Queued", "Completed"):
            angles = job["_program"].items[0].circuit_arguments.to_numpy()
            counts.update(row.round(8).tobytes() for row in angles)
    return counts


@pytest.mark.parametrize("seed", range(N_SEQUENCES))
def test_nothing_is_bought_twice_overspent_or_lost(cli, server, three_jobs, seed):
    np.savez("data.npz", X=oracle.signals(12, 600), y=[0, 1] * 6)
    server.holding, accidents = True, Accidents(cli, server, seed)
    accidents.submit()
    for _ in range(N_STEPS):
        accidents.step()
        assert set(circuits_bought(server).values()) <= {1}
        assert server.most_committed <= accidents.budget
        accidents.assert_no_result_is_lost()

    server.holding = False
    server.hooks.clear()
    cli.text(*SUBMIT, "--yes", "--max-qpu-seconds", 300, "--retry", "all")
    result = cli.json(*COLLECT)
    accidents.assert_no_result_is_lost()
    assert list(circuits_bought(server).values()) == [1] * 120
    assert result["circuits"] == 120 and result["feature_rms_error"]["device"] < 0.016
    assert cli.json("ibm", "status", "run")["committed_seconds"] == pytest.approx(
        server.committed()
    )

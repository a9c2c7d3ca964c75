"""A long job says so before its first circuit runs, and names what shortens it."""

import re
import time
from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw import progress
from qrc_hw.solvers import durations

LARGE = "--sites 12 --interaction 1"


class Started(BaseException):
    """An engine was asked for its first trace."""


@pytest.fixture(autouse=True)
def engines_do_not_start(monkeypatch):
    def stream(*arguments):
        raise Started

    for engine in (qrc.ExactEngine, qrc.EmulatorEngine, qrc.AerEngine):
        monkeypatch.setattr(engine, "stream", stream)
    monkeypatch.setattr(durations, "worker_count", lambda: 2)


def said_by(cli, command):
    Path("default.toml").write_text("seed = 0\n")
    np.save("noise.npy", np.random.default_rng(0).normal(size=3000))
    with pytest.raises(Started):
        cli.run(*command.split())
    return cli.capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        (f"classify duffing {LARGE}", "fewer --sites, --interaction 0"),
        ("regress duffing --engine aer", "--engine emulator"),
        (f"forecast narma {LARGE} --jumps qubit", "--jumps none"),
        (f"screen noise.npy {LARGE}", "fewer --surrogates"),
        ("compare --sites 12", "fewer --steps"),
        (f"sweep default.toml {LARGE} --seeds 2", "fewer --seeds"),
        (f"tune duffing {LARGE}", "fewer --trials"),
        (f"study noise {LARGE}", "--scale"),
        (f"study shots {LARGE} --preset hardware", "fewer --repeats"),
        (f"study trotter {LARGE} --jumps qubit", "larger --dt"),
        (f"study capacity {LARGE}", "fewer --runs"),
    ],
)
def test_a_long_job_gives_its_estimate_first(cli, command, remedy):
    (line,) = re.findall(r"This will take about [\d,]+ (?:min|hours|days).*", said_by(cli, command))
    assert remedy in line


def test_a_short_job_says_nothing_of_it(cli):
    assert "will take" not in said_by(cli, "classify duffing")


def test_from_python_it_is_a_warning():
    slow = qrc.Reservoir.aah(12, interaction=1, dissipation=qrc.Dissipation(jumps="qubit"))
    with pytest.warns(UserWarning, match="This will take about"), pytest.raises(Started):
        qrc.ExactEngine().run(slow, np.zeros((10, 200)))


def test_work_that_is_slower_than_its_estimate_is_timed(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LOOKS", 0.01)
    monkeypatch.setattr(progress, "_SHORTEST_TIMING", 0.05)
    said = ""
    with (
        progress.shown(),
        progress.job(lambda: 1, "Take less."),
        progress.bar("work", 10**5) as step,
    ):
        for _ in range(1000):
            time.sleep(0.01)
            step(1)
            if said := capsys.readouterr().err:
                break
    assert re.match(r"work: \d% done, and about \d+ (min|hours) left\. Take less\.", said)

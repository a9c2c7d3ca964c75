import gc
import json
import os
import random
import signal
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from qrc_hw.cli.app import run
from qrc_hw.datasets import built_in
from qrc_hw.devices import cost
from qrc_hw.execution import draws
from tests import loopback  # noqa: F401 (importing it installs the guard)
from tests.ibm.small_run import JOB_SECONDS

TEST_SECONDS = 500  # enough to compile the kernels too
WITH_THREADS = {
    "solvers",
    "test_dynamics",
    "test_long_chains",
    "test_running",
    "test_scale",
    "test_simulators",
}

# The test processes fill the cores already, and they inherit this.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# Tests start many interpreters, and each would take seconds to compile the dependencies again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
gc.set_threshold(200_000)  # as the command line does; collections took 6% of the time

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


def remembered(orbit):
    """Hundreds of tests draw the same built-in signals, whose exponents take most of the time."""

    @cache
    def found(length, *start):
        signal = np.empty(length)
        return orbit(*start, signal), signal

    def fill(*arguments):
        *start, out = arguments
        exponent, out[:] = found(len(out), *start)
        return exponent

    return fill


built_in.duffing_orbit = remembered(built_in.duffing_orbit)
built_in.logistic_orbit = remembered(built_in.logistic_orbit)


def pytest_sessionfinish():
    gc.freeze()  # or pytest would spend seconds on collecting what is about to end anyway


def pytest_runtest_logstart(nodeid):
    """An engine without a seed takes it from the test's name, so that no test fails by chance."""
    draws.secrets = SimpleNamespace(randbits=random.Random(nodeid).getrandbits)


@pytest.fixture(scope="session")
def shared():
    """Real files and independent solutions, which are kept beside the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder")
    return folder


class Command:
    """Runs `qrc-hw` in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, *arguments):
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        return stop.value.code or 0, *self.capsys.readouterr()

    def text(self, *arguments):
        code, out, err = self.run(*arguments)
        assert code == 0, err
        return out

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def error(self, *arguments):
        code, _, err = self.run(*arguments)
        assert code != 0
        return err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture
def server(tmp_path, monkeypatch):
    # Imported here, so that other tests need not load IBM's client.
    from qrc_hw.execution.ibm import run, service, tracking
    from tests.ibm.server import StandIn

    stand_in = StandIn()
    for name, value in stand_in.environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    # The stand-in speaks plain HTTP, and each new client would load every certificate.
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)
    monkeypatch.setattr(tracking, "SETTLE_SECONDS", 0.01)
    monkeypatch.setattr(run, "PERIOD_SECONDS", 0.0)
    monkeypatch.setattr(service, "BACKOFF_SECONDS", 0.01)
    yield stand_in
    stand_in.shutdown()
    stand_in.server_close()


@pytest.fixture
def three_jobs(monkeypatch):
    monkeypatch.setattr(cost, "JOB_SECONDS", JOB_SECONDS)


@pytest.fixture(autouse=True)
def threads_only_where_listed(request, monkeypatch):
    """The test processes fill the cores, so elsewhere threads would only wait for each other."""
    if WITH_THREADS.isdisjoint([request.path.parent.name, request.path.stem]):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)


@pytest.fixture(autouse=True)
def time_limit():
    """It bounds every wait, such as that of `collect --wait` on a queue, or on a process."""

    def fail(*_):
        pytest.fail(f"the test took over {TEST_SECONDS} s")

    before = signal.signal(signal.SIGALRM, fail)
    signal.alarm(TEST_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture(autouse=True)
def figures_are_not_rendered(request, monkeypatch):
    """They are still built. Rendering them would take a quarter of these tests' time."""
    if "rendered_figures" not in request.fixturenames:
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def rendered_figures():
    """A test that asks for this gets real PNG and PDF files."""

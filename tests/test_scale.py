import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from qiskit_ibm_runtime.fake_provider import FakeKingston
from scipy.integrate import solve_ivp

import qrc_hw as qrc
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.ibm.submission import checked_pubs
from qrc_hw.execution.schedule import Schedule
from qrc_hw.model.feed import Feed
from qrc_hw.parallel import parallel_map
from tests import oracle


def test_occupations_of_156_sites_with_dissipation_match_scipy():
    reservoir, hops = qrc.Reservoir.aah(156), np.eye(156, k=1) + np.eye(156, k=-1)
    h = np.diag(reservoir.potential + 2 * 0.7 * np.eye(156)[0]) - hops

    def flow(t, flat):
        c = flat.reshape(156, 156)
        decay = 0.05 * (c - np.diag(np.diag(c))) + 0.022 * c - 0.002 * np.eye(156)
        return (-1j * (h @ c - c @ h) - decay).ravel()

    start = np.diag([1 + 0j, 0] * 78).ravel()
    expected = solve_ivp(flow, (0, 0.5), start, "DOP853", rtol=1e-10, atol=1e-12).y[::157, -1].real
    found = qrc.ExactEngine().run(reservoir, [[0.7, 0.7]], [-1], "occupations").values[0, 0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_the_start_of_64_dissipative_sites_matches_a_short_chain():
    # In this time nothing travels from site 11 back to site 4.
    long, short = (
        qrc.ExactEngine().run(qrc.Reservoir.aah(n), [[0.9]], [-1]).values[0, 0] for n in (64, 10)
    )
    np.testing.assert_allclose(
        [long[:4], long[64:68]], [short[:4], short[10:14]], rtol=0, atol=1e-9
    )


def test_a_100_qubit_run_is_planned_in_native_gates_without_swaps():
    settings = RunSettings(
        "kingston", qrc.Reservoir.aah(100, dissipation=None), qrc.Compressed(), 256
    )
    feed = Feed(oracle.signals(2, 48, 1), np.array([239]))
    schedule = Schedule(settings.plan().on(qrc.Device.load(), None), [[feed]])
    (job,) = schedule.jobs([[feed]])
    pubs = checked_pubs(settings, schedule.plan.device, job, FakeKingston())
    assert pubs[0][0].count_ops()["cz"] == schedule.cost()["two_qubit_gates"] == 2 * 50 * 50


def test_a_cluster_gives_the_same_result_even_if_a_worker_is_killed(cli):
    reservoir, signals = (
        qrc.Reservoir.aah(dissipation=qrc.Dissipation(jumps="qubit")),
        oracle.signals(64, 60),
    )
    engine = qrc.EmulatorEngine(shots=100, seed=1)
    command = ("classify", "logistic", "--n-per-class", 5, "--sites", 4, "--device", "fake_manila")
    command += ("--n-windows", 40)
    expected, report = engine.run(reservoir, signals, [-1]).values, cli.json(*command)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        killed = []

        def kill_a_busy_worker():
            while not killed:
                for worker in list(cluster.scheduler.workers.values()):
                    if len(worker.processing) and cluster.scheduler.n_tasks > 4 and not killed:
                        os.kill(worker.pid, signal.SIGKILL)
                        killed.append(worker.pid)
                time.sleep(0.02)

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        with qrc.cluster(cluster.scheduler_address):
            found = engine.run(reservoir, signals, [-1]).values
        assert killed and np.array_equal(found, expected)
        while len({w.pid for w in list(cluster.scheduler.workers.values())} - set(killed)) < 2:
            time.sleep(0.1)  # until it is replaced: joblib would not use a cluster of one core
        before = cluster.scheduler.n_tasks
        assert cli.json(*command, "--scheduler", cluster.scheduler_address) == report
        assert cluster.scheduler.n_tasks > before

        cli.text(*command, "--out", "one")
        sweep = ("sweep", "one/experiment.toml", "--over", "shots=8,64", "--seeds", 1, "--out")
        before = cluster.scheduler.n_tasks
        found = cli.json(*sweep, "there", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > before and found == cli.json(*sweep, "here")


def test_work_on_threads_may_spread_further_work_and_a_failure_cancels_the_rest(monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 2)

    def inner_sum(n):
        return sum(parallel_map(abs, [(-k,) for k in range(n)], "inner"))

    assert list(parallel_map(inner_sum, [(3,), (4,), (5,)], "outer")) == [3, 6, 10]
    begun = []

    def failing(number):
        begun.append(number)
        time.sleep(0.01)
        raise ValueError(number)

    with pytest.raises(ValueError, match="0"):
        list(parallel_map(failing, [(number,) for number in range(500)], "failing"))
    assert inner_sum(5) == 10 and len(begun) < 250


def test_ctrl_c_stops_a_long_kernel_at_once(tmp_path):
    # Hours of work in one call of one kernel.
    arguments = ["compare", "logistic", "--sites", "13", "--steps", "1500", "--engine", "exact"]
    command, one_thread = [sys.executable, "-m", "qrc_hw", *arguments], {"NUMBA_NUM_THREADS": "1"}
    pipes = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | one_thread}
    # A job in the background of a shell would hand down an ignored SIGINT.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            while psutil.Process(process.pid).memory_info().rss < 600e6:  # the state is allocated
                assert process.poll() is None
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == 130 and "Traceback" not in process.stderr.read()
        finally:
            process.kill()

import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from signal import SIGINT

import numpy as np
import psutil
import pytest
import qutip
import uv
from scipy.signal import lsim

import qrc_hw as qrc
from qrc_hw.execution.engines.dynamics import worker
from qrc_hw.execution.engines.dynamics.process import stop_idle_workers
from tests import oracle

SMALL = qrc.Reservoir.aah(3, dissipation=qrc.Dissipation(0.2, 0.1, jumps="qubit"))


def difference(engine, reservoir, signals):
    return np.abs(
        engine.run(reservoir, signals).values - qrc.ExactEngine().run(reservoir, signals).values
    ).max()


def test_matches_the_exact_engine_at_eight_sites():
    assert difference(qrc.DynamicsEngine(), qrc.Reservoir.aah(), oracle.signals(1, 2)) < 1e-7


def test_a_lone_pulse_after_a_long_idle_stretch_is_not_stepped_over():
    reservoir, signals = qrc.Reservoir.aah(dissipation=None), np.zeros((2, 300))
    signals[1, 290] = 1
    idle, pulsed = qrc.DynamicsEngine().run(reservoir, signals, [-1]).values
    assert np.abs(pulsed - idle).max() > 0.01
    assert np.abs(pulsed - qrc.ExactEngine().run(reservoir, signals[1:], [-1]).values).max() < 1e-6


def test_a_real_line_matches_scipys_filter_and_qutip():
    line, signal = (
        qrc.ControlLine(5, sample_rate_mhz=300, bandwidth_mhz=40),
        oracle.signals(1, 4)[0],
    )
    unit_us = 1 / (2 * np.pi * 5)
    times = np.linspace(0, 1, 40_001)
    sample_starts = np.floor(times * unit_us * 300) / 300 / unit_us
    held = signal[(sample_starts / 0.25).astype(int).clip(max=3)]
    seen = lsim(([1], [1 / (2 * np.pi * 40), 1]), held, times * unit_us, interp=False)[1]
    h0, (drive,), jumps, observables, state = oracle.operators(SMALL)
    h = qutip.QobjEvo([h0, [drive, seen]], tlist=times, order=1)
    expected = qutip.mesolve(
        h, state, times[::2000], jumps, e_ops=observables, options={"max_step": 1e-3}
    )
    found = qrc.DynamicsEngine(line).run(SMALL, [signal]).values[0]
    np.testing.assert_allclose(found, np.real(expected.expect).T[1:], atol=2e-5)
    assert np.abs(found - oracle.solve(SMALL, signal)).max() > 0.005


def test_a_mixed_state_under_own_jumps_is_kept_between_pieces_of_input():
    jumps = qrc.Dissipation(operators=[[("IXY", 0.4), ("IZI", 0.2j)]])
    reservoir = qrc.Reservoir.aah(3, dissipation=jumps, initial_state=np.diag(np.arange(8) / 28))
    signal, line = np.sin(np.arange(6)), qrc.ControlLine(5.0, 90.0, 30.0)
    whole = qrc.DynamicsEngine(line).run(reservoir, [signal]).values
    running = qrc.DynamicsEngine(line).start(reservoir)
    pieces = [running.step(piece).values for piece in np.split(signal, [1, 4])]
    np.testing.assert_allclose(np.hstack(pieces), whole, atol=1e-7)
    ideal, exact = (
        e.run(reservoir, [signal]).values for e in (qrc.DynamicsEngine(), qrc.ExactEngine())
    )
    np.testing.assert_allclose(ideal, exact, atol=1e-7)


def test_a_faster_line_tends_to_the_ideal():
    slow, fast = (
        difference(qrc.DynamicsEngine(qrc.ControlLine(5, 3 * f, f)), SMALL, oracle.signals(1, 6))
        for f in (200, 4000)
    )
    assert fast < slow / 10 and fast < 1e-3


def test_physical_units_carry_their_two_pi():
    rates = qrc.ControlLine(j_mhz=100).dissipation(t1_us=0.5, t2_us=0.2)
    assert (rates.t1, rates.t2) == pytest.approx((2 * np.pi * 50, 2 * np.pi * 20))


def test_shots_with_a_named_interpreter():
    qrc.DynamicsEngine().run(SMALL, [[0.0]])
    find = [uv.find_uv_bin(), "python", "find", "--script", worker.__file__]
    python = subprocess.check_output(find, text=True, timeout=120).strip()
    signals = oracle.signals(4, 20)
    trace = qrc.DynamicsEngine(shots=2000, seed=0, python=python).run(SMALL, signals, range(5, 100))
    error = trace.values - qrc.ExactEngine().run(SMALL, signals, range(5, 100)).values
    assert 0.93 < (np.abs(error) < 1.96 * trace.stderr).mean() < 0.97


def workers():
    found = set()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if worker.__file__ in child.cmdline():
                found.add(child)
    return found


def test_workers_serve_later_runs_of_other_models_even_after_ctrl_c():
    signals = oracle.signals(1, 2)
    qrc.DynamicsEngine().run(SMALL, signals)
    started = workers()
    assert started
    for each in started:
        each.send_signal(SIGINT)
    for reservoir in (replace(SMALL, interaction=3.0), replace(SMALL, hold=0.5), SMALL):
        assert difference(qrc.DynamicsEngine(), reservoir, signals) < 1e-7
    assert workers() == started


@pytest.mark.parametrize("python", [sys.executable, "no-such-python"])
def test_an_unfit_interpreter_is_named(python):
    with pytest.raises(qrc.QrcError, match="needs qiskit-dynamics"):
        qrc.DynamicsEngine(python=python).run(SMALL, [[0.0]])


def test_compare_and_classify(cli):
    common = ("logistic", "--engine", "dynamics", "--sites", 3, "--shots", 0)
    errors = cli.json("compare", *common, "--steps", 5, "--t1-us", 2, "--bandwidth-mhz", 50)
    assert 1e-3 < errors["engines"]["dynamics"]["max_error"] < 0.1
    result = cli.json("classify", *common, "--n-per-class", 3, "--window", 4, "--n-windows", 5)
    assert result["feature_rms_error"]["dynamics"] < 1e-7
    assert "needs the dynamics engine" in cli.error("compare", "--bandwidth-mhz", 50, "--force")


def test_a_busy_worker_ends_with_its_parent_and_is_not_used_again(monkeypatch):
    def hang_up(pipe, message, send=worker.send):
        send(pipe, message)
        if "times" in worker.unpacked(message):
            pipe.close()  # as the system does when a process ends

    qrc.DynamicsEngine().run(SMALL, [[0.0]])
    started = workers()
    monkeypatch.setattr(worker, "send", hang_up)
    with pytest.raises(qrc.QrcError, match=r"exit status 1\)"):  # it sends no answer
        qrc.DynamicsEngine().run(SMALL, np.full((1, 100), 1e4), [-1])
    assert workers() < started


def test_a_worker_is_replaced_after_an_interruption_and_its_death_is_named(monkeypatch):
    def interrupt(message):
        raise KeyboardInterrupt

    def kill(*_):
        for each in workers():
            with suppress(psutil.NoSuchProcess):
                each.kill()

    stop_idle_workers()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(worker, "receive", interrupt)  # which leaves a message unread
        qrc.DynamicsEngine().run(SMALL, [[1.0]])
    assert not workers()
    assert difference(qrc.DynamicsEngine(), SMALL, [[0.5]]) < 1e-7
    monkeypatch.setattr(worker, "send", kill)
    with pytest.raises(qrc.QrcError, match="worker died"):
        qrc.DynamicsEngine().run(SMALL, [[1.0]])


def test_a_worker_that_cannot_be_installed_says_what_to_do(monkeypatch, tmp_path):
    stop_idle_workers()
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path))
    with pytest.raises(qrc.QrcError, match=r"could not be installed.*`python`"):
        qrc.DynamicsEngine().run(SMALL, [[0.0]])

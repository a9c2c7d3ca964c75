import subprocess
import sys

import numpy as np
import psutil
import pytest
import qutip
import uv
from scipy.signal import lsim

import qrc_hw as qrc
from qrc_hw.execution.engines.dynamics import worker
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import as_observables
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


def test_one_worker_serves_a_run_and_its_death_is_named():
    before = set(psutil.Process().children(recursive=True))
    feeds = [Feed(np.zeros((2, 1, 1)), np.arange(5))] * 3
    traces = qrc.DynamicsEngine().stream(SMALL, feeds, as_observables("all", SMALL.n_sites))
    next(traces)
    started = set(psutil.Process().children(recursive=True)) - before
    next(traces)
    assert set(psutil.Process().children(recursive=True)) - before == started
    for process in started:
        process.kill()
    with pytest.raises(qrc.QrcError, match="worker died"):
        next(traces)


@pytest.mark.parametrize("python", [sys.executable, "no-such-python"])
def test_an_unfit_interpreter_is_named(python):
    with pytest.raises(qrc.QrcError, match="needs qiskit-dynamics"):
        qrc.DynamicsEngine(python=python).run(SMALL, [[0.0]])


def test_a_worker_that_cannot_be_installed_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path))
    with pytest.raises(qrc.QrcError, match=r"could not be installed.*`python`"):
        qrc.DynamicsEngine().run(SMALL, [[0.0]])


def test_compare_and_classify(cli, tmp_path):
    common = ("logistic", "--engine", "dynamics", "--sites", 3, "--shots", 0)
    errors = cli.json("compare", *common, "--steps", 5, "--t1-us", 2, "--bandwidth-mhz", 50)
    assert 1e-3 < errors["engines"]["dynamics"]["max_error"] < 0.1
    result = cli.json("classify", *common, "--n-per-class", 3, "--window", 4, "--n-windows", 5)
    assert result["feature_rms_error"]["dynamics"] < 1e-7
    assert "needs the dynamics engine" in cli.error("compare", "--bandwidth-mhz", 50, "--force")

"""`IBMEngine`: its results, its options, and what it refuses to pay for."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.fake_provider import FakeKingston, FakeManilaV2
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import qrc_hw as qrc
from qrc_hw.devices import cost
from tests import oracle
from tests.ibm.server import CRN, TOKEN
from tests.ibm.small_run import job_records

CLOSED = qrc.Reservoir.aah(4, delta=0.5, initial_state="1101", dissipation=None)
SIGNALS = oracle.signals(40, 6)


@pytest.fixture
def engine(server, tmp_path):
    return qrc.IBMEngine("ibm_small", tmp_path / "run", max_qpu_seconds=100, seed=0)


def assert_agrees(engine, reservoir, signals=SIGNALS, read_at=(-1,), truth=None):
    """Within error bars that are far smaller than the spread between the signals."""
    trace = engine.run(reservoir, signals, read_at)
    expected = (truth or qrc.ExactEngine()).run(reservoir, signals, read_at).values
    assert trace.stderr.mean() < 0.5 * expected.std()
    ratio = np.sqrt(((trace.values - expected) ** 2).mean() / (trace.stderr**2).mean())
    assert 0.8 < ratio < 1.2


def test_a_tiled_156_qubit_run_agrees_with_the_exact_engine(server, tmp_path):
    url = f"http://127.0.0.1:{server.server_port}"
    account = QiskitRuntimeService(
        "ibm_quantum_platform", TOKEN, url, instance=CRN, url_resolver=lambda *_: url
    )
    engine = qrc.IBMEngine(account.backend("ibm_kingston"), tmp_path / "run", max_qpu_seconds=15)
    reservoir = qrc.Reservoir.aah(delta=0.5, dissipation=None)
    assert_agrees(engine, reservoir, oracle.signals(50, 30), [70, -1])
    (record,) = job_records(engine.run_dir)
    assert len(record["tiles"]) >= 13
    assert server.jobs["job0"]["executions"] == -(-100 // len(record["tiles"])) * 256 + 2 * 2048
    files = [path for path in engine.run_dir.rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)


def test_a_chain_longer_than_a_byte_keeps_its_bit_order(engine):
    reservoir = qrc.Reservoir.aah(11, initial_state="11101000100", dissipation=None)
    assert_agrees(replace(engine, backend="ibm_kingston", tiles=2), reservoir, SIGNALS[:20])


@pytest.mark.parametrize("circuits", [qrc.Compressed(), qrc.Trotter()])
@pytest.mark.parametrize("dissipation", [None, qrc.Dissipation(0.6, 0.3, 0.5)])
def test_circuits_and_engineered_dissipation(engine, circuits, dissipation):
    engine, reservoir = (
        replace(engine, circuits=circuits, shots=1024),
        replace(CLOSED, dissipation=dissipation),
    )
    assert_agrees(engine, reservoir, SIGNALS[:, :3], [6, 14])


@pytest.mark.parametrize(
    ("options", "gate"),
    [
        ({"twirling": True, "shots": 1002}, "cx"),
        ({"dynamical_decoupling": True}, "delay"),
        ({"backend": "ibm_fractional", "fractional_gates": True}, "rzz"),
        (
            {"backend": "ibm_fractional", "fractional_gates": True, "circuits": qrc.Trotter(4)},
            "rzz",
        ),
    ],
)
def test_options_reach_the_device_and_change_no_result(server, engine, options, gate):
    engine = replace(engine, allow_too_deep=True, **options)  # the stand-in's gates have no errors
    assert_agrees(engine, CLOSED, oracle.signals(80, 2))
    program = server.jobs["job0"]["_program"]
    assert gate in program.circuits.to_python()[0].count_ops()
    assert (program.items[0].item_type == "samplex") == engine.twirling
    assert server.jobs["job0"]["executions"] == (80 + 2 * round(2048 / engine.shots)) * engine.shots


def test_nothing_is_spent_without_a_budget_and_clones_share_it(server, engine):
    with pytest.raises(qrc.QrcError, match="over `max_qpu_seconds=0`"):
        qrc.IBMEngine("ibm_small", engine.run_dir).run(CLOSED, SIGNALS, [-1])
    assert not server.jobs
    engine = replace(engine, max_qpu_seconds=20)
    engine.run(CLOSED, SIGNALS, [-1])
    with pytest.raises(qrc.QrcError, match="over `max_qpu_seconds=20`"):
        replace(engine).run(CLOSED, -SIGNALS, [-1])
    assert len(server.jobs) == 1


def test_no_fit_clone_or_fold_pays_again(server, engine):
    signals, labels = oracle.signals(12, 10), [0, 1] * 6
    model = qrc.ReservoirClassifier(CLOSED, qrc.Windows((4, 2), 3, 1), engine)
    cross_val_score(model, signals, labels, cv=3)
    assert sum(job["executions"] - 2 * 2048 for job in server.jobs.values()) == 12 * 6 * 256
    server.expired = True  # so that any request would fail
    first, second = (clone(model).fit(signals, labels).decision_function(signals) for _ in range(2))
    assert np.array_equal(first, second)


def test_settings_that_differ_between_folds_are_refused(server, engine):
    with pytest.raises(qrc.InputError, match=r"scaling .* differ between folds"):
        qrc.ReservoirFeatures(engine=engine, input_scaling="per_channel").fit(SIGNALS)
    with pytest.raises(qrc.InputError, match="default windows would differ"):
        qrc.ReservoirFeatures(engine=engine).fit([np.ones(20), np.ones(30)])


def test_a_folder_keeps_its_settings(server, engine):
    engine.run(CLOSED, SIGNALS[:2], [-1])
    with pytest.raises(qrc.InputError, match=r"other settings \(reservoir, shots\)"):
        replace(engine, shots=99).run(replace(CLOSED, kappa=1), SIGNALS[:2], [-1])
    replace(engine, run_dir=engine.run_dir.with_name("repeat")).run(CLOSED, SIGNALS[:2], [-1])
    assert len(server.jobs) == 2


def test_what_cannot_work_is_refused_before_anything_is_sent(server, engine, monkeypatch):
    with pytest.raises(qrc.InputError, match="cannot be combined"):
        replace(engine, twirling=True, fractional_gates=True)
    lossy = replace(CLOSED, dissipation=qrc.Dissipation(jumps="qubit"))
    with pytest.raises(qrc.InputError, match="cannot carry damping by qubit jumps"):
        replace(engine, circuits=qrc.Trotter()).run(lossy, SIGNALS)
    with pytest.raises(qrc.QrcError, match="no fractional RZZ gate"):
        replace(engine, fractional_gates=True).run(CLOSED, SIGNALS)
    coarse = replace(
        engine, backend="ibm_fractional", fractional_gates=True, circuits=qrc.Trotter(1, 2)
    )
    with pytest.raises(qrc.InputError, match="RZZ needs"):
        coarse.run(replace(CLOSED, hold=2, n_nodes=1), SIGNALS, [0])
    with pytest.raises(qrc.InputError, match="no backend 'ibm_other'; it has ibm_kingston"):
        replace(engine, backend="ibm_other").run(CLOSED, SIGNALS)
    monkeypatch.setattr(cost, "MAX_PAYLOAD_BYTES", 100)
    with pytest.raises(qrc.InputError, match="over IBM's limit"):
        engine.run(CLOSED, SIGNALS[:2], [-1])
    assert not server.jobs


def test_a_failed_job_is_named_and_sent_again_only_on_request(server, engine):
    server.once("run", lambda: True)
    for _ in range(2):
        with pytest.raises(qrc.QrcError, match=r"job job0: failed .*fridge.*`retry_failed=True`"):
            engine.run(CLOSED, SIGNALS, [-1])
    assert_agrees(replace(engine, retry_failed=True), CLOSED)
    assert server.states() == ["Failed", "Completed"]


def test_a_retry_moves_off_qubits_that_have_died(cli, server, engine):
    engine, chain = replace(engine, retry_failed=True), qrc.Reservoir.aah(3, dissipation=None)
    server.once("run", lambda: True)
    with pytest.raises(qrc.QrcError, match="failed"):
        engine.run(chain, SIGNALS, [-1])
    (old,) = job_records(engine.run_dir)
    (tile,) = old["tiles"]
    dead = {0, 1} if 0 in tile else {3, 4} if 4 in tile else {1, 2}
    for gate in server.documents["ibm_small", "properties"]["gates"]:
        if set(gate["qubits"]) == dead:
            gate["parameters"][0]["value"] = 1
    assert_agrees(engine, chain)
    assert not dead <= set(job_records(engine.run_dir)[-1]["tiles"][0])
    jobs = cli.json("ibm", "status", engine.run_dir)["jobs"]
    assert {job["id"]: job["state"] for job in jobs} == {"job0": "replaced", "job1": "collected"}


def test_many_shots_are_cut_into_sets_and_joined_again(server, engine):
    assert_agrees(replace(engine, shots=10_001), CLOSED, SIGNALS[:16])
    assert server.jobs["job0"]["executions"] == (16 * 5 + 2) * 2001


@pytest.mark.parametrize(
    ("backend", "mitigation", "shots"),
    [("ibm_kingston", "auto", 4000), ("ibm_kingston", "readout", 4000), ("ibm_small", "auto", 256)],
)
def test_readout_errors_three_times_the_published_ones(server, engine, backend, mitigation, shots):
    """Each error is over its own error bar, so these must be right for every kind of value."""
    server.readout_scale = 3
    engine = replace(engine, backend=backend, mitigation=mitigation, shots=shots)
    signals = oracle.signals(100, 6)
    trace = engine.run(CLOSED, signals, [9, -1], "occupations")
    errors = trace.values - qrc.ExactEngine().run(CLOSED, signals, [9, -1], "occupations").values
    assert 0.85 < np.sqrt(((errors / trace.stderr) ** 2).mean()) < 1.15
    assert (abs(errors) < 1.96 * trace.stderr).mean() > 0.92

    # With the published errors, the same bits would be far outside their error bars.
    published = map(qrc.ReadoutErrors.published, published_chains(engine))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(qrc.ReadoutErrors, "measured", lambda *_: next(published))
        biased = engine.run(CLOSED, signals, [9, -1], "occupations")
    assert np.sqrt(((biased.values - trace.values + errors) ** 2 / biased.variance).mean()) > 1.3


def published_chains(engine):
    (record,) = job_records(engine.run_dir)
    device = qrc.Device.load(engine.run_dir / "calibration" / f"{record['calibration']}.json")
    return map(device.chain, record["tiles"])


def test_a_readout_that_has_stopped_working_spoils_only_its_own_site(server, engine):
    server.readout_scale = 5  # qubit 2 then errs 35% and 61% of the time
    engine = replace(engine, tiles=[[0, 1, 2, 3]], shots=4000)
    with pytest.warns(UserWarning, match=r"qubit\(s\) 2 could not tell 0 from 1"):
        trace = engine.run(CLOSED, SIGNALS[:9], [-1])
    assert np.allclose([trace.values[..., 2], trace.stderr[..., 2]], 0.5)
    assert trace.stderr[..., [0, 1, 3]].max() < 0.025
    exact = qrc.ExactEngine().run(CLOSED, SIGNALS[:9], [-1]).values
    assert (abs(trace.values - exact) < 4 * trace.stderr).all()


def test_another_vendors_backend_is_refused(tmp_path):
    for backend in (GenericBackendV2(5), AerSimulator()):
        with pytest.raises(qrc.InputError, match="not one of IBM's backends"):
            qrc.IBMEngine(backend, tmp_path / "run", max_qpu_seconds=60)


def test_a_fake_backend_runs_locally(tmp_path):
    trace = qrc.IBMEngine(FakeManilaV2(), tmp_path / "a", shots=2000).run(CLOSED, SIGNALS[:2], [-1])
    assert (
        np.abs(trace.values - qrc.ExactEngine().run(CLOSED, SIGNALS[:2], [-1]).values).max() < 0.1
    )
    with pytest.raises(qrc.InputError, match="tiles=1"):
        qrc.IBMEngine(FakeKingston(), tmp_path / "b").run(qrc.Reservoir.aah(), SIGNALS, [-1])


def test_a_fake_backend_runs_circuits_that_are_too_deep_with_a_warning(tmp_path, recwarn):
    engine = qrc.IBMEngine(FakeManilaV2(), tmp_path / "run", circuits=qrc.Trotter(), shots=8)
    signals = oracle.signals(2, 9)
    engine.run(CLOSED, signals, [0])
    replace(engine, allow_too_deep=True).run(CLOSED, signals[:1], [-1])
    assert not any("too deep" in str(warning.message) for warning in recwarn)
    with pytest.warns(UserWarning, match="too deep for any signal"):
        engine.run(CLOSED, signals[1:], [-1])

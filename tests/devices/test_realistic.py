"""The rehearsal that is as noisy as real runs have been."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, Statevector

import qrc_hw as qrc
from qrc_hw.devices.calibration import Coupler, Qubit
from qrc_hw.execution.engines.emulator import UncoupledEngine
from qrc_hw.tasks.export import exportable_circuit
from tests import oracle
from tests.devices.lines import line

HARDWARE = qrc.PRESETS["hardware"]
SHORT = HARDWARE.changed({"reservoir.n_sites": 4}).reservoir


def test_what_is_made_worse(tmp_path):
    published = qrc.Device("many", line(1).qubits * 3000, line(2).couplers)
    device = published.realistic(seed=1)
    assert {c.error for c in device.couplers} == {0.008}
    assert (device.qubits[0].t1_us, device.qubits[0].t2_us) == (100, 60)
    assert device.qubits[0].sx_error == 6e-4
    factors = [qubit.read_up / 0.01 for qubit in device.qubits]
    assert np.percentile(factors, [50, 90]) == pytest.approx([1.4, 3], rel=0.06)
    assert np.std([qubit.stray_phase for qubit in device.qubits]) == pytest.approx(0.02, rel=0.06)
    assert device == device.realistic(seed=1) != published.realistic(seed=2)
    assert published.realistic(3).couplers[0].error == pytest.approx(0.012)
    device.save(tmp_path / "real.json")
    assert qrc.Device.load(tmp_path / "real.json") == device and device.as_published() == published


def test_tiles_are_chosen_from_the_published_numbers():
    published = qrc.Device.load()
    device = published.realistic()
    on_the_day, rehearsed, with_hindsight = (
        qrc.EmulatorEngine(device=each, tiles=3).plan(SHORT).tiles
        for each in (published, device, replace(device, published=None))
    )
    assert on_the_day == rehearsed != with_hindsight


@pytest.mark.parametrize("engine", [qrc.EmulatorEngine, qrc.AerEngine])
def test_a_stray_phase_is_a_site_energy(engine):
    qubits = [Qubit(stray_phase=0.3), Qubit(stray_phase=-0.1)]
    device, signals = qrc.Device("two", qubits, [Coupler(0, 1)]), oracle.signals(2, 5)
    pair = qrc.Reservoir([0.0, 0.0], hold=0.5, n_nodes=1, dissipation=None)
    shifted = qrc.EmulatorEngine(qrc.Trotter(1, None), None).run(
        replace(pair, potential=[0.6, -0.2]), signals
    )
    found = engine(qrc.Trotter(1, None), None, device=device).run(pair, signals)
    np.testing.assert_allclose(found.values, shifted.values, atol=1e-9)


@pytest.mark.parametrize(
    ("changes", "read_at"),
    [
        ({}, [-1]),
        ({"reservoir.n_sites": 3, "device": "fake_manila"}, [-1]),
        ({"reservoir.n_sites": 5, "reservoir.interaction": 1.0}, [4, -1]),
        ({"reservoir.n_sites": 4, "reservoir.interaction": 1.0, "circuits.fused": False}, [3]),
        ({"reservoir.n_sites": 4, "reservoir.initial_state": "ground"}, [0, -1]),
    ],
)
def test_the_emulator_and_aer_agree(changes, read_at):
    experiment = HARDWARE.changed(changes | {"shots": None})
    signals = oracle.signals(2, 11)
    ours, theirs, ideal = (
        engine.run(experiment.reservoir, signals, read_at, "pairs").values
        for engine in (
            experiment.engine("emulator"),
            experiment.engine("aer"),
            replace(experiment, device=None).engine(),
        )
    )
    assert np.abs(ours - theirs).max() < 0.003 and np.abs(ours - ideal).max() > 0.06


def test_mitigation_measures_the_readout_for_itself():
    published = line(4, 0.0)
    device = replace(line(4, 0.0, read=(0.05, 0.12)), published=published)
    signal, errors, bars = oracle.signals(1, 3), [], []
    truth = qrc.EmulatorEngine(None, None, 0, published, "readout").run(SHORT, signal, [-1]).values
    for seed in range(60):
        trace = qrc.EmulatorEngine(None, 8000, seed, device, "readout").run(SHORT, signal, [-1])
        errors.append(trace.values - truth)
        bars.append(trace.stderr)
    assert np.abs(np.mean(errors, axis=0)).max() < 0.004  # the published errors would leave 0.05
    assert np.std(errors) == pytest.approx(np.sqrt(np.mean(np.square(bars))), rel=0.15)


@pytest.mark.parametrize("circuits", [qrc.Trotter(2, None), qrc.Trotter(1, 0.35), qrc.Compressed()])
def test_the_control_is_the_native_circuit_without_its_two_qubit_gates(circuits):
    signal, device = oracle.signals(1, 4)[0], line(4)
    native = exportable_circuit(SHORT, circuits, signal, device)
    (tile,) = qrc.EmulatorEngine(device=device).plan(SHORT).tiles
    native.data = [step for step in native.data if step.name not in ("cz", "measure")]
    found = UncoupledEngine(circuits, None).run(SHORT, [signal], observables="outcomes")
    expected = Statevector(native).probabilities(list(tile))
    np.testing.assert_allclose(found.values[0, -1], expected, atol=1e-10)


def control(reservoir, circuits):
    engine = UncoupledEngine(circuits, None)
    return engine.run(reservoir, oracle.signals(8, 4), observables="occupations").values


@pytest.mark.parametrize("circuits", [qrc.Trotter(2, None), qrc.Trotter(1, 0.35), qrc.Fitted()])
def test_an_interaction_leaves_the_control_its_response(circuits):
    found = control(replace(SHORT, interaction=1.0), circuits)
    np.testing.assert_array_equal(found, control(SHORT, circuits))
    assert found[..., 0].std(axis=0).max() > 0.1


@pytest.mark.parametrize("circuits", [qrc.Trotter(dt=0.01), qrc.Fitted()])
@pytest.mark.parametrize(
    ("bond", "fields"),
    [
        ({"XX": 1.0}, {"X": 0.5}),
        ({"XX": 0.6, "YY": 0.6, "ZZ": 2.0}, {"X": 0.3, "Y": 0.3}),
        ({"XY": 0.5, "YX": -0.5}, {"X": 0.25, "Y": 0.25}),
    ],
)
def test_the_control_turns_pauli_bonds_into_fields(bond, fields, circuits):
    def model(terms):
        on_bonds = [(s, [q, q + 1], weight) for s, weight in terms.items() for q in range(2)]
        h0 = SparsePauliOp.from_sparse_list(on_bonds, 3)
        return qrc.Reservoir.from_paulis(h0, hold=0.5, n_nodes=1, dissipation=None)

    alone = model({s: weight for p, weight in fields.items() for s in (p + "I", "I" + p)})
    expected = qrc.ExactEngine().run(alone, oracle.signals(8, 4), observables="occupations").values
    np.testing.assert_allclose(control(model(bond), circuits), expected, atol=1e-3)
    assert expected[..., 0].std(axis=0).max() > 0.05

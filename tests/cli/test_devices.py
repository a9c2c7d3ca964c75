from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm3, qpy
from qiskit.quantum_info import Statevector

import qrc_hw as qrc

ROOT = Path(__file__).parents[2]


def state(circuit):
    return Statevector(circuit.remove_final_measurements(inplace=False))


@pytest.mark.parametrize("name", ["compressed_n8", "trotter2_n8"])
def test_exports_load_back_and_the_shipped_ones_are_current(cli, tmp_path, name):
    cli.text("export")
    with open(tmp_path / "circuits" / f"{name}.qpy", "rb") as file:
        saved = state(qpy.load(file)[0])
    for folder, tolerance in [(tmp_path, 1e-12), (ROOT, 1e-6)]:
        assert state(qasm3.load(folder / "circuits" / f"{name}.qasm")).equiv(saved, 0, tolerance)
    reservoir = qrc.Reservoir.aah(delta=0.5, dissipation=None)
    signal = qrc.datasets.duffing().signals[0]
    scaled = 2 * (signal - signal.min()) / np.ptp(signal) - 1
    exact = qrc.ExactEngine().run(reservoir, [scaled[:4]], [-1]).values
    found = [saved.probabilities([qubit])[1] for qubit in range(8)]
    np.testing.assert_allclose(found, exact[0, 0, :8], atol=2e-3 if "trotter" in name else 1e-10)


def test_an_export_for_a_device_uses_its_gates(cli, tmp_path):
    rows = cli.json("export", "logistic", "--device", "fake_kingston", "--circuits", "compressed")
    assert rows[0]["two_qubit_gates"] == 32
    gates = set(qasm3.load(rows[0]["file"]).count_ops())
    assert gates == {"rz", "sx", "x", "cz", "barrier", "measure"}


@pytest.mark.parametrize(
    "options, hops", [(["multiscale"], 4 * 7 + 3), (["streaming", "--dt", 1.05], 4 * 2 * 7)]
)
def test_an_export_has_its_presets_formula(cli, options, hops):
    row, _ = cli.json("export", "logistic", "--circuits", "trotter", "--preset", *options)
    assert row["two_qubit_gates"] == hops


def test_dissipation_is_not_dropped_silently(cli):
    assert "--jumps none" in cli.error("export", "logistic", "--preset", "paper")


@pytest.mark.usefixtures("rendered_figures")
def test_calibrate_writes_a_profile_and_a_map(cli, tmp_path):
    text = cli.text("calibrate", "fake_manila", "--sites", 4)
    assert "γ_deph" in text and "signal is lost" in text
    folder = tmp_path / "calibration"
    assert qrc.Device.load(folder / "fake_manila.json") == qrc.Device.load("fake_manila")
    assert (folder / "fake_manila_map.png").stat().st_size > 10_000


def test_the_map_of_a_line_of_qubits_has_room_for_them():
    line = qrc.Experiment.preset(task="calibrate").changed(
        {"device": "fake_manila", "task.n_sites": 4}
    )
    bottom, top = qrc.run(line).figure().axes[0].get_ylim()
    assert top - bottom >= 2

import json
import math
from pathlib import Path

import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider import FakeKingston

import qrc_hw as qrc
from qrc_hw.devices.backends import snapshot_files
from qrc_hw.devices.calibration import Coupler, Qubit
from tests.devices.lines import best_chains

ROOT = Path(__file__).parents[2]
OLD = """\
Qubit,T1 (us),T2 (us),Prob meas0 prep1 ,Prob meas1 prep0 ,Readout length (ns),√x (sx) error ,\
CZ error ,Gate time (ns),Operational
0,100.5,80,0.02,0.01,1500,0.0002,0_1:0.003,0_1:84,TRUE
1,50,130,0.03,0.01,1500,0.0003,1_2:1;1_0:0.003,1_2:84;1_0:84,TRUE
2,,,0.02,0.01,1500,0.0002,2_1:1;2_3:0.004,2_1:84;2_3:84,TRUE
3,90,70,0.02,0.01,1500,0.0002,3_2:0.004,3_2:84,FALSE
"""
NEW = "\n".join(
    ",".join(f'"{cell.strip()}"' for cell in row.split(","))
    for row in OLD.replace("time", "length")
    .replace("TRUE", "Yes")
    .replace("FALSE", "No")
    .split("\n")
)
for qubit in range(4):
    NEW = NEW.replace(f"{qubit}_", "")


def load(tmp_path, text, name="ibm_x_calibrations_2026-01-02T03_04_05Z.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return qrc.Device.load(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        OLD,
        NEW,
        "\ufeffCalibration,,\n\n" + OLD.upper().replace("\n", "\r\n"),
        NEW.replace(",", ";").replace(".", ","),
        "\n".join([OLD.splitlines()[0], *OLD.splitlines()[:0:-1]]).replace(",", "\t"),
    ],
)
def test_both_csv_layouts_however_they_are_saved(tmp_path, text):
    device = load(tmp_path, text)
    assert (device.name, device.calibrated) == ("ibm_x", "2026-01-02T03:04:05Z")
    assert device.qubits[0] == Qubit(100.5, 80, 0.0002, 32, 0.01, 0.02, 1500)
    assert device.qubits[1].t2_us == 100
    assert [qubit.usable for qubit in device.qubits] == [True, True, False, False]
    assert set(device.links.values()) == {Coupler(0, 1, 0.003, 84)}
    for remark in ("1: T2 > 2·T1", "2: left out, no value for T1", "3: left out, out of", "1-2"):
        assert remark in " ".join(device.notes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("T2 (us)", "Other", r"no column 'T2 \(us\)'.* it has 'Qubit'"),
        ("100.5", "long", "line 2, column 2 .* 'long' is not a number"),
        ("0.03,", "3,", "line 3.* not between 0 and 1"),
        ("0_1:0.003", "0.003", "not of the form"),
        ("FALSE", "maybe", "not yes or no"),
        ("\n3,90", "\n2,90", "not a new qubit number"),
        ("2_3:0.004", "2_9:0.004", "cut short"),
    ],
)
def test_a_faulty_csv_is_named(tmp_path, old, new, message):
    with pytest.raises(qrc.InputError, match=message):
        load(tmp_path, OLD.replace(old, new))


def test_ibms_own_exports(shared):
    fez, kingston, sherbrooke = map(
        qrc.Device.load, sorted((shared / "data" / "ibm").glob("*.csv"))
    )
    assert (1, 2) not in fez.links and fez.links[0, 1].error == 0.009372434346756692
    assert kingston.links[2, 1].ns == 68 and not kingston.qubits[146].usable
    assert sherbrooke.gate == "ecr" and sherbrooke.links[0, 1].first == 1


@pytest.mark.parametrize("name", ["Boston", "Sherbrooke", "CairoV2", "RochesterV2", "Prague"])
def test_a_snapshots_files_give_what_its_backend_does(name):
    backend = getattr(fake_provider, f"Fake{name}")()
    assert qrc.Device.load(backend.name) == qrc.Device.load(backend)


def test_every_snapshot_is_found():
    names = {getattr(kind, "backend_name", None) for kind in vars(fake_provider).values()}
    assert set(snapshot_files()) == names - {None}


def test_a_snapshot_by_name_or_as_a_backend():
    backend, device = FakeKingston(), qrc.Device.load()
    assert qrc.Device.load(backend) == device
    assert device.links[0, 1].error == backend.target["cz"][0, 1].error
    assert device.qubits[0].read_up == backend.properties().qubit_property(0)["prob_meas1_prep0"][0]
    assert (device.rep_delay_us, qrc.Device.load("fake_miami").rep_delay_us) == (250, 4000)


@pytest.mark.parametrize(
    "backend",
    [GenericBackendV2(5, seed=1), GenericBackendV2(5, noise_info=False), AerSimulator()],
    ids=["noisy", "ideal", "aer"],
)
def test_any_backend_runs_and_survives_a_profile(tmp_path, backend):
    device = qrc.Device.load(backend)
    device.save(tmp_path / "device.json")
    assert qrc.Device.load(tmp_path / "device.json") == device
    arguments = (qrc.Reservoir.aah(3, dissipation=None), [[0.5, 0.1]], [-1])
    exact = qrc.ExactEngine().run(*arguments).values
    for kind in (qrc.EmulatorEngine, qrc.AerEngine):
        found = kind(device=device, shots=None).run(*arguments).values
        assert abs(found - exact).max() < (0.02 if device.qubits[0].t1_us < math.inf else 1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=4), "format version 4"),
        (lambda d: d.pop("format"), "not a qrc-hw device profile"),
        (lambda d: d["qubits"][1].pop("read_up"), r"qubits\[1\].read_up is missing"),
        (lambda d: d["qubits"][0].update(usable="no"), "true or false"),
        (lambda d: d["couplers"][0].update(second=99), "coupler's qubit"),
    ],
)
def test_a_faulty_profile_is_named(tmp_path, change, message):
    load(tmp_path, OLD).save(tmp_path / "a.json")
    document = json.loads((tmp_path / "a.json").read_text())
    change(document)
    with pytest.raises(qrc.InputError, match=message):
        load(tmp_path, json.dumps(document), "b.json")


@pytest.mark.parametrize("name", ["fake_kingston", "fake_fez", "fake_miami"])
def test_the_shipped_profiles_are_current(name):
    assert qrc.Device.load(ROOT / "calibration" / f"{name}.json") == qrc.Device.load(name)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(qrc.InputError, match=r"fake_fez, .* fake_kingston"):
        qrc.Device.load("kingston")


def test_tiles_are_disjoint_working_chains():
    device = qrc.Device.load()
    tiles, target = best_chains(device, 8), FakeKingston().target
    assert len(tiles) >= 13 and len({q for tile in tiles for q in tile}) == 8 * len(tiles)
    for tile in [*tiles, *best_chains(device, 100)]:
        assert len(set(tile)) == len(tile)
        assert all(target["cz"][tile[i : i + 2]].error < 0.5 for i in range(len(tile) - 1))
    assert len(best_chains(device, 8, 3)) == 3


def test_too_long_a_chain_names_the_longest(tmp_path):
    with pytest.raises(qrc.InputError, match=r"chain of 3 sites.* 2 usable qubits.* has 2"):
        best_chains(load(tmp_path, OLD), 3)


def test_qubits_with_a_prefix(tmp_path):
    prefixed = "\n".join(f"Q{row}" if row[:1].isdigit() else row for row in OLD.split("\n"))
    assert load(tmp_path, prefixed) == load(tmp_path, OLD)


def test_without_the_column_operational_every_calibrated_qubit_serves(tmp_path):
    device = load(tmp_path, "\n".join(row.rpartition(",")[0] for row in OLD.splitlines()))
    assert device.qubits[3].usable and not load(tmp_path, OLD).qubits[3].usable
    assert any("'Operational'" in note for note in device.notes)

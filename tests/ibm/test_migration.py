"""Where an old run really differs from today's, it goes on as it began.

tests/released has the folders as the releases wrote them. These are variants of those.
"""

import json
import shutil
from pathlib import Path

import pytest
from qiskit_ibm_runtime import QiskitRuntimeService

import qrc_hw as qrc
from tests import oracle
from tests.ibm.small_run import COLLECT, RESUME, YES, job_records, lose
from tests.released.samples import restore_jobs

RELEASED = Path(__file__).parents[1] / "released"
CHAIN, SIGNALS = qrc.Reservoir.aah(4, delta=0.5, dissipation=None), oracle.signals(1, 1)


def begun_by(release, **settings):
    """A folder with nothing but a run.json in this release's format, for CHAIN."""
    header = json.loads((RELEASED / release / "run_unfinished" / "run.json").read_text())
    reservoir = header["settings"]["reservoir"]
    reservoir |= {key: getattr(CHAIN, key) for key in reservoir}
    header["settings"] |= {"circuits": {"kind": "compressed", "realisations": 32}, "shots": 256}
    header["settings"] |= settings
    Path("run").mkdir()
    Path("run/run.json").write_text(json.dumps(header))


def two_qubit_gates(job):
    return job["_program"].circuits.to_python()[0].count_ops()["cx"]


def test_a_run_of_version_1_keeps_its_unfused_circuits(cli, server):
    begun_by("0.1.0", circuits={"kind": "trotter", "order": 2, "dt": 0.05})
    for folder, fused in (("run", True), ("unfused", False), ("fused", True)):
        circuits = qrc.Trotter(2, 0.05, fused=fused)
        engine = qrc.IBMEngine("ibm_small", folder, max_qpu_seconds=20, circuits=circuits)
        engine.run(CHAIN, SIGNALS, [-1])
    old, unfused, fused = map(two_qubit_gates, server.jobs.values())
    assert old == unfused > fused
    with pytest.raises(qrc.InputError, match=r"other settings \(circuits\)"):
        qrc.IBMEngine("ibm_small", "unfused", circuits=circuits).run(CHAIN, SIGNALS, [-1])


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_run_that_recorded_no_calibration_id_goes_on_with_any(cli, server, release):
    begun_by(release)
    backend = QiskitRuntimeService().backend("ibm_small", calibration_id="own")
    qrc.IBMEngine(backend, "run", max_qpu_seconds=20).run(CHAIN, SIGNALS, [-1])
    assert server.jobs["job0"]["calibration_id"] == "own"


def test_jobs_of_version_1_that_version_2_has_saved_again(cli, server):
    shutil.copytree(RELEASED / "0.1.0" / "run_unfinished", "run")
    restore_jobs(server, RELEASED / "0.1.0")
    server.holding = True
    cli.text("ibm", "status", "run")
    for file in Path("run/jobs").glob("*.json"):
        record = json.loads(file.read_text())
        if record["version"] == 3:
            del record["has_readout_check"], record["formula_seconds"]
            file.write_text(json.dumps(record | {"version": 2, "from_version_1": True}))
    assert any(json.loads(f.read_text())["version"] == 2 for f in Path("run/jobs").glob("*.json"))
    server.holding = False
    cli.text(*RESUME, *YES)
    assert cli.json(*COLLECT)["feature_rms_error"]["device"] < 0.03
    assert [job["executions"] for job in server.jobs.values()] == [2048, 2048, 2048 + 4096]


@pytest.mark.parametrize("lost", ["jobs/*.json", "jobs/*"])
def test_a_job_of_version_2_is_restored_with_its_readout_check(cli, server, lost):
    shutil.copytree(RELEASED / "0.2.0" / "run_unfinished", "run")
    restore_jobs(server, RELEASED / "0.2.0")
    lose(lost)
    cli.text(*RESUME, *YES)
    expected = json.loads((RELEASED / "0.2.0" / "expected.json").read_text())["run_collected"]
    error = cli.json(*COLLECT)["feature_rms_error"]["device"]
    assert error == pytest.approx(expected["feature_rms_error"]["device"], rel=1e-6)
    (record,) = job_records()
    assert record["has_readout_check"] and len(server.jobs) == 1

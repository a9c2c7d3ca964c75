import json
from dataclasses import replace

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.devices.cost import twirl_bytes
from tests import oracle
from tests.ibm.small_run import COLLECT, YES

COARSE = qrc.Trotter(1, None)
RUN = qrc.Reservoir.aah(3, hold=0.6, n_nodes=1, dissipation=None), oracle.signals(2, 3), [-1]


def test_folded_gates_are_sent_twirled_and_paid_for_once(server, tmp_path):
    engine = qrc.IBMEngine(
        "ibm_small", tmp_path, max_qpu_seconds=60, circuits=COARSE, shots=9000, mitigation="zne"
    )
    trace, ideal = engine.run(*RUN), qrc.EmulatorEngine(COARSE, None).run(*RUN).values
    assert (np.abs(trace.values - ideal) < 4 * trace.stderr).all() and trace.stderr.max() < 0.03
    job = server.jobs["job0"]
    *circuits, _ = job["_program"].circuits.to_python()
    assert [sum(step.name == "cx" for step in each.data) for each in circuits] == [12, 36]
    assert [item.shape[1] for item in job["_program"].items[:2]] == [2 * 24, 2 * 12]
    assert {item.item_type for item in job["_program"].items} == {"samplex"}
    described = sum(twirl_bytes(depth, 3) for depth in (12, 36, 0))
    assert 0.6 * described < len(json.dumps(job["_params"])) < described

    np.testing.assert_array_equal(engine.run(*RUN).values, trace.values)
    with pytest.raises(qrc.InputError, match=r"other settings \(twirling, mitigation\)"):
        replace(engine, mitigation="none").run(*RUN)
    assert len(server.jobs) == 1


def test_the_preset_keeps_its_choices_and_its_bits_give_the_raw_values_too(cli, server):
    options = ["logistic", "--preset", "faithful", "--sites", 3, "--steps", 2]
    submit = ["ibm", "submit", *options, "--shots", 4000, "--device", "ibm_small", "--out", "run"]
    for _ in range(2):
        cli.text(*submit, *YES)
    result = cli.json(*COLLECT)
    assert len(server.jobs) == 1 and result["circuits"] == 2 * 36
    device, raw = result["engines"]["device"], result["raw"]
    assert device["rms_error"] < 0.025 < raw["rms_error"] and device["formula_error"] < 0.002
    assert cli.json(*COLLECT, "--mitigation", "none")["engines"]["device"] == raw


def test_plain_shots_cannot_be_extrapolated_afterwards(cli, server):
    options = ["logistic", "--preset", "faithful", "--sites", 3, "--steps", 1, "--shots", 100]
    plain = ["--mitigation", "auto", "--device", "ibm_small", "--out", "run"]
    cli.text("ibm", "submit", *options, *plain, *YES)
    assert "other signals, observables or --mitigation" in cli.error(
        *COLLECT, "--mitigation", "zne"
    )

"""A mitigation that the package does not have, with variants of its own, on every engine."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import SamplerV2

import qrc_hw as qrc
from qrc_hw.circuits.operations import Angle, Kind, Rotation
from qrc_hw.devices.calibration import Qubit
from qrc_hw.execution.mitigation import MITIGATORS, Change, Mitigator
from qrc_hw.model.observables import as_observables
from tests import oracle
from tests.devices.lines import line
from tests.ibm.small_run import COLLECT, YES

COARSE = qrc.Trotter(1, None)
CHAIN = qrc.Reservoir.aah(3, hold=0.6, n_nodes=1, dissipation=None)
RUN = CHAIN, oracle.signals(3, 3), [-1], ["IIZ", "ZII", "IXY"]


@dataclass(frozen=True)
class Folded(Change):
    """Each hop, its inverse, and the hop again: three times the noise."""

    def program(self, program):
        def folded(part):
            for gate in part.block:
                if isinstance(gate, Rotation) and gate.kind == Kind.HOP:
                    yield from (gate, replace(gate, angle=Angle(-gate.angle.offset)))
                yield gate

        return program.with_parts(lambda part: tuple(folded(part)))


class Extrapolation(Mitigator):
    def combined(self, estimates):
        once, thrice = estimates
        stderr, variance = np.hypot(3 * once[1], thrice[1]) / 2, (9 * once[2] + thrice[2]) / 4
        return np.array([(3 * once[0] - thrice[0]) / 2, stderr, variance])


@pytest.fixture(autouse=True)
def extrapolation(monkeypatch):
    """It takes over the word "readout", since settings accept only the package's own words."""
    mitigator = Extrapolation(corrects_readout=True, changes=(Change(), Folded("gain 3")))
    monkeypatch.setitem(MITIGATORS, "readout", mitigator)


def error(engine):
    return np.abs(engine.run(*RUN).values - qrc.EmulatorEngine(COARSE, None).run(*RUN).values).max()


@pytest.mark.parametrize("kind", [qrc.EmulatorEngine, qrc.AerEngine])
def test_a_simulator_extrapolates_the_noise_away(kind):
    engine = kind(COARSE, None, 0, line(3, read=(0, 0)), "readout")
    assert error(engine) < error(replace(engine, mitigation="none")) / 4


def test_a_sampler_extrapolates_noise_that_it_is_not_told_of():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.015, 2), "cx")
    options = {"backend_options": {"noise_model": model, "method": "density_matrix"}}
    sampler = SamplerV2(seed=0, options=options)
    engine = qrc.SamplerEngine(sampler, None, COARSE, 20_000, 0, "readout")
    assert error(engine) < error(replace(engine, mitigation="none")) / 2


def test_the_plan_lists_each_basis_with_each_change():
    plan = qrc.EmulatorEngine(COARSE, device=line(3), mitigation="readout").plan(CHAIN)
    variants = plan.variants(as_observables(RUN[3], 3))
    assert sorted(variants) == [(b, change) for b in ("", "YXZ") for change in ("", "gain 3")]
    assert [plan.program(1, *each).gates_per_block for each in variants] == [4, 12, 4, 12]


def test_variants_have_independent_shots():
    ideal = replace(line(3, 0.0), qubits=[Qubit()] * 3)
    run = CHAIN, oracle.signals(400, 2), [-1], "occupations"
    trace = qrc.EmulatorEngine(COARSE, 500, 0, ideal, "readout").run(*run)
    errors = trace.values - qrc.EmulatorEngine(COARSE, None).run(*run).values
    assert (errors**2).mean() == pytest.approx(trace.variance.mean(), rel=0.15)


def test_ibm_is_sent_each_variant_once_and_its_saved_bits_answer_again(server, tmp_path):
    server.readout_scale = 0.0
    engine = qrc.IBMEngine(
        "ibm_small", tmp_path, max_qpu_seconds=60, circuits=COARSE, shots=2000, mitigation="readout"
    )
    trace = engine.run(*RUN)
    ideal = qrc.EmulatorEngine(COARSE, None).run(*RUN).values
    assert (np.abs(trace.values - ideal) < 4 * trace.stderr).all() and trace.stderr.max() < 0.06
    *circuits, _ = server.jobs["job0"]["_program"].circuits.to_python()
    gates = [sum(step.name in ("cz", "cx", "ecr") for step in each.data) for each in circuits]
    assert gates == [12, 36, 12, 36]
    np.testing.assert_array_equal(engine.run(*RUN).values, trace.values)
    assert replace(engine, mitigation="none").run(*RUN).stderr.mean() < trace.stderr.mean() / 1.4
    assert len(server.jobs) == 1


def test_one_variants_shots_cannot_stand_for_all():
    samples = qrc.EmulatorEngine(COARSE, 100, 0, line(3), "readout").sample(*RUN[:2])
    with pytest.raises(qrc.InputError, match="combines the shots of several circuits"):
        samples.estimate()
    assert samples.estimate(mitigation="none").values.shape == (3, 3, 5)


def test_the_commands_plan_buy_and_collect_its_variants(cli, server):
    options = ["logistic", "--n-per-class", 3, "--sites", 3, "--n-windows", 4, "--shots", 400]
    plain, folded = (
        cli.json("ibm", "plan", *options, "--mitigation", word) for word in ("none", "readout")
    )
    assert folded["circuits"] == 2 * plain["circuits"] == 48
    cli.text("ibm", "submit", *options, "--device", "ibm_small", "--out", "run", *YES)
    result = cli.json(*COLLECT)
    assert result["circuits"] == 48 and "rehearsal_accuracy" in result

    fitted = cli.json("ibm", "plan", *options[:5], "--max-qpu-seconds", 20)
    assert 18 <= fitted["max_qpu_seconds"] <= 20

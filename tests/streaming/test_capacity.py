from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp
from scipy.special import spherical_jn

import qrc_hw as qrc
from qrc_hw.studies.capacity import capacities_of, resolvable_capacities
from tests.own import models


def test_one_turning_qubit_has_a_known_capacity():
    """It reads (1 + sin 2s)/2, whose Legendre coefficients are spherical Bessel functions."""
    turning = qrc.Reservoir.from_paulis(
        SparsePauliOp("IX", np.pi / 4),
        SparsePauliOp("IX"),
        kappa=1,
        hold=1,
        n_nodes=1,
        initial_state="00",
        dissipation=None,
        reset_sites=[1],
    )
    result = qrc.capacity_study(turning, delays=2, degree=3, runs=20_000, shots=[1])
    variance = (1 - np.sin(4) / 4) / 2
    expected = np.array([3 * spherical_jn(1, 2) ** 2, 0, 7 * spherical_jn(3, 2) ** 2]) / variance
    one_shot, exact = result.by_degree().to_numpy()
    np.testing.assert_allclose(exact, expected, atol=0.005)
    assert one_shot[0] == pytest.approx(expected[0] * variance, abs=0.02)
    assert result.independent_readings == 1 and not result.by_delay().to_numpy()[:, 1:].any()


def test_unrelated_readings_have_none():
    rng = np.random.default_rng(0)
    assert not capacities_of(rng.normal(size=(500, 20)), rng.normal(size=(500, 800)))[0].any()


@pytest.mark.parametrize(
    "reservoir",
    [
        qrc.Reservoir.aah(4, kappa=0.1, hold=1, n_nodes=1, dissipation=None, reset_sites="ends"),
        qrc.Reservoir.aah(3, n_nodes=2),
        qrc.Reservoir.ising(3, hold=1, n_nodes=1, dissipation=models.uneven("qubit", 3)),
    ],
)
def test_the_total_never_exceeds_the_independent_readings(reservoir):
    result = qrc.capacity_study(reservoir, delays=8, degree=3, runs=400, shots=[100])
    noisy, exact = result.by_degree().sum(axis=1)
    assert 0 <= noisy < exact <= result.independent_readings


def test_the_command_finds_how_fast_the_start_is_forgotten(cli):
    small = ["study", "capacity", "--sites", 4, "--runs", 300, "--degree", 2]
    streaming = cli.json(*small)
    assert "--force" in cli.error(*small)
    closed = cli.json(*small, "--preset", "hardware", "--force")
    assert 1 < streaming["steps_to_forget"] < 60 and closed["steps_to_forget"] is None
    assert Path("results/capacity.png").is_file()
    assert cli.json("run", "results/experiment.toml") == closed


def test_the_resolvable_capacity_of_one_turning_qubit_in_another_basis():
    """It shows X = sin s, so a shot's variance over the signal's is ⟨cos²s⟩/⟨sin²s⟩."""
    s, step = Parameter("s"), QuantumCircuit(2)
    step.reset(0)
    step.ry(s, 0)
    result = qrc.capacity_study(qrc.Reservoir.from_circuit(step), ["IX"], 1, 1, 20_000, [1, 10])
    signal = (1 - np.sin(2) / 2) / 2
    for shots in (1, 10):
        share = 1 / (1 + (1 - signal) / signal / shots)
        assert result.main.resolvable[shots] == pytest.approx(1 + share, abs=0.01)
        assert result.by_delay().loc[shots, 0] == pytest.approx(share, abs=0.02)


def test_the_resolvable_capacity_solves_hus_eigenproblem():
    chances = np.random.default_rng(0).dirichlet([1, 2, 0.5, 3], 400)
    gram = chances.T @ chances / len(chances)
    noise = np.diag(chances.mean(axis=0)) - gram
    ratios = scipy.linalg.eigvalsh(noise, gram)
    expected = [(1 / (1 + ratios / shots)).sum() for shots in (3, 50)]
    np.testing.assert_allclose(resolvable_capacities(chances, noise, [3, 50]), expected)


def test_parity_and_memory_need_the_coupling_and_fade_under_noise():
    """A shift register of two bits, whose ZZ is their product."""
    s, step = Parameter("s"), QuantumCircuit(2)
    step.swap(0, 1)
    step.reset(0)
    step.ry(s.arccos(), 0)
    register = qrc.Reservoir.from_circuit(step)
    result = qrc.capacity_study(register, "pairs", 3, 2, 3000, [4], device="fake_kingston")
    exact, alone = (result.beside[name].rows()[-1] for name in ("exact", "uncoupled"))
    np.testing.assert_allclose(exact["by_delay"], [1, 1, 0, 0], atol=1e-6)
    np.testing.assert_allclose(list(exact["parity"].values()), [1, 0, 0, 0], atol=1e-6)
    np.testing.assert_allclose(alone["by_delay"], [1, 0, 0, 0], atol=1e-6)
    assert not any(alone["parity"].values()) and exact["narma"]["2"] < alone["narma"]["2"]
    assert 0.9 < result.main.parity[4][2] < 0.999 and result.engine == "fake_kingston"


def test_it_can_be_swept():
    spins = qrc.Reservoir.ising(3, encoding="state", hold=2.0, n_nodes=2)
    small = {"reservoir": spins, "task.runs": 500, "task.degree": 1, "task.shots": []}
    study = qrc.Experiment.preset(task="capacity_study").changed(small)
    table = qrc.sweep(study, {"reservoir.coupling": [0.0, 2.0]}, seeds=1).table
    assert table.linear_memory[0] == pytest.approx(1, abs=0.01) and table.linear_memory[1] > 2

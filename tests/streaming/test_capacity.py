from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp
from scipy.special import spherical_jn

import qrc_hw as qrc
from qrc_hw.studies.capacity import capacities_of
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

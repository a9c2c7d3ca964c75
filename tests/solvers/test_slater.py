import ffsim
import numpy as np
import pytest
from qiskit_aer import AerSimulator
from scipy.stats import chisquare, unitary_group

import qrc_hw as qrc
from qrc_hw.solvers.gaussian.slater import slater_probabilities, slater_shots
from tests import oracle


def test_shots_and_probabilities_follow_ffsims_state():
    rotation = unitary_group.rvs(7, random_state=0)
    vector = ffsim.slater_determinant(7, range(3), rotation)
    expected = np.abs(ffsim.qiskit.ffsim_vec_to_qiskit_vec(vector, 7, 3)) ** 2
    orbitals = np.ascontiguousarray(rotation[:, :3])
    np.testing.assert_allclose(slater_probabilities(orbitals), expected, atol=1e-14)
    bits = slater_shots(orbitals, np.random.default_rng(0).random((100_000, 3)))
    counts = np.bincount(bits @ (1 << np.arange(7)), minlength=128)
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], 100_000 * expected[expected > 0]).pvalue > 0.01


def test_a_long_chain_matches_aers_matrix_product_state():
    reservoir, signal = qrc.Reservoir.aah(40, dissipation=None), oracle.signals(1, 2)
    circuit = qrc.Trotter().circuit(reservoir, signal[0], measure=False).decompose("xx_plus_yy")
    for qubit in range(39):
        circuit.save_probabilities([qubit, qubit + 1], label=str(qubit))
    saved = AerSimulator(method="matrix_product_state").run(circuit, shots=1).result().data()
    pairs = np.array([saved[str(qubit)] for qubit in range(39)])
    ours = qrc.EmulatorEngine(shots=None).run(reservoir, signal, [-1]).values[0, 0]
    np.testing.assert_allclose(ours[:39], pairs[:, 1] + pairs[:, 3], atol=1e-6)
    np.testing.assert_allclose(ours[40:], pairs[:, 3], atol=1e-6)


@pytest.mark.parametrize(
    ("n_sites", "dissipation", "shots"),
    [(100, None, 300), (20, qrc.Dissipation(0.2, 0.2), 640), (20, qrc.Dissipation(0.2, 0.2), None)],
)
def test_long_chains_agree_with_the_exact_engine(n_sites, dissipation, shots):
    reservoir, signals = (
        qrc.Reservoir.aah(n_sites, 0.5, dissipation=dissipation),
        oracle.signals(20, 12),
    )
    trace = qrc.EmulatorEngine(qrc.Compressed(), shots, 0).run(reservoir, signals, [-1])
    error = trace.values - qrc.ExactEngine().run(reservoir, signals, [-1]).values
    assert trace.stderr.max() < 0.06
    assert np.sqrt((error**2).mean() / (trace.stderr**2).mean()) == pytest.approx(1, abs=0.12)

"""Any Qiskit sampler, and a user's own noise model."""

import numpy as np
import pytest
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error, pauli_error
from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2
from sklearn.base import clone

import qrc_hw as qrc
from tests import oracle

CLOSED = qrc.Reservoir.aah(4, delta=0.5, initial_state="1101", dissipation=None)
PAIR = qrc.Reservoir([0.3, -0.2], hold=0.5, n_nodes=1, dissipation=None)
SIGNALS = oracle.signals(24, 3)


def errors_over_error_bars(engine, reservoir, truth=None):
    trace = engine.run(reservoir, SIGNALS, [9, -1])
    expected = (truth or qrc.ExactEngine()).run(reservoir, SIGNALS, [9, -1]).values
    assert trace.stderr.mean() < 0.2 * expected.std()
    return np.sqrt(((trace.values - expected) ** 2).mean() / (trace.stderr**2).mean())


@pytest.mark.parametrize("circuits", [None, qrc.Trotter()])
def test_the_statevector_sampler_agrees_with_the_exact_engine(circuits):
    engine = qrc.SamplerEngine(StatevectorSampler(seed=1), circuits=circuits, shots=500)
    assert errors_over_error_bars(engine, CLOSED) == pytest.approx(1, abs=0.2)


def test_a_sampler_carries_dephasing_and_fermionic_loss():
    reservoir = qrc.Reservoir.aah(3, dissipation=qrc.Dissipation(0.4, 0.3, 0.5))
    engine = qrc.SamplerEngine(StatevectorSampler(seed=1), None, qrc.Compressed(8), 400, seed=0)
    assert errors_over_error_bars(engine, reservoir) == pytest.approx(1, abs=0.2)


def test_another_vendors_gates_and_layout():
    ring = [[3, 0], [0, 5], [5, 2], [2, 4], [4, 1], [1, 3]]
    backend = GenericBackendV2(6, ["rx", "ry", "rxx"], coupling_map=ring, noise_info=False)
    sampler = BackendSamplerV2(backend=backend, options={"seed_simulator": 1})
    engine = qrc.SamplerEngine(sampler, backend, shots=500)
    assert errors_over_error_bars(engine, CLOSED) == pytest.approx(1, abs=0.2)
    assert clone(qrc.ReservoirClassifier(engine=engine)).engine.sampler is sampler


def test_a_backends_readout_errors_are_measured_and_undone():
    model = NoiseModel()
    model.add_all_qubit_readout_error(ReadoutError([[0.96, 0.04], [0.1, 0.9]]))
    backend = AerSimulator(noise_model=model)
    sampler = BackendSamplerV2(backend=backend, options={"seed_simulator": 1})
    mitigated = qrc.SamplerEngine(sampler, backend, shots=500)
    assert errors_over_error_bars(mitigated, CLOSED) < 1.3
    assert errors_over_error_bars(qrc.SamplerEngine(sampler, shots=500), CLOSED) > 3


def test_ibms_own_devices_need_the_engine_that_has_a_budget(server):
    sampler = SamplerV2(QiskitRuntimeService().backend("ibm_small"))
    with pytest.raises(qrc.InputError, match="without a budget"):
        qrc.SamplerEngine(sampler)
    assert not server.jobs


@pytest.mark.parametrize("gate", ["cz", "cx", "ecr", "rzz"])
@pytest.mark.parametrize(("circuits", "n_gates"), [(qrc.Compressed(), 2), (qrc.Trotter(1, 0.5), 6)])
def test_depolarising_gates_mix_the_outcomes_as_theory_says(gate, circuits, n_gates):
    # On two qubits this channel commutes with every gate: ρ → (1 − p)ρ + p·I/4.
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.05, 2), gate)
    ideal, noisy = (
        qrc.AerEngine(circuits, None, noise_model=m).run(PAIR, SIGNALS[:2], [-1], "outcomes").values
        for m in (None, model)
    )
    kept = 0.95**n_gates
    np.testing.assert_allclose(noisy, kept * ideal + (1 - kept) / 4, atol=1e-10)


def test_a_noise_models_errors_at_measurement_apply_and_are_undone_only_on_request():
    model = NoiseModel()
    model.add_readout_error(ReadoutError([[0.98, 0.02], [0.1, 0.9]]), [0])
    model.add_quantum_error(pauli_error([("X", 0.2), ("I", 0.8)]), "measure", [1])

    def occupations(**settings):
        engine = qrc.AerEngine(shots=None, **settings)
        return engine.run(PAIR, SIGNALS[:1], observables="occupations").values[0].T

    first, second = occupations()
    flipped = 0.2 + 0.6 * second
    np.testing.assert_allclose(occupations(noise_model=model), [0.02 + 0.88 * first, flipped])
    np.testing.assert_allclose(
        occupations(noise_model=model, mitigation="readout"), [first, second]
    )


def test_a_noise_model_that_would_change_nothing_is_refused():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.05, 3), "ccx")
    with pytest.raises(qrc.InputError, match="errors only on ccx"):
        qrc.AerEngine(noise_model=model).run(PAIR, [[0.1]])

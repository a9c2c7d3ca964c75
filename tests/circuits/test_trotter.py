import numpy as np
import pytest
from qiskit import transpile
from qiskit.quantum_info import DensityMatrix, Operator
from scipy.linalg import expm

import qrc_hw as qrc
from qrc_hw.circuits.to_qiskit import block_circuit
from tests import oracle

CLOSED = qrc.Reservoir.aah(4, dissipation=None)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_step_approaches_the_exact_unitary(order):
    def error(dt):
        step = block_circuit(qrc.Trotter(order, dt, fused=False).program(CLOSED)).assign_parameters(
            [0.6]
        )
        ours = Operator(step).data
        exact = expm(-1j * dt * qrc.qubit_hamiltonian(CLOSED, 0.6).to_matrix())
        return np.linalg.norm(ours / ours[0, 0] - exact / exact[0, 0], 2)

    assert np.log2(error(0.05) / error(0.025)) == pytest.approx(order + 1, abs=0.05)


@pytest.mark.parametrize("jumps", ["fermionic", "qubit"])
def test_the_ordinary_circuit_holds_the_whole_model(jumps):
    reservoir = qrc.Reservoir.aah(3, dissipation=qrc.Dissipation(0.4, 0.3, 0.5, jumps))
    signal = oracle.signals(1, 2)[0]
    state = DensityMatrix(qrc.Trotter(2, 0.025).circuit(reservoir, signal, 7, measure=False))
    found = [state.probabilities([qubit])[1] for qubit in range(3)]
    np.testing.assert_allclose(found, oracle.solve(reservoir, signal)[7, :3], atol=5e-4)


def test_the_gate_count_is_what_the_transpiler_gives():
    trotter = qrc.Trotter(order=4)
    circuit = trotter.circuit(CLOSED, [0.3], read_at=0)
    native = transpile(circuit, basis_gates=["cz", "sx", "x", "rz"], optimization_level=0)
    assert native.count_ops()["cz"] == trotter.program(CLOSED).two_qubit_gates(1) == 32


@pytest.mark.parametrize("dt", [0.03, 0.1, 7.0])
def test_dt_must_divide_the_time_between_readings(dt):
    with pytest.raises(qrc.InputError, match=r"does not divide .* 0\.05"):
        qrc.EmulatorEngine(qrc.Trotter(dt=dt)).run(CLOSED, [[0.0]])

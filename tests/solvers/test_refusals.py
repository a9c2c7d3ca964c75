import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from tests.own import models

XX = SparsePauliOp("XX")
hopping, paulis = qrc.Reservoir.from_hopping, qrc.Reservoir.from_paulis


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: hopping([[0, 1j], [1j, 0]]), "Hermitian, but row 1, column 2"),
        (lambda: hopping([[1j, 1], [1, 0]]), "Hermitian, but row 1, column 1"),
        (lambda: hopping(np.ones((2, 3))), r"its shape is \(2, 3\)"),
        (lambda: hopping([[0, np.nan], [np.nan, 0]]), "finite"),
        (lambda: hopping(np.ones((3, 3)), initial_state="10"), "must be 3 characters"),
        (lambda: hopping(np.ones((4, 4)), initial_state="ground"), "ambiguous"),
        (lambda: hopping(np.ones((2, 2)), initial_state="00"), "cannot respond"),
        (lambda: paulis(SparsePauliOp("XY", 1j)), "Hermitian, but its term XY"),
        (lambda: paulis(XX, [SparsePauliOp("ZII")]), "drive 1 acts on 3 qubits, but h0 on 2"),
        (lambda: paulis(XX, [SparsePauliOp("II")]), "drive 1 is a constant"),
        (lambda: paulis(XX, [XX], input_sites=[1]), "leave out input_sites"),
        (lambda: paulis(np.eye(4)), "must be a SparsePauliOp"),
        (lambda: paulis(XX, dissipation=qrc.Dissipation([1, 2, 3])), "rates for 3 sites"),
        (lambda: qrc.Dissipation([1, 2], [1, 2, 3]), "dephasing has 2 and damping has 3"),
        (lambda: qrc.Dissipation(damping=[1, -2]), "damping.* must"),
        (
            lambda: qrc.Reservoir.ising(graph="star"),
            "must be 'chain', 'ring' or 'complete' or a list",
        ),
    ],
)
def test_a_bad_model_is_named(make, message):
    with pytest.raises(qrc.InputError, match=message):
        make()


def test_the_empty_state_is_fine_where_the_terms_fill_it():
    reservoir = qrc.Reservoir.ising(3, initial_state="000")
    a, b = qrc.ExactEngine().run(reservoir, [[1.0] * 4, [-0.3] * 4]).values
    assert np.abs(a - b).max() > 0.05


def test_each_channel_needs_a_drive():
    with pytest.raises(qrc.InputError, match=r"1 channel.*2 drive"):
        qrc.ExactEngine().run(models.paulis().reservoir, [[0.0]])


@pytest.mark.parametrize(
    ("engine", "reservoir", "message"),
    [
        (
            qrc.EmulatorEngine(qrc.Compressed()),
            qrc.Reservoir.ising(4),
            r"compressed circuits cannot carry .*Pauli.*EmulatorEngine\(Trotter",
        ),
        (qrc.AerEngine(), paulis(XX), 'jumps="qubit".*can be run by `ExactEngine'),
        (
            qrc.AerEngine(),
            qrc.Reservoir.aah(3, dissipation=qrc.Dissipation(damping=[0, 1, 2])),
            "differs between the sites.*can be run by `ExactEngine",
        ),
        (
            qrc.ExactEngine(),
            qrc.Reservoir.ising(16, dissipation=qrc.Dissipation(jumps="qubit")),
            r"16 sites .* up to \d+ sites would fit.*by `EmulatorEngine\(Trotter\(\)\)`\.",
        ),
        (qrc.ExactEngine(), qrc.Reservoir.ising(60), "60 sites .*` for a few input values"),
        (
            qrc.ExactEngine(),
            qrc.Reservoir.ising(60, reset_sites=[1], n_nodes=1),
            "60 sites .*No simulator",
        ),
        (
            qrc.DynamicsEngine(),
            qrc.Reservoir.ising(12, dissipation=qrc.Dissipation(jumps="qubit")),
            "12 sites .*can be run by `ExactEngine",
        ),
    ],
)
def test_a_refusal_names_who_can_run_the_model(engine, reservoir, message):
    with pytest.raises(qrc.InputError, match=message):
        engine.run(reservoir, [[0.0]])

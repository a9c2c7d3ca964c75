"""State encoding, ancillas, jump operators and initial states, on any Hamiltonian."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    SparsePauliOp,
    StabilizerState,
    Statevector,
    random_density_matrix,
    random_statevector,
)

import qrc_hw as qrc
from qrc_hw.settings.base import from_table, to_table
from qrc_hw.solvers.continuous import written_state
from tests.field.plain import layered_step, written_readings

RNG = np.random.default_rng(2)
SIGNAL, LONG_SIGNAL = RNG.uniform(-1, 1, 4), RNG.uniform(-1, 1, 30)
LABELS = ["IIZ", "ZIZ", "IXI", "YII", "XYZ"]
H0 = SparsePauliOp(["IXX", "YIY", "ZZI", "IIY", "IZI", "XII"], [0.9, -0.6, 0.5, 0.7, -0.4, 0.8])
JUMPS = [
    SparsePauliOp(["IIX", "IIY"], [0.4, 0.4j]),
    SparsePauliOp(["XII", "YII", "IIX", "IIY"], [0.3, 0.3j, 0.2j, -0.2]),
    SparsePauliOp(["IYI", "IZI"], [0.5, 0.2]),
]
WIDE_JUMP = SparsePauliOp(["XXI", "IZY"], [1.1, 0.7j])
OWN = qrc.Dissipation(0.1, 0.2, 0.3, "qubit", JUMPS)
FLUX = np.array([[0.3, -1j, 0], [1j, 0, np.exp(0.4j)], [0, np.exp(-0.4j), -0.5]])
WRITTEN = {"encoding": "state", "hold": 1.0, "n_nodes": 2}
MODELS = {
    "paulis": qrc.Reservoir.from_paulis(H0, dissipation=None, **WRITTEN),
    "own jumps": qrc.Reservoir.from_paulis(H0, dissipation=OWN, input_sites=[2], **WRITTEN),
    "flux": qrc.Reservoir.from_hopping(FLUX, dissipation=None, initial_state="ground", **WRITTEN),
    "two sites": qrc.Reservoir.aah(
        3, interaction=0.7, dissipation=None, input_sites=[[1, 3]], initial_state="0+0", **WRITTEN
    ),
    "fermionic": qrc.Reservoir.aah(3, dissipation=qrc.Dissipation(0.2, 0.3, 0.4), **WRITTEN),
    "wide jump": qrc.Reservoir.ising(
        3, field=[0.5, 1, -2], dissipation=qrc.Dissipation(operators=[WIDE_JUMP]), **WRITTEN
    ),
    "scrambled": qrc.Reservoir.aah(3, scramble=qrc.Scramble("gue"), dissipation=None, **WRITTEN),
    "mixed": qrc.Reservoir.ising(3, initial_state=random_density_matrix(8, seed=0), **WRITTEN),
}


def start_of(reservoir):
    state = reservoir.initial_state
    if state == "ground":  # one particle
        vector = np.zeros(8, complex)
        vector[[1, 2, 4]] = np.linalg.eigh(FLUX)[1][:, 0]
        return vector
    return (
        Statevector.from_label(state[::-1])
        if isinstance(state, str)
        else random_density_matrix(8, seed=0)
    )


def by_qutip(reservoir, signal, labels=LABELS, start=None, between=None):
    """With a field as the encoding, this holds only for an input of 0."""
    h, jumps = qrc.qubit_hamiltonian(reservoir), qrc.jump_operators(reservoir)
    n_channels = np.reshape(signal, (len(signal), -1)).shape[1]
    qubits = reservoir.inputs(n_channels).qubits.tolist() if reservoir.encoding == "state" else []
    start, hold, n_nodes = start or start_of(reservoir), reservoir.hold, reservoir.n_nodes
    return written_readings(h, jumps, start, signal, qubits, hold, n_nodes, labels, between)


def run(engine, reservoir, signal=SIGNAL, labels=LABELS):
    return engine.run(reservoir, signal[None], observables=labels).values[0]


@pytest.mark.parametrize("name", MODELS)
def test_state_encoding_agrees_with_qutip(name):
    for signal in (SIGNAL, LONG_SIGNAL):  # the long one is interpolated from a table
        found = run(qrc.ExactEngine(), MODELS[name], signal)
        np.testing.assert_allclose(found, by_qutip(MODELS[name], signal), atol=1e-8)
    assert from_table(qrc.Reservoir, to_table(MODELS[name])) == MODELS[name]


def test_two_channels_chosen_readings_and_a_table_that_does_not_fit(monkeypatch):
    reservoir, signal = replace(MODELS["paulis"], kappa=7.0), RNG.uniform(-1, 1, (5, 2))
    z = by_qutip(reservoir, signal, ["IIZ", "IZI", "ZII"])[[7, 2]]
    for limit in (2**30, 0):
        monkeypatch.setattr(written_state, "_MOST_TABLE_BYTES", limit)
        trace = qrc.ExactEngine().run(reservoir, signal[None], [7, 2], "occupations")
        np.testing.assert_allclose(trace.values[0], (1 - z) / 2, atol=1e-9)


@pytest.mark.parametrize("name", ["own jumps", "flux", "two sites"])
def test_circuits_converge_to_it_at_second_order(name):
    reservoir = MODELS[name]
    expected = by_qutip(reservoir, SIGNAL)
    coarse, fine = (
        run(qrc.EmulatorEngine(qrc.Trotter(dt=dt), None), reservoir) for dt in (0.25, 0.025)
    )
    assert np.abs(fine - expected).max() < min(1e-3, np.abs(coarse - expected).max() / 70)
    on_aer = run(qrc.AerEngine(qrc.Trotter(dt=0.25), None), reservoir, labels=LABELS[:3])
    np.testing.assert_allclose(on_aer, coarse[:, :3], atol=1e-10)


def test_an_input_beyond_the_range_counts_as_its_end():
    with pytest.warns(UserWarning, match="count as −1 or 1"):
        beyond = run(qrc.ExactEngine(), MODELS["paulis"], np.array([3.0, -1.5]))
    np.testing.assert_allclose(beyond, by_qutip(MODELS["paulis"], [1.0, -1.0]), atol=1e-10)
    with pytest.warns(UserWarning, match="count as −1 or 1"):
        qrc.Trotter(dt=None).circuit(MODELS["paulis"], [3.0])


def test_the_published_memory_of_four_spins():
    """The means of gllodra12/Benchmarking_QRC, here from fewer seeds, which scatter by 0.015."""
    from benchmarks.field import PUBLISHED_MEMORY, spin_memory

    found = np.mean([spin_memory(seed) for seed in range(60)], axis=0)
    np.testing.assert_allclose(found, PUBLISHED_MEMORY, atol=0.04)


@pytest.mark.parametrize("strength", [0.4, 1.0])
def test_ancillas_disturb_their_sites_as_a_weak_measurement_does(strength):
    ancillas, labels = qrc.Ancillas(strength, [1, 3]), ["IIZ", "ZII", "ZIZ"]
    reservoir = replace(MODELS["own jumps"], n_nodes=1, ancillas=ancillas)
    weights = np.sqrt([(1 + strength) / 2, (1 - strength) / 2])
    looks = [(Kraus([np.diag(weights), np.diag(weights[::-1])]), [qubit]) for qubit in (0, 2)]
    expected = by_qutip(reservoir, SIGNAL, labels, between=looks)
    assert np.abs(expected - by_qutip(reservoir, SIGNAL, labels)).max() > 0.003
    np.testing.assert_allclose(
        run(qrc.ExactEngine(), reservoir, labels=labels), expected, atol=1e-8
    )
    circuits = qrc.Trotter(dt=0.05)
    found = run(qrc.EmulatorEngine(circuits, None), reservoir, labels=labels)
    np.testing.assert_allclose(found, expected, atol=1e-3)
    trace = qrc.EmulatorEngine(qrc.Trotter(dt=0.2), 4000, 0).run(
        reservoir, SIGNAL[None], None, labels
    )
    assert (np.abs(trace.values[0] - expected) < 4 * trace.stderr[0] + 0.01).all()
    np.testing.assert_allclose(trace.stderr[0, :, 0], 4000**-0.5 / strength, rtol=0.25)


def test_ancillas_on_a_driven_chain_and_on_a_circuit():
    chain = qrc.Reservoir.aah(3, hold=1, n_nodes=1, dissipation=None, initial_state="ground")
    step = qrc.Reservoir.from_circuit(layered_step()[0])
    for plain, circuits in ((chain, qrc.Trotter(4, 0.1)), (step, None)):
        reservoir = replace(plain, ancillas=qrc.Ancillas(0.7, [2, 3]))
        exact = run(qrc.ExactEngine(), reservoir, labels="outcomes")
        found = run(qrc.EmulatorEngine(circuits, None), reservoir, labels="outcomes")
        np.testing.assert_allclose(found, exact, atol=1e-5)
        unread = run(qrc.ExactEngine(), plain, labels="outcomes").reshape(4, 4, 2).sum(axis=2)
        assert np.allclose(unread[0], exact[0]) and np.abs(unread - exact).max() > 0.01


def test_state_encoding_beside_reset_sites():
    reservoir = replace(MODELS["paulis"], n_nodes=1, reset_sites=[3], initial_state="0+1")
    to_one = (Kraus([np.array([[0, 0], [1, 0]]), np.diag([0, 1])]), [2])
    expected = by_qutip(reservoir, SIGNAL, ["XII", "ZII"], between=[to_one])
    for engine, error in (
        (qrc.ExactEngine(), 1e-9),
        (qrc.EmulatorEngine(qrc.Trotter(4, 0.1), None), 1e-4),
    ):
        np.testing.assert_allclose(run(engine, reservoir, labels=["X", "Z"]), expected, atol=error)


def bell():
    circuit = QuantumCircuit(3)
    circuit.initialize([0.6, 0.8j], 2)
    circuit.h(0)
    circuit.cx(0, 1)
    return circuit


CLIFFORD = QuantumCircuit(3)
CLIFFORD.h(1)
CLIFFORD.cy(1, 2)
STATES = {
    "letters": ("r-1", Statevector.from_label("1-r")),
    "vector": (random_statevector(8, seed=3),) * 2,
    "circuit": (bell(), Statevector(bell())),
    "stabiliser": (StabilizerState(CLIFFORD), Statevector(CLIFFORD)),
    "pure matrix": (DensityMatrix.from_label("l+0"),) * 2,
}


@pytest.mark.parametrize("name", STATES)
def test_any_initial_state_on_a_chain(name, tmp_path):
    given, state = STATES[name]
    still = np.zeros(2)
    for chain in (qrc.Reservoir.from_hopping(FLUX), qrc.Reservoir.aah(3, interaction=1.0)):
        reservoir = replace(chain, hold=0.5, n_nodes=1, initial_state=given)
        expected = by_qutip(reservoir, still, start=state)
        np.testing.assert_allclose(run(qrc.ExactEngine(), reservoir, still), expected, atol=1e-8)
        closed = replace(reservoir, dissipation=None)
        expected = by_qutip(closed, still, start=state)
        np.testing.assert_allclose(run(qrc.ExactEngine(), closed, still), expected, atol=1e-9)
        found = run(qrc.EmulatorEngine(qrc.Trotter(dt=0.01), None), closed, still)
        np.testing.assert_allclose(found, expected, atol=2e-4)
    experiment = qrc.Experiment(reservoir=replace(closed, dissipation=OWN))
    experiment.save(tmp_path / "e.toml")
    assert qrc.Experiment.load(tmp_path / "e.toml") == experiment


def test_a_basis_state_is_its_bits():
    state = qrc.Reservoir.aah(3, initial_state=Statevector.from_label("001")).initial_state
    assert state == "100"


def test_own_jumps_alone_under_a_driving_field():
    """A spin under only its own decay, at the rate 0.64, and a drive that cannot change that."""
    decay = qrc.Dissipation(operators=[SparsePauliOp(["IX", "IY"], [0.4, 0.4j])])
    assert (decay.dephasing, decay.damping) == (0, 0)
    reservoir = qrc.Reservoir.from_paulis(
        SparsePauliOp("ZZ"), dissipation=decay, initial_state="11"
    )
    for engine in (qrc.ExactEngine(), qrc.EmulatorEngine(shots=None)):
        trace = engine.run(reservoir, SIGNAL[None], observables="occupations")
        np.testing.assert_allclose(trace.values[0, :, 0], np.exp(-0.64 * trace.times), atol=1e-9)
        np.testing.assert_allclose(trace.values[0, :, 1], 1, atol=1e-9)


def test_what_cannot_be_had_is_refused_with_its_cause():
    ising, exact = qrc.Reservoir.ising, qrc.ExactEngine()
    watched = ising(3, n_nodes=1, ancillas=qrc.Ancillas())
    for message, call in {
        "leave out the drives": lambda: qrc.Reservoir.from_paulis(H0, H0, encoding="state"),
        "field lists 2": lambda: ising(3, field=[1, 2]),
        "act on 3 qubits, for 4": lambda: ising(4, dissipation=OWN),
        "jump operator 1 must be": lambda: qrc.Dissipation(operators=[7]),
        "3 qubits, for 4": lambda: ising(4, initial_state=bell()),
        "add up to 1": lambda: ising(2, initial_state=[1, 1, 0, 0]),
        "ancillas are read once": lambda: ising(3, ancillas=qrc.Ancillas()),
        "takes no ancillas": lambda: replace(watched, reset_sites=[1]),
        "never restarts": lambda: replace(watched, rewind=5),
        "X or Y": lambda: run(exact, watched),
        "more than two sites.*ExactEngine": lambda: run(qrc.AerEngine(), MODELS["wide jump"]),
        "compressed circuits cannot": lambda: run(qrc.AerEngine(qrc.Compressed()), MODELS["flux"]),
        "cannot carry the encoding": lambda: run(qrc.DynamicsEngine(), MODELS["flux"]),
        "cannot be folded": lambda: run(
            qrc.AerEngine(device=qrc.Device.load(), mitigation="zne"), MODELS["flux"]
        ),
    }.items():
        with pytest.raises(qrc.InputError, match=message):
            call()

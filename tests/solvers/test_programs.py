"""Seeded random programs on the emulator, Aer and a sampler, against Qiskit's DensityMatrix."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import XXPlusYYGate, get_standard_gate_name_mapping
from qiskit.quantum_info import DensityMatrix, Kraus, Operator
from qiskit_aer.primitives import SamplerV2
from scipy.stats import chisquare, unitary_group

import qrc_hw as qrc
from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.operations import (
    Angle,
    Gate,
    GeneralGate,
    Kind,
    Read,
    Relaxation,
    Reset,
    Rotation,
    StandardGate,
    Unitary,
)
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.calibration import Qubit
from qrc_hw.execution.ibm.circuits import sampler_pubs
from qrc_hw.execution.jobs import Job, Pub
from qrc_hw.execution.plan import Plan
from qrc_hw.model.traits import Trait
from qrc_hw.solvers.table import solver_of_program
from tests import oracle
from tests.devices.lines import line

N_QUBITS, N_BLOCKS, N_INPUTS = 4, 3, 2
STANDARD = get_standard_gate_name_mapping()
SMALL = {name for name, gate in STANDARD.items() if gate.num_qubits in (1, 2)}
NAMES = ["h", "ry", "p", "r", "u", "cx", "swap", "ecr", "crx", "rzx", "rzz", "cu", "xx_plus_yy"]
MIXERS = unitary_group.rvs(4, 2, random_state=0)
EMULATOR, AER = qrc.EmulatorEngine(), qrc.AerEngine()


class RandomProgram:
    """A program, its slots, and for each operation what Qiskit makes of it in each block.

    Args:
        extras: the reads, resets and channels that are scattered among the block's gates.
        neighbours: whether gates on two qubits take only neighbours.
    """

    def __init__(self, seed, extras=(), has_opening=False, neighbours=False):
        self.rng, self.neighbours = np.random.default_rng(seed), neighbours
        self.slots = self.rng.normal(size=(N_BLOCKS, N_INPUTS))
        makers = [self.standard] * 5 + [self.rotation, self.constant, self.general] * 2
        block = [makers[index]() for index in self.rng.permutation(len(makers))]
        places = np.sort(self.rng.integers(3, len(block) - 1, len(extras)))
        for place, extra in reversed(list(zip(places, extras, strict=True))):
            block.insert(place, (extra, None))
        reads = any(isinstance(extra, Read) for extra in extras)
        opening = [self.constant() for _ in range(3 * has_opening)]
        self.parts = opening, block, [] if reads else [self.standard(), self.general()]

    @property
    def circuits(self):
        opening, block, closing = (tuple(each for each, _ in part) for part in self.parts)
        program = Program(N_QUBITS, (0, 3), block, self.slots.shape[1], opening, closing)
        return Circuits(program, self.slots[None], np.arange(1, N_BLOCKS + 1))

    def qubits(self, count):
        if self.neighbours and count == 2:
            return tuple((self.rng.integers(N_QUBITS - 1) + self.rng.permutation(2)).tolist())
        return tuple(self.rng.permutation(N_QUBITS)[:count].tolist())

    def angle(self):
        """An angle, and its value in each block."""
        offset, gain, slot = *self.rng.normal(size=2).tolist(), int(self.rng.integers(N_INPUTS))
        return Angle(offset, gain, slot), offset + gain * self.slots[:, slot]

    def standard(self):
        gate = STANDARD[name := str(self.rng.choice(NAMES))]
        angles = [self.angle() for _ in gate.params]
        each = [gate.base_class(*(v[block] for _, v in angles)) for block in range(N_BLOCKS)]
        return StandardGate(self.qubits(gate.num_qubits), name, tuple(a for a, _ in angles)), each

    def rotation(self):
        kind, (angle, values) = Kind(self.rng.integers(3)), self.angle()
        matrix = {
            Kind.PHASE: lambda value: np.diag([1, np.exp(-1j * value)]),
            Kind.HOP: XXPlusYYGate,
            Kind.PAIR: lambda value: np.diag([1, 1, 1, np.exp(-1j * value)]),
        }[kind]
        return Rotation(self.qubits(1 + (kind > 0)), kind, angle), list(map(matrix, values))

    def constant(self):
        matrix = unitary_group.rvs(4, random_state=self.rng)
        return Unitary.on(self.qubits(2), matrix), [matrix] * N_BLOCKS

    def general(self):
        qubits, first_slot = self.qubits(self.rng.integers(1, 3)), self.slots.shape[1]
        matrices = unitary_group.rvs(2 ** len(qubits), N_BLOCKS, random_state=self.rng)
        self.slots = np.hstack([self.slots, list(map(GeneralGate.slots_for, matrices))])
        return GeneralGate(qubits, first_slot), matrices

    def through(self, part, states, block):
        """The states after a part. Each read splits them, with its bit as the highest so far."""
        for operation, matrices in self.parts[part]:
            if isinstance(operation, Read):
                for q in operation.qubits:
                    states = [s.evolve(np.diag(p), [q]) for p in np.eye(2) for s in states]
            elif isinstance(operation, Reset):
                states = [state.reset(list(operation.qubits)) for state in states]
                for q in operation.ones:
                    states = [state.evolve(STANDARD["x"], [q]) for state in states]
            elif isinstance(operation, Relaxation):  # T1 alone
                lost = 1 - np.exp(-operation.duration / operation.t1)
                decay = Kraus([np.diag([1, (1 - lost) ** 0.5]), np.diag([lost**0.5], 1)])
                states = [state.evolve(decay, [operation.qubit]) for state in states]
            else:
                gate = Operator(matrices[block])
                states = [state.evolve(gate, list(operation.qubits)) for state in states]
        return states

    def start(self):
        return self.through(0, [DensityMatrix.from_label("1001")], 0)

    def probabilities(self):
        """Of each outcome after each block."""
        states, rows = self.start(), []
        for block in range(N_BLOCKS):
            states = self.through(1, states, block)
            if len(states) == 1:
                rows.append(self.through(2, states, block)[0].probabilities())
            else:
                rows.append([state.trace().real for state in states])
                states = [DensityMatrix(sum(state.data for state in states))]
        return np.array(rows)

    def record_probabilities(self):
        """Of the first two readings together, with the first as the lowest digit."""
        states = self.through(1, self.through(1, self.start(), 0), 1)
        return np.array([state.trace().real for state in states])


def renewing(seed, **settings):
    """A program whose block ends by reading two qubits and putting them back."""
    case = RandomProgram(seed, [Read(())], **settings)
    block = [pair for pair in case.parts[1] if not isinstance(pair[0], Read)]
    case.parts = [], [*block, (Read((3, 1)), None), (Reset((3, 1), (3,)), None)], []
    return case


DECAY = Relaxation(1, 0.4, 1.0, 2.0)
CASES = {
    "gates": lambda seed, **more: RandomProgram(seed, has_opening=True, **more),
    "reset alone": lambda seed, **more: RandomProgram(seed, [Reset((2, 0), (2,)), DECAY], **more),
    "renewal": renewing,
    "read alone": lambda seed, **more: RandomProgram(seed, [Read((2, 0))], True, **more),
    "read twice": lambda seed, **more: RandomProgram(
        seed, [Read((1,)), Reset((3,)), DECAY, Read((1,))], **more
    ),
}
READING = ["renewal", "read alone", "read twice"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CASES)
def test_the_emulator_and_aer_give_qiskits_probabilities(name, seed):
    case = CASES[name](seed)
    expected = case.probabilities()
    for engine in (EMULATOR, AER):
        np.testing.assert_allclose(engine.execute(case.circuits)[0], expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", sorted(SMALL - {"measure", "reset", "delay"}))
def test_each_of_qiskits_standard_gates(name):
    case, gate = RandomProgram(0), STANDARD[name]
    angles = [case.angle() for _ in gate.params]
    each = [gate.base_class(*(v[block] for _, v in angles)) for block in range(N_BLOCKS)]
    own = StandardGate((3, 0)[: gate.num_qubits], name, tuple(angle for angle, _ in angles))
    turns = [(Unitary.on(on, m), [m] * 3) for on, m in zip([(0, 3), (3, 0)], MIXERS, strict=True)]
    case.parts = [], [turns[0], (own, each), turns[1]], []
    expected = case.probabilities()
    for engine in (EMULATOR, AER):
        np.testing.assert_allclose(engine.execute(case.circuits)[0], expected, rtol=0, atol=1e-10)


def test_the_table_gives_a_program_the_smallest_state_that_holds_it():
    def state(program):
        return solver_of_program("emulator", program, set(), 1000).state

    hop = Program(N_QUBITS, (0,), (Rotation.at(Kind.HOP, 0, 0.3),), 1)
    assert state(hop) == "the orbitals"
    assert state(hop.part([replace(hop.block[0], qubits=(0, 2))])) == "a state vector"
    assert "blocks" in state(hop.part(hop.block + hop.renewal((0,))))
    for others in ([Reset((0,))], [Read((0,))], [Read((0,)), Reset((0,))]):
        assert state(hop.part([*hop.block, *others])) == "the whole density matrix"


def assert_drawn_from(outcomes, expected):
    counts = np.bincount(outcomes, None, len(expected))
    assert chisquare(counts, counts.sum() * expected / expected.sum()).pvalue > 1e-3


@pytest.mark.parametrize("name", READING)
@pytest.mark.parametrize(("engine", "shots"), [(EMULATOR, 20_000), (AER, 1500)], ids=["own", "aer"])
def test_whole_shots_have_qiskits_distribution(engine, shots, name):
    case = CASES[name](0)
    solver = engine._solver(case.circuits.program, {Trait.MANY_SITES})
    first, second, _ = solver.record(case.circuits, None, shots, np.random.default_rng(0))
    assert_drawn_from(first + 4 * second, case.record_probabilities())


@pytest.mark.parametrize("name", CASES)
def test_the_emulator_has_aers_device_noise(name):
    qubits = [Qubit(t1, 1.2 * t1, 0.01, 30) for t1 in (4, 9, 3, 6)]
    circuits, chain = (
        CASES[name](0, neighbours=True).circuits,
        replace(line(4, 0.03), qubits=qubits),
    )
    noisy = EMULATOR.execute(circuits, chain)
    np.testing.assert_allclose(noisy, AER.execute(circuits, chain), rtol=0, atol=1e-10)
    assert np.abs(noisy - EMULATOR.execute(circuits)).max() > 1e-3


def test_a_chain_refuses_a_gate_between_qubits_that_it_does_not_couple():
    program = Program(N_QUBITS, (), (StandardGate((0, 2), "cz"),), 1)
    with pytest.raises(qrc.InputError, match="joins the sites 1 and 3"):
        EMULATOR.execute(Circuits(program, np.zeros((1, 1, 1)), np.array([1])), line(N_QUBITS))


def test_a_basis_is_turned_for_a_reading_in_mid_step_and_turned_back():
    turn = StandardGate((0,), "ry", (Angle(0.0, 1.0, 0),))
    program = Program(2, (), (turn, Read((0,)), Read((0,))), 1).measured_in("XZ")
    found = EMULATOR.execute(Circuits(program, np.full((1, 1, 1), 0.4), np.array([1])))[0, 0]
    plus = (1 + np.sin(0.4)) / 2  # either eigenstate of X then gives a fair bit in Z
    np.testing.assert_allclose(found, np.tile([plus, 1 - plus], 2) / 2, rtol=0, atol=1e-12)


@dataclass(frozen=True)
class Twist(Gate):
    """A gate that the package does not have."""

    slot: int

    def append_to(self, circuit, slots):
        circuit.ry(slots[self.slot], self.qubits[0])
        circuit.cx(*self.qubits)
        circuit.rx(0.9, self.qubits[1])


class Written(Compiler):
    """Writes each input value into the first qubit's state, and may read in mid-step."""

    one_pass, refuses, absorbs = True, frozenset(), qrc.Trotter.absorbs

    @classmethod
    def kinds(cls):
        return {}  # no file can name it

    def program(self, reservoir, n_channels=1, track=0):
        block = [Reset((0,)), Twist((0, 1), 0), StandardGate((2, 1), "crx", (Angle(0, 2, 1),))]
        if reservoir.reset_sites:
            block.insert(2, Read(reservoir.read_qubits))
        return Program(3, reservoir.occupied, tuple(block), 2)

    def slots(self, reservoir, feed, seeds):
        values = feed.signals[:, : feed.read_at[-1] + 1]
        return np.dstack([2 * np.arcsin(np.sqrt((1 + values) / 2)), values**2])

    def n_blocks(self, reservoir, reading):
        return int(reading) + 1


def written_occupations(signal, reads):
    state, rows = DensityMatrix.from_label("101"), []
    for value in signal:
        twist, turn = QuantumCircuit(3), QuantumCircuit(3)
        twist.ry(2 * np.arcsin(np.sqrt((1 + value) / 2)), 0)
        twist.cx(0, 1)
        twist.rx(0.9, 1)
        turn.crx(2 * value**2, 2, 1)
        state = state.reset([0]).evolve(twist)
        if reads:
            rows.append([state.probabilities([1])[1]])
            state = state.evolve(Kraus([np.diag([1, 0]), np.diag([0, 1])]), [1]).evolve(turn)
        else:
            state = state.evolve(turn)
            rows.append([state.probabilities([qubit])[1] for qubit in range(3)])
    return np.array(rows)


@pytest.mark.parametrize("reads", [False, True])
def test_a_new_gate_and_compiler_run_on_every_engine_of_circuits(reads):
    sites = [2] if reads else None
    reservoir = qrc.Reservoir.aah(3, n_nodes=1, dissipation=None, reset_sites=sites)
    signals = oracle.signals(2, 3)
    expected = np.array([written_occupations(signal, reads) for signal in signals])
    for kind in (qrc.EmulatorEngine, qrc.AerEngine):
        found = kind(Written(), None).run(reservoir, signals, observables="occupations")
        np.testing.assert_allclose(found.values, expected, rtol=0, atol=1e-10)
    for engine in (
        qrc.EmulatorEngine(Written(), 2000, 0),
        qrc.EmulatorEngine(
            Written(), 2000, 0, replace(line(3, 0), qubits=[Qubit(read_up=0.002)] * 3), "readout"
        ),
        qrc.SamplerEngine(SamplerV2(seed=0), None, Written(), 2000, 0),
    ):
        trace = engine.run(reservoir, signals, observables="occupations")
        assert (np.abs(trace.values - expected) < 4 * trace.stderr + 0.003).all()
        assert trace.stderr.max() < 0.013


@pytest.mark.parametrize("name", CASES)
def test_a_devices_circuit_does_what_the_program_does(name):
    """On ideal qubits, with two tiles side by side."""
    case = CASES[name](1, neighbours=True)
    opening, block, closing = case.parts
    case.parts = opening, [pair for pair in block if pair[0] is not DECAY], closing
    program, slots = case.circuits.program, case.slots[:2]

    class Given(Written):
        def program(self, reservoir, n_channels=1, track=0):
            return program

    reservoir = qrc.Reservoir.aah(N_QUBITS, n_nodes=1, dissipation=None)
    tiles = (0, 1, 2, 3), (7, 6, 5, 4)
    plan = Plan(reservoir, Given(), 1000, device=line(8), tiles=tiles)
    pub = Pub(np.zeros((1, 2, 16)), np.ones((1, 2)), np.tile(slots, (1, 1, 2, 1, 1)), "")
    (circuit, values), _ = sampler_pubs(plan, Job(tiles, 1, 0.0, [pub]), None, False)
    (result,) = SamplerV2(seed=0).run([(circuit, values[0])], shots=500).result()
    outcomes = np.concatenate([result.data[f"tile{tile}"].array[:, 0] for tile in range(2)])
    expected = case.record_probabilities() if name in READING else case.probabilities()[1]
    assert_drawn_from(outcomes, expected)

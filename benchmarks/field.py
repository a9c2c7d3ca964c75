"""The field's reservoirs beside their peers and a published table: `python -m benchmarks.field`."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import expm

import qrc_hw as qrc
from benchmarks.timing import wall_seconds
from qrc_hw.cli.output import print_table

# By delay from 1, the means of the repository gllodra12/Benchmarking_QRC over its 1,000 seeds.
PUBLISHED_MEMORY = (0.866, 0.650, 0.446, 0.297, 0.196, 0.134, 0.095, 0.070)
N_STEPS, N_NODES = 5000, 10


def spin_memory(seed: int) -> list[float]:
    """The squared correlation with each past input, for four spins with random hopping."""
    rng, pairs = np.random.default_rng(seed), list(combinations(range(4), 2))
    sites = [SparsePauliOp.from_sparse_list([("", [], 0.5), ("Z", [j], -0.5)], 4) for j in range(4)]
    hops = [SparsePauliOp.from_sparse_list([("XX", p, 0.5), ("YY", p, 0.5)], 4) for p in pairs]
    features = sites + hops
    h0 = SparsePauliOp.sum([float(rng.uniform()) * term for term in features])
    spins = qrc.Reservoir.from_paulis(h0, encoding="state", hold=10, n_nodes=1, dissipation=None)
    inputs = rng.uniform(-1, 1, 2500)
    readings = qrc.ExactEngine().run(spins, [inputs], range(1000, 2500), features).values[0]
    readings = np.column_stack([readings, np.ones(len(readings))])
    targets = np.column_stack([inputs[1000 - delay : -delay] for delay in range(1, 9)])
    recalled = readings[1200:] @ np.linalg.lstsq(readings[:1200], targets[:1200])[0]
    return [np.corrcoef(a, b)[0, 1] ** 2 for a, b in zip(recalled.T, targets[1200:].T, strict=True)]


def numpy_loop(reservoir: qrc.Reservoir, signal: np.ndarray) -> np.ndarray:
    """Each ⟨n_j⟩ at each node, as such a reservoir is usually simulated."""
    n, rows = reservoir.n_sites, []
    node = expm(-1j * reservoir.hold / N_NODES * qrc.qubit_hamiltonian(reservoir).to_matrix())
    back, bits = node.conj().T, np.arange(2**n)[:, None] >> np.arange(n) & 1
    rho = np.diag(1.0 * (bits == np.array(list(reservoir.initial_state), int)).all(axis=1))
    for value in signal:
        written = np.sqrt([(1 - value) / 2, (1 + value) / 2])
        rho = np.kron(rho[0::2, 0::2] + rho[1::2, 1::2], np.outer(written, written))
        for _ in range(N_NODES):
            rho = node @ rho @ back
            rows.append(rho.diagonal().real @ bits)
    return np.array(rows)


def state_encoding_against_numpy(n_qubits: int) -> list[str]:
    """Our time is for the whole signal, with the set-up. The loop runs a part of it."""
    reservoir = qrc.Reservoir.ising(
        n_qubits, graph="complete", encoding="state", hold=4.0, n_nodes=N_NODES
    )
    signal, part = np.random.default_rng(n_qubits).uniform(-1, 1, N_STEPS), 2 ** (16 - n_qubits)
    run = partial(qrc.ExactEngine().run, reservoir, observables="occupations")
    error = np.abs(run([signal[:50]]).values[0] - numpy_loop(reservoir, signal[:50])).max()
    ours = wall_seconds(lambda: run([signal])) / N_STEPS
    peer = wall_seconds(lambda: numpy_loop(reservoir, signal[:part])) / part
    return _row(f"state encoding, {n_qubits} qubits / NumPy", ours, peer, error)


def users_circuit(kind: str) -> qrc.Reservoir:
    """Two layers of rotations and CX on eight qubits, two of which may be reset, or read too."""
    rng, s = np.random.default_rng(0), Parameter("s")
    step = QuantumCircuit(8, 2 if kind == "measuring" else 0)
    if kind == "resetting":
        step.reset([0, 7])
    for _ in range(2):
        for qubit in range(8):
            step.ry(rng.uniform(0.5, 1.5) * s + rng.uniform(0, 3), qubit)
            step.rz(rng.uniform(0, 3), qubit)
        for qubit in [*range(0, 7, 2), *range(1, 7, 2)]:
            step.cx(qubit, qubit + 1)
    if kind == "measuring":
        step.measure([0, 7], [0, 1])
        step.reset([0, 7])
    return qrc.Reservoir.from_circuit(step, rewind=None)


def circuit_against_aer(kind: str, n_signals: int, shots: int | None) -> list[str]:
    """On Kingston's best chain with realistic noise. Neither side's set-up for the tile counts."""
    reservoir, device = users_circuit(kind), qrc.Device.load().realistic()
    signals, seconds, means = np.random.default_rng(1).uniform(-1, 1, (n_signals, 100)), [], []
    for engine, fed in ((qrc.EmulatorEngine, signals), (qrc.AerEngine, signals[:2, :24])):
        means.append(engine(None, None, 0, device, "none", 1).run(reservoir, fed[:1, :2]).values)
        work = partial(engine(None, shots, 0, device, "none", 1).run, reservoir, fed)
        seconds.append(wall_seconds(work) / fed.size)
    name = f"a {kind} circuit, {n_signals} signal(s), {shots or 'no'} shots / Aer"
    return _row(name, *seconds, np.abs(means[0] - means[1]).max())


def three_ways_to_read() -> list[list[str]]:
    """NARMA-2 on three spins with a written state, within a minute of a rehearsed Kingston."""
    spins = qrc.Reservoir.ising(3, 2.0, encoding="state", hold=1.2, n_nodes=1, seed=3)
    changes = {"data.source": "narma2", "data.length": 300, "task.holds": [1], "task.gains": [1]}
    start = qrc.Experiment.preset("streaming", "forecast").changed(changes)
    ways = {"restarting": {"rewind": None}, "rewinding": {}}
    ways |= {f"online, g = {g}": {"ancillas": qrc.Ancillas(g)} for g in (0.3, 0.7, 1.0)}
    rows = []
    for way, settings in ways.items():
        try:
            experiment = qrc.within_budget(
                start.changed({"reservoir": replace(spins, **settings)}), 60
            )
        except qrc.InputError as refusal:
            rows.append([way, str(refusal).partition(". ")[0], "", "", ""])
            continue
        result = qrc.run(experiment)
        errors = [f"{result.nmse(name):.2g}" for name in ("reservoir", "linear", "echo_state")]
        rows.append([f"{way} {result.cost.get('rewind', '')}", f"{experiment.shots:,}", *errors])
    return rows


def coupled_and_not() -> list[list[str]]:
    """Total capacities: exact, uncoupled, and on Kingston with 10,000 shots."""
    spins = qrc.Reservoir.ising(4, 2.0, encoding="state", hold=2.0, n_nodes=2, seed=3)
    reservoirs = {"streaming": qrc.PRESETS["streaming"].reservoir, "four written spins": spins}
    rows = []
    for name, reservoir in reservoirs.items():
        scores = qrc.capacity_study(reservoir, "pairs", device="fake_kingston").scores()
        keys = (
            "exact_capacity",
            "uncoupled_capacity",
            "capacity_10000_shots",
            "resolvable_10000_shots",
        )
        rows.append([name, *(f"{scores[key]:.1f}" for key in keys)])
    return rows


def _row(name: str, ours: float, peer: float, error: float) -> list[str]:
    return [name, f"{ours * 1e3:.3g}", f"{peer * 1e3:.3g}", f"{peer / ours:,.0f}", f"{error:.0e}"]


if __name__ == "__main__":
    rows = [state_encoding_against_numpy(n) for n in (5, 8)]
    rows += [circuit_against_aer("unitary", n, 4096) for n in (1, 16)]
    rows += [circuit_against_aer("resetting", 16, 4096)]
    rows += [circuit_against_aer("measuring", 16, shots) for shots in (None, 4096)]
    print_table(["ms for an input value", "ours", "peer", "ratio", "difference"], rows)
    print_table(["read by", "shots", "NMSE", "linear", "echo state"], three_ways_to_read())
    print_table(["capacity", "exact", "uncoupled", "device", "resolvable"], coupled_and_not())
    memory = np.mean([spin_memory(seed) for seed in range(1000)], axis=0)
    found = {"published": PUBLISHED_MEMORY, "ours": memory}
    print_table(
        ["delay", *map(str, range(1, 9))],
        [[name, *(f"{each:.3f}" for each in row)] for name, row in found.items()],
    )

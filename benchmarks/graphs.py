"""Reservoirs on a device's own graph: `python -m benchmarks.graphs PART [FOLDER]`.

The parts are gates, libraries, shots and reach, and kicked, whose FOLDER holds the files of Kim et
al., "Evidence for the utility of quantum computing before fault tolerance".
"""

import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pauli_prop
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator

import qrc_hw as qrc
from benchmarks.timing import cpu_seconds
from qrc_hw.circuits.graphs import Shape, in_layers
from qrc_hw.circuits.to_qiskit import full_circuit
from qrc_hw.cli.output import print_table
from qrc_hw.devices.aer_noise import gate_noise, idling_block
from qrc_hw.devices.noise import as_run_on
from qrc_hw.learning.statistics import rms
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Moments, Pairs
from qrc_hw.solvers.gates.propagation import TOLERANCE, Propagation
from qrc_hw.solvers.gates.shot_trees import ShotTrees
from tests import oracle
from tests.solvers.test_wide_circuits import COARSE, KINGSTON, kicked_ising, patch

MIAMI, KYIV = qrc.Device.load("fake_miami"), qrc.Device.load("fake_kyiv")
KYIV_BONDS = Shape.of(127, [(c.first, c.second) for c in KYIV.couplers]).pairs
KEYS = np.zeros((1, 1), np.uint64)


def gates():
    rows = []
    for device, n_sites in (KINGSTON, 20), (KINGSTON, 50), (KINGSTON, 100), (MIAMI, 49):
        reservoir, start = patch(n_sites, device), time.time()
        plan = qrc.EmulatorEngine(COARSE, device=device).plan(reservoir)
        own, seconds = plan.program(1).gates_per_block, f"{time.time() - start:.1f}"
        line = replace(COARSE, on_a_line=True).program(reservoir).gates_per_block
        n_bonds = len(device.patch(n_sites))
        rows.append([device.name, n_sites, n_bonds, own, line, len(plan.tiles), seconds])
    print_table(["device", "sites", "bonds", "CZ a step", "on a line", "tiles", "seconds"], rows)


def on_its_best_tile(reservoir, n_steps, device=KINGSTON):
    plan = qrc.EmulatorEngine(COARSE, seed=0, device=device.realistic(), tiles=1).plan(reservoir)
    feed = Feed(oracle.signals(1, n_steps)[..., None], np.array([n_steps - 1]))
    circuits, (chain,) = plan.compile(feed, plan.seeds(feed, 0)), plan.chains
    return replace(circuits, program=as_run_on(circuits.program, chain)), chain


def libraries():
    """monoprop has no noise. pauli-prop has Pauli noise, and at best gives Aer's twirled result."""
    rows = []
    for device, n_sites in (KINGSTON, 7), (KINGSTON, 10), (MIAMI, 9):
        circuits, chain = on_its_best_tile(patch(n_sites, device), 7, device)
        moments, aer = Moments(n_sites, Pairs(*np.triu_indices(n_sites, 1))), qrc.AerEngine()
        expected, *others = (
            moments.from_probabilities(aer.execute(circuits, own))
            for own in (chain, None, chain.with_twirls())
        )
        strings = [*np.arange(n_sites)[:, None], *np.transpose(moments.pairs)]
        as_bits = np.multiply.outer([0.5, -0.5], np.ones((1, 1, n_sites)))
        others.append(Propagation().means(circuits, chain, strings, as_bits, TOLERANCE / 2)[0])
        others.append(moments.evaluate(ShotTrees().shots(circuits, chain, 10**6, KEYS)).mean(2))
        rows.append([device.name, n_sites, *(f"{abs(x - expected).max():.4f}" for x in others)])
    print_table(["device", "sites", "no noise", "Pauli noise", "propagation", "10⁶ shots"], rows)


def shots():
    chain_of = partial(qrc.Reservoir.aah, interaction=1, hold=0.7, n_nodes=1, dissipation=None)
    rows, n_shots = [], 32
    for name, reservoir in ("chain, V = 1", chain_of(16)), ("Ising patch", patch(16)):
        circuits, chain = on_its_best_tile(reservoir, 7)
        ours = cpu_seconds(partial(ShotTrees().shots, circuits, chain, n_shots, KEYS))
        native = full_circuit(circuits, partial(idling_block, chain=chain))
        native.measure_all()
        peers = []
        # Its matrix product states are over ten times slower still.
        for branches in (False, True):
            options = {"precision": "single", "shot_branching_enable": branches}
            aer = AerSimulator(method="statevector", noise_model=gate_noise(chain), **options)
            start = time.process_time()
            assert aer.run(native, shots=n_shots, max_parallel_threads=1).result().success
            peers.append(f"{(time.process_time() - start) / ours:,.0f}")
        rows.append([name, f"{1000 * ours / n_shots:.2g}", *peers])
    print_table(["16 qubits", "ms a shot", "Aer over that", "with branching"], rows)
    for name, reservoir in ("chain", chain_of(24)), ("square", patch(24, MIAMI)):
        circuits, chain = on_its_best_tile(reservoir, 7, MIAMI)
        seconds = cpu_seconds(partial(ShotTrees().shots, circuits, chain, 8, KEYS), 1)
        print(f"24 qubits, {name}: {seconds / 8:.2g} s a shot")


def reach():
    """After how many input values the middle site's ⟨Z⟩ no longer converges to 0.01."""
    rows = []
    for device, hold in (KINGSTON, 0.25), (KINGSTON, 0.7), (MIAMI, 0.25), (MIAMI, 0.7):
        reservoir, row = patch(100, device, hold=hold), [device.name, hold]
        for noisy in (None, device.realistic()):
            engine = qrc.EmulatorEngine(COARSE, None, 0, noisy, "readout", noisy and 1)
            try:
                engine.run(reservoir, oracle.signals(1, 40), [-1], ["I" * 99 + "Z"])
                row.append("over 40")
            except qrc.InputError as refusal:
                row.append(str(refusal).split("up to ")[1].split(";")[0])
        print(row, file=sys.stderr)
        rows.append(row)
    print_table(["100 sites of", "hold", "ideal gates", "realistic noise"], rows)


def by_pauli_prop(angle, mean_z):
    circuit = QuantumCircuit(127)
    for _ in range(5):
        circuit.rx(angle, range(127))
        for layer in in_layers(KYIV_BONDS):
            for bond in layer:
                circuit.rzz(-np.pi / 2, *bond)
    found, _ = pauli_prop.propagate_through_circuit(mean_z, circuit, 2 * 10**6, 1e-8, "h")
    return found.coeffs[~found.paulis.x.any(axis=1)].real.sum()


def repaired(device):
    """The snapshot is later than their run. Its dead qubit and couplers get typical values."""
    error, ns = np.median([(c.error, c.ns) for c in device.links.values()], axis=0)
    couplers = [c if c.usable else replace(c, error=error, ns=ns) for c in device.couplers]
    typical = sorted(device.qubits, key=lambda qubit: qubit.read_error)[len(device.qubits) // 2]
    qubits = [qubit if qubit.usable else typical for qubit in device.qubits]
    return replace(device, qubits=qubits, couplers=couplers)


def kicked(folder):
    def table(name):
        return np.loadtxt(Path(folder) / f"{name}.txt", delimiter=",")

    of_sites, of_string = table("fig3a_experiment_unmit"), table("fig3b_experiment_unmit")
    order = of_sites[:, 0].argsort()
    angles, reservoir = of_sites[order, 0], kicked_ising(KYIV_BONDS)
    measured = of_sites[order, 1::3].mean(axis=1), of_string[of_string[:, 0].argsort(), 1]
    mean_z = SparsePauliOp.from_sparse_list([("Z", [q], 1 / 127) for q in range(127)], 127)
    string = (Path(folder) / "fig3b_pauli.txt").read_text().strip()[::-1]
    signals, ideal = np.outer(angles, np.ones(5)), qrc.EmulatorEngine(shots=None)
    ideal.run(reservoir, signals[:1, :1], [-1], [string])  # which compiles the kernels

    for name, observable, theirs in zip(
        ("fig3a", "fig3b"), (mean_z, string), measured, strict=True
    ):
        exact, start = np.interp(angles, *table(f"{name}_exact").T), time.process_time()
        trace = ideal.run(reservoir, signals, [-1], [observable])
        seconds, errors = time.process_time() - start, np.abs(trace.values.ravel() - exact)
        print(f"{name}: {seconds:.2g} s, error {errors.max():.2g}, stated {trace.stderr.max():.2g}")
        print("largest excess over the stated error:", (errors - trace.stderr.ravel()).max())
        columns = [angles, exact, theirs]
        for device in repaired(KYIV), repaired(KYIV).realistic():
            engine = qrc.EmulatorEngine(
                None, None, 0, device, "readout", [range(127)], twirling=True
            )
            columns.append(engine.run(reservoir, signals, [-1], [observable]).values.ravel())
        rows = [[f"{value:.3f}" for value in row] for row in np.transpose(columns)]
        print_table(["angle", "exact", "measured", "calibrated", "realistic"], rows)
        print(
            "rms from measured:", [round(rms(each - theirs), 3) for each in columns[1:]], flush=True
        )

    exact = np.interp(angles, *table("fig3a_exact").T)
    start = time.process_time()
    error = np.abs([by_pauli_prop(angle, mean_z) for angle in angles] - exact).max()
    print(f"pauli-prop: {time.process_time() - start:.3g} s, largest error {error:.2g}")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (gates, libraries, shots, reach, kicked)}
    parts[sys.argv[1]](*sys.argv[2:])

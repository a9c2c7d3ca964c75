"""A reading's circuit on one tile, in native gates with Aer's own noise and measurements."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
from qiskit_aer import AerSimulator
from qiskit_aer.noise import ReadoutError

import qrc_hw as qrc
from qrc_hw.circuits.to_qiskit import circuit_parts
from qrc_hw.devices.aer_noise import gate_noise, idling_block
from qrc_hw.devices.noise import with_stray_phases


def noisy_circuits(engine, reservoir, signals):
    """For the last reading of each signal on the engine's first tile; also their noise model."""
    plan = engine.plan(reservoir)
    chain, circuits = plan.chains[0], []
    for signal in signals:
        one = plan.circuits.compile_one(reservoir, signal)
        program = with_stray_phases(one.program, chain)
        circuit = circuit_parts(program, lambda part: idling_block(part, chain)).whole(one.slots[0])
        circuits.append(circuit.measure_all(inplace=False))
    noise = deepcopy(gate_noise(chain))
    for index, q in enumerate(chain.qubits):
        chances = [[1 - q.read_up, q.read_up], [q.read_down, 1 - q.read_down]]
        noise.add_readout_error(ReadoutError(chances), [index])
    return circuits, noise


def clifford_deviations(n_sites, n_steps, shots):
    """Ours less Aer's stabiliser method, in standard errors, for each n_j and n_j·n_{j+1}.

    Also the mean effect of the noise, in the same unit. Each hop is a full swap, and each phase a
    quarter turn. That method takes T1 only if T2 is no longer, and no stray phases.
    """
    device = qrc.Device.load().realistic()
    qubits = [replace(q, t2_us=min(q.t1_us, q.t2_us), stray_phase=0.0) for q in device.qubits]
    rng = np.random.default_rng(0)
    reservoir = qrc.Reservoir.aah(
        n_sites,
        delta=0.0,
        kappa=1.0,
        hold=np.pi / 2,
        n_nodes=1,
        dissipation=None,
        input_sites="spread",
        initial_state="".join(map(str, rng.integers(2, size=n_sites))),
    )
    signals, swaps = rng.integers(-1, 2, (1, n_steps)), qrc.Trotter(order=1, dt=None)
    engine = qrc.EmulatorEngine(swaps, 5 * shots, 0, replace(device, qubits=qubits), "none", 1)
    (circuit,), noise = noisy_circuits(engine, reservoir, signals)
    simulator = AerSimulator(method="stabilizer", noise_model=noise, seed_simulator=0)
    counts = simulator.run(circuit, shots=shots).result().get_counts()
    bits = np.repeat([list(map(int, key[::-1])) for key in counts], list(counts.values()), axis=0)
    theirs = np.hstack([bits, bits[:, :-1] * bits[:, 1:]]).mean(axis=0)

    ours = engine.run(reservoir, signals, [-1]).values[0, 0]
    ideal = qrc.EmulatorEngine(swaps, None).run(reservoir, signals, [-1]).values[0, 0]
    pooled = (5 * ours + theirs) / 6
    stderr = np.sqrt(pooled * (1 - pooled) * (1 + 1 / 5) / shots)
    return (ours - theirs) / stderr, np.abs(theirs - ideal).mean() / stderr.mean()

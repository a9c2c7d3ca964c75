"""Resets beside outside results: `python -m benchmarks.resets`.

The reservoir and the task are those of Hu et al., "Overcoming the coherence time barrier in quantum
machine learning on temporal data" (arXiv:2312.16165).
"""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from sklearn.linear_model import LogisticRegression

import qrc_hw as qrc
from benchmarks.timing import cpu_seconds
from qrc_hw.cli.output import print_table
from tests import oracle

N_MESSAGES, N_SYMBOLS, SETTLING = 200, 100, 30


def their_reservoir() -> qrc.Reservoir:
    rng = np.random.RandomState(17462)
    fields, drives = 2 * (1 + rng.randn(6)), 0.5 * (1 + rng.randn(6))
    couplings = rng.rand(6, 6)
    terms = [("X", [j], field) for j, field in enumerate(fields)]
    terms += [("ZZ", pair, couplings[pair]) for pair in combinations(range(6), 2)]
    return qrc.Reservoir.from_paulis(
        SparsePauliOp.from_sparse_list(terms, 6),
        SparsePauliOp.from_sparse_list([("Z", [j], drive) for j, drive in enumerate(drives)], 6),
        kappa=1,
        hold=1,
        n_nodes=1,
        initial_state="000000",
        dissipation=None,
        reset_sites=[3, 4, 5, 6],
    )


def their_task(seed: int) -> list[float]:
    """The symbol errors: exact, at 10⁵ shots, and from the last four raw samples."""
    first = seed * N_MESSAGES
    messages = [qrc.datasets.equalisation(N_SYMBOLS, first + m) for m in range(N_MESSAGES)]
    received = np.array([message.drive for message in messages])
    symbols = np.array([np.roll(message.values[:, 0], -1) for message in messages]).reshape(2, -1)
    # Steps without input bring each message to the fixed point that it starts from.
    signals, read_at = np.pad(received, [(0, 0), (SETTLING, 0)]), range(-N_SYMBOLS, 0)
    engines = [qrc.ExactEngine(), qrc.EmulatorEngine(qrc.Trotter(4, 0.1), 100_000, seed)]
    features = [e.run(their_reservoir(), signals, read_at, "outcomes").values for e in engines]
    features.append(np.stack([np.roll(received, delay, axis=1) for delay in range(4)], axis=-1))
    errors = []
    for train, test in (each.reshape(*symbols.shape, -1) for each in features):
        readout = LogisticRegression(C=1e6, solver="newton-cholesky").fit(train, symbols[0])
        errors.append(1 - readout.score(test, symbols[1]))
    return errors


def streaming_reservoir(model: str, n_memory: int) -> qrc.Reservoir:
    """The preset's, or an Ising chain of as many sites."""
    reset_sites = [1, *range(2 + n_memory, 9)]
    if model == "fermions":
        return replace(qrc.PRESETS["streaming"].reservoir, reset_sites=reset_sites)
    return qrc.Reservoir.ising(
        8, graph="chain", n_nodes=1, dissipation=None, reset_sites=reset_sites
    )


def records_against_aer(model: str, n_memory: int, device: qrc.Device | None) -> list[str]:
    """With the streaming preset's circuits. Neither side's set-up for a tile counts."""
    reservoir, circuits = streaming_reservoir(model, n_memory), qrc.PRESETS["streaming"].circuits
    signals, seconds = oracle.signals(1, 110 if n_memory <= 4 else 10), []
    for kind, shots in ((qrc.EmulatorEngine, 2500), (qrc.AerEngine, 250)):
        engine = kind(circuits, shots, 0, device, "none", 1 if device else None)
        work = partial(engine.sample, reservoir, signals)
        seconds.append(cpu_seconds(work, 1) / shots / signals.size)
    ours, aers = seconds
    name = f"{model}, memory of {n_memory}, {'realistic noise' if device else 'ideal gates'}"
    return [name, f"{ours * 1e6:.3g}", f"{aers * 1e6:.0f}", f"{aers / ours:,.0f}"]


if __name__ == "__main__":
    rows = [
        records_against_aer(model, n_memory, device)
        for model, memories in (("fermions", (2, 4, 7)), ("Ising", (2, 7)))
        for n_memory in memories
        for device in (None, qrc.Device.load().realistic())
    ]
    print_table(["µs for a step of a shot", "emulator", "Aer", "ratio"], rows)
    errors = [f"{error:.2%}" for error in their_task(seed=0)]
    print_table(["exact", "100,000 shots", "last four samples"], [errors])

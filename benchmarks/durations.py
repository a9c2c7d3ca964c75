"""The estimate of a job's time beside the clock's: `python -m benchmarks.durations`.

Each case takes another row of the solver table, whose `pace` the estimate rests on.
"""

import time

import numpy as np

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import observables_of

N_STEPS, SHORTEST_SECONDS = 8, 0.5
COARSE, KINGSTON = qrc.Trotter(dt=None), qrc.Device.load("fake_kingston").realistic()
QUBIT_JUMPS, DEPHASING = qrc.Dissipation(jumps="qubit"), qrc.Dissipation(0.05, 0.0)
EXACT, IDEAL = qrc.ExactEngine(), qrc.EmulatorEngine(COARSE, 70, 0)
NOISY = qrc.EmulatorEngine(COARSE, 70, 0, KINGSTON, "readout", tiles=1)
COLD = qrc.ControlLine().dissipation(20, 10)
TRANSMONS = qrc.DynamicsEngine(qrc.ControlLine(5, 1000, 200), 4096, transmons=qrc.Transmons())


def chain(n_sites, dissipation=None, **settings):
    return qrc.Reservoir.aah(n_sites, hold=0.5, n_nodes=1, dissipation=dissipation, **settings)


def ising(n_sites, **settings):
    return qrc.Reservoir.ising(n_sites, hold=0.5, n_nodes=1, **settings)


def cases():
    """Each model at a small size and at a large one."""
    streaming = qrc.EmulatorEngine(COARSE, 2000, 0, KINGSTON, "none", tiles=1)
    compressed = qrc.EmulatorEngine(qrc.Compressed(), 256, 0, KINGSTON, tiles=1)
    for name, engine, model, sizes in [
        ("free", EXACT, chain, (8, 100)),
        ("free, dissipative", EXACT, lambda n: chain(n, qrc.Dissipation()), (8, 24)),
        ("interacting", EXACT, lambda n: chain(n, interaction=1), (8, 16)),
        ("interacting, dephased", EXACT, lambda n: chain(n, DEPHASING, interaction=1), (8, 10)),
        ("qubit jumps", EXACT, lambda n: chain(n, QUBIT_JUMPS), (6, 10)),
        ("Ising", EXACT, ising, (8, 14)),
        ("Ising, jumps", EXACT, lambda n: ising(n, dissipation=QUBIT_JUMPS), (6, 9)),
        ("GUE", EXACT, lambda n: chain(n, QUBIT_JUMPS, scramble=qrc.Scramble("gue")), (6, 8)),
        ("resets", EXACT, lambda n: chain(n, reset_sites="ends"), (8, 40)),
        ("resets, interacting", EXACT, lambda n: chain(n, reset_sites=[1], interaction=1), (6, 9)),
        ("free", IDEAL, chain, (8, 14, 100)),
        ("interacting", IDEAL, lambda n: chain(n, interaction=1), (8, 16)),
        ("dephased", IDEAL, lambda n: chain(n, DEPHASING), (8, 11, 30)),
        ("Ising", IDEAL, ising, (8, 16)),
        ("free, noisy", NOISY, chain, (8, 30, 100)),
        ("compressed, noisy", compressed, chain, (8, 30)),
        ("interacting, noisy", NOISY, lambda n: chain(n, interaction=1), (8, 11, 16)),
        ("Ising, noisy", NOISY, ising, (6, 10, 40)),
        ("Ising patch, noisy", NOISY, lambda n: ising(n, graph=KINGSTON.patch(n)), (14, 60)),
        ("resets, noisy", streaming, lambda n: chain(n, reset_sites="ends"), (8, 10)),
        ("one reset, noisy", streaming, lambda n: chain(n, reset_sites=[1]), (6, 8)),
        ("closed", qrc.AerEngine(COARSE, 70, 0), chain, (8, 18)),
        ("noisy", qrc.AerEngine(COARSE, 70, 0, KINGSTON, tiles=1), chain, (6, 10)),
        ("resets", qrc.AerEngine(COARSE, 200, 0), lambda n: chain(n, reset_sites="ends"), (8,)),
        ("closed", qrc.DynamicsEngine(), chain, (8, 12)),
        ("qubit jumps", qrc.DynamicsEngine(), lambda n: chain(n, QUBIT_JUMPS), (5, 7)),
        ("transmons", TRANSMONS, chain, (8, 10)),
        ("transmons, qubit jumps", TRANSMONS, lambda n: chain(n, COLD), (6, 8)),
    ]:
        for n_sites in sizes:
            yield f"{engine.name}: {name}", engine, model(n_sites)


def seconds_per_signal(engine, reservoir):
    """From the difference of two batches, which leaves out the set-up."""

    def timed(count):
        signals, start = np.random.default_rng(0).uniform(-1, 1, (count, N_STEPS)), time.time()
        engine.run(reservoir, signals, [-1])
        return time.time() - start

    is_wide = engine is NOISY and reservoir.n_sites > 12 and not reservoir.is_free
    count = 2 if engine.name == "aer" or is_wide else 32
    timed(2)
    first = timed(count)
    while (second := timed(3 * count)) - first < SHORTEST_SECONDS:
        count, first = 3 * count, second
    return (second - first) / (2 * count)


def main():
    rows, feed = [], Feed(np.zeros((1, N_STEPS, 1)), np.array([N_STEPS - 1]))
    for name, engine, reservoir in cases():
        estimate = engine.seconds(reservoir, feed, observables_of(reservoir, "all"))
        taken = seconds_per_signal(engine, reservoir)
        rows.append([name, reservoir.n_sites, f"{taken:.2g}", f"{estimate / taken:.2g}"])
    print_table(["engine and model", "sites", "seconds a signal", "estimate over that"], rows)


if __name__ == "__main__":
    main()

"""Ising reservoirs beside QuTiP, and a closed one's memory: `python -m benchmarks.own_models`."""

import subprocess
import sys
from functools import partial

import numpy as np

import qrc_hw as qrc
from benchmarks.run import mesolve
from benchmarks.timing import cpu_seconds
from qrc_hw.cli.output import print_table
from tests import oracle

N_SIGNALS, N_STEPS = 64, 10
TOLERANCES = {"default": {}, "tight": {"atol": 1e-12, "rtol": 1e-10}}

CLOSED_RUN = """
import resource, time
import numpy as np
import qrc_hw as qrc

reservoir = qrc.Reservoir.ising(16, graph="complete")
signals, start = np.random.default_rng(0).uniform(-1, 1, (16, 10)), time.perf_counter()
qrc.{engine}.run(reservoir, signals, read_at=range(4, 50, 5))
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def dissipative_ising(n_sites: int, graph: str) -> qrc.Reservoir:
    dephasing, damping = np.random.default_rng(0).uniform(0.01, 0.1, (2, n_sites))
    rates = qrc.Dissipation(dephasing, damping, jumps="qubit")
    return qrc.Reservoir.ising(n_sites, graph=graph, dissipation=rates)


def against_qutip(n_sites: int, graph: str) -> list[str]:
    """QuTiP gets the faster of its two forms of the equation."""
    reservoir, signals = dissipative_ising(n_sites, graph), oracle.signals(N_SIGNALS, N_STEPS)
    truth = mesolve(reservoir, signals[0], {"atol": 1e-14, "rtol": 1e-13, "method": "dop853"})()
    work = partial(qrc.ExactEngine().run, reservoir, signals)
    ours, error = cpu_seconds(work) / signals.size, np.abs(work().values[0] - truth).max()
    row = [f"{n_sites}, {graph}", f"{ours * 1e3:.2g}", f"{error:.0e}"]
    for tolerance in TOLERANCES.values():
        peers = [
            mesolve(reservoir, signals[0], tolerance | {"matrix_form": m}) for m in (False, True)
        ]
        seconds = [cpu_seconds(peer, 1) / N_STEPS for peer in peers]
        error = np.abs(peers[np.argmin(seconds)]() - truth).max()
        row += [f"{min(seconds) / ours:.0f}×", f"{error:.0e}"]
    return row


def closed_run(engine: str) -> list[str]:
    """In a process of its own, whose peak includes the imports."""
    output = subprocess.check_output([sys.executable, "-c", CLOSED_RUN.format(engine=engine)])
    seconds, kilobytes = map(float, output.split())
    return [engine, f"{seconds:.1f}", f"{kilobytes * 1024 / 1e9:.2f}"]


if __name__ == "__main__":
    engines = ["ExactEngine()", "EmulatorEngine(qrc.Trotter(2, None))"]
    print_table(["16 closed qubits", "seconds", "peak GB"], list(map(closed_run, engines)))
    print_table(
        ["qubits", "ms a step", "our error", "default", "its error", "tight", "its error"],
        [against_qutip(n, graph) for n in (6, 8) for graph in ("chain", "complete")],
    )

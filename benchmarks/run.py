"""The other engines beside their peers, and growth with size: `python -m benchmarks.run`.

Times are CPU seconds, summed over threads, and the best of two after a warm-up.
"""

import resource
import subprocess
import tempfile
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numba
import numpy as np
import qutip

import qrc_hw as qrc
from benchmarks.timing import cpu_seconds
from qrc_hw.cli.output import print_table
from qrc_hw.execution.engines.dynamics.process import (
    system_arrays,
    worker_command,
    worker_environment,
)
from qrc_hw.learning.statistics import log_slope
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import as_observables
from qrc_hw.model.pulses.wiring import Wiring
from qrc_hw.solvers.pulsed.system import qubit_system
from qrc_hw.solvers.pulsed.truncation import qubit_space
from qrc_hw.studies.figures.canvas import COLOURS, panels
from tests import oracle

Row = tuple[str, float, float, float]  # case, our time, the peer's time, our error


def mesolve(
    reservoir: qrc.Reservoir, signal: np.ndarray, options: dict, spread: float = 0.0
) -> Callable[[], np.ndarray]:
    """One signal's run, on a solver that is built only once.

    The initial state first evolves without input for the time `spread`, outside that run.
    """
    own_h0 = oracle.pauli_sum(reservoir.paulis.h0) if reservoir.paulis else None
    h0, (drive,), jumps, observables, start = oracle.operators(reservoir, h0=own_h0)
    h = qutip.QobjEvo(
        [h0 if reservoir.scramble else h0.to("csr"), [drive.to("csr"), lambda t, s: s]],
        args={"s": 0.0},
    )
    options = options | {"store_final_state": True, "nsteps": 10**6}
    solver = qutip.MESolver(h, [jump.to("csr") for jump in jumps], options=options)
    times = np.linspace(0, reservoir.hold, reservoir.n_nodes + 1)
    if spread:
        start = solver.run(start, [0, spread]).final_state

    def run() -> np.ndarray:
        state, rows = start, []
        for value in signal:
            result = solver.run(state, times, e_ops=observables, args={"s": value})
            state = result.final_state
            rows.append(np.real(result.expect).T[1:])
        return np.concatenate(rows)

    return run


def qutip_seconds_per_step(reservoir: qrc.Reservoir, signal: np.ndarray, **options: bool) -> float:
    """At its default tolerances, from a state that has already spread."""
    return cpu_seconds(mesolve(reservoir, signal, options, spread=3.0)) / len(signal)


def dense_against_qutip() -> Row:
    """With every node read, which is our slowest case."""
    reservoir, engine = qrc.Reservoir.aah(scramble=qrc.Scramble("gue")), qrc.ExactEngine()
    signals = oracle.signals(20, 250)
    ours = cpu_seconds(lambda: engine.run(reservoir, signals), 1) / signals.size
    short = signals[:1, :3]
    expected = oracle.solve(reservoir, short[0], matrix_form=True, atol=1e-10, rtol=1e-8)
    error = np.abs(engine.run(reservoir, short).values[0] - expected).max()
    peer = qutip_seconds_per_step(reservoir, short[0], matrix_form=True)
    return "exact / QuTiP in matrix form, GUE, per step", ours, peer, error


def emulator_against_aer(jumps: str) -> Row:
    reservoir = qrc.Reservoir.aah(dissipation=qrc.Dissipation(jumps=jumps))
    signals = oracle.signals(64, 10)
    emulator, aer = qrc.EmulatorEngine(shots=None), qrc.AerEngine(shots=None)
    ours = cpu_seconds(lambda: emulator.run(reservoir, signals)) / signals.size
    peer = cpu_seconds(lambda: aer.run(reservoir, signals[:2])) / signals[:2].size
    a, b = (engine.run(reservoir, signals[:1]).values for engine in (emulator, aer))
    return f"emulator / Aer, Trotter, {jumps} jumps, per step", ours, peer, np.abs(a - b).max()


def emulator_against_aer_on_a_device() -> Row:
    """On one tile, so that Aer gets its circuits in one batch."""
    reservoir, signals = qrc.Reservoir.aah(delta=0.5, dissipation=None), oracle.signals(4000, 48)
    settings = {"device": qrc.Device.load(), "tiles": 1, "shots": None, "mitigation": "none"}
    emulator, aer = qrc.EmulatorEngine(**settings), qrc.AerEngine(**settings)
    ours = cpu_seconds(lambda: emulator.run(reservoir, signals, [-1])) / len(signals)
    peer = cpu_seconds(lambda: aer.run(reservoir, signals[:64], [-1])) / 64
    a, b = (e.run(reservoir, signals[:32], [-1], "occupations").values for e in (emulator, aer))
    return "emulator / Aer, compressed, device noise, per circuit", ours, peer, np.abs(a - b).mean()


def dynamics_against_a_bare_loop() -> Row:
    """Wall time for further signals, so that neither side's start-up counts."""
    reservoir, signals, engine = qrc.Reservoir.aah(), oracle.signals(8, 6), qrc.DynamicsEngine()
    feed = Feed(signals[..., None], np.arange(30))
    traces = engine.stream(reservoir, [feed] * 4, as_observables("all", reservoir.n_sites))
    error = np.abs(next(traces).values - qrc.ExactEngine().run(reservoir, signals).values).max()
    ours = min(timeit.repeat(lambda: next(traces), number=1, repeat=3))
    next(traces, None)
    with tempfile.TemporaryDirectory() as folder:
        wiring = Wiring.of(reservoir, engine.line, 1)
        system = qubit_system(reservoir, wiring, qubit_space(reservoir))
        start, pulses = system.populations(system.start[None])[0], reservoir.kappa * signals
        model = f"{folder}/model.npz"
        np.savez(model, signals=pulses, start=start, **system_arrays(system))
        command = worker_command(None, str(Path(__file__).with_name("bare_solver.py")))
        peer = float(subprocess.check_output([*command, model], env=worker_environment()))
    return (
        "dynamics / a bare Solver loop, per step",
        ours / signals.size,
        peer / signals.size,
        error,
    )


def cost_against_size(folder: Path) -> None:
    closed, qubit = None, qrc.Dissipation(jumps="qubit")
    exact, sampling = qrc.ExactEngine(), qrc.EmulatorEngine(shots=256)
    cases = {
        "exact, closed": (exact, closed, "all", (8, 16, 32, 64, 156)),
        "exact, fermionic, ⟨n⟩ only": (
            exact,
            qrc.Dissipation(),
            "occupations",
            (8, 16, 32, 64, 156),
        ),
        "exact, fermionic": (exact, qrc.Dissipation(), "all", (8, 16, 36, 48, 64)),
        "exact, qubit jumps": (exact, qubit, "all", (6, 8, 10)),
        "emulator, closed, 256 shots": (sampling, closed, "all", (8, 16, 32, 64, 156)),
        "emulator, qubit jumps": (sampling, qubit, "all", (6, 8, 10)),
        "Aer, qubit jumps": (qrc.AerEngine(shots=256), qubit, "all", (4, 6, 8)),
    }
    figure, ((panel,),) = panels(1, 1, (6.5, 4))
    rows = []
    for colour, (name, (engine, rates, observables, sizes)) in zip(
        COLOURS, cases.items(), strict=False
    ):
        seconds = []
        for n in sizes:
            slow = rates is not None and (engine.name == "aer" or (n > 32 and observables == "all"))
            signals = oracle.signals(*((1, 4) if slow else (16, 4 if rates else 48)))
            work = partial(
                engine.run, qrc.Reservoir.aah(n, dissipation=rates), signals, [-1], observables
            )
            seconds.append(cpu_seconds(work, 1) / signals.size)
        panel.loglog(sizes, seconds, "o-", color=colour, label=name)
        rows.append(
            [name, sizes[-1], f"{seconds[-1]:.2g}", f"{log_slope(sizes[-3:], seconds[-3:]):.1f}"]
        )
    panel.set(xlabel="sites $N$", ylabel="CPU seconds per signal and step")
    figure.legend(loc="outside right upper", fontsize="x-small", frameon=False)
    folder.mkdir(exist_ok=True)
    figure.savefig(folder / "cost.png")
    print_table(["cost against N", "largest N", "seconds per step", "exponent"], rows)
    print(f"peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def growth_with_work() -> None:
    """Wall time and traced working memory of pooled features."""
    jobs = {
        "exact": lambda n: qrc.ReservoirFeatures(qrc.Reservoir.aah(), qrc.Continuous(0, n)),
        "emulator on a device": lambda n: qrc.ReservoirFeatures(
            protocol=qrc.Windows(48, n // 8, 1),
            engine=qrc.EmulatorEngine(device=qrc.Device.load(), shots=256),
        ),
    }
    rows = []
    for name, make in jobs.items():
        threads = numba.config.NUMBA_NUM_THREADS

        def seconds(n_signals: int, length: int, make: Callable = make) -> float:
            work = partial(make(length).fit_transform, oracle.signals(n_signals, length))
            return min(timeit.repeat(work, number=1, repeat=2 if n_signals * length < 10**5 else 1))

        base, more, longer = seconds(128, 200), seconds(1280, 200), seconds(128, 2000)
        numba.config.NUMBA_NUM_THREADS = 1
        alone = seconds(1280, 200)
        numba.config.NUMBA_NUM_THREADS = threads
        rows.append(
            [name, *(f"{ratio:.1f}×" for ratio in (more / base, longer / base, alone / more))]
        )
    print_table(["time", "10× the signals", "10× the length", f"speed-up on {threads} cores"], rows)

    for n_signals in (200, 2000):
        signals = oracle.signals(n_signals, 200)
        tracemalloc.start()
        jobs["exact"](200).fit_transform(signals)
        _, peak = tracemalloc.get_traced_memory()
        print(f"working memory for {n_signals} signals: {peak / 1e6:.0f} MB")
        tracemalloc.stop()


def against_peers() -> None:
    rows = [
        dense_against_qutip(),
        emulator_against_aer("fermionic"),
        emulator_against_aer("qubit"),
        emulator_against_aer_on_a_device(),
        dynamics_against_a_bare_loop(),
    ]
    print_table(
        ["N = 8", "ours (µs)", "peer (µs)", "ratio", "our error"],
        [
            [
                case,
                f"{ours * 1e6:,.1f}",
                f"{peer * 1e6:,.0f}",
                f"{peer / ours:,.4g}",
                f"{error:.0e}",
            ]
            for case, ours, peer, error in rows
        ],
    )


if __name__ == "__main__":
    growth_with_work()
    cost_against_size(Path("results"))
    against_peers()

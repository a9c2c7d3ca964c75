"""Transmons beside QuTiP, predistortion, the paper's hardware: `python -m benchmarks.pulses`."""

import resource
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import qutip

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.learning.statistics import rms
from tests import oracle
from tests.execution import transmons as by_qutip

CLOSED = qrc.Reservoir.aah(dissipation=None)
TIMES_NS = np.arange(0, 40, 0.5)
ECHO = qrc.ImpulseResponse(0.5, np.exp(-TIMES_NS / 2) + 0.15 * np.exp(-((TIMES_NS - 12) ** 2)))


def against_qutip():
    """QuTiP gets its default tolerances, and is timed on the first of the 16 values alone."""
    line, transmons, signal = qrc.ControlLine(16), qrc.Transmons(levels=3), oracle.signals(1, 16)
    reservoir = replace(CLOSED, dissipation=line.dissipation(20, 10), initial_state="10" * 4)
    engine = qrc.DynamicsEngine(line, transmons=transmons)
    first = engine.run(reservoir, signal[:, :1], [-1], "outcomes").values[0, 0]
    start = time.process_time()
    engine.run(reservoir, signal)
    ours = time.process_time() - start
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    h, drives, jumps, state = by_qutip.operators(reservoir, line.j_mhz, transmons)
    h += reservoir.kappa * line.j_mhz * signal[0, 0] * drives[0]
    options = {"matrix_form": True, "method": "tsit5", "nsteps": 10**6}
    solver = qutip.MESolver(h.to("csr"), [jump.to("csr") for jump in jumps], options=options)
    start = time.process_time()
    state = solver.run(state, [0, reservoir.hold * line.time_unit_ns]).final_state
    peer = time.process_time() - start
    outcomes, _ = by_qutip.measured(state, transmons, "Z" * 8)
    print(
        f"8 transmons: {ours:.2f} s for 16 values in {peak_gb:.2f} GB. QuTiP takes {peer:.0f} s "
        f"for one value, so {16 * peer / ours:,.0f} times as long, and differs by "
        f"{np.abs(outcomes - first).max():.0e}"
    )


def predistortion():
    signals, rows = oracle.signals(16, 16), []

    def readings(line):
        engine = qrc.DynamicsEngine(line, transmons=qrc.Transmons(tolerance=1e-6))
        return engine.run(CLOSED, signals, [-1], "occupations").values

    ideal, pulse_mhz = readings(qrc.ControlLine(5)), 5 * CLOSED.kappa
    for name, line in {
        "200 MHz": qrc.ControlLine(5, 1000, 200),
        "30 MHz": qrc.ControlLine(5, 1000, 30),
        "80 MHz, with an echo": qrc.ControlLine(5, 1000, impulse_response=ECHO),
    }.items():
        plain = rms(readings(line) - ideal)
        ranges = None, 2 * pulse_mhz, 1.3 * pulse_mhz
        corrected = (replace(line, predistort=True, range_mhz=each) for each in ranges)
        left = (f"{rms(readings(each) - ideal) / plain:.1%}" for each in corrected)
        rows.append([name, f"{plain:.2g}", *left])
    print_table(["line", "its error", "left, any range", "2× the pulse", "1.3×"], rows)


def the_papers_hardware():
    """J ~ 100 MHz may be a frequency or an angular one. The line is ideal."""
    for j_mhz in (100.0, 16.0):
        settings = {"task.j_mhz": [j_mhz], "task.t1_us": 0.5, "task.t2_us": 0.2}
        study = qrc.Experiment.preset(task="pulse_study")
        study = study.changed(settings | {"line": qrc.ControlLine(), "protocol.n_windows": 24})
        results = [qrc.run(study.changed({"seed": seed})) for seed in range(3)]
        found = pd.DataFrame(dict(each.table.iloc[0]) | each.scores() for each in results)
        print(found.agg(["mean", "std"]).T.to_string())


if __name__ == "__main__":
    against_qutip()
    predistortion()
    the_papers_hardware()

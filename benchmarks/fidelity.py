"""How close a rehearsed device's ⟨n_j⟩ come to the exact ones.

`python -m benchmarks.fidelity [PART]...` runs targets, others, reach, steps and sampler, or those
named. `python -m benchmarks.fidelity FOLDER` extrapolates Kim et al.'s measured values, from there.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator
from qiskit_aer.noise import NoiseModel, ReadoutError, coherent_unitary_error, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from scipy.optimize import curve_fit

import qrc_hw as qrc
from qrc_hw.cli.output import print_table
from qrc_hw.execution.extrapolation import extrapolated
from qrc_hw.learning.signals import scale
from qrc_hw.learning.statistics import rms
from qrc_hw.model.feed import Feed

SEEDS = range(7001, 7006)  # of the signal, the device's hidden errors and the shots
FAITHFUL = qrc.PRESETS["faithful"].changed({"data.random_phase": True, "data.n_per_class": 1})
PAPERS_RATES = {"reservoir.dissipation": qrc.Dissipation()}
BEFORE = {"circuits": qrc.Trotter(2, None), "mitigation": "auto"}
TARGETS = {
    "closed, 16 values (0.015)": {},
    "the paper's dissipation (0.015)": PAPERS_RATES,
    "V = 1 (0.02)": {"reservoir.interaction": 1},
    "32 values (0.03)": {"task.steps": 32},
}
OTHERS = {
    "Δ = 0.5": {"reservoir.delta": 0.5},
    "Δ = 3, domain wall": {"reservoir.delta": 3, "reservoir.initial_state": "domain_wall"},
    "disordered, input on every other site": {
        "reservoir.kind": "disordered",
        "reservoir.input_sites": "spread",
    },
    "Ising chain of 6": {"reservoir.kind": "ising", "reservoir.n_sites": 6},
    "calibrated noise": {"noise": "calibrated"},
    "fake_torino": {"device": "fake_torino"},
    "fake_fez": {"device": "fake_fez"},
}
REACH = [(8, 48), (8, 64), (12, 16), (12, 32), (16, 16), (16, 32), (24, 16), (32, 16), (50, 16)]


def compared(changes: dict, seeds: range = SEEDS) -> list[dict]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a lost signal shows in the error
        return [qrc.run(FAITHFUL.changed(changes | {"seed": s})).document() for s in seeds]


def mean(results: list[dict], key: str) -> float:
    return float(np.mean([each["engines"]["emulator"][key] for each in results]))


def errors(cases: dict[str, dict], seeds: range = SEEDS, with_order_2: bool = False) -> None:
    rows = []
    for name, changes in cases.items():
        found = compared(changes, seeds)
        before = mean(compared(changes | BEFORE), "rms_error") if with_order_2 else np.nan
        raw = np.mean([each["raw"]["rms_error"] for each in found])
        keys = "rms_error", "formula_error", "device_error", "shot_error"
        figures = [before, raw, *(mean(found, key) for key in keys)]
        last, seconds = found[-1], max(each["max_qpu_seconds"] for each in found)
        chosen = last["compiler"], last["two_qubit_gates"], last["tiles"], last["shots"], seconds
        rows.append(
            [name, *(f"{x:.4f}" for x in figures), f"{mean(found, 'coverage'):.1%}", *chosen]
        )
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    headings = "order 2, raw, zne, formula, device, shots, covered, circuits, CZ, tiles, shots, s"
    print_table(["rms error", *headings.split(", ")], rows)


def targets() -> None:
    errors(TARGETS, with_order_2=True)


def others() -> None:
    errors(OTHERS, SEEDS[:2])


def reach() -> None:
    cases = {f"N = {n}, {k} values": {"reservoir.n_sites": n, "task.steps": k} for n, k in REACH}
    errors(cases, SEEDS[:2])


def duffing(seed: int, n_values: int) -> np.ndarray:
    signal = qrc.datasets.duffing(n_per_class=1, random_phase=True, seed=seed).signals[0]
    return scale(np.reshape(signal, (-1, 1)), None)[:n_values]


def chain(n_sites: int, **settings: float) -> qrc.Reservoir:
    return qrc.Reservoir.aah(n_sites, n_nodes=1, dissipation=None, **settings)


def steps() -> None:
    """Errors on ideal gates, and the time of the fit beside that of a rehearsal."""
    signals, rows = [duffing(seed, 16) for seed in SEEDS], []
    models = {"8": chain(8), "24": chain(24), "8, V = 1": chain(8, interaction=1)}
    for name, reservoir in (models | {"8, Δ = 0.5": chain(8, delta=0.5)}).items():
        run, row = (reservoir, signals, None, "occupations"), [name]
        exact = qrc.ExactEngine().run(*run).values
        for circuits in (qrc.Trotter(2, None), qrc.Fitted(), qrc.Fitted(6, 7)):
            error = rms(qrc.EmulatorEngine(circuits, None).run(*run).values - exact)
            row.append(f"{error:.4f} ({circuits.outline(reservoir, 15).two_qubit_gates})")
        rows.append(row)
    print_table(["sites", "order 2 (CZ)", "Fitted()", "Fitted(6, 7)"], rows)

    device, rows = qrc.Device.load("fake_kingston").realistic(), []
    sizes = [(8, 0, 160), (8, 0, 1600), (80, 0, 160), (8, 1, 160), (8, 1, 1600), (80, 1, 160)]
    for n_sites, interaction, n_values in sizes:
        reservoir = chain(n_sites, interaction=interaction, phi0=n_values)  # so nothing is cached
        signals = np.random.default_rng(0).uniform(-1, 1, (8, n_values, 1))
        feed, clock = Feed(signals, np.array([n_values - 1])), [time.process_time()]
        for _ in range(2):  # the first also fits the chain without input
            qrc.Fitted().slots(reservoir, feed, np.zeros(0))
            clock.append(time.process_time())
        first, fit = np.diff(clock)
        share = ""
        if n_sites == 8:
            engine = qrc.EmulatorEngine(qrc.Fitted(), 10_000, 0, device, "zne", tiles=4)
            engine.run(reservoir, signals[:, :4], [-1])
            start = time.process_time()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                engine.run(reservoir, signals, [-1])
            share = f"{fit / (time.process_time() - start):.1%}"
        per_block = f"{1e3 * fit / (2 * n_values):.2f}"
        rows.append([n_sites, interaction, n_values, f"{first - fit:.2f}", per_block, share])
    print_table(["sites", "V", "values", "once (s)", "a block (ms)", "of a rehearsal"], rows)


def hidden_errors(n_sites: int, seed: int) -> NoiseModel:
    """Each CX depolarises by 0.5%, and turns by 0.02 to 0.04 rad about Z, X and ZZ."""
    rng, model = np.random.default_rng(seed), NoiseModel()
    for qubit in range(n_sites - 1):
        turn, angles = QuantumCircuit(2), rng.uniform(0.02, 0.04, 4) * rng.choice([-1, 1], 4)
        turn.rz(angles[0], 0)
        turn.rz(angles[1], 1)
        turn.rx(angles[2], 1)
        turn.rzz(angles[3], 0, 1)
        error = coherent_unitary_error(Operator(turn)).compose(depolarizing_error(0.005, 2))
        model.add_quantum_error(error, "cx", [qubit, qubit + 1])
    model.add_all_qubit_readout_error(ReadoutError([[0.99, 0.01], [0.02, 0.98]]))
    return model


def sampler() -> None:
    """Six sites on Aer's sampler, with the shots that one chain gets in a QPU minute."""
    settings = {
        "order 2, post-selected": (qrc.Trotter(2, None), "postselect"),
        "fitted, post-selected": (qrc.Fitted(6, 7), "postselect"),
        "fitted, zne": (qrc.Fitted(6, 7), "zne"),
    }
    rows = []
    for name, (circuits, mitigation) in settings.items():
        found = []
        for seed in SEEDS:
            options = {"noise_model": hidden_errors(6, seed), "method": "density_matrix"}
            plain = SamplerV2(options={"backend_options": options})
            engine = qrc.SamplerEngine(plain, None, circuits, 9216, seed, mitigation)
            summary = qrc.compare(chain(6), duffing(seed, 16), [engine]).summary()["sampler"]
            found.append([summary[key] for key in ("rms_error", "shot_error", "coverage")])
        rows.append([name, *(f"{x:.4f}" for x in np.mean(found, axis=0))])
    print_table(["hidden coherent errors", "rms error", "from shots", "covered"], rows)


KIM_GAINS = np.array([1, 1.2, 1.6])


def as_the_authors_do(values: np.ndarray) -> float:
    """An exponential or else a line, whichever first has an uncertainty below 0.5."""
    forms = [lambda g, a, b: a * np.exp(b * g), lambda g, a, b: a + b * g]
    for form in forms:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                (at_zero, _), spread = curve_fit(form, KIM_GAINS, values, (values[0], -0.5))
            except RuntimeError:
                continue
        if spread[0, 0] ** 0.5 < 0.5:
            return float(at_zero)
    return float(values[0])


def kicked_ising(folder: Path) -> None:
    rows = []
    for name in ("fig3a", "fig3b"):
        measured, exact = (
            np.loadtxt(folder / f"{name}_{kind}.txt", delimiter=",")
            for kind in ("experiment_unmit", "exact")
        )
        angles, truth = measured[:, 0], np.interp(measured[:, 0], *exact.T)
        values = measured[:, 1:].reshape(len(angles), 1, -1, 3).transpose(3, 0, 1, 2)
        # The files give no errors, so they are taken from where the exact value is 0.
        variance = np.mean(values[:, np.abs(truth) < 1e-3] ** 2)
        ours = extrapolated(KIM_GAINS, values[None], np.full((1, *values.shape), variance), [0], 2)
        by_angle = values[:, :, 0].transpose(1, 2, 0)
        theirs = [np.mean([as_the_authors_do(each) for each in angle]) for angle in by_angle]
        line = np.polyfit(KIM_GAINS, values.mean(axis=(2, 3)), 1)[1]
        each = values[0].mean(axis=(1, 2)), line, theirs, ours.values.mean(axis=(1, 2))
        rows.append(
            [name, len(angles), *(f"{rms(x - truth):.4f}" for x in each), ours.is_lost.sum()]
        )
    print_table(["rms error", "angles", "measured", "line", "their rule", "ours", "lost"], rows)


PARTS = {part.__name__: part for part in (targets, others, reach, steps, sampler)}

if __name__ == "__main__":
    for argument in sys.argv[1:] or PARTS:
        PARTS[argument]() if argument in PARTS else kicked_ising(Path(argument))

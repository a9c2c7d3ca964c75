"""Every feature's speed: `python -m benchmarks.speed DATA [PART …]`.

DATA holds ucr/archive/NAME_TRAIN.tsv, each with its NAME_TEST.tsv, and laser/santafe_laser.npy.
The parts are `targets`, `engines`, `estimators` and `commands`; by default all. The first sets
each target beside a peer. The others time a small and a large input on the clock, once the kernels
are compiled.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import qrc_hw as qrc
from benchmarks.archive import pairs
from benchmarks.field import users_circuit
from benchmarks.own_models import dissipative_ising
from benchmarks.run import qutip_seconds_per_step
from benchmarks.timing import command_seconds, cpu_seconds, wall_seconds
from qrc_hw.cli.output import note, print_table
from tests import oracle

Work = Callable[[], object]
Target = tuple[str, float, str]  # the work, the ratio that was measured, and the one that is wanted

PAPER, QUBIT_JUMPS = qrc.Reservoir.aah(), qrc.Dissipation(jumps="qubit")
_ROUNDS = 3  # in which each side takes its turn, since a shared machine's speed drifts


def against_qutip() -> Iterator[Target]:
    """CPU time for a step with all its readings. QuTiP has its faster form and default accuracy."""
    engine = qrc.ExactEngine()
    for name, reservoir, n_steps, targets in [
        ("the paper's model", PAPER, 5000, {1: "3,000", 256: "15,000"}),
        ("qubit jumps", qrc.Reservoir.aah(dissipation=QUBIT_JUMPS), 200, {1: "80", 256: "400"}),
        ("dissipative Ising, 6 qubits", dissipative_ising(6, "chain"), 500, {1: "15"}),
    ]:
        signals = {n: oracle.signals(n, n_steps if n == 1 else n_steps // 20) for n in targets}
        peer, ours = np.inf, dict.fromkeys(targets, np.inf)
        for _ in range(_ROUNDS):
            for form in (False, True):
                seconds = qutip_seconds_per_step(reservoir, signals[1][0, :4], matrix_form=form)
                peer = min(peer, seconds)
            for n, own in signals.items():
                ours[n] = min(ours[n], cpu_seconds(partial(engine.run, reservoir, own)) / own.size)
        for n, wanted in targets.items():
            note(f"{name}, {n}: {ours[n] * 1e6:.1f} µs a step, and QuTiP {peer * 1e3:.1f} ms")
            yield f"{name}, {n} signal(s): QuTiP over ours", peer / ours[n], f"at least {wanted}"


def against_minirocket(data: Path) -> Iterator[Target]:
    """Clock time to fit and score each set, and then to predict one signal and all of them."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    ours, peer, alone, shares = [], [], [], []
    for _, train, test in pairs(data / "ucr" / "archive"):
        model, rocket = qrc.ReservoirClassifier(), MiniRocketClassifier(random_state=0, n_jobs=-1)
        for each, seconds in ((rocket, peer), (model, ours)):

            def work(each=each, train=train, test=test):
                return each.fit(train.signals, train.labels).score(test.signals, test.labels)

            seconds.append(wall_seconds(work))
        alone.append(wall_seconds(partial(model.predict, test.signals[:1]), 10))
        shares.append(wall_seconds(partial(model.predict, test.signals)) / len(test.signals))
    note(f"the archive: {sum(ours):.1f} s, and MiniROCKET {sum(peer):.1f} s")
    note(f"one signal over its share, by set: {np.round(np.divide(alone, shares), 1)}")
    yield "the default classifier over MiniROCKET", sum(ours) / sum(peer), "at most 10"
    yield "predicting one signal over its share of a batch", sum(alone) / sum(shares), "at most 2"


def laser_against_the_default_job(data: Path) -> Iterator[Target]:
    laser = (data / "laser" / "santafe_laser.npy").resolve()
    rehearsal = f"forecast {laser} --length 2000 --preset streaming --device fake_kingston"
    commands = rehearsal, "classify duffing"
    ours, peer = np.min(
        [[command_seconds(c).cpu for c in commands] for _ in range(_ROUNDS)], axis=0
    )
    yield "the laser's rehearsal over the default job, CPU time", ours / peer, "at most 1.5"


def targets(data: Path) -> None:
    found = [*against_qutip(), *against_minirocket(data), *laser_against_the_default_job(data)]
    rows = [[work, f"{ratio:,.{0 if ratio > 20 else 1}f}", wanted] for work, ratio, wanted in found]
    print_table(["work", "measured", "target"], rows)


def engine_cases() -> Iterator[tuple[str, qrc.Engine, qrc.Reservoir, int]]:
    """Each with the input values of one long signal. A batch has as many in each of 4 signals."""
    aah, ising, exact = qrc.Reservoir.aah, qrc.Reservoir.ising, qrc.ExactEngine()
    coarse, device = qrc.Trotter(dt=None), qrc.Device.load().realistic()
    ideal, noisy = qrc.EmulatorEngine(coarse, 256), qrc.EmulatorEngine(coarse, 256, 0, device)
    closed, written = aah(7, dissipation=None), ising(5, encoding="state")
    yield "exact: closed, 7 sites", exact, closed, 12_800
    yield "exact: closed, 90 sites", exact, aah(90, dissipation=None), 128
    yield "exact: fermionic jumps, 11", exact, aah(11), 1280
    yield "exact: qubit jumps, 7", exact, aah(7, dissipation=QUBIT_JUMPS), 640
    yield "exact: V = 1, closed, 11", exact, aah(11, dissipation=None, interaction=1), 256
    yield "exact: Ising, closed, 10", exact, ising(10), 128
    yield "exact: GUE, 6", exact, aah(6, scramble=qrc.Scramble("gue")), 640
    yield "exact: written state, 5", exact, written, 2560
    yield "exact: resets, 7", exact, aah(7, n_nodes=1, reset_sites="ends"), 1280
    yield "exact: own circuit, 8", exact, users_circuit("unitary"), 640
    yield "emulator: closed, 7", ideal, closed, 640
    yield "emulator: fermionic jumps, 7", ideal, aah(7), 256
    yield "emulator: device, 7", noisy, closed, 256
    yield "emulator: device, Ising, 6", noisy, ising(6), 128
    yield (
        "emulator: device, resets, 7",
        noisy,
        aah(7, dissipation=None, n_nodes=1, reset_sites="ends"),
        256,
    )
    yield (
        "emulator: device, own circuit",
        qrc.EmulatorEngine(None, 256, 0, device),
        users_circuit("unitary"),
        128,
    )
    yield "Aer: closed, 7", qrc.AerEngine(coarse, 256), closed, 64
    yield "dynamics: 5", qrc.DynamicsEngine(), aah(5), 64
    transmons = qrc.DynamicsEngine(transmons=qrc.Transmons())
    yield "dynamics: transmons, 5", transmons, aah(5, dissipation=None), 256


def engines(_: Path) -> None:
    rows = []
    for name, engine, reservoir, n_steps in engine_cases():
        shapes = (1, 4), (1, n_steps), (64, n_steps // 16)
        small, long, batch = (
            wall_seconds(partial(engine.run, reservoir, oracle.signals(*shape))) for shape in shapes
        )
        figures = small * 1e3, long / n_steps * 1e6, batch / (4 * n_steps) * 1e6
        rows.append([name, *(f"{each:,.1f}" for each in figures)])
        note(" ".join(rows[-1]))
    print_table(["run", "4 values (ms)", "one long signal (µs a value)", "64 signals"], rows)


def two_resonances(n_signals: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy waves of two periods, on which no default was chosen, and which period each has."""
    rng, labels = np.random.default_rng(0), np.arange(n_signals) % 2
    phases = np.outer(0.3 + 0.05 * labels, np.arange(length)) + rng.uniform(0, 7, (n_signals, 1))
    return np.sin(phases) + 0.5 * rng.normal(size=phases.shape), labels


def estimator_cases(n_signals: int, length: int) -> dict[str, Work]:
    signals, labels = two_resonances(n_signals, length)
    series, channels = two_resonances(1, 10 * length)[0][0], np.dstack([signals, signals[::-1]])
    noisy = qrc.EmulatorEngine(qrc.Trotter(dt=None), 64, 0, qrc.Device.load().realistic())
    windows = partial(qrc.ReservoirClassifier, protocol=qrc.Windows(stride=None))
    fitted, forecaster = qrc.ReservoirClassifier().fit(signals, labels), qrc.ReservoirForecaster()
    return {
        "classifier: fit": lambda: qrc.ReservoirClassifier().fit(signals, labels),
        "classifier: predict one": lambda: fitted.predict(signals[:1]),
        "classifier: two channels": lambda: qrc.ReservoirClassifier().fit(channels, labels),
        "classifier: Windows": lambda: windows().fit(signals, labels),
        "classifier: Windows, device": lambda: windows(engine=noisy).fit(signals, labels),
        "regressor: fit": lambda: qrc.ReservoirRegressor().fit(signals, signals.std(axis=1)),
        "forecaster: fit": lambda: forecaster.fit(series),
        "forecaster: predict": lambda: forecaster.predict(length),
    }


def estimators(_: Path) -> None:
    small, large = estimator_cases(20, 60), estimator_cases(200, 600)
    rows = [[n, *(f"{wall_seconds(each[n]):.3g}" for each in (small, large))] for n in small]
    print_table(["seconds", "20 signals of 60", "200 signals of 600"], rows)


COMMANDS = (
    "classify signals.csv --engine exact",
    "classify signals.csv --out trained",
    "predict trained signals.csv",
    "regress numbers.csv --target size --engine exact",
    "tune signals.csv --out tuned",
    "sweep trained/experiment.toml --over reservoir.delta=0.5,2 --out swept",
    "ibm plan trained/experiment.toml",
    "forecast series.csv",
    "forecast series.csv --horizon 24",
    "forecast series.csv --preset streaming --device fake_kingston",
    "screen series.csv",
    "compare duffing --steps {steps}",
    "compare duffing --preset faithful --steps {steps}",
    "compare duffing --engine dynamics --sites {sites} --steps 4",
    "export duffing --sites {sites} --out exported",
    "calibrate fake_fez --sites {sites} --out calibrated",
    "study trotter --sites {sites}",
    "study shots duffing --n-per-class {per_class}",
    "study noise duffing --n-per-class {per_class}",
    "study capacity --sites {sites}",
)
SIZES = (
    {"n_signals": 20, "length": 60, "steps": 4, "sites": 5, "per_class": 10},
    {"n_signals": 200, "length": 600, "steps": 24, "sites": 9, "per_class": 100},
)


def write_inputs(folder: str, n_signals: int, length: int) -> None:
    signals, labels = two_resonances(n_signals, length)
    table = pd.DataFrame(signals).add_prefix("t")
    table.assign(label=labels).to_csv(f"{folder}/signals.csv", index=False)
    table.assign(size=signals.std(axis=1)).to_csv(f"{folder}/numbers.csv", index=False)
    series = pd.DataFrame({"value": two_resonances(1, 10 * length)[0][0]})
    series.to_csv(f"{folder}/series.csv", index=False)


def commands(_: Path) -> None:
    columns = []
    for size in (SIZES[0], *SIZES):  # the first round compiles the kernels
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(folder, size["n_signals"], size["length"])
            columns.append([])
            for command in COMMANDS:
                columns[-1].append(f"{command_seconds(command.format(**size), folder).wall:.1f}")
                shutil.rmtree(f"{folder}/results", ignore_errors=True)
                note(f"{command}: {columns[-1][-1]} s")
    rows = list(map(list, zip(COMMANDS, *columns[1:], strict=True)))
    print_table(["qrc-hw", "small (s)", "large (s)"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (targets, engines, estimators, commands)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))

"""The noisy emulator on long free chains: `python -m benchmarks.long_chains`."""

import resource
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np

import qrc_hw as qrc
from benchmarks.accuracy import HARDWARE, RANDOM_PHASE, sampled_row, seeded
from qrc_hw.cli.output import print_table
from qrc_hw.devices.noise import block_ns, with_stray_phases
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import as_observables
from qrc_hw.solvers.gaussian.covariance import Covariance
from qrc_hw.tasks.classify import classification_of
from tests import aer_peer, oracle

_SHOTS = 4_000_000  # which leave at most 0.00025 of sampling error


def against_density_matrix(device: str, n_sites: int, preset: str) -> list[str]:
    """The largest differences over four windows, on the best and on the worst tile."""
    experiment = qrc.PRESETS[preset].changed({"device": device, "reservoir.n_sites": n_sites})
    plan, pairs = experiment.engine().plan(experiment.reservoir), as_observables("pairs", n_sites)
    feed = Feed(oracle.signals(4, 7, 1), np.array([7 * experiment.reservoir.n_nodes - 1]))
    ideal, found = plan.circuits.compile(plan.reservoir, feed, plan.seeds(feed, 0)), []
    for chain in (plan.chains[0], plan.chains[-1]):
        circuits = replace(ideal, program=with_stray_phases(ideal.program, chain))
        keys = np.arange(4, dtype=np.uint64)[:, None]
        theirs = pairs.from_probabilities(qrc.AerEngine().execute(circuits, chain))
        noiseless = pairs.from_probabilities(qrc.AerEngine().execute(ideal))
        means = Covariance().moments(circuits, chain, pairs.pairs, keys).mean(axis=2)
        outcomes = Covariance().shots(circuits, chain, _SHOTS, keys)[:, 0]
        numbers = [bits @ (1 << np.arange(n_sites)) for bits in outcomes]
        shares = np.array([[np.bincount(n, minlength=2**n_sites) / _SHOTS] for n in numbers])
        differences = [noiseless, means[..., :n_sites], means, pairs.from_probabilities(shares)]
        errors = [np.abs(each - theirs[..., : each.shape[-1]]).max() for each in differences]
        ns = circuits.program.total(lambda part, c=chain: block_ns(part, c), circuits.stops[-1])
        found.append([ns / 1000 / min(qubit.t1_us for qubit in chain.qubits), *errors])
    return [device, preset, str(n_sites), *(f"{x:.2g}" for x in np.max(found, axis=0))]


def beside_aer() -> None:
    cases = [("fake_kingston", n, "hardware") for n in (4, 6, 8, 10)]
    cases += [("fake_kingston", 10, "compressed")]
    cases += [(device, 8, "hardware") for device in ("fake_torino", "fake_sherbrooke")]
    headings = ["device", "preset", "N", "t/T1", "noise", "⟨n_j⟩", "pairs", "shots"]
    print_table(headings, [against_density_matrix(*case) for case in cases])
    deviations, effect = aer_peer.clifford_deviations(100, 7, 4000)
    print(
        f"100 sites against the stabiliser method, in standard errors of {len(deviations)} values: "
        f"rms {np.sqrt((deviations**2).mean()):.2f}, largest {np.abs(deviations).max():.1f}, "
        f"effect of the noise {effect:.0f}"
    )


def whole_job() -> None:
    start, arguments = time.perf_counter(), ["classify", "duffing", "--sites", "100"]
    subprocess.run([sys.executable, "-m", "qrc_hw", *arguments], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{time.perf_counter() - start:.0f} s and {usage.ru_maxrss / 1e6:.2f} GB")


def within_a_minute(experiment: qrc.Experiment, n_sites: int) -> qrc.Experiment:
    """The preset's windows and shots, cut down by equal factors until they fit."""
    experiment = experiment.changed({"reservoir.n_sites": n_sites})
    task = classification_of(experiment)
    experiment, budget = task.settled(), task.budget(60.0)
    share = min(1.0, budget.seconds / budget.needed(experiment))
    fewer_shots = replace(experiment, shots=round(HARDWARE.shots * share**0.5))
    return budget.with_most_windows(fewer_shots, experiment.protocol.n_windows)


def accuracy_against_length() -> None:
    rows = []
    for n_sites in (8, 12, 16, 24, 32, 50, 100):
        experiments = [within_a_minute(each, n_sites) for each in seeded(RANDOM_PHASE)]
        first, neighbours = experiments[0], [replace(e, observables="all") for e in experiments]
        tiles = first.engine().plan(first.reservoir).tiles
        row = [n_sites, len(tiles), first.protocol.n_windows, first.shots]
        rows.append([*row, *sampled_row(experiments), sampled_row(neighbours)[0]])
    headings = ["N", "tiles", "windows", "shots", "%", "QPU seconds", "% with neighbours only"]
    print_table(headings, rows)


if __name__ == "__main__":
    whole_job()
    beside_aer()
    accuracy_against_length()

from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.execution.engines.emulator import RoughEngine
from qrc_hw.learning.features import FeatureMap
from qrc_hw.tasks.tune import search
from tests import oracle

TUNE = ["tune", "train.npz", "--sites", 3, "--device", "fake_manila", "--out", "out"]
TUNE += ["--max-qpu-seconds", 30, "--trials", 10]


def save_slow_tones(path, seed, length=900):
    """Under strong noise, so that only long blocks tell the two periods apart."""
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], 10)
    phases = np.arange(length) / np.where(labels, 50, 14)[:, None] + rng.uniform(0, 7, (20, 1))
    np.savez(path, X=np.sin(phases) + 0.5 * rng.normal(size=phases.shape), y=labels)


@pytest.fixture
def seen(cli, monkeypatch):
    """The signals of each run that a search starts. The one at `seen.stop_at` is interrupted."""
    save_slow_tones("train.npz", 0)
    save_slow_tones("test.npz", 1)
    transform = FeatureMap.transform

    class Runs(list):
        stop_at = None

    def listed(feature_map, signals, engine, **options):
        runs.append({signal.tobytes() for signal in signals})
        if len(runs) == runs.stop_at:
            raise KeyboardInterrupt
        return transform(feature_map, signals, engine, **options)

    runs = Runs()
    monkeypatch.setattr(FeatureMap, "transform", listed)
    monkeypatch.setattr(search, "_SHARES_OF_BUDGET", (0.5, 1))
    monkeypatch.setattr(search, "_FINALISTS", 2)
    return runs


@pytest.mark.usefixtures("rendered_figures")
def test_it_resumes_fits_the_budget_and_keeps_the_test_file(cli, seen):
    command, seen.stop_at = [*TUNE, "--test", "test.npz", "--interaction", 1, "--trials", 20], 5
    command += ["--device", "fake_torino", "--tiles", 2]  # Manila's noise would bury these signals
    assert cli.run(*command)[0] == 130
    result = cli.json(*command)
    n_runs = len(seen)
    assert n_runs == len(list(Path("out/runs").iterdir())) + 1
    assert cli.json(*command) == result and len(seen) == n_runs
    assert "--force" in cli.error(*command, "--seed", 1)
    assert set().union(*seen) == {signal.tobytes() for signal in np.load("train.npz")["X"]}

    assert result["settings"]["interaction"] == 1 and result["settings"]["stride"] > 3
    assert Path("out/tune.png").stat().st_size > 10_000
    plan = cli.json("ibm", "plan", "out/experiment.toml")
    assert 28 <= plan["max_qpu_seconds"] == result["max_qpu_seconds"] <= 30
    scored = cli.json("run", "out/experiment.toml")
    assert scored["read"]["test"]["source"].startswith("test.npz") and scored["accuracy"] >= 0.9


def test_without_a_test_file_it_sets_signals_aside_and_scores_on_those(cli, seen):
    cli.text(*TUNE, "--trials", 3, "--shots", 50)
    searched = set().union(*seen)
    result = qrc.run(qrc.Experiment.load("out/experiment.toml"))
    data = result.task.data
    ((train, test),) = data.splits
    assert searched == {data.signals[i].tobytes() for i in train} and len(test) == 6
    assert result.cost["shots"] == 50 and result.cost["max_qpu_seconds"] <= 30


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--max-qpu-seconds", 3], "needs at least"),
        (["--max-qpu-seconds", -1], "must be positive"),
        (["--device", "none"], "needs a device"),
        (["--preset", "paper"], "needs windows at one time scale"),
        (["--trials", 0], "at least 1"),
    ],
)
def test_an_impossible_search_is_refused_at_once(cli, seen, arguments, cause):
    assert cause in cli.error(*TUNE, *arguments) and not seen


def test_the_rough_noise_costs_a_readout_what_the_rehearsals_does():
    experiment, signals = qrc.PRESETS["hardware"], oracle.signals(112, 11)
    ideal = qrc.EmulatorEngine(experiment.circuits, None).run(experiment.reservoir, signals, [-1])
    truth, ratios = ideal.values - ideal.values.mean(axis=0), []
    for engine in (experiment.engine(), RoughEngine(**vars(experiment.engine()))):
        values = engine.run(experiment.reservoir, signals, [-1]).values
        values -= values.mean(axis=0)
        slope = (values * truth).sum() / (truth**2).sum()
        ratios.append(np.std(values / slope - truth))
    assert ratios[1] == pytest.approx(ratios[0], rel=0.35)


def test_the_rough_engine_keeps_the_damping_on_a_device():
    damped = qrc.Reservoir.aah(4, hold=1, n_nodes=1, dissipation=qrc.Dissipation(0, 0.3, 0))
    engine = RoughEngine(qrc.Trotter(dt=None), 10**9, 0, qrc.Device.load("fake_manila"))
    trace = engine.run(damped, [[0.1, 0.2]], [-1], "occupations")
    assert trace.values.sum() == pytest.approx(2 * np.exp(-0.6), abs=1e-3)

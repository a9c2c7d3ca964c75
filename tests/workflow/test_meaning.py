"""A score is for the experiment as it stands, on signals that were not trained on."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from qrc_hw.datasets import Dataset

SMALL = qrc.PRESETS["hardware"].changed(
    {
        "data.n_per_class": 6,
        "reservoir.n_sites": 4,
        "device": "fake_manila",
        "protocol.n_windows": 4,
    }
)
EXACT = SMALL.changed({"engine": "exact"})
FAST = ["--engine", "exact", "--sites", 4, "--n-windows", 4]


def test_data_follows_the_settings_however_they_are_changed():
    def kept(experiment):
        return qrc.within_budget(experiment, 8)

    experiment = kept(SMALL)
    exponents = qrc.datasets.duffing(n_per_class=6, seed=0).lyapunov
    regression = qrc.regress(experiment, qrc.ExactEngine())
    np.testing.assert_array_equal(regression.task.labels, exponents)
    as_classes = qrc.classify(kept(SMALL.changed({"task.kind": "regress"})), qrc.ExactEngine())
    assert as_classes.summary()["n_classes"] == 2

    reseeded = qrc.datasets.duffing(n_per_class=6, seed=5).signals
    np.testing.assert_array_equal(
        np.squeeze(replace(experiment, seed=5).load_data().signals), reseeded
    )
    assert len(replace(experiment, data=replace(experiment.data, n_per_class=3)).load_data()) == 6


def test_an_engine_takes_what_was_left_unset_from_the_experiment():
    own, given = (qrc.run(SMALL, engine) for engine in (None, qrc.EmulatorEngine()))
    np.testing.assert_array_equal(given.main.features, own.main.features)
    ideal = qrc.run(SMALL, qrc.EmulatorEngine(shots=None, device=None))
    np.testing.assert_allclose(ideal.main.features, own.controls["noiseless"].features, atol=1e-9)
    sampler = SMALL.completed(qrc.SamplerEngine(StatevectorSampler(), shots=256))
    assert (sampler.circuits, sampler.shots, sampler.seed) == (SMALL.circuits, 256, 0)


def test_compare_keeps_every_engine():
    engines = [qrc.EmulatorEngine(qrc.Trotter(order), None) for order in (1, 2)]
    result = qrc.compare(qrc.Reservoir.aah(3), [0.3, -0.8], [*engines, qrc.ExactEngine()])
    errors = {name: row["rms_error"] for name, row in result.summary().items()}
    assert list(errors) == ["emulator", "emulator_2", "exact_2"]
    assert errors["emulator"] > 3 * errors["emulator_2"] > errors["exact_2"] == 0
    assert {"exact", *errors} <= set(result.table())


def noise_with_labels(n_signals, seed=0):
    return np.random.default_rng(seed).normal(size=(n_signals, 20)), np.arange(n_signals) % 2


def test_copies_stay_on_one_side_of_a_split(cli):
    signals, labels = noise_with_labels(40)
    np.savez("copies.npz", X=np.tile(signals, (4, 1)), y=np.tile(labels, 4))
    result = cli.json("classify", "copies.npz", *FAST)
    low, high = result["accuracy_interval"]
    assert result["n_copies"] == 120 and low < 0.5 < high and high - low > 0.3
    assert "120 signal(s) are copies" in cli.text("classify", "copies.npz", *FAST)


def test_copies_join_their_groups_and_a_rescaled_signal_is_a_copy_if_it_is_scaled_alone():
    signals, labels = noise_with_labels(40)
    signals[20:] = 3 * signals[:20] + 1
    data = Dataset(signals, labels, groups=np.arange(40) // 2)
    problem = qrc.classify(qrc.Experiment.of(data, EXACT)).task
    assert (problem.n_copies, len(set(problem.groups))) == (20, 10)
    assert all(set(train % 20).isdisjoint(test % 20) for train, test in problem.data.splits)
    by_size = qrc.Experiment.of(data, replace(EXACT, input_scaling="per_channel"))
    assert qrc.classify(by_size).task.n_copies == 0


def test_test_signals_that_were_trained_on_are_predicted_but_not_scored(cli):
    (signals, labels), (fresh, fresh_labels) = noise_with_labels(30), noise_with_labels(10, 1)
    np.savez("train.npz", X=signals, y=labels)
    np.savez("fresh.npz", X=fresh, y=fresh_labels)
    np.savez("test.npz", X=np.r_[signals[:24], fresh], y=np.r_[labels[:24], fresh_labels])
    command = ["classify", "train.npz", *FAST, "--test"]
    shared, clean = cli.json(*command, "test.npz", "--out", "out"), cli.json(*command, "fresh.npz")
    for key in ("accuracy", "accuracy_interval", "baselines"):
        assert shared[key] == clean[key]
    assert shared["n_tests_left_out"] == 24
    assert len(np.loadtxt("out/predictions.csv", delimiter=",", skiprows=1)) == 34
    assert "24 of the 34 test signals are copies" in cli.run(*command, "test.npz")[2]
    assert "every test signal is a copy" in cli.error(*command, "train.npz")


def spins(terms, drive, **settings):
    return qrc.Reservoir.from_paulis(SparsePauliOp(terms), [drive], dissipation=None, **settings)


CLOSED = {"dissipation": None, "n_nodes": 1}
TWO_PAIRS = np.kron(np.eye(2), [[0, 1], [1, 0]])
DEAF = {
    "diagonal": (spins(["IZZ", "ZZI"], "IIZ"), "all"),
    "no drive": (qrc.Reservoir.aah(3, kappa=0), "all"),
    "a drive on every site": (qrc.Reservoir.aah(3, input_sites=[[1, 2, 3]]), "all"),
    "a conserved observable": (qrc.Reservoir.aah(3, **CLOSED), [{"IIZ": 1, "IZI": 1, "ZII": 1}]),
    "no path": (qrc.Reservoir.from_hopping(TWO_PAIRS, **CLOSED), ["ZIII"]),
    "too large to try": (qrc.Reservoir.ising(40, field=0), "occupations"),
}


@pytest.mark.parametrize("name", DEAF)
def test_a_reservoir_that_the_input_cannot_affect_gives_no_score(name):
    (reservoir, observables), (signals, labels) = DEAF[name], noise_with_labels(8)
    with pytest.raises(qrc.InputError, match="cannot change these observables"):
        qrc.ReservoirClassifier(reservoir, observables=observables).fit(signals, labels)


@pytest.mark.parametrize("task", ["classify", "forecast", "screen"])
def test_every_task_refuses_such_a_reservoir(task):
    experiment = replace(qrc.Experiment.preset("compressed", task), reservoir=DEAF["no drive"][0])
    data = {"data.n_per_class": 3} if task == "classify" else {"data.source": "mackey-glass"}
    with pytest.raises(qrc.InputError, match="cannot change these observables"):
        qrc.run(experiment.changed(data))


def test_a_response_that_takes_long_to_arrive_is_accepted():
    far_end, (signals, labels) = ["Z" + "I" * 13], noise_with_labels(8)
    reservoir = qrc.Reservoir.aah(14, delta=0.1, hold=0.5, **CLOSED)
    model = qrc.ReservoirClassifier(reservoir, qrc.Windows(18, 2, 1), observables=far_end)
    assert model.fit(signals, labels).predict(signals).shape == (8,)
    with pytest.raises(qrc.InputError, match="cannot change"):
        model.set_params(protocol__lengths=2).fit(signals, labels)

"""Sizes that cannot work are refused before any engine runs or memory is taken."""

import tracemalloc

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw import memory

HUGE = 10**21
CLASSIFY = "classify logistic --n-per-class 2 --preset compressed"


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        (f"{CLASSIFY} --sites {HUGE}", "limited to 2,048"),
        (f"{CLASSIFY} --sites 200 --engine exact --dephasing 0.1", "sites would fit"),
        (f"{CLASSIFY} --sites 40 --device none --engine aer", "sites would fit"),
        (f"{CLASSIFY} --sites 40 --engine dynamics", "sites would fit"),
        (f"{CLASSIFY} --shots {10**12}", "limited to 1,000,000,000,"),
        (f"{CLASSIFY} --shots {10**12} --engine dynamics", "limited to 1,000,000,000,"),
        (f"compare logistic --shots {HUGE}", "limited to 1,000,000,000,"),
        (f"study capacity --shots {10**12}", "limited to 1,000,000,000,"),
        (f"study shots logistic --n-per-class 2 --shots {10**12}", "limited to 1,000,000,000,"),
        (f"{CLASSIFY} --sites 20 --device none --shots {10**9}", "shots would fit"),
        (f"{CLASSIFY} --window {HUGE}", "it has 1500 samples"),
        (f"{CLASSIFY} --dt 1e-320", "limit is 1,000,000"),
        (f"{CLASSIFY} --dt 1e-5", "limit is 1,000,000"),
        (f"{CLASSIFY} --jumps qubit --circuits trotter --mitigation postselect", "qubit jumps"),
        (f"compare logistic --steps {HUGE}", "has 1,500 samples"),
        ("compare logistic --sites 100 --jumps none", "sites would fit"),
        ("compare logistic --dt 2e-5", "gates would fit"),
        ("export logistic --circuits trotter --dt 1e-9", "limit is 1,000,000"),
        ("export logistic --circuits trotter --dt 2e-6", "gates would fit"),
        (f"forecast narma --window {HUGE}", "limited to 20,000,000"),
        (f"forecast narma --ahead {HUGE}", "limited to 20,000,000"),
        ("forecast narma --engine aer --device none --sites 40", "sites would fit"),
        (f"screen noise.npy --surrogates {HUGE}", "limited to 100,000"),
        ("screen noise.npy --surrogates 100000 --sites 2000", "surrogates would fit"),
        ("study trotter logistic --n-per-class 2 --dt 1e-6", "limit is 1,000,000"),
        (
            "study noise logistic --n-per-class 2 --sites 20 --interaction 1",
            "observables would fit",
        ),
        ("study shots logistic --n-per-class 2 --sites 20", "over the limit of 2e+11"),
        ("ibm plan logistic --n-per-class 2 --shots 100000000", "limited to 5,000,000"),
        ("ibm plan logistic --n-per-class 2 --dt 1e-4", "limit of 5,000,000"),
    ],
)
def test_refused_with_the_limit(cli, monkeypatch, command, limit):
    def run(*arguments):
        pytest.fail("an engine was started")

    for engine in (qrc.ExactEngine, qrc.EmulatorEngine, qrc.AerEngine, qrc.DynamicsEngine):
        monkeypatch.setattr(engine, "stream", run)
    monkeypatch.setattr(memory, "memory_budget", lambda: 4 * 10**9)
    np.save("noise.npy", np.random.default_rng(0).normal(size=300))
    assert limit in cli.error(*command.split())


@pytest.mark.parametrize(
    "work",
    [
        lambda: qrc.ExactEngine().run(qrc.Reservoir.aah(n_nodes=10_000), np.ones((1, 10**6))),
        lambda: qrc.ReservoirFeatures(protocol=qrc.Windows(500_000, 10**9)).fit([np.ones(10**6)]),
        lambda: qrc.Compressed().circuit(qrc.Reservoir.aah(dissipation=qrc.Dissipation(1e15)), [1]),
    ],
)
def test_no_memory_is_taken_first(work):
    tracemalloc.start()
    try:
        with pytest.raises(qrc.InputError, match="would fit"):
            work()
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()

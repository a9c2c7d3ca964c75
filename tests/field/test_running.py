"""Kept states, feedback, and readings that are rewound."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit_aer.primitives import SamplerV2

import qrc_hw as qrc
from qrc_hw.execution import rewinding
from qrc_hw.solvers.gates import general
from tests.field.plain import circuit_readings, layered_step, random_step
from tests.field.test_hamiltonians import MODELS

SIGNALS = np.random.default_rng(3).uniform(-1, 1, (2, 6))
CHAIN = qrc.Reservoir.aah(4, n_nodes=2, hold=0.5)
CLOSED = replace(CHAIN, dissipation=None)
RESETS = replace(CLOSED, n_nodes=1, reset_sites=[1, 4])
MEASURING = qrc.Reservoir.from_circuit(*random_step(2, n_inputs=1))
DEVICE = qrc.Device.load()
EXACT, STEPS = qrc.ExactEngine(), qrc.Trotter(dt=0.25)


def in_pieces(engine, reservoir, observables):
    running = engine.start(reservoir, observables)
    traces = [running.step(SIGNALS[:, steps]) for steps in (slice(1), slice(1, 4), slice(4, 6))]
    assert running.n_steps == 6
    return np.hstack([t.values for t in traces]), np.hstack([t.times for t in traces])


@pytest.mark.parametrize(
    ("engine", "reservoir", "observables"),
    [
        (EXACT, CLOSED, "pairs"),
        (EXACT, replace(CHAIN, dissipation=qrc.Dissipation(0, 0.3)), "outcomes"),
        (EXACT, CHAIN, "all"),
        (EXACT, CHAIN, "outcomes"),
        (EXACT, replace(CLOSED, interaction=1.0), "all"),
        (EXACT, replace(CHAIN, dissipation=qrc.Dissipation(jumps="qubit")), ["XXII"]),
        (EXACT, replace(CLOSED, scramble=qrc.Scramble("gue")), "all"),
        (EXACT, RESETS, "pairs"),
        (EXACT, RESETS, "outcomes"),
        (EXACT, MODELS["paulis"], "all"),
        (EXACT, MODELS["own jumps"], "all"),
        (EXACT, MEASURING, "all"),
        (qrc.EmulatorEngine(STEPS, None), CLOSED, ["XXII", "IIIZ"]),
        (qrc.EmulatorEngine(STEPS, None), CHAIN, "all"),
        (qrc.EmulatorEngine(STEPS, None), RESETS, "all"),
        (
            qrc.EmulatorEngine(STEPS, None),
            qrc.Reservoir.aah(16, n_nodes=1, dissipation=None),
            "all",
        ),
        (qrc.EmulatorEngine(qrc.Compressed(), None), CLOSED, "all"),
        (qrc.EmulatorEngine(STEPS, None, 0, DEVICE, tiles=2), MODELS["paulis"], "all"),
        (qrc.AerEngine(STEPS, None), CLOSED, "all"),
        (qrc.AerEngine(STEPS, None), MODELS["own jumps"], "all"),
        (qrc.AerEngine(None, None), MEASURING, "all"),
    ],
)
def test_pieces_give_what_one_run_gives(engine, reservoir, observables):
    whole = engine.run(reservoir, SIGNALS, observables=observables)
    values, times = in_pieces(engine, reservoir, observables)
    np.testing.assert_allclose(values, whole.values, atol=1e-8)
    np.testing.assert_allclose(times, whole.times)


def test_the_state_is_kept_and_not_worked_out_again(monkeypatch):
    n_blocks, run_passes = [], general.run_passes
    counted = lambda *given: n_blocks.append(given[3].shape[1]) or run_passes(*given)  # noqa: E731
    monkeypatch.setattr(general, "run_passes", counted)
    running = qrc.EmulatorEngine(STEPS, None).start(CLOSED)
    for value in SIGNALS[0]:
        running.step(value)
    assert n_blocks == [2] * 6


def test_a_refused_piece_changes_nothing_and_equal_pieces_have_other_shots():
    running = EXACT.start(CLOSED)
    running.step(SIGNALS[:, :3])
    for values, message in (([0.1, 0.2], "runs 2 signal"), ([[1e9], [0]], "too fast")):
        with pytest.raises(qrc.InputError, match=message):
            running.step(values)
    expected = EXACT.run(CLOSED, SIGNALS).values[:, 6:]
    np.testing.assert_allclose(running.step(SIGNALS[:, 3:]).values, expected, atol=1e-10)

    forgetful = qrc.Reservoir.from_circuit(layered_step(resets=(0, 1, 2))[0])
    sampled = qrc.EmulatorEngine(shots=1000, seed=0).start(forgetful)
    first, second = (sampled.step(0.3).values for _ in range(2))
    assert 0 < np.abs(first - second).max() < 0.1


@pytest.mark.parametrize(
    "engine", [EXACT, qrc.EmulatorEngine(shots=None), qrc.AerEngine(shots=None)]
)
def test_feedback_agrees_with_a_plain_loop(engine):
    step, s, f = layered_step(feedback=True)
    reservoir = qrc.Reservoir.from_circuit(step, [s], {f: "XIZ"})
    expected = [circuit_readings(step, [s], each, feedback={f: "XIZ"}) for each in SIGNALS]
    found = engine.run(reservoir, SIGNALS, [5, 2], "outcomes").values
    np.testing.assert_allclose(found, np.array(expected)[:, [5, 2]], atol=1e-10)
    np.testing.assert_allclose(in_pieces(engine, reservoir, "outcomes")[0], expected, atol=1e-10)


def test_the_mean_that_is_fed_back_is_the_one_that_was_sampled():
    step, s, f = layered_step(measures=True, feedback=True)
    reservoir = qrc.Reservoir.from_circuit(step, [s], {f: "IIZ"})
    z = qrc.EmulatorEngine(shots=5000, seed=0).run(reservoir, SIGNALS, None, ["Z"]).values
    fed = np.dstack([SIGNALS, np.pad(z[:, :-1], [(0, 0), (1, 0), (0, 0)])])
    assert np.abs(z - EXACT.run(reservoir.open_loop, fed, None, ["Z"]).values).max() < 0.05
    assert np.abs(z - EXACT.run(reservoir.open_loop, fed * [1, -1], None, ["Z"]).values).max() > 0.1


def test_feedback_is_a_further_channel_of_a_hamiltonian():
    reservoir = replace(CHAIN, feedback=["IIZI"])
    z = EXACT.run(reservoir, SIGNALS, None, ["IIZI"]).values
    fed = np.dstack([SIGNALS, np.pad(z[:, 1:-1:2], [(0, 0), (1, 0), (0, 0)])])
    np.testing.assert_allclose(z, EXACT.run(CHAIN, fed, None, ["IIZI"]).values, atol=1e-9)


def test_an_engine_that_may_be_billed_refuses_a_loop_with_its_cost():
    engine = qrc.SamplerEngine(SamplerV2())
    with pytest.raises(qrc.InputError, match=r"a job for each step.* 16 s for these 6 steps"):
        engine.run(replace(CLOSED, feedback=["IIZI"]), SIGNALS)
    with pytest.raises(qrc.InputError, match="a job for each step"):
        engine.start(CLOSED)


def test_rewound_readings_are_those_of_their_windows(monkeypatch):
    monkeypatch.setattr(rewinding, "_NUMBERS_AT_ONCE", 20)
    engine, reservoir = qrc.EmulatorEngine(STEPS, None), MODELS["paulis"]
    readings = [11, 0, 5, 6, 9]
    found = engine.run(replace(reservoir, rewind=3), SIGNALS, readings)
    for index, reading in enumerate(readings):
        window = SIGNALS[:, max(0, reading // 2 - 2) : reading // 2 + 1]
        expected = engine.run(reservoir, window, [reading % 2 - 2]).values[:, 0]
        np.testing.assert_allclose(found.values[:, index], expected, atol=1e-12)
    np.testing.assert_allclose(found.times, (np.array(readings) + 1) / 2)


def test_a_device_restarts_from_as_far_back_as_is_remembered():
    reservoir = qrc.Reservoir.from_paulis(
        MODELS["paulis"].paulis.h0, encoding="state", hold=2.0, n_nodes=1, dissipation=None
    )
    memory = rewinding.measured_memory(reservoir, 1, 1000)
    assert memory.length == 27  # run folders depend on it
    signals = np.random.default_rng(5).uniform(-1, 1, (200, 80))
    signals[:100, 40:], signals[100:, 40:] = -1, 1  # the inputs that are forgotten most slowly
    whole, cut = (
        EXACT.run(reservoir, s, [-1]).values for s in (signals, signals[:, -memory.length :])
    )
    assert memory.error / 4 < np.sqrt(((whole - cut) ** 2).mean(axis=0)).max() < 2 * memory.error
    assert rewinding.TOLERANCE / 2 < memory.error <= rewinding.TOLERANCE

    engine = qrc.EmulatorEngine(qrc.Trotter(dt=0.5), None, 0, DEVICE, tiles=1)
    found, windowed = (
        engine.run(reservoir, s, [-1]) for s in (signals[:2], signals[:2, -memory.length :])
    )
    np.testing.assert_allclose(found.values, windowed.values, atol=1e-12)
    with pytest.raises(qrc.InputError, match="rewind=None"):
        replace(engine, shots=10).sample(reservoir, signals[:1])
    assert rewinding.measured_memory(replace(reservoir, hold=0.01), 1, 20) is None


def test_input_that_hardly_varies_is_rewound_no_further_than_it_is_remembered():
    spins = qrc.Reservoir.ising(3, 2.0, encoding="state", hold=1.2, n_nodes=1, seed=3)
    memory = rewinding.measured_memory(spins, 1, 1000)
    wobble = 0.01 * np.random.default_rng(0).uniform(-1, 1, (12, 100))
    signals = np.linspace(-0.99, 0.99, 12)[:, None] + wobble
    whole, cut = (EXACT.run(spins, s, [-1]).values for s in (signals, signals[:, -memory.length :]))
    assert np.abs(whole - cut).max() <= memory.error <= rewinding.TOLERANCE

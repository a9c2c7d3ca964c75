"""Every engine, on the same cases."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import qrc_hw as qrc
from tests import oracle

FINE = qrc.Trotter(order=2, dt=0.005)
# Each engine, and its own error on these cases. A wrong sign, rate or jump costs 0.01 or more.
ENGINES = {
    "exact": (qrc.ExactEngine(), 1e-8),
    "emulator": (qrc.EmulatorEngine(FINE, shots=None), 1e-4),
    "aer": (qrc.AerEngine(FINE, shots=None), 1e-4),
    "dynamics": (qrc.DynamicsEngine(), 1e-7),
}
DISSIPATIONS = {
    "closed": None,
    "dephasing": qrc.Dissipation(0.4, 0.0),
    "loss": qrc.Dissipation(0.0, 0.3, 0.5),
    "fermionic": qrc.Dissipation(0.4, 0.3, 0.5, "fermionic"),
    "qubit": qrc.Dissipation(0.4, 0.3, 0.5, "qubit"),
}
CLOSED = qrc.Reservoir.aah(4, dissipation=None)


@pytest.fixture(params=ENGINES.values(), ids=ENGINES)
def case(request):
    return request.param


@cache
def solved(name):
    reservoir = qrc.Reservoir.aah(4, phi0=0.3, initial_state="1101", dissipation=DISSIPATIONS[name])
    signals = oracle.signals(2, 4)
    return reservoir, signals, np.array([oracle.solve(reservoir, signal) for signal in signals])


@pytest.mark.parametrize("name", DISSIPATIONS)
def test_matches_qutip(case, name):
    engine, tolerance = case
    reservoir, signals, expected = solved(name)
    trace = engine.run(reservoir, signals)
    np.testing.assert_allclose(trace.values, expected, rtol=0, atol=tolerance)
    np.testing.assert_allclose(trace.times, 0.05 * np.arange(1, 21))
    assert trace.stderr.shape == expected.shape and not trace.stderr.any()


def test_two_sites_follow_rabis_formula(case):
    engine, tolerance = case
    trace = engine.run(qrc.Reservoir([0.3, -0.2], dissipation=None), [[0.5] * 4])
    frequency = np.hypot(1, (0.3 + 2 * 0.5 + 0.2) / 2)
    moved = (np.sin(frequency * trace.times) / frequency) ** 2
    expected = np.column_stack([1 - moved, moved, 0 * moved])
    np.testing.assert_allclose(trace.values[0], expected, rtol=0, atol=tolerance)


def test_each_channel_drives_its_site(case):
    engine, tolerance = case
    reservoir = qrc.Reservoir.aah(4, input_sites=[3, 1], dissipation=None)
    signals = oracle.signals(1, 3, 2)
    expected = oracle.solve(reservoir, signals[0], sites=(3, 1))
    np.testing.assert_allclose(engine.run(reservoir, signals).values[0], expected, atol=tolerance)


def test_readings_come_in_the_order_asked(case):
    engine, tolerance = case
    reservoir, signals, expected = solved("closed")
    trace = engine.run(reservoir, signals, read_at=[-1, 2, 7, 2], observables="occupations")
    np.testing.assert_allclose(trace.values, expected[:, [19, 2, 7, 2], :4], atol=tolerance)
    np.testing.assert_allclose(trace.times, [1.0, 0.15, 0.4, 0.15])


@pytest.mark.parametrize(
    ("signals", "options", "message"),
    [
        ([[0.0, np.nan]], {}, "sample 1 of signal 0 .* NaN"),
        ([[0.0], [np.inf]], {}, "sample 0 of signal 1 .* infinite"),
        ([0.0, 1.0], {}, r"shape \(n_signals, n_steps\)"),
        (np.zeros((1, 0)), {}, "not be empty"),
        ([[1j]], {}, "must be real"),
        ([[0.0], [0.0, 1.0]], {}, "regular array"),
        (np.zeros((1, 2, 5)), {}, "5 channels"),
        ([[0.0]], {"read_at": [5]}, "readings 0 to 4"),
        ([[0.0]], {"read_at": [0.5]}, "whole numbers"),
        ([[0.0]], {"observables": "triples"}, "observables must be one of"),
    ],
)
def test_bad_input_is_named(case, signals, options, message):
    with pytest.raises(qrc.InputError, match=message):
        case[0].run(CLOSED, signals, **options)


def test_too_large_a_chain_is_refused_with_what_would_fit(case):
    reservoir = qrc.Reservoir.aah(40, dissipation=qrc.Dissipation(jumps="qubit"))
    if case[0].name == "emulator":  # which goes by light cones, unless it is read as it goes
        reservoir = replace(reservoir, reset_sites=[1], n_nodes=1)
    with pytest.raises(qrc.InputError, match=r"40 sites .* up to \d+ sites would fit"):
        case[0].run(reservoir, [[0.0]])

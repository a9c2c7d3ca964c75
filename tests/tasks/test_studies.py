from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import Statevector

import qrc_hw as qrc
from qrc_hw.devices.calibration import Coupler, Qubit
from qrc_hw.studies import trotter
from qrc_hw.studies.step_limits import Ladder
from qrc_hw.tasks.studies import shots
from tests import oracle

SMALL = ("logistic", "--n-per-class", 6, "--sites", 4)
ON_WINDOWS = {"window_products", "window_random"}


@pytest.mark.parametrize("n_sites", [6, 100])
def test_slopes_are_the_orders(n_sites):
    table = qrc.trotter_study(qrc.Reservoir.aah(n_sites, dissipation=None), oracle.signals(2, 6))
    assert trotter.fitted_slopes(table) == pytest.approx({1: 1, 2: 2, 4: 4}, abs=0.05)
    finest = trotter.worst_over_time(table).groupby("order").first()
    assert (finest.richardson_error < finest.error / 10).all()


@given(
    oracle.reservoirs(jumps=[None], most_sites=7), st.sampled_from([0.1, 1, 5]), st.integers(1, 2)
)
def test_the_bound_is_never_violated(reservoir, amplitude, n_channels):
    signals = amplitude * oracle.signals(2, 3, n_channels)
    table = qrc.trotter_study(reservoir, signals, dts=[reservoir.hold, reservoir.hold / 4])
    assert (table.error <= table.bound + 1e-12).all()


def test_the_first_order_bound_has_its_closed_form():
    # Two sites: ‖[hop, energies]‖ is their difference, and a step's error is dt²/2 times that.
    table = qrc.trotter_study(qrc.Reservoir([0.7, -0.4], dissipation=None), [[0.0]], [1], [0.25])
    assert table.bound[0] == pytest.approx(2 * 0.25**2 / 2 * 1.1)


def test_the_error_is_that_of_the_real_circuit():
    reservoir, signal = qrc.Reservoir.aah(3, n_nodes=1, dissipation=None), [0.4, -0.9]
    state = Statevector(qrc.Trotter(2, 0.125).circuit(reservoir, signal, measure=False))
    measured = [state.probabilities(q)[-1] for q in ([0], [1], [2], [0, 1], [1, 2])]
    row = qrc.trotter_study(reservoir, [signal], [2], [0.125]).iloc[-1]
    assert row.error == pytest.approx(np.abs(measured - oracle.solve(reservoir, signal)[-1]).max())
    assert row.two_qubit_gates == 4 * 4 + 2


@pytest.mark.parametrize(
    "changes",
    [{"interaction": 1.0}, {"reset_sites": [1]}, {"dissipation": qrc.Dissipation(0.5, 0, 0)}],
    ids=str,
)
def test_the_estimate_is_tight_and_extrapolation_never_hurts(changes):
    reservoir = qrc.Reservoir.aah(4, **{"hold": 0.7, "n_nodes": 1, "dissipation": None} | changes)
    worst = trotter.worst_over_time(qrc.trotter_study(reservoir, oracle.signals(2, 4)))
    fine = worst[worst.dt < 0.3]
    assert fine.estimate.to_numpy() == pytest.approx(fine.error.to_numpy(), rel=0.15)
    assert not (worst[["richardson_error", "multi_product_error"]].max(axis=1) > worst.error).any()
    finest = worst.groupby("order").first()
    assert (finest.multi_product_error < finest.richardson_error).all()


def test_the_weights_are_the_textbooks_at_the_power_that_the_steps_show():
    # A first-order formula whose error starts at the second power.
    ladder = Ladder(1, {dt: np.array([1 + dt**2 + 0.1 * dt**3]) for dt in (0.4, 0.2, 0.1, 0.05)})
    assert ladder.multi_product([0.2, 0.1]).weights == pytest.approx([-1 / 3, 4 / 3])
    symmetric = Ladder(2, {dt: np.array([dt**2 + dt**4]) for dt in (0.4, 0.2, 0.1, 0.05)})
    weights = symmetric.multi_product([0.4, 0.2, 0.1]).weights
    assert weights == pytest.approx([1 / 45, -20 / 45, 64 / 45])


def test_fitted_steps_sizes_and_any_observable_have_their_rows():
    chain, signal = qrc.Reservoir.aah(3, n_nodes=1, dissipation=None), [0.4, -0.9, 0.2]
    table = qrc.trotter_study(chain, [signal], [2], [0.25], spans=[3], observables=["IXY"])
    exact = oracle.solve(chain, signal, observables=[oracle.pauli_sum([("IXY", 1)])])[:, 0]
    found = qrc.EmulatorEngine(qrc.Trotter(2, 0.25), None).run(chain, [signal], None, ["IXY"])
    assert table.error[:3].to_numpy() == pytest.approx(np.abs(found.values[0, :, 0] - exact))
    assert table.circuits.tolist() == ["trotter"] * 3 + ["fitted"] * 3 and table.bound.isna().all()

    sizes = trotter.by_size(qrc.trotter_study(chain, [signal], [2], [0.25], sizes=[9]))
    alone = qrc.trotter_study(qrc.Reservoir.aah(9, dissipation=None), [signal], [2], [0.25])
    assert sizes.n_sites.tolist() == [3, 9] and sizes.error[1] == alone.error.max()


def test_no_saturated_formula_is_named_the_best(cli):
    options = ["study", "trotter", *SMALL, "--device", "fake_manila", "--no-accuracy", "--order", 2]
    options += ["--dt", 0.025, "--span", 4, "--size", 3, "--steps", 8, "--force"]
    result = cli.json(*options)
    assert result["rows"][0]["saturated"] and result["best_on_device"] is None
    assert result["best_fitted_on_device"] == {"span": 4, "layers": 5}
    assert "every trotter formula is saturated" in cli.text(*options, "--observable", "occupations")


def test_the_trotter_command(cli, tmp_path):
    sweep = ("--dt", 0.25, "--dt", 0.05, "--order", 1, "--order", 2, "--steps", 6)
    result = cli.json(
        "study", "trotter", *SMALL, *sweep, "--tolerance", 2e-3, "--device", "fake_manila"
    )
    formula = {"order": 2, "dt": 0.05, "fused": True, "steps": 1, "on_a_line": False}
    assert result["cheapest"] == formula
    assert result["best_on_device"]["dt"] == 0.25
    assert all(row["compressed_error"] < row["device_error"] for row in result["rows"])
    assert set(result["reference_accuracies"]) == {"exact", "std", "spectrum", "raw"} | ON_WINDOWS
    assert len(pd.read_csv(tmp_path / "results" / "trotter.csv")) == 4 * 6


def test_sampling_error_falls_as_one_over_root_shots(cli):
    sweep = ("--shots", 1000, "--shots", 100_000, "--device", "fake_manila", "--n-windows", 12)
    # A realistic rehearsal has one readout check, whose few draws would scatter the slope.
    result = cli.json("study", "shots", *SMALL, *sweep, "--noise", "calibrated")
    assert result["slopes"] == pytest.approx({"windows": -0.5, "continuous": -0.5}, abs=0.06)
    assert result["rows"][0]["qpu_seconds"] == pytest.approx(
        2.6 + (144 + 4) * 1000 * 302e-6, rel=0.01
    )


def test_a_lucky_small_budget_does_not_count():
    columns = {
        "shots": [1, 2, 3, 4],
        "accuracy": [0.9, 0.7, 0.88, 0.95],
        "qpu_seconds": [5, 6, 7, 8],
    }
    table = pd.DataFrame(columns).assign(protocol="a", exact_accuracy=0.9)
    assert shots.smallest_budgets(table, 0.02) == {"a": {"shots": 3, "qpu_seconds": 7}}
    assert shots.smallest_budgets(table.assign(exact_accuracy=1.0), 0.02) == {"a": None}


def test_each_kind_of_noise_hurts_and_mitigation_helps(cli):
    sweep = ("--scale", 1, "--scale", 8, "--device", "fake_manila", "--n-windows", 8, "--shots", 0)
    shallow = ("--set", "protocol.lengths=1", "--noise", "calibrated")  # no error saturates
    rows = pd.DataFrame(cli.json("study", "noise", *SMALL, *sweep, *shallow)["rows"])
    errors = rows.set_index(["scale", "mitigation", "source"]).sort_index().feature_error
    assert (errors[8, "none"] > 1.3 * errors[1, "none"]).all()
    assert (errors[8, "auto"] < errors[8, "none"]).all()


def test_the_error_of_coarse_steps_does_not_count_as_noise():
    qubits = [Qubit(1e9, 1e9, 0.0, 32.0, 0.0, 0.0, 2000.0)] * 4
    flawless = qrc.Device("flawless", qubits, [Coupler(q, q + 1, 0.0, 68.0) for q in range(3)])
    small = {"reservoir.n_sites": 4, "protocol.n_windows": 8, "noise": "calibrated"}
    setup = replace(qrc.PRESETS["hardware"].changed(small), device=flawless, shots=None)
    table = qrc.noise_study(qrc.Experiment.of(qrc.datasets.logistic(6), setup), [1], ["gates"])
    assert table.feature_error.max() < 1e-6
    # A flawless device gives the features, and so the interval, of the plain classification.
    alone = qrc.classify(qrc.Experiment.of(qrc.datasets.logistic(6), replace(setup, device=None)))
    assert [table.accuracy_low[0], table.accuracy_high[0]] == alone.summary()["accuracy_interval"]


def test_impossible_sweeps_are_refused_before_any_work(monkeypatch):
    setup = replace(qrc.PRESETS["hardware"], device=qrc.Device.load("fake_manila"))
    experiment = qrc.Experiment.of(qrc.datasets.logistic(3), setup)
    monkeypatch.delattr(qrc.ExactEngine, "stream")
    monkeypatch.setattr(qrc.EmulatorEngine, "stream", None)
    reservoir = setup.reservoir
    for study, message in [
        (lambda: qrc.trotter_study(reservoir, [[0.0]], dts=[]), "dts must list at least 1"),
        (lambda: qrc.trotter_study(reservoir, [[0.0]], dts=[0.25, 0.07]), "does not divide"),
        (
            lambda: qrc.trotter_study(reservoir, [[0.0]], orders=[2, 3]),
            r"orders\[1\] must be one of",
        ),
        (lambda: qrc.shots_study({"a": experiment}, []), "shots must list at least 1"),
        (lambda: qrc.shots_study({"a": experiment}, [100, 0]), r"shots\[1\] must be at least 2"),
        (lambda: qrc.shots_study({"a": experiment}, device=setup.device), "cannot hold"),
        (lambda: qrc.noise_study(experiment, [1, -2]), "must be positive"),
        (lambda: qrc.noise_study(experiment, sources=[]), "sources must list at least 1"),
    ]:
        with pytest.raises(qrc.InputError, match=message):
            study()

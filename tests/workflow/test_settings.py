"""An experiment as a value, as a file, and as changed by --set."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from qrc_hw.settings.base import Typed, to_table
from tests import oracle
from tests.devices.lines import line
from tests.workflow.built_in import TASKS

TINY = ("logistic", "--n-per-class", 3, "--sites", 3, "--n-windows", 4, "--engine", "exact")


def loaded(text, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    return qrc.Experiment.load(tmp_path / "mine.toml")


@pytest.mark.parametrize("task", TASKS)
def test_every_task_survives_a_file(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    experiment = qrc.Experiment.preset(task=task)
    experiment.save("deep/down.toml")
    assert qrc.Experiment.load("deep/down.toml") == experiment


@given(reservoir=oracle.reservoirs())
def test_any_reservoir_and_observables_survive_a_file(tmp_path_factory, reservoir):
    z = SparsePauliOp("Z" * reservoir.n_sites, 0.1 + 0.2)
    experiment = replace(qrc.PRESETS["paper"], reservoir=reservoir, observables=[z], shots=None)
    experiment.save(path := tmp_path_factory.mktemp("file") / "a.toml")
    found = qrc.Experiment.load(path)
    assert (found.reservoir.potential, found.reservoir.rates.t2) == (
        reservoir.potential,
        reservoir.rates.t2,
    )
    assert replace(found, reservoir=reservoir) == experiment


def test_a_realistic_device_survives_a_file(tmp_path):
    experiment = replace(qrc.Experiment(), device=line(4).realistic(scale=3))
    experiment.save(tmp_path / "a.toml")
    device = qrc.Experiment.load(tmp_path / "a.toml").rehearsed_device
    assert device.couplers == experiment.device.couplers and device.as_published() == line(4)


def test_a_short_file_takes_the_rest_from_its_preset(tmp_path):
    text = 'preset = "paper"\n[reservoir]\ndelta = 3\nn_sites = 5\n[circuits]\norder = 1'
    expected = replace(
        qrc.PRESETS["paper"], reservoir=qrc.Reservoir.aah(5, 3.0), circuits=qrc.Trotter(1)
    )
    assert loaded(text, tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[reservoir]\ndetla = 3", r"no setting reservoir.detla; did you mean reservoir.delta\?"),
        ("delta = 3", r"did you mean reservoir.delta\?"),
        ("Shots = 3", r"did you mean shots\?"),
        ("[reservoir]\nseed = 3", "reservoir.seed exists only with the kind disordered"),
        ('shots = "many"', "shots must be a whole number, got 'many'"),
        ("shots = 1", "at least 2"),
        ("reservoir = 3", "a table of settings"),
        ('[task]\nkind = "guess"', "task.kind must be one of"),
        ('readout = "paper"\n[task]\nkind = "forecast"', "no part in the task forecast"),
        ('python = "/bin/sh"', "no setting python"),
        ("", "holds no settings"),
        ("shots = ", "not valid TOML"),
        ("version = 2", "needs a newer qrc-hw"),
    ],
)
def test_a_faulty_file_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(qrc.InputError, match=f"mine.toml.*{cause}"):
        loaded(text, tmp_path)


@pytest.mark.parametrize(
    ("key", "typed", "expected"),
    [
        ("reservoir.initial_state", "01010011", "01010011"),
        ("reservoir.initial_state", "11110100", "11110100"),
        ("reservoir.input_sites", "3", [3]),
        ("reservoir.dissipation.damping", "1e-2", 0.01),
        ("protocol.lengths", "[4, 8]", [4, 8]),
        ("shots", "none", None),
        ("device", "none", None),
        ("tiles", "[[0, 1], [3, 4]]", [[0, 1], [3, 4]]),
        ("data.choices.label_column", "none", "none"),
        ("ibm.twirling", "true", True),
    ],
)
def test_typed_text_becomes_the_settings_own_type(key, typed, expected):
    found = to_table(qrc.Experiment().changed({key: Typed(typed)}))
    for name in key.split("."):
        found = found[name]
    assert found == expected and type(found) is type(expected)


def test_set_reaches_a_setting_that_has_no_option(cli):
    result = cli.json(
        "classify", *TINY, "--set", "reservoir.hold=0.5", "--set", "observables=outcomes"
    )
    assert (result["reservoir"]["hold"], result["n_features"]) == (0.5, 2 * 2**3)
    fibonacci = cli.json("classify", *TINY, "--set", "reservoir.kind=fibonacci", "--delta", 2)
    assert fibonacci["reservoir"]["potential"] == [2, -2, 2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "reservoir.kapa=1"], "did you mean reservoir.kappa?"),
        (["--set", "shots=100"], "no effect on the exact engine"),
        (["--set", "reservoir.n_sites=4"], "both by --set and by an option"),
        (["--set", "seed"], "KEY=VALUE"),
    ],
)
def test_no_setting_is_ignored(cli, arguments, cause):
    assert cause in cli.error("classify", *TINY, *arguments)


def test_a_new_setting_needs_only_its_declaration(tmp_path):
    class Extended(qrc.Experiment, kw_only=True):
        patience: float = 1.0

    Extended().changed({"patience": Typed("2.5")}).save(tmp_path / "a.toml")
    assert Extended.load(tmp_path / "a.toml").patience == 2.5
    with pytest.raises(qrc.InputError, match="did you mean patience"):
        Extended().changed({"patiense": 1})


def test_data_in_memory_runs_but_is_not_saved(tmp_path):
    setup = qrc.Experiment().changed({"engine": "exact", "reservoir.n_sites": 3})
    experiment = qrc.Experiment.of(qrc.datasets.logistic(3), setup)
    named = setup.changed({"data.source": "logistic", "data.n_per_class": 3})
    assert qrc.run(experiment).summary() == qrc.run(named).summary()
    with pytest.raises(qrc.InputError, match="only in memory"):
        experiment.save(tmp_path / "a.toml")
    assert not Path(tmp_path / "a.toml").exists()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qrc.Trotter(3), "order must be one of 1, 2 or 4, got 3"),
        (lambda: qrc.AerEngine(shots=1e4), "shots must be a whole number, got 10000.0"),
        (lambda: qrc.AerEngine(shots=True), "shots must be a whole number, got True"),
        (lambda: qrc.AerEngine("trotter"), "circuits must be of the class Compressed or Fitted or"),
        (lambda: qrc.Dissipation([0.1, np.nan]), "dephasing[1] must be a finite number, got nan"),
        (lambda: qrc.Data(3), "source must be text or a path or a list, got 3"),
        (lambda: qrc.Reservoir([0, 1], input_sites=3), "input_sites must be a list or 'spread'"),
        (
            lambda: qrc.Experiment().changed({"reservoir.dissipation.nbar": -1}),
            "reservoir.dissipation.nbar must not be negative, got -1",
        ),
    ],
)
def test_a_faulty_value_is_named_with_its_rule(make, message):
    with pytest.raises(qrc.InputError) as refusal:
        make()
    assert str(refusal.value).startswith(message)


def test_numpy_values_and_column_numbers_are_taken_as_plain_ones():
    given = qrc.Reservoir.aah(
        np.int64(4), np.float32(1), hold=np.array(0.5), input_sites=np.arange(1, 3)
    )
    assert repr(given) == repr(qrc.Reservoir.aah(4, 1, hold=0.5, input_sites=[1, 2]))
    assert qrc.datasets.Choices([2], 1) == qrc.datasets.Choices("2", "1")

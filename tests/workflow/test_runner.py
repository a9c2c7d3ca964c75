"""One runner for every task, one kind of result, and tasks from outside the package."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit_aer.primitives import SamplerV2

import qrc_hw as qrc
from qrc_hw.tasks import PreparedTask, TableResult, Task

SMALL = {"reservoir.n_sites": 3}
FEW = SMALL | {"data.source": "logistic", "data.n_per_class": 4, "protocol.n_windows": 4}
STUDIES = {
    "trotter_study": FEW | {"task.orders": [2], "task.dts": [0.25, 0.125], "task.steps": 3},
    "shots_study": FEW | {"task.shots": [8, 64], "task.presets": ["hardware"], "task.repeats": 1},
    "noise_study": FEW | {"task.scales": [1.0], "task.sources": ["gates"], "tiles": 1},
    "capacity_study": SMALL | {"task.delays": 2, "task.degree": 1, "task.runs": 200},
}
WITHOUT_A_CHOICE_OF_ENGINE = STUDIES | {
    "export": SMALL | {"data.source": "logistic"},
    "calibrate": {"device": "fake_manila", "task.n_sites": 3},
    "reproduce": {
        "task.parts": ["spectra"],
        "task.sizes.free.n_sites": 4,
        "task.sizes.mixed.n_sites": 4,
    },
}


class Swing(Task):
    """How far each occupation swings under the start of the first signal."""

    steps: int = 4

    kind = "swing"
    ignores = frozenset({"protocol", "input_scaling", "readout"})

    def prepare(self, experiment, data):
        return PreparedSwing(experiment, data)


class PreparedSwing(PreparedTask):
    def streams(self):
        start = self.data.signals[0][: self.experiment.task.steps]
        yield [self.feed(start[None])]

    def result(self, evaluated):
        swings = {name: np.ptp(trace.values[0], axis=0) for name, (trace,) in evaluated.items()}
        table = pd.DataFrame(swings)
        return TableResult(table, {"swing": table.iloc[:, 0].max()})


SWING = qrc.Experiment.preset(task="swing").changed(
    SMALL | {"data.source": "logistic", "observables": "occupations", "engine": "exact"}
)


def test_a_task_from_outside_runs_from_python_a_file_and_a_sweep(cli):
    signal = qrc.datasets.logistic().signals[:1, :4]
    expected = np.ptp(
        qrc.ExactEngine().run(SWING.reservoir, signal, None, "occupations").values[0], axis=0
    )
    assert qrc.run(SWING).table.exact.to_numpy() == pytest.approx(expected) and expected.max() > 0.1

    SWING.save("swing.toml")
    printed = cli.json("run", "swing.toml", "--out", "out")
    assert printed["swing"] == pytest.approx(expected.max())
    assert {path.name for path in Path("out").iterdir()} == {
        "experiment.toml",
        "swing.csv",
        "swing.json",
    }
    assert "did you mean task.steps?" in cli.error("run", "swing.toml", "--set", "task.stesp=2")

    swings = qrc.sweep(SWING, {"task.steps": [1, 4]}, seeds=1).table.swing
    assert swings.tolist() == pytest.approx([0, expected.max()])


def test_a_task_from_outside_goes_to_a_device(cli, server):
    SWING.changed({"shots": 2000}).save("swing.toml")
    options = ["--device", "ibm_small", "--out", "run", "--yes", "--max-qpu-seconds", 60]
    cli.text("ibm", "submit", "swing.toml", *options)
    rows = pd.DataFrame(cli.json("ibm", "collect", "run")["rows"])
    assert list(rows) == ["device", "rehearsal", "exact"]
    # The stand-in's gates are ideal.
    ideal = qrc.run(SWING, qrc.EmulatorEngine(shots=None, device=None)).table.emulator
    assert np.abs(rows.device - ideal).max() < 0.06 < (ideal - rows.exact).min()


@pytest.mark.parametrize("kind", WITHOUT_A_CHOICE_OF_ENGINE)
def test_every_task_runs_from_python_and_saves_what_its_command_does(cli, kind):
    experiment = qrc.Experiment.preset(task=kind).changed(WITHOUT_A_CHOICE_OF_ENGINE[kind])
    result = qrc.run(experiment)
    assert isinstance(result, qrc.tasks.Result) and not list(Path().iterdir())
    result.save("python")
    printed = cli.json("run", "python/experiment.toml", "--out", "command")
    names = [
        {p.name for p in Path(out).glob("*.*")} - {".written"} for out in ("python", "command")
    ]
    assert names[0] == names[1] and len(names[0]) > 2
    expected = json.dumps(result.summary()).replace('"file": "', '"file": "command/')
    assert printed == json.loads(expected)
    with pytest.raises(qrc.InputError, match="has engines of its own"):
        qrc.run(experiment, qrc.ExactEngine())


@pytest.mark.parametrize("kind", STUDIES)
def test_a_study_can_be_swept(kind):
    study = qrc.Experiment.preset(task=kind).changed(STUDIES[kind])
    table = qrc.sweep(study, {"reservoir.delta": [0.5, 3]}, seeds=1).table
    alone = qrc.run(study.changed({"reservoir.delta": 3})).scores()
    assert table.iloc[1][list(alone)].tolist() == list(alone.values())
    assert table.iloc[0, 2:].tolist() != table.iloc[1, 2:].tolist()


def test_a_saved_result_has_an_experiment_file_only_if_that_repeats_it(cli):
    def files():
        return {path.name for path in Path("out").iterdir()}

    qrc.run(SWING).save("out")
    with pytest.raises(qrc.InputError, match=r"swing\.json exists already.*`force=True`"):
        qrc.run(SWING).save("out")
    assert "experiment.toml" in files()
    qrc.run(SWING, qrc.EmulatorEngine(device=None)).save("out", force=True)
    assert files() == {"swing.csv", "swing.json"} and "emulator" in pd.read_csv("out/swing.csv")
    qrc.run(qrc.Experiment.of(qrc.datasets.logistic(2), SWING)).save("out", force=True)
    assert files() == {"swing.csv", "swing.json"} and "exact" in pd.read_csv("out/swing.csv")

    swept = qrc.sweep(SWING, {"task.steps": [2, 3]}, seeds=2)
    swept.save("swept")
    code, printed, said = cli.run("run", "swept/experiment.toml", "--json")
    assert json.loads(printed) == swept.summary() and code == 0 and "warning" not in said


def test_a_reference_that_cannot_hold_the_model_is_left_out():
    large = {"reservoir.n_sites": 36, "reservoir.interaction": 1.0, "observables": "occupations"}
    sampler = SamplerV2(seed=0, options={"backend_options": {"method": "matrix_product_state"}})
    engine = qrc.SamplerEngine(sampler, shots=20)
    experiment = qrc.Experiment().changed(
        FEW | large | {"protocol.lengths": 2, "mitigation": "none"}
    )
    with pytest.warns(UserWarning, match="no exact result to compare with.*36 sites"):
        result = qrc.run(experiment, engine)
    summary = result.document()
    assert list(result.runs) == ["sampler"] and summary["exact_accuracy"] is None
    assert "memory" in summary["left_out"]["exact"] and result.figure().axes
    assert "Engine(" not in summary["left_out"]["exact"]  # no other engine would bring it back

    with pytest.warns(UserWarning, match="no exact result"):
        compared = qrc.compare(
            experiment.reservoir, [0.5], [engine.completed({"circuits": experiment.circuits})]
        )
    assert compared.table().sampler.sum() == pytest.approx(18) and compared.figure().axes
    assert compared.summary()["sampler"]["rms_error"] is None
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="no exact"):
        sampler.run = None  # the remark comes before the first circuit
        qrc.run(experiment, engine)
    with pytest.raises(qrc.InputError, match="36 sites"):
        qrc.run(experiment, qrc.ExactEngine())


def test_only_the_command_line_names_its_options():
    package = Path(qrc.__file__).parent
    library = [p for p in package.rglob("*.py") if p.relative_to(package).parts[0] != "cli"]
    ours = re.compile(r"(?<![\w-])--(?!json\b|help\b)[a-z][a-z-]+")
    worker = package / "execution" / "engines" / "dynamics"  # it passes options to uv
    assert [p.name for p in library if worker not in p.parents and ours.search(p.read_text())] == []


def test_a_message_names_pythons_argument_or_the_commands_option(cli):
    with pytest.raises(qrc.InputError, match=r"^reservoir\.n_sites must be at least 2, got 1$"):
        qrc.Experiment().changed({"reservoir.n_sites": 1})
    assert "error: --sites must be at least 2, got 1" in cli.error(
        "classify", "duffing", "--sites", 1
    )
    by_key = cli.error("classify", "duffing", "--set", "reservoir.n_sites=1")
    assert "error: reservoir.n_sites must be at least 2" in by_key

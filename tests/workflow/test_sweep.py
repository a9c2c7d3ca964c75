from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

import qrc_hw as qrc
from qrc_hw.tasks.classify import PreparedClassify

FORECAST = qrc.Experiment.preset(task="forecast").changed(
    {"data.length": 200, "reservoir.n_sites": 3, "task.lengths": [1, 2], "task.gains": [1.0]}
)
CLASSIFY = """
engine = "exact"
data = { source = "logistic", n_per_class = 4 }
reservoir.n_sites = 3
protocol = { lengths = 4, n_windows = 4 }
"""
SWEEP = ["sweep", "mine.toml", "--over", "reservoir.delta=0.5,3", "--seeds", 2, "--out", "out"]


@pytest.fixture
def runs(cli, monkeypatch):
    """Lists the runs that are started. The one at the position `runs.stop_at` is interrupted."""
    Path("mine.toml").write_text(CLASSIFY)
    evaluate = PreparedClassify.evaluate

    class Runs(list):
        stop_at = None

    def listed(task, engine):
        started.append((task.reservoir.family.delta, task.experiment.seed))
        if len(started) == started.stop_at:
            raise KeyboardInterrupt
        return evaluate(task, engine)

    started = Runs()
    monkeypatch.setattr(PreparedClassify, "evaluate", listed)
    return started


def test_each_row_is_the_run_of_its_settings():
    result = qrc.sweep(FORECAST, {"reservoir.delta": [0.5, 3], "task.ahead": [1, 2]}, seeds=3)
    table = result.table.set_index(["reservoir.delta", "task.ahead", "seed"])
    alone = qrc.run(FORECAST.changed({"reservoir.delta": 3, "task.ahead": 2, "seed": 1}))
    assert len(table) == table.nmse.nunique() == 12 and table.nmse[3, 2, 1] == alone.nmse()
    assert table.baseline_linear[3, 2, 1] == alone.nmse("linear")
    first, seeds = result.intervals().iloc[0], table.nmse[0.5, 1]
    assert (first.low, first.high) == pytest.approx(
        stats.ttest_1samp(seeds, 0).confidence_interval()
    )


@pytest.mark.usefixtures("rendered_figures")
def test_an_interrupted_sweep_goes_on_and_a_wider_one_reuses_it(cli, runs):
    runs.stop_at = 3
    assert cli.run(*SWEEP)[0] == 130
    resumed = cli.json("run", "out/experiment.toml", "--out", "out")
    assert runs == [(0.5, 0), (3, 0), (0.5, 1), (0.5, 1), (3, 1)]
    assert cli.json(*SWEEP) == resumed and len(runs) == 5
    assert all(0 <= row["low"] <= row["high"] <= 1 for row in resumed["intervals"])
    table = pd.read_csv("out/sweep.csv")
    assert list(table)[:3] == ["reservoir.delta", "seed", "accuracy"] and len(table) == 4
    assert "baseline_spectrum" in table and Path("out/sweep.png").stat().st_size > 10_000

    wider = [*SWEEP[:3], "reservoir.delta=0.5,3,4", *SWEEP[4:]]
    assert "--force" in cli.error(*wider)
    assert cli.json(*wider, "--force")["runs"][:4] == resumed["runs"]
    assert runs[5:] == [(4, 0), (4, 1)]


@pytest.mark.parametrize(
    ("over", "cause"),
    [
        ("reservoir.detla=1,2", "did you mean reservoir.delta?"),
        ("reservoir.hold=1,-1", "hold must be positive"),
        ("protocol.lengths=4,[4,2000]", "at protocol.lengths=[4, 2000]: signal"),
        ("shots=10,20", "no effect on the exact engine"),
        ("reservoir.delta=1,1.0", "lists a value twice"),
        ("seed=1,2", "give --seeds"),
    ],
)
def test_an_impossible_sweep_is_refused_before_its_first_run(cli, runs, over, cause):
    assert cause in cli.error("sweep", "mine.toml", "--over", over) and not runs

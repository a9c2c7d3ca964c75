from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc

FAST = ["--engine", "exact", "--sites", 4, "--n-windows", 8]


def write_amplitudes(path, seed, n_signals=24):
    rng = np.random.default_rng(seed)
    sizes = rng.uniform(1, 3, n_signals).round(4)
    signals = sizes[:, None] * np.sin(0.7 * np.arange(30) + rng.uniform(0, 7, (n_signals, 1)))
    frame = pd.DataFrame(signals).add_prefix("s").assign(amplitude=sizes)
    frame.to_csv(path, index=False, sep=";", decimal=",")
    return signals, sizes


def test_an_amplitude_is_learned_scored_saved_and_predicted(cli):
    (_, trained), (_, truth) = write_amplitudes("a.csv", 0), write_amplitudes("b.csv", 1)
    target, few = ["--target", "amplitude"], [*FAST, "--set", "protocol.views=level"]
    result = cli.json("regress", "a.csv", "--test", "b.csv", *target, *few, "--out", "out")
    table = pd.read_csv("out/predictions.csv")
    errors = table.predicted - truth
    assert result["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert result["mae"] == pytest.approx(errors.abs().mean())
    assert result["r2"] == pytest.approx(1 - (errors**2).mean() / truth.var())
    assert result["r2_interval"][0] < result["r2"] < result["r2_interval"][1] and result["r2"] > 0.9
    assert result["baselines"]["mean"] == pytest.approx(
        np.sqrt(((truth - trained.mean()) ** 2).mean())
    )
    assert Path("out/regress.png").is_file()
    again = cli.json("predict", "out", "b.csv", *target)
    assert again["predictions"] == pytest.approx(table.predicted.tolist())
    assert again["rmse"] == pytest.approx(result["rmse"])


def test_the_archives_regression_files_are_read(cli):
    signals, sizes = write_amplitudes("a.csv", 0, 8)
    rows = [f"{','.join(map(str, row))}:{size}" for row, size in zip(signals, sizes, strict=True)]
    Path("a.ts").write_text("\n".join(["@targetlabel true", "@data", *rows]))
    from_table = cli.json("regress", "a.csv", "--target", "amplitude", *FAST)
    assert cli.json("regress", "a.ts", *FAST)["rmse"] == pytest.approx(from_table["rmse"])


def test_built_in_signals_have_two_targets(cli):
    few = ["regress", "logistic", "--n-per-class", 4, *FAST]
    assert "labelled by lyapunov" in cli.json(*few)["data"]
    assert cli.json("classify", *few[1:], "--label-column", "none")["n_classes"] == 2
    forcing = qrc.datasets.logistic(4).forcing
    mean_alone = cli.json(*few, "--target", "forcing")["baselines"]["mean"]
    assert 0.7 < mean_alone / forcing.std() < 1.5
    assert "'lyapunov', 'forcing'" in cli.error(*few, "--target", "size")


def test_labels_that_are_no_numbers_or_all_alike_are_named(cli):
    signals = np.random.default_rng(0).normal(size=(6, 12))
    np.savez("words.npz", X=signals, y=["1", "2", "high", "3", "4", "5"])
    assert "signal 3 has the label 'high'" in cli.error("regress", "words.npz")
    np.savez("alike.npz", X=signals, y=np.ones(6))
    assert "the same number" in cli.error("regress", "alike.npz")


def test_predictions_name_the_signals_that_were_tested(cli):
    _, truth = write_amplitudes("a.csv", 0)
    one_split = ["--set", "task.n_splits=1", "--out", "out"]
    cli.text("regress", "a.csv", "--target", "amplitude", *FAST, *one_split)
    table = pd.read_csv("out/predictions.csv")
    np.testing.assert_allclose(table.label, truth[table.signal - 1])

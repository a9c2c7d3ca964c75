"""Signals of one subject stay on one side of a split."""

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from tests.ibm.small_run import COLLECT, YES

FAST = ["--engine", "exact", "--sites", 4, "--n-windows", 4]
SUBJECTS = np.repeat(np.arange(16), np.arange(16) % 3 + 3)


def lookalikes():
    """Each subject has a waveform of its own, and a label that has nothing to do with it."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(16, 12))[SUBJECTS] + 0.05 * rng.normal(size=(len(SUBJECTS), 12))
    frame = pd.DataFrame(values).add_prefix("s")
    return frame.assign(Patient=[f"p{n}" for n in SUBJECTS], label=SUBJECTS % 2)


def test_naming_the_groups_ends_the_leak(cli):
    lookalikes().to_csv("a.csv", index=False)
    leaky = cli.json("classify", "a.csv", *FAST)
    honest = cli.json("classify", "a.csv", "--group-column", "patient", *FAST)
    assert leaky["accuracy"] > 0.9 and honest["accuracy"] < 0.7
    assert honest["n_groups"] == 16 and honest["read"]["left_out"] == []
    assert np.ptp(honest["accuracy_interval"]) > 0.4  # as for 16 signals, and not 63


def test_every_layout_gives_the_same_groups(tmp_path):
    frame, groups = lookalikes(), [f"p{n}" for n in SUBJECTS]
    samples = frame.filter(regex=r"s\d")
    frame.rename(columns={"Patient": "who"}).to_csv(tmp_path / "rows.csv", index=False)
    long = frame.assign(trial=frame.groupby("Patient").cumcount()).rename(
        columns={"Patient": "who"}
    )
    long = long.melt(["who", "trial", "label"], var_name="time", ignore_index=False)
    long.assign(time=long.time.str[1:].astype(int)).sort_index(kind="stable").to_csv(
        tmp_path / "long.csv", index=False
    )
    np.savez(tmp_path / "arrays.npz", X=samples, y=frame.label, who=groups)
    for name in ("rows.csv", "long.csv", "arrays.npz"):
        data = qrc.datasets.read_signals(tmp_path / name, qrc.datasets.Choices(group_column="who"))
        assert data.groups.tolist() == groups
        np.testing.assert_allclose(data.signals, samples)


def test_a_group_in_both_files_or_in_none_is_refused(cli):
    frame, grouped = lookalikes(), ["--group-column", "Patient", *FAST]
    frame[:30].to_csv("a.csv", index=False)
    frame[30:].to_csv("b.csv", index=False)
    assert "'p7' has signals in both" in cli.error("classify", "a.csv", "--test", "b.csv", *grouped)
    frame.assign(Patient=frame.Patient.mask(frame.index == 4)).to_csv("a.csv", index=False)
    assert "line 6: the group is missing" in cli.error("classify", "a.csv", *grouped)
    assert "--group-column does not apply" in cli.error("classify", "duffing", *grouped)


@pytest.mark.usefixtures("server")
def test_a_run_folder_keeps_the_groups_of_a_regression(cli):
    lookalikes().to_csv("a.csv", index=False)
    settings = ["a.csv", "--group-column", "Patient", "--sites", 3, "--n-windows", 1, "--shots", 8]
    settings += ["--set", "protocol.views=['level']"]
    cli.text("regress", *settings, "--device", "none", "--out", "first")
    submit = ["ibm", "submit", "first/experiment.toml", "--device", "ibm_small", "--out", "run"]
    cli.text(*submit, *YES)
    result, simulated = cli.json(*COLLECT), cli.json("run", "first/experiment.toml")
    assert (result["engine"], result["n_groups"]) == ("device", 16)
    assert result["baselines"] == simulated["baselines"]
    assert len(cli.json("predict", "run/report_readout_signed", "a.csv")["predictions"]) == 63

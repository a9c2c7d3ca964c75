"""Gaps and unequal lengths do not stop a classification, and each command says what it read."""

import json

import numpy as np

from tests.datasets.samples import light_curve
from tests.ibm.small_run import COLLECT, YES

SMALL = ["--sites", 4, "--window", 6, "--n-windows", 10, "--preset", "compressed"]


def save_stars(folder, n_per_class=6):
    """Slow and fast pulsators, each with its own length, a break in its times and flagged rows."""
    rng = np.random.default_rng(0)
    for kind, period in [("slow", 30), ("fast", 3.3)]:
        for star in range(n_per_class):
            steps = np.delete(np.arange(rng.integers(150, 200)), slice(60, 80 + star))
            columns = {
                "TIME": 1400 + steps / 720,
                "PDCSAP_FLUX": 900 + 9 * np.sin(2 * np.pi * (steps / period + rng.random())),
                "QUALITY": np.where(steps == 20 + star, 32, 0),
            }
            columns["PDCSAP_FLUX"][20 + star] = 1e6
            light_curve(folder / kind / f"{star}.fits", columns, f"{kind} {star}")


def test_a_folder_of_light_curves_is_classified(cli, tmp_path):
    save_stars(tmp_path / "stars")
    code, out, err = cli.run("classify", "stars", "--engine", "exact", *SMALL, "--json")
    result = json.loads(out)
    assert (code, result["accuracy"]) == (0, 1)
    read = result["read"]
    assert (read["signals"], read["classes"], read["gaps"]) == (12, 2, 24)
    (line,) = [line for line in err.splitlines() if "12 signal(s)" in line]
    assert "24 gap(s)" in line and "bad TESS quality flag" in line


def test_a_signal_without_a_whole_window_is_named(cli, tmp_path):
    save_stars(tmp_path / "stars")
    steps = np.flatnonzero(np.arange(200) % 5)
    columns = {"TIME": steps / 720, "FLUX": 9 + np.sin(steps)}
    light_curve(tmp_path / "stars" / "slow" / "patchy.fits", columns)
    assert "slow/patchy.fits" in cli.error("classify", "stars", "--engine", "exact", *SMALL)


def test_gaps_survive_a_run_folder(cli, server, tmp_path):
    save_stars(tmp_path / "stars")
    cli.text("ibm", "submit", "stars", *SMALL, "--device", "ibm_small", "--out", "run", *YES)
    result = cli.json(*COLLECT)
    errors = result["feature_rms_error"]
    assert result["read"]["gaps"] == 24 and errors["device"] < 1.3 * errors["rehearsal"]

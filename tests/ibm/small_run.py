"""An experiment of 120 circuits, and ways to look at a run.

The fixture `three_jobs` cuts the experiment into three jobs.
"""

import json
import re
from pathlib import Path

JOB_SECONDS = 7.0
EXPERIMENT = ["logistic", "--n-per-class", 6, "--sites", 4, "--window", 6, "--n-windows", 10]
EXPERIMENT += ["--preset", "compressed"]
SUBMIT = ["ibm", "submit", *EXPERIMENT, "--device", "ibm_small", "--out", "run"]
YES = ["--yes", "--max-qpu-seconds", 60]
RESUME = ["ibm", "submit", "run"]
COLLECT = ["ibm", "collect", "run"]


def assert_whole_and_paid_once(cli, server):
    result = cli.json(*COLLECT)
    assert (result["circuits"], len(set(result["job_ids"]))) == (120, 3)
    assert result["feature_rms_error"]["device"] < 0.016  # shot noise alone gives about 0.011
    assert server.states().count("Completed") == 3
    return result


def job_records(folder="run"):
    """What each file jobs/NAME.json holds, oldest submission first."""
    records = [json.loads(file.read_text()) for file in Path(folder).glob("jobs/*.json")]
    return sorted(records, key=lambda record: record["generation"])


def lose(pattern):
    """Delete the files of the run folder that match. There must be some."""
    files = list(Path("run").glob(pattern))
    assert files
    for file in files:
        file.unlink()


def says(text, words):
    """Whether the text has these words, and not just as part of a longer option or number."""
    return bool(re.search(rf"(?<![\w-]){re.escape(words)}(?![\w-]|\.\d)", text))

"""An experiment of 120 circuits, which the fixture `three_jobs` cuts into three jobs."""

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

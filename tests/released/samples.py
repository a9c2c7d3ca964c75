"""What the tests of every release's files share."""

import gzip
import json


def assert_kept(old, new):
    """Every entry of a stored document is in the one that was saved from it."""
    if isinstance(old, dict):
        for key in old.keys() - {"version"}:
            assert_kept(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:
        assert old == new


def restore_jobs(server, samples):
    """Give the stand-in the jobs that a release's unfinished run had sent."""
    requests = gzip.decompress((samples / "run_unfinished_requests.json.gz").read_bytes())
    for body in json.loads(requests):
        server.create(body, 0)

"""What the tests of every release's files share."""

import gzip
import json
from dataclasses import replace

import numpy as np


def assert_kept(old, new):
    """Every entry of a stored document is in the one that was saved from it."""
    if isinstance(old, dict):
        for key in old.keys() - {"version", "draws_anew"}:  # which only chose the shots
            assert_kept(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:
        assert old == new


def answers_without_shots(model, signals):
    """Shots differ between versions, so a model that takes any gives its first score without."""
    if getattr(model.engine, "shots", None) is None:
        return model.predict(signals).tolist()
    assert len(model.predict(signals)) == len(signals)
    engine = replace(model.engine, shots=None, tiles=1 if model.engine.device else None)
    features = model.feature_map.transform(list(np.atleast_3d(signals)), engine)
    return (features @ model.weights + model.offsets)[:, 0].tolist()


def restore_jobs(server, samples):
    """Give the stand-in the jobs that a release's unfinished run had sent."""
    requests = gzip.decompress((samples / "run_unfinished_requests.json.gz").read_bytes())
    for body in json.loads(requests):
        server.create(body, 0)

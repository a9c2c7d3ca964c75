"""What the tests of every release's files share."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest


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
    return scores_without_shots(model, signals)


def scores_without_shots(model, signals):
    """The first score of each signal, from features without shot noise."""
    assert len(model.predict(signals)) == len(signals)
    engine = model.engine
    if getattr(engine, "shots", None):
        engine = replace(engine, shots=None, tiles=1 if engine.device else None)
    features = model.feature_map.transform(list(np.atleast_3d(signals)), engine)
    return (features @ model.weights + model.offsets)[:, 0].tolist()


def assert_close(found, expected):
    """Every expected entry of a result is in the one that was found."""
    if isinstance(expected, dict):
        for key, entry in expected.items():
            assert_close(found[key], entry)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-6)
    else:
        assert found == expected


def restore_jobs(server, samples):
    """Give the stand-in the jobs that a release's unfinished run had sent."""
    requests = gzip.decompress((samples / "run_unfinished_requests.json.gz").read_bytes())
    for body in json.loads(requests):
        server.create(body, 0)

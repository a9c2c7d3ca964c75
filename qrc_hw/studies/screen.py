"""The training-free test: does a series drive the reservoir otherwise than its surrogates do?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw import progress
from qrc_hw.datasets.series import Series, as_series
from qrc_hw.engines.base import Engine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError, check_choice, check_integer
from qrc_hw.learning import surrogates
from qrc_hw.learning.gaps import whole_window_starts
from qrc_hw.learning.pooling import pool
from qrc_hw.learning.sliding import window_feeds
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import parallel_map
from qrc_hw.studies.presets import PRESETS

NULLS = ("ft", "iaaft")
LENGTHS = np.array([2, 4, 8, 16])
SURROGATES_PER_TARGET = 20
MAX_SAMPLES = 1_000_000
_FEWEST_WINDOWS = 100
_PAPER_SAMPLES, _PAPER_WASHOUT = 1000, 200
_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Screening:
    """For each null: features with the series in row 0, and z, p and p corrected over targets."""

    series: Series
    n_samples: int
    features: dict[str, np.ndarray]
    scores: dict[str, float]

    def summary(self) -> dict[str, Any]:
        n_surrogates = len(next(iter(self.features.values()))) - 1
        facts = {
            "target": self.series.name,
            "read": self.series.source,
            "n_samples": self.n_samples,
        }
        return facts | {"n_surrogates": n_surrogates} | self.scores


def screen(
    targets: Sequence[Series | ArrayLike],
    reservoir: Reservoir | None = None,
    engine: Engine | None = None,
    n_surrogates: int | None = None,
    preset: str = "hardware",
    nulls: Sequence[str] = NULLS,
    seed: int = 0,
) -> list[Screening]:
    """Test each target, in which NaN marks a gap, against Fourier and IAAFT surrogates.

    Args:
        n_surrogates: for each null. By default 99, and always at least 20 for each target, without
            which no corrected p could reach 0.05.
        preset: "paper" is its recipe: the central 1,000 samples, gaps ignored, in one run.
    """
    check_choice("preset", preset, PRESETS)
    for null in nulls:
        check_choice("a null", null, NULLS)
    listed = [as_series(target) for target in targets]
    fewest = SURROGATES_PER_TARGET * check_integer("the number of targets", len(listed), 1)
    count = max(99, fewest) if n_surrogates is None else n_surrogates
    check_integer(f"for {len(listed)} target(s), the number of surrogates", count, fewest, 100_000)
    reservoir, engine = reservoir or PRESETS[preset].reservoir, engine or ExactEngine()
    tested = [
        _paper_stretch(series) if preset == "paper" else _stretch(series) for series in listed
    ]
    per_row = 8 * 4 * len(LENGTHS) * reservoir.n_sites  # two numbers for each observable
    longest, kept = max(map(len, tested)), len(listed) * len(nulls) + 3  # three working copies
    require_memory("a series' readings", lambda n: 4 * n * per_row, longest, "samples")
    require_memory("the features", lambda n: n * kept * per_row, count, "surrogates")

    results = []
    with progress.task("surrogates", len(listed) * len(nulls) * (count + 1)) as advance:
        for index, (series, x) in enumerate(zip(listed, tested, strict=True)):
            features, scores = {}, {}
            # One draw for all surrogates: they and the series are then exchangeable.
            whole = surrogates.bridged(x, np.random.default_rng([seed, index, len(NULLS)]))
            for null in nulls:
                seeds, rows = (
                    np.random.SeedSequence([seed, index, NULLS.index(null)]).spawn(count + 1),
                    [],
                )
                for first in range(0, count + 1, _AT_ONCE):
                    jobs = [
                        (x, whole, null if i else None, seeds[i])
                        for i in range(first, min(first + _AT_ONCE, count + 1))
                    ]
                    members = list(parallel_map(_member, jobs, null))
                    rows += (_paper_features if preset == "paper" else _features)(
                        reservoir, engine, members
                    )
                    advance(len(jobs))
                features[null] = np.array(rows)
                scores[f"z_{null}"], scores[f"p_{null}"] = surrogates.rank_test(features[null])
            results.append(Screening(series, int(np.isfinite(x).sum()), features, scores))
    for null in nulls:
        corrected = surrogates.holm(np.array([result.scores[f"p_{null}"] for result in results]))
        for result, p in zip(results, corrected.tolist(), strict=True):
            result.scores[f"p_{null}_corrected"] = p
    return results


def _stretch(series: Series) -> np.ndarray:
    x = series.one_channel()
    if len(x) > MAX_SAMPLES:
        raise InputError(
            f"{series.name} spans {len(x):,} cadences; the screen takes {MAX_SAMPLES:,}"
        )
    if len(x) > _FEWEST_WINDOWS:
        x = x[surrogates.matched_ends(x)]
    if (n_windows := len(whole_window_starts(np.isfinite(x), LENGTHS[-1]))) < _FEWEST_WINDOWS:
        raise InputError(
            f"{series.name} is too short or too broken: it has {n_windows} runs of {LENGTHS[-1]} "
            f"samples without a gap, and the screen needs {_FEWEST_WINDOWS}"
        )
    return _standardised(x, series.name)


def _paper_stretch(series: Series) -> np.ndarray:
    x = _standardised(series.one_channel()[series.present], series.name)
    x = x[np.abs(x) <= 5]
    if len(x) < 2 * _PAPER_WASHOUT:
        raise InputError(
            f"{series.name} has {len(x)} samples; the paper's recipe needs {2 * _PAPER_WASHOUT}"
        )
    start = max(0, (len(x) - _PAPER_SAMPLES) // 2)
    return _standardised(x[start : start + _PAPER_SAMPLES], series.name)


def _standardised(x: np.ndarray, name: str = "a surrogate") -> np.ndarray:
    if np.nanmin(x) == np.nanmax(x):
        raise InputError(f"{name} is constant, so there is nothing to test")
    return (x - np.nanmean(x)) / np.nanstd(x)


def _member(
    x: np.ndarray, whole: np.ndarray, null: str | None, seed: np.random.SeedSequence
) -> np.ndarray:
    """The series itself, or a surrogate with the same gaps."""
    if null is None:
        return x
    rng = np.random.default_rng(seed)
    make = surrogates.fourier_surrogate if null == "ft" else surrogates.iaaft_surrogate
    return _standardised(np.where(np.isnan(x), np.nan, make(whole, rng)))


def _features(reservoir: Reservoir, engine: Engine, members: list[np.ndarray]) -> list[np.ndarray]:
    """Windows that start together share one run, which is read at the end of each."""
    starts = whole_window_starts(np.isfinite(members[0]), LENGTHS[-1])
    read_at, rows = LENGTHS * reservoir.n_nodes - 1, []
    feeds = (
        feed
        for x in members
        for feed in window_feeds(x / 2, starts, LENGTHS[-1], read_at, reservoir.n_sites)
    )
    pieces: list[np.ndarray] = []
    for trace in engine.stream(reservoir, feeds):
        pieces.append(np.reshape([trace.values, trace.stderr], (2, len(trace.values), -1)))
        if sum(piece.shape[1] for piece in pieces) == len(starts):
            rows.append(pool(*np.concatenate(pieces, axis=1)))
            pieces = []
    return rows


def _paper_features(
    reservoir: Reservoir, engine: Engine, members: list[np.ndarray]
) -> list[np.ndarray]:
    read_at = np.arange(_PAPER_WASHOUT * reservoir.n_nodes, len(members[0]) * reservoir.n_nodes)
    (trace,) = engine.stream(
        reservoir, [Feed(np.array(members)[..., None], read_at)], "occupations"
    )
    return list(map(pool, trace.values, trace.stderr))

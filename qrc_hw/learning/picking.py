"""Finding, in simulation, the few kinds of windows that tell most about the labels.

A kind of window is judged by kernel-target alignment (Cortes, Mohri and Rostamizadeh, JMLR 13, 795,
2012): do signals with like labels get like features? That fits nothing, so it is steadier on a few
signals than a cross-validated score.
"""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from qrc_hw import progress
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.protocols.cuts import spread
from qrc_hw.learning.protocols.scales import Scales
from qrc_hw.learning.protocols.summaries import summaries
from qrc_hw.learning.protocols.views import WHOLE, Part, Pick
from qrc_hw.learning.readouts import leave_one_out_ridge
from qrc_hw.learning.signals import Signals, aligned

_HALVES = [Part(start, start + 50) for start in (0, 25, 50)]
_QUARTERS = [Part(start, start + 25) for start in (0, 12, 25, 37, 50, 62, 75)]
PARTS = (WHOLE, *_HALVES, *_QUARTERS)
_SHORTLIST = 60
_FINALISTS_OF_A_VIEW, _FINAL_DRAWS = 2, 4
_COMMON_SHARE = 0.1  # of the variance along the signals, beyond chance


class Division(NamedTuple):
    """One way to spend a budget: on so many picks, of so many windows each."""

    n_picks: int
    n_windows: int


class Candidate(NamedTuple):
    """A pick, the `_likeness` of the signals under it, and how well that fits their labels."""

    fit: float
    pick: Pick
    likeness: np.ndarray


def share_a_course(signals: Signals, targets: np.ndarray) -> bool:
    """Whether signals with like labels do like things at like places, as heartbeats do.

    Stretches of a steady process do not, and all their parts tell the same.
    """
    samples = aligned(signals)
    basis = orth(np.column_stack([np.ones(len(targets)), targets]))
    by_chance = basis.shape[1] / len(targets)
    for course in (samples, np.abs(np.diff(samples, axis=1, prepend=samples[:, :1]))):
        varying = (course - course.mean(axis=1, keepdims=True)).reshape(len(course), -1)
        common, total = np.square(basis.T @ varying).sum(), np.square(varying).sum()
        if common >= (by_chance + _COMMON_SHARE * (1 - by_chance)) * total:
            return True
    return False


def best_picks(
    feature_map: FeatureMap,
    signals: Signals,
    targets: np.ndarray,
    engine: Simulator,
    parts: Sequence[Part],
    divisions: Sequence[Division],
) -> list[Pick]:
    """The picks that align best. Where several ways remain, a cross-validated error decides.

    Args:
        feature_map: its `Scales` have the strides and views to pick from. Each is simulated once,
            and its parts take their windows from those.
        targets: a row for each signal, with its number or a 1 for its class.
        engine: with the noise that each window will have.
    """
    scales, centred = feature_map.protocol, targets - targets.mean(axis=0)
    assert isinstance(scales, Scales)
    wanted = _without_diagonal(centred @ centred.T)
    shortlists: dict[Division, list[Candidate]] = {division: [] for division in divisions}
    with progress.bar("picking windows", len(scales.all_picks())) as advance:
        for whole in scales.all_picks():
            own = replace(feature_map, protocol=replace(scales, picks=[whole.name]))
            readings = own.readings(signals, engine)
            for division, shortlist in shortlists.items():
                for part in parts:
                    likeness = _likeness(_pooled(readings, part, division.n_windows))
                    pick = whole._replace(part=part)
                    shortlist.append(Candidate(_fit(likeness, wanted), pick, likeness))
                shortlist[:] = nlargest(_SHORTLIST, shortlist)
            advance(1)
    options = [
        (division, picks)
        for division, shortlist in shortlists.items()
        for picks in _finalists(shortlist, division.n_picks, wanted)
    ]
    if len(options) == 1:
        return options[0][1]
    errors = []
    with progress.bar("comparing the best", len(options)) as advance:
        for division, picks in options:
            picked = replace(scales, n_windows=division.n_windows, picks=[p.name for p in picks])
            tried = replace(feature_map, protocol=picked)
            errors.append(_left_out_error(tried, signals, targets, engine))
            advance(1)
    return options[int(np.argmin(errors))][1]


def _finalists(shortlist: list[Candidate], n_picks: int, wanted: np.ndarray) -> list[list[Pick]]:
    """The sets of picks that go on to cross-validation.

    A single pick gets the whole budget, so there the best of every view stay in the race.

    Alignment rewards a wide gap between most signals, even where the rest cannot be told apart.
    """
    if n_picks > 1:
        return [_greedy(shortlist, n_picks, wanted)]
    by_view: dict[str, list[Pick]] = {}
    for _, pick, _ in shortlist:
        by_view.setdefault(pick.view, []).append(pick)
    return [[pick] for picks in by_view.values() for pick in picks[:_FINALISTS_OF_A_VIEW]]


def _left_out_error(
    feature_map: FeatureMap, signals: Signals, targets: np.ndarray, engine: Simulator
) -> float:
    """A ridge readout's squared error on each signal from the others, under fresh noise."""
    error = 0.0
    for draw in range(1, _FINAL_DRAWS + 1):
        fresh = replace(engine, seed=(engine.seed or 0) + draw)
        features = feature_map.transform(signals, fresh, is_training=True)
        error += np.square(leave_one_out_ridge(features, targets).left_out - targets).sum()
    return error


def _greedy(candidates: list[Candidate], count: int, wanted: np.ndarray) -> list[Pick]:
    """Up to so many picks, each of which adds most to those before it, and repeats no window."""
    left = {candidate.pick: candidate.likeness for candidate in candidates}
    picks, total = list[Pick](), np.zeros_like(wanted)
    while left and len(picks) < count:
        _, best = max((_fit(total + likeness, wanted), pick) for pick, likeness in left.items())
        picks.append(best)
        total += left[best]
        left = {pick: likeness for pick, likeness in left.items() if not pick.overlaps(best)}
    return picks


def _pooled(readings: list[list[np.ndarray]], part: Part, n_windows: int) -> np.ndarray:
    """The features that so many windows in this part would give, from `FeatureMap.readings`."""

    def pooled(rows: np.ndarray) -> np.ndarray:
        return summaries(rows[spread(np.array(part.among(len(rows))), n_windows)])

    return np.hstack([list(map(pooled, of_cut)) for of_cut in readings])


def _fit(likeness: np.ndarray, wanted: np.ndarray) -> float:
    """The alignment of the signals' likeness with that of their labels."""
    return float((likeness * wanted).sum() / (np.linalg.norm(likeness) or 1.0))


def _likeness(features: np.ndarray) -> np.ndarray:
    """How alike each two signals are to a readout: the product of their standardised features."""
    standard = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    return _without_diagonal(standard @ standard.T)


def _without_diagonal(matrix: np.ndarray) -> np.ndarray:
    """The matrix with a diagonal of 0, since a signal is like itself even if it is all noise."""
    return matrix - np.diag(np.diag(matrix))

"""Estimates of any observables under any mitigation, from a score for each outcome."""

from collections.abc import Iterator

import numpy as np

from qrc_hw.execution.mitigation import Correction, scores
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.memory import require_memory
from qrc_hw.model.dissipation import Flips
from qrc_hw.model.observables import Observables

_SCORES_AT_ONCE = 2**21


def require_score_memory(n_outcomes: int, observables: Observables) -> None:
    """Raise InputError if the scores of so many outcomes would not fit in memory."""
    advice = "Use fewer sites or fewer observables."
    per_observable = 48 * n_outcomes
    what = f"scoring {n_outcomes:,} different outcomes"
    require_memory(what, lambda n: n * per_observable, len(observables), "observables", advice)


def in_parts(outcomes: Outcomes, observables: Observables) -> Iterator[Outcomes]:
    """All readings at once or, to spare memory where they share few outcomes, some at a time."""
    n_parts = min(len(outcomes), len(outcomes.bits) * len(observables) // _SCORES_AT_ONCE)
    if n_parts < 2 or outcomes.weights.nnz > 2 * len(outcomes.bits):
        yield outcomes
        return
    part_of = np.arange(len(outcomes)) * n_parts // len(outcomes)
    for part in range(n_parts):
        yield outcomes.only(part_of == part)


def estimate_by_scores(
    outcomes: Outcomes,
    observables: Observables,
    readout: Correction | None,
    n_particles: int | None,
    flips: Flips | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Values and standard errors, (2, n_readings, n_observables), and the readings' weights."""
    require_score_memory(len(outcomes.bits), observables)
    totals, weights = scores(outcomes.bits, observables, readout, n_particles, flips)
    weights = weights[:, None]

    def summed(table: np.ndarray) -> np.ndarray:
        return (outcomes.weights @ table).reshape(-1, outcomes.n_realisations, table.shape[1])

    x, w = summed(totals), summed(weights)
    survivors = w.sum(axis=1)
    kept = np.where(survivors > 0, survivors, np.inf)
    values = x.sum(axis=1) / kept

    # The variance of a ratio, from the scatter between realisations or else between shots.
    if outcomes.n_realisations > 1:
        n, scatter = outcomes.n_realisations, ((x - values[:, None] * w) ** 2).sum(axis=1)
    elif outcomes.row_total:
        xx, xw, ww = (summed(t)[:, 0] for t in (totals**2, totals * weights, weights**2))
        n, scatter = outcomes.row_total, (xx - 2 * values * xw + values**2 * ww).clip(min=0)
    else:
        n, scatter = 2, np.zeros(values.shape)
    found = np.array([values, np.sqrt(scatter * n / (n - 1)) / kept])
    # Selection discards the flips that a misjudged readout leaves, so to first order it is immune.
    if readout is not None and n_particles is None:
        variance = found[1] ** 2
        for varied in readout.variations(observables.separate_sites()):
            moved, _ = scores(outcomes.bits, observables, varied, None, flips)
            variance += (summed(moved - totals).sum(axis=1) / kept) ** 2
        found[1] = np.sqrt(variance)
    return found, survivors[:, 0]

"""From measured outcomes to observables with standard errors."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.model.observables import after_flips
from qrc_hw.sampling.mitigation import ReadoutErrors, scores

Flips = tuple[np.ndarray, np.ndarray]
_FEWEST_KEPT = 8  # shots; with fewer, a post-selected estimate and its error bar mean nothing


@dataclass(frozen=True)
class Outcomes:
    """What was measured for some readings, each of which has `n_realisations` rows of weights.

    Attributes:
        bits: (n_outcomes, n_qubits).
        weights: (n_rows, n_outcomes): counts or, where `shots` is None, probabilities. Being
            sparse, their products round the same way in any batch.
        shots: in each row.
    """

    bits: np.ndarray
    weights: csr_array
    shots: int | None
    n_realisations: int = 1

    @classmethod
    def of_shots(cls, packed: np.ndarray, n_qubits: int) -> "Outcomes":
        """From (n_readings, n_realisations, shots, n_bytes), with qubit 0 as the lowest bit."""
        _, n_realisations, shots, n_bytes = packed.shape
        flat = np.ascontiguousarray(packed).reshape(-1, n_bytes)
        whole = flat.view(f"u{n_bytes}" if n_bytes in (1, 2, 4, 8) else f"V{n_bytes}").ravel()
        _, first, which = np.unique(whole, return_index=True, return_inverse=True)
        bits = np.unpackbits(flat[first], axis=1, count=n_qubits, bitorder="little")
        counts = csr_array((np.ones(len(flat)), (np.arange(len(flat)) // shots, which)))
        return cls(bits, counts, shots, n_realisations)


def estimate(
    outcomes: Outcomes,
    readout: ReadoutErrors | None = None,
    n_particles: int | None = None,
    flips: Flips | None = None,
) -> np.ndarray:
    """Values and standard errors, (2, n_readings, n_observables).

    Args:
        readout: the errors to undo. If they were measured, their uncertainty counts too.
        n_particles: the number to select on. A reading that would keep too few shots keeps all.
        flips: the chances of 0→1 and 1→0 for the loss and gain that follow the measurement.
    """
    totals, weights = scores(outcomes.bits, readout, n_particles)
    weights = weights[:, None]
    if flips is not None:
        totals = after_flips(totals, outcomes.bits.shape[1], *flips, norm=weights)

    def summed(table: np.ndarray) -> np.ndarray:
        return (outcomes.weights @ table).reshape(-1, outcomes.n_realisations, table.shape[1])

    x, w = summed(totals), summed(weights)
    kept = w.sum(axis=1)
    enough = kept >= (_FEWEST_KEPT if outcomes.shots and n_particles else 1e-9)
    kept = np.where(enough, kept, np.inf)
    values = x.sum(axis=1) / kept

    # The variance of a ratio, from the scatter between realisations or else between shots.
    if outcomes.n_realisations > 1:
        n, scatter = outcomes.n_realisations, ((x - values[:, None] * w) ** 2).sum(axis=1)
    elif outcomes.shots:
        xx, xw, ww = (summed(t)[:, 0] for t in (totals**2, totals * weights, weights**2))
        n, scatter = outcomes.shots, (xx - 2 * values * xw + values**2 * ww).clip(min=0)
    else:
        n, scatter = 2, np.zeros(values.shape)
    found = np.array([values, np.sqrt(scatter * n / (n - 1)) / kept])
    # Selection discards the flips that a misjudged readout leaves, so to first order it is immune.
    if readout is not None and n_particles is None:
        for varied in readout.variations():
            found[1] = np.hypot(found[1], estimate(outcomes, varied, None, flips)[0] - values)
    if n_particles is not None and not enough.all():
        found = np.where(enough, found, estimate(outcomes, readout, None, flips))
    return found

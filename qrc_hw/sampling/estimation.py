"""From measured outcomes to observables with standard errors. Every engine shares this."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.memory import require_memory
from qrc_hw.model.bases import Z_BASIS
from qrc_hw.model.flips import Flips
from qrc_hw.model.observables import Observables, all_outcomes
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.sampling.mitigation import (
    MOST_JOINT_GAIN,
    Correction,
    ReadoutErrors,
    check_mitigation,
    scores,
)

_FEWEST_KEPT = 8  # shots; with fewer, a post-selected estimate and its error bar mean nothing


@dataclass(frozen=True)
class Outcomes:
    """What was measured for some readings, each of which has `n_realisations` rows of weights.

    Attributes:
        bits: (n_outcomes, n_qubits).
        weights: (n_rows, n_outcomes): counts or, where `row_total` is None, probabilities. Being
            sparse, their products round the same way in any batch.
        row_total: the number of shots that each row counts.
    """

    bits: np.ndarray
    weights: csr_array
    row_total: int | None
    n_realisations: int = 1

    @classmethod
    def of_shots(cls, packed: np.ndarray, n_qubits: int) -> Self:
        """From (n_readings, n_realisations, shots, n_bytes), with qubit 0 as the lowest bit."""
        _, n_realisations, shots, n_bytes = packed.shape
        flat = np.ascontiguousarray(packed).reshape(-1, n_bytes)
        whole = flat.view(f"u{n_bytes}" if n_bytes in (1, 2, 4, 8) else f"V{n_bytes}").ravel()
        if n_bytes == 1 and shots >= 2**n_qubits:  # counting is then far faster than sorting
            counts = [np.bincount(row, minlength=2**n_qubits) for row in whole.reshape(-1, shots)]
            return cls.of_weights(np.reshape(counts, (-1, n_realisations, 2**n_qubits)), shots)
        _, first, which = np.unique(whole, return_index=True, return_inverse=True)
        bits = np.unpackbits(flat[first], axis=1, count=n_qubits, bitorder="little")
        counts = csr_array((np.ones(len(flat)), (np.arange(len(flat)) // shots, which)))
        return cls(bits, counts, shots, n_realisations)

    @classmethod
    def of_weights(cls, weights: np.ndarray, row_total: int | None) -> Self:
        """From the weight of every outcome, (…, n_realisations, 2^n_qubits)."""
        *_, n_realisations, n_outcomes = weights.shape
        rows = csr_array(weights.reshape(-1, n_outcomes))
        return cls(all_outcomes(n_outcomes.bit_length() - 1), rows, row_total, n_realisations)

    def to_shots(self) -> np.ndarray:
        """The inverse of `of_shots`, except that equal shots follow each other."""
        packed = np.packbits(self.bits, axis=1, bitorder="little")
        which = np.repeat(self.weights.indices, self.weights.data.astype(np.int64))
        assert self.row_total is not None
        return packed[which].reshape(-1, self.n_realisations, self.row_total, packed.shape[1])


@dataclass(frozen=True)
class Estimator:
    """What is done to a reservoir's outcomes before they are averaged.

    Attributes:
        includes_loss: whether the outcomes already show the fermionic loss and gain that can wait
            until readout. If not, those are averaged over here. That comes after post-selection,
            which they would otherwise rule out.
        basis: the one that the outcomes were measured in.

    Raises:
        InputError: for post-selection where the number of particles is not fixed.
    """

    reservoir: Reservoir
    mitigation: str
    includes_loss: bool
    basis: str

    def __post_init__(self) -> None:
        check_mitigation(self.mitigation, self.keeps_number)

    @property
    def keeps_number(self) -> bool:
        """Whether every shot would have the initial number of particles, but for errors."""
        reservoir = self.reservoir
        if self.basis != Z_BASIS or (self.includes_loss and reservoir.site_rates.loss.any()):
            return False
        return reservoir.loss_commutes and reservoir.conserves_number and not reservoir.reset_sites

    @property
    def loss_waits(self) -> bool:
        """Whether there is loss and gain to average over."""
        return not self.includes_loss and Trait.READOUT_LOSS in self.reservoir.traits

    def undone(self, errors: ReadoutErrors | None) -> ReadoutErrors | None:
        """These errors, if the mitigation corrects the readout."""
        return errors if self.mitigation in ("auto", "readout") else None

    def estimate(
        self,
        outcomes: Outcomes,
        readings: np.ndarray,
        observables: Observables,
        errors: ReadoutErrors | None,
    ) -> np.ndarray:
        """Values and standard errors, (2, len(readings), n_observables), from one tile's outcomes.

        Args:
            readings: the index of each reading, which gives its time.
            errors: the tile's readout errors, if any are known.
        """
        readout = self.undone(errors)
        selects = self.mitigation in ("auto", "postselect") and self.keeps_number
        if readout and readout.noise_gain > MOST_JOINT_GAIN:
            selects = False
        number = self.reservoir.n_particles if selects else None
        if not self.loss_waits:
            return estimate_outcomes(outcomes, observables, readout, number)
        found = np.empty((2, len(readings), len(observables)))
        for reading in np.unique(readings):
            here = readings == reading
            rows = outcomes.weights[np.repeat(here, outcomes.n_realisations)]
            flips = self.reservoir.readout_flips(np.array([reading]))
            part = replace(outcomes, weights=rows)
            found[:, here] = estimate_outcomes(part, observables, readout, number, flips)
        return found


def check_selection(mitigation: str, reservoir: Reservoir, bases: Iterable[str]) -> None:
    """Raise InputError if a device's shots in one of these bases cannot be mitigated so."""
    for basis in bases:
        check_mitigation(mitigation, Estimator(reservoir, "none", False, basis).keeps_number)


def measured_parts(reservoir: Reservoir, observables: Observables) -> dict[str, Observables]:
    """The bases that these observables are measured in, each with the part that it gives."""
    return observables.by_basis(loss_waits=Trait.READOUT_LOSS in reservoir.traits)


def require_score_memory(n_outcomes: int, observables: Observables) -> None:
    """Raise InputError if the scores of so many outcomes would not fit in memory."""
    advice = "Use fewer sites or fewer observables."
    per_observable = 48 * n_outcomes
    what = f"scoring {n_outcomes:,} different outcomes"
    require_memory(what, lambda n: n * per_observable, len(observables), "observables", advice)


def estimate_outcomes(
    outcomes: Outcomes,
    observables: Observables,
    readout: Correction | None = None,
    n_particles: int | None = None,
    flips: Flips | None = None,
) -> np.ndarray:
    """Values and standard errors, (2, n_readings, n_observables).

    Args:
        readout: the errors to undo. If they were measured, their uncertainty counts too.
        n_particles: the number to select on. A reading that would keep too few shots keeps all.
        flips: the loss and gain that follow the measurement, at one time.
    """
    require_score_memory(len(outcomes.bits), observables)
    totals, weights = scores(outcomes.bits, observables, readout, n_particles, flips)
    weights = weights[:, None]

    def summed(table: np.ndarray) -> np.ndarray:
        return (outcomes.weights @ table).reshape(-1, outcomes.n_realisations, table.shape[1])

    x, w = summed(totals), summed(weights)
    kept = w.sum(axis=1)
    enough = kept >= (_FEWEST_KEPT if outcomes.row_total and n_particles is not None else 1e-9)
    kept = np.where(enough, kept, np.inf)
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
    if n_particles is not None and not enough.all():
        unselected = estimate_outcomes(outcomes, observables, readout, None, flips)
        found = np.where(enough, found, unselected)
    return found

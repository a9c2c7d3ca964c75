"""From measured outcomes to observables with error bars. Every sampling engine shares this.

A rare outcome may be missing from a few dozen shots, and their scatter is then far too small, or 0.
So the error bar counts a few shots more, which lie at the far end of the observable's range. They
fade out as the rarer outcome gets common. For one bit, 1.96 error bars then hold the truth at least
92% of the time, for any probability and any number of shots.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.execution.mitigation import Mitigator, mitigator_named
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.readout_errors import Correction, ReadoutErrors
from qrc_hw.execution.scores import estimate_by_scores, estimate_moments, in_parts, scores
from qrc_hw.model.dissipation import Flips
from qrc_hw.model.observables import Moments, Observables
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait

# Selecting after correcting involves every bit of a shot. Past this gain, that adds more noise
# than it removes bias, and readout correction is used alone.
_MOST_JOINT_GAIN = 4.0
_FEWEST_KEPT = 8  # shots; with fewer, a post-selected estimate and its error bar mean nothing
# Where a smaller share survives, most survivors have errors that happen to cancel. Selecting them
# would more than double the error bars, and remove little bias.
_LEAST_USEFUL_SHARE = 0.2
_MOST_SELECTED = 16  # sites, for an extrapolation, which has to select at every gain or at none
_UNSEEN_SHOTS = 3.0
_COMMON = 20.0  # shots of the rarer outcome, from which on the scatter alone is trusted


@dataclass(frozen=True)
class Averaging:
    """How the outcomes of one variant of a reservoir's circuits become its observables' means.

    Attributes:
        includes_loss: whether the outcomes already show the fermionic loss and gain that can wait
            until readout. If not, those are averaged over here. That comes after post-selection,
            which they would otherwise rule out.
        basis: the one that the outcomes were measured in.

    Raises:
        InputError: for post-selection where the number of particles is not fixed, and for
            extrapolation with resets.
    """

    reservoir: Reservoir
    mitigation: str
    includes_loss: bool
    basis: str

    def __post_init__(self) -> None:
        mitigator = mitigator_named(self.mitigation, self.keeps_number)
        if mitigator.extrapolates and self.reservoir.acts_in_mid_circuit:
            raise InputError(
                f'the mitigation "{self.mitigation}" does not hold with reset_sites, or any other '
                "reading or reset in mid-circuit: much of the noise comes from those, and they "
                'cannot be folded or twirled; use "readout"'
            )

    @property
    def mitigator(self) -> Mitigator:
        return mitigator_named(self.mitigation)

    @property
    def keeps_number(self) -> bool:
        """Whether every shot would have the initial number of particles, but for errors."""
        reservoir = self.reservoir
        if self.basis != Z_BASIS or (self.includes_loss and reservoir.site_rates.loss.any()):
            return False
        return (
            reservoir.loss_commutes and reservoir.conserves_number and not reservoir.reads_each_step
        )

    @property
    def loss_waits(self) -> bool:
        """Whether there is loss and gain to average over."""
        return not self.includes_loss and Trait.READOUT_LOSS in self.reservoir.traits

    def undone(self, errors: ReadoutErrors | None) -> ReadoutErrors | None:
        """What is to be undone: these errors if the mitigation corrects any, and a weak reading."""
        errors = errors if self.mitigator.corrects_readout else None
        ancillas = self.reservoir.ancillas
        if not ancillas or ancillas.strength == 1:
            return errors
        perfect = np.zeros(self.reservoir.n_read)
        return replace(errors or ReadoutErrors(perfect, perfect), strength=ancillas.strength)

    def selects(self, errors: ReadoutErrors | None) -> bool:
        """Whether it post-selects on a tile with these errors, given that enough shots survive."""
        if (readout := self.undone(errors)) and readout.noise_gain > _MOST_JOINT_GAIN:
            return False
        if self.mitigator.selects == "where valid" and self.reservoir.n_sites > _MOST_SELECTED:
            return False
        return self.mitigator.selects != "never" and self.keeps_number

    @property
    def selections(self) -> tuple["Averaging", ...]:
        """This averaging and, before it if it extrapolates selected shots, one of all shots."""
        if self.mitigator.extrapolates and self.selects(None):
            return replace(self, mitigation="readout"), self
        return (self,)

    def resting(self, observables: Observables, readings: np.ndarray) -> np.ndarray:
        """What random bits would give, (len(readings), n_observables): where noise leads."""
        halves = np.full(self.reservoir.n_read, 0.5)
        number = self.reservoir.n_particles if self.selects(None) else None

        def at(reading: np.ndarray) -> np.ndarray:
            flips = self.reservoir.readout_flips(reading) if self.loss_waits else None
            blind = ReadoutErrors(halves, halves)  # it makes any bit into an even chance
            total, weight = scores(np.zeros((1, len(halves))), observables, blind, number, flips)
            return total[0] / weight

        times = readings if self.loss_waits else readings[:1]
        return np.array([at(time) for time in times[:, None]])

    def estimate(
        self,
        outcomes: Outcomes,
        readings: np.ndarray,
        observables: Observables,
        errors: ReadoutErrors | None,
    ) -> np.ndarray:
        """One tile's values, error bars and variances, for each of `selections` in turn.

        Args:
            readings: the index of each reading, which gives its time.
            errors: the tile's readout errors, if any are known.

        Returns:
            (3·len(selections), len(readings), n_observables).
        """
        readout, selections = self.undone(errors), self.selections
        times = readings if self.loss_waits else np.zeros_like(readings)
        found = np.empty((len(selections), 3, len(readings), len(observables)))
        selected = [each._selected(outcomes, errors) for each in selections]
        for time, (index, is_selected) in product(np.unique(times), enumerate(selected)):
            flips = self.reservoir.readout_flips(np.array([time])) if self.loss_waits else None
            for number, rows in ((self.reservoir.n_particles, is_selected), (None, ~is_selected)):
                if (here := rows & (times == time)).any():
                    part = outcomes.only(here)
                    own = estimate_outcomes(part, observables, readout, number, flips)
                    found[index][:, here] = own
        return found.reshape(3 * len(selections), len(readings), len(observables))

    def from_moments(
        self,
        measured: np.ndarray,
        readings: np.ndarray,
        observables: Observables,
        errors: ReadoutErrors | None,
    ) -> np.ndarray:
        """Like `estimate`, but unselected, from moments (len(readings), n_estimates, n_moments)."""
        assert observables.pairs is not None
        moments, each = Moments(observables.n_sites, observables.pairs), measured.swapaxes(0, 1)
        if readout := self.undone(errors):
            zero, one = readout.bit_scores[0]
            each = moments.mapped(each, zero, one - zero)
        if self.loss_waits and (flips := self.reservoir.readout_flips(readings)):
            each = moments.after_flips(each, flips)
        each = observables.from_moments(each)
        if len(each) == 1:
            return with_plain_error_bars(each[0], np.zeros(each[0].shape))
        spread = (each - each[0]).std(axis=0, ddof=1)  # exactly 0 where all estimates agree
        return with_plain_error_bars(each.mean(axis=0), spread / len(each) ** 0.5)

    def _selected(self, outcomes: Outcomes, errors: ReadoutErrors | None) -> np.ndarray:
        """For each reading, whether it is post-selected."""
        if not self.selects(errors):
            return np.zeros(len(outcomes), bool)
        share = outcomes.share_with(self.reservoir.n_particles)
        if self.mitigator.selects == "where useful":
            return share >= _LEAST_USEFUL_SHARE
        n_shots = (outcomes.row_total or 0) * outcomes.n_realisations
        was_asked_for = self.mitigator.selects == "always"
        if was_asked_for and n_shots and (share * n_shots).round().min() < _FEWEST_KEPT:
            warnings.warn(
                f"some readings have fewer than {_FEWEST_KEPT} shots with the right number of "
                "particles, so they are not post-selected",
                stacklevel=1,
            )
        return np.ones(len(outcomes), bool)


def check_selection(mitigation: str, reservoir: Reservoir, bases: Iterable[str]) -> None:
    """Raise InputError if a device's shots in one of these bases cannot be mitigated so."""
    for basis in bases:
        Averaging(reservoir, mitigation, False, basis)


def measured_parts(reservoir: Reservoir, observables: Observables) -> dict[str, Observables]:
    """The bases that these observables are measured in, each with the part that it gives."""
    return observables.by_basis(loss_waits=Trait.READOUT_LOSS in reservoir.traits)


def estimate_outcomes(
    outcomes: Outcomes,
    observables: Observables,
    readout: Correction | None = None,
    n_particles: int | None = None,
    flips: Flips | None = None,
) -> np.ndarray:
    """Values, error bars and variances, (3, n_readings, n_observables).

    Args:
        readout: the errors to undo. If they were measured, their uncertainty counts too.
        n_particles: the number to select on. A reading that would keep too few shots keeps all.
        flips: the loss and gain that follow the measurement, at one time.
    """
    does_both = readout is not None and n_particles is not None
    # A correction of several tiles goes by the order of the outcomes, so those stay together.
    if not isinstance(readout, ReadoutErrors | None):
        found, kept = estimate_by_scores(outcomes, observables, readout, n_particles, flips)
    elif isinstance(observables, Moments) and not does_both:
        found, kept = estimate_moments(outcomes, observables, readout, n_particles, flips)
    else:
        parts = [
            estimate_by_scores(part, observables, readout, n_particles, flips)
            for part in in_parts(outcomes, observables)
        ]
        found = np.concatenate([values for values, _ in parts], axis=1)
        kept = np.concatenate([weights for _, weights in parts])
    if outcomes.row_total:
        contrast = float(np.max(1 - flips.up - flips.down)) if flips else 1.0
        n_shots, spans = kept.clip(min=1)[:, None], contrast * observables.spans
        found = with_error_bars(found[0], found[1] ** 2, n_shots, spans)
    else:
        found = with_plain_error_bars(*found)
    too_few = kept < (_FEWEST_KEPT if outcomes.row_total else 1e-9)
    if n_particles is not None and too_few.any():
        rest = outcomes.only(too_few)
        found[:, too_few] = estimate_outcomes(rest, observables, readout, None, flips)
    return found


def with_error_bars(
    values: np.ndarray, variance: np.ndarray, n_shots: np.ndarray | float, spans: np.ndarray | float
) -> np.ndarray:
    """The values, their error bars and their variances, stacked along a first axis.

    Args:
        variance: of each value, estimated without bias.
        n_shots: how many were averaged.
        spans: how far apart two shots' values of each observable can be.
    """
    spans = np.maximum(spans, 1e-150)  # a constant has none
    per_shot = variance * n_shots / spans**2  # for a bit, p·(1 − p)
    rarity = (1 - 4 * per_shot).clip(min=0) * (1 - per_shot * n_shots / _COMMON).clip(min=0)
    stderr = np.sqrt(variance + _UNSEEN_SHOTS * rarity * (spans / n_shots) ** 2)
    return np.array([values, stderr, variance])


def with_plain_error_bars(values: np.ndarray, stderr: np.ndarray) -> np.ndarray:
    """The values, their error bars and their variances, where they are not counted from shots."""
    return np.array([values, stderr, stderr**2])

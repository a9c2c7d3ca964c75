"""Shots that hold a reading for every step. All the tiles share each signal's shots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, hstack

from qrc_hw.errors import InputError
from qrc_hw.execution.error_bars import with_error_bars
from qrc_hw.execution.estimation import Estimator, estimate_outcomes
from qrc_hw.execution.mitigation import ReadoutErrors
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.samples import Estimates, Samples, packed_shots
from qrc_hw.model.feed import as_real_array
from qrc_hw.model.observables import DEFAULT_OBSERVABLES, ObservableChoice, Observables

Readouts = Sequence[ReadoutErrors | None]  # of each tile


@dataclass(frozen=True, eq=False)
class Records(Samples):
    """The shots of a reservoir with resets.

    Shot s of each of a signal's readings comes from the same run of its circuit, so the readings
    are correlated. Bit i holds the reset site with index i.

    Attributes:
        n_tiles: how many tiles ran each signal. Its shots take them in turn, from `readout_of` on.
    """

    n_tiles: np.ndarray

    def time_average(
        self, observables: ObservableChoice = DEFAULT_OBSERVABLES, weights: ArrayLike | None = None
    ) -> Estimates:
        """Each signal's mean over its readings, with errors that count their correlations.

        Args:
            weights: one for each reading, for any other sum over them, such as a difference.

        Returns:
            `values` and `stderr`, each (n_signals, n_observables), and `names`.

        Raises:
            InputError: as `estimate` does, or unless there is a finite weight for each reading.
        """
        wanted, n_readings = self._readable(observables), len(self.read_at)
        shares = np.full(n_readings, 1 / n_readings) if weights is None else weights
        shares = as_real_array(shares, "weights")
        if shares.shape != (n_readings,) or not np.isfinite(shares).all():
            raise InputError(f"weights must be {n_readings} finite numbers, one for each reading")
        found = [_weighted_sum(*each, shares, wanted) for each in self._signals(self.estimator)]
        values, stderr, _ = np.stack(found, axis=1)
        return Estimates(values, stderr, wanted.names)

    def _estimated(self, observables: Observables, estimator: Estimator) -> np.ndarray:
        found = [estimate_records(*each, observables) for each in self._signals(estimator)]
        return np.stack(found, axis=1)

    def _signals(self, estimator: Estimator) -> Iterator[tuple[np.ndarray, Readouts]]:
        """Each signal's shots, and the readout errors that are to be undone on its tiles."""
        for signal, (first, count) in enumerate(
            zip(self.readout_of[:, 0], self.n_tiles, strict=True)
        ):
            packed = packed_shots(self.bits[signal], self.n_realisations)
            yield packed, [estimator.undone(each) for each in self.readouts[first : first + count]]


def records_if_reset(samples: Samples, n_tiles: ArrayLike) -> Samples:
    """As `Records` if the reservoir has resets. `n_tiles` is one count, or one for each signal."""
    if not samples.estimator.reservoir.reset_sites:
        return samples
    return Records(**vars(samples), n_tiles=np.broadcast_to(n_tiles, len(samples.readout_of)))


def interleaved(by_tile: np.ndarray, shots: int) -> np.ndarray:
    """From (n_tiles, …, shots on each, n_bytes) to so many shots that take the tiles in turn."""
    together = np.moveaxis(by_tile, 0, -2)
    return together.reshape(*by_tile.shape[1:-2], -1, by_tile.shape[-1])[..., :shots, :]


def estimate_records(
    packed: np.ndarray, readouts: Readouts, observables: Observables
) -> np.ndarray:
    """Values, error bars and variances, from shots (readings, realisations, shots, bytes)."""
    n_tiles = min(len(readouts), packed.shape[2])
    parts = [
        Outcomes.of_shots(packed[:, :, t::n_tiles], observables.n_sites) for t in range(n_tiles)
    ]
    return estimate_on_tiles(parts, readouts[:n_tiles], observables)


def estimate_on_tiles(
    parts: Sequence[Outcomes], readouts: Readouts, observables: Observables
) -> np.ndarray:
    """The same, from each tile's outcomes of the same readings."""
    weights = csr_array(hstack([part.weights for part in parts]))
    total = sum(part.row_total or 0 for part in parts) or None
    bits = np.vstack([part.bits for part in parts])
    ends = np.cumsum([len(part.bits) for part in parts])[:-1]
    known = [errors for errors in readouts if errors is not None]
    readout = _TiledReadout(known, ends) if known else None
    return estimate_outcomes(
        Outcomes(bits, weights, total, parts[0].n_realisations), observables, readout
    )


@dataclass(frozen=True)
class _TiledReadout:
    """The readout errors of rows of bits that come tile after tile, and change at `ends`."""

    errors: Sequence[ReadoutErrors]
    ends: np.ndarray

    def corrected(self, bits: np.ndarray) -> np.ndarray:
        pairs = zip(self.errors, np.split(bits, self.ends), strict=True)
        return np.vstack([errors.corrected(own) for errors, own in pairs])

    def variations(self, groups: Sequence[np.ndarray]) -> Iterator[Self]:
        for tile, errors in enumerate(self.errors):
            for varied in errors.variations(groups):
                yield replace(self, errors=[*self.errors[:tile], varied, *self.errors[tile + 1 :]])


def _weighted_sum(
    packed: np.ndarray, readouts: Readouts, weights: np.ndarray, observables: Observables
) -> np.ndarray:
    """The sum is taken within each shot first, which leaves independent values."""

    def of_shots(tile: int, errors: ReadoutErrors | None) -> np.ndarray:
        total = 0.0
        for weight, shots in zip(weights, packed[:, :, tile :: len(readouts)], strict=True):
            bits = np.unpackbits(shots, axis=-1, count=observables.n_sites, bitorder="little")
            total += weight * observables.evaluate(errors.corrected(bits) if errors else 1.0 * bits)
        return np.asarray(total)

    by_tile = [of_shots(tile, errors) for tile, errors in enumerate(readouts)]
    sums = np.concatenate(by_tile, axis=1)
    independent = sums[0] if len(sums) == 1 else sums.mean(axis=1)
    variance = independent.var(axis=0, ddof=1) / len(independent)
    n_shots = sums.shape[0] * sums.shape[1]
    for tile, errors in enumerate(readouts):  # a misjudged readout moves all readings alike
        for varied in errors.variations(observables.separate_sites()) if errors else ():
            moved = (of_shots(tile, varied) - by_tile[tile]).sum(axis=(0, 1))
            variance += (moved / n_shots) ** 2
    spans = np.abs(weights).max() * observables.spans  # of a shot in which one reading differs
    return with_error_bars(independent.mean(axis=0), variance, n_shots, spans)

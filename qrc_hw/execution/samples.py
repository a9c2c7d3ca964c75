"""Raw bits as Qiskit's BitArray, and the way from them to estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit.primitives import BitArray
from scipy.sparse import csr_array, hstack

from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.estimation import Averaging, estimate_outcomes, with_error_bars
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.trace import Trace
from qrc_hw.model.feed import Feed, as_real_array
from qrc_hw.model.observables import (
    DEFAULT_OBSERVABLES,
    ObservableChoice,
    Observables,
    as_observables,
    observables_of,
)
from qrc_hw.model.paulis import Z_BASIS, checked_basis, describe_bases

_BITS_AT_ONCE = 2**21

Readouts = Sequence[ReadoutErrors | None]  # of each tile


@dataclass(frozen=True, eq=False)
class Samples:
    """The shots of a run, and what is needed to estimate observables from them as its engine does.

    Attributes:
        bits: of shape (n_signals, n_readings), as measured. Bit j − 1 holds site j, so site 1 is on
            the right of each key of `bits.get_counts()`.
        read_at: the index of each reading.
        readouts: the readout errors of each chain of qubits that was used; None where unknown.
        readout_of: (n_signals, n_readings), which of `readouts` each reading was measured with.
        n_realisations: under dephasing, a reading's shots come from this many random circuits,
            one after the other.
        averaging: the reservoir, the basis, and the mitigation that the engine was given.
    """

    bits: BitArray
    read_at: np.ndarray
    readouts: Readouts
    readout_of: np.ndarray
    n_realisations: int
    averaging: Averaging

    def estimate(
        self, observables: ObservableChoice = DEFAULT_OBSERVABLES, mitigation: str | None = None
    ) -> Trace:
        """The trace that `engine.run` would give from these shots.

        Args:
            observables: as for `Engine.run`.
            mitigation: "auto", "readout", "postselect" or "none"; by default the engine's.

        Raises:
            InputError: for an unknown choice, observables that need another basis, or
                post-selection that would change the model.
        """
        averaging = replace(self.averaging, mitigation=mitigation or self.averaging.mitigation)
        if averaging.mitigator.extrapolates:
            raise InputError(
                f'the mitigation "{averaging.mitigation}" combines the shots of several circuits, '
                "and these come from one; use the engine's `run`, or another `mitigation`"
            )
        wanted, times = self._readable(observables), averaging.reservoir.reading_times(self.read_at)
        return Trace.of(self.averaged(wanted, averaging), times, wanted.names)

    def reordered(self, order: np.ndarray) -> Self:
        """The samples of these of its readings, in this order.

        Args:
            order: indices into `read_at`.
        """
        return replace(
            self,
            bits=BitArray(self.bits.array[:, order], self.bits.num_bits),
            read_at=self.read_at[order],
            readout_of=self.readout_of[:, order],
        )

    def _readable(self, choice: ObservableChoice) -> Observables:
        wanted = observables_of(self.averaging.reservoir, choice)
        _require_readable(wanted, self.averaging.basis, self.averaging.loss_waits)
        return wanted

    def averaged(self, observables: Observables, averaging: Averaging) -> np.ndarray:
        """The rows of `Averaging.estimate`, each (n_signals, n_readings, n_observables).

        Args:
            observables: those that the shots' basis can give.
            averaging: how the shots are mitigated.
        """
        packed = packed_shots(self.bits, self.n_realisations)
        readings = np.tile(self.read_at, self.bits.shape[0])
        found = np.empty((3 * len(averaging.selections), len(packed), len(observables)))
        for index in np.unique(self.readout_of):
            errors = self.readouts[index]
            for rows in _pieces(np.flatnonzero(self.readout_of == index), self.bits):
                outcomes = Outcomes.of_shots(packed[rows], self.bits.num_bits)
                found[:, rows] = averaging.estimate(outcomes, readings[rows], observables, errors)
        return found.reshape(len(found), *self.bits.shape, -1)


class Estimates(NamedTuple):
    """Means and their standard errors, each (*bits.shape, n_observables), and their names."""

    values: np.ndarray
    stderr: np.ndarray
    names: tuple[str, ...]


def estimate(
    bits: BitArray,
    observables: ObservableChoice = DEFAULT_OBSERVABLES,
    readout: ReadoutErrors | None = None,
    n_particles: int | None = None,
    basis: str = "Z",
) -> Estimates:
    """Estimate observables from independent shots, wherever they were measured.

    For the bits of one of our engines, `Samples.estimate` knows the other arguments already, and
    also accounts for dissipation.

    Args:
        bits: of any shape. Bit j − 1 holds site j.
        observables: as for `Engine.run`.
        readout: the readout errors to undo, such as `ReadoutErrors(up, down)`.
        n_particles: keep only the shots with this many ones. Where fewer than 8 would be kept, all
            are used.
        basis: what the bits were measured in, as for `SamplingEngine.sample`.

    Raises:
        InputError: if the arguments do not fit the number of bits or the basis, or there is only
            one shot.
    """
    if not isinstance(bits, BitArray):
        raise InputError(f"bits must be a Qiskit BitArray, got {type(bits).__name__}")
    check_integer("the number of shots", bits.num_shots, 2)
    if n_particles is not None:
        check_integer("n_particles", n_particles, 0, bits.num_bits)
    if readout is not None and len(readout.up) != bits.num_bits:
        raise InputError(f"readout has {len(readout.up)} qubits, but a shot has {bits.num_bits}")
    wanted, packed = as_observables(observables, bits.num_bits), packed_shots(bits, 1)
    basis = checked_basis(basis, bits.num_bits)
    _require_readable(wanted, basis, loss_waits=False)
    if n_particles is not None and basis != Z_BASIS:
        raise InputError(
            "only shots in the basis Z show the particle number; leave out n_particles"
        )
    found = np.empty((3, len(packed), len(wanted)))
    for rows in _pieces(np.arange(len(packed)), bits):
        outcomes = Outcomes.of_shots(packed[rows], bits.num_bits)
        found[:, rows] = estimate_outcomes(outcomes, wanted, readout, n_particles)
    values, stderr, _ = found.reshape(3, *bits.shape, -1)
    return Estimates(values, stderr, wanted.names)


def _require_readable(observables: Observables, basis: str, loss_waits: bool) -> None:
    if not observables.can_be_read_in(basis, loss_waits):
        raise InputError(
            f"these shots were measured in the basis {describe_bases([basis])}, and the "
            f"observables need {describe_bases(observables.by_basis(loss_waits))}"
        )


def packed_shots(bits: BitArray, n_realisations: int) -> np.ndarray:
    """The shots as (n_readings, n_realisations, shots, n_bytes), with site 1 in byte 0."""
    return bits.array[..., ::-1].reshape(bits.size, n_realisations, -1, bits.array.shape[-1])


def _pieces(rows: np.ndarray, bits: BitArray) -> Iterator[np.ndarray]:
    at_once = max(1, _BITS_AT_ONCE // (bits.num_shots * bits.num_bits))
    for start in range(0, len(rows), at_once):
        yield rows[start : start + at_once]


@dataclass(frozen=True, eq=False)
class Records(Samples):
    """The `Samples` of a reservoir that is read as it goes, such as one with resets.

    Shot s of each of a signal's readings comes from the same run of its circuit, so the readings
    are correlated. Bit i holds the site with index i among those that are read.

    Attributes:
        bits: as for `Samples`.
        read_at: as for `Samples`.
        readouts: as for `Samples`.
        readout_of: as for `Samples`.
        n_realisations: as for `Samples`.
        averaging: as for `Samples`.
        n_tiles: how many tiles ran each signal. Its shots take them in turn, from `readout_of` on.
    """

    n_tiles: np.ndarray

    def time_average(
        self, observables: ObservableChoice = DEFAULT_OBSERVABLES, weights: ArrayLike | None = None
    ) -> Estimates:
        """Each signal's mean over its readings, with errors that count their correlations.

        Args:
            observables: as for `Engine.run`.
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
        found = [_weighted_sum(*each, shares, wanted) for each in self._signals(self.averaging)]
        values, stderr, _ = np.stack(found, axis=1)
        return Estimates(values, stderr, wanted.names)

    def averaged(self, observables: Observables, averaging: Averaging) -> np.ndarray:
        found = [estimate_records(*each, observables) for each in self._signals(averaging)]
        return np.stack(found, axis=1)

    def _signals(self, averaging: Averaging) -> Iterator[tuple[np.ndarray, Readouts]]:
        """Each signal's shots, and the readout errors that are to be undone on its tiles."""
        for signal, (first, count) in enumerate(
            zip(self.readout_of[:, 0], self.n_tiles, strict=True)
        ):
            packed = packed_shots(self.bits[signal], self.n_realisations)
            yield packed, [averaging.undone(each) for each in self.readouts[first : first + count]]


def samples_of(
    packed: np.ndarray,
    feed: Feed,
    readouts: Readouts,
    readout_of: ArrayLike,
    averaging: Averaging,
    n_tiles: ArrayLike = 1,
) -> Samples:
    """What an engine measured for a feed. They are `Records` if each shot holds every reading.

    Args:
        packed: shots (n_signals, n_readings, n_realisations, shots, n_bytes), site 1 in byte 0.
        readout_of: which of `readouts` each reading had. It is broadcast to the first two axes.
        n_tiles: for records, how many tiles ran each signal, or one count for all.
    """
    shape, reservoir = packed.shape[:2], averaging.reservoir
    # Qiskit has site 1 in the last byte.
    bits = BitArray(packed.reshape(*shape, -1, packed.shape[-1])[..., ::-1], reservoir.n_read)
    readout_of = np.broadcast_to(readout_of, shape)
    samples = Samples(bits, feed.read_at, readouts, readout_of, packed.shape[2], averaging)
    if not reservoir.reads_each_step:
        return samples
    return Records(**vars(samples), n_tiles=np.broadcast_to(n_tiles, len(feed)))


def interleaved(by_tile: np.ndarray, shots: int) -> np.ndarray:
    """So many shots that take the tiles in turn, out of (n_tiles, …, shots on each, n_bytes)."""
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
    """Values, error bars and variances, from each tile's outcomes of the same readings."""
    weights = csr_array(hstack([part.weights for part in parts]))
    total = sum(part.row_total or 0 for part in parts) or None
    bits = np.vstack([part.bits for part in parts])
    tile_of_row = np.repeat(np.arange(len(parts)), [len(part.bits) for part in parts])
    known = [errors for errors in readouts if errors is not None]
    scores = np.array([errors.bit_scores[0] for errors in known])
    readout = _TiledReadout(known, tile_of_row, scores) if known else None
    return estimate_outcomes(
        Outcomes(bits, weights, total, parts[0].n_realisations), observables, readout
    )


@dataclass(frozen=True)
class _TiledReadout:
    """The readout errors of rows of bits, each of which comes from one of several tiles.

    Attributes:
        scores: (n_tiles, 2, n_bits), what a 0 and a 1 are corrected to.
    """

    errors: Sequence[ReadoutErrors]
    tile_of_row: np.ndarray
    scores: np.ndarray

    def corrected(self, bits: np.ndarray) -> np.ndarray:
        zero, one = self.scores[self.tile_of_row].swapaxes(0, 1)
        return zero + bits * (one - zero)

    def variations(self, groups: Sequence[np.ndarray]) -> Iterator[Self]:
        for tile, errors in enumerate(self.errors):
            for varied in errors.variations(groups):
                scores = self.scores.copy()
                scores[tile] = varied.bit_scores[0]
                yield replace(self, scores=scores)


def _weighted_sum(
    packed: np.ndarray, readouts: Readouts, weights: np.ndarray, observables: Observables
) -> np.ndarray:
    """A sum over readings. It is taken within each shot first, which leaves independent values."""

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

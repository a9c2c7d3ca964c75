"""Raw bits as Qiskit's BitArray, and the step from them to estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from qiskit.primitives import BitArray

from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.estimation import Estimator, estimate_outcomes
from qrc_hw.execution.mitigation import ReadoutErrors
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.trace import Trace
from qrc_hw.model.observables import (
    DEFAULT_OBSERVABLES,
    ObservableChoice,
    Observables,
    as_observables,
    observables_of,
)
from qrc_hw.model.paulis import Z_BASIS, checked_basis, describe_bases
from qrc_hw.model.reservoir import Reservoir

_BITS_AT_ONCE = 2**21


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
        estimator: the reservoir, the basis, and the mitigation that the engine was given.
    """

    bits: BitArray
    read_at: np.ndarray
    readouts: Sequence[ReadoutErrors | None]
    readout_of: np.ndarray
    n_realisations: int
    estimator: Estimator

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
        estimator = replace(self.estimator, mitigation=mitigation or self.estimator.mitigation)
        wanted = self._readable(observables)
        times = estimator.reservoir.reading_times(self.read_at)
        return Trace.of(self._estimated(wanted, estimator), times, wanted.names)

    def reordered(self, order: np.ndarray) -> Self:
        """With these of its readings, in this order."""
        return replace(
            self,
            bits=BitArray(self.bits.array[:, order], self.bits.num_bits),
            read_at=self.read_at[order],
            readout_of=self.readout_of[:, order],
        )

    def _readable(self, choice: ObservableChoice) -> Observables:
        wanted = observables_of(self.estimator.reservoir, choice)
        _require_readable(wanted, self.estimator.basis, self.estimator.loss_waits)
        return wanted

    def _estimated(self, observables: Observables, estimator: Estimator) -> np.ndarray:
        """Values, error bars and variances, (3, n_signals, n_readings, n_observables)."""
        packed = packed_shots(self.bits, self.n_realisations)
        readings = np.tile(self.read_at, self.bits.shape[0])
        found = np.empty((3, len(packed), len(observables)))
        for index in np.unique(self.readout_of):
            errors = self.readouts[index]
            for rows in _pieces(np.flatnonzero(self.readout_of == index), self.bits):
                outcomes = Outcomes.of_shots(packed[rows], self.bits.num_bits)
                found[:, rows] = estimator.estimate(outcomes, readings[rows], observables, errors)
        return found.reshape(3, *self.bits.shape, -1)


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


def reading_bytes(reservoir: Reservoir) -> int:
    """The size of one shot's bits in one reading."""
    return -(-reservoir.n_read // 8)


def bit_array(packed: np.ndarray, shape: tuple[int, ...], n_sites: int) -> BitArray:
    """From shots that have site 1 in byte 0. Qiskit has it in the last byte."""
    return BitArray(packed.reshape(*shape, -1, packed.shape[-1])[..., ::-1], n_sites)


def _require_readable(observables: Observables, basis: str, loss_waits: bool) -> None:
    if not observables.can_be_read_in(basis, loss_waits):
        raise InputError(
            f"these shots were measured in the basis {describe_bases([basis])}, and the "
            f"observables need {describe_bases(observables.by_basis(loss_waits))}"
        )


def packed_shots(bits: BitArray, n_realisations: int) -> np.ndarray:
    """(n_readings, n_realisations, shots, n_bytes), with site 1 in byte 0."""
    return bits.array[..., ::-1].reshape(bits.size, n_realisations, -1, bits.array.shape[-1])


def _pieces(rows: np.ndarray, bits: BitArray) -> Iterator[np.ndarray]:
    at_once = max(1, _BITS_AT_ONCE // (bits.num_shots * bits.num_bits))
    for start in range(0, len(rows), at_once):
        yield rows[start : start + at_once]

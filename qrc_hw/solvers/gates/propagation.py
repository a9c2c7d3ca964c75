"""Mean values of circuits that no state vector can hold, by Pauli propagation.

An observable is carried backwards through the same noisy channels that Aer would get, one light
cone after another. As soon as a qubit's first gate is passed, it is evaluated in its initial 0.
Small terms are dropped, under a cutoff that falls until the mean has converged.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np

from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError
from qrc_hw.model.observables import Pairs, pair_indices
from qrc_hw.solvers.gates.cones import Unrolled, require_unrolled_memory
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gates.general import transfer_passes
from qrc_hw.solvers.gates.propagation_kernel import propagated
from qrc_hw.solvers.gates.shot_variance import Mean, ShotVariances, String

TOLERANCE, WORST_ERROR = 1e-3, 0.01  # of a Pauli string's mean: what is aimed at, and accepted
MOST_TERMS = 2**21
_FIRST_CUTOFF, _CUTOFF_RATIO = 0.01, 4
_EXACT = 1e-12
_N_TRIED, _TRIAL_TERMS = 8, 2**16
_PRODUCT_TERMS = 2**14  # for the product of two strings, which only a variance needs
_PER_TERM, _PER_STRING, _PER_PASS = 2.5e-8, 4e-5, 6e-6  # seconds
_BYTES_PER_PASS = 8000
_IN_ZERO = np.outer([1.0, 0, 0, 1], [1, 0, 0, 0])  # I and Z are 1 there, and X and Y are 0

Qubits = Collection[int]  # those on which a string has Z


class NotConverged(InputError):
    """A mean that propagation cannot give.

    Attributes:
        n_blocks: the most for which it can, or 0.
    """

    def __init__(self, n_blocks: int) -> None:
        super().__init__(n_blocks)
        self.n_blocks = n_blocks


class Propagation(DirectSolver):
    """The direct solver for wide light cones. It gives means, and no shots."""

    reads_apart = True

    def means(
        self,
        circuits: Circuits,
        chain: Device | None,
        strings: Sequence[Qubits],
        readouts: np.ndarray,
        tolerance: float,
    ) -> np.ndarray:
        """The mean of each string of Z and its error, (2, n_circuits, n_stops, n_strings).

        Args:
            readouts: (2, n_circuits, n_stops, n_qubits). Each Z stands for offset + slope·Z.

        Raises:
            NotConverged: if an error stays above both the tolerance and WORST_ERROR.
        """
        readings = _converged(circuits, chain, strings, readouts, tolerance)
        found = np.array([[(mean.value, mean.error) for mean in means] for _, means in readings])
        return np.moveaxis(found, -1, 0).reshape(2, len(circuits), len(circuits.stops), -1)

    def means_and_variances(
        self,
        circuits: Circuits,
        chain: Device | None,
        strings: Sequence[String],
        readouts: np.ndarray,
        tolerance: float,
        sums: Sequence[Mapping[String, float]],
        scores: np.ndarray,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each stop of each circuit: the strings' means, their errors, and the sums' variances.

        The first arguments are those of `means`.

        Args:
            sums: the weights of the strings in each sum whose variances are wanted. These
                are those of `ShotVariances.of_sum`, (2, n_sums).
            scores: how a measured Z counts, as for `ShotVariances`.
        """
        for backwards, means in _converged(circuits, chain, strings, readouts, tolerance):
            propagate = partial(backwards.mean, tolerance=WORST_ERROR, most_terms=_PRODUCT_TERMS)
            variances = ShotVariances(dict(zip(strings, means, strict=True)), propagate, scores)
            values, errors = np.transpose([(mean.value, mean.error) for mean in means])
            yield values, errors, np.reshape([variances.of_sum(each) for each in sums], (-1, 2)).T

    def shots(
        self, circuits: Circuits, chain: Device | None, n_shots: int, keys: np.ndarray
    ) -> np.ndarray:
        raise InputError(
            "these circuits are too wide for a state vector, so they have means and no bits; use "
            "`run`, or fewer sites or steps"
        )

    def moments(
        self, circuits: Circuits, chain: Device | None, pairs: Pairs, keys: np.ndarray
    ) -> np.ndarray:
        """The moments without any truncation, which only a small circuit allows."""
        n, ends = circuits.program.n_qubits, pair_indices(circuits.program.n_qubits, pairs)
        occupations = np.multiply.outer([0.5, -0.5], np.ones((*keys.shape, n)))
        strings = [*np.arange(n)[:, None], *ends]
        return self.means(circuits, chain, strings, occupations, _EXACT)[0, :, :, None]

    def reading_bytes(self, program: Program, n_moments: int) -> int:
        return 256 * n_moments

    def check(self, program: Program, stops: np.ndarray, n_shots: int | None) -> None:
        require_unrolled_memory(program, int(stops[-1]), _BYTES_PER_PASS)

    def seconds(
        self, program: Program, n_blocks: int, strings: Sequence[Qubits], tolerance: float
    ) -> float:
        """Roughly what one reading takes, from the terms of a few strings, without noise."""
        stride = math.ceil(len(strings) / _N_TRIED)
        tried = tuple(map(tuple, strings[::stride]))
        n_passes, work = _trial(program, n_blocks, tried, tolerance)
        return n_passes * _PER_PASS + len(strings) * (_PER_STRING + work * _PER_TERM)


class _Backwards:
    """One circuit, from its measurement back to its start."""

    def __init__(
        self,
        program: Program,
        chain: Device | None,
        slots: np.ndarray,
        readout: np.ndarray,
        n_blocks: int,
    ) -> None:
        circuit = _swept_backwards(program, chain, n_blocks)
        self.pairs, self._matrices = circuit.pairs, circuit.matrices(slots)
        (is_last_gate, is_first_gate), (offset, slope) = circuit.ends(), readout
        # Each qubit's letter has an axis of its own, the upper qubit's first.
        by_qubit = self._matrices.reshape(-1, 4, 4, 4, 4)
        for side, qubits in enumerate(self.pairs.T):
            rows, columns = np.moveaxis(by_qubit, 2 - side, 1), np.moveaxis(by_qubit, 4 - side, -1)
            read, begun = is_last_gate[:, side], is_first_gate[:, side]
            rows[read, 3] *= slope[qubits[read], None, None, None]
            rows[read, 3] += offset[qubits[read], None, None, None] * rows[read, 0]
            columns[begun] = columns[begun] @ _IN_ZERO
        self._without_gates = offset + slope
        self._without_gates[self.pairs] = 1.0

    def mean(self, qubits: Qubits, tolerance: float, most_terms: int = MOST_TERMS) -> Mean:
        """A string's mean, under ever smaller cutoffs. Without three of them, its error is inf."""
        support, sources = np.array([*qubits], np.int64), np.zeros(len(self._without_gates))
        values, error, total_work, cutoff = [np.nan], np.inf, 0.0, _FIRST_CUTOFF
        while error > tolerance:
            own = np.zeros(len(sources))
            value, dropped, work = propagated(
                self.pairs, self._matrices, support, own, cutoff, most_terms
            )
            total_work += work
            if np.isnan(value):
                break
            values.append(value)
            sources = own
            if dropped < _EXACT**2:
                error = 0.0
            elif len(values) > 3:
                # Values can also agree by chance, because all have lost nearly everything, or
                # because the next terms lie just under the cutoff.
                earlier, latest = np.abs(np.diff(values[-3:]))
                error = latest + earlier / 2 + dropped / 4 + min(dropped**0.5, cutoff)
            cutoff /= _CUTOFF_RATIO
        value = float(self._without_gates[support].prod()) * values[-1]
        return Mean(value, float(error), total_work, sources)


def _converged(
    circuits: Circuits,
    chain: Device | None,
    strings: Sequence[Qubits],
    readouts: np.ndarray,
    tolerance: float,
) -> Iterator[tuple[_Backwards, list[Mean]]]:
    """Each circuit up to each of its stops, with the strings' means. See `Propagation.means`."""
    worst = max(tolerance, WORST_ERROR)
    for circuit, stop in np.ndindex(len(circuits), len(circuits.stops)):
        own = circuits.program, chain, circuits.slots[circuit], readouts[:, circuit, stop]
        at_depth, n_blocks = partial(_Backwards, *own), int(circuits.stops[stop])
        backwards, means = at_depth(n_blocks), []
        for qubits in strings:
            means.append(backwards.mean(qubits, tolerance))
            if means[-1].error > worst:
                raise NotConverged(_deepest(at_depth, qubits, worst, n_blocks))
        yield backwards, means


@lru_cache(maxsize=256)
def _swept_backwards(program: Program, chain: Device | None, n_blocks: int) -> Unrolled:
    forwards = Unrolled.of(transfer_passes(program, chain), n_blocks)
    return forwards.reordered(slice(None, None, -1)).swept()


def _deepest(
    at_depth: Callable[[int], _Backwards], qubits: Qubits, worst: float, too_many: int
) -> int:
    """The most blocks for which a string converges. Failures are slow, so it starts from few."""

    def fails(n_blocks: int) -> bool:
        return at_depth(n_blocks).mean(qubits, worst).error > worst

    enough = 0
    while (tried := enough + 1 + enough // 2) < too_many and not fails(tried):
        enough = tried
    return enough + bisect_left(range(enough + 1, min(tried, too_many)), True, key=fails)


@lru_cache(maxsize=256)
def _trial(
    program: Program, n_blocks: int, strings: tuple[Qubits, ...], tolerance: float
) -> tuple[int, float]:
    """The number of passes, and the mean work for these strings, under some usual input."""
    slots = np.random.default_rng(0).uniform(-1, 1, (n_blocks, program.n_slots))
    plain = np.outer([0.0, 1.0], np.ones(program.n_qubits))
    backwards = _Backwards(program, None, slots, plain, n_blocks)
    means = [backwards.mean(string, tolerance, _TRIAL_TERMS) for string in strings]
    errors, work = np.transpose([(mean.error, mean.work) for mean in means])
    # The work grows about as the error falls.
    growth = np.clip(errors / tolerance, 1, MOST_TERMS / _TRIAL_TERMS)
    return len(backwards.pairs), float(np.mean(work * growth))

"""A chunk whose means are propagated. It has no shots, so their noise is modelled."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.chunks import ReadingsChunk, TileRun
from qrc_hw.execution.estimation import with_error_bars, with_plain_error_bars
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.samples import Readouts
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables, PauliSums
from qrc_hw.model.paulis import qubits_of
from qrc_hw.model.traits import Trait
from qrc_hw.solvers.gates.propagation import TOLERANCE, WORST_ERROR, NotConverged, Propagation


def tolerance_of(plan: Plan) -> float:
    """The error that truncation may leave in a Pauli string: at most a quarter of the shots'."""
    return max(TOLERANCE, 0.25 / (plan.shots or np.inf) ** 0.5)


def require_means_suffice(plan: Plan, mitigation: str) -> None:
    """Raise InputError for what needs each shot's bits."""
    if mitigation == "postselect":
        raise InputError(
            "these circuits are too wide for a state vector, so they have means and no shots to "
            'select from; use the `mitigation` "readout"'
        )
    if Trait.READOUT_LOSS in plan.reservoir.traits:
        raise InputError(
            "under fermionic damping, a long chain gives only the observables of one or two "
            "occupations; take those, or `dissipation=None`"
        )


class ZStrings(NamedTuple):
    """Observables as sums of strings, which are all of Z once the qubits are turned.

    Attributes:
        weights: (n_observables, n_strings).
    """

    qubits: list[list[int]]
    weights: csr_array

    @classmethod
    def of(cls, observables: Observables) -> "ZStrings":
        sums = PauliSums(observables.n_sites, observables.sums)
        return cls(list(map(qubits_of, sums.labels)), sums.weights)


class PropagatedChunk(ReadingsChunk):
    """A chunk whose error bars hold the error of truncation, and the scatter of modelled shots."""

    @staticmethod
    def signals_to_fill(n_lanes: int, plan: Plan, feed: Feed) -> int:
        return 1

    def estimates(self, observables: Observables, readouts: Readouts) -> np.ndarray:
        (reading,), seeds, strings = self.feed.read_at, self._seeds(), ZStrings.of(observables)
        found = np.empty((3, len(self.feed), len(observables)))
        for run in self._runs(seeds):
            scores = _scores(self.averaging.undone(readouts[run.tile]), observables.n_sites)
            means, errors = self._means(run, strings, scores, reading)
            for row, own, error in zip(run.rows, means, errors, strict=True):
                values = strings.weights @ own
                found[:, row] = with_plain_error_bars(values, np.zeros(len(values)))
                if n_shots := self.plan.kept_shots * self.plan.n_realisations:
                    noise = _noise_of_a_shot(strings, own, scores) / n_shots**0.5
                    draws = np.random.default_rng(seeds[row]).standard_normal(noise.shape[1])
                    values, variance = values + noise @ draws, (noise**2).sum(axis=1)
                    found[:, row] = with_error_bars(values, variance, n_shots, observables.spans)
                found[1, row] = np.hypot(found[1, row], abs(strings.weights) @ error)
        return np.concatenate([found[:, :, None]] * len(self.averaging.selections))

    def _means(
        self, run: TileRun, strings: ZStrings, scores: np.ndarray, reading: int
    ) -> np.ndarray:
        """Each string's mean and error, (2, len(run.rows), n_strings), as read and corrected."""
        plan, solver = self.plan, self.solver.direct
        assert isinstance(solver, Propagation)
        up, down = np.zeros((2, len(run.rows), 1)) if run.flips is None else run.flips
        readouts = np.array([scores[0] + scores[1] * (down - up), scores[1] * (1 - up - down)])
        readouts = readouts.repeat(plan.n_realisations, axis=1)[:, :, None]
        try:
            found = solver.means(
                run.circuits, run.chain, strings.qubits, readouts, tolerance_of(plan)
            )
        except NotConverged as failure:
            raise self._refusal(reading, failure.n_blocks) from None
        return found.reshape(2, len(run.rows), plan.n_realisations, -1).mean(axis=2)

    def _refusal(self, reading: int, n_blocks: int) -> InputError:
        reservoir, circuits = self.plan.reservoir, self.plan.circuits
        last_nodes = range(reservoir.n_nodes - 1, reading, reservoir.n_nodes)
        n_values = sum(circuits.n_blocks(reservoir, each) <= n_blocks for each in last_nodes)
        return InputError(
            f"on {reservoir.n_qubits} interacting qubits, means come from Pauli propagation, and "
            f"that does not converge to {max(WORST_ERROR, tolerance_of(self.plan)):.2g} for "
            f"{reading // reservoir.n_nodes + 1} input value(s). For this signal and observable it "
            f"does for up to {n_values}; use fewer values, fewer sites or a shorter `hold`"
        )


def _scores(undone: ReadoutErrors | None, n_sites: int) -> np.ndarray:
    """The offset and the slope that turn each measured Z into its corrected one."""
    zero, one = undone.bit_scores[0] if undone else np.outer([0.0, 1.0], np.ones(n_sites))
    return np.array([1 - zero - one, one - zero])


def _noise_of_a_shot(strings: ZStrings, means: np.ndarray, scores: np.ndarray) -> csr_array:
    """One shot's error in each observable, as a matrix on independent Gaussian numbers.

    Each site has one such number, which all its strings feel, and each string has one for the rest
    of its variance. For sites that are not correlated, that gives every observable of up to two of
    them its true variance.
    """
    (offset, slope), of_sites = scores, np.zeros(scores.shape[1])
    for qubits, mean in zip(strings.qubits, means, strict=True):
        if len(qubits) == 1:
            of_sites[qubits] = mean
    squares = slope**2 - offset**2 + 2 * offset * of_sites
    scatter = np.sqrt((squares - of_sites**2).clip(min=0))
    rows, columns, entries = [], [], []
    for row, (qubits, mean) in enumerate(zip(strings.qubits, means, strict=True)):
        shared = [scatter[q] * of_sites[[k for k in qubits if k != q]].prod() for q in qubits]
        rest = squares[qubits].prod() - mean**2 - np.square(shared).sum()
        rows += [row] * (len(qubits) + 1)
        columns += [*qubits, len(of_sites) + row]
        entries += [*shared, max(rest, 0.0) ** 0.5]
    return strings.weights @ csr_array((entries, (rows, columns)))

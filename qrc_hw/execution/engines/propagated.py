"""A chunk whose means are propagated. It has no shots, so their noise is modelled."""

from itertools import pairwise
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
from qrc_hw.solvers.gates.shot_variance import String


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

    qubits: list[String]
    weights: csr_array

    @classmethod
    def of(cls, observables: Observables) -> "ZStrings":
        sums = PauliSums(observables.n_sites, observables.sums)
        return cls([String(qubits_of(label)) for label in sums.labels], sums.weights)

    def sums(self) -> list[dict[String, float]]:
        """For each observable, the weight of each of its strings."""
        columns, weights = self.weights.indices.tolist(), self.weights.data.tolist()
        return [
            {self.qubits[columns[entry]]: weights[entry] for entry in range(*entries)}
            for entries in pairwise(self.weights.indptr.tolist())
        ]


class PropagatedChunk(ReadingsChunk):
    """A chunk whose error bars hold the error of truncation, and the scatter of modelled shots."""

    @staticmethod
    def signals_to_fill(n_lanes: int, plan: Plan, feed: Feed) -> int:
        return 1

    def estimates(self, observables: Observables, readouts: Readouts) -> np.ndarray:
        (reading,), seeds, strings = self.feed.read_at, self._seeds(), ZStrings.of(observables)
        found = np.empty((3, len(self.feed), len(observables)))
        n_shots = self.plan.kept_shots * self.plan.n_realisations
        for run in self._runs(seeds):
            scores = _scores(self.averaging.undone(readouts[run.tile]), observables.n_sites)
            propagated = self._propagated(run, strings, scores, reading)
            for row, means, errors, variances in zip(run.rows, *propagated, strict=True):
                by_realisation, means = strings.weights @ means.T, means.mean(axis=0)
                values, variance = by_realisation.mean(axis=1), _variance_of_mean(by_realisation)
                found[:, row] = with_plain_error_bars(values, np.sqrt(variance))
                if n_shots:
                    of_a_shot, of_the_scores = variances.mean(axis=0)
                    rng = np.random.default_rng(seeds[row])
                    draws = _correlated_draws(strings, means, scores[0], rng)
                    values += np.sqrt(of_a_shot / n_shots) * draws
                    variance += of_a_shot / n_shots + of_the_scores
                    found[:, row] = with_error_bars(values, variance, n_shots, observables.spans)
                found[1, row] = np.hypot(found[1, row], abs(strings.weights) @ errors.mean(axis=0))
        return np.concatenate([found[:, :, None]] * len(self.averaging.selections))

    def _propagated(
        self, run: TileRun, strings: ZStrings, scores: np.ndarray, reading: int
    ) -> list[np.ndarray]:
        """The three results of `means_and_variances`, each (len(run.rows), n_realisations, …).

        They are for bits as they are read and corrected. Without shots, there are no variances.
        """
        plan, solver = self.plan, self.solver.direct
        assert isinstance(solver, Propagation)
        up, down = np.zeros((2, len(run.rows), 1)) if run.flips is None else run.flips
        offset, slope = scores[0]
        readouts = np.array([offset + slope * (down - up), slope * (1 - up - down)])
        readouts = readouts.repeat(plan.n_realisations, axis=1)[:, :, None]
        wanted = run.circuits, run.chain, strings.qubits, readouts, tolerance_of(plan)
        sums = strings.sums() if plan.shots else []
        try:
            found = list(solver.means_and_variances(*wanted, sums, scores))
        except NotConverged as failure:
            raise self._refusal(reading, failure.n_blocks) from None
        shape = len(run.rows), plan.n_realisations
        return [np.reshape(each, shape + each[0].shape) for each in zip(*found, strict=True)]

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
    """The offset and the slope that turn each measured Z into its corrected one.

    They are (1 + n_variations, 2, n_sites), like the `bit_scores` that they come from.
    """
    bit_scores = undone.bit_scores if undone else np.outer([0.0, 1.0], np.ones(n_sites))[None]
    zero, one = bit_scores.swapaxes(0, 1)
    return np.stack([1 - zero - one, one - zero], axis=1)


def _variance_of_mean(by_realisation: np.ndarray) -> np.ndarray:
    """What the scatter of the realisations, along the last axis, leaves in their mean."""
    return by_realisation.var(axis=-1) / max(1, by_realisation.shape[-1] - 1)


def _correlated_draws(
    strings: ZStrings, means: np.ndarray, scores: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A Gaussian number of variance 1 for each observable, alike for those that share sites.

    Each site has an independent number, which all its strings feel, and each string has one for the
    rest of its variance. For independent sites, that gives the true correlations of all observables
    of up to two of them.
    """
    (offset, slope), of_sites = scores, np.zeros(scores.shape[1])
    for qubits, mean in zip(strings.qubits, means, strict=True):
        if len(qubits) == 1:
            of_sites[[*qubits]] = mean
    squares = slope**2 - offset**2 + 2 * offset * of_sites
    scatter = np.sqrt((squares - of_sites**2).clip(min=0))
    rows, columns, entries = [], [], []
    for row, (qubits, mean) in enumerate(zip(strings.qubits, means, strict=True)):
        shared = [scatter[q] * of_sites[[*qubits - {q}]].prod() for q in qubits]
        rest = squares[[*qubits]].prod() - mean**2 - np.square(shared).sum()
        rows += [row] * (len(qubits) + 1)
        columns += [*qubits, len(of_sites) + row]
        entries += [*shared, max(rest, 0.0) ** 0.5]
    noise = strings.weights @ csr_array((entries, (rows, columns)))
    shared, size = noise @ rng.standard_normal(noise.shape[1]), np.sqrt((noise**2).sum(axis=1))
    return np.divide(shared, size, out=rng.standard_normal(len(size)), where=size > 0)

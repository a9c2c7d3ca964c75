"""What an engine reads in the study of capacity, with and without shots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import block_diag

from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.estimation import Averaging, measured_parts
from qrc_hw.memory import require_memory
from qrc_hw.model.dissipation import flip_bits
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Moments, Observables, all_outcomes, observables_of
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.solvers.gates.general import outcome_chances

_MOST_LISTED_SITES = 10


def can_draw_shots(observables: Observables) -> bool:
    """Whether `Readings` can draw shots of these observables."""
    return observables.n_sites <= _MOST_LISTED_SITES or isinstance(observables, Moments)


@dataclass(frozen=True, eq=False)
class Readings:
    """The readings of many steps, (n_steps, n_nodes, n_observables), and what their shots show.

    Attributes:
        by_basis: for each basis, the chances (n_steps, n_nodes, 2^n) of its outcomes, and what each
            outcome adds to each observable. It is empty where outcomes are not listed.
    """

    means: np.ndarray
    by_basis: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(
        cls,
        engine: Engine,
        reservoir: Reservoir,
        feed: Feed,
        observables: Observables,
        wants_shots: bool,
    ) -> "Readings":
        """Run a feed that is read at every node of some steps, on an engine without shots."""

        def run(wanted: Observables) -> np.ndarray:
            per_reading, n_readings = 48 * len(wanted), len(feed) * len(feed.read_at)
            require_memory("the study", lambda n: n * per_reading, n_readings, "readings")
            (trace,) = engine.stream(reservoir, [feed], wanted)
            return trace.values.reshape(-1, reservoir.n_nodes, len(wanted))

        if not wants_shots or observables.n_sites > _MOST_LISTED_SITES:
            return cls(run(observables), [])
        bits, by_basis = 1.0 * all_outcomes(observables.n_sites), []
        weak = Averaging(reservoir, "none", True, Z_BASIS).undone(None)
        for basis, part in measured_parts(reservoir, observables).items():
            if basis == Z_BASIS:
                chances = run(observables_of(reservoir, "outcomes"))
            else:
                strings = product(*(("I", letter) for letter in reversed(basis)))
                chances = outcome_chances(
                    run(observables_of(reservoir, list(map("".join, strings))))
                )
            if weak:  # what the ancillas show of those bits
                misread = [np.array((1 - weak.strength) / 2)] * observables.n_sites
                chances = flip_bits(chances, misread, misread)
            by_basis.append((chances, part.evaluate(weak.corrected(bits) if weak else bits)))
        return cls(np.sum([chances @ values for chances, values in by_basis], axis=0), by_basis)

    def by_shots(self, shots: Sequence[int], rng: np.random.Generator) -> dict[float, np.ndarray]:
        """A row for each step: without shots, which counts as infinitely many, and with these."""
        found = {np.inf: self.means} | {count: self._sampled(count, rng) for count in shots}
        return {count: means.reshape(len(means), -1) for count, means in found.items()}

    def _sampled(self, shots: int, rng: np.random.Generator) -> np.ndarray:
        """The means from so many shots in each basis. Unless listed, no two share their shots."""
        if not self.by_basis:
            return rng.binomial(shots, self.means.clip(0, 1)) / shots
        return np.sum([_shares(c, shots, rng) @ values for c, values in self.by_basis], axis=0)

    def shot_covariance(self) -> np.ndarray:
        """That of one shot's values at all nodes, as a mean over the steps."""
        if not self.by_basis:
            return np.diag((self.means * (1 - self.means)).mean(axis=0).ravel())
        return block_diag(*self._by_node())

    def _by_node(self) -> Iterator[np.ndarray]:
        for node in range(self.means.shape[1]):
            total = np.zeros((self.means.shape[2],) * 2)
            for chances, values in self.by_basis:
                means = chances[:, node] @ values
                total += values.T * chances[:, node].mean(axis=0) @ values
                total -= means.T @ means / len(means)
            yield total


def _shares(chances: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    possible = chances.clip(min=0)
    return rng.multinomial(shots, possible / possible.sum(axis=-1, keepdims=True)) / shots

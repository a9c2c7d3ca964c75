"""A simulator's run of circuits without resets, in which each reading runs on one tile."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.execution.draws import draw_counts, in_random_order
from qrc_hw.execution.engines.direct_runs import stream_keys, tile_moments, tile_shots
from qrc_hw.execution.engines.tile_runs import TileRun, tile_runs
from qrc_hw.execution.estimation import Estimator
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.records import Readouts
from qrc_hw.execution.samples import reading_bytes
from qrc_hw.model.dissipation import flip_bits
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Moments, Observables
from qrc_hw.solvers.direct import DirectSolver

Execute = Callable[[Circuits, Device | None], np.ndarray]  # as `Simulator.execute`

_SHOTS_FOR_SELECTED_MEANS = 2**16  # moments say nothing of the number of particles, but shots do


@dataclass(frozen=True)
class SimulatedReadings:
    """Those of one chunk of a feed.

    Attributes:
        direct: if there is one, it runs in place of `execute`.
    """

    plan: Plan
    feed: Feed
    position: int
    estimator: Estimator
    execute: Execute
    direct: DirectSolver | None

    def estimates(self, observables: Observables, readouts: Readouts) -> np.ndarray:
        """Values, error bars and variances, (3, n_signals, n_readings, n_observables)."""
        feed, estimator = self.feed, self.estimator
        gives_moments = self.direct and self.plan.shots is None
        if gives_moments and any(map(estimator.selects, readouts)):
            with_shots = replace(self.plan, shots=_SHOTS_FOR_SELECTED_MEANS)
            return replace(self, plan=with_shots).estimates(observables, readouts)
        readings = np.tile(feed.read_at, len(feed))
        found = np.empty((3, len(readings), len(observables)))
        if gives_moments:
            for run, moments in self._moments(observables):
                own = readings[run.rows], observables, readouts[run.tile]
                found[:, run.rows] = estimator.from_moments(moments, *own)
        else:
            for run, outcomes in self._outcomes():
                own = readings[run.rows], observables, readouts[run.tile]
                found[:, run.rows] = estimator.estimate(outcomes, *own)
        return found.reshape(3, len(feed), len(feed.read_at), -1)

    def shots(self) -> tuple[np.ndarray, np.ndarray]:
        """Shots (n_signals, n_readings, n_realisations, shots, n_bytes), and their tiles."""
        plan, shape = self.plan, (len(self.feed), len(self.feed.read_at))
        each = (plan.n_realisations, plan.shots_per_circuit or 0, reading_bytes(plan.reservoir))
        tiles = np.empty(shape[0] * shape[1], np.int64)
        packed = np.empty((len(tiles), *each), np.uint8)
        for run, outcomes in self._outcomes():
            packed[run.rows], tiles[run.rows] = outcomes.to_shots(), run.tile
        seeds = plan.seeds(self.feed, self.position)
        return in_random_order(packed.reshape(*shape, *each), seeds), tiles.reshape(shape)

    def probabilities(self) -> np.ndarray:
        """Of every outcome, (n_signals, n_readings, n_realisations, 2^n_qubits)."""
        return self._probabilities(self._runs()[0])

    def _runs(self) -> tuple[list[TileRun], np.ndarray]:
        """Also the signals' seeds."""
        seeds, loss = self.plan.seeds(self.feed, self.position), self.estimator.includes_loss
        return list(tile_runs(self.plan, self.feed, self.position, seeds, loss)), seeds

    def _moments(self, observables: Observables) -> Iterator[tuple[TileRun, np.ndarray]]:
        assert self.direct and observables.pairs is not None
        (runs, seeds), moments = self._runs(), Moments(observables.n_sites, observables.pairs)
        keys = stream_keys(seeds, len(self.feed.read_at))
        return ((run, tile_moments(self.direct, run, moments, keys)) for run in runs)

    def _outcomes(self) -> Iterator[tuple[TileRun, Outcomes]]:
        (runs, seeds), n_shots = self._runs(), self.plan.shots_per_circuit
        if self.direct and n_shots:
            keys = stream_keys(seeds, len(self.feed.read_at))
            for run in runs:
                packed = tile_shots(self.direct, run, n_shots, keys)
                yield run, Outcomes.of_shots(packed, self.plan.reservoir.n_sites)
            return
        weights = self._probabilities(runs)
        if n_shots:
            weights = draw_counts(weights, n_shots, seeds)
        weights = weights.reshape(-1, *weights.shape[2:])
        for run in runs:
            yield (
                run,
                Outcomes.of_weights(weights if len(runs) == 1 else weights[run.rows], n_shots),
            )

    def _probabilities(self, runs: Sequence[TileRun]) -> np.ndarray:
        shape = len(self.feed), len(self.feed.read_at), self.plan.n_realisations, -1
        found = np.empty((shape[0] * shape[1], shape[2], 2**self.plan.reservoir.n_read))
        for run in runs:
            own = run.by_reading(self.execute(run.circuits, run.chain))
            if run.flips is not None:
                own = flip_bits(own, *run.flips.swapaxes(1, 2)[..., None])
            found[run.rows] = own
        return found.reshape(shape)

"""A simulator's run of one chunk of a feed, from its circuits to shots or estimates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import with_reading_noise, with_stray_phases
from qrc_hw.execution.draws import draw_counts, in_random_order
from qrc_hw.execution.estimation import Estimator
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.samples import (
    Readouts,
    estimate_on_tiles,
    estimate_records,
    interleaved,
    reading_bytes,
)
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.flips import flip_bits
from qrc_hw.model.observables import Moments, Observables
from qrc_hw.random_keys import generator_of, next_uniform, split_keys
from qrc_hw.simd import kernel
from qrc_hw.solvers.gates.direct import DirectSolver


class TileRun(NamedTuple):
    """What one tile does for a feed. Without a device there is one, which has no chain.

    Attributes:
        rows: its readings, among the feed's, which are numbered signal by signal.
        flips: (2, len(rows), n_qubits), the chances of 0→1 and of 1→0 after the circuit; None if
            there are none.
    """

    tile: int
    chain: Device | None
    circuits: Circuits
    rows: np.ndarray
    flips: np.ndarray | None

    def by_reading(self, results: np.ndarray) -> np.ndarray:
        """From (n_circuits, n_stops, …) to (len(rows), n_realisations, …).

        Circuits that have several realisations have only one stop.
        """
        return results.reshape(len(self.rows), -1, *results.shape[2:])


def tile_runs(
    plan: Plan, feed: Feed, position: int, seeds: np.ndarray, includes_loss: bool
) -> Iterator[TileRun]:
    """The flips are a device's readout errors or, if `includes_loss`, the model's loss and gain."""
    circuits = plan.circuits.compile(plan.reservoir, feed, seeds)
    rows = np.arange(len(feed) * len(feed.read_at)).reshape(-1, len(circuits.stops))
    if plan.device is None:
        flips = None
        if includes_loss and (loss := plan.reservoir.readout_flips(feed.read_at)):
            flips = np.tile(np.array(loss)[..., None], (1, len(feed), plan.reservoir.n_sites))
        yield TileRun(0, None, circuits, rows.ravel(), flips)
        return
    tiles, moments = plan.place(feed, position)
    for tile in np.unique(tiles).tolist():
        here, chain = tiles == tile, plan.chains[tile]
        own = circuits[np.repeat(here, plan.n_realisations)]
        own = replace(own, program=with_stray_phases(own.program, chain))
        flips = np.array(plan.misreadings(chain, np.repeat(moments[here], len(own.stops))))
        yield TileRun(tile, chain, own, rows[here].ravel(), flips.swapaxes(1, 2).copy())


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
        keys = _random_keys(seeds, len(self.feed.read_at))
        return ((run, tile_moments(self.direct, run, moments, keys)) for run in runs)

    def _outcomes(self) -> Iterator[tuple[TileRun, Outcomes]]:
        (runs, seeds), n_shots = self._runs(), self.plan.shots_per_circuit
        if self.direct and n_shots:
            keys = _random_keys(seeds, len(self.feed.read_at))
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


class Executor(Protocol):
    """What runs the circuits. `Simulator` describes its methods."""

    def execute(self, circuits: Circuits, chain: Device | None) -> np.ndarray: ...

    def record(
        self, circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
    ) -> np.ndarray: ...


def estimate_chunk(
    engine: Executor,
    plan: Plan,
    feed: Feed,
    position: int,
    observables: Observables,
    readouts: Readouts,
) -> np.ndarray:
    """Values, error bars and variances, (3, n_signals, n_readings, n_observables)."""
    if plan.shots is None:
        parts = _tile_probabilities(engine, plan, feed, position)
        found = estimate_on_tiles(parts, readouts, observables)
        return found.reshape(3, len(feed), len(feed.read_at), -1)
    records = _records(engine, plan, feed, position)
    return np.stack([estimate_records(each, readouts, observables) for each in records], axis=1)


def record_chunk(
    engine: Executor, plan: Plan, feed: Feed, position: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each signal's shots, and for each reading the first of the tiles that those take in turn."""
    packed = np.array(list(_records(engine, plan, feed, position)))
    return packed, np.zeros(packed.shape[:2], np.int64)


def _tile_probabilities(engine: Executor, plan: Plan, feed: Feed, position: int) -> list[Outcomes]:
    """For each tile, the probabilities of all the feed's readings, signal by signal."""
    moments, found = plan.place(feed, position).moments, []
    for circuits, chain in _on_tiles(plan, feed, position):
        probabilities = engine.execute(circuits, chain)
        if chain is not None:
            up, down = plan.misreadings(chain, moments[:, None])
            probabilities = flip_bits(probabilities, up, down)
        found.append(Outcomes.of_weights(probabilities[:, :, None], None))
    return found


def _records(engine: Executor, plan: Plan, feed: Feed, position: int) -> Iterator[np.ndarray]:
    """For each signal, its shots (n_readings, 1, shots, n_bytes)."""
    assert plan.shots and plan.shots_per_circuit
    n_bytes, tiles = reading_bytes(plan.reservoir), _on_tiles(plan, feed, position)
    moments = plan.place(feed, position).moments
    for signal, seed in enumerate(plan.seeds(feed, position)):
        by_tile = np.empty(
            (len(tiles), len(feed.read_at), plan.shots_per_circuit, n_bytes), np.uint8
        )
        # Threads begin on different tiles, so that they do not all set up the same one.
        for tile in np.roll(np.arange(len(tiles)), position * len(tiles) // 3).tolist():
            (circuits, chain), rng = tiles[tile], np.random.default_rng([*seed, tile])
            outcomes = engine.record(
                circuits[signal : signal + 1], chain, plan.shots_per_circuit, rng
            )
            if chain is not None:
                _misread(outcomes, *plan.misreadings(chain, moments[signal]), rng)
            for byte in range(n_bytes):
                by_tile[tile, ..., byte] = outcomes >> 8 * byte
        yield interleaved(by_tile, plan.shots)[:, None]


def _on_tiles(plan: Plan, feed: Feed, position: int) -> list[tuple[Circuits, Device | None]]:
    circuits = plan.circuits.compile(plan.reservoir, feed, plan.seeds(feed, position))
    if plan.device is None:
        return [(circuits, None)]
    programs = (with_reading_noise(with_stray_phases(circuits.program, c), c) for c in plan.chains)
    return [(replace(circuits, program=p), c) for p, c in zip(programs, plan.chains, strict=True)]


def _misread(outcomes: np.ndarray, up: list, down: list, rng: np.random.Generator) -> None:
    """Flip bits in place. Errors are rare, so only the bits that may flip are visited."""
    flat = outcomes.reshape(-1)
    for bit, (rises, falls) in enumerate(zip(up, down, strict=True)):
        most = max(rises, falls)
        places = rng.choice(flat.size, rng.binomial(flat.size, most), replace=False, shuffle=False)
        chances = np.where(flat[places] >> bit & 1, falls, rises)
        flat[places[most * rng.random(len(places)) < chances]] ^= 1 << bit


def direct_bytes(
    solver: DirectSolver, plan: Plan, feed: Feed, observables: Observables | None
) -> int:
    """What one signal takes. Raises InputError if that is too much, or would take too long."""
    reservoir, circuits, n_readings = plan.reservoir, plan.circuits, len(feed.read_at)
    program = circuits.program(reservoir, feed.n_channels)
    stops = np.array([circuits.n_blocks(reservoir, reading) for reading in feed.read_at])
    solver.check(program, stops, plan.shots)
    n_moments = reservoir.n_sites if plan.shots else max(reservoir.n_sites, len(observables or ()))
    per_shot = 4 * reservoir.n_sites + 32
    require_memory("one reading", lambda n: n * 8 * per_shot, plan.shots or 1, "shots")
    size = plan.n_realisations * solver.reading_bytes(program, n_moments)
    size += per_shot * (plan.shots or 0) + 32 * len(observables or ())
    require_memory("one signal", lambda n: n * size, n_readings, "readings")
    return n_readings * size


def _random_keys(seeds: np.ndarray, n_readings: int) -> np.ndarray:
    """The key of each reading's random generator, signal by signal, from the signals' seeds."""
    return split_keys(seeds.view("<u8")[:, 0].copy(), n_readings).ravel()


def tile_shots(solver: DirectSolver, run: TileRun, n_shots: int, keys: np.ndarray) -> np.ndarray:
    """(len(run.rows), n_realisations, n_shots, n_bytes). `keys` are those of the whole feed."""
    for_circuits, for_flips = _own_keys(run, keys)
    bits = run.by_reading(solver.shots(run.circuits, run.chain, n_shots, for_circuits))
    flips = np.zeros((2, len(bits), bits.shape[-1])) if run.flips is None else run.flips
    packed = _read(bits.reshape(len(bits), -1, bits.shape[-1]), *flips, for_flips)
    return packed.reshape(*bits.shape[:-1], -1)


def tile_moments(
    solver: DirectSolver, run: TileRun, moments: Moments, keys: np.ndarray
) -> np.ndarray:
    """Independent estimates of what would be measured, (len(run.rows), n_estimates, n_moments)."""
    found = solver.moments(run.circuits, run.chain, moments.pairs, _own_keys(run, keys)[0])
    found = run.by_reading(found)
    # A realisation's estimates share its phases, so only their mean is independent of the others.
    found = found[:, 0] if found.shape[1] == 1 else found.mean(axis=2)
    if run.flips is None:
        return found
    up, down = run.flips[:, :, None]
    return moments.mapped(found, up, 1 - up - down)


def _own_keys(run: TileRun, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each stop of each circuit, and for each reading's flips."""
    shape = len(run.circuits), len(run.circuits.stops)
    own = split_keys(keys[run.rows], 1 + shape[0] * shape[1] // len(run.rows))
    return own[:, 1:].copy().reshape(shape), own[:, 0].copy()


@kernel
def _read(bits: np.ndarray, up: np.ndarray, down: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Flip each reading's bits, (n_readings, n_shots, n_qubits), and pack them into bytes."""
    n_readings, n_shots, n_qubits = bits.shape
    packed = np.zeros((n_readings, n_shots, (n_qubits + 7) // 8), np.uint8)
    for reading in range(n_readings):
        generator = generator_of(keys[reading])
        for q in range(n_qubits):
            rises, falls, byte, place = up[reading, q], down[reading, q], q >> 3, q & 7
            for shot in range(n_shots):
                bit = bits[reading, shot, q]
                is_flipped = next_uniform(generator) < rises + bit * (falls - rises)
                packed[reading, shot, byte] |= (bit ^ is_flipped) << place
    return packed

"""A simulator's run of one chunk of a feed, from its circuits to shots or estimates."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import as_run_on
from qrc_hw.execution.draws import draw_counts, drawn_apart, in_random_order
from qrc_hw.execution.estimation import Averaging
from qrc_hw.execution.jobs import shot_bytes
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.samples import Readouts, estimate_on_tiles, estimate_records, interleaved
from qrc_hw.execution.scores import require_score_memory
from qrc_hw.memory import require_memory
from qrc_hw.model.dissipation import flip_bits
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Moments, Observables
from qrc_hw.random_keys import generator_of, next_uniform, split_keys
from qrc_hw.simd import kernel
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.table import Solver

_SHOTS_FOR_SELECTED_MEANS = 2**16  # moments say nothing of the number of particles, but shots do


@dataclass(frozen=True)
class Chunk(ABC):
    """Some signals of a feed, at their position in the run, with the solver of the whole feed."""

    plan: Plan
    feed: Feed
    position: int
    solver: Solver
    averaging: Averaging

    @staticmethod
    @abstractmethod
    def signals_to_fill(n_lanes: int, plan: Plan, feed: Feed) -> int:
        """How many signals it takes to give a kernel so many circuits at once."""

    @abstractmethod
    def estimates(self, observables: Observables, readouts: Readouts) -> np.ndarray:
        """The rows of `Averaging.estimate`, each (n_signals, n_readings, n_observables)."""

    @abstractmethod
    def shots(self) -> tuple[np.ndarray, np.ndarray]:
        """Shots (n_signals, n_readings, n_realisations, shots, n_bytes), and their first tiles."""

    def _seeds(self) -> np.ndarray:
        return self.plan.seeds(self.feed, self.position)


class TileRun(NamedTuple):
    """What one tile does for a chunk. Without a device there is one, which has no chain.

    Attributes:
        rows: its readings, among the chunk's, which are numbered signal by signal.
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


class ReadingsChunk(Chunk):
    """A chunk of circuits that end with their reading. Each of those runs on one tile."""

    @staticmethod
    def signals_to_fill(n_lanes: int, plan: Plan, feed: Feed) -> int:
        return n_lanes * max(1, len(plan.tiles)) // plan.circuits.n_passes(feed)

    def estimates(self, observables: Observables, readouts: Readouts) -> np.ndarray:
        feed, averaging = self.feed, self.averaging
        n_rows = 3 * len(averaging.selections)
        gives_moments = self.solver.direct and self.plan.shots is None
        selects = len(averaging.selections) > 1 or any(map(averaging.selects, readouts))
        if gives_moments and selects:
            with_shots = replace(self.plan, shots=_SHOTS_FOR_SELECTED_MEANS)
            return replace(self, plan=with_shots).estimates(observables, readouts)
        readings = np.tile(feed.readings, len(feed))
        found = np.empty((n_rows, len(readings), len(observables)))
        if gives_moments:
            for run, moments in self._moments(observables):
                own = readings[run.rows], observables, readouts[run.tile]
                found[:, run.rows] = averaging.from_moments(moments, *own)
        else:
            for run, outcomes in self._outcomes():
                own = readings[run.rows], observables, readouts[run.tile]
                found[:, run.rows] = averaging.estimate(outcomes, *own)
        return found.reshape(n_rows, len(feed), len(feed.read_at), -1)

    def shots(self) -> tuple[np.ndarray, np.ndarray]:
        plan, shape = self.plan, (len(self.feed), len(self.feed.read_at))
        each = (plan.n_realisations, plan.shots_per_circuit or 0, shot_bytes(plan.reservoir))
        tiles = np.empty(shape[0] * shape[1], np.int64)
        packed = np.empty((len(tiles), *each), np.uint8)
        for run, outcomes in self._outcomes():
            packed[run.rows], tiles[run.rows] = outcomes.to_shots(), run.tile
        return in_random_order(packed.reshape(*shape, *each), self._seeds()), tiles.reshape(shape)

    def probabilities(self) -> np.ndarray:
        """The probability of every outcome, (n_signals, n_readings, n_realisations, 2^n_bits)."""
        return self._probabilities(self._runs(self._seeds()))

    def _probabilities(self, runs: Iterable[TileRun]) -> np.ndarray:
        shape = len(self.feed), len(self.feed.read_at), self.plan.n_realisations, -1
        found = np.empty((shape[0] * shape[1], shape[2], 2**self.plan.reservoir.n_read))
        for run in runs:
            own = run.by_reading(self._run_each_once(run))
            if run.flips is not None:
                own = flip_bits(own, *run.flips.swapaxes(1, 2)[..., None])
            found[run.rows] = own
        return found.reshape(shape)

    def _run_each_once(self, run: TileRun) -> np.ndarray:
        """The solver's probabilities. Copies of a signal on one tile have the same."""
        assert self.solver.run is not None
        if self.feed.copies is None or self.feed.past:
            return self.solver.run(run.circuits, run.chain)
        _, firsts, which = np.unique(
            run.circuits.slots, return_index=True, return_inverse=True, axis=0
        )
        return self.solver.run(run.circuits[firsts], run.chain)[which]

    def _runs(self, seeds: np.ndarray) -> Iterator[TileRun]:
        """What each tile does. Bits flip by its readout errors, or by the model's loss and gain."""
        plan, feed = self.plan, self.feed
        circuits = plan.compile(feed, seeds)
        rows = np.arange(len(feed) * len(feed.read_at)).reshape(-1, len(circuits.stops))
        if plan.device is None:
            flips, loss = None, plan.reservoir.readout_flips(feed.readings)
            if self.averaging.includes_loss and loss:
                flips = np.tile(np.array(loss)[..., None], (1, len(feed), plan.reservoir.n_sites))
            yield TileRun(0, None, circuits, rows.ravel(), flips)
            return
        tiles, moments = plan.place(feed, self.position)
        for tile in np.unique(tiles).tolist():
            here, chain = tiles == tile, plan.chains[tile]
            own = circuits[np.repeat(here, plan.n_realisations)]
            own = replace(own, program=as_run_on(own.program, chain))
            flips = np.array(plan.misreadings(chain, np.repeat(moments[here], len(own.stops))))
            yield TileRun(tile, chain, own, rows[here].ravel(), flips.swapaxes(1, 2).copy())

    def _keys(self, seeds: np.ndarray) -> np.ndarray:
        """The key of each reading's random numbers in a direct solver, signal by signal."""
        return split_keys(seeds.view("<u8")[:, 0].copy(), len(self.feed.read_at)).ravel()

    def _moments(self, observables: Observables) -> Iterator[tuple[TileRun, np.ndarray]]:
        """For each tile, independent estimates (n_readings, n_estimates, n_moments)."""
        assert self.solver.direct and observables.pairs is not None
        moments, seeds = Moments(observables.n_sites, observables.pairs), self._seeds()
        keys = self._keys(seeds)
        for run in self._runs(seeds):
            own = run.circuits, run.chain, moments.pairs, _own_keys(run, keys)[0]
            found = run.by_reading(self.solver.direct.moments(*own))
            # A realisation's estimates share its phases, so only their mean is independent.
            found = found[:, 0] if found.shape[1] == 1 else found.mean(axis=2)
            if run.flips is not None:
                up, down = run.flips[:, :, None]
                found = moments.mapped(found, up, 1 - up - down)
            yield run, found

    def _outcomes(self) -> Iterator[tuple[TileRun, Outcomes]]:
        n_shots, seeds = self.plan.shots_per_circuit, self._seeds()
        runs = list(self._runs(seeds))
        if self.solver.direct and n_shots:
            keys = self._keys(seeds)
            for run in runs:
                packed = _direct_shots(self.solver.direct, run, n_shots, keys)
                yield run, Outcomes.of_shots(packed, self.plan.reservoir.n_sites)
            return
        weights = self._probabilities(runs)
        if n_shots:
            weights = draw_counts(weights, n_shots, seeds)
        weights = weights.reshape(-1, *weights.shape[2:])
        for run in runs:
            own = weights if len(runs) == 1 else weights[run.rows]
            yield run, Outcomes.of_weights(own, n_shots)


class RecordsChunk(Chunk):
    """A chunk of circuits that read in each block. Every tile runs every signal."""

    @staticmethod
    def signals_to_fill(n_lanes: int, plan: Plan, feed: Feed) -> int:
        has_records = plan.shots and len(feed.read_at) > 1
        return 1 if has_records else n_lanes  # one signal's shots fill them

    def estimates(self, observables: Observables, readouts: Readouts) -> np.ndarray:
        undone = list(map(self.averaging.undone, readouts))
        if self.plan.shots is None:
            found = estimate_on_tiles(list(self._probabilities()), undone, observables)
        else:  # all signals' readings at once, since each is estimated by itself
            found = estimate_records(np.concatenate(list(self._records())), undone, observables)
        return found.reshape(3, len(self.feed), len(self.feed.read_at), -1)

    def shots(self) -> tuple[np.ndarray, np.ndarray]:
        packed = np.array(list(self._records()))
        return packed, np.zeros(packed.shape[:2], np.int64)

    def _on_tiles(self) -> list[tuple[Circuits, Device | None]]:
        circuits = self.plan.compile(self.feed, self._seeds())
        if self.plan.device is None:
            return [(circuits, None)]
        chains = self.plan.chains
        return [(replace(circuits, program=as_run_on(circuits.program, c)), c) for c in chains]

    def _probabilities(self) -> Iterator[Outcomes]:
        """For each tile, the probabilities of all the readings, signal by signal."""
        assert self.solver.run is not None
        moments = self.plan.place(self.feed, self.position).moments
        for circuits, chain in self._on_tiles():
            found = self.solver.run(circuits, chain)
            if chain is not None:
                found = flip_bits(found, *self.plan.misreadings(chain, moments[:, None]))
            yield Outcomes.of_weights(found[:, :, None], None)

    def _records(self) -> Iterator[np.ndarray]:
        """For each signal, its shots (n_readings, 1, shots, n_bytes)."""
        plan, tiles, n_shots = self.plan, self._on_tiles(), self.plan.shots_per_circuit
        run, record = self.solver.run, self.solver.record
        assert plan.shots and n_shots and run
        chances = [run(*tile) for tile in tiles] if self._draws_apart() else None
        n_bytes, moments = shot_bytes(plan.reservoir), plan.place(self.feed, self.position).moments
        for signal, seed in enumerate(self._seeds()):
            by_tile = np.empty((len(tiles), len(self.feed.read_at), n_shots, n_bytes), np.uint8)
            # Threads begin on different tiles, so that they do not all set up the same one.
            for tile in np.roll(np.arange(len(tiles)), self.position * len(tiles) // 3).tolist():
                (circuits, chain), rng = tiles[tile], np.random.default_rng([*seed, tile])
                if chances:
                    outcomes = drawn_apart(chances[tile][signal], n_shots, rng)
                else:
                    assert record is not None
                    outcomes = record(circuits[signal : signal + 1], chain, n_shots, rng)
                if chain is not None:
                    _misread(outcomes, *plan.misreadings(chain, moments[signal]), rng)
                for byte in range(n_bytes):
                    by_tile[tile, ..., byte] = outcomes >> 8 * byte
            yield interleaved(by_tile, plan.shots)[:, None]

    def _draws_apart(self) -> bool:
        """Whether each stop's shots are drawn by themselves, from its probabilities.

        A single reading has no correlations to keep, and a kept state is the mean over all shots.
        """
        return not self.solver.record or bool(self.feed.past) or len(self.feed.read_at) == 1


def bytes_per_signal(
    plan: Plan, feed: Feed, solver: Solver, observables: Observables | None
) -> int:
    """The memory that one signal takes in a chunk. `observables` is None if only bits are wanted.

    Raises:
        InputError: if that is too much, or a direct solver would take too long.
    """
    program, n_blocks = plan.deepest(feed)
    n_angles = n_blocks * program.n_slots * plan.n_realisations * plan.circuits.n_passes(feed)
    advice = "Use a larger dt, shorter signals or fewer readings."
    require_memory("one signal's circuits", lambda n: 24 * n, n_angles, "angles", advice)
    if solver.direct:
        return 8 * n_angles + _direct_bytes(solver.direct, program, plan, feed, observables)

    def outcome_bytes(n_bits: int) -> int:
        return 40 * len(feed.read_at) * plan.n_realisations * plan.n_sharing * 2**n_bits

    n_bits = plan.reservoir.n_read
    require_memory(
        f"listing every outcome of {len(feed.read_at):,} reading(s)",
        lambda n: outcome_bytes(n) + 64 * n * 2**n,
        n_bits,
        "sites",
        "Free chains reach further on the exact engine, and on the emulator if they have no "
        "resets or qubit jumps and are measured in Z.",
    )
    if observables is not None:
        require_score_memory(2**n_bits, observables)
    size = 8 * n_angles + outcome_bytes(n_bits)
    if not program.reads_each_block:
        return size
    per_shot, advice = 12 * int(feed.read_at[-1] + 1), "Cut the signal into shorter ones."
    require_memory("one signal's records", lambda n: n * per_shot, plan.kept_shots, "shots", advice)
    return size + per_shot * plan.kept_shots


def _direct_bytes(
    solver: DirectSolver, program: Program, plan: Plan, feed: Feed, observables: Observables | None
) -> int:
    reservoir, n_readings = plan.reservoir, len(feed.read_at)
    stops = np.array([plan.circuits.n_blocks(reservoir, reading) for reading in feed.read_at])
    solver.check(program, stops, plan.shots)
    n_moments = reservoir.n_sites if plan.shots else max(reservoir.n_sites, len(observables or ()))
    per_shot = 4 * reservoir.n_sites + 32
    require_memory("one reading", lambda n: n * 8 * per_shot, plan.shots or 1, "shots")
    size = plan.n_realisations * solver.reading_bytes(program, n_moments)
    size += per_shot * (plan.shots or 0) + 32 * len(observables or ())
    require_memory("one signal", lambda n: n * size, n_readings, "readings")
    return n_readings * size


def _direct_shots(solver: DirectSolver, run: TileRun, n_shots: int, keys: np.ndarray) -> np.ndarray:
    """One tile's shots as they are read, (len(run.rows), n_realisations, n_shots, n_bytes)."""
    for_circuits, for_flips = _own_keys(run, keys)
    bits = run.by_reading(solver.shots(run.circuits, run.chain, n_shots, for_circuits))
    flips = np.zeros((2, len(bits), bits.shape[-1])) if run.flips is None else run.flips
    packed = _read(bits.reshape(len(bits), -1, bits.shape[-1]), *flips, for_flips)
    return packed.reshape(*bits.shape[:-1], -1)


def _misread(outcomes: np.ndarray, up: list, down: list, rng: np.random.Generator) -> None:
    """Flip bits in place. Errors are rare, so only the bits that may flip are visited."""
    flat = outcomes.reshape(-1)
    for bit, (rises, falls) in enumerate(zip(up, down, strict=True)):
        most = max(rises, falls)
        places = rng.choice(flat.size, rng.binomial(flat.size, most), replace=False, shuffle=False)
        chances = np.where(flat[places] >> bit & 1, falls, rises)
        flat[places[most * rng.random(len(places)) < chances]] ^= 1 << bit


def _own_keys(run: TileRun, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys for each stop of each circuit, and for each reading's flips."""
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

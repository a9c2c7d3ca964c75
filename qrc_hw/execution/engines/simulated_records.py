"""A simulator's run of circuits with resets, in which every tile runs every signal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import with_reading_noise, with_stray_phases
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.records import Readouts, estimate_on_tiles, estimate_records, interleaved
from qrc_hw.execution.samples import reading_bytes
from qrc_hw.model.dissipation import flip_bits
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables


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
        parts = _probabilities(engine, plan, feed, position)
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


def _probabilities(engine: Executor, plan: Plan, feed: Feed, position: int) -> list[Outcomes]:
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

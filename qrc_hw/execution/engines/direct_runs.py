"""A tile's shots or moments, from a solver that does not list the outcomes."""

import numpy as np

from qrc_hw.execution.engines.tile_runs import TileRun
from qrc_hw.execution.plan import Plan
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Moments, Observables
from qrc_hw.simd import kernel
from qrc_hw.solvers.direct import DirectSolver
from qrc_hw.streams import next_uniform, split_keys, stream_of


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


def stream_keys(seeds: np.ndarray, n_readings: int) -> np.ndarray:
    """The key of each reading's random stream, signal by signal, from the signals' seeds."""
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
        stream = stream_of(keys[reading])
        for q in range(n_qubits):
            rises, falls, byte, place = up[reading, q], down[reading, q], q >> 3, q & 7
            for shot in range(n_shots):
                bit = bits[reading, shot, q]
                is_flipped = next_uniform(stream) < rises + bit * (falls - rises)
                packed[reading, shot, byte] |= (bit ^ is_flipped) << place
    return packed

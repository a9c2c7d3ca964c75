"""Roughly how long a solver takes, from its size alone, so that a long job can say so at once.

Timing a part of the job would not do: on a large model the smallest part takes minutes. Each
solver's `pace` is from a recent processor; `benchmarks/durations.py` sets these figures beside the
clock's.
"""

import math

import numpy as np

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.model.feed import Feed
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.transmons import Transmons
from qrc_hw.parallel import worker_count
from qrc_hw.solvers.table import Solver

# A state that overflows the cache is so many times slower for its size.
_LARGE_STATE_BYTES, _OUT_OF_CACHE = 5 * 10**7, 2

# In seconds.
_AER_PER_GATE = 1e-4  # to build and hand over a gate, whatever the size of the state
_PER_SERIES_TERM = 2.5e-9  # for each element of a state
_PER_RUNGE_KUTTA_STAGE = 5e-9  # for each element and site
_PER_READING = 2e-5  # to seed it, and to estimate from its shots
_PER_OUTCOME = 4e-8  # to list an outcome of a reading, and to draw its count
_PER_SHOT_AND_RESET = 1e-7  # with two sites of memory, whose step is a matrix
_PER_SHOT_AND_GATE, _PER_AMPLITUDE = 1.5e-7, 4e-10  # where each shot needs a state vector


def evolution_seconds(solver: Solver, reservoir: Reservoir, feed: Feed) -> float:
    """The time for one signal like this feed's, on a solver of the continuous model."""
    n_sites, n_steps = reservoir.n_sites, int(feed.read_at[-1]) // reservoir.n_nodes + 1
    pace = solver.pace(n_sites, reservoir.n_particles)
    if reservoir.circuit or solver.takes_whole_steps:
        n_parts = len(reservoir.circuit.instructions) if reservoir.circuit else 1
        return n_steps * n_parts * pace / worker_count()
    couplings = _couplings(reservoir)
    energy = sum(map(abs, [*couplings, *reservoir.potential, reservoir.kappa])) / n_sites
    n_terms = 10 + 2 * reservoir.hold * energy * math.sqrt(n_sites)  # of one step's series
    per_term = 2**n_sites if reservoir.scramble else n_sites + len(couplings)
    seconds = n_steps * n_terms * per_term * pace
    if solver.size(n_sites, reservoir.n_particles) > _LARGE_STATE_BYTES and not reservoir.scramble:
        seconds *= _OUT_OF_CACHE
    return seconds / worker_count()


def pulse_seconds(
    reservoir: Reservoir,
    line: ControlLine,
    transmons: Transmons | None,
    feed: Feed,
    n_elements: int,
    tolerance: float | None,
) -> float:
    """The time for one signal of a batch at the pulse level, on one core.

    Args:
        n_elements: of the state.
        tolerance: of the Chebyshev series' staircase; None for qiskit-dynamics.
    """
    n_steps, n_readings = int(feed.read_at[-1]) // reservoir.n_nodes + 1, len(feed.read_at)
    ramps = (1 + n_readings) * (line.ramp_ns or 0.0) / line.time_unit_ns
    duration, n_excited = n_steps * reservoir.hold + ramps, max(1, reservoir.n_particles)

    frequency = sum(map(abs, [*_couplings(reservoir), *reservoir.potential, reservoir.kappa]))
    if transmons:
        frequency += n_excited // 2 * np.abs(transmons.anharmonicity_mhz).max() / line.j_mhz
    parked = 2 * n_excited * np.abs(line.idle_mhz or 0.0).max() / line.j_mhz
    phase = frequency * duration + parked * ramps

    n_edges: float = n_steps
    if line.predistort or line.impulse_response:
        n_edges = max(n_steps, (line.sample_rate_mhz or 0.0) * line.time_unit_us * duration)
    if tolerance is None:
        n_stages = 8 * phase + 40 * n_edges + 3 * n_readings
        return float(n_stages * n_elements * reservoir.n_sites * _PER_RUNGE_KUTTA_STAGE)
    pieces_per_edge = 1 if line.is_ideal else 0.3 * tolerance**-0.25
    n_terms = 1.5 * phase + 12 * (n_readings + n_edges * pieces_per_edge)
    return float(n_terms * n_elements * _PER_SERIES_TERM)


def _couplings(reservoir: Reservoir) -> list[complex]:
    """The weight of each term that its Hamiltonian has beside the potential."""
    if reservoir.paulis:
        return [float(weight) for _, weight in reservoir.paulis.h0]
    return list(reservoir.bonds.values())


def circuit_seconds(
    solver: Solver, reservoir: Reservoir, circuits: Compiler, feed: Feed, shots: int | None
) -> float:
    """The time for one signal like this feed's, on a solver of circuits."""
    program, n_blocks = circuits.outline(reservoir, feed.read_at[-1], feed.n_channels)
    n_gates = program.two_qubit_gates(n_blocks) + reservoir.n_sites * n_blocks / 2
    per_gate = solver.pace(reservoir.n_qubits, reservoir.n_particles) + (
        _AER_PER_GATE if solver.engine == "aer" else 0
    )
    if solver.direct:  # each shot starts again, for each reading
        restarts = (feed.read_at + 1).sum() / (feed.read_at[-1] + 1) if circuits.one_pass else 1
        seconds = circuits.n_passes(feed) * restarts * (shots or 1) * n_gates * per_gate
    else:
        listing = len(feed.read_at) * 2**reservoir.n_read * _PER_OUTCOME
        n_tracks = len(circuits.by_track(reservoir, feed))
        evolving = n_tracks * circuits.n_passes(feed) * n_gates * per_gate
        seconds = circuits.n_realisations(reservoir) * (evolving + listing)
    if program.reads_each_block and shots and len(feed.read_at) > 1:
        by_vector = n_gates * (_PER_SHOT_AND_GATE + 2**reservoir.n_qubits * _PER_AMPLITUDE)
        n_remembered = reservoir.n_qubits - len(program.renewed)
        by_matrix = n_blocks * _PER_SHOT_AND_RESET * 4.0 ** (n_remembered - 2)
        seconds += shots * (10 * by_vector if solver.engine == "aer" else min(by_vector, by_matrix))
    seconds += circuits.seconds(reservoir, feed)
    return float(seconds + len(feed.read_at) * _PER_READING) / worker_count()

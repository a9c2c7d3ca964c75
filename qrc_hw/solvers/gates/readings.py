"""The solvers for a program that reads in each block: its `ReadingMap`, on either kernel."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from qrc_hw.circuits.operations import Rotation
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import start_chances, with_refill_errors
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.sites import memory_qubits
from qrc_hw.simd import Starts
from qrc_hw.solvers.gates.blocks import one_block
from qrc_hw.solvers.gates.general import (
    matrix_probabilities,
    outcome_chances,
    reading_passes,
    strings_of_z,
)
from qrc_hw.solvers.gates.loop import Parts, Span
from qrc_hw.solvers.gates.passes import run_passes
from qrc_hw.solvers.gates.shot_vectors import vector_records
from qrc_hw.solvers.memory_maps import MemoryMap, ReadingMap, memory_elements

MapMaker = Callable[[Program, Device | None], ReadingMap]

_TABLED = 256  # elements; the map of a larger memory is too large for a table
_SMALL_MEMORY = 100  # elements of a density matrix; with more, a state vector is faster for a shot


def probabilities(make: MapMaker, circuits: Circuits, chain: Device | None) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_bits)."""
    program = circuits.program
    is_large = make is on_pauli_strings and 4 ** (program.n_qubits - len(program.renewed)) > _TABLED
    if circuits.past or is_large or not program.renewed:
        return matrix_probabilities(circuits, chain)
    return make(circuits.program, chain).probabilities(circuits.slots, circuits.stops)


def records(
    make: MapMaker, circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
) -> np.ndarray:
    """Each shot's outcome at each stop of one circuit, (n_stops, shots)."""
    if not circuit.program.renewed:
        return vector_records(circuit, chain, shots, rng)
    reading = make(circuit.program, chain)
    # Building a block's matrix takes one run for each element, which few shots do not repay.
    if len(reading.trace) > min(_SMALL_MEMORY, shots):
        return vector_records(circuit, chain, shots, rng)
    return reading.records(circuit.slots[0], circuit.stops, shots, rng)


@lru_cache(maxsize=32)
def on_number_blocks(program: Program, chain: Device | None) -> ReadingMap:
    """The map of a program with `renewed` qubits, whose gates are neighbours' rotations."""
    rows, columns, outcomes, refilled, start = memory_elements(
        start_chances(program, chain), program.renewed, conserves_number=True
    )
    placed = rows | refilled, columns | refilled
    watched = (outcomes[:, None] | rows).ravel(), (outcomes[:, None] | columns).ravel()
    unread = program.part(with_refill_errors(program, chain).block[:-2])
    apply = one_block(unread, chain, placed, watched)
    frequency = sum(abs(gate.angle.gain) for gate in unread.block if isinstance(gate, Rotation))
    trace = (rows == columns).astype(float)
    return ReadingMap(MemoryMap(start, apply, len(watched[0]), frequency), trace)


@lru_cache(maxsize=32)
def on_pauli_strings(program: Program, chain: Device | None) -> ReadingMap:
    """The map of any program with `renewed` qubits, on the means of the memory's Pauli strings."""
    passes, read, chances = reading_passes(program, chain)
    memory = np.array(memory_qubits(passes.n_qubits, read), int)
    letters = np.arange(4 ** len(memory))[:, None] // 4 ** np.arange(len(memory)) % 4
    on_memory = np.array([[1, 0, 0, 1 - 2 * one] for one in chances[memory]])
    start = on_memory.reshape(-1, 4)[np.arange(len(memory)), letters].prod(axis=1)
    has_z = all_outcomes(len(read))
    signs = (-1.0) ** (has_z @ np.isin(read, program.occupied).astype(int))
    places = (strings_of_z(read)[:, None] + letters @ 4**memory).ravel()

    def means_after(span: Span, states: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """(n_states, each string of I and Z on the read qubits, each string on the memory)."""
        starts = Starts(places, (signs[:, None] * states[:, None]).reshape(len(states), -1))
        part, rows = passes._replace(parts=Parts.only(span)), np.ascontiguousarray(slots[:, None])
        means = run_passes(part, starts, places, rows, np.ones(1, np.int64))
        return means.reshape(len(states), len(signs), -1)

    def apply(states: np.ndarray, slots: np.ndarray) -> np.ndarray:
        by_string = means_after(passes.parts.block, states, slots).swapaxes(1, 2)
        return outcome_chances(by_string).swapaxes(1, 2).reshape(len(states), -1)

    if program.opening:
        start = means_after(passes.parts.opening, start[None], np.zeros((1, program.n_slots)))[0, 0]
    frequency = float(np.abs(passes.gain).sum())
    return ReadingMap(MemoryMap(start, apply, len(places), frequency), np.eye(1, len(start))[0])

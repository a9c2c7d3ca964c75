"""A program with resets as a `Measurement`, on the kernel that its gates allow."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from qrc_hw.circuits.program import Circuits, GateProgram, Rotation
from qrc_hw.devices.device import Device
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.resets import memory_qubits
from qrc_hw.solvers import gate_blocks, gate_qubits
from qrc_hw.solvers.memory import Step, masks_of, memory_elements
from qrc_hw.solvers.shot_records import Measurement, drawn_outcomes
from qrc_hw.solvers.starts import Starts

_AMPLITUDES_AT_ONCE = 2**16


@lru_cache(maxsize=32)
def block_measurement(program: GateProgram, chain: Device | None) -> Measurement:
    """For gates that make no coherence between particle numbers."""
    rows, columns, outcomes, refilled, start = memory_elements(
        program.n_qubits, program.resets, program.occupied, conserves_number=True
    )
    placed = rows | refilled, columns | refilled
    watched = (outcomes[:, None] | rows).ravel(), (outcomes[:, None] | columns).ravel()
    apply = gate_blocks.one_block(program, chain, placed, watched)
    return Measurement(
        Step(start, apply, len(watched[0]), _frequency(program)), 1.0 * (rows == columns)
    )


@lru_cache(maxsize=32)
def pauli_measurement(program: GateProgram, chain: Device | None) -> Measurement:
    """For any gates. The state is the mean of every Pauli string on the memory."""
    memory, resets = np.array(memory_qubits(program.n_qubits, program.resets), int), program.resets
    letters = np.arange(4 ** len(memory))[:, None] // 4 ** np.arange(len(memory)) % 4
    on_memory = np.array([[1, 0, 0, -1 if qubit in program.occupied else 1] for qubit in memory])
    start = on_memory.reshape(-1, 4)[np.arange(len(memory)), letters].prod(axis=1).astype(float)
    has_z = all_outcomes(len(resets))
    signs = (-1.0) ** (has_z @ np.isin(resets, program.occupied).astype(int))
    places = ((has_z @ (3 * 4 ** np.array(resets)))[:, None] + letters @ 4**memory).ravel()

    def apply(states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        values = (signs[:, None] * states[:, None]).reshape(len(states), -1)
        means = gate_qubits.one_block(program, chain, Starts(places, values), places, inputs)
        by_string = means.reshape(len(states), len(signs), -1).swapaxes(1, 2)
        return gate_qubits.outcome_chances(by_string).swapaxes(1, 2).reshape(len(states), -1)

    return Measurement(
        Step(start, apply, len(places), _frequency(program)), np.eye(1, len(start))[0]
    )


def vector_records(circuit: Circuits, shots: int, rng: np.random.Generator) -> np.ndarray:
    """As `Measurement.records` for ideal gates, with a state vector for each shot.

    That is the smaller state for a large memory.
    """
    program, size = circuit.program, 2**circuit.program.n_qubits
    kept, read = masks_of(memory_qubits(program.n_qubits, program.resets)), masks_of(program.resets)
    bits = sum(1 << qubit for qubit in program.occupied)
    parts = np.r_[kept, kept + size]  # real, and then imaginary
    placed, watched = parts | bits & read[-1], (read[:, None] | parts).ravel()
    closed, draws = replace(program, resets=()), rng.random((circuit.stops[-1], shots))
    outcomes, at_once = np.empty(draws.shape, np.uint16), max(8, _AMPLITUDES_AT_ONCE // size)
    for first in range(0, shots, at_once):
        some = slice(first, min(first + at_once, shots))
        states = np.tile(1.0 * (placed == bits), (some.stop - first, 1))
        for step, row in enumerate(circuit.parameters[0]):
            rows = np.tile(row, (len(states), 1))
            found = gate_qubits.one_block(closed, None, Starts(placed, states), watched, rows)
            joint = found.reshape(len(states), len(read), -1)
            chances = np.einsum("soa,soa->so", joint, joint)
            outcomes[step, some] = drawn = drawn_outcomes(chances, draws[step, some])
            chosen = np.arange(len(states)), drawn
            states = joint[chosen] / np.sqrt(chances[chosen])[:, None]
    return outcomes[circuit.stops - 1]


def _frequency(program: GateProgram) -> float:
    return sum(abs(gate.gain) for gate in program.block if isinstance(gate, Rotation))

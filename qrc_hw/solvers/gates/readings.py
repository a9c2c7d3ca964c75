"""A program with resets as a `ReadingMap`, on the kernel that its gates allow."""

from functools import lru_cache

import numpy as np

from qrc_hw.circuits.program import GateProgram, Rotation
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import start_chances, with_refill_errors
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.resets import memory_qubits
from qrc_hw.simd import Starts
from qrc_hw.solvers.gates import blocks, general
from qrc_hw.solvers.memory_maps import MemoryMap, ReadingMap, memory_elements


@lru_cache(maxsize=32)
def block_measurement(program: GateProgram, chain: Device | None) -> ReadingMap:
    """For gates that make no coherence between particle numbers."""
    rows, columns, outcomes, refilled, start = memory_elements(
        start_chances(program, chain), program.resets, conserves_number=True
    )
    placed = rows | refilled, columns | refilled
    watched = (outcomes[:, None] | rows).ravel(), (outcomes[:, None] | columns).ravel()
    apply = blocks.one_block(with_refill_errors(program, chain), chain, placed, watched)
    return ReadingMap(
        MemoryMap(start, apply, len(watched[0]), _frequency(program)), 1.0 * (rows == columns)
    )


@lru_cache(maxsize=32)
def pauli_measurement(program: GateProgram, chain: Device | None) -> ReadingMap:
    """For any gates. The state is the mean of every Pauli string on the memory."""
    memory, resets = np.array(memory_qubits(program.n_qubits, program.resets), int), program.resets
    letters = np.arange(4 ** len(memory))[:, None] // 4 ** np.arange(len(memory)) % 4
    on_memory = np.array([[1, 0, 0, 1 - 2 * one] for one in start_chances(program, chain)[memory]])
    start = on_memory.reshape(-1, 4)[np.arange(len(memory)), letters].prod(axis=1)
    has_z = all_outcomes(len(resets))
    signs = (-1.0) ** (has_z @ np.isin(resets, program.occupied).astype(int))
    places = ((has_z @ (3 * 4 ** np.array(resets)))[:, None] + letters @ 4**memory).ravel()

    def apply(states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        values = (signs[:, None] * states[:, None]).reshape(len(states), -1)
        means = general.one_block(program, chain, Starts(places, values), places, inputs)
        by_string = means.reshape(len(states), len(signs), -1).swapaxes(1, 2)
        return general.outcome_chances(by_string).swapaxes(1, 2).reshape(len(states), -1)

    return ReadingMap(
        MemoryMap(start, apply, len(places), _frequency(program)), np.eye(1, len(start))[0]
    )


def _frequency(program: GateProgram) -> float:
    return sum(abs(gate.gain) for gate in program.block if isinstance(gate, Rotation))

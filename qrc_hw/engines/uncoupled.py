"""A control: the same circuits, with every two-qubit gate taken out."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from qiskit.circuit.library import XGate, ZGate

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.to_qiskit import linear_angle
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import rotations_circuit
from qrc_hw.engines.simulator import Simulator
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir

_AXES = {"rx": XGate().to_matrix(), "rz": ZGate().to_matrix()}


class _Turn(NamedTuple):
    """Constant gates, and then a rotation about an axis by offset + gain·parameters[slot]."""

    constant: np.ndarray
    axis: np.ndarray = np.zeros((2, 2))
    offset: float = 0.0
    gain: float = 0.0
    slot: int = 0


class UncoupledEngine(Simulator):
    """Keeps the single-qubit gates around and between the CZ gates, without any noise.

    A driven qubit then still responds to the input, but each qubit evolves alone.
    """

    name = "uncoupled"
    chunk_bytes = 2**24
    circuits_at_once = 1

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        program = circuits.program
        probabilities = np.ones((len(circuits), len(circuits.stops), 1))
        for qubit, parts in enumerate(zip(*map(_turns, program.parts), strict=True)):
            if program.resets and qubit not in program.resets:
                continue
            own = _outcomes(circuits, int(qubit in program.occupied), *parts)
            probabilities = (own[..., None] * probabilities[:, :, None]).reshape(*own.shape[:2], -1)
        return probabilities

    def record(
        self, circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Nothing is remembered, so the steps are independent."""
        (steps,) = self.execute(circuit)
        return np.array([rng.choice(len(p), shots, p=p / p.sum()) for p in steps])

    def _require_solver(self, reservoir: Reservoir, feed: Feed | None) -> None:
        """Any circuits will do."""


def _outcomes(
    circuits: Circuits, bit: int, opening: list[_Turn], block: list[_Turn], closing: list[_Turn]
) -> np.ndarray:
    """One qubit's chances of 0 and 1, (n_circuits, n_stops, 2)."""
    rows, stops, found = circuits.parameters.swapaxes(0, 1), set(circuits.stops.tolist()), []
    state = _turned(np.tile(np.eye(2)[bit], (len(circuits), 1)), opening, rows[0])
    start = state
    for done, row in enumerate(rows, 1):
        state = _turned(start if circuits.program.resets else state, block, row)
        if done in stops:
            found.append(np.abs(_turned(state, closing, row)) ** 2)
    return np.stack(found, axis=1)


def _turned(state: np.ndarray, turns: list[_Turn], row: np.ndarray) -> np.ndarray:
    for constant, axis, offset, gain, slot in turns:
        state, half = state @ constant.T, (offset + gain * row[:, slot, None]) / 2
        state = np.cos(half) * state - 1j * np.sin(half) * (state @ axis.T)
    return state


@lru_cache(maxsize=16)
def _turns(part: GateProgram) -> list[list[_Turn]]:
    """For each qubit."""
    circuit = rotations_circuit(part)
    turns: list[list[_Turn]] = [[] for _ in range(part.n_qubits)]
    constants = [np.eye(2)] * part.n_qubits
    for step in circuit.data:
        if len(step.qubits) > 1:
            continue
        qubit = circuit.find_bit(step.qubits[0]).index
        if not step.is_parameterized():
            constants[qubit] = step.matrix @ constants[qubit]
            continue
        slot, offset, gain = linear_angle(step.params[0])
        turns[qubit].append(_Turn(constants[qubit], _AXES[step.name], offset, gain, slot))
        constants[qubit] = np.eye(2)
    return [[*own, _Turn(last)] for own, last in zip(turns, constants, strict=True)]

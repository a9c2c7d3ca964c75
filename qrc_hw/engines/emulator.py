"""The same circuits and noise as on Aer, in the particle-number basis."""

from dataclasses import replace
from math import comb

import numpy as np

from qrc_hw.circuits.one_particle import circuit_orbitals
from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import with_device_noise
from qrc_hw.engines.density import density_probabilities
from qrc_hw.engines.simulator import Simulator
from qrc_hw.engines.slater import slater_probabilities

_WIDTH = 8
_WIDE_ELEMENTS = 3_000_000  # larger states take one circuit at a time, to spare memory


class EmulatorEngine(Simulator):
    """Takes AerEngine's arguments and gives its results, far faster.

    Without a device the two agree to rounding. On one, the emulator keeps the part of
    the native gates' errors that makes no coherence between particle numbers.
    """

    name = "emulator"
    chunk_bytes = 2**24
    circuits_at_once = _WIDTH

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        if chain is not None:
            circuits = replace(circuits, program=with_device_noise(circuits.program, chain))
        program = circuits.program
        if program.is_free:
            return slater_probabilities(circuit_orbitals(circuits))
        return density_probabilities(circuits, _width(_elements(program, program.n_qubits)))

    def state_bytes(self, program: GateProgram, n_qubits: int) -> int:
        if self.device:
            elements = comb(2 * n_qubits, n_qubits)
        else:
            elements = 0 if program.is_free else _elements(program, n_qubits)
        return 8 * elements * _width(elements)


def _elements(program: GateProgram, n_qubits: int) -> int:
    if program.conserves_number:
        return comb(n_qubits, len(program.occupied) * n_qubits // program.n_qubits) ** 2
    return comb(2 * n_qubits, n_qubits)


def _width(elements: int) -> int:
    return _WIDTH if elements <= _WIDE_ELEMENTS else 1

"""Solvers that give shots and moments without listing all 2^N outcomes."""

from abc import ABC, abstractmethod

import numpy as np

from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.device import Device
from qrc_hw.model.observables import Pairs


class DirectSolver(ABC):
    """A solver that draws shots one by one, and works out moments from its state.

    Its methods include a chain's gate and idle noise, but not its readout error. Their
    `keys`, (n_circuits, n_stops), start the random generator of each reading.

    Attributes:
        reads_apart: whether one reading is so much work that it should be a job of its own.
    """

    reads_apart = False

    @abstractmethod
    def shots(
        self, circuits: Circuits, chain: Device | None, n_shots: int, keys: np.ndarray
    ) -> np.ndarray:
        """Independent shots as bits, (n_circuits, n_stops, n_shots, n_qubits)."""

    @abstractmethod
    def moments(
        self, circuits: Circuits, chain: Device | None, pairs: Pairs, keys: np.ndarray
    ) -> np.ndarray:
        """Each ⟨n_j⟩, and ⟨n_j·n_k⟩ for these pairs, (n_circuits, n_stops, n_estimates, n_moments).

        Exact values are a single estimate. Several are independent, and their mean is the answer.
        """

    @abstractmethod
    def reading_bytes(self, program: Program, n_moments: int) -> int:
        """What it holds for one stop of one circuit, beside any shots."""

    def check(self, program: Program, stops: np.ndarray, n_shots: int | None) -> None:  # noqa: B027
        """Raise InputError if one circuit would take too much time or memory."""

"""The control lines of a reservoir: what each carries, and what it drives."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.errors import InputError
from qrc_hw.model.operators import drive_operators, occupation
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import one_for_each


@dataclass(frozen=True, eq=False)
class Wiring:
    """The lines that carry anything. Outputs of the generator that carry the same share a line.

    An output shifts the frequency of a site or, if the drives do anything else, scales a drive.

    Attributes:
        gains: (n_lines, n_channels), what an input of 1 puts on each line, in J.
        idle: (n_lines,), each line's value while the qubits are parked, in J.
        carries: (n_outputs, n_lines), 1 where an output has a line's waveform.
        operators: what each output's value multiplies in H.
        shifts_sites: whether the outputs are the sites.
    """

    gains: np.ndarray
    idle: np.ndarray
    carries: np.ndarray
    operators: list[SparsePauliOp]
    shifts_sites: bool

    @classmethod
    def of(cls, reservoir: Reservoir, line: ControlLine, n_channels: int) -> Self:
        """The wiring for so many channels. Raises InputError for ramps that it cannot carry."""
        n = reservoir.n_sites
        drives = drive_operators(replace(reservoir, kappa=1.0), n_channels)
        shifts = _frequency_shifts(drives)
        if shifts is None and line.ramp_ns:
            raise InputError("ramps shift the sites' frequencies, so the drives must be sums of Z")
        operators = drives if shifts is None else [occupation(qubit, n) for qubit in range(n)]
        gains = reservoir.kappa * (np.eye(n_channels) if shifts is None else shifts)
        idle = one_for_each("idle_mhz", line.idle_mhz or 0.0, len(gains), "site") / line.j_mhz
        if not isinstance(line.idle_mhz, tuple):
            idle[1::2] *= -1
        by_output = np.column_stack([gains, idle]) + 0.0  # which makes −0 into 0
        is_used = by_output.any(axis=1)
        lines = np.unique(by_output[is_used] if is_used.any() else by_output, axis=0)
        carries = (by_output[:, None] == lines).all(axis=2).astype(float)
        return cls(lines[:, :-1], lines[:, -1], carries, operators, shifts is not None)

    @property
    def names(self) -> list[str]:
        """The name of each output."""
        kind = "site" if self.shifts_sites else "drive"
        return [f"{kind}{number}" for number in range(1, len(self.carries) + 1)]


def _frequency_shifts(drives: list[SparsePauliOp]) -> np.ndarray | None:
    """Each drive's coefficient of each n_j, (n_sites, n_channels); None if one has other terms."""
    columns = []
    for drive in drives:
        terms = drive.simplify(atol=0, rtol=0)
        if terms.paulis.x.any() or terms.paulis.z.sum(axis=1).max() > 1:
            return None
        columns.append(-2 * terms.coeffs.real @ terms.paulis.z)
    return np.column_stack(columns)

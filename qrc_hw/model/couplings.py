"""What joins the sites of a reservoir that is not the uniform chain."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, SkipValidation
from scipy.sparse import issparse

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.paulis import PauliTerms, checked_terms, commutes_with_number
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Finite, Listed

MAX_SITES = 2048
MAX_BONDS = 100_000

# Pairs of a label and its coefficient. `checked_terms` checks them, and takes other forms too.
ListedTerms = SkipValidation[Sequence[Sequence[str | float]]]


class Hopping(Settings):
    """Σ (h_jk·c†_j c_k + h.c.) over some bonds.

    Attributes:
        bonds: j, k and the real and imaginary parts of h_jk, for sites j < k counted from 1.
    """

    bonds: Annotated[Listed[Listed[Finite]], Field(max_length=MAX_BONDS)]

    kind = "hopping"

    def __post_init__(self) -> None:
        tidy = sorted(map(_checked_bond, self.bonds))
        if len({bond[:2] for bond in tidy}) < len(tidy):
            raise InputError("a bond is listed twice")
        object.__setattr__(self, "bonds", tuple(tidy))

    @classmethod
    def of(cls, matrix: np.ndarray) -> Self:
        """From the entries above the diagonal."""
        rows, columns = np.nonzero(np.triu(matrix, 1))
        check_integer("the number of bonds", len(rows), 0, MAX_BONDS)
        values = matrix[rows, columns]
        return cls(np.column_stack([rows + 1, columns + 1, values.real, values.imag]).tolist())

    @cached_property
    def amplitudes(self) -> dict[tuple[int, int], complex]:
        """h_jk, by the qubits of j and k."""
        return {(int(j) - 1, int(k) - 1): complex(x, y) for j, k, x, y in self.bonds}

    def check_size(self, n_sites: int) -> None:
        """Raise InputError unless it fits so many sites."""
        if (last := max((bond[1] for bond in self.bonds), default=0)) > n_sites:
            raise InputError(f"a bond reaches site {last}, but there are {n_sites} sites")


class PauliModel(Settings):
    """A Hamiltonian on qubits. Terms are held in one order, so that equal sums are equal.

    Attributes:
        h0: the undriven part.
        drives: what each channel multiplies. Without any, the input drives n_j as in a chain.
    """

    h0: ListedTerms
    drives: Listed[ListedTerms] = ()

    kind = "paulis"

    def __post_init__(self) -> None:
        h0 = checked_terms(self.h0, "h0")
        drives = [checked_terms(each, f"drive {c}") for c, each in enumerate(self.drives, 1)]
        n_qubits = len(next(iter(h0)))
        for channel, drive in enumerate(drives, 1):
            if (size := len(next(iter(drive)))) != n_qubits:
                raise InputError(f"drive {channel} acts on {size} qubits, but h0 on {n_qubits}")
            if not any(weight and set(label) != {"I"} for label, weight in drive.items()):
                raise InputError(f"drive {channel} is a constant, so its input would do nothing")
        object.__setattr__(self, "h0", tuple(sorted(h0.items())))
        object.__setattr__(self, "drives", tuple(tuple(sorted(each.items())) for each in drives))

    @property
    def n_qubits(self) -> int:
        return len(str(self.h0[0][0]))

    @cached_property
    def operators(self) -> list[PauliTerms]:
        """h0, and then each drive."""
        listed = (self.h0, *self.drives)
        return [{str(label): float(weight) for label, weight in terms} for terms in listed]

    @cached_property
    def conserves_number(self) -> bool:
        """Whether it keeps the number of ones, under any input."""
        return all(map(commutes_with_number, self.operators))

    def check_size(self, n_sites: int) -> None:
        """Raise InputError unless it fits so many sites."""
        if self.n_qubits != n_sites:
            raise InputError(f"h0 acts on {self.n_qubits} qubits, but there are {n_sites} sites")


def checked_hermitian(matrix: Any) -> np.ndarray:
    """As a complex array. Raises InputError unless it is square, finite and Hermitian."""
    try:
        shape = np.shape(matrix)
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(f"its shape is {shape}")
        check_integer("the number of sites", shape[0], 2, MAX_SITES)
        array = np.array(matrix.toarray() if issparse(matrix) else matrix, dtype=complex)
    except (TypeError, ValueError) as error:
        raise InputError(f"the hopping matrix must be a square of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise InputError("the hopping matrix must be finite")
    mismatch = np.abs(array - array.conj().T)
    if mismatch.max() > 1e-10 * np.abs(array).max():
        j, k = np.unravel_index(mismatch.argmax(), shape)
        raise InputError(
            f"the hopping matrix must be Hermitian, but row {j + 1}, column {k + 1} has "
            f"{array[j, k]:.6g}, and row {k + 1}, column {j + 1} has {array[k, j]:.6g}"
        )
    return array


def _checked_bond(bond: Sequence[float]) -> tuple[int, int, float, float]:
    if len(bond) != 4 or bond[0] % 1 or bond[1] % 1 or not 0 < bond[0] < bond[1]:
        raise InputError(f"a bond must be two sites j < k and two parts of h_jk, got {bond!r}")
    return int(bond[0]), int(bond[1]), bond[2] + 0.0, bond[3] + 0.0

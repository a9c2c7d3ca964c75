"""The undriven Hamiltonian: its couplings, the rules that state one, and random stand-ins.

A reservoir holds an energy for each site, and `Hopping` or a `PauliModel` unless it is the uniform
chain. A `Rule` gives both from a few settings.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import Field, SkipValidation
from scipy.sparse import issparse

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.own_circuit.circuit import MAX_QASM_BYTES, OwnCircuit
from qrc_hw.model.paulis import (
    ComplexEntry,
    PauliTerms,
    as_complex,
    checked_terms,
    commutes_with_number,
    n_qubits_of,
)
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Count, Finite, Listed, Natural, Whole
from qrc_hw.storage.files import read_text

MAX_SITES = 2048
MAX_BONDS = 100_000
GOLDEN = (5**0.5 - 1) / 2
_MOST_ISING_SITES = 200

# Pairs of a label and its coefficient. `checked_terms` checks them, and takes other forms too.
ListedTerms = SkipValidation[Sequence[Sequence[str | float]]]


# Couplings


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
        """The bonds of a hopping matrix, which are its entries above the diagonal."""
        rows, columns = np.nonzero(np.triu(matrix, 1))
        check_integer("the number of bonds", len(rows), 0, MAX_BONDS)
        values = matrix[rows, columns]
        return cls(np.column_stack([rows + 1, columns + 1, values.real, values.imag]).tolist())

    @cached_property
    def amplitudes(self) -> dict[tuple[int, int], complex]:
        """h_jk, by the qubits of j and k."""
        return {(int(j) - 1, int(k) - 1): complex(x, y) for j, k, x, y in self.bonds}

    def check_size(self, n_sites: int) -> None:
        """Raise InputError if a bond reaches past the last site."""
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
        n_qubits = n_qubits_of(h0)
        for channel, drive in enumerate(drives, 1):
            if (size := n_qubits_of(drive)) != n_qubits:
                raise InputError(f"drive {channel} acts on {size} qubits, but h0 on {n_qubits}")
            if not any(weight and set(label) != {"I"} for label, weight in drive.items()):
                raise InputError(f"drive {channel} is a constant, so its input would do nothing")
        object.__setattr__(self, "h0", tuple(sorted(h0.items())))
        object.__setattr__(self, "drives", tuple(tuple(sorted(each.items())) for each in drives))

    @property
    def n_qubits(self) -> int:
        """The number of qubits, which is the length of every label."""
        return n_qubits_of(self.operators[0])

    @cached_property
    def operators(self) -> list[PauliTerms]:
        """The terms of h0, and then those of each drive."""
        listed = (self.h0, *self.drives)
        return [{str(label): float(weight) for label, weight in terms} for terms in listed]

    @cached_property
    def conserves_number(self) -> bool:
        """Whether the Hamiltonian keeps the number of ones, under any input."""
        return all(map(commutes_with_number, self.operators))

    def check_size(self, n_sites: int) -> None:
        """Raise InputError unless the terms act on one qubit for each site."""
        if self.n_qubits != n_sites:
            raise InputError(f"h0 acts on {self.n_qubits} qubits, but there are {n_sites} sites")


def checked_hermitian(matrix: Any) -> np.ndarray:
    """A hopping matrix as a complex array. Raises InputError unless it is finite and Hermitian."""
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


# Rules

GraphName = Literal["chain", "ring", "complete"]
Graph = GraphName | Listed[Annotated[Listed[Count], Field(min_length=2, max_length=2)]]


class Rule(Settings):
    """A way to state a Hamiltonian in a few settings."""

    kind: ClassVar[str]

    @abstractmethod
    def energies(self) -> Sequence[float]:
        """The energy of each site, site 1 first."""

    def couplings(self) -> Hopping | PauliModel | OwnCircuit | None:
        """What joins the sites; None for the uniform chain."""
        return None


class Family(Rule):
    """A rule that gives a Hamiltonian for any number of sites."""

    n_sites: Annotated[Whole, Field(ge=2, le=MAX_SITES)] = 8

    def energies(self) -> Sequence[float]:
        return (0.0,) * self.n_sites


class ChainFamily(Family):
    """A rule for the energies along a chain, whose strength is `delta`."""

    delta: Finite = 2.0

    def energies(self) -> Sequence[float]:
        return tuple((self.delta * self.pattern()).tolist())

    @abstractmethod
    def pattern(self) -> np.ndarray:
        """The energies for a strength of 1."""


class AubryAndre(ChainFamily):
    """The energies delta·cos(2π·beta·j + phi0)."""

    beta: Finite = GOLDEN
    phi0: Finite = 0.0

    kind = "aah"

    def pattern(self) -> np.ndarray:
        return np.cos(2 * np.pi * self.beta * np.arange(1, self.n_sites + 1) + self.phi0)


class Disordered(ChainFamily):
    """Energies drawn uniformly from [−delta, delta]."""

    seed: Natural = 0

    kind = "disordered"

    def pattern(self) -> np.ndarray:
        return np.random.default_rng(self.seed).uniform(-1, 1, self.n_sites)


class Fibonacci(ChainFamily):
    """Energies ±delta that follow the Fibonacci word."""

    kind = "fibonacci"

    def pattern(self) -> np.ndarray:
        return 2 * np.diff(np.floor(GOLDEN * np.arange(1, self.n_sites + 2))) - 1


class ThueMorse(ChainFamily):
    """Energies ±delta that follow the Thue–Morse word."""

    kind = "thue_morse"

    def pattern(self) -> np.ndarray:
        return (-1.0) ** np.bitwise_count(np.arange(self.n_sites))


class Ising(Family):
    """Random ZZ couplings on a graph, in a transverse field: one for all sites, or one each."""

    n_sites: Annotated[Whole, Field(ge=2, le=_MOST_ISING_SITES)] = Family.n_sites
    coupling: Finite = 1.0
    field: Finite | Listed[Finite] = 1.0
    graph: Graph = "chain"
    seed: Natural = 0

    kind = "ising"

    def __post_init__(self) -> None:
        if isinstance(self.field, tuple) and len(self.field) != self.n_sites:
            raise InputError(f"field lists {len(self.field)} sites, but there are {self.n_sites}")
        if isinstance(self.graph, str):
            return
        bonds = self._bonds()
        if len(set(bonds)) < len(bonds) or any(j == k for j, k in bonds):
            raise InputError("a bond of `graph` is listed twice, or joins a site to itself")
        if (last := 1 + max((k for _, k in bonds), default=0)) != self.n_sites:
            raise InputError(
                f"the bonds of `graph` reach site {last}, but there are {self.n_sites} sites; give "
                "the graph again with its number of sites"
            )

    def couplings(self) -> PauliModel:
        n, bonds = self.n_sites, self._bonds()
        strengths = self.coupling * np.random.default_rng(self.seed).uniform(-1, 1, len(bonds))

        def label(letter: str, qubits: Sequence[int]) -> str:
            return "".join(letter if qubit in qubits else "I" for qubit in reversed(range(n)))

        terms = [(label("Z", bond), j) for bond, j in zip(bonds, strengths.tolist(), strict=True)]
        terms += [(label("X", [q]), h) for q, h in enumerate(np.full(n, self.field).tolist())]
        return PauliModel(terms)

    def _bonds(self) -> list[tuple[int, int]]:
        n = self.n_sites
        if not isinstance(self.graph, str):
            return [(min(bond) - 1, max(bond) - 1) for bond in self.graph]
        if self.graph == "complete":
            return list(combinations(range(n), 2))
        return [*pairwise(range(n)), *([(0, n - 1)] if self.graph == "ring" and n > 2 else [])]


class ListedEnergies(Rule):
    """Energies that follow no formula, with `Hopping`'s bonds or else on the uniform chain."""

    potential: Listed[Finite]
    bonds: Listed[Listed[Finite]] | None = None

    kind = "listed"

    def energies(self) -> Sequence[float]:
        return self.potential

    def couplings(self) -> Hopping | None:
        return None if self.bonds is None else Hopping(self.bonds)


class HoppingMatrix(Rule):
    """A hopping matrix, whose complex numbers are text, as in "0.5-1j"."""

    matrix: Listed[Listed[ComplexEntry]]

    kind = "hopping"

    def energies(self) -> Sequence[float]:
        return self._array.diagonal().real.tolist()

    def couplings(self) -> Hopping:
        return Hopping.of(self._array)

    @cached_property
    def _array(self) -> np.ndarray:
        return checked_hermitian(
            [[as_complex(entry, "the hopping matrix") for entry in row] for row in self.matrix]
        )


class ListedPaulis(Rule):
    """Pauli terms, as `Reservoir.from_paulis` takes them."""

    h0: Listed[Listed[str | Finite]]
    drives: Listed[Listed[Listed[str | Finite]]] = ()

    kind = "paulis"

    def energies(self) -> Sequence[float]:
        return (0.0,) * self.couplings().n_qubits

    def couplings(self) -> PauliModel:
        return PauliModel(self.h0, self.drives)


class ListedCircuit(Rule):
    """A circuit in place of a Hamiltonian. `qasm` is its OpenQASM 3, or the path of that."""

    qasm: str | Path

    kind = "circuit"

    def energies(self) -> Sequence[float]:
        return (0.0,) * self.couplings().n_qubits

    def couplings(self) -> OwnCircuit:
        if not names_a_file(self.qasm):
            return OwnCircuit(str(self.qasm))
        text = read_text(Path(self.qasm), MAX_QASM_BYTES)
        try:
            return OwnCircuit(text)
        except InputError as error:
            raise InputError(f"{self.qasm}: {error}") from error


def names_a_file(qasm: object) -> bool:
    """Whether the setting `qasm` is a path. Every statement of OpenQASM has a semicolon."""
    return isinstance(qasm, Path) or (isinstance(qasm, str) and {";", "\n"}.isdisjoint(qasm))


# Random stand-ins

ScrambleKind = Literal["gue", "permuted", "sectors"]


class Scramble(Settings):
    """A random matrix in place of the undriven Hamiltonian, as a control for the chain.

    The input, dissipation and observables stay.

    Args:
        kind: "gue", a GUE matrix with the chain's lowest and highest energy; "permuted", the
            chain's energies with Haar-random eigenvectors; or "sectors", a GUE matrix in each
            particle-number sector, with that sector's lowest and highest energy.
        seed: the seed of the random matrix.
    """

    kind: ScrambleKind
    seed: Natural = 0

    @property
    def conserves_number(self) -> bool:
        """Whether the random Hamiltonian keeps the number of particles."""
        return self.kind == "sectors"

    def apply(self, hamiltonian: np.ndarray) -> np.ndarray:
        """The random matrix that takes the place of `hamiltonian`, over all 2^N states.

        Args:
            hamiltonian: the undriven Hamiltonian as a matrix, in Qiskit's order.
        """
        rng = np.random.default_rng([self.seed, get_args(ScrambleKind).index(self.kind)])
        if self.kind == "gue":
            return _gue_like(hamiltonian, rng)
        if self.kind == "permuted":
            from scipy.stats import unitary_group  # only here, since it is slow to import

            basis = unitary_group.rvs(len(hamiltonian), random_state=rng)
            return basis * np.linalg.eigvalsh(hamiltonian) @ basis.conj().T
        scrambled, numbers = hamiltonian.copy(), np.bitwise_count(np.arange(len(hamiltonian)))
        for number in range(1, numbers.max()):
            sector = np.ix_(numbers == number, numbers == number)
            scrambled[sector] = _gue_like(hamiltonian[sector], rng)
        return scrambled


def _gue_like(matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    drawn = rng.normal(size=matrix.shape) + 1j * rng.normal(size=matrix.shape)
    drawn += drawn.conj().T
    wanted, found = np.linalg.eigvalsh(matrix), np.linalg.eigvalsh(drawn)
    stretch = np.ptp(wanted) / np.ptp(found)
    return stretch * drawn + (wanted[0] - stretch * found[0]) * np.eye(len(matrix))

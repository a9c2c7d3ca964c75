"""Sums of Pauli strings as plain data, and the bases that measure them.

A label is Qiskit's, with site 1 on the right. A basis has X, Y or Z for each site, site 1 first.
The usual basis, with Z on all sites, is written "".
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Pauli, SparsePauliOp

from qrc_hw.errors import InputError, check_integer
from qrc_hw.settings.types import Finite

MAX_TERMS = 100_000
_ROUNDING = 1e-10  # relative to the largest coefficient

PauliTerms = dict[str, float]
ComplexEntry = Finite | str  # TOML has no complex numbers, so those are text, as in "0.5-1j"


def checked_terms(operator: object, name: str) -> PauliTerms:
    """An operator's terms, with each label once.

    Args:
        operator: a SparsePauliOp, a Pauli or its label, or labels with their coefficients, as a
            mapping or as pairs.
        name: what a message calls the operator.

    Raises:
        InputError: unless it is Hermitian, with finite numbers as coefficients.
    """
    terms = complex_terms(operator, name)
    rounding = _ROUNDING * max(map(abs, terms.values()))
    for label, weight in terms.items():
        if abs(weight.imag) > rounding:
            raise InputError(f"{name} must be Hermitian, but its term {label} has {weight:.3g}")
    return {label: float(weight.real) for label, weight in terms.items()}


def complex_terms(operator: object, name: str) -> dict[str, complex]:
    """The terms of an operator that need not be Hermitian, in any form of `checked_terms`."""
    try:
        if isinstance(operator, str | Pauli):
            operator = SparsePauliOp(operator)
        if isinstance(operator, Mapping):
            operator = list(operator.items())
        if isinstance(operator, list | tuple):
            operator = _from_pairs(operator)
        if not isinstance(operator, SparsePauliOp):
            raise TypeError(f"it is {operator!r}")
        coefficients = operator.coeffs.astype(complex)
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a SparsePauliOp, a label such as 'IZZ', or labels with numbers as "
            f"coefficients: {error}"
        ) from error
    check_integer(f"the number of terms of {name}", len(operator), 1, MAX_TERMS)
    if not np.isfinite(coefficients).all():
        raise InputError(f"{name} must have finite coefficients")
    return dict(SparsePauliOp(operator.paulis, coefficients).simplify(atol=0, rtol=0).to_list())


def as_entry(number: complex) -> float | str:
    """A number as a file holds it: as text, unless it is real."""
    return str(complex(number)).strip("()") if number.imag else float(number.real)


def as_complex(entry: complex | str, holder: str) -> complex:
    """The number that an entry stands for. Raises InputError, naming its holder, if it is none."""
    try:
        return complex("".join(str(entry).split()).lower().replace("i", "j"))
    except ValueError:
        raise InputError(
            f'{holder} holds {entry!r}, which is not a number such as -1 or "0.5-1j"'
        ) from None


def n_qubits_of(terms: Mapping[str, object]) -> int:
    """How many qubits a sum of Pauli strings is written on."""
    return len(next(iter(terms)))


def qubits_of(label: str, letters: str = "XYZ") -> list[int]:
    """The qubits on which a string has one of these letters."""
    return [qubit for qubit, letter in enumerate(reversed(label)) if letter in letters]


def bit_masks(labels: Iterable[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arrays `flipped`, `signed` and `phase`, which give each string's matrix elements.

    ⟨a|P|a XOR flipped⟩ = phase·(−1)^(number of ones in a AND signed).
    """
    flipped, signed, phases = [], [], []
    for label in labels:
        flipped.append(sum(1 << qubit for qubit in qubits_of(label, "XY")))
        signed.append(sum(1 << qubit for qubit in qubits_of(label, "YZ")))
        phases.append((1, -1j, -1, 1j)[label.count("Y") % 4])
    return np.array(flipped, np.int64), np.array(signed, np.int64), np.array(phases, complex)


def commutes_with_number(terms: PauliTerms) -> bool:
    """Whether the sum conserves the number of ones.

    The commutator with Σ Z_j turns each X of a string into Y, and each Y into −X.
    """
    commutator: PauliTerms = {}
    for label, weight in terms.items():
        for place, letter in enumerate(label):
            if letter in "XY":
                other, sign = ("Y", 1) if letter == "X" else ("X", -1)
                turned = label[:place] + other + label[place + 1 :]
                commutator[turned] = commutator.get(turned, 0.0) + sign * weight
    rounding = 1e-12 * max(map(abs, terms.values()))
    return all(abs(weight) <= rounding for weight in commutator.values())


def _from_pairs(pairs: Sequence) -> SparsePauliOp:
    for pair in pairs:
        is_pair = isinstance(pair, list | tuple) and len(pair) == 2
        if not is_pair or not isinstance(pair[0], str) or isinstance(pair[1], str | bool):
            raise TypeError(f"it holds {pair!r} in place of a label and its coefficient")
    if len(lengths := sorted({len(label) for label, _ in pairs})) > 1:
        raise ValueError(f"its labels have {lengths[0]} and {lengths[-1]} letters")
    return SparsePauliOp.from_list([tuple(pair) for pair in pairs])


# Measurement bases

Z_BASIS = ""

# Each turns its letter's eigenvalue +1 into |0⟩, and −1 into |1⟩.
TO_Z = {
    "X": np.array([[1, 1], [1, -1]], complex) / 2**0.5,
    "Y": np.array([[1, -1j], [1, 1j]]) / 2**0.5,
    "Z": np.eye(2, dtype=complex),
}

Needs = dict[int, str]  # the letter in which each of some qubits has to be measured


def checked_basis(basis: object, n_sites: int) -> str:
    """The basis with a letter for each site, or one for all. Raises InputError for other input."""
    if not isinstance(basis, str) or len(basis) not in (1, n_sites) or set(basis) - set(TO_Z):
        raise InputError(
            f"basis must be X, Y or Z, or {n_sites} of those letters, site 1 first; got {basis!r}"
        )
    return _basis_of(dict(enumerate(basis.ljust(n_sites, basis[0]))), n_sites)


def describe_bases(bases: Iterable[str]) -> str:
    """The bases as a message lists them, such as "Z and XXXX"."""
    return " and ".join(basis or "Z" for basis in bases)


def serves(basis: str, needs: Needs) -> bool:
    """Whether this basis measures each qubit in the letter that it needs."""
    return all((basis[qubit] if basis else "Z") == letter for qubit, letter in needs.items())


def few_bases(all_needs: Sequence[Needs], n_sites: int) -> list[str]:
    """A small set of bases, in which each Pauli string finds one that serves its needs.

    Each string joins the first group with which it commutes on every qubit. A run folder names its
    readings by their basis, so the result must not vary, as a library's graph colouring may.
    """
    longest_first = sorted(all_needs, key=lambda needs: (-len(needs), sorted(needs.items())))
    # First fit alone can spoil the bases of one letter, which serve most models' observables.
    letters = {next(iter(needs.values())) for needs in all_needs if len(set(needs.values())) == 1}
    whole = [dict.fromkeys(range(n_sites), letter) for letter in sorted(letters, reverse=True)]
    groups = min(_first_fit([*whole, *longest_first]), _first_fit(longest_first), key=len)
    return [_basis_of(group, n_sites) for group in groups]


def _first_fit(all_needs: Iterable[Needs]) -> list[Needs]:
    groups: list[Needs] = []
    for needs in all_needs:
        for group in groups:
            if all(group.get(qubit, letter) == letter for qubit, letter in needs.items()):
                group |= needs
                break
        else:
            groups.append(dict(needs))
    return groups


def _basis_of(needs: Needs, n_sites: int) -> str:
    basis = "".join(needs.get(qubit, "Z") for qubit in range(n_sites))
    return Z_BASIS if set(basis) == {"Z"} else basis

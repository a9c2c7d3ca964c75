"""Sums of Pauli strings as plain data. A label is Qiskit's, with site 1 on the right."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Pauli, SparsePauliOp

from qrc_hw.errors import InputError, check_integer

MAX_TERMS = 100_000
_ROUNDING = 1e-10  # relative to the largest coefficient

PauliTerms = dict[str, float]


def checked_terms(operator: object, name: str) -> PauliTerms:
    """From a SparsePauliOp, a Pauli or its label, or labels with coefficients, mapped or in pairs.

    Raises:
        InputError: unless it is Hermitian, with finite numbers as coefficients.
    """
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
        raise InputError(f"{name} must be Hermitian, with finite real coefficients")
    terms = dict(SparsePauliOp(operator.paulis, coefficients).simplify(atol=0, rtol=0).to_list())
    rounding = _ROUNDING * np.abs(coefficients).max()
    for label, weight in terms.items():
        if abs(weight.imag) > rounding:
            raise InputError(f"{name} must be Hermitian, but its term {label} has {weight:.3g}")
    return {label: float(weight.real) for label, weight in terms.items()}


def qubits_of(label: str, letters: str = "XYZ") -> list[int]:
    """The qubits on which a string has one of these letters."""
    return [qubit for qubit, letter in enumerate(reversed(label)) if letter in letters]


def bit_masks(labels: Iterable[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Arrays `flipped`, `signed` and `phase`, with which a string's matrix element is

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

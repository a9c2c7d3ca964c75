"""Measurement bases, and the grouping of Pauli strings into few of them.

A basis has X, Y or Z for each site, site 1 first. The usual one, with Z on all, is written "".
"""

from collections.abc import Iterable, Sequence

import numpy as np

from qrc_hw.errors import InputError

Z_BASIS = ""

# Each turns its letter's eigenvalue +1 into |0⟩, and −1 into |1⟩.
TO_Z = {
    "X": np.array([[1, 1], [1, -1]], complex) / 2**0.5,
    "Y": np.array([[1, -1j], [1, 1j]]) / 2**0.5,
    "Z": np.eye(2, dtype=complex),
}

Needs = dict[int, str]  # the letter in which each of some qubits has to be measured


def checked_basis(basis: object, n_sites: int) -> str:
    """From a letter for each site, or one letter for all. Raises InputError for anything else."""
    if not isinstance(basis, str) or len(basis) not in (1, n_sites) or set(basis) - set(TO_Z):
        raise InputError(
            f"basis must be X, Y or Z, or {n_sites} of those letters, site 1 first; got {basis!r}"
        )
    return _basis_of(dict(enumerate(basis.ljust(n_sites, basis[0]))), n_sites)


def describe_bases(bases: Iterable[str]) -> str:
    """For a message."""
    return " and ".join(basis or "Z" for basis in bases)


def serves(basis: str, needs: Needs) -> bool:
    """Whether this basis measures each of those qubits in its letter."""
    return all((basis[qubit] if basis else "Z") == letter for qubit, letter in needs.items())


def few_bases(all_needs: Sequence[Needs], n_sites: int) -> list[str]:
    """Bases such that one of them serves each of these.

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

"""From a user's choice of observables to the observables themselves."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.errors import InputError
from qrc_hw.model.observables import NEIGHBOURS, NO_PAIRS, BitStrings, Moments, Observables, Pairs
from qrc_hw.model.pauli_sums import PauliSums
from qrc_hw.model.paulis import PauliTerms, checked_terms

NAMED_SETS = ("all", "occupations", "pairs", "outcomes")
DEFAULT_OBSERVABLES = "all"

ObservableChoice = str | Sequence[SparsePauliOp | PauliTerms] | Observables


def as_observables(choice: ObservableChoice, n_sites: int) -> Observables:
    """The observables that a user's choice stands for on so many sites.

    Raises:
        InputError: for an unknown name, or an operator that does not fit or is not Hermitian.
    """
    if isinstance(choice, Observables):
        return choice
    plain = plain_observables(choice)
    if not isinstance(plain, str):
        return PauliSums(n_sites, plain)
    if plain == "outcomes":
        return BitStrings(n_sites)
    if plain == "pairs":
        return Moments(n_sites, Pairs(*np.array(list(combinations(range(n_sites), 2))).T))
    return Moments(n_sites, NEIGHBOURS if plain == "all" else NO_PAIRS)


def plain_observables(choice: object) -> str | tuple[PauliTerms, ...]:
    """The checked choice as plain data, which a file can hold."""
    if isinstance(choice, str) and choice in NAMED_SETS:
        return choice
    if isinstance(choice, str) or not isinstance(choice, Sequence) or not choice:
        raise InputError(
            f"observables must be one of {', '.join(map(repr, NAMED_SETS))}, or a list of "
            f"SparsePauliOp; got {choice!r}"
        )
    return tuple(checked_terms(each, f"observable {index}") for index, each in enumerate(choice))

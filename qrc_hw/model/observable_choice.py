"""From a user's choice of observables to the observables themselves."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import PlainValidator
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.errors import InputError
from qrc_hw.model.observables import NEIGHBOURS, NO_PAIRS, BitStrings, Moments, Observables, Pairs
from qrc_hw.model.pauli_sums import PauliSums
from qrc_hw.model.paulis import PauliTerms, checked_terms, qubits_of
from qrc_hw.model.reservoir import Reservoir

NAMED_SETS = ("all", "occupations", "pairs", "outcomes")
DEFAULT_OBSERVABLES = "all"

ObservableChoice = str | Sequence[SparsePauliOp | PauliTerms | str] | Observables


def observables_of(reservoir: Reservoir, choice: ObservableChoice) -> Observables:
    """The observables that a user's choice stands for, on the sites that this reservoir reads.

    Raises:
        InputError: as `as_observables` does, and for an operator on a site that is not read.
    """
    sites = reservoir.read_sites if reservoir.reset_sites else None
    if sites and not isinstance(choice, str | Observables):
        choice = [_on_read_sites(terms, reservoir) for terms in plain_observables(choice)]  # type: ignore[arg-type]
    return as_observables(choice, reservoir.n_read, sites)


def as_observables(
    choice: ObservableChoice, n_sites: int, sites: Sequence[int] | None = None
) -> Observables:
    """The observables that a user's choice stands for, on so many sites with these numbers.

    Raises:
        InputError: for an unknown name, or an operator that does not fit or is not Hermitian.
    """
    if isinstance(choice, Observables):
        return choice
    plain = plain_observables(choice)
    if not isinstance(plain, str):
        return PauliSums(n_sites, plain, sites)
    if plain == "outcomes":
        return BitStrings(n_sites)
    pairs = NEIGHBOURS if plain == "all" else NO_PAIRS
    if plain == "pairs":
        pairs = Pairs(*np.triu_indices(n_sites, 1))
    elif plain == "all" and sites:
        lower = np.flatnonzero(np.diff(sites) == 1)
        pairs = Pairs(lower, lower + 1)
    return Moments(n_sites, pairs, sites)


def plain_observables(choice: object) -> str | tuple[PauliTerms, ...]:
    """The checked choice as plain data, which a file can hold."""
    if isinstance(choice, str) and choice in NAMED_SETS:
        return choice
    if isinstance(choice, str) or not isinstance(choice, Sequence) or not choice:
        raise InputError(
            f"observables must be one of {', '.join(map(repr, NAMED_SETS))}, or a list of "
            f"SparsePauliOp or of labels, such as ['IZZ']; got {choice!r}"
        )
    return tuple(checked_terms(each, f"observable {index}") for index, each in enumerate(choice))


def _on_read_sites(terms: PauliTerms, reservoir: Reservoir) -> PauliTerms:
    """An operator may be written on all the sites, or on those that are read."""
    read = reservoir.read_qubits
    if len(next(iter(terms))) != reservoir.n_sites:
        return terms
    if unread := {qubit for label in terms for qubit in qubits_of(label)} - set(read):
        raise InputError(
            f"an observable acts on site {min(unread) + 1}, but only the reset_sites are read"
        )
    return {"".join(label[-1 - q] for q in reversed(read)): w for label, w in terms.items()}


# A choice of observables as a setting, which is kept as plain data.
ObservablesSetting = Annotated[str | Sequence[PauliTerms | str], PlainValidator(plain_observables)]

"""Observables that are sums of Pauli strings."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.errors import InputError
from qrc_hw.model.bases import Needs, few_bases, serves
from qrc_hw.model.flips import Flips
from qrc_hw.model.observables import Observables, Pairs, all_outcomes
from qrc_hw.model.paulis import PauliTerms, qubits_of
from qrc_hw.model.traits import Trait

_MOST_LISTED_SITES = 8


class PauliSums(Observables):
    """A site that is measured in a string's own letter gives that letter the value 1 − 2·bit.

    Attributes:
        labels: the strings that occur.
        weights: (n_observables, n_labels).
    """

    def __init__(
        self, n_sites: int, sums: Sequence[PauliTerms], sites: Sequence[int] | None = None
    ) -> None:
        """`sites` are the numbers in the names, if only some are read."""
        self.n_sites, self.sums, self._sites = n_sites, sums, sites or range(1, n_sites + 1)
        self.labels = list(dict.fromkeys(label for terms in sums for label in terms))
        for label in self.labels:
            if len(label) != n_sites:
                raise InputError(
                    f"an observable acts on {len(label)} qubits, but there are {n_sites} sites"
                )
        column = {label: index for index, label in enumerate(self.labels)}
        entries = [
            (weight, row, column[label])
            for row, terms in enumerate(sums)
            for label, weight in terms.items()
        ]
        weights, rows, columns = zip(*entries, strict=True)
        self.weights = csr_array((weights, (rows, columns)), (len(sums), len(self.labels)))
        self._qubits = [qubits_of(label) for label in self.labels]
        self._is_diagonal = not any(qubits_of(label, "XY") for label in self.labels)
        self.pairs = None
        if self._is_diagonal and max(map(len, self._qubits)) <= 2:
            ends = [qubits for qubits in self._qubits if len(qubits) == 2]
            self.pairs = Pairs(*np.array(ends, np.int64).reshape(-1, 2).T)

    def __len__(self) -> int:
        return len(self.sums)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(_name_of(terms, self._sites) for terms in self.sums)

    @property
    def traits(self) -> frozenset[Trait]:
        return super().traits if self._is_diagonal else frozenset({Trait.OTHER_BASIS})

    @cached_property
    def spans(self) -> np.ndarray:
        return np.array(list(map(_span_of, self.sums)))

    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        z = 1.0 - 2.0 * occupations
        return self.summed([z[..., qubits].prod(axis=-1) for qubits in self._qubits])

    def evaluate_after(self, flips: Flips, occupations: np.ndarray) -> np.ndarray:
        """The loss acts on each Majorana operator alone.

        An X or a Y holds one, and shrinks. A Z holds two, and relaxes. Under a Jordan–Wigner
        string it is the other way round: there a Z holds none, and an I holds two.
        """
        z, terms = 1.0 - 2.0 * occupations, []
        kept, pull = (1 - flips.up - flips.down)[:, None], (flips.down - flips.up)[:, None]
        for label in self.labels:
            ends, string, own = qubits_of(label, "XY"), _string_of(label), qubits_of(label, "Z")
            factors = [
                np.sqrt(kept) * z[..., ends],
                kept * z[..., [qubit for qubit in own if qubit not in string]] + pull,
                z[..., [qubit for qubit in string if qubit in own]],
                kept + pull * z[..., [qubit for qubit in string if qubit not in own]],
            ]
            terms.append(np.concatenate(factors, axis=-1).prod(axis=-1))
        return self.summed(terms)

    def by_basis(self, loss_waits: bool) -> dict[str, Observables]:
        needs = {label: _needs_of(label, loss_waits) for label in self.labels}
        bases = few_bases(list(needs.values()), self.n_sites)
        chosen = {label: next(b for b in bases if serves(b, own)) for label, own in needs.items()}
        return {
            basis: PauliSums(
                self.n_sites,
                [{k: w for k, w in terms.items() if chosen[k] == basis} for terms in self.sums],
                self._sites,
            )
            for basis in bases
            if basis in chosen.values()
        }

    def can_be_read_in(self, basis: str, loss_waits: bool) -> bool:
        return all(serves(basis, _needs_of(label, loss_waits)) for label in self.labels)

    def from_moments(self, moments: np.ndarray) -> np.ndarray:
        terms, next_pair = [], self.n_sites
        for qubits in self._qubits:
            terms.append(1 - 2 * moments[..., qubits].sum(axis=-1))
            if len(qubits) == 2:
                terms[-1] += 4 * moments[..., next_pair]
                next_pair += 1
        return self.summed(terms)

    def summed(self, terms: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """The means (…, n_observables), from an array (…) for each label."""
        sums = self.weights @ np.reshape(terms, (len(terms), -1))
        return sums.T.reshape(*terms[0].shape, len(self))


def _span_of(terms: PauliTerms) -> float:
    """How far apart two shots' values of this sum can be; a bound, unless it is small and of Z."""
    sites = sorted({qubit for label in terms for qubit in qubits_of(label)})
    if len(sites) > _MOST_LISTED_SITES or any(qubits_of(label, "XY") for label in terms):
        return 2 * sum(abs(weight) for label, weight in terms.items() if qubits_of(label))
    z = 1.0 - 2.0 * all_outcomes(len(sites))
    values = np.zeros(len(z))
    for label, weight in terms.items():
        values += weight * z[:, [sites.index(qubit) for qubit in qubits_of(label)]].prod(axis=1)
    return float(np.ptp(values))


def _string_of(label: str) -> list[int]:
    """The qubits between the first X or Y and the second, the third and the fourth, and so on."""
    ends = qubits_of(label, "XY")
    return [q for a, b in zip(ends[::2], ends[1::2], strict=False) for q in range(a + 1, b)]


def _needs_of(label: str, loss_waits: bool) -> Needs:
    string = dict.fromkeys(_string_of(label) if loss_waits else (), "Z")
    return string | {qubit: label[-1 - qubit] for qubit in qubits_of(label)}


def _name_of(terms: PauliTerms, sites: Sequence[int]) -> str:
    parts = []
    for label, weight in terms.items():
        product = "".join(f"{label[-1 - qubit]}{sites[qubit]}" for qubit in qubits_of(label)) or "I"
        parts.append(product if weight == 1 else f"{weight:g}*{product}")
    return " + ".join(parts).replace("+ -", "- ")

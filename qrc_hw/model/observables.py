"""What is measured: named observables, each a function of the sites' occupations."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.flips import Flips
from qrc_hw.model.traits import Trait

NAMED_SETS = ("all", "occupations", "pairs", "outcomes")
DEFAULT_OBSERVABLES = "all"
MOST_OUTCOME_SITES = 20

PauliTerms = dict[str, float]  # Qiskit's labels, with site 1 on the right, and their coefficients


class Pairs(NamedTuple):
    """The two qubits of each pair, as indices into an axis of sites. A slice spares a copy."""

    first: slice | np.ndarray
    second: slice | np.ndarray


NO_PAIRS = Pairs(slice(0), slice(0))
NEIGHBOURS = Pairs(slice(None, -1), slice(1, None))


class Observables(ABC):
    """An ordered set of observables of a chain.

    Attributes:
        pairs: if no observable involves more than two sites, the pairs whose ⟨n_j·n_k⟩ are needed;
            otherwise None. The ⟨n_j⟩ followed by those ⟨n_j·n_k⟩ are called the moments.
    """

    n_sites: int
    pairs: Pairs | None

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """One for each observable, with sites counted from 1."""

    @abstractmethod
    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        """The means (…, n_observables) for independent sites with these occupations (…, n_sites).

        For bits, that is each observable's value. It is linear in each occupation, so it also
        holds for the quasi-probabilities that mitigation gives.
        """

    def from_moments(self, moments: np.ndarray) -> np.ndarray:
        """The means (…, n_observables), from the moments."""
        return moments

    def from_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """The means (…, n_observables), from the probability of each outcome."""
        return probabilities @ self.evaluate(all_outcomes(self.n_sites).astype(float))

    @property
    def traits(self) -> frozenset[Trait]:
        """What a solver must be able to give."""
        if self.pairs is None:
            return frozenset({Trait.MANY_SITES})
        if count_pairs(self.n_sites, self.pairs):
            return frozenset({Trait.TWO_SITES})
        return frozenset()

    def separate_sites(self) -> list[np.ndarray]:
        """All sites, in groups such that no observable involves two sites of one group."""
        return list(np.arange(self.n_sites)[:, None])


class Moments(Observables):
    """n_1 … n_N, and then n_j·n_k for each pair."""

    pairs: Pairs

    def __init__(self, n_sites: int, pairs: Pairs) -> None:
        self.n_sites, self.pairs = n_sites, pairs

    def __len__(self) -> int:
        return self.n_sites + count_pairs(self.n_sites, self.pairs)

    @cached_property
    def names(self) -> tuple[str, ...]:
        sites = np.arange(1, self.n_sites + 1)
        pairs = zip(sites[self.pairs.first], sites[self.pairs.second], strict=True)
        return (*(f"n{j}" for j in sites), *(f"n{j}n{k}" for j, k in pairs))

    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        products = occupations[..., self.pairs.first] * occupations[..., self.pairs.second]
        return np.concatenate([occupations, products], axis=-1)

    def after_flips(self, moments: np.ndarray, flips: Flips) -> np.ndarray:
        """The moments (…, n_readings, n_moments) once each bit has flipped."""
        singles, products = moments[..., : self.n_sites], moments[..., self.n_sites :]
        gain, kept = flips.up[:, None], (1 - flips.up - flips.down)[:, None]
        sums = singles[..., self.pairs.first] + singles[..., self.pairs.second]
        products = kept**2 * products + kept * gain * sums + gain**2
        return np.concatenate([flips.on_occupations(singles), products], axis=-1)

    def separate_sites(self) -> list[np.ndarray]:
        sites = np.arange(self.n_sites)
        if ((sites[self.pairs.first] - sites[self.pairs.second]) % 2).all():
            return [sites[0::2], sites[1::2]]
        return super().separate_sites()


class BitStrings(Observables):
    """The probability of each outcome, in Qiskit's order. A name has site 1 first, as in p1100."""

    pairs = None

    def __init__(self, n_sites: int) -> None:
        what = 'the number of sites for the observables "outcomes"'
        self.n_sites = check_integer(what, n_sites, 1, MOST_OUTCOME_SITES)

    def __len__(self) -> int:
        return 2**self.n_sites

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple("p" + f"{outcome:0{self.n_sites}b}"[::-1] for outcome in range(len(self)))

    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        chances = np.ones((*occupations.shape[:-1], 1))
        for site in range(self.n_sites):
            occupied = occupations[..., site, None]
            chances = np.concatenate([chances * (1 - occupied), chances * occupied], axis=-1)
        return chances

    def from_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities


class PauliSums(Observables):
    """Sums of products of Z, where Z = 1 − 2n."""

    def __init__(self, n_sites: int, sums: Sequence[PauliTerms]) -> None:
        self.n_sites, self.sums = n_sites, sums
        labels = list(dict.fromkeys(label for terms in sums for label in terms))
        for label in labels:
            if len(label) != n_sites:
                raise InputError(
                    f"an observable acts on {len(label)} qubits, but there are {n_sites} sites"
                )
        column = {label: index for index, label in enumerate(labels)}
        entries = [
            (weight, row, column[label])
            for row, terms in enumerate(sums)
            for label, weight in terms.items()
        ]
        weights, rows, columns = zip(*entries, strict=True)
        self._weights = csr_array((weights, (rows, columns)))
        self._terms = [_qubits_of(label) for label in labels]
        self.pairs = None
        if max(map(len, self._terms)) <= 2:
            ends = [qubits for qubits in self._terms if len(qubits) == 2]
            self.pairs = Pairs(*np.array(ends, np.int64).reshape(-1, 2).T)

    def __len__(self) -> int:
        return len(self.sums)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(_name_of(terms) for terms in self.sums)

    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        z = 1.0 - 2.0 * occupations
        return self._summed([z[..., qubits].prod(axis=-1) for qubits in self._terms])

    def from_moments(self, moments: np.ndarray) -> np.ndarray:
        terms, next_pair = [], self.n_sites
        for qubits in self._terms:
            terms.append(1 - 2 * moments[..., qubits].sum(axis=-1))
            if len(qubits) == 2:
                terms[-1] += 4 * moments[..., next_pair]
                next_pair += 1
        return self._summed(terms)

    def _summed(self, terms: list[np.ndarray]) -> np.ndarray:
        sums = self._weights @ np.reshape(terms, (len(terms), -1))
        return sums.T.reshape(*terms[0].shape, len(self))


ObservableChoice = str | Sequence[SparsePauliOp | PauliTerms] | Observables


def as_observables(choice: ObservableChoice, n_sites: int) -> Observables:
    """The observables that a user's choice stands for on a chain of this length.

    Raises:
        InputError: for an unknown name, or an operator that does not fit or cannot be measured.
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
    return tuple(_checked_terms(operator, index) for index, operator in enumerate(choice))


def count_pairs(n_sites: int, pairs: Pairs) -> int:
    return len(np.arange(n_sites)[pairs.first])


def all_outcomes(n_sites: int) -> np.ndarray:
    """The occupations of each basis state, in Qiskit's order: qubit 0 is the lowest bit."""
    return (np.arange(2**n_sites)[:, None] >> np.arange(n_sites) & 1).astype(np.uint8)


def _checked_terms(operator: object, index: int) -> PauliTerms:
    try:
        if isinstance(operator, Mapping):
            operator = SparsePauliOp.from_list(list(operator.items()))
        if not isinstance(operator, SparsePauliOp):
            raise TypeError(f"it is {operator!r}")
        coefficients = operator.coeffs.astype(complex)
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(
            f"observable {index} must be a SparsePauliOp with numbers as coefficients: {error}"
        ) from error
    terms = dict(operator.simplify(atol=0, rtol=0).to_list())
    if not np.isfinite(coefficients).all() or not np.allclose(np.imag(list(terms.values())), 0):
        raise InputError(f"observable {index} must be Hermitian, with finite real coefficients")
    for label in terms:
        if set(label) - {"I", "Z"}:
            raise InputError(
                f"observable {index} has the term {label}, but the sites are measured in the Z "
                "basis, so only I and Z can be used"
            )
    return {label: float(weight.real) for label, weight in terms.items()}


def _qubits_of(label: str) -> list[int]:
    return [qubit for qubit, letter in enumerate(reversed(label)) if letter != "I"]


def _name_of(terms: PauliTerms) -> str:
    parts = []
    for label, weight in terms.items():
        product = "".join(f"Z{qubit + 1}" for qubit in _qubits_of(label)) or "I"
        parts.append(product if weight == 1 else f"{weight:g}*{product}")
    return " + ".join(parts).replace("+ -", "- ")

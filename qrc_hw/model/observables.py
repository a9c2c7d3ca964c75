"""What is measured: sets of named observables, each a function of the measured bits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import PlainValidator
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.dissipation import Flips
from qrc_hw.model.paulis import (
    Z_BASIS,
    Needs,
    PauliTerms,
    checked_terms,
    few_bases,
    n_qubits_of,
    qubits_of,
    serves,
)
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait

NAMED_SETS = ("all", "occupations", "pairs", "outcomes")
DEFAULT_OBSERVABLES = "all"
MOST_OUTCOME_SITES = 20
_MOST_LISTED_SITES = 8
_OUTCOMES_AT_ONCE = 2**12


class Pairs(NamedTuple):
    """The two qubits of each pair, as indices into an axis of sites. A slice spares a copy."""

    first: slice | np.ndarray
    second: slice | np.ndarray


NO_PAIRS = Pairs(slice(0), slice(0))
NEIGHBOURS = Pairs(slice(None, -1), slice(1, None))


class Observables(ABC):
    """An ordered set of observables of a reservoir.

    Attributes:
        n_sites: the number of sites that are read.
        pairs: the pairs whose ⟨n_j·n_k⟩ are needed; None unless each observable is a function of at
            most two occupations. The ⟨n_j⟩ followed by those ⟨n_j·n_k⟩ are called the moments.
    """

    n_sites: int
    pairs: Pairs | None

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The name of each observable, with sites counted from 1."""

    @property
    @abstractmethod
    def sums(self) -> Sequence[PauliTerms]:
        """Each observable as a sum of Pauli strings."""

    @abstractmethod
    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        """The means (…, n_observables) for independent sites with these occupations (…, n_sites).

        For bits, that is each observable's value. It is linear in each occupation, so it also
        holds for the quasi-probabilities that mitigation gives.
        """

    @property
    def spans(self) -> np.ndarray:
        """How far apart two shots' values of each observable can be."""
        return np.ones(len(self))

    def evaluate_after(self, flips: Flips, occupations: np.ndarray) -> np.ndarray:
        """The means that `evaluate` would give, had fermionic loss and gain acted first."""
        return self.evaluate(flips.on_occupations(occupations))

    def by_basis(self, loss_waits: bool) -> dict[str, "Observables"]:
        """The bases to measure in, each with its part. The parts add up to these observables.

        Args:
            loss_waits: whether `evaluate_after` is to be used, which can need further sites in Z.
        """
        return {Z_BASIS: self}

    def can_be_read_in(self, basis: str, loss_waits: bool) -> bool:
        """Whether shots in this basis give all the observables."""
        return basis == Z_BASIS

    def from_moments(self, moments: np.ndarray) -> np.ndarray:
        """The means (…, n_observables), from the moments."""
        return moments

    def from_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """The means (…, n_observables), from the probability of each outcome."""
        return self.from_populations(probabilities, all_outcomes(self.n_sites))

    def from_populations(self, populations: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """The means (…, n_observables), from the probability of each row of `bits`."""
        means = np.zeros((*populations.shape[:-1], len(self)))
        for first in range(0, len(bits), _OUTCOMES_AT_ONCE):
            some = slice(first, first + _OUTCOMES_AT_ONCE)
            means += populations[..., some] @ self.evaluate(bits[some].astype(float))
        return means

    @property
    def traits(self) -> frozenset[Trait]:
        """The traits that a solver must handle to give these observables."""
        if self.pairs is None:
            return frozenset({Trait.MANY_SITES})
        if count_pairs(self.n_sites, self.pairs):
            return frozenset({Trait.TWO_SITES})
        return frozenset()

    def separate_sites(self) -> list[np.ndarray]:
        """All sites, in groups such that no observable involves two sites of one group."""
        return list(np.arange(self.n_sites)[:, None])


class Moments(Observables):
    """The observables n_1 … n_N, and then n_j·n_k for each pair.

    Args:
        sites: the sites' numbers in the names, if only some sites are read.
    """

    pairs: Pairs

    def __init__(self, n_sites: int, pairs: Pairs, sites: Sequence[int] | None = None) -> None:
        self.n_sites, self.pairs = n_sites, pairs
        self._sites = np.array(sites or range(1, n_sites + 1))

    def __len__(self) -> int:
        return self.n_sites + count_pairs(self.n_sites, self.pairs)

    @cached_property
    def names(self) -> tuple[str, ...]:
        sites = self._sites
        pairs = zip(sites[self.pairs.first], sites[self.pairs.second], strict=True)
        return (*(f"n{j}" for j in sites), *(f"n{j}n{k}" for j, k in pairs))

    @property
    def sums(self) -> Sequence[PauliTerms]:
        sites = [[site] for site in range(self.n_sites)]
        sites += pair_indices(self.n_sites, self.pairs).tolist()
        return [_projector(dict.fromkeys(own, 1), self.n_sites) for own in sites]

    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        products = occupations[..., self.pairs.first] * occupations[..., self.pairs.second]
        return np.concatenate([occupations, products], axis=-1)

    def after_flips(self, moments: np.ndarray, flips: Flips) -> np.ndarray:
        """The moments (…, n_readings, n_moments) once each bit has flipped."""
        each_site = np.ones(self.n_sites)
        gain, kept = np.outer(flips.up, each_site), np.outer(1 - flips.up - flips.down, each_site)
        return self.mapped(moments, gain, kept)

    def mapped(self, moments: np.ndarray, offset: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The moments of offset_j + slope_j·n_j, with the sites along the last axis of both."""
        (j, k), singles = self.pairs, slope * moments[..., : self.n_sites]
        products = slope[..., j] * slope[..., k] * moments[..., self.n_sites :]
        products += offset[..., j] * (offset + singles)[..., k] + offset[..., k] * singles[..., j]
        return np.concatenate([offset + singles, products], axis=-1)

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

    @property
    def sums(self) -> Sequence[PauliTerms]:
        what = 'the number of sites for the observables "outcomes" with feedback'
        check_integer(what, self.n_sites, 1, _MOST_LISTED_SITES)
        outcomes = all_outcomes(self.n_sites).tolist()
        return [_projector(dict(enumerate(bits)), self.n_sites) for bits in outcomes]

    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        chances = np.ones((*occupations.shape[:-1], 1))
        for site in range(self.n_sites):
            occupied = occupations[..., site, None]
            chances = np.concatenate([chances * (1 - occupied), chances * occupied], axis=-1)
        return chances

    def from_populations(self, populations: np.ndarray, bits: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((*populations.shape[:-1], len(self)))
        probabilities[..., numbers_of(bits)] = populations
        return probabilities


def _projector(bits: dict[int, int], n_sites: int) -> PauliTerms:
    """The terms of the chance that some qubits have these bits."""
    terms = {"I" * n_sites: 1.0}
    for qubit, bit in bits.items():
        place, sign = n_sites - 1 - qubit, -1 if bit else 1
        with_z = {f"{s[:place]}Z{s[place + 1 :]}": sign * weight for s, weight in terms.items()}
        terms = {label: weight / 2 for label, weight in (terms | with_z).items()}
    return terms


def count_pairs(n_sites: int, pairs: Pairs) -> int:
    """The number of pairs among so many sites."""
    return len(np.arange(n_sites)[pairs.first])


def pair_indices(n_sites: int, pairs: Pairs) -> np.ndarray:
    """The two qubits of each pair, (n_pairs, 2)."""
    qubits = np.arange(n_sites)
    return np.column_stack([qubits[pairs.first], qubits[pairs.second]])


def all_outcomes(n_sites: int) -> np.ndarray:
    """The occupations of each basis state, in Qiskit's order: qubit 0 is the lowest bit."""
    return bits_of(np.arange(2**n_sites), n_sites)


def bits_of(states: np.ndarray, n_sites: int) -> np.ndarray:
    """The occupations (n_states, n_sites) of basis states that are given by their numbers."""
    packed = states.astype("<u8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(packed, axis=1, count=n_sites, bitorder="little")


def numbers_of(bits: np.ndarray) -> np.ndarray:
    """The numbers (…) of the basis states with these occupations (…, n_sites)."""
    return bits @ (1 << np.arange(bits.shape[-1]))


class PauliSums(Observables):
    """Observables that are sums of Pauli strings.

    A site that is measured in a string's own letter gives that letter the value 1 − 2·bit.

    Args:
        sums: the terms of each observable.
        sites: the sites' numbers in the names, if only some sites are read.

    Attributes:
        labels: the strings that occur.
        weights: each string's coefficient in each sum, (n_observables, n_labels).
    """

    def __init__(
        self, n_sites: int, sums: Sequence[PauliTerms], sites: Sequence[int] | None = None
    ) -> None:
        self.n_sites, self._sums, self._sites = n_sites, sums, sites or range(1, n_sites + 1)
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

    @property
    def sums(self) -> Sequence[PauliTerms]:
        return self._sums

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
        """The means after loss and gain, which act on each Majorana operator alone.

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


# From a user's choice to the observables

ObservableChoice = str | Sequence[SparsePauliOp | PauliTerms | str] | Observables


def observables_of(reservoir: Reservoir, choice: ObservableChoice) -> Observables:
    """The observables that a user's choice stands for, on the sites that this reservoir reads.

    Raises:
        InputError: as `as_observables` does, and for an operator on a site that is not read.
    """
    sites = reservoir.read_sites
    # Where a circuit measures a site twice, observables go by the numbers of the bits.
    goes_by_sites = reservoir.reads_each_step and len(set(sites)) == len(sites)
    if goes_by_sites and not isinstance(choice, str | Observables):
        choice = [_on_read_sites(terms, reservoir) for terms in plain_observables(choice)]  # type: ignore[arg-type]
    observables = as_observables(choice, reservoir.n_read, sites if goes_by_sites else None)
    if Trait.OTHER_BASIS in observables.traits:
        require_choice_of_basis(reservoir)
    return observables


def require_choice_of_basis(reservoir: Reservoir) -> None:
    """Raise InputError if readings disturb the reservoir, so that their basis is part of it."""
    if reservoir.reads_each_step and not reservoir.reset_sites:
        raise InputError(
            "ancillas and a circuit's own measurements give bits, and disturb the state as they "
            "do, so no observable can have X or Y; turn the sites before they are read instead"
        )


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
    """A choice of observables, checked, as plain data that a file can hold."""
    if isinstance(choice, str) and choice in NAMED_SETS:
        return choice
    if isinstance(choice, str) or not isinstance(choice, Sequence) or not choice:
        raise InputError(
            f"observables must be one of {', '.join(map(repr, NAMED_SETS))}, or a list of "
            f"SparsePauliOp or of labels, such as ['IZZ']; got {choice!r}"
        )
    return tuple(checked_terms(each, f"observable {index}") for index, each in enumerate(choice))


def _on_read_sites(terms: PauliTerms, reservoir: Reservoir) -> PauliTerms:
    """An operator's terms on the read sites alone. It may be written on those, or on all."""
    read = reservoir.read_qubits
    if n_qubits_of(terms) != reservoir.n_sites:
        return terms
    if unread := {qubit for label in terms for qubit in qubits_of(label)} - set(read):
        which = "reset_sites" if reservoir.reset_sites else f"sites {list(reservoir.read_sites)}"
        raise InputError(
            f"an observable acts on site {min(unread) + 1}, but only the {which} are read"
        )
    return {"".join(label[-1 - q] for q in reversed(read)): w for label, w in terms.items()}


# A choice of observables as a setting, which is kept as plain data.
ObservablesSetting = Annotated[str | Sequence[PauliTerms | str], PlainValidator(plain_observables)]

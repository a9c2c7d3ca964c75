"""What is measured: named observables, each a function of the measured bits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qrc_hw.errors import check_integer
from qrc_hw.model.bases import Z_BASIS
from qrc_hw.model.flips import Flips
from qrc_hw.model.traits import Trait

MOST_OUTCOME_SITES = 20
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
        n_sites: how many are read.
        pairs: if they are functions of at most two occupations each, the pairs whose ⟨n_j·n_k⟩ are
            needed; otherwise None. The ⟨n_j⟩ followed by those ⟨n_j·n_k⟩ are called the moments.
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

    @property
    def spans(self) -> np.ndarray:
        """How far apart two shots' values of each observable can be."""
        return np.ones(len(self))

    def evaluate_after(self, flips: Flips, occupations: np.ndarray) -> np.ndarray:
        """The same, once fermionic loss and gain have acted on the state that was measured."""
        return self.evaluate(flips.on_occupations(occupations))

    def by_basis(self, loss_waits: bool) -> dict[str, "Observables"]:
        """The bases to measure in, each with its part. The parts add up to these observables.

        Args:
            loss_waits: whether `evaluate_after` is to be used, which can need further sites in Z.
        """
        return {Z_BASIS: self}

    def can_be_read_in(self, basis: str, loss_waits: bool) -> bool:
        """Whether shots in this basis give all of them."""
        return basis == Z_BASIS

    def from_moments(self, moments: np.ndarray) -> np.ndarray:
        """The means (…, n_observables), from the moments."""
        return moments

    def from_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """The means (…, n_observables), from the probability of each outcome."""
        return self.from_populations(probabilities, all_outcomes(self.n_sites))

    def from_populations(self, populations: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """The same, where only the outcomes in these rows of bits can occur."""
        means = np.zeros((*populations.shape[:-1], len(self)))
        for first in range(0, len(bits), _OUTCOMES_AT_ONCE):
            some = slice(first, first + _OUTCOMES_AT_ONCE)
            means += populations[..., some] @ self.evaluate(bits[some].astype(float))
        return means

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

    def __init__(self, n_sites: int, pairs: Pairs, sites: Sequence[int] | None = None) -> None:
        """`sites` are the numbers in the names, if only some are read."""
        self.n_sites, self.pairs = n_sites, pairs
        self._sites = np.array(sites or range(1, n_sites + 1))

    def __len__(self) -> int:
        return self.n_sites + count_pairs(self.n_sites, self.pairs)

    @cached_property
    def names(self) -> tuple[str, ...]:
        sites = self._sites
        pairs = zip(sites[self.pairs.first], sites[self.pairs.second], strict=True)
        return (*(f"n{j}" for j in sites), *(f"n{j}n{k}" for j, k in pairs))

    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        products = occupations[..., self.pairs.first] * occupations[..., self.pairs.second]
        return np.concatenate([occupations, products], axis=-1)

    def after_flips(self, moments: np.ndarray, flips: Flips) -> np.ndarray:
        """The moments (…, n_readings, n_moments) once each bit has flipped."""
        each_site = np.ones(self.n_sites)
        gain, kept = np.outer(flips.up, each_site), np.outer(1 - flips.up - flips.down, each_site)
        return self.mapped(moments, gain, kept)

    def mapped(self, moments: np.ndarray, offset: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The moments of offset_j + slope_j·n_j. Those two have the sites along their last axis."""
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

    def evaluate(self, occupations: np.ndarray) -> np.ndarray:
        chances = np.ones((*occupations.shape[:-1], 1))
        for site in range(self.n_sites):
            occupied = occupations[..., site, None]
            chances = np.concatenate([chances * (1 - occupied), chances * occupied], axis=-1)
        return chances

    def from_populations(self, populations: np.ndarray, bits: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((*populations.shape[:-1], len(self)))
        probabilities[..., bits @ (1 << np.arange(self.n_sites))] = populations
        return probabilities


def count_pairs(n_sites: int, pairs: Pairs) -> int:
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

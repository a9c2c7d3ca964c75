"""The driven chain. Units are ħ = J = 1, and site j is qubit j − 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from qrc_hw.errors import InputError, check_finite, check_integer, check_positive
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.families import MAX_SITES, AubryAndre, Disordered, Family, Fibonacci, ThueMorse
from qrc_hw.model.flips import Flips
from qrc_hw.model.inputs import Inputs, InputSites, checked_sites, driven_sites
from qrc_hw.model.scramble import Scramble
from qrc_hw.model.traits import Trait
from qrc_hw.settings import NOT_STORED

CLOSED = Dissipation(0.0, 0.0)
_BLIND_STATES = ("vacuum", "empty", "full", "mixed", "maximally_mixed", "steady", "steady_state")


@dataclass(frozen=True)
class Reservoir:
    """H(t) = −Σ (c†_j c_{j+1} + h.c.) + Σ potential_j·n_j + kappa·Σ_c s_c(t)·n_{input_sites[c]}.

    Args:
        potential: the energy of each site, site 1 first.
        kappa: the strength of the input.
        hold: how long each input value is applied.
        n_nodes: evenly spaced readings per input value, the last at the end of the hold.
        initial_state: occupations, site 1 first; "neel" (1010…); "domain_wall" (1100…); or
            "ground", the lower half of the orbitals of the chain without input or interaction.
        dissipation: None for a closed chain.
        input_sites: for each channel a site, counted from 1, or a list of sites. By default one
            channel drives site 1, and several are spread evenly from the first site to the last.
            "spread" deals the sites 1, 3, 5, … to the channels, if there are enough of them.
        interaction: V in a further term V·Σ n_j·n_{j+1}.
        scramble: replaces the undriven H by a random matrix.
        family: the rule that gave the potential. `aah` and its like set it, so that an experiment
            can change `delta` or `n_sites`.

    Raises:
        InputError: for a value out of range, or a state that cannot respond to input.
    """

    potential: Sequence[float]
    kappa: float = 2.0
    hold: float = 0.25
    n_nodes: int = 5
    initial_state: str = "neel"
    dissipation: Dissipation | None = Dissipation()  # noqa: RUF009 (it is frozen)
    input_sites: InputSites = None
    interaction: float = 0.0
    scramble: Scramble | None = None
    family: Family | None = field(default=None, compare=False, repr=False, metadata=NOT_STORED)

    def __post_init__(self) -> None:
        if np.ndim(self.potential) != 1:
            raise InputError(f"potential must hold one energy per site, got {self.potential!r}")
        n_sites = check_integer("the number of sites", len(self.potential), 2, MAX_SITES)
        if not isinstance(self.dissipation, Dissipation | None):
            raise InputError(f"dissipation must be a Dissipation or None, got {self.dissipation!r}")
        if not isinstance(self.scramble, Scramble | None):
            raise InputError(f"scramble must be a Scramble or None, got {self.scramble!r}")
        tidy = {
            "interaction": check_finite("interaction", self.interaction),
            "potential": tuple(check_finite("potential", energy) for energy in self.potential),
            "kappa": check_finite("kappa", self.kappa),
            "hold": check_positive("hold", self.hold),
            "n_nodes": check_integer("n_nodes", self.n_nodes, 1, 10_000),
            "initial_state": _checked_state(self.initial_state, n_sites, self.conserves_number),
            "input_sites": checked_sites(self.input_sites, n_sites),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if self.family and self.family.potential != self.potential:  # the potential was replaced
            object.__setattr__(self, "family", None)

    @classmethod
    def of(cls, family: Family, **settings: Any) -> Self:
        """The chain whose potential this rule gives. `settings` are the other arguments above."""
        return cls(family.potential, family=family, **settings)

    @classmethod
    def aah(
        cls,
        n_sites: int = Family.n_sites,
        delta: float = Family.delta,
        beta: float = AubryAndre.beta,
        phi0: float = AubryAndre.phi0,
        **settings: Any,
    ) -> Self:
        """The Aubry-André-Harper chain, with potential delta·cos(2π·beta·j + phi0), j from 1.

        `settings` are the other arguments of `Reservoir`, here and in the next three methods.
        """
        return cls.of(AubryAndre(n_sites, delta, beta, phi0), **settings)

    @classmethod
    def disordered(
        cls,
        n_sites: int = Family.n_sites,
        delta: float = Family.delta,
        seed: int = Disordered.seed,
        **settings: Any,
    ) -> Self:
        """A chain with energies drawn uniformly from [−delta, delta]."""
        return cls.of(Disordered(n_sites, delta, seed), **settings)

    @classmethod
    def fibonacci(
        cls, n_sites: int = Family.n_sites, delta: float = Family.delta, **settings: Any
    ) -> Self:
        """Energies ±delta that follow the Fibonacci word, + − + + − + − + …"""
        return cls.of(Fibonacci(n_sites, delta), **settings)

    @classmethod
    def thue_morse(
        cls, n_sites: int = Family.n_sites, delta: float = Family.delta, **settings: Any
    ) -> Self:
        """Energies ±delta that follow the Thue–Morse word, + − − + − + + − …"""
        return cls.of(ThueMorse(n_sites, delta), **settings)

    @property
    def n_sites(self) -> int:
        """The length of the chain, which is also its number of qubits."""
        return len(self.potential)

    @property
    def traits(self) -> frozenset[Trait]:
        """What this model has that a closed, free chain lacks. Solvers are chosen by it."""
        rates, traits = self.rates, set()
        if self.scramble:
            traits.add(Trait.SCRAMBLE)
        if self.interaction:
            traits.add(Trait.INTERACTION)
        if self.initial_state == "ground":
            traits.add(Trait.GROUND_STATE)
        if rates.dephasing:
            traits.add(Trait.DEPHASING)
        if rates.damping and rates.jumps == "qubit":
            traits.add(Trait.QUBIT_JUMPS)
        elif rates.damping:
            traits.add(Trait.READOUT_LOSS if self.is_free else Trait.STRING_JUMPS)
        return frozenset(traits)

    @property
    def occupied(self) -> tuple[int, ...]:
        """The qubits that start in |1⟩, unless the initial state is "ground"."""
        return tuple(qubit for qubit, bit in enumerate(self.initial_state) if bit == "1")

    @property
    def n_particles(self) -> int:
        """How many sites are occupied at the start."""
        return self.n_sites // 2 if self.initial_state == "ground" else len(self.occupied)

    @property
    def rates(self) -> Dissipation:
        """The dissipation, with zero rates for a closed chain."""
        return self.dissipation or CLOSED

    @property
    def loss_commutes(self) -> bool:
        """Whether loss and gain can wait until readout, as flips of single bits."""
        return self.rates.damping == 0 or (self.rates.jumps == "fermionic" and self.is_free)

    @property
    def is_free(self) -> bool:
        """Whether H is quadratic in the fermions."""
        return not self.interaction and self.scramble is None

    @property
    def conserves_number(self) -> bool:
        """Whether H conserves the number of particles."""
        return self.scramble is None or self.scramble.conserves_number

    def one_body(self) -> np.ndarray:
        """The matrix h of the undriven chain, H = Σ h_jk c†_j c_k."""
        hops = np.eye(self.n_sites, k=1)
        return np.diag(self.potential) - hops - hops.T

    def initial_orbitals(self) -> np.ndarray:
        """The initial Slater state, as (n_sites, n_particles) orthonormal columns."""
        if self.initial_state == "ground":
            return np.linalg.eigh(self.one_body())[1][:, : self.n_particles]
        return np.eye(self.n_sites)[:, self.occupied]

    def inputs(self, n_channels: int) -> Inputs:
        """The driven qubits and their channels. Raises InputError for too many channels."""
        return driven_sites(self.input_sites, self.n_sites, n_channels)

    def reading_times(self, read_at: np.ndarray) -> np.ndarray:
        """The times of the readings with these indices, in units of 1/J."""
        return (read_at + 1) * (self.hold / self.n_nodes)

    def readout_flips(self, read_at: np.ndarray) -> Flips | None:
        """The loss and gain that can wait until each of these readings; None if there are none."""
        if Trait.READOUT_LOSS not in self.traits:
            return None
        return self.rates.bit_flips(self.reading_times(read_at))


def named_states(n_sites: int) -> dict[str, str]:
    """The initial states that have names, as a reservoir holds them."""
    return {
        "neel": ("10" * n_sites)[:n_sites],
        "domain_wall": ("1" * (n_sites // 2)).ljust(n_sites, "0"),
        "ground": "ground",
    }


def _checked_state(state: object, n_sites: int, conserves_number: bool) -> str:
    named = named_states(n_sites)
    bits = named.get(state, state) if isinstance(state, str) else ""
    if conserves_number and bits in (*_BLIND_STATES, "0" * n_sites, "1" * n_sites):
        raise InputError(
            f"initial_state {state!r} cannot respond to input: the chain conserves particle "
            "number, so a state that depends on that number alone (empty, full, maximally mixed "
            f"or steady) ignores every signal. Use one such as {named['neel']!r}"
        )
    if bits != "ground" and (len(bits) != n_sites or set(bits) - {"0", "1"}):
        raise InputError(
            f"initial_state must be {n_sites} characters of 0 and 1, site 1 first, or one of "
            f"{', '.join(map(repr, named))}; got {state!r}"
        )
    return bits

"""The driven chain. Units are ħ = J = 1, and site j is qubit j − 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qrc_hw.errors import InputError, check_finite, check_integer, check_positive
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.scramble import Scramble

GOLDEN = (5**0.5 - 1) / 2
MAX_SITES = 2048
_CLOSED = Dissipation(0.0, 0.0, 0.0)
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
        input_sites: one site for each channel, counted from 1. By default one channel drives
            site 1, and several are spread evenly from the first site to the last.
        interaction: V in a further term V·Σ n_j·n_{j+1}.
        scramble: replaces the undriven H by a random matrix.

    Raises:
        InputError: for a value out of range, or a state that cannot respond to input.
    """

    potential: Sequence[float]
    kappa: float = 2.0
    hold: float = 0.25
    n_nodes: int = 5
    initial_state: str = "neel"
    dissipation: Dissipation | None = Dissipation()  # noqa: RUF009 (it is frozen)
    input_sites: Sequence[int] | None = None
    interaction: float = 0.0
    scramble: Scramble | None = None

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
            "input_sites": _checked_sites(self.input_sites, n_sites),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)

    @classmethod
    def aah(
        cls,
        n_sites: int = 8,
        delta: float = 2.0,
        beta: float = GOLDEN,
        phi0: float = 0.0,
        **settings: Any,
    ) -> Self:
        """The Aubry-André-Harper chain, with potential delta·cos(2π·beta·j + phi0), j from 1."""
        sites = np.arange(1, check_integer("n_sites", n_sites, 2, MAX_SITES) + 1)
        phases = 2 * np.pi * check_finite("beta", beta) * sites + check_finite("phi0", phi0)
        return cls((check_finite("delta", delta) * np.cos(phases)).tolist(), **settings)

    @classmethod
    def disordered(
        cls, n_sites: int = 8, delta: float = 2.0, seed: int = 0, **settings: Any
    ) -> Self:
        """A chain with energies drawn uniformly from [−delta, delta]."""
        size = check_integer("n_sites", n_sites, 2, MAX_SITES)
        draws = np.random.default_rng(check_integer("seed", seed, 0)).uniform(-1, 1, size)
        return cls((check_finite("delta", delta) * draws).tolist(), **settings)

    @classmethod
    def fibonacci(cls, n_sites: int = 8, delta: float = 2.0, **settings: Any) -> Self:
        """Energies ±delta that follow the Fibonacci word, + − + + − + − + …"""
        floors = np.floor(
            GOLDEN * np.arange(1, check_integer("n_sites", n_sites, 2, MAX_SITES) + 2)
        )
        return cls((check_finite("delta", delta) * (2 * np.diff(floors) - 1)).tolist(), **settings)

    @classmethod
    def thue_morse(cls, n_sites: int = 8, delta: float = 2.0, **settings: Any) -> Self:
        """Energies ±delta that follow the Thue–Morse word, + − − + − + + − …"""
        ones = np.bitwise_count(np.arange(check_integer("n_sites", n_sites, 2, MAX_SITES)))
        return cls((check_finite("delta", delta) * (-1.0) ** ones).tolist(), **settings)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        others = dict(stored)
        rates, scramble = others.pop("dissipation"), others.pop("scramble")
        return cls(
            dissipation=rates and Dissipation(**rates),
            scramble=scramble and Scramble(**scramble),
            **others,
        )

    @property
    def n_sites(self) -> int:
        return len(self.potential)

    @property
    def occupied(self) -> tuple[int, ...]:
        """The qubits that start in |1⟩, unless the initial state is "ground"."""
        return tuple(qubit for qubit, bit in enumerate(self.initial_state) if bit == "1")

    @property
    def n_particles(self) -> int:
        return self.n_sites // 2 if self.initial_state == "ground" else len(self.occupied)

    @property
    def rates(self) -> Dissipation:
        """The dissipation, with zero rates for a closed chain."""
        return self.dissipation or _CLOSED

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
        """Whether H does."""
        return self.scramble is None or self.scramble.conserves_number

    @property
    def compresses(self) -> bool:
        """Whether the state is a mixture of Slater states, up to flips at readout."""
        return self.is_free and self.loss_commutes

    def one_body(self) -> np.ndarray:
        """The matrix h of the undriven chain, H = Σ h_jk c†_j c_k."""
        hops = np.eye(self.n_sites, k=1)
        return np.diag(self.potential) - hops - hops.T

    def initial_orbitals(self) -> np.ndarray:
        """The initial Slater state, as (n_sites, n_particles) orthonormal columns."""
        if self.initial_state == "ground":
            return np.linalg.eigh(self.one_body())[1][:, : self.n_particles]
        return np.eye(self.n_sites)[:, self.occupied]

    def input_qubits(self, n_channels: int) -> np.ndarray:
        """The qubit that each channel drives."""
        if self.input_sites is not None:
            if len(self.input_sites) != n_channels:
                raise InputError(
                    f"the signals have {n_channels} channel(s), but input_sites names "
                    f"{len(self.input_sites)} site(s)"
                )
            return np.array(self.input_sites) - 1
        if n_channels > self.n_sites:
            raise InputError(
                f"the signals have {n_channels} channels, and each needs one of the chain's "
                f"{self.n_sites} sites; the shape must be (n_signals, n_steps, n_channels)"
            )
        return np.linspace(0, self.n_sites - 1, n_channels).round().astype(np.int64)

    def reading_times(self, read_at: np.ndarray) -> np.ndarray:
        return (read_at + 1) * (self.hold / self.n_nodes)


def _checked_state(state: object, n_sites: int, conserves_number: bool) -> str:
    named = {
        "neel": ("10" * n_sites)[:n_sites],
        "domain_wall": ("1" * (n_sites // 2)).ljust(n_sites, "0"),
        "ground": "ground",
    }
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


def _checked_sites(sites: Sequence[int] | None, n_sites: int) -> tuple[int, ...] | None:
    if sites is None:
        return None
    if np.ndim(sites) != 1 or not 0 < len(set(sites)) == len(sites):
        raise InputError(f"input_sites must list a different site for each channel, got {sites!r}")
    return tuple(check_integer("an input site", site, 1, n_sites) for site in sites)

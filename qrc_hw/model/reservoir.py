"""The driven system, and its table of settings. Units are ħ = J = 1; site j is qubit j − 1."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, PlainSerializer
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.errors import InputError
from qrc_hw.model.dissipation import Dissipation, Flips, SiteRates
from qrc_hw.model.hamiltonians import (
    MAX_SITES,
    AubryAndre,
    ChainFamily,
    Disordered,
    Family,
    Fibonacci,
    Graph,
    Hopping,
    HoppingMatrix,
    Ising,
    ListedEnergies,
    ListedPaulis,
    PauliModel,
    Rule,
    Scramble,
    ThueMorse,
    checked_hermitian,
)
from qrc_hw.model.sites import (
    ENDS,
    GROUND,
    Inputs,
    InputSites,
    ResetSites,
    check_input_sites,
    checked_resets,
    checked_state,
    driven_sites,
    end_sites,
    ground_orbitals,
    named_states,
    sites_of_drives,
    splits_memory,
)
from qrc_hw.model.traits import Trait
from qrc_hw.settings.base import Changes, Settings, SettingsTable, keys_of, to_table, validated
from qrc_hw.settings.types import NOT_STORED, Count, Finite, Listed, Positive

_MOST_MATRIX_SITES = 32  # a larger model is written as a list of its bonds, without the zeros
CLOSED = Dissipation(0.0, 0.0)


class Reservoir(Settings):
    """A driven quantum system; by default a chain of fermions.

    H(t) = −Σ (c†_j c_{j+1} + h.c.) + Σ potential_j·n_j + kappa·Σ_c s_c(t)·n_{input_sites[c]}.

    For any other Hamiltonian, see `from_hopping`, `from_paulis` and `ising`.

    Args:
        potential: the energy of each site, site 1 first.
        kappa: the strength of the input.
        hold: how long each input value is applied.
        n_nodes: evenly spaced readings per input value, the last at the end of the hold.
        initial_state: occupations, site 1 first; "neel" (1010…); "domain_wall" (1100…); or
            "ground", the lower half of the orbitals without input or interaction.
        dissipation: None for a closed system.
        input_sites: for each channel a site, counted from 1, or a list of sites. By default one
            channel drives site 1, and several are spread evenly from the first site to the last.
            "spread" deals the sites 1, 3, 5, … to the channels, if there are enough of them.
        interaction: V in a further term V·Σ n_j·n_{j+1}.
        scramble: replaces the undriven H by a random matrix.
        reset_sites: after each input value these are read, and put back to their initial bits.
            Observables then cover them alone. It needs `n_nodes=1`. "ends" is site 1 and the sites
            from the middle on.
        couplings: what takes the place of the chain's hopping. `from_hopping` and its like set it.
        family: the rule that gave the Hamiltonian. `aah` and its like set it, so that an
            experiment can change `delta` or `n_sites`.

    Raises:
        InputError: for a value out of range, sizes that differ, or a state that cannot respond to
            input.
    """

    potential: Annotated[Listed[Finite], Field(min_length=2, max_length=MAX_SITES)]
    kappa: Finite = 2.0
    hold: Positive = 0.25
    n_nodes: Annotated[Count, Field(le=10_000)] = 5
    initial_state: str = "neel"
    dissipation: Dissipation | None = Dissipation()
    input_sites: InputSites = None
    interaction: Finite = 0.0
    scramble: Scramble | None = None
    reset_sites: ResetSites = None
    couplings: Hopping | PauliModel | None = None
    family: Annotated[Family | None, NOT_STORED] = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._check_sizes()
        state = checked_state(self.initial_state, self.site_rates, self.conserves_number)
        resets = checked_resets(self.reset_sites, self.n_sites)
        object.__setattr__(self, "initial_state", state)
        object.__setattr__(self, "reset_sites", resets or None)
        if self.reset_sites:
            self._check_reset_settings()
        if self.paulis:
            self._check_pauli_settings(self.paulis)
        elif self.couplings and self.initial_state == GROUND:
            self.initial_orbitals()
        rule = self.family
        if rule and (rule.energies(), rule.couplings()) != (self.potential, self.couplings):
            object.__setattr__(self, "family", None)  # the Hamiltonian was replaced

    @classmethod
    def of(cls, family: Family, **settings: Any) -> Self:
        """The reservoir that a family gives. `settings` are the other arguments of `Reservoir`."""
        return cls(family.energies(), couplings=family.couplings(), family=family, **settings)

    @classmethod
    def from_hopping(cls, h: ArrayLike, **settings: Any) -> Self:
        """Fermions with H(t) = Σ_jk h_jk·c†_j c_k + kappa·Σ_c s_c(t)·n_{input_sites[c]}.

        Args:
            h: any Hermitian matrix, dense or sparse, with site 1 first. Its diagonal is the
                `potential`.
            settings: the other arguments of `Reservoir`, with the same defaults.

        Raises:
            InputError: unless `h` is square, finite and Hermitian.
        """
        matrix = checked_hermitian(h)
        return cls(matrix.diagonal().real.tolist(), couplings=Hopping.of(matrix), **settings)

    @classmethod
    def from_paulis(
        cls,
        h0: SparsePauliOp,
        drives: Sequence[SparsePauliOp] | SparsePauliOp | None = None,
        **settings: Any,
    ) -> Self:
        """Qubits with H(t) = h0 + kappa·Σ_c s_c(t)·drives[c]. Site j is qubit j − 1.

        Args:
            h0: the undriven Hamiltonian.
            drives: an operator for each input channel. Without them, the input drives
                n_j = (1 − Z_j)/2 on the `input_sites`.
            settings: the other arguments of `Reservoir`, with the same defaults. Those include the
                paper's fermionic dissipation, which no circuit can carry for Pauli terms, so give
                `dissipation=None` or qubit jumps for circuits.

        Raises:
            InputError: for an operator that is not Hermitian, or operators of different sizes.
        """
        if isinstance(drives, SparsePauliOp | str):  # iterating would give a drive for each part
            drives = [drives]
        if drives is not None and not (isinstance(drives, Sequence) and drives):
            raise InputError(f"drives must list an operator for each channel, got {drives!r}")
        model = PauliModel(h0, drives or ())
        return cls((0.0,) * model.n_qubits, couplings=model, **settings)

    @classmethod
    def ising(
        cls,
        n_sites: int = Family.n_sites,
        coupling: float = Ising.coupling,
        field: float = Ising.field,
        graph: Graph = Ising.graph,
        seed: int = Ising.seed,
        **settings: Any,
    ) -> Self:
        """The transverse-field Ising model, Σ J_jk·Z_j Z_k + field·Σ X_j, driven as a chain is.

        Args:
            coupling: each J_jk is drawn uniformly from [−coupling, coupling], with this `seed`.
            graph: which pairs are coupled: "chain", "ring" or "complete".
            settings: the other arguments of `Reservoir`. By default it has no dissipation.
        """
        settings.setdefault("dissipation", None)
        return cls.of(Ising(n_sites, coupling, field, graph, seed), **settings)

    @classmethod
    def aah(
        cls,
        n_sites: int = Family.n_sites,
        delta: float = ChainFamily.delta,
        beta: float = AubryAndre.beta,
        phi0: float = AubryAndre.phi0,
        **settings: Any,
    ) -> Self:
        """The Aubry-André-Harper chain, with potential delta·cos(2π·beta·j + phi0), j from 1.

        `settings` are the other arguments of `Reservoir`.
        """
        return cls.of(AubryAndre(n_sites, delta, beta, phi0), **settings)

    @classmethod
    def disordered(
        cls,
        n_sites: int = Family.n_sites,
        delta: float = ChainFamily.delta,
        seed: int = Disordered.seed,
        **settings: Any,
    ) -> Self:
        """A chain with energies drawn uniformly from [−delta, delta].

        `settings` are the other arguments of `Reservoir`.
        """
        return cls.of(Disordered(n_sites, delta, seed), **settings)

    @classmethod
    def fibonacci(
        cls, n_sites: int = Family.n_sites, delta: float = ChainFamily.delta, **settings: Any
    ) -> Self:
        """A chain with energies ±delta that follow the Fibonacci word, + − + + − + − + …

        `settings` are the other arguments of `Reservoir`.
        """
        return cls.of(Fibonacci(n_sites, delta), **settings)

    @classmethod
    def thue_morse(
        cls, n_sites: int = Family.n_sites, delta: float = ChainFamily.delta, **settings: Any
    ) -> Self:
        """A chain with energies ±delta that follow the Thue–Morse word, + − − + − + + − …

        `settings` are the other arguments of `Reservoir`.
        """
        return cls.of(ThueMorse(n_sites, delta), **settings)

    @property
    def n_sites(self) -> int:
        """The number of sites, which is also the number of qubits."""
        return len(self.potential)

    @property
    def read_sites(self) -> tuple[int, ...]:
        """The sites that are measured: the `reset_sites`, or else all."""
        return tuple(map(int, self.reset_sites or range(1, self.n_sites + 1)))

    @property
    def read_qubits(self) -> tuple[int, ...]:
        """The qubits of the `read_sites`, which count from 0."""
        return tuple(site - 1 for site in self.read_sites)

    @property
    def reads_each_step(self) -> bool:
        """Whether it is read as it goes, so that one shot holds a reading for every input value."""
        return bool(self.reset_sites)

    @property
    def n_read(self) -> int:
        """How many bits a reading has."""
        return len(self.reset_sites or self.potential)

    @property
    def paulis(self) -> PauliModel | None:
        """The Hamiltonian's Pauli terms; None for fermions."""
        return self.couplings if isinstance(self.couplings, PauliModel) else None

    @cached_property
    def traits(self) -> frozenset[Trait]:
        """What this model has that closed, free fermions lack. Solvers are chosen by it."""
        present = {
            Trait.SCRAMBLE: self.scramble,
            Trait.PAULI_TERMS: self.paulis,
            Trait.NUMBER_CHANGE: self.paulis and not self.conserves_number,
            Trait.RESETS: self.reset_sites,
            Trait.INNER_RESETS: splits_memory(self.n_sites, self.read_qubits),
            Trait.INTERACTION: self.interaction,
            Trait.GROUND_STATE: self.initial_state == GROUND,
            Trait.DEPHASING: self.site_rates.dephasing.any(),
            self._kind_of_damping(): self.site_rates.loss.any(),
        }
        return frozenset(trait for trait, is_present in present.items() if is_present)

    @property
    def occupied(self) -> tuple[int, ...]:
        """The qubits that start in |1⟩, unless the initial state is "ground"."""
        return tuple(qubit for qubit, bit in enumerate(self.initial_state) if bit == "1")

    @property
    def n_particles(self) -> int:
        """How many sites are occupied at the start."""
        return self.n_sites // 2 if self.initial_state == GROUND else len(self.occupied)

    @property
    def rates(self) -> Dissipation:
        """The dissipation, with zero rates for a closed chain."""
        return self.dissipation or CLOSED

    @cached_property
    def site_rates(self) -> SiteRates:
        """The rates of dephasing, loss and gain, each as an array over the sites."""
        return self.rates.on_sites(self.n_sites)

    @property
    def is_closed(self) -> bool:
        """Whether every rate is zero."""
        return not self.site_rates.decoherence.any()

    @property
    def loss_commutes(self) -> bool:
        """Whether loss and gain can wait until readout, as flips of single bits."""
        return not self.site_rates.loss.any() or Trait.READOUT_LOSS in self.traits

    @property
    def is_free(self) -> bool:
        """Whether H is given as quadratic in the fermions."""
        return not (self.interaction or self.scramble or self.paulis)

    @cached_property
    def is_chain(self) -> bool:
        """Whether the reservoir has fermions that hop only between neighbouring sites."""
        return not self.paulis and all(k == j + 1 for j, k in self.bonds)

    @property
    def conserves_number(self) -> bool:
        """Whether H conserves the number of particles, under any input."""
        part = self.scramble or self.paulis
        return part is None or part.conserves_number

    @cached_property
    def bonds(self) -> dict[tuple[int, int], complex]:
        """The fermions' hopping h_jk, by the qubits of j < k. Pauli terms have none."""
        if self.couplings is None:
            return {(qubit, qubit + 1): -1.0 for qubit in range(self.n_sites - 1)}
        return self.couplings.amplitudes if isinstance(self.couplings, Hopping) else {}

    def one_body(self) -> np.ndarray:
        """The matrix h of H = Σ h_jk c†_j c_k, without input. It is real wherever it can be.

        Raises:
            InputError: for Pauli terms, which have none.
        """
        if self.paulis:
            raise InputError("a reservoir of Pauli terms has no one-body matrix")
        h = np.diag(self.potential).astype(complex)
        for (j, k), amplitude in self.bonds.items():
            h[j, k], h[k, j] = amplitude, amplitude.conjugate()
        return h if h.imag.any() else h.real.copy()

    def initial_orbitals(self) -> np.ndarray:
        """The initial Slater state, as (n_sites, n_particles) orthonormal columns."""
        if self.initial_state == GROUND:
            return ground_orbitals(self.one_body())
        return np.eye(self.n_sites)[:, self.occupied]

    def inputs(self, n_channels: int) -> Inputs:
        """The driven qubits and their channels. Raises InputError if the channels do not fit."""
        if self.paulis and self.paulis.drives:
            return sites_of_drives(self.paulis.operators[1:], n_channels)
        return driven_sites(self.input_sites, self.n_sites, n_channels)

    def reading_times(self, read_at: np.ndarray) -> np.ndarray:
        """The times of the readings with these indices, in units of 1/J."""
        return (read_at + 1) * (self.hold / self.n_nodes)

    def readout_flips(self, read_at: np.ndarray) -> Flips | None:
        """The loss and gain that can wait until each of these readings; None if there are none."""
        if Trait.READOUT_LOSS not in self.traits:
            return None
        return self.rates.on_site(0).bit_flips(self.reading_times(read_at))

    def _kind_of_damping(self) -> Trait:
        if self.rates.jumps == "qubit":
            return Trait.QUBIT_JUMPS
        if not self.is_free or self.reset_sites or np.ptp(self.rates.nbar):
            return Trait.STRING_JUMPS
        return Trait.UNEVEN_LOSS if np.ptp(self.site_rates.loss) else Trait.READOUT_LOSS

    def _check_sizes(self) -> None:
        check_input_sites(self.input_sites, self.n_sites)
        if self.couplings:
            self.couplings.check_size(self.n_sites)
        if self.rates.n_sites not in (None, self.n_sites):
            raise InputError(
                f"the dissipation has rates for {self.rates.n_sites} sites, but there are "
                f"{self.n_sites}"
            )

    def _check_reset_settings(self) -> None:
        if self.n_nodes != 1:
            raise InputError(
                f"reset_sites are read once for each input value, so give n_nodes=1, and "
                f"not {self.n_nodes}"
            )
        if self.initial_state == GROUND:
            raise InputError('reset_sites go back to their initial bits, and "ground" has none')

    def _check_pauli_settings(self, paulis: PauliModel) -> None:
        if paulis.drives and self.input_sites is not None:
            raise InputError("the drives say where the input acts, so leave out input_sites")
        if self.initial_state == GROUND:
            raise InputError('Pauli terms have no orbitals to fill for "ground"; give bits')
        if self.scramble:
            raise InputError("only fermions can be scrambled, and not Pauli terms")
        if any(self.potential):
            raise InputError("Pauli terms take no potential; write it as terms of Z in h0")


# A reservoir as a flat table of settings, in which a rule stands for the Hamiltonian

# The reservoir's own keys, which stand beside the rule's in one table.
_OWN_KEYS = [key for key in keys_of(Reservoir) if key not in ("potential", "couplings")]


def _flat_table(reservoir: Reservoir) -> SettingsTable:
    table = to_table(reservoir)
    own = {key: table[key] for key in _OWN_KEYS} | _by_their_names(reservoir)
    return to_table(_rule_of(reservoir)) | own | {"dissipation": to_table(reservoir.rates)}


def _from_flat_table(table: Any) -> Any:
    """The reservoir that a flat table makes of the one that it changes."""
    if not isinstance(table, Changes):
        return table
    before = _rule_of(table.base)
    rule = validated(Rule, Changes({k: v for k, v in table.items() if k not in _OWN_KEYS}, before))
    changes = _by_their_names(table.base) | {
        "potential": rule.energies(),
        "couplings": rule.couplings(),
    }
    if isinstance(rule, ListedPaulis) and not isinstance(before, ListedPaulis):
        changes["input_sites"] = None  # the drives say where the input acts
    changes |= {key: table[key] for key in _OWN_KEYS if key in table}
    # A closed reservoir counts as having zero rates, so that those can be raised one by one.
    base = replace(table.base, dissipation=table.base.rates)
    reservoir = validated(Reservoir, Changes(changes, base))
    return replace(
        reservoir,
        dissipation=None if reservoir.dissipation == CLOSED else reservoir.dissipation,
        family=rule if isinstance(rule, Family) else None,
    )


def _by_their_names(reservoir: Reservoir) -> SettingsTable:
    """The initial state and the reset sites by their names, which fit any number of sites."""
    names = {bits: name for name, bits in reversed(named_states(reservoir.n_sites).items())}
    at_the_ends = reservoir.reset_sites == end_sites(reservoir.n_sites)
    return {
        "initial_state": names.get(reservoir.initial_state, reservoir.initial_state),
        "reset_sites": ENDS if at_the_ends else reservoir.reset_sites,
    }


def _rule_of(reservoir: Reservoir) -> Rule:
    couplings = reservoir.couplings
    if reservoir.family:
        return reservoir.family
    if isinstance(couplings, PauliModel):
        return ListedPaulis(couplings.h0, couplings.drives)
    if couplings is None:
        return ListedEnergies(reservoir.potential)
    if reservoir.n_sites > _MOST_MATRIX_SITES:
        return ListedEnergies(reservoir.potential, couplings.bonds)
    rows = reservoir.one_body().tolist()
    return HoppingMatrix([[str(h).strip("()") if h.imag else h.real for h in row] for row in rows])


ReservoirSetting = Annotated[
    Reservoir, BeforeValidator(_from_flat_table), PlainSerializer(_flat_table)
]

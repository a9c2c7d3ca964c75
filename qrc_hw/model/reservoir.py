"""The driven system. Units are ħ = J = 1; site j is qubit j − 1."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, SkipValidation
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.errors import InputError, check_integer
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
    Ising,
    PauliModel,
    Scramble,
    ThueMorse,
    checked_hermitian,
)
from qrc_hw.model.initial_state import (
    GROUND,
    InitialState,
    checked_state,
    ground_orbitals,
    is_prepared,
)
from qrc_hw.model.own_circuit.circuit import OwnCircuit
from qrc_hw.model.reservoir_checks import check_combination, check_sizes, checked_feedback
from qrc_hw.model.sites import (
    Ancillas,
    Inputs,
    InputSites,
    ResetSites,
    checked_resets,
    driven_sites,
    listed_inputs,
    sites_of_drives,
)
from qrc_hw.model.traits import Trait, traits_of
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import NOT_STORED, Count, Finite, Listed, Positive

CLOSED = Dissipation(0.0, 0.0)


class Reservoir(Settings):
    """A driven quantum system; by default a chain of fermions.

    H(t) = −Σ (c†_j c_{j+1} + h.c.) + Σ potential_j·n_j + kappa·Σ_c s_c(t)·n_{input_sites[c]}.

    For any other Hamiltonian, see `from_hopping`, `from_paulis` and `ising`, and for gates
    `from_circuit`.

    Args:
        potential: the energy of each site, site 1 first.
        kappa: the strength of the input.
        hold: how long each input value is applied.
        n_nodes: evenly spaced readings per input value, the last at the end of the hold.
        initial_state: 0, 1, +, -, r or l for each site, site 1 first; "neel" (1010…);
            "domain_wall" (1100…); "ground", the lower half of the orbitals without input or
            interaction; a `Statevector`, `DensityMatrix` or `StabilizerState`; or a
            `QuantumCircuit` that prepares it.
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
        encoding: "field" adds the input to H, as above. "state" puts each input site into
            √(1 − u)|0⟩ + √u|1⟩ before each hold, with u = (1 + s)/2, and kappa plays no part. An
            input beyond ±1 then counts as ±1.
        ancillas: read some sites through `Ancillas` after each input value. Observables then cover
            those sites alone. It needs `n_nodes=1`.
        feedback: observables whose means at the end of one input value are further channels of the
            next, after those of the signal. They are 0 for the first.
        rewind: how many input values the circuit of a reading holds at most, so that it starts
            that far back; None for all. "auto" takes as many as the reservoir is measured to
            remember, on a device or its rehearsal, if its qubits are written or reset and not read
            as it goes. The exact engine always takes all.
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
    initial_state: InitialState = "neel"
    dissipation: Dissipation | None = Dissipation()
    input_sites: InputSites = None
    interaction: Finite = 0.0
    scramble: Scramble | None = None
    reset_sites: ResetSites = None
    couplings: Hopping | PauliModel | OwnCircuit | None = None
    encoding: Literal["field", "state"] = "field"
    ancillas: Ancillas | None = None
    feedback: SkipValidation[Sequence[Any]] = ()
    rewind: Count | Literal["auto"] | None = "auto"
    family: Annotated[Family | None, NOT_STORED] = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        check_sizes(self)
        resets = checked_resets(self.reset_sites, self.n_sites)
        state = checked_state(
            self.initial_state, self.site_rates, self._keeps_number_as_it_goes, len(resets)
        )
        object.__setattr__(self, "initial_state", state)
        object.__setattr__(self, "reset_sites", resets or None)
        object.__setattr__(self, "feedback", checked_feedback(self))
        check_combination(self)
        rule = self.family
        if rule and (rule.energies(), rule.couplings()) != (self.potential, self.couplings):
            object.__setattr__(self, "family", None)  # the Hamiltonian was replaced

    @classmethod
    def of(cls, family: Family, **settings: Any) -> Self:
        """The reservoir that a family of Hamiltonians gives.

        Args:
            family: a rule for the Hamiltonian, such as another reservoir's `family`.
            settings: the other arguments of `Reservoir`.
        """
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
    def from_circuit(
        cls,
        step: QuantumCircuit,
        inputs: Sequence[Parameter] | Parameter | None = None,
        feedback: Mapping[Parameter, SparsePauliOp | str] | None = None,
        **settings: Any,
    ) -> Self:
        """A reservoir whose step is this circuit, applied once for each input value.

        If the circuit measures, its bits are each step's reading, in the order of its classical
        bits. If not, observables are read after each step without disturbing it. Site j is qubit
        j − 1.

        Args:
            step: any gates, with any expression of the inputs as an angle, and any resets and
                measurements. It may hold for loops, and gates that depend on a bit that it has just
                measured.
            inputs: its parameters, one for each channel. By default all but those of `feedback`,
                in Qiskit's order. Tasks feed them values in [−1, 1].
            feedback: further parameters, each with the observable whose mean after the last step it
                takes. It is 0 in the first step.
            settings: `initial_state`, by default all zeros; `ancillas`; `rewind`; and a
                `dissipation` of qubit jumps, which acts after each step for the time `hold`, by
                default 1.

        Raises:
            InputError: for a parameter that is not listed or not used, or an instruction that is
                none of those.
        """
        if not isinstance(step, QuantumCircuit):
            raise InputError(f"step must be a QuantumCircuit, got {step!r}")
        if not isinstance(feedback, Mapping | None):
            raise InputError(
                f"feedback must give an observable for each parameter, got {feedback!r}"
            )
        feedback = feedback or {}
        if inputs is None:
            inputs = [each for each in step.parameters if each not in feedback]
        channels = [*(inputs if hasattr(inputs, "__len__") else [inputs]), *feedback]
        are_parameters = all(isinstance(each, Parameter) for each in channels)
        if not are_parameters or len(set(channels)) < len(channels):
            raise InputError(f"inputs and feedback must name each Parameter once, got {channels!r}")
        check_integer("the number of a circuit's qubits", step.num_qubits, 2, MAX_SITES)
        usual = {"hold": 1.0, "n_nodes": 1, "dissipation": None}
        settings = usual | {"initial_state": "0" * step.num_qubits} | settings
        return cls(
            (0.0,) * step.num_qubits,
            couplings=OwnCircuit.of(step, channels),
            feedback=list(feedback.values()),
            **settings,
        )

    @classmethod
    def ising(
        cls,
        n_sites: int = Family.n_sites,
        coupling: float = Ising.coupling,
        field: float | Sequence[float] = Ising.field,
        graph: Graph = Ising.graph,
        seed: int = Ising.seed,
        **settings: Any,
    ) -> Self:
        """The transverse-field Ising model, Σ J_jk·Z_j Z_k + Σ field_j·X_j, driven as a chain is.

        Args:
            n_sites: the number of spins.
            coupling: each J_jk is drawn uniformly from [−coupling, coupling].
            field: one number for all sites, or one for each.
            graph: which pairs are coupled: "chain", "ring", "complete", or a list of bonds, each of
                two sites counted from 1. `Device.patch` gives those of a device's own graph.
            seed: of the random couplings.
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


        Args:
            n_sites: the length of the chain.
            delta: the strength of the potential. An endless chain localises above 2.
            beta: the potential's cycles per site; by default (√5 − 1)/2.
            phi0: the potential's phase, in radians.
            settings: the other arguments of `Reservoir`.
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


        Args:
            n_sites: the length of the chain.
            delta: the strength of the potential.
            seed: of the random energies.
            settings: the other arguments of `Reservoir`.
        """
        return cls.of(Disordered(n_sites, delta, seed), **settings)

    @classmethod
    def fibonacci(
        cls, n_sites: int = Family.n_sites, delta: float = ChainFamily.delta, **settings: Any
    ) -> Self:
        """A chain with energies ±delta that follow the Fibonacci word, + − + + − + − + …


        Args:
            n_sites: the length of the chain.
            delta: the strength of the potential.
            settings: the other arguments of `Reservoir`.
        """
        return cls.of(Fibonacci(n_sites, delta), **settings)

    @classmethod
    def thue_morse(
        cls, n_sites: int = Family.n_sites, delta: float = ChainFamily.delta, **settings: Any
    ) -> Self:
        """A chain with energies ±delta that follow the Thue–Morse word, + − − + − + + − …


        Args:
            n_sites: the length of the chain.
            delta: the strength of the potential.
            settings: the other arguments of `Reservoir`.
        """
        return cls.of(ThueMorse(n_sites, delta), **settings)

    @property
    def n_sites(self) -> int:
        """The number of sites."""
        return len(self.potential)

    @property
    def n_qubits(self) -> int:
        """The qubits that its circuits take: one for each site, and then any ancillas."""
        return self.n_sites + (self.n_read if self.ancillas else 0)

    @cached_property
    def read_sites(self) -> tuple[int, ...]:
        """The site that each bit of a reading tells of. By default those are all, in order."""
        sites = self.ancillas.sites if self.ancillas else self.reset_sites
        if self.circuit and self.circuit.measured:
            sites = [qubit + 1 for qubit in self.circuit.measured.values()]
        return tuple(map(int, sites or range(1, self.n_sites + 1)))

    @property
    def read_qubits(self) -> tuple[int, ...]:
        """The qubits of the `read_sites`, which count from 0."""
        return tuple(site - 1 for site in self.read_sites)

    @property
    def measured_qubits(self) -> tuple[int, ...]:
        """The qubit that gives each bit of a reading: its site's own, or its ancilla."""
        return tuple(range(self.n_sites, self.n_qubits)) if self.ancillas else self.read_qubits

    @property
    def reads_each_step(self) -> bool:
        """Whether it is read as it goes, so that one shot holds a reading for every input value."""
        return bool(self.reset_sites or self.ancillas or (self.circuit and self.circuit.measured))

    @property
    def acts_in_mid_circuit(self) -> bool:
        """Whether its circuits measure or reset any qubit before their end."""
        is_unitary = self.circuit.is_unitary if self.circuit else self.encoding == "field"
        return self.reads_each_step or not is_unitary

    @property
    def n_read(self) -> int:
        """How many bits a reading has."""
        return len(self.read_sites)

    @property
    def paulis(self) -> PauliModel | None:
        """The Hamiltonian's Pauli terms; None for fermions and circuits."""
        return self.couplings if isinstance(self.couplings, PauliModel) else None

    @property
    def circuit(self) -> OwnCircuit | None:
        """The circuit that is its step; None for a Hamiltonian."""
        return self.couplings if isinstance(self.couplings, OwnCircuit) else None

    @property
    def is_driven_by_field(self) -> bool:
        """Whether the input is a term of its Hamiltonian, with the strength `kappa`."""
        return self.encoding == "field" and not self.circuit

    @property
    def is_bounded(self) -> bool:
        """Whether its input has a meaning only within ±1, so that any beyond counts as ±1."""
        return self.circuit.is_bounded if self.circuit else self.encoding == "state"

    @cached_property
    def open_loop(self) -> Self:
        """The reservoir without its feedback, whose channels then come with the signal."""
        return replace(self, feedback=(), rewind=None) if self.feedback else self

    @cached_property
    def traits(self) -> frozenset[Trait]:
        """What this model has that closed, free fermions lack. Solvers are chosen by it."""
        return traits_of(self)

    @property
    def occupied(self) -> tuple[int, ...]:
        """The qubits whose letter in the initial state is 1. Other states have none."""
        letters = self.initial_state if isinstance(self.initial_state, str) else ""
        return tuple(qubit for qubit, letter in enumerate(letters) if letter == "1")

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
        return not (self.site_rates.decoherence.any() or self.rates.operators)

    @property
    def loss_commutes(self) -> bool:
        """Whether loss and gain can wait until readout, as flips of single bits."""
        return not self.site_rates.loss.any() or Trait.READOUT_LOSS in self.traits

    @property
    def is_free(self) -> bool:
        """Whether H is given as quadratic in the fermions."""
        return not (self.interaction or self.scramble or self.paulis or self.circuit)

    @cached_property
    def is_chain(self) -> bool:
        """Whether the reservoir has fermions that hop only between neighbouring sites."""
        return not (self.paulis or self.circuit) and all(k == j + 1 for j, k in self.bonds)

    @property
    def conserves_number(self) -> bool:
        """Whether H conserves the number of particles under any input, and that is a fixed one.

        A circuit, a written or a prepared state and jump operators of your own are taken not to.
        """
        return self._keeps_number_as_it_goes and not is_prepared(self.initial_state)

    @property
    def _keeps_number_as_it_goes(self) -> bool:
        if not self.is_driven_by_field or self.rates.operators:
            return False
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
            InputError: for Pauli terms and circuits, which have none.
        """
        if self.paulis or self.circuit:
            raise InputError("a reservoir of Pauli terms or of a circuit has no one-body matrix")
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
        """The driven qubits and their channels: the signal's, and then those of any feedback.

        Args:
            n_channels: how many the signal has.

        Raises:
            InputError: if the channels do not fit.
        """
        if self.feedback:
            try:
                return self.open_loop.inputs(n_channels + len(self.feedback))
            except InputError as error:
                raise InputError(
                    f"{error}. Feedback counts as {len(self.feedback)} of them"
                ) from None
        if self.circuit:
            return listed_inputs(self.circuit.driven_qubits(), n_channels, "input(s)")
        if self.paulis and self.paulis.drives:
            return sites_of_drives(self.paulis.operators[1:], n_channels)
        return driven_sites(self.input_sites, self.n_sites, n_channels)

    @property
    def fewest_channels(self) -> int:
        """How many channels its signals need. If it names no sites, any more will do."""
        if self.circuit:
            needed = self.circuit.n_inputs
        elif self.paulis and self.paulis.drives:
            needed = len(self.paulis.drives)
        else:
            needed = len(self.input_sites) if isinstance(self.input_sites, tuple) else 0
        return max(1, needed - len(self.feedback))

    def reading_times(self, read_at: np.ndarray) -> np.ndarray:
        """The times of some readings, in units of 1/J.

        Args:
            read_at: the indices of the readings, from 0.
        """
        return (read_at + 1) * (self.hold / self.n_nodes)

    def readout_flips(self, read_at: np.ndarray) -> Flips | None:
        """The loss and gain that can wait until each reading; None if there are none.

        Args:
            read_at: the indices of the readings, from 0.
        """
        if Trait.READOUT_LOSS not in self.traits:
            return None
        return self.rates.on_site(0).bit_flips(self.reading_times(read_at))

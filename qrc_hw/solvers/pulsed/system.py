"""The states that a driven system can reach, and its operators on those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array, diags_array

from qrc_hw.model.observables import all_outcomes, numbers_of
from qrc_hw.model.operators import initial_amplitudes, jump_operators, qubit_hamiltonian
from qrc_hw.model.pulses.wiring import Wiring
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.model.transmons import BoseHubbard
from qrc_hw.solvers.continuous.block_layout import BlockLayout


class Space(NamedTuple):
    """Which states are kept.

    Attributes:
        n_levels: of each site.
        numbers: the numbers of excitations.
        is_one_block: whether coherences between different numbers are needed.
    """

    n_levels: int
    numbers: range
    is_one_block: bool

    def block_sizes(self, n_sites: int) -> list[int]:
        """How many states each block has."""
        by_number = np.polynomial.polynomial.polypow([1.0] * self.n_levels, n_sites, n_sites)
        sizes = [round(by_number[number]) for number in self.numbers]
        return [sum(sizes)] if self.is_one_block else sizes

    def states(self, n_sites: int) -> np.ndarray:
        """The level of each site in each state, block after block."""
        levels = np.zeros((1, 0), np.int8)
        for _ in range(n_sites):
            added = np.tile(np.arange(self.n_levels, dtype=np.int8), len(levels))
            levels = np.column_stack([added, levels.repeat(self.n_levels, axis=0)])
            levels = levels[levels.sum(axis=1) < self.numbers.stop]
        levels = levels[levels.sum(axis=1) >= self.numbers.start]
        # States with equally many hops in a row keep a kernel's loop lengths predictable.
        return levels[np.lexsort([np.count_nonzero(levels, axis=1), levels.sum(axis=1)])]


def is_pure(reservoir: Reservoir) -> bool:
    """Whether a state vector is enough for this reservoir."""
    return reservoir.is_closed and Trait.MIXED_STATE not in reservoir.traits


@dataclass(frozen=True, eq=False)
class System:
    """dρ/dt = −i[static + Σ value·drive, ρ] + the jumps, with a value and a drive for each line.

    A state is a row of amplitudes if the system `is_pure`, and otherwise its `layout`'s elements.

    Attributes:
        levels: (n_states, n_sites), from `Space.states`.
        jumps: each with the square root of its rate.
    """

    reservoir: Reservoir
    space: Space
    levels: np.ndarray
    static: csr_array
    drives: Sequence[csr_array]
    jumps: Sequence[csr_array]

    @property
    def is_pure(self) -> bool:
        """Whether its states are amplitudes."""
        return is_pure(self.reservoir)

    @cached_property
    def layout(self) -> BlockLayout:
        """Where the elements of its density matrix are stored."""
        return BlockLayout(np.cumsum([0, *self.space.block_sizes(self.reservoir.n_sites)]))

    @cached_property
    def start(self) -> np.ndarray:
        """The initial state."""
        are_bits = self.levels.max(axis=1) <= 1
        vectors = initial_amplitudes(self.reservoir, self.levels.clip(max=1)) * are_bits
        if self.is_pure:
            return vectors[0].astype(complex)
        blocks = (vectors[:, own].T @ vectors[:, own].conj() for own in self.layout.blocks)
        return self.layout.stored([block.real + block.imag for block in blocks])

    def populations(self, states: np.ndarray, turn: csr_array | None = None) -> np.ndarray:
        """The chance of each basis state, (len(states), …), or of each row of `turn`."""
        if self.is_pure:
            return np.abs(states if turn is None else states @ turn.T) ** 2
        every = np.arange(len(self.levels))
        if turn is None:
            return states[:, self.layout.places(every, every)]
        found = np.zeros((len(states), turn.shape[0]))
        for block in self.layout.blocks:
            places, own = self.layout.places(every[block, None], every[block]), turn[:, block]
            for row, state in enumerate(states):
                # With R = Re ρ + Im ρ, the same holds of the turned matrices.
                turned = own.conj().multiply(own @ state[places]).sum(axis=1)
                found[row] += turned.real - turned.imag
        return found


def qubit_system(reservoir: Reservoir, wiring: Wiring, space: Space) -> System:
    """The reservoir on two-level qubits."""
    levels = space.states(reservoir.n_sites)
    kept = numbers_of(levels)
    drives = [
        SparsePauliOp.sum([wiring.operators[output] for output in np.flatnonzero(carried)])
        for carried in wiring.carries.T
    ]
    static, *others = (
        csr_array(operator.to_matrix(sparse=True))[kept][:, kept]
        for operator in [qubit_hamiltonian(reservoir), *drives, *jump_operators(reservoir)]
    )
    return System(reservoir, space, levels, static, others[: len(drives)], others[len(drives) :])


def transmon_system(
    reservoir: Reservoir, wiring: Wiring, space: Space, terms: BoseHubbard
) -> System:
    """The reservoir on transmons."""
    levels, rates = space.states(reservoir.n_sites), reservoir.site_rates
    n, on_site = levels.astype(float), np.eye(reservoir.n_sites, dtype=np.int8)
    digits = space.n_levels ** np.arange(reservoir.n_sites)
    codes = levels @ digits
    order = codes.argsort()

    def moving(change: np.ndarray, amplitudes: np.ndarray) -> csr_array:
        """The operator that adds this to the levels, where that gives a state that is kept."""
        wanted = codes + change @ digits
        targets = order[np.searchsorted(codes, wanted, sorter=order).clip(max=len(codes) - 1)]
        (sources,) = np.nonzero((levels[targets] == levels + change).all(axis=1))
        return csr_array((amplitudes[sources], (targets[sources], sources)), (len(levels),) * 2)

    energies = n @ terms.one_body.diagonal().real + n * (n - 1) @ terms.anharmonicity / 2
    energies += (n @ terms.interaction * n).sum(axis=1)
    static = csr_array(diags_array(energies.astype(complex)))
    for j, k in np.argwhere(terms.one_body * (1 - on_site)):
        amplitudes = terms.one_body[j, k] * np.sqrt((n[:, j] + 1) * n[:, k])
        static += moving(on_site[j] - on_site[k], amplitudes)
    drives = [csr_array(diags_array(shifts)) for shifts in (n @ terms.reach @ wiring.carries).T]
    jumps = []
    for j, one in enumerate(on_site):
        jumps += [
            moving(0 * one, rates.dephasing[j] ** 0.5 * n[:, j]),
            moving(-one, np.sqrt(rates.loss[j] * n[:, j])),
            moving(one, np.sqrt(rates.gain[j] * (n[:, j] + 1))),
        ]
    return System(reservoir, space, levels, static, drives, [j for j in jumps if j.count_nonzero()])


def initial_numbers(reservoir: Reservoir) -> np.ndarray:
    """The chance of each number of excitations at the start, up to the highest that occurs."""
    if Trait.PREPARED_STATE not in reservoir.traits:
        return np.eye(reservoir.n_particles + 1)[-1]
    bits = all_outcomes(reservoir.n_sites)
    chances = (np.abs(initial_amplitudes(reservoir, bits)) ** 2).sum(axis=0)
    return np.trim_zeros(np.bincount(bits.sum(axis=1), chances).round(24), "b")

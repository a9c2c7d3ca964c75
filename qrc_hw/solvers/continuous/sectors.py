"""A Hamiltonian as sparse matrices, on blocks of basis states that it does not mix."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from qrc_hw.circuits.orbitals import one_body_energies
from qrc_hw.model.observables import NEIGHBOURS, Moments, all_outcomes, numbers_of
from qrc_hw.model.operators import drive_operators, hamiltonian_matrix, qubit_hamiltonian
from qrc_hw.model.reservoir import Reservoir

Occupied = tuple[int, ...]  # the qubits that hold a particle, ascending


class Sectors(NamedTuple):
    """Basis states as rows of occupations, block after block.

    Attributes:
        first: where each block starts, and where the last one ends.
    """

    bits: np.ndarray
    first: np.ndarray

    @property
    def blocks(self) -> list[slice]:
        return [slice(begin, end) for begin, end in pairwise(self.first.tolist())]


class Operators(NamedTuple):
    """The undriven H and then each channel's drive, on some sectors.

    Attributes:
        width: a bound on the undriven energy differences within a block.
        drive_width: a bound on the differences that inputs of size 1 add.
    """

    matrices: list[csr_array]
    width: float
    drive_width: float


def with_numbers(reservoir: Reservoir, numbers: range) -> Sectors:
    """A block for each of these particle numbers."""
    n, targets = reservoir.n_sites, _targets(reservoir)

    def n_hops(state: Occupied) -> int:  # sorting by it keeps a kernel's loop lengths predictable
        return sum(target not in state for site in state for target in targets[site])

    blocks = [sorted(combinations(range(n), k), key=n_hops) for k in numbers]
    first = np.cumsum([0, *map(len, blocks)])
    bits = np.zeros((first[-1], n), np.uint8)
    for index, state in enumerate(state for block in blocks for state in block):
        bits[index, list(state)] = 1
    return Sectors(bits, first)


def reachable_sectors(reservoir: Reservoir) -> Sectors:
    """All 2^N states: by particle number if H conserves that, and otherwise together."""
    n_sites = reservoir.n_sites
    if reservoir.conserves_number:
        return with_numbers(reservoir, range(n_sites + 1))
    return Sectors(all_outcomes(n_sites), np.array([0, 2**n_sites]))


def operators_on(sectors: Sectors, reservoir: Reservoir, n_channels: int) -> Operators:
    """The reservoir's Hamiltonian and drives, on these sectors."""
    if reservoir.paulis or reservoir.scramble or not reservoir.conserves_number:
        return _qubit_operators(sectors, reservoir, n_channels)
    return _fermion_operators(sectors, reservoir, n_channels)


def pauli_elements(
    labels: Sequence[str], bits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, csr_array]:
    """Rows, columns and weights (n_elements, n_labels) that give these strings' means.

    The means are the weighted sums of those elements of Re ρ + Im ρ. A string's elements that lead
    out of the listed states are left out.
    """
    number = {state.tobytes(): index for index, state in enumerate(bits)}
    found = []
    for index, label in enumerate(labels):
        letters = np.array(list(label[::-1]))
        partners = bits ^ np.isin(letters, ["X", "Y"])
        columns = np.array([number.get(partner.tobytes(), -1) for partner in partners])
        rows = np.flatnonzero(columns >= 0)
        signs = (-1.0) ** bits[rows][:, np.isin(letters, ["Y", "Z"])].sum(axis=1)
        phase = (1, -1, -1, 1)[label.count("Y") % 4]  # Re + Im of (−i)^n
        found.append((rows * len(bits) + columns[rows], np.full(len(rows), index), phase * signs))
    places, strings, weights = map(np.concatenate, zip(*found, strict=True))
    distinct, element = np.unique(places, return_inverse=True)
    table = csr_array((weights, (element, strings)), (len(distinct), len(labels)))
    return distinct // len(bits), distinct % len(bits), table


def _qubit_operators(sectors: Sectors, reservoir: Reservoir, n_channels: int) -> Operators:
    states = numbers_of(sectors.bits)
    matrices, widths = [], []
    drives = [drive.to_matrix(sparse=True) for drive in drive_operators(reservoir, n_channels)]
    if reservoir.scramble:
        undriven = hamiltonian_matrix(reservoir)
    else:
        undriven = qubit_hamiltonian(reservoir).to_matrix(sparse=True)
    for matrix in (undriven, *drives):
        whole = csr_array(matrix)[states][:, states].tocoo()
        block_of = np.searchsorted(sectors.first, whole.coords, "right")
        whole.data[block_of[0] != block_of[1]] = 0  # what rounding leaves of terms that cancel
        matrices.append(whole.tocsr())
        matrices[-1].eliminate_zeros()
        widths.append(max(_width(matrices[-1][block, block]) for block in sectors.blocks))
    return Operators(matrices, widths[0], sum(widths[1:]))


def _width(matrix: csr_array) -> float:
    if matrix.nnz == np.count_nonzero(matrix.diagonal()):
        return float(np.ptp(matrix.diagonal().real))
    return float(np.ptp(np.linalg.eigvalsh(matrix.toarray())))


def _fermion_operators(sectors: Sectors, reservoir: Reservoir, n_channels: int) -> Operators:
    """The operators, built without Pauli strings, which have 2^N rows however few particles."""
    n, bits = reservoir.n_sites, sectors.bits
    energies = Moments(n, NEIGHBOURS).evaluate(bits) @ np.concatenate(
        [reservoir.potential, [reservoir.interaction] * (n - 1)]
    )
    channels, qubits = reservoir.inputs(n_channels)
    drives = [
        csr_array(diags_array(reservoir.kappa * bits[:, qubits[channels == channel]].sum(axis=1)))
        for channel in range(n_channels)
    ]
    numbers = bits.sum(axis=1, dtype=np.int64)
    moved, levels = np.minimum(numbers, n - numbers).max(), one_body_energies(reservoir)
    width = levels[n - moved :].sum() - levels[:moved].sum() + abs(reservoir.interaction) * moved
    return Operators(
        [_hopping_matrix(reservoir, bits) + diags_array(energies), *drives],
        float(width),
        abs(reservoir.kappa) * min(len(qubits), 2 * int(moved)),
    )


def _hopping_matrix(reservoir: Reservoir, bits: np.ndarray) -> csr_array:
    states = [tuple(np.flatnonzero(row).tolist()) for row in bits]
    number, targets = {state: index for index, state in enumerate(states)}, _targets(reservoir)
    rows, columns, amplitudes = [], [], []
    for row, state in enumerate(states):
        for place, site in enumerate(state):
            for target, amplitude in targets[site].items():
                if target in state:
                    continue
                moved = tuple(sorted((*state[:place], target, *state[place + 1 :])))
                rows.append(row)
                columns.append(number[moved])
                # A fermion changes sign for each one that it passes.
                amplitudes.append(amplitude * (-1) ** abs(moved.index(target) - place))
    return csr_array((np.array(amplitudes, complex), (rows, columns)), (len(states),) * 2)


def _targets(reservoir: Reservoir) -> list[dict[int, complex]]:
    """For each site j, h_jk by k."""
    targets: list[dict[int, complex]] = [{} for _ in range(reservoir.n_sites)]
    for (j, k), amplitude in reservoir.bonds.items():
        targets[j][k], targets[k][j] = amplitude, amplitude.conjugate()
    return targets

"""Layers of gates on alternate bonds, fitted to a chain's exact evolution over a short time.

A gate is a matrix on a bond: 2 × 2 on the two modes of free fermions, and otherwise 4 × 4 on two
qubits, with the lower one as the faster index. The outer layers are on the odd bonds.

The fit starts from the second-order product formula. It minimises the distance between the two
operators, so no state of the reservoir enters. Errors are local, and so it only ever looks at a
window of a few sites. Without input the whole chain is fitted, once. An input then changes only
the gates near the sites that it drives.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import Pauli

from qrc_hw.circuits.brickwork_kernel import Window, improve
from qrc_hw.model.operators import pauli_operators
from qrc_hw.model.paulis import qubits_of
from qrc_hw.model.reservoir import Reservoir


class _Effort(NamedTuple):
    """How hard one stage of the fit tries.

    Attributes:
        n_sites: of a window.
        margin: the bonds next to each cut end of a window that are left to other windows.
        n_sweeps: through a window's gates. With several windows, they come in `n_rounds` turns.
        n_numbers: about how many the random vectors have in all, for gates on qubits.
    """

    n_sites: int
    margin: int
    n_sweeps: int
    n_rounds: int
    n_numbers: int


_WITHOUT_INPUT = _Effort(n_sites=10, margin=2, n_sweeps=120, n_rounds=6, n_numbers=2048)
_WITH_INPUT = _Effort(n_sites=7, margin=2, n_sweeps=12, n_rounds=3, n_numbers=256)
_REACH = 1  # the bonds on either side of a driven one that follow the input; more gain nothing


@dataclass(frozen=True, eq=False)
class BondTerms:
    """A Hamiltonian as a sum over a chain's bonds. Each site's terms are shared among its bonds.

    Attributes:
        terms: (1 + n_channels, n_bonds, size, size), the undriven H and then each drive.
        keeps_number: whether each bond conserves the number of particles, and no drive is an
            interaction. A gate is then a hop between phases, with a constant interaction.
    """

    terms: np.ndarray
    keeps_number: bool

    @property
    def n_bonds(self) -> int:
        return self.terms.shape[1]

    @property
    def size(self) -> int:
        """The size of a gate's matrix."""
        return self.terms.shape[2]

    @cached_property
    def driven(self) -> np.ndarray:
        """The bonds that the input acts on."""
        return np.flatnonzero(self.terms[1:].any(axis=(0, 2, 3)))

    def allowed(self, with_interaction: bool) -> np.ndarray:
        """The projector onto the entries of the changes that a gate may make."""
        if self.size == 2 or not self.keeps_number:
            return np.eye(self.size**2)
        projector = np.diag(_SAME_NUMBER.ravel().astype(float))
        return projector if with_interaction else projector - np.outer(_ZZ, _ZZ) / 4


_SAME_NUMBER = np.equal.outer([0, 1, 1, 2], [0, 1, 1, 2])
_ZZ = np.diag([1.0, -1, -1, 1]).ravel()


@lru_cache(maxsize=16)
def bond_terms(reservoir: Reservoir, n_channels: int) -> BondTerms:
    """The terms of a reservoir that couples only neighbouring sites."""
    n_bonds, size = reservoir.n_sites - 1, 2 if reservoir.is_free else 4
    terms = np.zeros((1 + n_channels, n_bonds, size, size), complex)

    def add_to_site(index: int, qubit: int, as_lower: np.ndarray, as_upper: np.ndarray) -> None:
        own = [(b, m) for b, m in ((qubit, as_lower), (qubit - 1, as_upper)) if 0 <= b < n_bonds]
        for bond, matrix in own:
            terms[index, bond] += matrix / len(own)

    if reservoir.is_free:
        for (bond, _), amplitude in reservoir.bonds.items():
            terms[0, bond] = [[0, amplitude], [np.conj(amplitude), 0]]
        energies = [(0, qubit, energy) for qubit, energy in enumerate(reservoir.potential)]
        driven = zip(*reservoir.inputs(n_channels), strict=True)
        energies += [(1 + channel, qubit, reservoir.kappa) for channel, qubit in driven]
        for index, qubit, energy in energies:
            add_to_site(index, qubit, np.diag([energy, 0]), np.diag([0, energy]))
        return BondTerms(terms, True)

    for index, operator in enumerate(pauli_operators(reservoir, n_channels)):
        for label, weight in operator.items():
            (lower, *upper), letters = qubits_of(label), label.replace("I", "")
            if upper:
                terms[index, lower] += weight * Pauli(letters).to_matrix()
            else:
                both = (weight * Pauli(s).to_matrix() for s in ("I" + letters, letters + "I"))
                add_to_site(index, lower, *both)
    changes_number = np.abs(terms[..., ~_SAME_NUMBER]).max() > 1e-12
    drives_interaction = np.abs(terms[1:].reshape(-1, 16) @ _ZZ).max() > 1e-12
    return BondTerms(terms, not (changes_number or drives_interaction))


@dataclass(frozen=True)
class Brickwork:
    """An odd number of layers that stand for some input values, each held for its duration."""

    model: BondTerms
    durations: tuple[float, ...]
    n_layers: int

    @cached_property
    def places(self) -> np.ndarray:
        """The layer and the bond of each gate, in their order, (n_gates, 2)."""
        every = product(range(self.n_layers), range(self.model.n_bonds))
        return np.array([(layer, bond) for layer, bond in every if (layer + bond) % 2])

    def undriven_gates(self) -> np.ndarray:
        """The gates for an input of 0, (n_gates, size, size). Do not modify them."""
        return _undriven_gates(self)

    def gates(self, inputs: np.ndarray) -> np.ndarray:
        """The gates (n_fits, n_gates, size, size) for inputs (n_fits, n_values, n_channels)."""
        driven, undriven = self.model.driven, self.undriven_gates()
        gates = np.repeat(undriven[None], len(inputs), axis=0)
        own, silence = np.isin(self.places[:, 1], driven), np.zeros((1, *inputs.shape[1:]))
        correction = undriven[own] @ _adjoint(self._formula(silence, own))
        gates[:, own] = correction @ self._formula(inputs, own)
        near = np.unique(driven[:, None] + np.arange(-_REACH, _REACH + 1))
        self._fit(gates, inputs, near, _WITH_INPUT, with_interaction=False)
        return gates

    def _formula(self, inputs: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The product formula's gates. Each has the mean input of the time that it stands for."""
        layers, bonds = self.places[wanted].T
        edges = np.cumsum([0, *self.durations])
        starts, ends = (np.clip((layers + side) / (self.n_layers - 1), 0, 1) for side in (-1, 1))
        spans = np.diff(edges.clip(edges[-1] * starts[:, None], edges[-1] * ends[:, None]))
        levels = np.dstack([np.ones(inputs.shape[:2]), inputs])
        weights = np.einsum("gv,fvc->fgc", spans, levels)
        phases, vectors = np.linalg.eigh(
            np.einsum("fgc,cgij->fgij", weights, self.model.terms[:, bonds])
        )
        return vectors * np.exp(-1j * phases[..., None, :]) @ _adjoint(vectors)

    def _fit(
        self,
        gates: np.ndarray,
        inputs: np.ndarray,
        bonds: np.ndarray,
        effort: _Effort,
        with_interaction: bool,
    ) -> None:
        """Improve the gates on these bonds in place, window by window."""
        model, on = self.model, self.places[:, 1]
        windows = _windows(model.n_bonds, bonds, effort)
        n_rounds = effort.n_rounds if len(windows) > 1 else 1
        for _, (inside, free) in product(range(n_rounds), windows):
            seen = np.flatnonzero((on >= inside.start - 1) & (on <= inside.stop))
            own, terms = gates[:, seen], model.terms[:, inside.start : inside.stop].copy()
            # Of a bond that is cut, only what it does to the site inside counts.
            for cut, end in ((inside.start - 1, 0), (inside.stop, -1)):
                if 0 <= cut < model.n_bonds:
                    terms[:, end] += _on_one_site(model.terms[:, cut], end, is_gate=False)
                    own[:, on[seen] == cut] = _on_one_site(own[:, on[seen] == cut], end, True)
            window = Window(
                *_probes(model.size, len(inside) + 1, effort.n_numbers),
                terms,
                (on[seen] - inside.start).clip(0, len(inside) - 1),
                is_free := np.isin(on[seen], free),
                model.allowed(with_interaction),
            )
            own, n_sweeps = np.ascontiguousarray(own), effort.n_sweeps // n_rounds
            improve(window, own, inputs, np.array(self.durations), n_sweeps, (0,) * model.size)
            gates[:, seen[is_free]] = own[:, is_free]


@lru_cache(maxsize=256)
def _undriven_gates(brickwork: Brickwork) -> np.ndarray:
    model = brickwork.model
    silence = np.zeros((1, len(brickwork.durations), len(model.terms) - 1))
    gates = brickwork._formula(silence, np.ones(len(brickwork.places), bool))
    # Without any interaction in H, one in a gate would only cost a further CZ.
    interacts = model.size == 4 and np.abs(model.terms[0].reshape(-1, 16) @ _ZZ).max() > 1e-12
    brickwork._fit(gates, silence, np.arange(model.n_bonds), _WITHOUT_INPUT, interacts)
    return gates[0]


def _windows(n_bonds: int, wanted: np.ndarray, effort: _Effort) -> list[tuple[range, np.ndarray]]:
    """Windows that serve these bonds: each one's bonds, and those whose gates it may change."""
    left, windows = wanted[(wanted >= 0) & (wanted < n_bonds)], []
    while len(left):
        first = max(0, min(left[0] - effort.margin, n_bonds - effort.n_sites + 1))
        inside = range(first, min(n_bonds, first + effort.n_sites - 1))
        is_served = left < inside.stop - (effort.margin if inside.stop < n_bonds else 0)
        windows.append((inside, left[is_served]))
        left = left[~is_served]
    return windows


def _on_one_site(matrices: np.ndarray, end: int, is_gate: bool) -> np.ndarray:
    """What a cut bond's terms or gates do to a window's first (0) or last (−1) site.

    They are given as matrices on the window's first or last bond.
    """
    if matrices.shape[-1] == 2:
        own = matrices[..., -1 - end, -1 - end]
        found = np.broadcast_to(np.eye(2, dtype=complex) * is_gate, matrices.shape).copy()
        found[..., end, end] = np.exp(1j * np.angle(own)) if is_gate else own
        return found
    by_qubit = matrices.reshape(*matrices.shape[:-2], 2, 2, 2, 2)
    own = np.einsum("...aiaj->...ij" if end else "...iaja->...ij", by_qubit) / 2
    if is_gate:
        left, _, right = np.linalg.svd(own)
        own = left @ right
    return np.kron(own, np.eye(2)) if end else np.kron(np.eye(2), own)


@lru_cache(maxsize=16)
def _probes(size: int, n_sites: int, n_numbers: int) -> tuple[np.ndarray, np.ndarray]:
    """A window's `probes` and `places`.

    For modes these are all the unit vectors. On qubits that would take 4^n numbers, and a few
    vectors of random phases give nearly the same distance. They are the same in every run.
    """
    if size == 2:
        elements = np.arange(n_sites**2).reshape(n_sites, n_sites)
        places = np.array([elements[bond : bond + 2] for bond in range(n_sites - 1)])
        return np.eye(n_sites, dtype=complex).ravel(), places.astype(np.uint64)
    if 4**n_sites <= n_numbers:
        probes = np.eye(2**n_sites, dtype=complex).ravel()
    else:
        probes = np.exp(2j * np.pi * np.random.default_rng(0).random(max(n_numbers, 2**n_sites)))
    indices = np.arange(len(probes), dtype=np.uint64)
    on_bonds = (indices.reshape(-1, 4, 2**bond).swapaxes(0, 1) for bond in range(n_sites - 1))
    return probes, np.array([each.reshape(4, -1) for each in on_bonds])


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)

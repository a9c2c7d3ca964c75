"""Layers of gates on alternate bonds, fitted to a chain's exact evolution over a short time.

A gate is a matrix on a bond, as in `BondTerms`. The outer layers are on the odd bonds.

The fit starts from the second-order product formula. It minimises the distance between the two
operators, so no state of the reservoir enters. Errors are local, and so it looks at one window of a
few sites at a time, which takes time linear in the chain's length. Without input the whole chain is
fitted, once. An input then changes only the gates near the sites that it drives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.bond_terms import BondTerms
from qrc_hw.circuits.brickwork_kernel import Window, evolved, improve, undone
from qrc_hw.errors import InputError
from qrc_hw.model.hamiltonians import MAX_SITES


class _Effort(NamedTuple):
    """How hard one stage of the fit tries.

    Attributes:
        n_sites: of a window.
        margin: the bonds next to each cut end of a window that are left to other windows.
        n_steps: of the descent. With several windows, they come in `n_rounds` turns.
        n_probes: for modes, the most vectors that it looks at; for qubits, their entries in all.
    """

    n_sites: int
    margin: int
    n_steps: int
    n_rounds: int
    n_probes: int


# By the size of a gate's matrix.
_WITHOUT_INPUT = {2: _Effort(MAX_SITES, 0, 1000, 1, 32), 4: _Effort(10, 2, 100, 2, 1024)}
_WITH_INPUT = {2: _Effort(12, 3, 12, 1, 12), 4: _Effort(7, 2, 8, 1, 128)}
_LONGEST_PHASE = 1000.0
_REPEATS = {2: 4, 4: 2}
_REACH = 1  # the bonds on either side of a driven one that follow the input; more gain nothing


@dataclass(frozen=True)
class Brickwork:
    """An odd number of layers that stand for some input values, each held for its duration.

    Attributes:
        repeats: whether others like it follow. It is then fitted to several in a row, so that
            errors that add up count for more than those that average out.
    """

    model: BondTerms
    durations: tuple[float, ...]
    n_layers: int
    repeats: bool = False

    @cached_property
    def places(self) -> np.ndarray:
        """The layer and the bond of each gate, in their order, (n_gates, 2)."""
        every = product(range(self.n_layers), range(self.model.n_bonds))
        return np.array([(layer, bond) for layer, bond in every if (layer + bond) % 2])

    def undriven_gates(self) -> np.ndarray:
        """The gates for an input of 0, (n_gates, size, size). Do not modify them."""
        self._require_slow(0.0)
        return _undriven_gates(self)

    def gates(self, inputs: np.ndarray) -> np.ndarray:
        """The gates (n_fits, n_gates, size, size) for inputs (n_fits, n_values, n_channels)."""
        self._require_slow(np.abs(inputs).max())
        driven, undriven = self.model.driven, self.undriven_gates()
        gates = np.repeat(undriven[None], len(inputs), axis=0)
        own, silence = np.isin(self.places[:, 1], driven), np.zeros((1, *inputs.shape[1:]))
        correction = undriven[own] @ _adjoint(self._formula(silence, own))
        gates[:, own] = correction @ self._formula(inputs, own)
        near = np.unique(driven[:, None] + np.arange(-_REACH, _REACH + 1))
        size, allowed = self.model.size, self.model.allowed(with_interaction=False)
        effort, rows = _WITH_INPUT[size], (0,) * size
        for part in self._parts(near, effort, allowed):
            # The error that is left without input is meant: it cancels between blocks.
            exact = evolved(part.window, part.window.probes, silence[0], rows)
            start = undone(part.window, part.taken_from(undriven[None])[0], exact, rows)
            part.improve(gates, start, inputs, 1, effort.n_steps)
        return gates

    def _require_slow(self, amplitude: float) -> None:
        static, *drives = np.abs(self.model.terms).max(axis=(1, 2, 3))
        phase = (static + amplitude * sum(drives)) * max(self.durations)
        if not phase <= _LONGEST_PHASE:  # NaN is refused too
            raise InputError(
                f"the input or the energies turn the state by {phase:.3g} rad in one hold, which "
                "is too fast to fit; scale signals to about [−1, 1], or shorten the hold"
            )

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

    def _parts(self, bonds: np.ndarray, effort: _Effort, allowed: np.ndarray) -> Iterator["_Part"]:
        """The windows in which the gates on these bonds are fitted."""
        model, on = self.model, self.places[:, 1]
        for inside, free in _windows(model.n_bonds, bonds, effort):
            seen = np.flatnonzero((on >= inside.start - 1) & (on <= inside.stop))
            terms = model.terms[:, inside.start : inside.stop].copy()
            for cut, end in ((inside.start - 1, 0), (inside.stop, -1)):
                if 0 <= cut < model.n_bonds:
                    terms[:, end] += _on_one_site(model.terms[:, cut], end, is_gate=False)
            bonds_inside = on[seen] - inside.start
            window = Window(
                *_probes(model.size, len(inside) + 1, effort.n_probes),
                terms,
                np.array(self.durations),
                self.n_layers,
                bonds_inside.clip(0, len(inside) - 1),
                np.isin(on[seen], free),
                allowed,
            )
            yield _Part(window, seen, (bonds_inside < 0, bonds_inside == len(inside)))


class _Part(NamedTuple):
    """A window, with the numbers of the gates that touch it, and which of those its ends cut."""

    window: Window
    seen: np.ndarray
    are_cut: tuple[np.ndarray, np.ndarray]

    def taken_from(self, gates: np.ndarray) -> np.ndarray:
        """Its own gates. Of one that is cut, only what it does to the site inside counts."""
        own = np.ascontiguousarray(gates[:, self.seen])
        for is_cut, end in zip(self.are_cut, (0, -1), strict=True):
            own[:, is_cut] = _on_one_site(own[:, is_cut], end, is_gate=True)
        return own

    def improve(
        self, gates: np.ndarray, start: np.ndarray, inputs: np.ndarray, n_repeats: int, n_steps: int
    ) -> None:
        """Improve its free gates, in place among all those of the brickwork."""
        own, is_free = self.taken_from(gates), self.window.is_free
        improve(self.window, start, own, inputs, n_repeats, n_steps, (0,) * gates.shape[-1])
        gates[:, self.seen[is_free]] = own[:, is_free]


@lru_cache(maxsize=256)
def _undriven_gates(brickwork: Brickwork) -> np.ndarray:
    model, effort = brickwork.model, _WITHOUT_INPUT[brickwork.model.size]
    silence = np.zeros((1, len(brickwork.durations), len(model.terms) - 1))
    gates = brickwork._formula(silence, np.ones(len(brickwork.places), bool))
    # Without any interaction in H, one in a gate would only cost a further CZ.
    allowed = model.allowed(with_interaction=model.interacts)
    parts = list(brickwork._parts(np.arange(model.n_bonds), effort, allowed))
    n_rounds = effort.n_rounds if len(parts) > 1 else 1
    # One block first: the errors of several could start out as whole turns.
    stages = [1, _REPEATS[model.size]] if brickwork.repeats else [1]
    for n_repeats in stages:
        for part in parts * n_rounds:
            part.improve(gates, part.window.probes, silence, n_repeats, effort.n_steps // n_rounds)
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
        no_effect = np.eye(2, dtype=complex) if is_gate else np.zeros((2, 2), complex)
        found = np.broadcast_to(no_effect, matrices.shape).copy()
        found[..., end, end] = np.exp(1j * np.angle(own)) if is_gate else own
        return found
    by_qubit = matrices.reshape(*matrices.shape[:-2], 2, 2, 2, 2)
    own = np.einsum("...aiaj->...ij" if end else "...iaja->...ij", by_qubit) / 2
    if is_gate:
        left, _, right = np.linalg.svd(own)
        own = left @ right
    return np.kron(own, np.eye(2)) if end else np.kron(np.eye(2), own)


@lru_cache(maxsize=16)
def _probes(size: int, n_sites: int, n_probes: int) -> tuple[np.ndarray, np.ndarray]:
    """A window's `probes` and `places`.

    For modes these are the unit vectors, of which those too far apart to meet are added up. On
    qubits they would take 4^n numbers, and a few vectors of random phases give nearly the same
    distance. Those are the same in every run.
    """
    if size == 2:
        n_vectors = min(n_sites, n_probes)
        elements = np.arange(n_sites * n_vectors).reshape(n_sites, n_vectors)
        places = np.array([elements[bond : bond + 2] for bond in range(n_sites - 1)])
        vectors = np.eye(n_vectors, dtype=complex)[np.arange(n_sites) % n_vectors]
        return vectors.ravel(), places.astype(np.uint64)
    if 4**n_sites <= n_probes:
        probes = np.eye(2**n_sites, dtype=complex).ravel()
    else:
        probes = np.exp(2j * np.pi * np.random.default_rng(0).random(max(n_probes, 2**n_sites)))
    indices = np.arange(len(probes), dtype=np.uint64)
    on_bonds = (indices.reshape(-1, 4, 2**bond).swapaxes(0, 1) for bond in range(n_sites - 1))
    return probes, np.array([each.reshape(4, -1) for each in on_bonds])


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)

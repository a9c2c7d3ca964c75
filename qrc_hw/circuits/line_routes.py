"""Ways to let distant sites meet on a line of qubits in any order, by swapping neighbours.

A step is repeated and read many times, so it has to leave every site where it found it. Qiskit's
routers leave them permuted, and keep the order of the gates.
"""

from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple

from qrc_hw.circuits.graphs import Pair

_MOST_SPARSE = 8  # pairs for each site; with more, nothing beats the network


class Move(NamedTuple):
    """A meeting of two `sites`, in that order, on this qubit and the next; or else a swap there."""

    qubit: int
    sites: Pair | None


class Route(NamedTuple):
    """`moves` let every pair meet once, and the swaps in `way_back` then restore the order."""

    moves: list[Move]
    way_back: list[Move]


def routes(n_sites: int, pairs: Collection[Pair]) -> list[Route]:
    """The routes that may be best for these pairs of qubits."""
    found = []
    if len(pairs) <= _MOST_SPARSE * n_sites:
        found.append(_by_nearest_swaps(n_sites, pairs))
    if not found or len(found[0].moves) > max(len(pairs), n_sites**2 / 4):
        found.append(_by_network(n_sites, pairs))
    return found


class _Line:
    """Where each site is, whom it has yet to meet, and the moves so far."""

    def __init__(self, n_sites: int, pairs: Collection[Pair]) -> None:
        self.sites, self.places = list(range(n_sites)), list(range(n_sites))
        self.unmet: list[set[int]] = [set() for _ in range(n_sites)]
        self.moves: list[Move] = []
        for j, k in pairs:
            self.unmet[j].add(k)
            self.unmet[k].add(j)

    def meet(self, qubit: int) -> None:
        j, k = self.sites[qubit : qubit + 2]
        if k in self.unmet[j]:
            self.unmet[j].remove(k)
            self.unmet[k].remove(j)
            self.moves.append(Move(qubit, (j, k)))

    def meet_all_neighbours(self) -> None:
        for first in (1, 0):  # odd bonds and then even ones, as in a chain
            for qubit in range(first, len(self.sites) - 1, 2):
                self.meet(qubit)

    def swap(self, qubit: int) -> None:
        j, k = self.sites[qubit : qubit + 2]
        self.sites[qubit : qubit + 2] = k, j
        self.places[j], self.places[k] = qubit + 1, qubit
        self.moves.append(Move(qubit, None))

    def gain(self, qubit: int) -> int:
        """By how much a swap would shorten the distances that are left."""
        rises, falls = self.sites[qubit : qubit + 2]
        up = sum(1 if self.places[other] > qubit else -1 for other in self.unmet[rises] - {falls})
        down = sum(1 if self.places[other] < qubit else -1 for other in self.unmet[falls] - {rises})
        return up + down

    def route(self) -> Route:
        """The route of the moves so far, without the swaps that no meeting comes after."""
        moves, is_needed = [], [False] * len(self.sites)
        for move in reversed(self.moves):
            if move.sites or any(is_needed[move.qubit : move.qubit + 2]):
                moves.append(move)
                is_needed[move.qubit : move.qubit + 2] = True, True
        return Route(moves[::-1], _way_back(len(self.sites), moves[::-1]))


def _by_nearest_swaps(n_sites: int, pairs: Collection[Pair]) -> Route:
    """Layer by layer, the swaps that bring the most pairs closer."""
    line = _Line(n_sites, pairs)
    line.meet_all_neighbours()
    while any(line.unmet):
        busy: set[int] = set()
        for qubit in sorted(range(n_sites - 1), key=lambda qubit: -line.gain(qubit)):
            if busy.isdisjoint((qubit, qubit + 1)) and line.gain(qubit) > 0:
                line.swap(qubit)
                busy |= {qubit, qubit + 1}
        if not busy:  # every swap hurts as much as it helps, so finish the closest pair
            ends = [(line.places[j], line.places[k]) for j in range(n_sites) for k in line.unmet[j]]
            _, lower, upper = min((b - a, a, b) for a, b in ends if a < b)
            for qubit in range(lower, upper - 1):
                line.swap(qubit)
        line.meet_all_neighbours()
    return line.route()


def _by_network(n_sites: int, pairs: Collection[Pair]) -> Route:
    """The swap network, in which every two sites meet within N layers."""
    line = _Line(n_sites, pairs)
    for layer in range(n_sites):
        for qubit in range(layer % 2, n_sites - 1, 2):
            line.meet(qubit)
            line.swap(qubit)
    return line.route()


def _way_back(n_sites: int, moves: Sequence[Move]) -> list[Move]:
    """The swaps of an odd–even sort, which put every site back after these moves."""
    line = _Line(n_sites, ())
    for move in moves:
        if move.sites is None:
            line.swap(move.qubit)
    n_before = len(line.moves)
    for layer in count():
        if line.sites == sorted(line.sites):
            break
        for qubit in range(layer % 2, n_sites - 1, 2):
            if line.sites[qubit] > line.sites[qubit + 1]:
                line.swap(qubit)
    return line.moves[n_before:]

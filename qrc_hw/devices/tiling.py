"""Disjoint low-error tiles of qubits, each of which runs a window of its own."""

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import lru_cache
from heapq import nsmallest

import numpy as np
import rustworkx
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csc_array

from qrc_hw.circuits.graphs import Shape
from qrc_hw.devices.device import Device
from qrc_hw.devices.embedding import MOST_CANDIDATES, Tile, embeddings
from qrc_hw.devices.noise import hop_error
from qrc_hw.errors import InputError, check_integer
from qrc_hw.settings.types import Count, Listed, Natural

TileChoice = Count | Listed[Listed[Natural]] | None

_WORST_TO_BEST = 3.0  # a tile may have this many times the errors of the best chain
_MOST_PACKED_SITES = 20  # the best chains of more overlap too much to be packed
_MOST_ROUNDS = 60  # of the search for the longest chain


def choose_tiles(device: Device, shape: Shape, most: int | None = None) -> tuple[Tile, ...]:
    """As many good tiles of this shape as fit, or at most so many, best first.

    Raises:
        InputError: if the shape is a line, and the device holds none that long.
    """
    return _pack(device, shape, check_integer("tiles", most or len(device.qubits), 1))


def expected_errors(device: Device, tile: Tile) -> float:
    """Errors per shot of a half-filled compressed circuit, readout included."""
    hops = sum(
        _uses(bond, len(tile)) * hop_error(device, *tile[bond : bond + 2])
        for bond in range(len(tile) - 1)
    )
    return hops + sum(device.qubits[qubit].read_error for qubit in tile)


def _uses(bond: int, n_sites: int) -> int:
    return min(bond + 1, n_sites - 1 - bond)


@lru_cache(maxsize=128)
def _pack(device: Device, shape: Shape, most: int) -> tuple[Tile, ...]:
    n_sites = shape.n_qubits
    found = _candidates(device, shape) or _stretches(device, n_sites)
    limit = _WORST_TO_BEST * found[0][0] + 0.01
    costs, chains = zip(*(chain for chain in found if chain[0] <= limit), strict=True)
    if most == 1 or n_sites > _MOST_PACKED_SITES:
        return _one_by_one(device, shape, chains[0], limit, most)
    # Another tile is worth more than any likely saving of error.
    packed = _disjoint(chains, tuple(0.2 * cost / limit for cost in costs), most)
    return packed or _one_by_one(device, shape, chains[0], limit, most)


@lru_cache(maxsize=32)  # it can take seconds, and serves every device with these errors
def _disjoint(tiles: tuple[Tile, ...], costs: tuple[float, ...], most: int) -> tuple[Tile, ...]:
    """The most tiles that share no qubit, each worth 1 less its cost; none if the search fails."""
    columns = np.repeat(np.arange(len(tiles)), len(tiles[0]))
    uses = csc_array((np.ones(len(columns)), (np.ravel(tiles), columns)))
    # A limit on nodes, unlike one on time, gives the same tiles on every run.
    chosen = milp(
        np.array(costs) - 1,
        integrality=np.ones(len(tiles)),
        bounds=(0, 1),
        constraints=[LinearConstraint(uses, ub=1), LinearConstraint(np.ones(len(tiles)), ub=most)],
        options={"mip_rel_gap": 0.05, "node_limit": 50},
    ).x
    return () if chosen is None else tuple(tiles[index] for index in np.flatnonzero(chosen > 0.5))


def _one_by_one(
    device: Device, shape: Shape, best: Tile, limit: float, most: int
) -> tuple[Tile, ...]:
    """The best tile, and then always the best one on the qubits left, within the limit."""
    tiles = [best]
    while len(tiles) < min(most, len(device.qubits) // len(best)):
        found = _candidates(device, shape, frozenset(qubit for tile in tiles for qubit in tile))
        if not found or found[0][0] > limit:
            break
        tiles.append(found[0][1])
    return tuple(tiles)


def _candidates(
    device: Device, shape: Shape, taken: frozenset[int] = frozenset()
) -> list[tuple[float, Tile]]:
    """Good tiles with their expected errors, best first. Lines are too many to list them all."""
    if shape.lies_on_a_line:
        return _chains(device, shape.n_qubits, taken)
    return embeddings(device, shape, taken)


def _chains(device: Device, n_sites: int, taken: Container[int]) -> list[tuple[float, Tile]]:
    """Good chains with their expected errors, best first, by a beam search from every qubit."""
    steps: dict[int, list[tuple[int, float, float]]] = defaultdict(list)
    for a, b in sorted(device.links):
        if a not in taken and b not in taken:
            steps[a].append((b, hop_error(device, a, b), device.qubits[b].read_error))
    width = max(8, 2 * MOST_CANDIDATES // max(1, len(steps)))

    # Keeping the best few for each last qubit spreads the beam over the whole device.
    beam: list[tuple[float, Tile, int]] = [
        (device.qubits[q].read_error, (q,), 1 << q) for q in steps
    ]
    for bond in range(n_sites - 1):
        longer = defaultdict(list)
        for cost, chain, used in beam:
            for qubit, hop, read in steps[chain[-1]]:
                if not used >> qubit & 1:
                    total = cost + _uses(bond, n_sites) * hop + read
                    longer[qubit].append((total, (*chain, qubit), used | 1 << qubit))
        beam = [entry for entries in longer.values() for entry in nsmallest(width, entries)]
    distinct = {min(chain, chain[::-1]): round(cost, 12) for cost, chain, _ in beam}
    return sorted((cost, chain) for chain, cost in distinct.items())[:MOST_CANDIDATES]


def _stretches(device: Device, n_sites: int) -> list[tuple[float, Tile]]:
    """The chains along the longest one, best first, for where `_chains` finds only dead ends."""
    longest = longest_chain(device, n_sites)
    if len(longest) < n_sites:
        raise InputError(
            f"{device.name} cannot hold a chain of {n_sites} sites: it has "
            f"{sum(q.usable for q in device.qubits)} usable qubits, and the longest chain found "
            f"among them has {len(longest)}"
        )
    chains = (longest[start : start + n_sites] for start in range(len(longest) - n_sites + 1))
    return sorted((expected_errors(device, chain), chain) for chain in chains)


def checked_tiles(n_sites: int, listed: Sequence[Sequence[int]]) -> tuple[Tile, ...]:
    """The tiles that a user lists. Raises InputError for wrong sizes, or a qubit used twice."""
    if not listed or any(np.shape(tile) != (n_sites,) for tile in listed):
        raise InputError(f"tiles must be a number, or lists of {n_sites} qubits; got {listed!r}")
    tiles = tuple(tuple(int(qubit) for qubit in tile) for tile in listed)
    if len({qubit for tile in tiles for qubit in tile}) != n_sites * len(tiles):
        raise InputError(f"tiles must not use a qubit twice, got {listed!r}")
    return tiles


@lru_cache(maxsize=16)
def longest_chain(device: Device, enough: int) -> tuple[int, ...]:
    """The longest chain found; the search stops at one of `enough` qubits.

    An integer program picks qubits and couplers that form one path and, perhaps, some loops. Each
    round forbids the loops of the last.
    """
    edges = [pair for pair in sorted(device.links) if pair[0] < pair[1]]
    n_edges, n_qubits = len(edges), len(device.qubits)
    touches = np.zeros((n_qubits, n_edges))
    for index, pair in enumerate(edges):
        touches[pair, index] = 1
    constraints = [
        LinearConstraint(np.hstack([touches, -2 * np.eye(n_qubits)]), ub=0),
        LinearConstraint(np.r_[-np.ones(n_edges), np.ones(n_qubits)], 1, 1),
    ]
    costs = np.r_[[hop_error(device, *pair) - 1 for pair in edges], np.zeros(n_qubits)]
    best: tuple[int, ...] = ()
    for _ in range(_MOST_ROUNDS if edges else 0):
        options = {"mip_rel_gap": 0.005, "node_limit": 200}
        x = milp(costs, integrality=1, bounds=(0, 1), constraints=constraints, options=options).x
        if x is None:
            break
        graph: rustworkx.PyGraph = rustworkx.PyGraph()
        graph.extend_from_edge_list([edges[index] for index in np.flatnonzero(x[:n_edges] > 0.5)])
        ends = [qubit for qubit in graph.node_indices() if graph.degree(qubit) == 1]
        if ends:
            best = max(best, tuple(rustworkx.all_simple_paths(graph, *ends)[0]), key=len)
        loops = rustworkx.cycle_basis(graph)
        if len(best) >= enough or not loops:
            break
        for loop in loops:
            inside = touches[loop].sum(axis=0) == 2
            but_one = np.isin(np.arange(n_qubits), loop[1:])
            constraints.append(LinearConstraint(np.r_[inside, -1.0 * but_one], ub=0))
    return best

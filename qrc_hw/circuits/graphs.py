"""Which qubits are joined: by a program's gates, or by a tile's couplers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from typing import NamedTuple, Self

import rustworkx

Pair = tuple[int, int]


class Shape(NamedTuple):
    """A graph on the qubits 0 … n_qubits − 1. Its `pairs` are sorted, each with the lower first."""

    n_qubits: int
    pairs: tuple[Pair, ...]

    @classmethod
    def of(cls, n_qubits: int, pairs: Iterable[Sequence[int]]) -> Self:
        """The shape with these pairs, in any order and with any repeats."""
        return cls(n_qubits, tuple(sorted({(min(pair), max(pair)) for pair in pairs})))

    @classmethod
    def line(cls, n_qubits: int) -> Self:
        """The shape that joins each qubit to the next."""
        return cls(n_qubits, tuple(pairwise(range(n_qubits))))

    @property
    def lies_on_a_line(self) -> bool:
        """Whether it joins only qubits that follow each other."""
        return all(upper == lower + 1 for lower, upper in self.pairs)

    def holds(self, other: "Shape") -> bool:
        """Whether it has every pair of the other."""
        return set(other.pairs) <= set(self.pairs)

    def graph(self) -> rustworkx.PyGraph:
        """The shape for rustworkx, with a node for every qubit."""
        graph: rustworkx.PyGraph = rustworkx.PyGraph()
        graph.add_nodes_from(range(self.n_qubits))
        graph.add_edges_from_no_data(self.pairs)
        return graph


def outwards(graph: rustworkx.PyGraph, start: int) -> list[int]:
    """The nodes that can be reached from this one, the nearest first."""
    return [node for layer in rustworkx.bfs_layers(graph, [start]) for node in sorted(layer)]


def in_layers(pairs: Iterable[Pair]) -> list[list[Pair]]:
    """An edge colouring: the pairs in layers, none of which has a qubit twice.

    Without odd loops, as on a device, there are only as many layers as one qubit has pairs. A
    product formula follows this order, so it must not vary, as a library's colouring may.
    """
    partners: dict[int, dict[int, int]] = defaultdict(dict)  # of each qubit, by the layer

    def first_free(*qubits: int) -> int:
        return next(layer for layer in count() if all(layer not in partners[q] for q in qubits))

    def join(a: int, b: int, layer: int) -> None:
        partners[a][layer], partners[b][layer] = b, a

    for a, b in sorted(pairs):
        # Exchanging two layers along a path from b frees there the layer that is free at a.
        layer, other = first_free(a), first_free(b)
        path, layers = [b], [layer, other]
        while layers[-2] in partners[path[-1]]:
            path.append(partners[path[-1]][layers[-2]])
            layers.append(layers[-2])
        if a in path:  # an odd loop
            join(a, b, first_free(a, b))
            continue
        for (here, there), old in zip(pairwise(path), layers, strict=False):
            del partners[here][old], partners[there][old]
        for (here, there), new in zip(pairwise(path), layers[1:], strict=False):
            join(here, there, new)
        join(a, b, layer)
    used = sorted({layer for own in partners.values() for layer in own})
    return [
        sorted((a, own[layer]) for a, own in partners.items() if own.get(layer, a) > a)
        for layer in used
    ]

"""Graphs that are no line, on a device: where they fit, or else what comes nearest."""

from functools import lru_cache
from heapq import nsmallest
from itertools import islice

import numpy as np
import rustworkx

from qrc_hw.circuits.graphs import Shape, outwards
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import hop_error

Tile = tuple[int, ...]  # the device's qubit for each of a reservoir's

MOST_CANDIDATES = 3000
_MOST_EMBEDDINGS, _MOST_CALLS = 50_000, 10**7  # limits that, unlike one on time, repeat exactly
_BEAM_WIDTH = 200


@lru_cache(maxsize=16)
def embeddings(
    device: Device, shape: Shape, taken: frozenset[int] = frozenset()
) -> list[tuple[float, Tile]]:
    """Tiles that have every pair of the shape, each with its expected errors, best first."""
    graph = device.graph()
    graph.remove_nodes_from(taken)
    for in_site_order in (False, True):  # where one order gets lost, the other seldom does
        search = rustworkx.vf2_mapping(
            graph,
            shape.graph(),
            id_order=in_site_order,
            subgraph=True,
            induced=False,
            call_limit=_MOST_CALLS,
        )
        found = [sorted(each, key=each.__getitem__) for each in islice(search, _MOST_EMBEDDINGS)]
        if found:
            break
    else:
        return []
    tiles, (first, second) = np.array(found), np.transpose(shape.pairs)
    hops = np.zeros((len(device.qubits),) * 2)
    for pair in device.links:
        hops[pair] = hop_error(device, *pair)
    reads = np.array([qubit.read_error for qubit in device.qubits])
    errors = hops[tiles[:, first], tiles[:, second]].sum(axis=1) + reads[tiles].sum(axis=1)
    return nsmallest(
        MOST_CANDIDATES, zip(errors.round(12).tolist(), map(tuple, found), strict=True)
    )


def nearest_shape(device: Device, wanted: Shape) -> Shape:
    """The shape of a connected tile on which the wanted pairs lie close together.

    A beam search places one site after another, each next to a qubit that is in use.

    Raises:
        InputError: if the device has too few qubits that hang together.
    """
    graph, sites = device.graph(), wanted.graph()
    apart = rustworkx.distance_matrix(device.shape_of(range(len(device.qubits))).graph())
    firsts = sorted(map(min, rustworkx.connected_components(sites)))
    order = [site for first in firsts for site in outwards(sites, first)]
    beam: list[tuple[float, Tile]] = [(0.0, (qubit,)) for qubit in device.largest_part(len(order))]
    for count, site in enumerate(order[1:], 1):
        partners = [place for place in range(count) if sites.has_edge(site, order[place])]
        longer = []
        for distance, placed in beam:
            free = list({near for q in placed for near in graph.neighbors(q)} - set(placed))
            added = apart[[placed[place] for place in partners]][:, free].sum(axis=0)
            longer += [(distance + own, (*placed, q)) for own, q in zip(added, free, strict=True)]
        beam = nsmallest(_BEAM_WIDTH, longer)
    _, placed = beam[0]
    return device.shape_of([placed[order.index(site)] for site in range(wanted.n_qubits)])

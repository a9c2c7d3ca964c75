"""A chain through most of a device, where a greedy search walks into dead ends."""

import numpy as np
import rustworkx
from scipy.optimize import LinearConstraint, milp

from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import hop_error

_MOST_ROUNDS = 60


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

"""Any program on a tile of any shape, with swaps where a gate joins qubits that are not coupled.

Qiskit's router finds the swaps. A step is repeated and read many times, so further swaps then put
every site back where it was.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

import rustworkx
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier
from qiskit.circuit import Gate as QiskitGate
from qiskit.transpiler import CouplingMap
from qiskit.transpiler.passes import SabreSwap

from qrc_hw.circuits.graphs import Pair, Shape
from qrc_hw.circuits.merging import SWAP, merged
from qrc_hw.circuits.operations import Gate, Operation, StandardGate, Unitary, relocated
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.to_qiskit import stretches

_HEURISTICS, _N_SEEDS = ("basic", "lookahead", "decay"), 2


def shape_of(program: Program) -> Shape:
    """The pairs of qubits that a program's gates join."""
    return Shape.of(program.n_qubits, (op.qubits for op in program.operations if _joins(op)))


@lru_cache(maxsize=256)
def fits(program: Program, shape: Shape) -> bool:
    """Whether the program runs on this shape without any swap."""
    return shape.holds(shape_of(program))


@lru_cache(maxsize=256)
def routed(program: Program, shape: Shape) -> Program:
    """The program with gates only on the pairs of this shape, which must hang together."""

    def with_swaps(part: Program) -> tuple[Operation, ...]:
        operations: list[Operation] = []
        for each in stretches(part):
            if not isinstance(each, Program):
                operations.append(each)
            elif fits(each, shape):
                operations += each.block
            else:
                tries = product(_HEURISTICS, range(_N_SEEDS))
                operations += min((_by_sabre(each, shape, *own) for own in tries), key=expense)
        return tuple(operations)

    return program if fits(program, shape) else program.with_parts(with_swaps)


def expense(operations: Iterable[Operation]) -> int:
    """Their CZ gates times their layers of those, since qubits err in both."""
    gates = (each for each in operations if isinstance(each, Gate))
    return gates_times_layers((gate.qubits, gate.two_qubit_gates) for gate in gates)


def gates_times_layers(gates: Iterable[tuple[tuple[int, ...], int]]) -> int:
    """The `expense` of gates that are each given as their qubits and their number of CZ."""
    ends, total = defaultdict[int, int](int), 0
    for qubits, size in gates:
        ends.update(dict.fromkeys(qubits, max(ends[qubit] for qubit in qubits) + size))
        total += size
    return total * max(ends.values(), default=0)


def _joins(operation: Operation) -> bool:
    return isinstance(operation, Gate) and len(operation.qubits) == 2


def _by_sabre(stretch: Program, shape: Shape, heuristic: str, seed: int) -> list[Operation]:
    """The operations of a stretch without reads and resets, there and back again."""
    stand_ins = QuantumCircuit(shape.n_qubits)
    for index, each in enumerate(stretch.block):
        size, label = len(each.qubits), str(index)
        stand_in = QiskitGate("own", size, [], label) if _joins(each) else Barrier(size, label)
        stand_ins.append(stand_in, each.qubits)
    couplers = CouplingMap([*shape.pairs, *(pair[::-1] for pair in shape.pairs)])
    found = SabreSwap(couplers, heuristic, seed, trials=1)(stand_ins)

    # A product formula's swap can merge with its neighbour. A user's gates stay as they are.
    merges = any(isinstance(each, Unitary) and _joins(each) for each in stretch.block)
    sites, operations = list(range(shape.n_qubits)), list[Operation]()

    def swap(a: int, b: int) -> None:
        pair: Pair = min(a, b), max(a, b)
        operations.append(Unitary.on(pair, SWAP) if merges else StandardGate(pair, "swap"))
        sites[a], sites[b] = sites[b], sites[a]

    for instruction in found.data:
        if instruction.name == "swap":
            swap(*(found.find_bit(qubit).index for qubit in instruction.qubits))
        else:
            operations.append(relocated(stretch.block[int(instruction.label)], sites.index))
    for pair in rustworkx.graph_token_swapper(shape.graph(), dict(enumerate(sites)), seed=seed):
        swap(*pair)
    return _by_depth(merged(operations, shape.n_qubits) if merges else operations)


def _by_depth(operations: list[Operation]) -> list[Operation]:
    """The same operations, with those that can run side by side listed together."""
    reached, depths = defaultdict[int, int](int), []
    for each in operations:
        depth = max(reached[qubit] for qubit in each.qubits)
        depths.append(depth + 1 if _joins(each) else depth)
        reached.update(dict.fromkeys(each.qubits, depths[-1]))
    return [operations[index] for index in sorted(range(len(depths)), key=depths.__getitem__)]

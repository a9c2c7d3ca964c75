"""Light cones: an order of a circuit's gates that is done with each qubit as early as it can be.

A qubit needs a place in a state only from its first gate to its last. So a shallow circuit takes
about as many places as it has layers, however many qubits it has.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.graphs import Pair
from qrc_hw.circuits.program import Program
from qrc_hw.memory import require_memory
from qrc_hw.solvers.gates.passes import Passes, pass_matrices

_MOST_BLOCKS = 64  # after which no cone is still narrow


class Unrolled(NamedTuple):
    """Every pass of one circuit, in an order in which they can be applied.

    Attributes:
        which, block: the index of each in its `Passes`, and the block whose slots it takes.
    """

    passes: Passes
    which: np.ndarray
    block: np.ndarray

    @classmethod
    def of(cls, passes: Passes, n_blocks: int) -> "Unrolled":
        """The passes of a circuit of so many blocks, in their own order."""
        parts, spans = passes.parts, [(0, *passes.parts.opening)]
        for block in range(n_blocks):
            first = parts.prelude[0] if block % parts.period == 0 else parts.block[0]
            spans.append((block, first, parts.block[1]))
        spans.append((n_blocks - 1, *parts.closing))
        blocks, firsts, ends = np.transpose(spans)
        which = np.concatenate([np.arange(*span) for span in zip(firsts, ends, strict=True)])
        return cls(passes, which, blocks.repeat(ends - firsts))

    @property
    def pairs(self) -> np.ndarray:
        """The qubits of each pass, (n_passes, 2)."""
        return self.passes.qubits[self.which]

    def reordered(self, order: np.ndarray | slice) -> "Unrolled":
        """The circuit of the passes at these positions."""
        return Unrolled(self.passes, self.which[order], self.block[order])

    def swept(self) -> "Unrolled":
        """This circuit, ordered as one qubit's cone after another."""
        pairs = self.pairs.tolist()
        of_passes, of_qubits = _cones(pairs, self.passes.n_qubits)
        turns = np.argsort(_finishing(of_qubits)[0]).tolist()
        keys = []
        for (a, b), cone in zip(reversed(pairs), reversed(of_passes), strict=True):
            turns[a] = turns[b] = min(turns[a], turns[b])  # of the first qubit that waits for it
            keys.append((turns[a], cone.bit_length()))  # within a cone, qubits join one by one
        return self.reordered(np.array(sorted(range(len(pairs)), key=keys[::-1].__getitem__), int))

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each pass is the first on each of its two qubits, and whether it is the last."""
        qubits = self.pairs.ravel()
        is_first, is_last = np.zeros((2, len(qubits)), bool)
        is_first[np.unique(qubits, return_index=True)[1]] = True
        is_last[::-1][np.unique(qubits[::-1], return_index=True)[1]] = True
        return is_first.reshape(-1, 2), is_last.reshape(-1, 2)

    def matrices(self, slots: np.ndarray) -> np.ndarray:
        """The matrix of each pass, for one circuit's slots."""
        return pass_matrices(self.passes, self.which, slots[self.block])


def require_unrolled_memory(program: Program, n_blocks: int, bytes_per_pass: int) -> None:
    """Raise InputError if the passes of a circuit of so many blocks would not fit."""
    n_gates = program.total(lambda part: len(part.entangling_gates), n_blocks)
    advice = "Use a larger dt, or windows."
    require_memory("one circuit", lambda n: n * bytes_per_pass, n_gates, "gates", advice)


@lru_cache(maxsize=256)
def cone_width(program: Program, n_blocks: int) -> int:
    """How many qubits a circuit of so many blocks holds at once, if it is `swept`."""
    opening, prelude, block, closing = (
        [(each.qubits[0], each.qubits[1]) for each in part.entangling_gates]
        for part in program.parts
    )
    pairs = opening + prelude + block * min(n_blocks, _MOST_BLOCKS) + closing
    return _finishing(_cones(pairs, program.n_qubits)[1])[1]


def _cones(pairs: Sequence[Pair], n_qubits: int) -> tuple[list[int], list[int]]:
    """As bit masks, the qubits that can affect each gate, and each qubit at the end."""
    of_gates, of_qubits = [], [1 << qubit for qubit in range(n_qubits)]
    for a, b in pairs:
        of_qubits[a] = of_qubits[b] = of_qubits[a] | of_qubits[b]
        of_gates.append(of_qubits[a])
    return of_gates, of_qubits


def _finishing(cones: list[int]) -> tuple[list[int], int]:
    """The qubits, always next the one whose cone adds the fewest, and the most held at once."""
    order, waiting, begun, width = list[int](), set(range(len(cones))), 0, 0
    while waiting:
        _, qubit = min(((cones[q] & ~begun).bit_count(), q) for q in waiting)
        begun |= cones[qubit]
        width = max(width, begun.bit_count() - len(order))
        order.append(qubit)
        waiting.remove(qubit)
    return order, width

"""Gates on a line, gathered into runs that stay within one pair of neighbours."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

Step = TypeVar("Step")


def in_pairs(
    steps: Iterable[tuple[Sequence[int], Step]], n_qubits: int
) -> list[tuple[int, list[Step]]]:
    """From each step's qubits and the step, to each run's lower qubit and its steps.

    The runs, one after the other, do what the steps do in their own order.
    """
    runs: list[tuple[int, list[Step]]] = []
    # What each qubit's next step would join: its last run, or those that wait for its first.
    latest: list[list[Step]] = [[] for _ in range(n_qubits)]
    has_run = [False] * n_qubits
    for qubits, step in steps:
        lower = min(qubits)
        if len(qubits) == 2 and latest[lower] is not latest[lower + 1]:
            run = [each for q in (lower, lower + 1) if not has_run[q] for each in latest[q]]
            latest[lower] = latest[lower + 1] = run
            has_run[lower] = has_run[lower + 1] = True
            runs.append((lower, run))
        latest[lower].append(step)
    alone = [qubit for qubit in range(n_qubits) if latest[qubit] and not has_run[qubit]]
    return runs + [(min(qubit, n_qubits - 2), latest[qubit]) for qubit in alone]

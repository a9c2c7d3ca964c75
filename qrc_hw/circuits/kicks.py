"""Dephasing as a device can carry it: random phases, whose average is the channel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np

from qrc_hw.circuits.operations import Kind, Operation, Relaxation, Rotation
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.memory import require_memory


def dephasing_kicks(
    variances: np.ndarray, n_realisations: int, seed: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Random phases, (n_realisations, *variances.shape). A variance is a rate times a duration."""
    per_step = 64 * n_realisations * variances.shape[1]
    advice = "Use weaker dephasing or a shorter input."
    require_memory("one reading's phases", lambda n: n * per_step, len(variances), "steps", advice)
    draws = np.random.default_rng(seed).standard_normal((n_realisations, *variances.shape))
    return draws * np.sqrt(variances)


@lru_cache(maxsize=64)
def kicked_program(program: Program) -> Program:
    """The program with a phase, in a further slot, in place of each of its dephasing channels."""
    slots = count(program.n_slots)

    def kicked(part: Program) -> tuple[Operation, ...]:
        return tuple(
            Rotation.at(Kind.PHASE, each.qubit, gain=1.0, slot=next(slots))
            if isinstance(each, Relaxation)
            else each
            for each in part.block
        )

    return replace(program.with_parts(kicked), n_slots=next(slots))


def kicked_circuits(
    circuits: Circuits, n_realisations: int, seeds: np.ndarray, reading: int
) -> Circuits:
    """So many realisations of each circuit, one after the other, in the `kicked_program`.

    Args:
        seeds: a row for each circuit.
        reading: the one that the circuits end with. Each has phases of its own, so that errors are
            independent between readings.
    """
    channels = [each for each in circuits.program.operations if isinstance(each, Relaxation)]
    in_a_block = [2 * each.duration / each.t2 for each in channels]
    variances = np.broadcast_to(in_a_block, (circuits.slots.shape[1], len(channels)))
    kicks = [dephasing_kicks(variances, n_realisations, [*seed, reading]) for seed in seeds]
    slots = np.dstack([np.repeat(circuits.slots, n_realisations, axis=0), np.concatenate(kicks)])
    return Circuits(kicked_program(circuits.program), slots, circuits.stops)

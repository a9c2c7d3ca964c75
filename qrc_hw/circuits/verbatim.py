"""The compiler for a user's own circuit, which keeps its gates and their order."""

from functools import lru_cache

import numpy as np

from qrc_hw.circuits.chain_steps import dissipation_layer
from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.step_parts import operations_of, preparing, with_ancillas
from qrc_hw.errors import InputError
from qrc_hw.model.feed import Feed
from qrc_hw.model.own_circuit.angles import Formula, as_line, channels_of, evaluated
from qrc_hw.model.own_circuit.circuit import OwnCircuit
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait


class Verbatim(Compiler):
    """The gates of `Reservoir.from_circuit`, as they were written. It is their only compiler."""

    kind = "verbatim"
    one_pass = True
    continues = True
    refuses = frozenset({Trait.MIXED_STATE, Trait.WIDE_JUMPS})
    absorbs = frozenset()

    def carries(self, reservoir: Reservoir) -> bool:
        return bool(reservoir.circuit) and super().carries(reservoir)

    def check(self, reservoir: Reservoir) -> None:
        if not reservoir.circuit:
            raise InputError("verbatim circuits are those of Reservoir.from_circuit alone")
        super().check(reservoir)

    def program(self, reservoir: Reservoir, n_channels: int = 1, track: int = 0) -> Program:
        self.check(reservoir)
        return _program(reservoir)

    def slots(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> np.ndarray:
        assert reservoir.circuit is not None
        reservoir.inputs(feed.n_channels)  # which refuses another number of channels
        values = feed.signals[:, : feed.read_at[-1] + 1]
        if reservoir.is_bounded:
            values = values.clip(-1, 1)
        formulas = _in_slots(reservoir.circuit)
        slots = np.stack([evaluated(formula, values) for formula in formulas], axis=-1)
        if not np.isfinite(slots).all():
            signal, step, slot = np.argwhere(~np.isfinite(slots))[0]
            given = values[signal, step, channels_of(formulas[slot])]
            raise InputError(
                f"the circuit's angle {formulas[slot]} has no value for the input "
                f"{', '.join(f'{value:.4g}' for value in given)}. Tasks feed all of [−1, 1], so "
                "write it for that range, with (1 + s)/2 in place of a number from 0 to 1"
            )
        return slots

    def stops(self, reservoir: Reservoir, feed: Feed) -> np.ndarray:
        return feed.read_at + 1

    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        return int(reading) + 1


@lru_cache(maxsize=32)
def _in_slots(circuit: OwnCircuit) -> list[Formula]:
    """What each slot holds. All angles that are linear in one input share its slot."""
    return list(dict.fromkeys(as_line(formula)[2] for formula in circuit.formulas))


@lru_cache(maxsize=32)
def _program(reservoir: Reservoir) -> Program:
    assert reservoir.circuit is not None
    formulas = _in_slots(reservoir.circuit)
    block = operations_of(reservoir.circuit, formulas)
    block += dissipation_layer(reservoir, reservoir.hold)
    program = Program(
        reservoir.n_sites, reservoir.occupied, tuple(block), len(formulas), preparing(reservoir)
    )
    return with_ancillas(program, reservoir)

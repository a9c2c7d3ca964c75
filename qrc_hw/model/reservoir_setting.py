"""A reservoir as a flat table of settings, in which a rule stands for the Hamiltonian."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, PlainSerializer

from qrc_hw.errors import InputError
from qrc_hw.model.couplings import Hopping, PauliModel, checked_hermitian
from qrc_hw.model.families import Family, Rule
from qrc_hw.model.initial_states import named_states
from qrc_hw.model.reservoir import CLOSED, Reservoir
from qrc_hw.model.resets import ENDS, end_sites
from qrc_hw.settings.base import Changes, SettingsTable, keys_of, to_table, validated
from qrc_hw.settings.types import Finite, Listed

_MOST_MATRIX_SITES = 32  # a larger model is written as a list of its bonds, without the zeros
# The reservoir's own keys, which stand beside the rule's in one table.
_OWN_KEYS = [key for key in keys_of(Reservoir) if key not in ("potential", "couplings")]


class ListedEnergies(Rule):
    """Energies that follow no formula, with `Hopping`'s bonds or else on the uniform chain."""

    potential: Listed[Finite]
    bonds: Listed[Listed[Finite]] | None = None

    kind = "listed"

    def energies(self) -> Sequence[float]:
        return self.potential

    def couplings(self) -> Hopping | None:
        return None if self.bonds is None else Hopping(self.bonds)


class HoppingMatrix(Rule):
    """A hopping matrix. TOML has no complex numbers, so those are text, as in "0.5-1j"."""

    matrix: Listed[Listed[Finite | str]]

    kind = "hopping"

    def energies(self) -> Sequence[float]:
        return self._array.diagonal().real.tolist()

    def couplings(self) -> Hopping:
        return Hopping.of(self._array)

    @cached_property
    def _array(self) -> np.ndarray:
        return checked_hermitian([[_number(entry) for entry in row] for row in self.matrix])


class PauliSum(Rule):
    """Pauli terms, as `Reservoir.from_paulis` takes them."""

    h0: Listed[Listed[str | Finite]]
    drives: Listed[Listed[Listed[str | Finite]]] = ()

    kind = "paulis"

    def energies(self) -> Sequence[float]:
        return (0.0,) * self.couplings().n_qubits

    def couplings(self) -> PauliModel:
        return PauliModel(self.h0, self.drives)


def _flat_table(reservoir: Reservoir) -> SettingsTable:
    table = to_table(reservoir)
    own = {key: table[key] for key in _OWN_KEYS} | _by_their_names(reservoir)
    return to_table(_rule_of(reservoir)) | own | {"dissipation": to_table(reservoir.rates)}


def _from_flat_table(table: Any) -> Any:
    """The reservoir that a flat table makes of the one that it changes."""
    if not isinstance(table, Changes):
        return table
    before = _rule_of(table.base)
    rule = validated(Rule, Changes({k: v for k, v in table.items() if k not in _OWN_KEYS}, before))
    changes = _by_their_names(table.base) | {
        "potential": rule.energies(),
        "couplings": rule.couplings(),
    }
    if isinstance(rule, PauliSum) and not isinstance(before, PauliSum):
        changes["input_sites"] = None  # the drives say where the input acts
    changes |= {key: table[key] for key in _OWN_KEYS if key in table}
    # A closed reservoir counts as having zero rates, so that those can be raised one by one.
    base = replace(table.base, dissipation=table.base.rates)
    reservoir = validated(Reservoir, Changes(changes, base))
    return replace(
        reservoir,
        dissipation=None if reservoir.dissipation == CLOSED else reservoir.dissipation,
        family=rule if isinstance(rule, Family) else None,
    )


def _by_their_names(reservoir: Reservoir) -> SettingsTable:
    """The initial state and the reset sites by their names, which fit any number of sites."""
    names = {bits: name for name, bits in reversed(named_states(reservoir.n_sites).items())}
    at_the_ends = reservoir.reset_sites == end_sites(reservoir.n_sites)
    return {
        "initial_state": names.get(reservoir.initial_state, reservoir.initial_state),
        "reset_sites": ENDS if at_the_ends else reservoir.reset_sites,
    }


def _rule_of(reservoir: Reservoir) -> Rule:
    couplings = reservoir.couplings
    if reservoir.family:
        return reservoir.family
    if isinstance(couplings, PauliModel):
        return PauliSum(couplings.h0, couplings.drives)
    if couplings is None:
        return ListedEnergies(reservoir.potential)
    if reservoir.n_sites > _MOST_MATRIX_SITES:
        return ListedEnergies(reservoir.potential, couplings.bonds)
    rows = reservoir.one_body().tolist()
    return HoppingMatrix([[str(h).strip("()") if h.imag else h.real for h in row] for row in rows])


def _number(entry: float | str) -> complex:
    try:
        return complex("".join(str(entry).split()).lower().replace("i", "j"))
    except ValueError:
        raise InputError(
            f'the hopping matrix holds {entry!r}, which is not a number such as -1 or "0.5-1j"'
        ) from None


ReservoirSetting = Annotated[
    Reservoir, BeforeValidator(_from_flat_table), PlainSerializer(_flat_table)
]

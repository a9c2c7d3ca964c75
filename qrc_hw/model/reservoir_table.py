"""A reservoir as a flat table of settings, with a rule for its Hamiltonian or circuit."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from qrc_hw.model.hamiltonians import (
    Family,
    HoppingMatrix,
    ListedCircuit,
    ListedEnergies,
    ListedPaulis,
    PauliModel,
    Rule,
)
from qrc_hw.model.initial_state import named_states
from qrc_hw.model.own_circuit.circuit import OwnCircuit
from qrc_hw.model.paulis import as_entry
from qrc_hw.model.reservoir import CLOSED, Reservoir
from qrc_hw.model.reservoir_checks import fixed_for_circuits
from qrc_hw.model.sites import ENDS, end_sites
from qrc_hw.settings.base import Changes, SettingsTable, default_of, keys_of, to_table, validated

_MOST_MATRIX_SITES = 32  # a larger model is written as a list of its bonds, without the zeros

# The reservoir's own keys, which stand beside the rule's in one table.
_OWN_KEYS = [key for key in keys_of(Reservoir) if key not in ("potential", "couplings")]


def _flat_table(reservoir: Reservoir) -> SettingsTable:
    table = to_table(reservoir)
    own = {key: table[key] for key in _OWN_KEYS} | _by_their_names(reservoir)
    if reservoir.circuit:
        own = {key: own[key] for key in own if key not in fixed_for_circuits(Reservoir)}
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
    if isinstance(rule, ListedPaulis) and not isinstance(before, ListedPaulis):
        changes["input_sites"] = None  # the drives say where the input acts
    if table.get("encoding") == "state" and table.base.encoding != "state":
        changes["input_sites"] = None  # a preset's would overwrite half of the memory
    # A closed reservoir counts as having zero rates, so that those can be raised one by one.
    base = replace(table.base, dissipation=table.base.rates)
    starts_empty = base.initial_state == "0" * base.n_sites  # as a circuit does by default
    if isinstance(circuit := changes["couplings"], OwnCircuit):
        changes |= fixed_for_circuits(Reservoir)
        if not base.circuit:  # it takes nothing over from a Hamiltonian
            base = Reservoir(changes["potential"], hold=1.0, dissipation=CLOSED)
        if not table.base.circuit or starts_empty:
            changes["initial_state"] = "0" * circuit.n_qubits
    elif base.circuit and starts_empty:
        changes["initial_state"] = default_of(Reservoir, "initial_state")
    changes |= {key: table[key] for key in _OWN_KEYS if key in table}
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
    named: SettingsTable = {"reset_sites": ENDS if at_the_ends else reservoir.reset_sites}
    if isinstance(reservoir.initial_state, str):
        named["initial_state"] = names.get(reservoir.initial_state, reservoir.initial_state)
    return named


def _rule_of(reservoir: Reservoir) -> Rule:
    couplings = reservoir.couplings
    if reservoir.family:
        return reservoir.family
    if isinstance(couplings, OwnCircuit):
        return ListedCircuit(couplings.qasm)
    if isinstance(couplings, PauliModel):
        return ListedPaulis(couplings.h0, couplings.drives)
    if couplings is None:
        return ListedEnergies(reservoir.potential)
    if reservoir.n_sites > _MOST_MATRIX_SITES:
        return ListedEnergies(reservoir.potential, couplings.bonds)
    return HoppingMatrix([list(map(as_entry, row)) for row in reservoir.one_body().tolist()])


ReservoirSetting = Annotated[
    Reservoir, BeforeValidator(_from_flat_table), PlainSerializer(_flat_table)
]

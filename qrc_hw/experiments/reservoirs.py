"""A reservoir as a flat table of settings, in which the rule stands for the energies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, make_dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any

from qrc_hw.model.families import FAMILIES
from qrc_hw.model.reservoir import CLOSED, Reservoir, named_states
from qrc_hw.settings import Described, settings_of


@dataclass(frozen=True)
class _Listed:
    """Energies that follow no rule."""

    potential: Sequence[float]

    kind = "listed"


_SHARED = {key: each for key, each in settings_of(Reservoir).items() if key != "potential"}

# For each rule, a class that has the rule's settings and then the reservoir's own.
_TABLES: dict[Any, Any] = {
    rule: make_dataclass(
        rule.__name__,
        [(key, each.hint, field(default=each.default)) for key, each in _SHARED.items()],
        bases=(rule,),
        frozen=True,
    )
    for rule in (*FAMILIES, _Listed)
}


def _describe(reservoir: Reservoir) -> Any:
    rule = reservoir.family or _Listed(reservoir.potential)
    settings = {name: getattr(reservoir, name) for name in _SHARED}
    # A named state still fits when n_sites is changed, and zero rates can be raised one by one.
    names = {bits: name for name, bits in reversed(named_states(reservoir.n_sites).items())}
    settings["initial_state"] = names.get(reservoir.initial_state, reservoir.initial_state)
    settings["dissipation"] = reservoir.rates
    return _TABLES[type(rule)](**vars(rule), **settings)


def _build(table: Any) -> Reservoir:
    settings = {name: getattr(table, name) for name in _SHARED}
    if settings["dissipation"] == CLOSED:
        settings["dissipation"] = None
    if isinstance(table, _Listed):
        return Reservoir(table.potential, **settings)
    (rule,) = type(table).__bases__
    return Reservoir.of(rule(*(getattr(table, each.name) for each in fields(rule))), **settings)


ReservoirSetting = Annotated[Reservoir, Described(reduce(or_, _TABLES.values()), _describe, _build)]

"""A reservoir as a flat table of settings, in which a rule stands for the Hamiltonian."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, make_dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any

from qrc_hw.errors import InputError
from qrc_hw.model.couplings import Hopping, ListedTerms, PauliModel
from qrc_hw.model.families import FAMILIES, Family
from qrc_hw.model.initial_states import named_states
from qrc_hw.model.reservoir import CLOSED, Reservoir
from qrc_hw.model.resets import ENDS, end_sites
from qrc_hw.settings import Described, settings_of

_MOST_MATRIX_SITES = 32  # a larger model is written as a list of its bonds, without the zeros


@dataclass(frozen=True)
class _Listed:
    """Energies that follow no rule, with `Hopping`'s bonds or else on the uniform chain."""

    potential: Sequence[float]
    bonds: Sequence[Sequence[float]] | None = None

    kind = "listed"

    def reservoir(self, **settings: Any) -> Reservoir:
        couplings = None if self.bonds is None else Hopping(self.bonds)
        return Reservoir(self.potential, couplings=couplings, **settings)


@dataclass(frozen=True)
class _Matrix:
    """A hopping matrix. TOML has no complex numbers, so those are text, as in "0.5-1j"."""

    matrix: Sequence[Sequence[float | str]]

    kind = "hopping"

    def reservoir(self, **settings: Any) -> Reservoir:
        rows = [[_number(entry) for entry in row] for row in self.matrix]
        return Reservoir.from_hopping(rows, **settings)


@dataclass(frozen=True)
class _Terms:
    """Pauli terms."""

    h0: ListedTerms
    drives: Sequence[ListedTerms] = ()

    kind = "paulis"
    not_inherited = ("input_sites",)  # the drives say where the input acts

    def reservoir(self, **settings: Any) -> Reservoir:
        return Reservoir.from_paulis(self.h0, self.drives or None, **settings)


_SHARED = {k: v for k, v in settings_of(Reservoir).items() if k not in ("potential", "couplings")}

# For each rule, a class that has the rule's settings and then the reservoir's own.
_TABLES: dict[Any, Any] = {
    rule: make_dataclass(
        rule.__name__,
        [(key, each.hint, field(default=each.default)) for key, each in _SHARED.items()],
        bases=(rule,),
        frozen=True,
    )
    for rule in (*FAMILIES, _Listed, _Matrix, _Terms)
}


def _describe(reservoir: Reservoir) -> Any:
    rule = reservoir.family or _written_out(reservoir)
    settings = {name: getattr(reservoir, name) for name in _SHARED}
    # Names still fit when n_sites is changed, and zero rates can be raised one by one.
    names = {bits: name for name, bits in reversed(named_states(reservoir.n_sites).items())}
    settings["initial_state"] = names.get(reservoir.initial_state, reservoir.initial_state)
    settings["dissipation"] = reservoir.rates
    if reservoir.reset_sites == end_sites(reservoir.n_sites):
        settings["reset_sites"] = ENDS
    return _TABLES[type(rule)](**vars(rule), **settings)


def _written_out(reservoir: Reservoir) -> _Listed | _Matrix | _Terms:
    couplings = reservoir.couplings
    if isinstance(couplings, PauliModel):
        return _Terms(couplings.h0, couplings.drives)
    if couplings is None:
        return _Listed(reservoir.potential)
    if reservoir.n_sites > _MOST_MATRIX_SITES:
        return _Listed(reservoir.potential, couplings.bonds)
    rows = reservoir.one_body().tolist()
    return _Matrix([[str(h).strip("()") if h.imag else h.real for h in row] for row in rows])


def _build(table: Any) -> Reservoir:
    settings = {name: getattr(table, name) for name in _SHARED}
    if settings["dissipation"] == CLOSED:
        settings["dissipation"] = None
    if not isinstance(table, Family):
        return table.reservoir(**settings)
    (rule,) = type(table).__bases__
    return Reservoir.of(rule(*(getattr(table, each.name) for each in fields(rule))), **settings)


def _number(entry: float | str) -> complex:
    try:
        return complex("".join(str(entry).split()).lower().replace("i", "j"))
    except ValueError:
        raise InputError(
            f'the hopping matrix holds {entry!r}, which is not a number such as -1 or "0.5-1j"'
        ) from None


ReservoirSetting = Annotated[Reservoir, Described(reduce(or_, _TABLES.values()), _describe, _build)]

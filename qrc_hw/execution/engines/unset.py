"""Which of an engine's settings the user left out, so that a model or experiment can give them."""

from collections.abc import Mapping
from dataclasses import field, fields, replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import model_validator
from pydantic_core import ArgsKwargs

from qrc_hw.settings.base import Settings, default_of
from qrc_hw.settings.types import NOT_STORED

# The settings that an engine can take over. None of them lets it spend more than it was allowed.
_INHERITED = frozenset(
    {"circuits", "shots", "seed", "device", "mitigation", "tiles", "line", "python"}
    | {"twirling", "dynamical_decoupling", "fractional_gates"}
)


class KnowsUnset(Settings):
    """The settings of an engine, which remember whether they were given.

    Attributes:
        unset: the names of the fields that were left out.
    """

    unset: Annotated[frozenset[str], NOT_STORED] = field(
        default=frozenset(), kw_only=True, compare=False, repr=False
    )

    tag = "name"
    runs_elsewhere: ClassVar[bool]

    @model_validator(mode="before")
    @classmethod
    def _note_what_is_unset(cls, call: Any) -> Any:
        if not isinstance(call, ArgsKwargs):  # a stored table has every setting
            return call
        by_position = [each.name for each in fields(cls) if not each.kw_only]
        given = dict(zip(by_position, call.args, strict=False)) | (call.kwargs or {})
        unset = ({each.name for each in fields(cls)} & _INHERITED) - given.keys()
        # `dataclasses.replace` gives every field. One that still has its default stays unset.
        unset |= {name for name in given.get("unset", ()) if _has_default(cls, name, given)}
        if given.get("circuits", ...) is None:  # which means "whichever suits the model"
            unset.add("circuits")
        return ArgsKwargs(call.args, (call.kwargs or {}) | {"unset": frozenset(unset)})

    def handed_on(self) -> dict[str, Any]:
        """Those of its settings that another engine can take over."""
        return {
            each.name: getattr(self, each.name) for each in fields(self) if each.name in _INHERITED
        }

    def completed(self, settings: Mapping[str, Any]) -> Self:
        """A copy with those of these settings that were left unset, as far as it can take them."""
        taken = self._usable({name: settings[name] for name in self.unset & settings.keys()})
        if self.runs_elsewhere and taken.get("shots") is None:  # it cannot do without
            taken.pop("shots", None)
        return replace(self, unset=self.unset - taken.keys(), **taken)

    def _usable(self, offered: dict[str, Any]) -> dict[str, Any]:
        """Those of the offered settings that go with the ones that were given."""
        return offered


def _has_default(engine: type, name: str, given: Mapping[str, Any]) -> bool:
    value, default = given.get(name), default_of(engine, name)
    return type(value) is type(default) and value == default

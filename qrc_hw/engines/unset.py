"""Which of an engine's settings the user left out, so that a model or experiment can give them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, ClassVar, Self

from qrc_hw.settings import NOT_STORED

# The default of such a field. It cannot be None, which is a choice: no device, or no sampling.
UNSET: Any = Enum("Unset", "UNSET").UNSET  # type: ignore[attr-defined]


@dataclass(frozen=True)
class KnowsUnset:
    """An engine whose fields turn from `UNSET` into their `defaults`.

    Attributes:
        unset: the names of those fields.
    """

    unset: frozenset[str] = field(
        default=frozenset(), kw_only=True, compare=False, repr=False, metadata=NOT_STORED
    )

    defaults: ClassVar[dict[str, Any]]
    runs_elsewhere: ClassVar[bool]

    def __post_init__(self) -> None:
        # After `dataclasses.replace`, a field that still has its default stays unset.
        unset = {name for name in self.unset if getattr(self, name) == self.defaults[name]}
        for name, default in self.defaults.items():
            value = getattr(self, name)
            if value is UNSET or (name == "circuits" and value is None):
                object.__setattr__(self, name, default)
                unset.add(name)
        object.__setattr__(self, "unset", frozenset(unset))

    def completed(self, settings: Mapping[str, Any]) -> Self:
        """A copy with those of these settings that were left unset, as far as it can take them."""
        taken = self._usable({name: settings[name] for name in self.unset & settings.keys()})
        if self.runs_elsewhere and taken.get("shots") is None:  # it cannot do without
            taken.pop("shots", None)
        return replace(self, unset=self.unset - taken.keys(), **taken)

    def _usable(self, offered: dict[str, Any]) -> dict[str, Any]:
        """Those of the offered settings that go with the ones that were given."""
        return offered

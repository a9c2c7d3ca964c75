"""The parts of an estimator, and how scikit-learn's `set_params` reaches into them."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from qrc_hw.errors import check_choice
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.reservoir_table import ReservoirSetting
from qrc_hw.settings.base import nested, updated


class HasReservoir(BaseEstimator):
    """An estimator with a reservoir and an engine, each of which may be left to its default."""

    reservoir: Reservoir | None
    engine: Engine | None
    _parts: ClassVar[tuple[str, ...]] = ("engine", "reservoir")

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and those of the parts, such as `protocol__n_windows` or `engine__shots`.

        A reservoir has those of an experiment file, such as `reservoir__delta`,
        `reservoir__n_sites` and `reservoir__dissipation__dephasing`. If no protocol is given,
        `protocol__lengths`, `__stride` and `__n_segments` are those of `Windows`.

        Args:
            **params: the new values, by name.
        """
        changes: dict[str, dict[str, Any]] = {part: {} for part in self._parts}
        for key in list(params):
            part, _, name = key.partition("__")
            if name and part in self._parts:
                changes[part][name.replace("__", ".")] = params.pop(key)
        super().set_params(**params)
        for part in self._parts:
            if changes[part]:
                setattr(self, part, self._changed_part(part, changes[part]))
        return self

    def _changed_part(self, part: str, changes: dict[str, Any]) -> Any:
        """The part of this name, or else its default, with these changes."""
        if part == "engine":
            return with_fields(part, self._engine(), changes)
        return _changed_reservoir(self._reservoir(), changes)

    def _engine(self) -> Engine:
        return ExactEngine() if self.engine is None else self.engine

    def _reservoir(self, n_channels: int = 1) -> Reservoir:
        raise NotImplementedError


def with_fields(name: str, part: Any, changes: dict[str, Any]) -> Any:
    """A part with these changes. Raises InputError for a field that it does not have."""
    known = [field.name for field in fields(part)] if is_dataclass(part) else []
    for key in changes:
        check_choice(f"a parameter of {name}", key, known)
    return replace(part, **changes)


def _changed_reservoir(reservoir: Reservoir, changes: dict[str, Any]) -> Reservoir:
    """The reservoir with these changes: to its own fields, or to the rule that built it."""
    own = {field.name for field in fields(Reservoir)}
    of_the_rule = nested({key: value for key, value in changes.items() if key not in own})
    reservoir = updated(reservoir, of_the_rule, ReservoirSetting)
    return replace(reservoir, **{k: v for k, v in changes.items() if k in own})

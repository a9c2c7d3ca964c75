"""The base class of all settings, and their nested tables of plain values.

A field is the only declaration of a setting: its name, type, range and default. Constructors,
experiment files, dotted overrides, saved models and run folders are all checked against it.
"""

import tomllib
from abc import ABCMeta
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import field
from functools import cache
from inspect import get_annotations
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from pydantic import (
    ConfigDict,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic.dataclasses import dataclass
from pydantic.fields import FieldInfo
from pydantic_core import ArgsKwargs, PydanticCustomError

from qrc_hw.errors import InputError, SettingError
from qrc_hw.settings.faults import fault_of_field, first_fault
from qrc_hw.settings.types import NONE

SettingsTable = dict[str, Any]

_CONFIG = ConfigDict(
    extra="forbid", arbitrary_types_allowed=True, defer_build=True, polymorphic_serialization=True
)
_STORED = "stored"  # the context in which a table must hold every key


class Typed(str):
    """A value as typed on a command line: in TOML's syntax, or else text without its quotes."""

    def parsed(self) -> Any:
        """The value that TOML reads in it, or else its text."""
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            return tomllib.loads(f"value = {self}")["value"]
        return str(self)


class Changes(dict[str, Any]):
    """A table whose missing entries are those of the settings `base`."""

    def __init__(self, table: Mapping[str, Any], base: Any) -> None:
        super().__init__(table)
        self.base = base


class _RaisesInputErrors(ABCMeta):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except ValidationError as error:
            raise first_fault(error) from None


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Settings(metaclass=_RaisesInputErrors):
    """A subclass is a frozen Pydantic dataclass that raises InputError for a faulty value.

    Where a field may hold one of several classes, each has a class attribute `kind`, and a table
    chooses among them by its entry of that name. Rules that involve several fields go into
    `__post_init__`.
    """

    tag: ClassVar[str] = "kind"  # the class attribute that tells the kinds apart

    def __init_subclass__(cls, frozen: bool = True, kw_only: bool = False) -> None:
        super().__init_subclass__()
        dataclass(cls, frozen=frozen, kw_only=kw_only, config=_CONFIG)

    @classmethod
    def kinds(cls) -> Mapping[str, type[Self]]:
        """The classes that a table can ask for in place of this one, by their kinds."""
        declares_tag = any(cls.tag in get_annotations(each) for each in cls.__mro__)
        if cls.tag in keys_of(cls) or not (declares_tag or hasattr(cls, cls.tag)):
            return {}
        if hasattr(cls, cls.tag):
            return {getattr(cls, cls.tag): cls}
        return {
            kind: each for child in cls.__subclasses__() for kind, each in child.kinds().items()
        }

    @model_validator(mode="wrap")
    @classmethod
    def _accept_a_table(cls, value: Any, make: Callable, info: ValidationInfo) -> Any:
        if isinstance(value, cls | ArgsKwargs):
            return make(value)
        if not isinstance(value, Mapping):
            names = sorted(each.__name__ for each in cls.kinds().values()) or [cls.__name__]
            expected = f"of the class {' or '.join(names)}, or a table of settings"
            raise PydanticCustomError("settings_type", "", {"expected": expected})
        chosen = _class_for(cls, value)
        if chosen is not cls:
            return _adapter(chosen).validate_python(value, context=info.context)
        return make(_arguments(cls, value, is_stored=info.context == _STORED))

    @field_validator("*", mode="wrap", check_fields=False)
    @classmethod
    def _name_the_faulty_field(cls, value: Any, check: Callable, info: ValidationInfo) -> Any:
        with suppress(ValidationError):
            if not isinstance(value, Typed):
                return check(value)
        errors = []
        for meaning in _meanings(value):
            try:
                return check(meaning)
            except ValidationError as error:
                errors.append(error)
        name = str(info.field_name)
        raise fault_of_field(_fields(cls)[name].serialization_alias or name, errors[0])

    @model_serializer(mode="wrap")
    def _add_the_kind(self, dump: Callable) -> SettingsTable:
        kind = {self.tag: getattr(self, self.tag)} if hasattr(self, self.tag) else {}
        return kind | dump(self)


SomeSettings = TypeVar("SomeSettings", bound=Settings)


def to_table(settings: Settings, none: Any = None) -> SettingsTable:
    """The settings as dicts, lists, text, numbers and paths, with `none` in place of None."""
    table = _adapter(type(settings)).dump_python(settings, by_alias=True, warnings=False)
    return _with_values(table, lambda value: none if value is None else value)


def from_table(kind: type[SomeSettings], table: Any) -> SomeSettings:
    """The settings that a stored table describes.

    Raises:
        InputError: for a faulty value, an unknown key, or a missing one, since a lost entry must
            not pass for its default.
    """
    return validated(kind, table, _STORED)


def updated(settings: SomeSettings, table: Mapping[str, Any], kind: Any = None) -> SomeSettings:
    """A copy of the settings with the entries of a nested table.

    Args:
        kind: the type to read the table as, if it is not the settings' own class.

    Raises:
        InputError: for a faulty value and, naming the nearest right one, for an unknown key.
    """
    kind = kind or type(settings)
    try:
        return validated(kind, Changes(table, settings))
    except SettingError as fault:
        if not fault.siblings:
            raise
        known = _adapter(kind).dump_python(settings, by_alias=True, warnings=False)
        raise fault.with_nearest(_dotted_keys(known)) from None


def validated(kind: Any, value: Any, context: str | None = None) -> Any:
    """The value as this type. Raises InputError if it cannot be one."""
    try:
        return _adapter(kind).validate_python(value, context=context)
    except ValidationError as error:
        raise first_fault(error) from None


def nested(changes: Mapping[str, Any]) -> SettingsTable:
    """From dotted keys, as in {"a.b": 1}, to nested tables, as in {"a": {"b": 1}}."""
    root: SettingsTable = {}
    for key, value in changes.items():
        if inner := [other for other in changes if other.startswith(f"{key}.")]:
            raise InputError(f"{key} and {inner[0]} cannot both be set")
        *parents, name = key.split(".")
        table = root
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = value
    return root


def _with_values(table: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a nested table, with `change` applied to every single value in it."""
    if isinstance(table, dict):
        return {key: _with_values(entry, change) for key, entry in table.items()}
    if isinstance(table, list | tuple):
        return [_with_values(entry, change) for entry in table]
    return change(table)


def with_paths(table: Any, change: Callable[[Path], Any]) -> Any:
    """A copy of a nested table, with `change` applied to every path in it."""
    return _with_values(table, lambda value: change(value) if isinstance(value, Path) else value)


def paths_in(table: Any) -> list[Path]:
    """Every path in a nested table."""
    found: list[Path] = []
    with_paths(table, found.append)
    return found


@cache
def keys_of(kind: type) -> dict[str, str]:
    """The name of each stored field of a class of settings, by its key in a table."""
    stored = {name: each for name, each in _fields(kind).items() if not each.exclude}
    return {each.serialization_alias or name: name for name, each in stored.items()}


def default_of(kind: type, name: str) -> Any:
    """The default of a field of a class of settings."""
    return _fields(kind)[name].get_default(call_default_factory=True)


def _fields(kind: Any) -> dict[str, FieldInfo]:
    return getattr(kind, "__pydantic_fields__", {})


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind)


def _class_for(cls: type[Settings], table: Mapping[str, Any]) -> type[Settings]:
    """The class of the kind that the table names, or else of the settings that it changes."""
    kinds = cls.kinds()
    if not kinds:
        return cls
    kind = table.get(cls.tag, getattr(getattr(table, "base", None), cls.tag, None))
    if not isinstance(kind, str) or kind not in kinds:
        expected = " or ".join(map(repr, kinds))
        context = {"expected": expected, "tag": cls.tag, "value": kind}
        raise PydanticCustomError("settings_kind", "", context)
    for key in table.keys() - keys_of(kinds[kind]).keys() - {cls.tag}:
        if owners := [name for name, each in kinds.items() if key in keys_of(each)]:
            message = f"the setting {{key}} exists only with the {cls.tag} {' or '.join(owners)}"
            raise SettingError(key, message)
    return kinds[kind]


def _arguments(cls: type[Settings], table: Mapping[str, Any], is_stored: bool) -> SettingsTable:
    """The constructor's arguments. On a change of kind, the fields that both have are kept."""
    base, keys, fields = getattr(table, "base", None), keys_of(cls), _fields(cls)
    arguments = {name: getattr(base, name) for name in fields if name in _fields(base)}
    for key, entry in table.items():
        if key == cls.tag and cls.kinds():
            continue
        if key not in keys:
            raise SettingError(str(key), "there is no setting {key}", [cls.tag, *keys])
        before = None if is_stored else arguments.get(keys[key], default_of(cls, keys[key]))
        inner = entry.parsed() if isinstance(entry, Typed) else entry
        changes_a_part = isinstance(inner, Mapping) and isinstance(before, Settings)
        arguments[keys[key]] = Changes(inner, before) if changes_a_part else entry
    for key, name in keys.items():
        if name not in arguments and (is_stored or fields[name].is_required()):
            raise SettingError(key, "the setting {key} is missing")
    return arguments


def _meanings(value: Any) -> list[Any]:
    """What a value may stand for. The first that has its setting's type is taken.

    So a typed 0101 can be text and a typed 8 a list, and "none" is None unless it is a valid word.
    """
    if not isinstance(value, str):
        return [_without_numpy(value)]
    off = [None] if value == NONE else []
    if isinstance(value, Typed):
        return [value.parsed(), str(value), *off, [value.parsed()]]
    return [value, *off]


def _without_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(map(_without_numpy, value)) if type(value) in (list, tuple) else value


def _dotted_keys(table: SettingsTable, prefix: str = "") -> Iterator[str]:
    for key, entry in table.items():
        if "." in key:  # it is a value, as in a sweep's grid, and names no setting here
            continue
        yield prefix + key
        if isinstance(entry, dict):
            yield from _dotted_keys(entry, f"{prefix}{key}.")

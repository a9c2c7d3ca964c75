"""Dataclasses as nested tables of plain values, and back.

A dataclass field is the only declaration of a setting: its name, type and default. Experiment
files, `--set`, saved models and run folders all go through `to_plain` and `updated`. Where a field
may hold one of several classes, each has a class attribute `kind`, which its table names.
"""

import difflib
import inspect
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache, reduce
from operator import or_
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter, ValidationError

from qrc_hw.errors import InputError, check_choice

NOT_STORED = {"key": None}  # a field's metadata; {"key": "name"} stores it under another name
NONE = "none"  # TOML has no null


@dataclass(frozen=True)
class Described:
    """In `Annotated`, says that a field's value is stored as an instance of other classes."""

    by: Any
    describe: Callable[[Any], Any]
    build: Callable[[Any], Any]


class Typed(str):
    """A value as typed on a command line: in TOML's syntax, or else text without its quotes."""


class Setting(NamedTuple):
    field: str
    hint: Any
    default: Any


class UnknownSetting(InputError):
    """Has the dotted key as its argument."""


def to_plain(value: Any, hint: Any = None, for_toml: bool = False) -> Any:
    """The value as dicts, lists, text, numbers and paths.

    For TOML, None becomes "none". A setting that takes any text is left out instead, since there
    "none" can mean something else.
    """
    if described := _described(hint):
        value = described.describe(value)
    if is_dataclass(value):
        kind: Any = type(value)
        table = {"kind": kind.kind} if _has_kind(kind) else {}
        for key, setting in settings_of(kind).items():
            entry = getattr(value, setting.field)
            if not (for_toml and entry is None and _takes_any_text(setting.hint)):
                table[key] = to_plain(entry, setting.hint, for_toml)
        return table
    if isinstance(value, Mapping):
        return {key: to_plain(entry, None, for_toml) for key, entry in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [to_plain(entry, None, for_toml) for entry in value]
    if isinstance(value, np.generic):
        return value.item()
    return NONE if value is None and for_toml else value


def from_plain(hint: Any, table: Mapping[str, Any]) -> Any:
    """The inverse of `to_plain`. A setting that the table lacks takes its default."""
    return updated(None, hint, table)


def updated(current: Any, hint: Any, table: Mapping[str, Any]) -> Any:
    """`current`, of the type `hint`, with the entries of a nested table.

    Raises:
        InputError: for a value of the wrong type or out of range, and, naming the nearest right
            one, for an unknown key.
    """
    try:
        return _updated(current, hint, table, "")
    except UnknownSetting as error:
        raise InputError(_unknown_key_message(error.args[0], hint)) from None


def nested(changes: Mapping[str, Any]) -> dict[str, Any]:
    """From dotted keys, as in {"a.b": 1}, to nested tables, as in {"a": {"b": 1}}."""
    root: dict[str, Any] = {}
    for key, value in changes.items():
        if inner := [other for other in changes if other.startswith(f"{key}.")]:
            raise InputError(f"{key} and {inner[0]} cannot both be set")
        *parents, name = key.split(".")
        table = root
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = value
    return root


def with_paths(plain: Any, change: Callable[[Path], Any]) -> Any:
    """What `to_plain` gave, with `change` applied to every path in it."""
    if isinstance(plain, dict):
        return {key: with_paths(entry, change) for key, entry in plain.items()}
    if isinstance(plain, list):
        return [with_paths(entry, change) for entry in plain]
    return change(plain) if isinstance(plain, Path) else plain


def paths_in(plain: Any) -> list[Path]:
    """Every path in what `to_plain` gave."""
    found: list[Path] = []
    with_paths(plain, found.append)
    return found


@cache
def settings_of(kind: type) -> dict[str, Setting]:
    """A dataclass's stored fields, by their keys."""
    hints, found = get_type_hints(kind, include_extras=True), {}
    for field in fields(kind):
        if key := field.metadata.get("key", field.name):
            default = field.default if field.default_factory is MISSING else field.default_factory()
            found[key] = Setting(field.name, hints[field.name], default)
    return found


def _updated(current: Any, hint: Any, entry: Any, key: str) -> Any:
    if isinstance(entry, tuple(_classes(hint))):
        return entry
    if described := _described(hint):
        description = None if current is None else described.describe(current)
        return described.build(_updated(description, described.by, entry, key))
    if get_origin(hint) is tuple and type(entry) is list:
        return tuple(_updated(None, get_args(hint)[0], one, key) for one in entry)
    if isinstance(entry, Typed):
        return _typed_value(current, hint, entry, key)
    if isinstance(entry, Mapping) and _classes(hint):
        return _updated_instance(current, _classes(hint), dict(entry), key)
    if isinstance(entry, Mapping) and _first_fault(hint, entry):
        raise UnknownSetting(f"{key}.{next(iter(entry), '')}")
    return _checked_value(hint, to_plain(entry), key)


def _updated_instance(current: Any, classes: list[type], table: dict[str, Any], key: str) -> Any:
    """On a change of kind, the settings that both have are kept, but for `not_inherited` ones."""
    prefix = f"{key}." if key else ""
    kind = type(current) if type(current) in classes else classes[0]
    if _has_kind(kind) and "kind" in table:
        kinds = {each.kind: each for each in classes}  # type: ignore[attr-defined]
        check_choice(f"{prefix}kind", table["kind"], kinds)
        kind = kinds[table.pop("kind")]
    settings = settings_of(kind)
    values = {}
    if type(current) in classes:
        shared = {field.name for field in fields(kind)} & {field.name for field in fields(current)}
        if kind is not type(current):
            shared -= set(getattr(kind, "not_inherited", ()))
        values = {name: getattr(current, name) for name in shared}
    for name, entry in table.items():
        if name not in settings:
            raise UnknownSetting(prefix + name)
        field, hint, default = settings[name]
        before = values.get(field, None if default is MISSING else default)
        values[field] = _updated(before, hint, entry, prefix + name)
    for name, (field, _, default) in settings.items():
        if field not in values and default is MISSING:
            raise InputError(f"the setting {prefix}{name} is missing")
    return kind(**values)


def _typed_value(current: Any, hint: Any, text: str, key: str) -> Any:
    """The first reading that has the setting's type, so that 0101 can be text, and 8 a list."""
    readings: list[Any] = [str(text)]
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        readings.insert(0, tomllib.loads(f"value = {text}")["value"])
    if isinstance(readings[0], dict):
        return _updated(current, hint, readings[0], key)
    for reading in [*readings, readings[:1]]:
        if _means_none(hint, reading) or not _first_fault(hint, reading):
            return _checked_value(hint, reading, key)
    return _checked_value(hint, readings[0], key)


def _checked_value(hint: Any, value: Any, key: str) -> Any:
    if _means_none(hint, value):
        return None
    if fault := _first_fault(hint, value):
        raise InputError(f"{key} cannot be {value!r}: {fault}")
    return _frozen(_adapter(hint).validate_python(value, strict=True))


def _first_fault(hint: Any, value: Any) -> str:
    """Why the value does not have this type; empty if it does."""
    classes = _classes(hint)
    if classes and set(_members(hint)) <= {NoneType, *_class_members(hint)}:
        first = "kind" if _has_kind(classes[0]) else next(iter(settings_of(classes[0])))
        return f"it is a table of settings, such as {first}"
    try:
        _adapter(hint).validate_python(value, strict=True)
    except ValidationError as error:
        return error.errors()[0]["msg"].replace("Input", "it")
    return ""


@cache
def _adapter(hint: Any) -> TypeAdapter:
    plain = [member for member in _members(hint) if member not in _class_members(hint)]
    return TypeAdapter(reduce(or_, plain))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _means_none(hint: Any, value: Any) -> bool:
    if NoneType not in _members(hint):
        return False
    return value is None or (value == NONE and not _takes_any_text(hint))


def _takes_any_text(hint: Any) -> bool:
    return set(_members(hint)) == {str, NoneType}


def _described(hint: Any) -> Described | None:
    if get_origin(hint) is Annotated and isinstance(hint.__metadata__[0], Described):
        return hint.__metadata__[0]
    return None


def _members(hint: Any) -> tuple[Any, ...]:
    if _described(hint):
        hint = get_args(hint)[0]
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _class_members(hint: Any) -> list[type]:
    return [m for m in _members(hint) if inspect.isclass(m) and (is_dataclass(m) or _is_base(m))]


def _classes(hint: Any) -> list[type]:
    """The dataclasses that a type allows. A base class stands for its kinds."""
    return [kind for member in _class_members(hint) for kind in _kinds(member)]


def _kinds(kind: type) -> list[type]:
    if not _is_base(kind):
        return [kind]
    subclasses: list[type] = kind.__subclasses__()
    return [each for subclass in subclasses for each in _kinds(subclass)]


def _is_base(kind: type) -> bool:
    """Whether it declares a `kind` and leaves the value to its subclasses."""
    return "kind" in inspect.get_annotations(kind) and not (
        hasattr(kind, "kind") or _kind_is_a_setting(kind)
    )


def _has_kind(kind: type) -> bool:
    return hasattr(kind, "kind") and not _kind_is_a_setting(kind)


def _kind_is_a_setting(kind: type) -> bool:
    return is_dataclass(kind) and any(field.name == "kind" for field in fields(kind))


def _keys(
    hint: Any, prefix: str = "", needs: str = "", within: tuple[type, ...] = ()
) -> Iterator[tuple[str, str]]:
    """Every dotted key, with the choice of kind that it needs, if any."""
    described = _described(hint)
    for kind in _classes(described.by if described else hint):
        if kind in within:  # a calibration can hold another one
            continue
        own = needs
        if _has_kind(kind):
            yield f"{prefix}kind", needs
            own = f"{prefix}kind={kind.kind}"  # type: ignore[attr-defined]
        for key, setting in settings_of(kind).items():
            yield prefix + key, own
            yield from _keys(setting.hint, f"{prefix}{key}.", own, (*within, kind))


def _unknown_key_message(key: str, hint: Any) -> str:
    known = list(_keys(hint))
    if kinds := list(dict.fromkeys(needs for name, needs in known if name == key)):
        return f"the setting {key} exists only with {' or '.join(kinds)}"
    parent = key.rpartition(".")[0]
    if {name for name, _ in known if f"{name}.".startswith(f"{parent}.")} == {parent}:
        return f"there is no setting {key[:80]}: {parent} takes a value or a list, and not a table"

    def likeness(name: str) -> float:
        """Of the whole keys or, a little less, of their last parts."""
        whole = difflib.SequenceMatcher(None, key.lower(), name).ratio()
        ends = difflib.SequenceMatcher(None, key.lower().split(".")[-1], name.split(".")[-1])
        return max(whole, 0.8 * ends.ratio() + 0.2 * whole)

    nearest = max((name for name, _ in known), key=likeness)
    return f"there is no setting {key[:80]}; did you mean {nearest}?"

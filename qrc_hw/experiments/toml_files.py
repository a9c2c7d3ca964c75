"""Experiment files: a table of settings, and the record that a result adds to it."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from pydantic import ValidationError

from qrc_hw.errors import InputError
from qrc_hw.files import read_text
from qrc_hw.formats import StoredRecord
from qrc_hw.settings import with_paths
from qrc_hw.storage import digest, first_fault, stamp, stated_version

FORMAT, VERSION = "qrc-hw experiment file", 1
_MOST_BYTES = 10**7
_HEADING = (
    "# `qrc-hw run THIS_FILE` runs this experiment. Paths are relative to this file.\n"
    '# "none" leaves a setting off, or to be chosen automatically.\n'
)

Table = dict[str, Any]


class ExperimentFile(NamedTuple):
    """A file's settings, and its record if it has one and has not been edited since.

    Attributes:
        results: the files that its record lists, edited or not.
    """

    settings: Table
    record: StoredRecord | None
    results: Sequence[str] = ()


def read_toml(path: Path) -> ExperimentFile:
    """A file that a user wrote needs neither the format's name nor its version."""
    try:
        table = stamp(FORMAT, VERSION) | tomllib.loads(read_text(path, _MOST_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    stated_version(table, path, FORMAT, [VERSION])
    settings = {k: v for k, v in table.items() if k not in ("format", "version", "record")}
    if not settings:
        raise InputError(f"{path} holds no settings")
    if "record" not in table:
        return ExperimentFile(settings, None)
    try:
        record = StoredRecord.model_validate(table["record"])
    except ValidationError as error:
        raise InputError(f"{path} has a damaged [record]: {first_fault(error)}") from error
    is_edited = record.settings != digest(settings)
    return ExperimentFile(settings, None if is_edited else record, record.results)


def toml_text(settings: Table, record: StoredRecord | None = None) -> str:
    """From settings whose paths have been through `relative_to`."""
    table = stamp(FORMAT, VERSION) | settings
    if record is not None:
        table["record"] = record.model_dump()
    return _HEADING + tomli_w.dumps(table)


def relative_to(folder: Path, settings: Table) -> Table:
    """The settings as a file in this folder holds them. An absolute path stays as it is."""

    def written(path: Path) -> str:
        if path.is_absolute():
            return str(path)
        # Through links, since ".." leads to the parent of a link's target.
        relative = Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))
        looks_like_a_name = len(relative.parts) == 1 and not relative.suffix
        return f"./{relative}" if looks_like_a_name else relative.as_posix()

    return with_paths(settings, written)


def seen_from_here(folder: Path, settings: Table) -> Table:
    """The inverse of `relative_to`, for settings whose paths are `Path`s again."""

    def here(path: Path) -> Path:
        if path.is_absolute():
            return path
        joined = folder.resolve() / path
        return Path(os.path.relpath(joined.parent.resolve() / joined.name))

    return with_paths(settings, here)

"""Experiment files: a table of settings, and the record that a result adds to it."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import tomli_w

from qrc_hw.errors import InputError
from qrc_hw.model.hamiltonians import names_a_file
from qrc_hw.model.pulses.response import names_a_response_file
from qrc_hw.settings.base import Settings, SettingsTable, from_table, to_table, with_paths
from qrc_hw.settings.types import Digest, Listed
from qrc_hw.storage.documents import digest, intact
from qrc_hw.storage.files import read_text
from qrc_hw.storage.formats import EXPERIMENT

_MOST_BYTES = 10**7
_HEADING = (
    "# `qrc-hw run THIS_FILE` runs this experiment. Paths are relative to this file.\n"
    '# "none" leaves a setting off, or to be chosen automatically.\n'
)


class Record(Settings):
    """What a result adds to its experiment file.

    Attributes:
        settings: their digest, which shows whether the file has been edited.
        results: the files that belong to it.
        digests: of its inputs, by their names.
        versions: of the packages that can change a result.
    """

    settings: Digest
    results: Listed[str]
    digests: dict[str, Digest]
    versions: dict[str, str]


class ExperimentFile(NamedTuple):
    """A file's settings, and its record if it has one and has not been edited since.

    Attributes:
        results: the files that its record lists, edited or not.
    """

    settings: SettingsTable
    record: Record | None
    results: Sequence[str] = ()


def read_toml(path: Path) -> ExperimentFile:
    """Read an experiment file. One that a user wrote needs no format's name or version."""
    try:
        document = EXPERIMENT.stamp | tomllib.loads(read_text(path, _MOST_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    with intact(path):
        settings = EXPERIMENT.current(document, path)
    stored_record = settings.pop("record", None)
    if not settings:
        raise InputError(f"{path} holds no settings")
    if stored_record is None:
        return ExperimentFile(settings, None)
    try:
        record = from_table(Record, stored_record)
    except InputError as error:
        raise InputError(f"{path} has a damaged [record]: {error}") from error
    is_edited = record.settings != digest(settings)
    return ExperimentFile(settings, None if is_edited else record, record.results)


def toml_text(settings: SettingsTable, record: Record | None = None) -> str:
    """An experiment file's text, from settings whose paths have been through `relative_to`."""
    table = EXPERIMENT.stamp | settings
    if record is not None:
        table["record"] = to_table(record)
    return _HEADING + tomli_w.dumps(table, multiline_strings=True)


def with_included_files_in(folder: Path, settings: SettingsTable) -> SettingsTable:
    """A copy of a file's settings, in which the files that settings include are in this folder.

    Those are a circuit and an impulse response, which are read at once and then held whole.
    """
    found = dict(settings)
    for table, key, is_a_path in (
        ("reservoir", "qasm", names_a_file),
        ("line", "impulse_response", names_a_response_file),
    ):
        part = settings.get(table)
        if isinstance(part, dict) and is_a_path(part.get(key)):
            found[table] = part | {key: folder / part[key]}
    return found


def relative_to(folder: Path, settings: SettingsTable) -> SettingsTable:
    """The settings as a file in this folder holds them. An absolute path stays as it is."""

    def written(path: Path) -> str:
        if path.is_absolute():
            return str(path)
        # Through links, since ".." leads to the parent of a link's target.
        relative = Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))
        looks_like_a_name = len(relative.parts) == 1 and not relative.suffix
        return f"./{relative}" if looks_like_a_name else relative.as_posix()

    return with_paths(settings, written)


def seen_from_here(folder: Path, settings: SettingsTable) -> SettingsTable:
    """The inverse of `relative_to`, for settings whose paths are `Path`s again."""

    def here(path: Path) -> Path:
        if path.is_absolute():
            return path
        joined = folder.resolve() / path
        return Path(os.path.relpath(joined.parent.resolve() / joined.name))

    return with_paths(settings, here)

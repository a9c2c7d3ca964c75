"""Versioned documents on disk, which are written atomically and named when they are damaged."""

import hashlib
import json
import os
import platform
import secrets
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from qrc_hw.errors import InputError, SettingError
from qrc_hw.settings.base import Settings, SettingsTable, SomeSettings, from_table, to_table
from qrc_hw.storage.files import read_text

_PACKAGES = (
    "qrc-hw",
    "qiskit",
    "qiskit-aer",
    "qiskit-ibm-runtime",
    "numba",
    "numpy",
    "scikit-learn",
    "scipy",
)


_version = cache(metadata.version)


def package_versions() -> dict[str, str]:
    """The versions of Python, and of the packages that can change a result."""
    return {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}


def digest(*parts: Any) -> str:
    """A SHA-256 that names some work or data, from arrays and from values that JSON can hold."""
    found = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            found.update(f"{part.dtype.str} {part.shape}".encode())
            found.update(part.tobytes())
        else:
            found.update(json.dumps(part, sort_keys=True, default=str).encode())
    return found.hexdigest()


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that a crash leaves the old one or the new one, and never a part."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A context in which an OSError names this path, and not a temporary file or none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@dataclass(frozen=True)
class Format:
    """A kind of stored document.

    Attributes:
        name: what its documents have under the key "format".
        version: the one that is written.
        migrations: for each older version that can be read, the function that turns its contents
            into those of the next. It also gets the file's path.
    """

    name: str
    version: int
    migrations: Mapping[int, Callable[[SettingsTable, Path], SettingsTable]] = field(
        default_factory=dict
    )

    @property
    def stamp(self) -> SettingsTable:
        """The entries that mark a document as being of this format."""
        return {"format": self.name, "version": self.version}

    def current(self, document: Any, path: Path) -> SettingsTable:
        """A document's contents as today's version has them, for use inside `intact`.

        Raises:
            InputError: unless it is stamped with this format, in a version that can be read.
        """
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise InputError(f'{path} is not a {self.name}: it lacks "format": "{self.name}"')
        version = document.get("version")
        if type(version) is not int or version < 1:
            raise ValueError(f'"version" must be a whole number, got {version!r}')
        if version != self.version and version not in self.migrations:
            raise InputError(
                f"{path} has format version {version}, and this qrc-hw reads up to version "
                f"{self.version}; it needs a newer qrc-hw"
            )
        contents = {key: value for key, value in document.items() if key not in self.stamp}
        for older, migrated in sorted(self.migrations.items()):
            if older >= version:
                contents = migrated(contents, path)
        return contents

    def read(self, path: Path, kind: type[SomeSettings], advice: str = "") -> SomeSettings:
        """The contents of a JSON file, as this class declares them.

        Raises:
            InputError: in one line that names the file and the first fault, and then the advice.
        """
        with intact(path, advice):
            return from_table(kind, self.current(read_json(path), path))

    def text(self, contents: SettingsTable) -> str:
        """A document as JSON."""
        return json.dumps(self.stamp | contents, indent=1, default=np.generic.item) + "\n"

    def write(self, path: Path, contents: Settings) -> None:
        """Write a document as JSON, in place of any file at this path."""
        write_atomically(path, self.text(to_table(contents)).encode())


def read_json(path: Path) -> Any:
    """The contents of a JSON file. Raises InputError if it is not valid JSON."""
    try:
        return json.loads(read_text(path))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or cut short; it is not valid JSON: {error}"
        ) from error


@contextmanager
def intact(path: Path, advice: str = "") -> Iterator[Path]:
    """Turns whatever a damaged or cut-off file raises into an error that names it."""
    try:
        yield path
    except InputError as error:
        damaged = " is damaged" if isinstance(error, SettingError) else ""
        named = str(error) if str(path) in str(error) else f"{path}{damaged}: {error}"
        raise InputError(f"{named.rstrip('.')}. {advice}" if advice else named) from error
    except (
        AttributeError,
        EOFError,
        LookupError,
        MemoryError,
        NotImplementedError,  # zipfile's answer to a garbled header
        OverflowError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged or cut short: {problem}. {advice}".strip()) from error

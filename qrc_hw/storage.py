"""Versioned JSON and arrays on disk: written atomically, and never pickled."""

import io
import json
import math
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.tables import read_text


def stamp(kind: str, version: int) -> dict[str, Any]:
    return {"format": kind, "version": version}


def write_atomically(path: Path, data: bytes) -> None:
    """A crash leaves the old file or the new one, and never a part of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_document(path: Path, kind: str, version: int, document: dict[str, Any]) -> None:
    text = json.dumps(stamp(kind, version) | document, indent=1, default=np.generic.item)
    write_atomically(path, text.encode() + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def read_document(path: Path, kind: str, newest: int) -> dict[str, Any]:
    return unstamped(read_json(path), path, kind, newest)


def unstamped(document: Any, path: Path | str, kind: str, newest: int) -> dict[str, Any]:
    """The document without its stamp, once that has been checked."""
    if not isinstance(document, dict) or document.pop("format", None) != kind:
        raise InputError(f'{path} is not a {kind}: it lacks "format": "{kind}"')
    if (version := document.pop("version", None)) != newest:
        raise InputError(
            f"{path} has format version {version!r}, and this qrc-hw reads version {newest}; "
            "a later version needs a newer qrc-hw"
        )
    return document


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    write_atomically(path, buffer.getvalue())


def read_arrays(path: Path, most_bytes: float = math.inf) -> dict[str, np.ndarray]:
    with intact(path), zipfile.ZipFile(path) as archive:
        megabytes = sum(member.file_size for member in archive.infolist()) // 10**6
        if megabytes > most_bytes / 1e6:
            raise InputError(
                f"{path} unpacks to {megabytes:,} MB, over the limit of {most_bytes / 1e6:,.0f} MB"
            )
        require_memory(f"unpacking {path}", lambda n: n * 10**6, megabytes, "MB")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
        }


@contextmanager
def intact(path: Path, advice: str = "") -> Iterator[Path]:
    """Turns whatever a damaged or cut-off file raises into an error that names it."""
    try:
        yield path
    except InputError as error:
        raise InputError(f"{error} {advice}".strip()) from error
    except (
        AttributeError,
        EOFError,
        LookupError,
        MemoryError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged or cut short: {problem}. {advice}".strip()) from error

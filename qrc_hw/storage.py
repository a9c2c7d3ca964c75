"""Versioned JSON and arrays on disk: written atomically, and never pickled."""

import hashlib
import io
import json
import math
import os
import platform
import reprlib
import secrets
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from qrc_hw.errors import InputError
from qrc_hw.files import read_text, require_file, require_unpacked_size
from qrc_hw.memory import require_memory

Schemas = Mapping[int, type[BaseModel]]  # for each version of a format that can be read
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


def package_versions() -> dict[str, str]:
    """Of Python, and of the packages that can change a result."""
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in _PACKAGES
    }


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


def stamp(kind: str, version: int) -> dict[str, Any]:
    return {"format": kind, "version": version}


def write_atomically(path: Path, data: bytes) -> None:
    """A crash leaves the old file or the new one, and never a part of either."""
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
    """A failure of the system names this path, and not a temporary file or none at all."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def document_text(kind: str, version: int, document: dict[str, Any]) -> str:
    return json.dumps(stamp(kind, version) | document, indent=1, default=np.generic.item) + "\n"


def write_document(path: Path, kind: str, version: int, document: dict[str, Any]) -> None:
    write_atomically(path, document_text(kind, version, document).encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or cut short; it is not valid JSON: {error}"
        ) from error


def read_document(path: Path, kind: str, schemas: Schemas) -> tuple[dict[str, Any], int]:
    """The checked contents of a JSON file, and its format version."""
    return checked_document(read_json(path), path, kind, schemas)


def checked_document(
    document: Any, path: Path | str, kind: str, schemas: Schemas
) -> tuple[dict[str, Any], int]:
    """The document without its stamp, and its version, once it fits that version's schema.

    Raises:
        InputError: with one line that names the file and the first fault.
    """
    version = stated_version(document, path, kind, schemas)
    contents = {key: value for key, value in document.items() if key not in ("format", "version")}
    try:
        return schemas[version].model_validate(contents).model_dump(), version
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {first_fault(error)}") from error


def stated_version(document: Any, path: Path | str, kind: str, known: Collection[int]) -> int:
    """Raises InputError unless the document is stamped with this format, in a known version."""
    if not isinstance(document, dict) or document.get("format") != kind:
        raise InputError(f'{path} is not a {kind}: it lacks "format": "{kind}"')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f'{path} is damaged: "version" must be a whole number, got {version!r}')
    if version not in known:
        raise InputError(
            f"{path} has format version {version}, and this qrc-hw reads up to version "
            f"{max(known)}; it needs a newer qrc-hw"
        )
    return version


def first_fault(error: ValidationError) -> str:
    """In one line."""
    fault = error.errors()[0]
    places: list[str] = []
    for part in fault["loc"]:
        if isinstance(part, int) and places:  # entry 3 of "qubits" is qubit 3
            places[-1] = f"{places[-1].removesuffix('s')} {part}"
        else:
            places.append(str(part))
    *outer, entry = places or ["the document"]
    if fault["type"] == "missing":
        problem = f"the entry {entry!r} is missing"
    elif fault["type"] == "extra_forbidden":
        problem = f"the entry {entry!r} is unknown"
    elif fault["type"] == "value_error":
        problem = f"{entry}: {fault['ctx']['error']}"
    else:
        rule = "It should be true or false" if fault["type"] == "bool_type" else fault["msg"]
        problem = f"{entry} is {reprlib.repr(fault['input'])}. {rule}"
    return " ".join(": ".join([*outer, problem]).split())


def packed_arrays(arrays: dict[str, Any]) -> bytes:
    """The contents of an .npz file."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    write_atomically(path, packed_arrays(arrays))


def checked_array(
    arrays: dict[str, np.ndarray], name: str, kinds: str, shape: tuple[int | None, ...]
) -> np.ndarray:
    """The named array, for use inside `intact`.

    Args:
        kinds: the kinds of dtype that it may have, as NumPy's letters, such as "iu".
        shape: None for an axis of any length but 0.
    """
    array = arrays[name]
    if array.dtype.kind not in kinds:
        raise ValueError(f"the array {name!r} has the wrong type, {array.dtype}")
    axes = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or not array.size or any(n not in (None, m) for m, n in axes):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise ValueError(f"the array {name!r} has the shape {array.shape}, not ({wanted})")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"the array {name!r} holds NaN or infinity")
    return array


def read_arrays(path: Path, most_bytes: float = math.inf) -> dict[str, np.ndarray]:
    require_file(path, math.inf)
    with intact(path), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        require_unpacked_size(path, size, most_bytes)
        require_memory(f"unpacking {path}", lambda n: n * 10**6, size // 10**6, "MB")
        return {name.removesuffix(".npy"): _member(archive, name) for name in archive.namelist()}


def _member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    try:
        return np.lib.format.read_array(archive.open(name))
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        array = name.removesuffix(".npy")
        raise InputError(
            f"the array {array} holds Python objects, which are pickles and are never loaded. Save "
            f"text as {array}.astype(str), and pad signals of unequal lengths with NaN"
        ) from error


@contextmanager
def intact(path: Path, advice: str = "") -> Iterator[Path]:
    """Turns whatever a damaged or cut-off file raises into an error that names it."""
    try:
        yield path
    except InputError as error:
        named = str(error) if str(path) in str(error) else f"{path}: {error}"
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

"""Versioned JSON documents."""

import json
from pathlib import Path
from typing import Any

from qrc_hw.errors import InputError
from qrc_hw.tables import read_text


def stamp(kind: str, version: int) -> dict[str, Any]:
    return {"format": kind, "version": version}


def read_document(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """The document without its stamp, once that has been checked."""
    try:
        document = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(document, dict) or document.pop("format", None) != kind:
        raise InputError(f'{path} is not a {kind}: it lacks "format": "{kind}"')
    if (version := document.pop("version", None)) != newest:
        raise InputError(
            f"{path} has format version {version!r}, and this qrc-hw reads version {newest}; "
            "a later version needs a newer qrc-hw"
        )
    return document

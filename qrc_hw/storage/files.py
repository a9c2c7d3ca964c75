"""A user's file as bytes or text, within a limit on its size."""

import gzip
import logging
import zlib
from pathlib import Path

from qrc_hw.errors import InputError

MAX_FILE_BYTES = 256 * 10**6
# Its remark on bytes that are no text would come before our own refusal.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def suffix_of(path: Path) -> str:
    """A file's suffix in lower case, and without a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path, limit: float = MAX_FILE_BYTES) -> None:
    """Raise InputError unless this is a file of at most so many bytes."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path} is {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB")


def require_unpacked_size(path: Path, size: int, limit: float = MAX_FILE_BYTES) -> None:
    """Raise InputError if a file unpacks to more than so many bytes."""
    if size > limit:
        raise InputError(f"{path} unpacks to more than the limit of {limit / 1e6:,.0f} MB")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The file's contents, unpacked if its name ends in .gz."""
    require_file(path, limit)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            data = file.read(limit + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from error
    require_unpacked_size(path, len(data), limit)
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """A file's text, from UTF-8, Windows-1252, or what a byte-order mark says. Lines end in \\n."""
    from bs4 import UnicodeDammit  # only here, so that other work starts without it

    if not (data := read_bytes(path, limit)):
        return ""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not text, nor in a format that qrc-hw reads")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

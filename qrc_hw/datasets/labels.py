"""Class labels read from files."""

import unicodedata
from pathlib import Path

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.tables import is_number


def tidy_label(cell: str) -> str:
    """One spelling for each whole number, so that 1, 1.0 and 1.0000000e+00 are one class."""
    cell = unicodedata.normalize("NFC", cell.strip())
    if is_number(cell) and not cell.isdigit():
        number = float(cell.replace(",", "."))
        return str(int(number)) if number.is_integer() else repr(number)
    return cell


def checked_labels(path: Path, cells: list[str], line_numbers: np.ndarray) -> np.ndarray:
    labels = [tidy_label(cell) for cell in cells]
    spellings: dict[str, str] = {}
    for label, line in zip(labels, line_numbers, strict=True):
        if label.casefold() in ("nan", "#n/a"):
            label = ""
        if not label or len(label) > 200:
            raise InputError(
                f"{path}, line {line}: the label is {'too long' if label else 'missing'}"
            )
        # Single letters may well be classes in both cases; words are not.
        other = spellings.setdefault(label.casefold() if len(label) > 1 else label, label)
        if other != label:
            raise InputError(
                f"{path}, line {line}: the labels {other!r} and {label!r} differ only in letter "
                "case; spell them alike, or give them different names"
            )
    return np.array(labels)

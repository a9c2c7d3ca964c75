"""The labels of signals: checked as they are read, and matched to classes or numbers."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import MISSING, is_number, value_of

_LONGEST = 200


def label_of(cell: str) -> str:
    """A cell as a label: as it is spelled, except that NumPy's 1.0000000e+00 becomes 1."""
    cell = unicodedata.normalize("NFC", cell.strip())
    if re.fullmatch(r"[+-]?\d\.\d{6,}e[+-]\d+", cell) and float(cell).is_integer():
        return str(int(float(cell)))
    return cell


def checked_labels(
    cells: Sequence[str] | np.ndarray, place: Callable[[int], str], what: str = "label"
) -> np.ndarray:
    """The labels in these cells. Raises InputError for one that is missing or misspelled.

    Args:
        place: says where the cell of this index stands in its file.
        what: what a message calls a label, such as "group".
    """
    codes, spellings = pd.factorize(np.asarray(cells, dtype=object))
    labels = [label_of(spelling) for spelling in spellings]
    # "None" and "NA" may be classes among words, but not among numbers.
    among_numbers = any(map(is_number, labels)) and all(
        is_number(label) or label.casefold() in MISSING for label in labels
    )
    missing = MISSING if among_numbers else ("", "nan", "#n/a", "?")
    seen: dict[str, str] = {}
    for code, label in enumerate(labels):
        # Single letters may well be classes in both cases; words are not.
        plain = unicodedata.normalize("NFKC", label).casefold() if len(label) > 1 else label
        other = seen.setdefault(plain, label)
        if label.casefold() in missing:
            problem = f"the {what} is missing"
        elif len(label) > _LONGEST:
            problem = f"the {what} has over {_LONGEST} characters"
        elif other != label and not is_number(label):
            problem = (
                f"the {what}s {other!r} and {label!r} differ only in letter case or form; spell "
                "them alike, or give them different names"
            )
        else:
            continue
        raise InputError(f"{place(int((codes == code).argmax()))}: {problem}")
    return np.array(labels)[codes]


def as_classes(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Labels in the spelling of another file's classes, such as 1 for 1.0."""
    if labels.dtype.kind != "U":
        return labels
    known = [str(name) for name in classes.tolist()]

    def spelled(label: str) -> str:
        if label in known or not is_number(label):
            return label
        equal = [name for name in known if is_number(name) and value_of(name) == value_of(label)]
        return equal[0] if len(equal) == 1 and value_of(label).is_integer() else label

    distinct, codes = np.unique(labels, return_inverse=True)
    return np.array([spelled(label) for label in distinct.tolist()])[codes]


def as_numbers(labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """The labels as numbers. Raises InputError, naming the signal, if one is not a number."""
    if labels.ndim != 1:
        raise InputError(f"each signal needs one number, but the labels are {labels.shape}")
    if labels.dtype.kind in "biuf":
        numbers = labels.astype(float)
    else:
        cells = labels.astype(str)
        numbers = np.array([value_of(cell) if is_number(cell) else np.nan for cell in cells])
    if (faulty := np.flatnonzero(~np.isfinite(numbers))).size:
        raise InputError(
            f"signal {names[faulty[0]]} has the label {str(labels[faulty[0]])!r}, which is not a "
            "finite number; name the column of numbers as the target (`Choices.label_column`), or "
            "use classify"
        )
    return numbers

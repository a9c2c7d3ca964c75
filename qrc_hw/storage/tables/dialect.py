"""How a table is spelled: its separator, its decimal mark and its comments."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import SPREADSHEET_ERROR, is_number

Row = list[str]
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # the mark may group thousands


@dataclass(frozen=True)
class Dialect:
    """How a table's rows are spelled, as far as the parser must know.

    Attributes:
        spelled: the columns whose text will probably be wanted, and not only their values.
        missing: the words that mark a missing cell in this file, beside the usual ones.
    """

    separator: str
    decimal: str
    width: int
    spelled: list[int]
    missing: Sequence[str]


def is_comment(line: str) -> bool:
    """Whether a line is a comment. A row such as `#2,0.5,1.5` or `#DIV/0!,4` is data."""
    if not (start := line[:200].lstrip(' \t"')).startswith(("#", "%")):
        return False
    first, *others = re.split(r"[\s,;|]", start.replace('"', ""))
    label, *cells = (cell.strip(' "#%') for cell in re.split(r"[\t,;|]", start))
    is_labelled = len(cells) > 2 and all(map(is_number, cells[:-1])) and not is_number(label)
    if is_labelled or SPREADSHEET_ERROR.fullmatch(first):
        return False
    return not first.strip("#%") or 2 * sum(map(is_number, others)) < max(1, sum(map(bool, others)))


def has_cells(line: str) -> bool:
    """Whether a line is neither empty nor a comment."""
    return bool(line.strip(' \t,;|"')) and not is_comment(line)


def split(line: str, separator: str) -> Row:
    """The cells of a line, without their quotes and surrounding spaces."""
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]


def separator_of(head: list[str], sample: list[str]) -> str:
    """What parts a table's cells, going by its first lines and a sample of later ones."""

    def score(separator: str) -> int:
        cells = [cell for line in sample[:9] for cell in line.split(separator) if separator in line]
        return sum(len(cell) for cell in cells if is_number(cell.strip(' "')))

    # Commas also mark decimals, and spaces occur inside dates and labels, so both come last.
    if found := [separator for separator in "\t;|" if score(separator) >= max(1, score(","))]:
        return found[0]
    head, sample = (
        [re.sub(r'"[^"]*"', "quoted", line) for line in lines] for lines in (head, sample)
    )
    if not any("," in line for line in sample):
        return " "
    if not all(is_number(word) for line in head + sample for word in line.split() if "," in word):
        return ","
    if (
        "," in head[0]
        and sample[-1].count(",") == 1
        and sum(map(is_number, sample[-1].split())) < 2
    ):
        raise InputError(
            f"a line such as {sample[-1].strip()!r} could be two cells, or hold a decimal comma; "
            "add a line that names the column(s)"
        )
    return " "


def decimal_mark(sample: list[Row], separator: str) -> str:
    """The decimal mark of these rows. Where 1,234 or 1.234 lacks it, that is no number."""
    numbers = [cell for row in sample for cell in row if is_number(cell)]
    certain = "".join(cell for cell in numbers if not GROUPED.fullmatch(cell))
    has_commas = "," in ("".join(numbers) if separator == ";" else certain)
    return "," if has_commas and "." not in certain else "."

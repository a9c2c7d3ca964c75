"""Which rows at the top of a table are titles, which are headings, and where the data begin."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import is_number, kind_of, role_of, value_of
from qrc_hw.storage.tables.dialect import Row

_UNIT = re.compile(
    r"[(\[].*[)\]]|sequence|seconds?|volts?|days?|[mµμunk]?[sv]|d|mag|e-?/s|-*", re.I
)
_NO_CLASS = re.compile(r"labels?|class(es)?|category|id|subject", re.IGNORECASE)


class Body:
    """What a table's rows of data look like, going by a sample from its later half."""

    def __init__(self, sample: list[Row]) -> None:
        self.cells = list(zip_longest(*sample, fillvalue=""))
        self.kinds = {}  # of the columns that are mostly filled
        for column, cells in enumerate(self.cells):
            kinds = Counter(kind for kind in map(kind_of, cells) if kind != "missing")
            if kinds and 2 * sum(map(bool, cells)) >= len(sample):
                self.kinds[column] = kinds.most_common(1)[0][0]
        self.typed = [column for column, kind in self.kinds.items() if kind != "word"]

    def repeats(self, column: int) -> bool:
        """Whether any cell of this column occurs twice in the sample."""
        return len(set(self.cells[column])) < len(self.cells[column])

    def split(self, rows: Iterable[Row], header: str | None) -> tuple[list[Row], int]:
        """Find the headings among the top rows, and the index of the first row of data.

        Any rows above the headings are titles.
        """
        headings: list[Row] = []
        first: list[Row] = []  # the rows of data so far
        start = 0
        for index, row in enumerate(rows):
            kinds = [
                kind_of(row[column]) if column < len(row) else "missing" for column in self.typed
            ]
            fits = [kind == self.kinds[c] for c, kind in zip(self.typed, kinds, strict=True)]
            clashes = len(kinds) - sum(fits) - kinds.count("missing")
            is_units = headings and not first and clashes
            is_gap = not clashes and kind_of(row[0]) == "missing"
            is_words = not any(fits) and (2 * clashes > len(kinds) or is_units)
            if is_words or (not (headings and first) and self._names_a_role(row)):
                headings, first, start = [row] if first else [*headings, row], [], index + 1
            elif first or headings or is_gap or sum(fits) + fits[0] > clashes:
                first.append(row)  # also with a faulty cell, which must be reported and not lost
            else:
                start = index + 1
            if all(fits) and len(first) > 1:
                break
        if header == "no":
            return [], start
        if first and not headings and (header == "yes" or self._heads_with_numbers(*first[:2])):
            return first[:1], start + 1
        has_units = len(headings) > 1 and all(
            _UNIT.fullmatch(c) or is_number(c) for c in headings[-1]
        )
        return headings[-2:] if has_units else headings[-1:], start

    def _names_a_role(self, row: Row) -> bool:
        """Whether a row has a heading such as the last of `0,10,20,label`.

        Above a column of words, only a word that no class would be called counts.
        """
        return any(
            role_of(cell) if column in self.typed else _NO_CLASS.fullmatch(cell)
            for column, cell in enumerate(row)
            if column in self.kinds and kind_of(cell) == "word" and cell not in self.cells[column]
        )

    def _heads_with_numbers(self, row: Row, below: Row | None = None) -> bool:
        """Whether a first row such as `0,1,2,3` is headings, as pandas writes them, or data."""
        filled = [cell for cell in row if cell]
        counts_columns = bool(filled) and filled == [str(n) for n in range(len(filled))]
        if not counts_columns and (not self._is_ramp(row) or self._is_ramp(below or [])):
            return False
        others = [
            (c, cell) for c, cell in enumerate(row) if self.kinds.get(c, "number") != "number"
        ]
        numbers = [cell for c, cell in enumerate(row) if self.kinds.get(c) == "number"]
        has_empty_corner = not row[0] and 0 in self.kinds
        clashes = any(is_number(cell) for _, cell in others) or "word" in map(kind_of, numbers)
        names_a_column = any(role_of(cell) and cell not in self.cells[c] for c, cell in others)
        if has_empty_corner or clashes or names_a_column:
            return True
        # A date, or a label that occurs below too, makes it a row of data.
        if any(
            kind_of(cell) == "date" or (cell in self.cells[column] and not role_of(cell))
            for column, cell in others
        ):
            return False
        if counts_columns and len(filled) >= 10 and (self._numbers(below or []) % 1).any():
            return True
        raise InputError(
            f"its first row ({', '.join(row[:6])}) could be headings or data; say which with "
            '`Choices(header="yes")` or `Choices(header="no")`'
        )

    def _is_ramp(self, row: Row) -> bool:
        """Whether a row's numbers rise in equal steps."""
        steps = np.diff(self._numbers(row))
        return len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], 0.02, 0)

    def _numbers(self, row: Row) -> np.ndarray:
        cells = [cell for c, cell in enumerate(row) if c in self.typed and is_number(cell)]
        return np.nan_to_num([value_of(cell) for cell in cells], posinf=0, neginf=0)

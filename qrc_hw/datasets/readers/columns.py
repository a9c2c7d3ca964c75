"""Gives each column of a table one role. docs/data.md states these rules."""

import re
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pandas as pd

from qrc_hw.datasets.choices import Choices, is_none, named
from qrc_hw.datasets.readers.samples import IF_MISSING, checked_samples
from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import find_heading, kind_of, plain_name, role_of, value_of
from qrc_hw.storage.tables.table import Table

_NUMBERED = re.compile(r"([^\W\d].*?|)[\s_.#-]*?(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(\D*)")
_ARCHIVE_NAME = re.compile(r"_(train|test)(\.csv|(?P<tabbed>\.tsv|\.txt|))(\.gz)?$", re.IGNORECASE)

_PARTS = {  # of a date, with the range of each
    "year": (1000, 2999),
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}
_SHORT_NAMES = {"yr": "year", "mo": "month"}
_ROWS = 10_000  # enough to tell


class Columns:
    """A table's columns, and the rules that give each a role.

    Each `take_` method removes what it finds from `free`. Whatever no layout uses is reported.

    Attributes:
        free: the columns that have no role yet.
        roles: the role that each column's heading names, or None.
        chosen, group: the columns that `choices` gives as the samples, and as the groups.
    """

    def __init__(self, table: Table, choices: Choices) -> None:
        self.table, self.choices = table, choices
        self.roles = [role_of(name) if name else None for name in table.names]
        self.n_numbers, self.n_texts = (~np.isnan(table.values)).sum(0), table.is_text.sum(0)
        self.kind, self.codes = cache(self._kind), cache(self._codes)
        # A Tektronix scope writes its settings beside the data, in the first three columns.
        first = plain_name(table.text(0)[0]) if table.is_text[0, 0] else ""
        self.is_tektronix = first == "record length"
        self.free = list(range(3 if self.is_tektronix else 0, len(table.names)))
        self.chosen = self.take([self.find(name) for name in choices.columns])
        self._given = {
            role: [] if is_none(name) else self.take([self.find(name)])
            for role, name in [
                ("time", choices.time_column),
                ("label", choices.label_column),
                ("identifier", choices.id_column),
            ]
            if name is not None
        }
        self.group = None
        if (group := named(choices.group_column)) is not None:
            self.group = self.find(group)
            if self.roles[self.group] != "identifier":  # which may also tell the signals apart
                self.take([self.group])
        for column in self._misleading_headings():
            self.roles[column] = None

    def find(self, wanted: str) -> int:
        """The column that has this heading or number. Raises InputError unless there is one."""
        if (found := find_heading(self.table.names, wanted)) is not None:
            return found
        everything = self.table.describe(*range(len(self.table.names)))
        raise InputError(f"{self.table.name} has no single column {wanted!r}; it has {everything}")

    def take(self, columns: list[int]) -> list[int]:
        """Remove these columns from `free`, and return them."""
        taken = set(columns)
        self.free = [column for column in self.free if column not in taken]
        return columns

    def of_kind(self, *kinds: str) -> list[int]:
        """The free columns whose cells are mostly of one of these kinds."""
        return [column for column in self.free if self.kind(column) in kinds]

    def plain_numbers(self) -> list[int]:
        """The free columns of numbers whose headings name no role."""
        return [column for column in self.of_kind("number") if not self.roles[column]]

    def headed(self, *roles: str) -> list[int]:
        """The free columns that are not empty, and whose headings name one of these roles."""
        return [c for c in self.free if self.roles[c] in roles and self.kind(c) != "empty"]

    def left_out(self, used: list[int]) -> list[str]:
        """Remarks on the parts of the table that are not used, if these columns are."""
        unused = sorted(set(np.flatnonzero(self.n_numbers + self.n_texts).tolist()) - set(used))
        return (
            [*self.table.left_out, self.table.describe(*unused)] if unused else self.table.left_out
        )

    def samples(
        self, columns: list[int], rows: np.ndarray | slice = slice(None), are_steps: bool = False
    ) -> tuple[np.ndarray, list[str]]:
        """The samples in these columns, with NaN where missing, and notes on what marked those.

        Args:
            are_steps: whether the columns are the steps of signals, and not channels.
        """
        table = self.table
        values = table.numbers(columns, rows, IF_MISSING)

        def place(row: int, column: int, *_: int) -> str:
            line = table.place(np.arange(len(table.values))[rows][row])
            return f"{table.name}, {line}, {table.describe(columns[column])}"

        marked, notes = checked_samples(
            values[..., None] if are_steps else values, self.choices, place
        )
        return marked.reshape(values.shape), notes

    def take_indices(self) -> list[int]:
        """Take the row numbers: headed as such, under pandas' empty corner, or at either edge."""
        names, numbers, found = self.table.names, self.of_kind("number"), self.headed("index")
        for column in {*numbers[:1], *numbers[-1:]}:
            values = self.table.values[:1000, column]
            counts = len(values) > 2 and values[0] in (0, 1) and (np.diff(values) == 1).all()
            is_corner = column == 0 and not names[0] and len(names) > 1 and all(names[1:])
            if is_corner or (counts and not self.roles[column] and column not in self.numbered()):
                found.append(column)
        return self.take(sorted(found))

    def take_named_time(self) -> list[int]:
        """Take the time column that was chosen, or else the `named_times`."""
        return self._given["time"] if "time" in self._given else self.take(self.named_times())

    def named_times(self) -> list[int]:
        """The free columns that are headed as a time or hold dates; a date may span several."""
        dated = [c for c in self.of_kind("date") if self.roles[c] not in ("label", "identifier")]
        return sorted({*self.headed("time"), *dated})

    def take_rising_time(self) -> list[int]:
        """Take the first of several columns of numbers as the time, if it only rises or falls."""
        numbers = self.of_kind("number")
        if "time" in self._given or len(numbers + self.chosen) < 2 or not numbers:
            return []
        is_first = numbers[0] < min(self.chosen, default=len(self.roles))
        return self.take(
            numbers[:1] if is_first and is_monotonic(self.table.values[:, numbers[0]]) else []
        )

    def take_identifiers(self) -> list[int]:
        """Take the columns that name each row's signal: the chosen one, or those headed so."""
        if "identifier" in self._given:
            return self._given["identifier"]
        return self.take(self.headed("identifier"))

    def take_label(self, indices: list[int]) -> int | None:
        """Take the column of labels: the chosen one, one headed so, or one that looks so."""
        if "label" in self._given:
            return next(iter(self._given["label"]), None)
        found = self.headed("label") or self.headed("group") or self._labels_by_content(indices)
        if len(found) > 1:
            raise self._unclear_labels(sorted(found))
        return next(iter(self.take(found)), None)

    def signal_numbers(self, identifiers: list[int], filled: np.ndarray) -> np.ndarray:
        """For each filled row, the number of its signal. They count from 0 as they first appear."""
        table, signal = self.table, np.zeros(len(filled), np.int64)
        for column in identifiers:
            if (unnamed := filled & ~table.is_filled(column)).any():
                line = table.place(unnamed.argmax())
                raise InputError(f"{table.name}, {line}: {table.describe(column)} is empty")
            codes = self.codes(column)
            signal = pd.factorize(signal * (codes.max() + 2) + codes)[0] if signal.any() else codes
        return signal if filled.all() else pd.factorize(signal[filled])[0]

    def numbered(self) -> set[int]:
        """The columns that belong to any of the `families`."""
        return {column for family in self.families() for column in family}

    def stem_of(self, column: int) -> str:
        """The heading of a column of a family, without its number."""
        match = _NUMBERED.fullmatch(self.table.names[column].lstrip("-"))
        assert match is not None
        return (match[1] + match[3]).strip(" _.#-[]()")

    def families(self) -> list[dict[int, float]]:
        """Each run of three or more headings such as s1, s2, s3: its columns and their numbers."""
        by_stem: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
        for column in self.free:
            if match := _NUMBERED.fullmatch(self.table.names[column].lstrip("-")):
                sign = -1 if self.table.names[column].startswith("-") else 1
                by_stem[match[1], match[3]][column] = sign * value_of(match[2])
        return [family for family in by_stem.values() if len(family) >= 3]

    def _misleading_headings(self) -> list[int]:
        """The columns of samples that are headed like a time or an index, as a price index is."""
        values = self.table.values
        indices = [c for c in self.headed("index") if (values[:1000, c] % 1 > 0).any()]
        found = [column for column in indices if not is_monotonic(values[:, column])]
        if headed := [c for c in self.headed("time") if self.kind(c) == "number"]:
            found += _samples_among(self.table, headed, self.choices, bool(self.of_kind("date")))
        return found

    def _codes(self, column: int) -> np.ndarray:
        """A number for each distinct cell, in the order of their first rows."""
        cells = self.table.text(column) if self.n_texts[column] else self.table.values[:, column]
        # Long tables repeat each cell many times in a row.
        starts = run_starts(cells)
        runs = pd.Index(cells[starts]).str.strip() if self.n_texts[column] else cells[starts]
        return np.repeat(pd.factorize(runs)[0], np.diff(starts, append=len(cells)))

    def recurs(self, column: int) -> bool:
        """Whether any cell of this column occurs twice."""
        top = pd.Series(self.table.values[:_ROWS, column]).dropna()
        return (
            not top.is_unique
            or self.codes(column).max() + 1 < self.n_numbers[column] + self.n_texts[column]
        )

    def repeats(self, column: int, share: float = 1 / 2) -> bool:
        """Whether this column has few distinct cells, as a column of labels does."""
        return self.codes(column).max() < max(3, int(share * len(self.table.values)))

    def _labels_by_content(self, indices: list[int]) -> list[int]:
        """The columns that look like labels: repeated words, or whole numbers beside samples."""
        numbers, values, numbered = self.of_kind("number"), self.table.values, self.numbered()
        words = [column for column in self.of_kind("word") if self.repeats(column, 3 / 4)]
        beside = [column for column in numbers if numbered and column not in numbered]
        edges = {*numbers[:1], *numbers[-1:]} if len(numbers) > 1 else set()
        whole = [c for c in beside or sorted(edges) if is_whole(values[:, c]) and self.repeats(c)]
        varying = [column for column in whole if self.codes(column).max() > 0]
        # The UCR archive's files have no headings, and their labels first.
        if (archived := _ARCHIVE_NAME.search(self.table.name)) and not any(self.table.names):
            is_class = 0 in indices or self.kind(0) == "word" or self.repeats(0, 3 / 4)
            if (0 in varying and archived["tabbed"] is not None) or (
                is_class and not words + varying
            ):
                return [0]
        inner = [column for column in numbers if column not in whole][:100]
        if beside or (varying and not is_whole(values[:, inner])):
            return words + varying
        if whole and not words:
            raise self._unclear_labels(whole)  # they may as well be samples
        return words

    def _unclear_labels(self, columns: list[int]) -> InputError:
        return InputError(
            f"{self.table.name}: the labels could be in {self.table.describe(*columns)}; "
            'choose with `Choices.label_column`, or say `Choices(label_column="none")`'
        )

    def _kind(self, column: int) -> str:
        """What most cells of a column are: "number", "date" or "word"; or else "empty"."""
        n_texts, n_numbers = self.n_texts[column], self.n_numbers[column]
        if not n_texts:
            return "number" if n_numbers else "empty"
        rows = np.flatnonzero(self.table.is_text[:, column])
        cells = self.table.text(column)[rows[:: len(rows) // 20 + 1]]
        kind = Counter(kind_of(cell.strip()) for cell in cells).most_common(1)[0][0]
        # Classes such as 1, 2 and #3 repeat; one faulty cell among numbers does not.
        is_class = (
            kind == "word" and n_texts > 1 and self.repeats(column, 0.1) and 4 * n_texts > n_numbers
        )
        return kind if n_texts > n_numbers or is_class else "number"


def run_starts(cells: np.ndarray) -> np.ndarray:
    """Where each run of equal cells begins."""
    return np.r_[0, np.flatnonzero(cells[1:] != cells[:-1]) + 1]


def is_whole(values: np.ndarray) -> bool:
    """Whether most values are present, and all of those are whole numbers."""
    present = values[np.isfinite(values)]
    return 2 * present.size > values.size and bool((present == present.round()).all())


def is_monotonic(values: np.ndarray) -> bool:
    """Whether the values only rise or only fall, with few ties."""
    steps = np.diff(values[np.isfinite(values)])
    one_way = (steps >= 0).all() or (steps <= 0).all()
    return len(steps) >= 2 and bool(one_way) and int(np.count_nonzero(steps)) > 0.9 * len(steps)


def date_parts(table: Table, columns: list[int]) -> dict[str, int]:
    """Among these columns, those headed year, month and so on, from the largest part down."""
    names = {column: plain_name(table.names[column]) for column in columns}
    headed = {_SHORT_NAMES.get(name, name): column for column, name in names.items()}
    return {part: headed[part] for part in _PARTS if part in headed}


def _samples_among(table: Table, headed: list[int], choices: Choices, has_dates: bool) -> list[int]:
    """Among columns of numbers that are headed like times, those that hold samples.

    A temperature T is one: it is headed like a time, but does not run like one.
    """
    has_time = has_dates or named(choices.time_column) is not None
    parts = date_parts(table, list(range(len(table.names))))
    is_whole_date = "year" in parts and "month" in parts and not has_time
    of_date = [
        column
        for part, column in parts.items()
        if is_whole_date or _fits(_top(table, column), part, "month" in parts)
    ]
    others = [c for c in headed if c not in of_date and not _runs_like_a_time(table, c)]
    if has_time or len(others) < len(headed):
        return others
    # Nothing else gives the times, so one of these does, though its rows may be in any order.
    possible = [column for column in headed if _may_be_the_time(table, column, choices)]
    possible.sort(key=lambda c: (_one_way(_top(table, c)) < 0.5, _is_t(table.names[c])))
    return [column for column in headed if column not in possible[:1]]


def _runs_like_a_time(table: Table, column: int) -> bool:
    """Whether a column counts or goes one way. A temperature T may too, and is ruled out."""
    heading, values = table.names[column], _top(table, column)
    if _is_capital_t(heading):
        return False
    return _counts(values) or (_one_way(values) == 1 and not _is_t(heading))


def _may_be_the_time(table: Table, column: int, choices: Choices) -> bool:
    """Whether a column can be the time of a table that has no better one."""
    heading, values = table.names[column], _top(table, column)
    if _counts(values) or (len(set(values)) == len(values) and _counts(np.sort(values))):
        return True
    if _is_capital_t(heading):
        return column == 0 and _one_way(values) > 0.8
    has_ids = choices.id_column is not None or "identifier" in map(role_of, table.names)
    is_doubtful = _is_t(heading) or plain_name(heading) == "ds" or is_none(choices.time_column)
    return has_ids or not is_doubtful or _one_way(values) > 0.3


def _is_t(heading: str) -> bool:
    return plain_name(heading).split()[0] == "t"


def _is_capital_t(heading: str) -> bool:
    return _is_t(heading) and heading.lstrip(" ([_").startswith("T")


def _top(table: Table, column: int) -> np.ndarray:
    """The numbers in a column's first rows."""
    values = table.values[:_ROWS, column]
    return values[np.isfinite(values)]


def _fits(values: np.ndarray, part: str, has_month: bool) -> bool:
    """Whether the values can be this part of a date. Without a month, a day may be anything."""
    low, high = _PARTS[part]
    is_inside = ((low <= values) & (values <= high) & (values % 1 == 0)).all()
    return bool(is_inside) and (part != "day" or has_month)


def _changes(values: np.ndarray) -> np.ndarray:
    steps = np.diff(values)
    return steps[steps != 0]


def _counts(values: np.ndarray) -> bool:
    """Whether the values mostly change by one amount, as a clock or a calendar does."""
    if not (changes := _changes(values)).size:
        return True
    usual = np.quantile(changes, 0.5, method="lower")
    return bool(np.mean(np.abs(changes / usual - 1) < 0.05) >= 0.7)


def _one_way(values: np.ndarray) -> float:
    """1 if the values only rise or only fall, and 0 if they do both equally often."""
    changes = _changes(values)
    return abs(float(np.sign(changes).mean())) if changes.size else 1.0

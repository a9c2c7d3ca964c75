"""What a single cell is, and what a heading says about its column."""

import calendar
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MISSING: tuple[str, ...] = ("", "nan", "na", "n/a", "#n/a", "null", "none", "?", "--", "-")
MISSING += tuple("*" * n for n in range(3, 9))  # as Fortran fills a field
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z]+(/0)?[!?])")
CLOCK = r"(?:-?\d+ days? \+?)?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
QUARTER = r"\d{4}[- ]?Q[1-4]|Q[1-4] \d{4}"

_NUMBER = re.compile(r"[+-]?((\d+([.,]\d+|\.)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE)
_MONTH_NUMBERS = {"sept": 9} | {
    name.casefold(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names[1:], 1)
}
_MONTHS = "|".join(_MONTH_NUMBERS)
_DATES = (
    rf"{CLOCK}(?![\d;]).*",
    r"(?!\d\.\d\.\d$)\d{1,4}([-/.])\d\d?\1\d{1,4}([T, ].*)?",
    r"\d{4}[-/]\d\d?|\d\d?[-/]\d{4}|\d{4}[- ]?[MW]\d\d|\d{8}T\d{4,6}Z?",
    QUARTER,
    rf"(?=.*\d)(.*\W|\d+)?({_MONTHS})(?![a-z_]).*",
)
_DATE = re.compile("|".join(_DATES), re.IGNORECASE)
# A time's heading may go on with a unit, but not with a number: "t 1", "t 2", … head samples.
_ROLES = {
    "error": r"(.* )?(err|error|sigma|uncertainty|quality|flags?)",
    "label": r"(.* )?(labels?|class(es)?|target|category)( (id|name|val|value))?",
    "group": r"group",
    "time": r"(t|(elapsed |date )?times?|timestamp|date|datetime|seconds?|minute|hour|days?|month"
    r"|year|yr|mo|(time ?)?step|[bhm]?[kt]?jd)( \D*)?|ds",
    "index": r"index|idx|unnamed( \d+)?|row|sample|cadenceno",
    "identifier": r"(.* )?id|name|file ?(name)?|(subject|patient|participant|user|trial|run|session"
    r"|series|record|recording|instance|case|star)( (no|number|name))?",
}

GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # the mark may group thousands


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell) is not None


def value_of(number: str) -> float:
    """The value of a cell that `is_number`."""
    return float(number.replace(",", "."))


def kind_of(cell: str) -> str:
    """A cell's kind: "missing", "number", "date" or "word". A misspelled number is a number."""
    if cell.casefold() in MISSING:
        return "missing"
    if is_number(cell) or SPREADSHEET_ERROR.fullmatch(cell):
        return "number"
    if len(cell) < 60 and _DATE.fullmatch(cell):
        return "date"
    return "number" if re.fullmatch(r"[-+($€]*\.?\d[\d\WeE]*", cell) else "word"


def plain_name(heading: str) -> str:
    """A heading in lower case, with single spaces between its words."""
    return " ".join(re.findall(r"[^\W_]+", heading.casefold()))


def month_of(heading: str) -> int | None:
    """The number of the month that a heading names, if it names one."""
    return _MONTH_NUMBERS.get(plain_name(heading))


def role_of(heading: str) -> str | None:
    """What a heading calls its column, if it is one of the words in `_ROLES`."""
    name = plain_name(heading)
    return next((role for role, words in _ROLES.items() if re.fullmatch(words, name)), None)


def numbers_in(
    cells: np.ndarray, decimal: str, missing: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value, and whether it is text. A word in `missing` is neither."""
    is_text = cells == cells  # all but NaN
    rows = np.flatnonzero(is_text)
    if not any(is_number(str(cell).strip()) for cell in cells[rows[:: len(rows) // 200 + 1]]):
        return np.full(len(cells), np.nan), is_text
    codes, distinct = pd.factorize(cells)
    written = [*(str(cell).strip() for cell in distinct), ""]  # the last is for code -1, NaN
    values = np.array([_value(cell, decimal) for cell in written])
    marks = {*MISSING, *map(str.casefold, missing)}
    is_missing = np.array([cell.casefold() in marks for cell in written])
    return values[codes], (np.isnan(values) & ~is_missing)[codes]


def _value(cell: str, decimal: str) -> float:
    is_readable = is_number(cell) and (decimal in cell or not GROUPED.fullmatch(cell))
    return value_of(cell) if is_readable else np.nan


def find_heading(headings: Sequence[str], wanted: str) -> int | None:
    """The index of the one heading that is this, or has this number, counted from 1; else None."""
    plain = [plain_name(heading) for heading in headings]
    if headings.count(wanted) == 1:  # t and T may both be there
        return headings.index(wanted)
    if plain.count(plain_name(wanted)) == 1:
        return plain.index(plain_name(wanted))
    return int(wanted) - 1 if wanted.isdecimal() and 1 <= int(wanted) <= len(plain) else None

"""The choices that settle how an ambiguous file is read."""

from collections.abc import Iterable
from typing import Annotated, Literal, cast

from pydantic import Field

from qrc_hw.errors import InputError
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import OneOrMore
from qrc_hw.storage.tables.cells import is_number, value_of

OF_SAMPLES = ("missing", "repeated_times", "spacing")  # these apply to any samples that have times

NameOrNumber = Annotated[str, Field(coerce_numbers_to_str=True)]
# "none" says that there is no such column, so a file leaves out a name that is not set.
Name = Annotated[NameOrNumber | None, Field(exclude_if=lambda name: name is None)]


class Choices(Settings):
    """How to read an ambiguous file. A column is a heading, or a number counted from 1.

    Attributes:
        columns: the column that holds a series, or one for each channel; or an array's name.
        time_column: the column of times, or "none", which leaves the rows in their order.
        label_column: what is to be predicted: the labels of a set of signals, or "none" if it has
            none. For a series, the column that holds it.
        layout: whether a table has its signals in "rows" or in "columns", or is "long", with a row
            for each sample. A series with a year and its twelve months in each row is "months".
        id_column: the column that says which signal or series a row belongs to; "none" if there
            is none.
        header: "yes" or "no": whether a first row of numbers is headings.
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/03.
        sheet: a workbook's sheet, by its name or number.
        group_column: the column or array that says whose signal each is, such as a subject or a
            star. The signals of one group then stay on one side of a split.
        missing: a number or word that marks a missing sample, such as -999, or several. With
            "none" among them, no other number is suspected of being such a mark.
        repeated_times: of rows that have the same time, take the "first", the "last" or the
            "mean"; or "keep" each as a step of its own, in the order of the file.
        spacing: "rows" makes each row one step, in order of time, so that holidays and nights are
            no gaps. "times" makes every absent time a gap, weekends too.
        series: the name of one of the series in a file that holds several, or "all".
    """

    columns: OneOrMore[NameOrNumber] = ()
    time_column: Name = None
    label_column: Name = None
    layout: Literal["rows", "columns", "long", "months"] | None = None
    id_column: Name = None
    header: Literal["yes", "no"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    sheet: Name = None
    group_column: Name = None
    missing: OneOrMore[str | int | float] = ()
    repeated_times: Literal["first", "last", "mean", "keep"] | None = None
    spacing: Literal["rows", "times"] | None = None
    series: Name = None

    def __post_init__(self) -> None:
        marks = cast(Iterable[object], self.missing)
        object.__setattr__(self, "missing", tuple(str(mark).strip() for mark in marks))

    @property
    def missing_numbers(self) -> list[float]:
        """The numbers among `missing`."""
        return [value_of(mark) for mark in self._marks if is_number(mark)]

    @property
    def missing_words(self) -> list[str]:
        """The words among `missing`, without "none"."""
        return [mark for mark in self._marks if not is_number(mark) and not is_none(mark)]

    @property
    def trusts_numbers(self) -> bool:
        """Whether `missing` says, by "none", that every number which it does not list is real."""
        return any(map(is_none, self._marks))

    @property
    def _marks(self) -> tuple[str, ...]:
        return cast(tuple[str, ...], self.missing)

    def require_only(self, source: object, *usable: str) -> None:
        """Raise InputError if any choice but the usable ones is made.

        Args:
            source: the file or data that is being read, for the message.
            *usable: the names of the choices that apply to it.
        """
        self.refuse(source, *(name for name in vars(self) if name not in usable))

    def refuse(self, source: object, *names: str) -> None:
        """Raise InputError if any of these choices is made.

        Args:
            source: the file or data that is being read, for the message.
            *names: the names of the choices that do not apply to it.
        """
        for name in names:
            if (value := getattr(self, name)) and not is_none(value):
                raise InputError(f"`Choices.{name}` does not apply to {source}; leave it out")

    def refuse_words(self, source: object) -> None:
        """Raise InputError if `missing` has a word.

        Args:
            source: the file or data that is being read, which holds only numbers.
        """
        if words := self.missing_words:
            raise InputError(
                f'`Choices(missing="{words[0]}")` is a word, and {source} holds only numbers'
            )


def is_none(choice: object) -> bool:
    """Whether the user has said that there is no such column."""
    return isinstance(choice, str) and choice.lower() == "none"


def named(choice: str | None) -> str | None:
    """The column that a choice names; None if it was not made, or says that there is none."""
    return None if is_none(choice) else choice

"""The options that settle an ambiguous file."""

from collections.abc import Sequence
from dataclasses import dataclass

from qrc_hw.errors import InputError, check_choice


@dataclass(frozen=True)
class Choices:
    """What settles an ambiguous file. A column is a heading, or a number counted from 1.

    Args:
        columns: the column that holds a series, or one for each channel; or an array's name.
        time_column, label_column: "none" if there is none.
        layout: whether a table has its signals in "rows" or in "columns", or is "long", with a row
            for each sample.
        id_column: the column that says which signal a row belongs to; "none" if there is none.
        header: "yes" or "no": whether a first row of numbers is headings.
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/03.
        sheet: a workbook's sheet, by its name or number.
        group_column: the column or array that says whose signal each is, such as a subject or a
            star. The signals of one group then stay on one side of a split.
    """

    columns: Sequence[str] = ()
    time_column: str | None = None
    label_column: str | None = None
    layout: str | None = None
    id_column: str | None = None
    header: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    group_column: str | None = None

    def __post_init__(self) -> None:
        columns = (self.columns,) if isinstance(self.columns, str) else tuple(self.columns)
        object.__setattr__(self, "columns", columns)
        check_choice("--layout", self.layout or "rows", ("rows", "columns", "long"))
        check_choice("--header", self.header or "yes", ("yes", "no"))
        check_choice("--date-order", self.date_order or "dmy", ("dmy", "mdy", "ymd"))

    def require_only(self, source: object, *usable: str) -> None:
        """Raise InputError if a choice is made that this source has no use for."""
        for name, value in vars(self).items():
            if value and name not in usable and not is_none(value):
                option = "--column" if name == "columns" else f"--{name.replace('_', '-')}"
                raise InputError(f"{option} does not apply to {source}; leave it out")


def is_none(choice: object) -> bool:
    """Whether the user has said that there is no such column."""
    return isinstance(choice, str) and choice.lower() == "none"

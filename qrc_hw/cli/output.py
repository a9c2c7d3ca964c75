"""The one renderer. Results go to standard output, and everything else to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from qrc_hw.cli.wording import in_options

if TYPE_CHECKING:
    from qrc_hw.workflow.result import Report


def note(message: str) -> None:
    """Print a message on standard error, in the command's words."""
    print(in_options(message), file=sys.stderr)


def print_json(result: Any) -> None:
    """Print plain data as JSON."""
    print(json.dumps(result, indent=2, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, whose cells are never read as markup or as control characters."""
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", str(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_report(report: "Report") -> None:
    """Print a result's lines and tables."""
    for part in report:
        if isinstance(part, str):
            print(in_options(part))
        else:
            print_table(*part)

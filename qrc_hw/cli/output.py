"""Results go to standard output, and everything else to standard error."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from qrc_hw.cli.wording import in_options

if TYPE_CHECKING:
    from pandas import DataFrame


def note(message: str) -> None:
    print(in_options(message), file=sys.stderr)


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", str(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_frame(frame: "DataFrame") -> None:
    def shown(value: object) -> object:
        return (
            value if not isinstance(value, float) else "" if math.isnan(value) else f"{value:.4g}"
        )

    rows = frame.dropna(axis="columns", how="all")
    headings = [str(name).replace("_", " ") for name in rows.columns]
    print_table(headings, [list(map(shown, row)) for row in rows.itertuples(index=False)])


def records(frame: "DataFrame") -> list[dict[str, Any]]:
    """Rows for JSON, with null for what is missing."""
    return json.loads(frame.to_json(orient="records", double_precision=15))

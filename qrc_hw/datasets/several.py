"""Files that hold several series, of which one is chosen, or all."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.grid import Times
from qrc_hw.datasets.roles import Columns, is_whole, run_starts
from qrc_hw.errors import InputError

_MOST_CANDIDATES = 6


def chosen_series(source: str, names: Sequence[str], choices: Choices, hint: str = "") -> list[int]:
    """The indices of the series that `choices.series` asks for.

    Args:
        source: says which file has them, as the start of a sentence.
        hint: ends the refusal if none was asked for.
    """
    wanted = None if choices.series is None else str(choices.series).strip()
    for spell in (str, str.casefold):
        if found := [n for n, name in enumerate(names) if wanted and spell(name) == spell(wanted)]:
            return found
    if (wanted or "").lower() == "all" or (wanted is None and len(names) == 1):
        return list(range(len(names)))
    listed = ", ".join([*map(repr, names[:8]), *["…"] * (len(names) > 8)])
    lacking = "" if wanted is None else f", and none is {wanted!r}"
    raise InputError(
        f"{source} {len(names):,} series ({listed}){lacking}. Choose one, as with "
        f'`Choices(series="{names[0]}")`, or give `Choices(series="all")` to screen them all{hint}'
    )


def take_series_identifiers(columns: Columns, headed: list[int], times: Times | None) -> list[int]:
    """Take the columns that tell a table's series apart; none if it holds one series.

    Args:
        headed: the columns that were chosen as identifiers, or are headed so.
    """
    if columns.choices.id_column is not None:
        return headed
    if times is not None and (found := _explaining_repeats(columns, headed, times.values)):
        return columns.take(found)
    if _names_one(columns.choices):
        return headed
    return [column for column in headed if _parts_rows(columns.codes(column), times is not None)]


def series_rows(columns: Columns, identifiers: list[int]) -> dict[str, np.ndarray | slice]:
    """The rows of each chosen series, by its name. A table of one series has no name for it."""
    table, choices = columns.table, columns.choices
    if not identifiers:
        if _names_one(choices):
            raise InputError(
                f"`Choices.series` does not apply to {table.name}, in which no column was found to "
                "tell series apart; leave it out, or name that column with `Choices.id_column`"
            )
        return {"": slice(None)}
    filled = table.filled_rows()
    numbers = columns.signal_numbers(identifiers, filled)
    order = np.argsort(numbers, kind="stable")
    rows = np.split(np.flatnonzero(filled)[order], run_starts(numbers[order])[1:])
    names = ["/".join(table.text(c)[own[0]].strip() for c in identifiers) for own in rows]
    source = f"{table.name} holds, by {table.describe(*identifiers)},"
    is_found = choices.id_column is None
    hint = '. If they are parts of one series, give `Choices(id_column="none")`' if is_found else ""
    return {names[n]: rows[n] for n in chosen_series(source, names, choices, hint)}


def _names_one(choices: Choices) -> bool:
    """Whether the choices ask for one series by its name."""
    return choices.series is not None and str(choices.series).lower() != "all"


def _parts_rows(codes: np.ndarray, has_times: bool) -> bool:
    """Whether a few names share the rows. Along times that never repeat, each needs one run."""
    n_names, n_runs = codes.max() + 1, len(run_starts(codes[codes >= 0]))
    return 1 < n_names <= len(codes) / 4 and (n_runs == n_names or not has_times)


def _explaining_repeats(columns: Columns, headed: list[int], times: np.ndarray) -> list[int]:
    """One or two columns of names that explain why times repeat: within a name, few do."""
    values = columns.table.values
    plain = [c for c in columns.of_kind("number") if is_whole(values[:1000, c])]
    if len(columns.of_kind("number") + columns.chosen) < 2:  # the signal itself
        plain = []
    if not (candidates := [*headed, *columns.of_kind("word"), *plain]):
        return []
    timed = np.isfinite(times)
    if (np.diff(times[timed]) > 0).all():
        return []
    moments = pd.factorize(times[timed])[0]
    n_repeats, most_at_once = len(moments) - moments.max() - 1, np.bincount(moments).max()
    candidates = [c for c in candidates if 0 < columns.codes(c).max() < len(moments) / 3]
    candidates = candidates[:_MOST_CANDIDATES] if n_repeats else []
    for found in [*combinations(candidates, 1), *combinations(candidates, 2)]:
        codes = pd.DataFrame({column: columns.codes(column)[timed] for column in found})
        # Any column of counts would tell a few repeated rows apart, so it needs a heading for that.
        is_likely = set(found) <= set(headed) or (
            10 * n_repeats > len(moments) and len(codes.drop_duplicates()) <= 2 * most_at_once
        )
        if is_likely and 10 * codes.assign(time=moments).duplicated().sum() < n_repeats:
            return list(found)
    return []

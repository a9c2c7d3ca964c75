"""Refusing work that cannot fit, before anything is allocated."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache

import psutil

from qrc_hw.errors import InputError


@cache
def memory_budget() -> int:
    """Bytes that one run may take: a quarter of the machine's, as workers run side by side."""
    return int(psutil.virtual_memory().total) // 4


def fits_in_memory(n_bytes: int) -> bool:
    """Whether so many bytes are within the budget of one run."""
    return n_bytes <= memory_budget()


def require_memory(
    what: str, bytes_for: Callable[[int], int], size: int, unit: str, advice: str = ""
) -> None:
    """Raise InputError, naming the largest size that fits, if `bytes_for(size)` does not."""
    budget = memory_budget()
    if bytes_for(size) <= budget:
        return
    fits = bisect_right(range(1, size), budget, key=bytes_for)
    needed = bytes_for(size) // 10**8
    amount = f"{needed / 10:,.1f} GB" if needed < 10**7 else "over a petabyte"
    raise InputError(
        f"{what} for {size:,} {unit} would take {amount} of memory, and the limit on this machine "
        f"is {budget / 1e9:.1f} GB; up to {fits:,} {unit} would fit. {advice}".strip()
    )

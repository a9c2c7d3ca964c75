"""The sites that are read after each input value, and put back to their initial bits."""

from collections.abc import Sequence
from typing import Final, Literal

import numpy as np

from qrc_hw.errors import InputError, check_integer
from qrc_hw.settings.types import Count, Listed

ENDS: Final = "ends"
ResetSites = Listed[Count] | Literal["ends"] | None


def end_sites(n_sites: int) -> tuple[int, ...]:
    """Site 1 and the sites from the middle on, with at least one between them."""
    return (1, *range(max(3, n_sites // 2), n_sites + 1))


def checked_resets(sites: ResetSites, n_sites: int) -> tuple[int, ...]:
    """The sites in ascending order. Raises InputError for one that is absent, or listed twice."""
    if isinstance(sites, str):
        return end_sites(n_sites)
    tidy = sorted(check_integer("a reset site", site, 1, n_sites) for site in sites or ())
    if len(set(tidy)) < len(tidy):
        raise InputError(f"reset_sites lists a site twice: {sites!r}")
    return tuple(tidy)


def memory_qubits(n_qubits: int, resets: Sequence[int]) -> list[int]:
    """The qubits that are not among these."""
    return sorted(set(range(n_qubits)) - set(resets))


def splits_memory(n_qubits: int, resets: Sequence[int]) -> bool:
    """Whether one of these qubits lies between two that keep the memory.

    A reset has no Jordan–Wigner string, so there it changes the sign of coherences across it.
    """
    return bool((np.diff(memory_qubits(n_qubits, resets)) > 1).any())

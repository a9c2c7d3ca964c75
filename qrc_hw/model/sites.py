"""The roles of the sites: which the input drives, and which are read as it goes by."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Final, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.paulis import PauliTerms, qubits_of
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Count, Listed, Positive, Tried


def one_for_each(name: str, value: ArrayLike, count: int, what: str) -> np.ndarray:
    """A setting that is one number for all sites or bonds, or one for each, as an array."""
    if np.ndim(value) and np.size(value) != count:
        raise InputError(f"`{name}` lists {np.size(value)} {what}(s), but there are {count}")
    return np.full(count, value, float)


# The driven sites

SPREAD: Final = "spread"
InputSites = Listed[Count | Listed[Count]] | Literal["spread"] | None


class Inputs(NamedTuple):
    """For each driven site: the channel that drives it, and its qubit."""

    channels: np.ndarray
    qubits: np.ndarray


def driven_sites(sites: InputSites, n_sites: int, n_channels: int) -> Inputs:
    """The qubits that a reservoir's `input_sites` drive, with the channel of each.

    Raises:
        InputError: if the sites do not fit this number of channels.
    """
    if sites is not None and not isinstance(sites, str):
        if len(sites) != n_channels:
            raise InputError(
                f"the signals have {n_channels} channel(s), but input_sites is for {len(sites)}; "
                "for one channel on two sites, write [[2, 6]]"
            )
        pairs = [(c, site - 1) for c, own in enumerate(sites) for site in np.atleast_1d(own)]
        return Inputs(*np.array(pairs).T.copy())
    if n_channels > n_sites:
        raise InputError(
            f"the signals have {n_channels} channels, and each needs one of the chain's "
            f"{n_sites} sites; the shape must be (n_signals, n_steps, n_channels)"
        )
    every_other = np.arange(0, n_sites, 2)
    if sites == SPREAD and n_channels <= len(every_other):
        return Inputs(np.arange(len(every_other)) % n_channels, every_other)
    qubits = np.linspace(0, n_sites - 1, n_channels).round().astype(np.int64)
    return Inputs(np.arange(n_channels), qubits)


def sites_of_drives(drives: Sequence[PauliTerms], n_channels: int) -> Inputs:
    """The qubits that Pauli drives act on, with the channel of each.

    Raises:
        InputError: unless there is a drive for each channel.
    """
    pairs = {(c, q) for c, drive in enumerate(drives) for label in drive for q in qubits_of(label)}
    return listed_inputs(pairs, n_channels, "drive(s)")


def listed_inputs(pairs: Iterable[tuple[int, int]], n_channels: int, what: str) -> Inputs:
    """Pairs of a channel and a qubit. Raises InputError unless they have so many channels."""
    inputs = Inputs(*np.array(sorted(pairs)).T.copy())
    if inputs.channels[-1] + 1 != n_channels:
        raise InputError(
            f"the signals have {n_channels} channel(s), but the reservoir has "
            f"{inputs.channels[-1] + 1} {what}; it needs one for each channel"
        )
    return inputs


def written_angles(values: np.ndarray) -> np.ndarray:
    """The angles about Y that turn |0⟩ into √(1 − u)|0⟩ + √u|1⟩, with u = (1 + value)/2.

    A value beyond ±1 counts as ±1.
    """
    return np.arccos(-values.clip(-1, 1))


def check_input_sites(sites: InputSites, n_sites: int) -> None:
    """Raise InputError for a site that is not on the chain, or is listed twice."""
    if sites is None or isinstance(sites, str):
        return
    listed = [int(site) for own in sites for site in np.atleast_1d(own)]
    if not sites or () in sites or len(set(listed)) < len(listed):
        raise InputError(
            f'input_sites must be "{SPREAD}", or list for each channel a site or sites of its own; '
            f"got {sites!r}"
        )
    check_integer("an input site", max(listed), 1, n_sites)


# The sites that are read after each input value, and put back to their initial bits

ENDS: Final = "ends"
ResetSites = Listed[Count] | Literal["ends"] | None


def end_sites(n_sites: int) -> tuple[int, ...]:
    """The reset sites "ends": site 1 and those from the middle on, with at least one between."""
    return (1, *range(max(3, n_sites // 2), n_sites + 1))


def checked_resets(sites: ResetSites, n_sites: int) -> tuple[int, ...]:
    """The reset sites in ascending order. Raises InputError for one that is absent or repeated."""
    if isinstance(sites, str):
        return end_sites(n_sites)
    tidy = sorted(check_integer("a reset site", site, 1, n_sites) for site in sites or ())
    if len(set(tidy)) < len(tidy):
        raise InputError(f"reset_sites lists a site twice: {sites!r}")
    return tuple(tidy)


def memory_qubits(n_qubits: int, resets: Sequence[int]) -> list[int]:
    """The qubits that are never reset, and so keep the memory."""
    return sorted(set(range(n_qubits)) - set(resets))


def splits_memory(n_qubits: int, resets: Sequence[int]) -> bool:
    """Whether a reset qubit lies between two that keep the memory.

    A reset has no Jordan–Wigner string, so there it changes the sign of coherences across it.
    """
    return bool((np.diff(memory_qubits(n_qubits, resets)) > 1).any())


# The sites that are read through ancillas


class Ancillas(Settings):
    """A reading of some sites after each input value, each through a further qubit.

    An ancilla is entangled with its site, measured and reset. It shows the site's bit with the
    chance (1 + strength)/2, and leaves √(1 − strength²) of the site's coherence. Means are
    corrected for that chance, so the error bar of an occupation grows as 1/strength.

    Args:
        strength: 1 is a projective measurement, and less is a weak one.
        sites: counted from 1; by default all.

    Raises:
        InputError: unless 0 < strength ≤ 1.
    """

    strength: Annotated[Positive, Field(le=1)] = 1.0
    sites: Tried[Count] | None = None

    @property
    def coherence(self) -> float:
        """The share of a site's coherence that one reading leaves."""
        return float(np.sqrt(1 - self.strength**2))

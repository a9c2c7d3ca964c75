"""The roles of the sites: how they start, which the input drives, and which are read and reset."""

from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

import numpy as np

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.dissipation import SiteRates
from qrc_hw.model.paulis import PauliTerms, qubits_of
from qrc_hw.settings.types import Count, Listed

# The initial state

GROUND = "ground"
_BLIND_NAMES = ("vacuum", "empty", "full", "mixed", "maximally_mixed", "steady", "steady_state")


def named_states(n_sites: int) -> dict[str, str]:
    """The initial states that have names, as a reservoir holds them."""
    return {
        "neel": ("10" * n_sites)[:n_sites],
        "domain_wall": ("1" * (n_sites // 2)).ljust(n_sites, "0"),
        GROUND: GROUND,
    }


def checked_state(state: object, rates: SiteRates, conserves_number: bool) -> str:
    """The initial state as bits, or as "ground".

    Raises:
        InputError: for any other state, and for one that cannot respond to input.
    """
    n_sites = len(rates.loss)
    named = named_states(n_sites)
    bits = named.get(state, state) if isinstance(state, str) else ""
    if conserves_number and bits in _blind_states(rates):
        raise InputError(
            f"initial_state {state!r} cannot respond to input: the model conserves particle "
            "number, so a state that depends on that number alone (empty, full, maximally mixed "
            f"or steady) ignores every signal. Use one such as {named['neel']!r}"
        )
    if bits != GROUND and (len(bits) != n_sites or set(bits) - {"0", "1"}):
        raise InputError(
            f"initial_state must be {n_sites} characters of 0 and 1, site 1 first, or one of "
            f"{', '.join(map(repr, named))}; got {state!r}"
        )
    return bits


def ground_orbitals(one_body: np.ndarray) -> np.ndarray:
    """The lower half of the orbitals. Raises InputError if that is not a unique choice."""
    energies, orbitals = np.linalg.eigh(one_body)
    half = len(energies) // 2
    if energies[half] - energies[half - 1] <= 1e-14 * len(energies) * np.abs(energies).max():
        raise InputError(
            'the initial state "ground" is ambiguous, since the last filled orbital has the same '
            "energy as the first empty one; split them with a potential or a flux, or give bits"
        )
    return orbitals[:, :half]


def _blind_states(rates: SiteRates) -> list[str]:
    """The initial states that ignore the input, if the particle number is conserved.

    Uneven loss or gain makes the sites differ, and from then on the input can act.
    """
    n_sites, blind = len(rates.loss), list(_BLIND_NAMES)
    is_even = not np.ptp(rates.loss) and not np.ptp(rates.gain)
    if is_even or not rates.gain.any():
        blind.append("0" * n_sites)
    if is_even:
        blind.append("1" * n_sites)
    return blind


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
    if len(drives) != n_channels:
        raise InputError(
            f"the signals have {n_channels} channel(s), but the reservoir has {len(drives)} "
            "drive(s); it needs one for each channel"
        )
    pairs = {(c, q) for c, drive in enumerate(drives) for label in drive for q in qubits_of(label)}
    return Inputs(*np.array(sorted(pairs)).T.copy())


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

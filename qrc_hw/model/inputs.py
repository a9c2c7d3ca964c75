"""Which sites the input drives."""

from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

import numpy as np

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.paulis import PauliTerms, qubits_of
from qrc_hw.settings.types import Count, Listed

SPREAD: Final = "spread"
InputSites = Listed[Count | Listed[Count]] | Literal["spread"] | None


class Inputs(NamedTuple):
    """For each driven site: the channel that drives it, and its qubit."""

    channels: np.ndarray
    qubits: np.ndarray


def driven_sites(sites: InputSites, n_sites: int, n_channels: int) -> Inputs:
    """From the `input_sites` of a reservoir.

    Raises:
        InputError: if they do not fit this number of channels.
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
    """The qubits that each of these operators acts on.

    Raises:
        InputError: unless there is one for each channel.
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

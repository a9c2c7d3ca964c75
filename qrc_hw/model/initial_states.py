"""The states that a reservoir can start from, and those that would ignore its input."""

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.model.dissipation import SiteRates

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
    """As bits, or "ground". Raises InputError for any other, and one that cannot respond."""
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
    """Uneven loss or gain makes the sites differ, and from then on the input can act."""
    n_sites, blind = len(rates.loss), list(_BLIND_NAMES)
    is_even = not np.ptp(rates.loss) and not np.ptp(rates.gain)
    if is_even or not rates.gain.any():
        blind.append("0" * n_sites)
    if is_even:
        blind.append("1" * n_sites)
    return blind

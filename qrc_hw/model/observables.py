"""The observables, in their order: n_1 … n_N, then n_1·n_2 … n_{N−1}·n_N."""

import numpy as np

from qrc_hw.errors import check_choice


def count_observables(n_sites: int, observables: str) -> int:
    check_choice("observables", observables, ("all", "occupations"))
    return 2 * n_sites - 1 if observables == "all" else n_sites


def observe(bits: np.ndarray) -> np.ndarray:
    """Every observable's value for each row of occupations."""
    return np.concatenate([bits, bits[..., :-1] * bits[..., 1:]], axis=-1)


def all_outcomes(n_sites: int) -> np.ndarray:
    """The occupations of each basis state, in Qiskit's order: qubit 0 is the lowest bit."""
    return (np.arange(2**n_sites)[:, None] >> np.arange(n_sites) & 1).astype(np.uint8)


def after_flips(
    values: np.ndarray,
    n_sites: int,
    up: np.ndarray,
    down: np.ndarray,
    norm: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Observables (…, n_readings, n_observables) once each bit has flipped with these chances.

    `norm` is what a constant 1 averages to, for sums that have not been normalised.
    """
    gain, kept = up[:, None], (1 - up - down)[:, None]
    singles, pairs = values[..., :n_sites], values[..., n_sites:]
    neighbours = (singles[..., :-1] + singles[..., 1:])[..., : pairs.shape[-1]]
    flipped_pairs = kept**2 * pairs + kept * gain * neighbours + gain**2 * norm
    return np.concatenate([kept * singles + gain * norm, flipped_pairs], axis=-1)


def observable_names(n_sites: int) -> list[str]:
    sites = range(1, n_sites + 1)
    return [f"n{site}" for site in sites] + [f"n{site}n{site + 1}" for site in sites[:-1]]

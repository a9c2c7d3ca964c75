"""Transmons in place of two-level qubits: their settings, and their Hamiltonian's terms."""

import warnings
from dataclasses import fields
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from qrc_hw.errors import InputError
from qrc_hw.model.operators import undriven_terms
from qrc_hw.model.paulis import qubits_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import one_for_each
from qrc_hw.settings.base import Settings, default_of
from qrc_hw.settings.types import Finite, Listed, NonNegative, Positive, Whole

FEWEST_LEVELS, MOST_LEVELS, MOST_TRANSMONS = 3, 8, 20
Numbers = Finite | Listed[Finite]
Chance = Annotated[NonNegative, Field(lt=0.5)]
# What a term on two qubits adds to h_jk, for j < k, by its letters on j and on k.
_HOPPING = {"XX": 1, "YY": 1, "YX": 1j, "XY": -1j}


class BoseHubbard(NamedTuple):
    """H = Σ h_jk·b†_j b_k + Σ (α_j/2)·n_j·(n_j − 1) + Σ_{j<k} V_jk·n_j·n_k, in units of J.

    Attributes:
        reach: [j, k], how much of the pulse for site k arrives at site j.
    """

    one_body: np.ndarray
    anharmonicity: np.ndarray
    interaction: np.ndarray
    reach: np.ndarray


class Transmons(Settings):
    """The sites as weakly anharmonic oscillators, for `DynamicsEngine`.

    The reservoir's hopping moves bosons b, and its energies, input and interaction act on n = b†b.
    So do its qubit jumps: √damping·b, √(damping·nbar)·b† and √dephasing·n. A measurement reads
    every level above 0 as 1.

    A setting for sites is one number for all, or one for each. So is one for bonds, which are the
    coupled pairs in ascending order.

    Args:
        anharmonicity_mhz: α/2π, of each site.
        levels: how many each site keeps. By default 3, or more where another level would move the
            occupations by over 0.001 rms. If a number that is given does not suffice, it warns.
        frequency_error_mhz: added to each site's frequency.
        coupling_error: each bond's hopping is 1 + this times what it should be.
        zz_mhz: a static shift of each bond, while both its sites are in level 1.
        crosstalk: the share of a site's pulse that reaches the sites it is coupled to. Or a matrix,
            whose row j and column k give the share of site k's pulse at site j, with 1 on its
            diagonal.
        readout_up: each site's P(1|0). It is not corrected.
        readout_down: each site's P(0|1). It is not corrected.
        tolerance: the error that may come from following a pulse in steps, and from leaving out the
            states that heating hardly reaches. By default 1e-7, or with shots 0.01/√shots.

    Raises:
        InputError: for a value out of range, or a crosstalk matrix without ones on its diagonal.
    """

    anharmonicity_mhz: Numbers = -220.0
    levels: Annotated[Whole, Field(ge=FEWEST_LEVELS, le=MOST_LEVELS)] | None = None
    frequency_error_mhz: Numbers = 0.0
    coupling_error: Numbers = 0.0
    zz_mhz: Numbers = 0.0
    crosstalk: Finite | Listed[Listed[Finite]] = 0.0
    readout_up: Chance | Listed[Chance] = 0.0
    readout_down: Chance | Listed[Chance] = 0.0
    tolerance: Annotated[Positive, Field(ge=1e-9, le=0.01)] | None = None

    def __post_init__(self) -> None:
        if np.max(self.anharmonicity_mhz, initial=0.0) > 0:
            warnings.warn(
                "a transmon's anharmonicity is negative, and data sheets often leave out the sign; "
                "this one is taken as given",
                stacklevel=1,
            )
        if not isinstance(rows := self.crosstalk, tuple):
            return
        if {len(row) for row in rows} != {len(rows)} or not np.allclose(np.diagonal(rows), 1):
            raise InputError("a matrix of `crosstalk` must be square, with 1 on its diagonal")

    def __str__(self) -> str:
        first, *others = (each.name for each in fields(self))
        changed = [name for name in others if getattr(self, name) != default_of(Transmons, name)]
        return f"Transmons({', '.join(f'{k}={getattr(self, k)}' for k in [first, *changed])})"

    def on_sites(self, name: str, n_sites: int) -> np.ndarray:
        """A setting, as an array over the sites.

        Args:
            name: of the setting, such as "anharmonicity_mhz".
            n_sites: how many sites there are.

        Raises:
            InputError: for a list of another length.
        """
        return one_for_each(name, getattr(self, name), n_sites, "site")

    def terms(self, reservoir: Reservoir, j_mhz: float) -> BoseHubbard:
        """The reservoir's Hamiltonian on these transmons, with their errors.

        Args:
            reservoir: the model that the transmons stand for.
            j_mhz: the unit of its energies as a frequency, J/2π.

        Raises:
            InputError: for a term that transmons lack, or a list that does not fit the reservoir.
        """
        n = reservoir.n_sites
        one_body, interaction = _qubit_terms(reservoir)
        bonds = np.nonzero(np.triu(one_body, 1))
        n_bonds = len(bonds[0])
        one_body[bonds] *= 1 + one_for_each("coupling_error", self.coupling_error, n_bonds, "bond")
        interaction[bonds] += one_for_each("zz_mhz", self.zz_mhz, n_bonds, "bond") / j_mhz
        one_body += np.triu(one_body, 1).conj().T
        one_body += np.diag(self.on_sites("frequency_error_mhz", n)) / j_mhz
        if isinstance(self.crosstalk, tuple):
            one_for_each("crosstalk", np.diagonal(self.crosstalk), n, "site")
            reach = np.array(self.crosstalk)
        else:
            reach = np.eye(n)
            reach[bonds] = reach[bonds[::-1]] = self.crosstalk
        anharmonicity = self.on_sites("anharmonicity_mhz", n) / j_mhz
        return BoseHubbard(one_body, anharmonicity, interaction, reach)


def _qubit_terms(reservoir: Reservoir) -> tuple[np.ndarray, np.ndarray]:
    """The h_jk and V_jk of the reservoir's qubits, on and above the diagonal."""
    n = reservoir.n_sites
    one_body, interaction = np.zeros((n, n), complex), np.zeros((n, n))
    for label, weight in undriven_terms(reservoir).items():
        qubits, letters = sorted(qubits_of(label)), label[::-1].replace("I", "")
        if letters in _HOPPING:
            one_body[tuple(qubits)] += _HOPPING[letters] * weight
        elif letters in ("Z", "ZZ"):  # Z = 1 − 2n
            one_body[qubits, qubits] -= 2 * weight
            if letters == "ZZ":
                interaction[tuple(qubits)] += 4 * weight
        else:
            why = "" if reservoir.paulis else ", from fermions that hop past other sites"
            raise InputError(
                f"transmons have frequencies, hopping and ZZ, but no term {label}{why}. For any "
                "graph, write XX + YY, Z and ZZ in `Reservoir.from_paulis`"
            )
    return one_body, interaction

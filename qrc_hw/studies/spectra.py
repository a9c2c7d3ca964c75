"""A reservoir's transitions, and how it responds at each frequency."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import periodogram

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.statistics import two_classes
from qrc_hw.model.feed import checked_signals
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.operators import drive_operators, hamiltonian_matrix, number_sectors
from qrc_hw.model.reservoir import Reservoir

ACTIVE_WEIGHT = 1e-12
LINEWIDTH = 0.07


@dataclass(frozen=True, eq=False)
class Transitions:
    """The ordered pairs of eigenstates m ≠ n for which |⟨m|κ·n_in|n⟩|² exceeds 1e-12.

    Attributes:
        frequencies: each pair's difference in energy, E_m − E_n.
        weights: each pair's |⟨m|κ·n_in|n⟩|².
        sectors: each pair's particle number, or −1 if H does not conserve that.
        energies: all eigenvalues of the undriven H, ascending.
    """

    frequencies: np.ndarray
    weights: np.ndarray
    sectors: np.ndarray
    energies: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def broadened(self, omegas: np.ndarray, linewidth: float = LINEWIDTH) -> np.ndarray:
        """The kernel A(ω), with a Lorentzian in place of each line.

        Args:
            omegas: angular frequencies, in units of J.
            linewidth: each line's half width at half its height.
        """
        lines = [
            self.weights @ (1 / ((omega - self.frequencies) ** 2 + linewidth**2))
            for omega in omegas
        ]
        return linewidth / np.pi * np.array(lines)

    def overlap(self, omegas: np.ndarray, contrast: np.ndarray) -> float:
        """Ω = ∫ A(ω)·|ΔS(ω)|² dω, from what `spectral_contrast` returns.

        Args:
            omegas: angular frequencies, in units of J.
            contrast: |ΔS(ω)|² at each of them.
        """
        return float(np.trapezoid(self.broadened(omegas) * contrast, omegas))


def transitions(reservoir: Reservoir) -> Transitions:
    """The transitions between the reservoir's many-body levels that its input can drive.

    Args:
        reservoir: the model.
    """
    hamiltonian = hamiltonian_matrix(reservoir)
    drive = drive_operators(reservoir, 1)[0].to_matrix(sparse=True)
    blocks, found = number_sectors(reservoir), []
    for number, block in enumerate(blocks):
        if reservoir.is_free:
            energies, basis = _slater_eigenstates(reservoir, block)
        else:
            energies, basis = np.linalg.eigh(hamiltonian[np.ix_(block, block)])
        weights = np.abs(basis.conj().T @ (drive[block][:, block] @ basis)) ** 2
        active = (weights > ACTIVE_WEIGHT) & ~np.eye(len(block), dtype=bool)
        sectors = np.full(active.sum(), number if len(blocks) > 1 else -1)
        found.append(((energies[:, None] - energies)[active], weights[active], sectors, energies))
    frequencies, weights, sectors, energies = map(np.concatenate, zip(*found, strict=True))
    return Transitions(frequencies, weights, sectors, np.sort(energies))


def _slater_eigenstates(reservoir: Reservoir, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sector's energies and Slater eigenstates. A numerical basis would mix equal levels."""
    energies, orbitals = np.linalg.eigh(reservoir.one_body())
    filled = np.nonzero(all_outcomes(reservoir.n_sites)[block])[1].reshape(len(block), -1)
    minors = [np.linalg.det(orbitals[sites][:, filled].swapaxes(0, 1)) for sites in filled]
    return energies[filled].sum(axis=1), np.array(minors)


def power_spectrum(signals: ArrayLike, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """Angular frequencies, and the mean Hann-windowed density of these signals."""
    frequencies, power = periodogram(np.atleast_2d(signals), 1 / dt, "hann")
    return 2 * np.pi * frequencies, power.mean(axis=0)


def spectral_contrast(
    signals: np.ndarray, labels: np.ndarray, dt: float
) -> tuple[np.ndarray, np.ndarray]:
    """Angular frequencies, and |ΔS(ω)|², the squared difference of two classes' mean spectra.

    Args:
        signals: (n_signals, n_steps).
        labels: each signal's class, of two.
        dt: the time between samples, such as a reservoir's `hold`.
    """
    (omegas, a), (_, b) = (power_spectrum(each, dt) for each in two_classes(signals, labels))
    return omegas, (a - b) ** 2


def driven_spectrum(
    reservoir: Reservoir, signals: ArrayLike, washout: int = 150
) -> tuple[np.ndarray, np.ndarray]:
    """Angular frequencies, and the spectrum of the input site's occupation after the washout.

    The undriven course is subtracted, since its slow decay would leak over everything else.

    Args:
        reservoir: the model.
        signals: as for `Engine.run`. Their spectra are averaged.
        washout: how many input values are left out at the start.
    """
    inputs = checked_signals(signals)
    with_idle = np.concatenate([0 * inputs[:1], inputs])
    values = ExactEngine().run(reservoir, with_idle, observables="occupations").values
    response = _on_input_sites(reservoir, values[1:] - values[0])[:, washout * reservoir.n_nodes :]
    return power_spectrum(response, reservoir.hold / reservoir.n_nodes)


def transfer_function(
    reservoir: Reservoir, omegas: np.ndarray, amplitude: float = 0.01, n_steps: int = 150
) -> np.ndarray:
    """The power gain from a weak sine to the input site's occupation, at each frequency.

    The undriven course is subtracted, since the initial state's own ringing is far larger. Above
    π/hold, the held input is an alias of the sine.

    Args:
        reservoir: the model.
        omegas: angular frequencies, in units of J.
        amplitude: of the sine.
        n_steps: how many input values it lasts.
    """
    probes = amplitude * np.sin(np.outer([0, *omegas], reservoir.hold * np.arange(n_steps)))
    trace = ExactEngine().run(reservoir, probes, observables="occupations")
    idle, *probed = _on_input_sites(reservoir, trace.values)
    components = ((probed - idle) * np.exp(-1j * np.outer(omegas, trace.times))).mean(axis=1)
    return np.abs(2 * components / amplitude) ** 2


def _on_input_sites(reservoir: Reservoir, occupations: np.ndarray) -> np.ndarray:
    is_driven = np.isin(reservoir.read_qubits, reservoir.inputs(1).qubits)
    if is_driven.sum() < len(reservoir.inputs(1).qubits):
        raise InputError("this follows the input sites, but only the reset_sites are read")
    return occupations[..., is_driven].sum(axis=-1)


def level_spacings(reservoirs: Iterable[Reservoir], edge: float = 0.1) -> np.ndarray:
    """Pooled one-particle spacings over their chain's mean, without a share at each band edge.

    Args:
        reservoirs: chains of fermions.
        edge: the share of the levels that is left out at each end.
    """
    pooled = []
    for reservoir in reservoirs:
        cut, energies = int(edge * reservoir.n_sites), np.linalg.eigvalsh(reservoir.one_body())
        spacings = np.diff(energies[cut : len(energies) - cut])
        pooled.append(spacings / spacings.mean())
    return np.concatenate(pooled)


def integrated_density_of_states(reservoir: Reservoir) -> tuple[np.ndarray, np.ndarray]:
    """The many-body energies, and the share of states at or below each.

    Args:
        reservoir: the model.
    """
    energies = transitions(reservoir).energies
    return energies, np.arange(1, len(energies) + 1) / len(energies)

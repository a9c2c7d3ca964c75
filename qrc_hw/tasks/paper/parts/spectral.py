"""Transitions and frequency response (Figs. 1, 3, S1, S3, S6–S8)."""

from functools import cache

import numpy as np

from qrc_hw.model.reservoir import Reservoir
from qrc_hw.studies import spectra
from qrc_hw.tasks.paper.figures import SpectralCurves, draw_spectra
from qrc_hw.tasks.paper.findings import Finding, Outcome, PaperPart, number, verdict
from qrc_hw.tasks.paper.lab import Lab
from qrc_hw.tasks.paper.sizes import Sizes
from qrc_hw.tasks.paper.trials import PHASES, SignalChoice, load_signals, named_reservoir

MAIN = (*PHASES, "GUE")
_DUFFING = SignalChoice("duffing", 100, 0)
_ACTIVE = dict.fromkeys([*PHASES, "β mismatched", "β = 8/13", "disorder"], 3584) | {
    "permuted": 65_280,
    "GUE": 65_280,
}
_CLAIMS = {
    "critical": "Few of a free chain's transitions are active",
    "GUE": "All of GUE's are",
}
_OVERLAPS = {
    "delocalised": 2370,
    "localised": 117,
    "GUE": 840,
    "β mismatched": 797,
    "β = 8/13": 424,
}
_PEAKS = {"delocalised": 1.47, "critical": 2.13, "localised": 2.74, "GUE": 3.88}
_PROBES = np.linspace(0.5, 14, 20)


@cache
def contrast() -> tuple[np.ndarray, np.ndarray]:
    data = load_signals(_DUFFING)
    return spectra.spectral_contrast(np.asarray(data.signals), data.required_labels(), 0.25)


@cache
def overlap(name: str, n_sites: int = 8) -> float:
    return spectra.transitions(named_reservoir(name, n_sites)).overlap(*contrast())


def _counts(lines: dict[str, spectra.Transitions]) -> list[Finding]:
    def count(quantity: str, paper: object, ours: object) -> Finding:
        judged = "" if paper is None else verdict(paper == ours)
        return Finding(quantity, "" if paper is None else str(paper), str(ours), "N=8", judged)

    by_sector = np.bincount(lines["critical"].sectors)[1:].tolist()
    peaks = len(np.unique(lines["delocalised"].frequencies.round(8)))
    return [
        *(
            count(f"active transitions, {name}", _ACTIVE.get(name), len(lines[name])).settling(
                _CLAIMS.get(name, "")
            )
            for name in lines
        ),
        count("active transitions by sector", [56, 336, 840, 1120, 840, 336, 56], by_sector),
        count("distinct transition frequencies, both signs", 42, peaks),
    ]


def _spectra(lab: Lab, sizes: Sizes) -> Outcome:
    names = [*_ACTIVE, "Fibonacci", "Thue–Morse", "interacting", "random in sectors"]
    lines = {name: spectra.transitions(named_reservoir(name)) for name in names}
    data, models = load_signals(_DUFFING), {name: named_reservoir(name) for name in MAIN}
    models["GUE"] = named_reservoir("GUE", sizes.mixed.n_sites)  # its response is slow to compute
    responses = f"N=8; GUE's response at N={sizes.mixed.n_sites}"
    signals = np.asarray(data.signals)
    driven = {
        name: spectra.driven_spectrum(model, signals[:2, :650]) for name, model in models.items()
    }
    gains = {name: spectra.transfer_function(model, _PROBES) for name, model in models.items()}
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, 50).tolist()
    spacings = {
        name: spectra.level_spacings(Reservoir.aah(200, delta, phi0=phase) for phase in phases)
        for name, delta in PHASES.items()
    }

    findings = _counts(lines)
    for name, paper in _OVERLAPS.items():  # the paper gives no units for Ω
        ratio = overlap(name) / overlap("critical")
        findings.append(number(f"Ω over the critical chain's, {name}", paper / 467, ratio, "N=8"))
    for name, (omegas, power) in driven.items():
        grid = omegas[(omegas > 0.5) & (omegas < 15)]
        for what, curve in (
            ("driven spectrum", np.interp(grid, omegas, power)),
            ("kernel", lines[name].broadened(grid)),
        ):
            findings.append(
                number(
                    f"peak above ω = 0.5 of the {what}, {name}",
                    _PEAKS[name],
                    grid[curve.argmax()],
                    responses,
                )
            )
    centres = {name: np.average(_PROBES, weights=gain) for name, gain in gains.items()}
    listed = ", ".join(f"{name} {centre:.1f}" for name, centre in centres.items())
    holds = max(centres[name] for name in PHASES) < centres["GUE"]
    findings.append(
        Finding(
            "mean frequency of the weak-probe gain",
            "AAH below GUE",
            listed,
            responses,
            verdict(holds),
        )
    )
    small = {name: (values < 0.05).mean() for name, values in spacings.items()}
    listed = ", ".join(f"{name} {share:.2f}" for name, share in small.items())
    holds = small["critical"] > small["localised"] > small["delocalised"]
    order = "critical > localised > delocalised"
    findings.append(Finding("share of spacings below 0.05", order, listed, "N=200", verdict(holds)))

    curves = SpectralCurves(
        examples={"SNA": signals[0], "chaos": signals[-1]},
        signal_spectra={
            name: spectra.power_spectrum(signals[data.required_labels() == label], 0.25)
            for label, name in enumerate(("SNA", "chaos"))
        },
        contrast=contrast(),
        lines={name: lines[name] for name in MAIN},
        driven=driven,
        gains={name: (_PROBES, gain) for name, gain in gains.items()},
        spacings=spacings,
        staircases={name: spectra.integrated_density_of_states(models[name]) for name in PHASES},
    )
    return findings, draw_spectra(curves)


PARTS = {"spectra": PaperPart("Spectra (Figs. 1, 3, S1, S3, S6–S8)", lambda sizes: [], _spectra)}

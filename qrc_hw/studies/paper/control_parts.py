"""What the paper leaves open. Horizons are chosen on training data throughout."""

from dataclasses import replace

import numpy as np

from qrc_hw.experiments.paper_sizes import Sizes
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.studies.figures.paper import draw_seeds
from qrc_hw.studies.paper import findings as found
from qrc_hw.studies.paper.comparison_parts import baseline_findings
from qrc_hw.studies.paper.findings import Outcome, Part, curves, fair
from qrc_hw.studies.paper.spectral_parts import PHASES
from qrc_hw.studies.paper.trials import SHOTS, Ensemble, Lab

_READOUTS = {"paper": "unscaled", "cv": "standardised"}
_FAMILIES = {
    "free": ("critical", "disorder", "Fibonacci", "Thue–Morse"),
    "conserving": ("interacting", "random in sectors"),
    "dense": ("permuted", "GUE"),
}


def _variations(sizes: Sizes) -> dict[str, Ensemble]:
    variations: dict[str, Ensemble] = {}
    for name in PHASES:
        base = Ensemble(name, sizes.free)
        variations |= {
            f"{name}, Néel": base,
            f"{name}, domain wall": replace(base, changes=(("initial_state", "domain_wall"),)),
            f"{name}, ground state": replace(base, changes=(("initial_state", "ground"),)),
            f"{name}, random drive phase": replace(base, signals="random phase"),
        }
    for jumps in ("fermionic", "qubit"):
        changes = (("dissipation", Dissipation(jumps=jumps)),)
        variations[f"critical, {jumps} jumps"] = Ensemble("critical", sizes.mixed, changes=changes)
    return variations


def _controls(lab: Lab, sizes: Sizes) -> Outcome:
    variations = _variations(sizes)
    groups = {
        scaling: {label: fair(lab, ensemble, readout) for label, ensemble in variations.items()}
        for readout, scaling in _READOUTS.items()
    }
    findings = [
        found.accuracy(f"{label}, {scaling}", None, groups[scaling][label], ensemble.size)
        for label, ensemble in variations.items()
        for scaling in groups
    ]
    findings += baseline_findings("random phase", sizes.free)
    return findings, draw_seeds(groups, f"{sizes.free}\njumps at {sizes.mixed}")


def _everything(sizes: Sizes) -> list[Ensemble]:
    return [Ensemble(name, sizes.mixed) for names in _FAMILIES.values() for name in names]


def _shots(lab: Lab, sizes: Sizes) -> Outcome:
    groups = {
        f"{shots:,} shots" if shots else "exact": {
            s.reservoir: curves(lab, s, "cv", shots)[:, 0].mean(axis=1) for s in _everything(sizes)
        }
        for shots in (None, *SHOTS[::-1])
    }
    findings = [
        found.accuracy(
            f"{name}, {budget}, standardised, T = 50", None, groups[budget][name], sizes.mixed
        )
        for name in groups["exact"]
        for budget in groups
    ]
    return findings + _leads(groups, sizes), draw_seeds(
        groups, f"{sizes.mixed}; standardised, T = 50"
    )


def _question(lab: Lab, sizes: Sizes) -> Outcome:
    groups = {
        scaling: {s.reservoir: fair(lab, s, readout) for s in _everything(sizes)}
        for readout, scaling in _READOUTS.items()
    }
    findings = [
        found.accuracy(f"{name}, {scaling}", None, ours, sizes.mixed)
        for scaling, scores in groups.items()
        for name, ours in scores.items()
    ]
    return findings + _leads(groups, sizes), draw_seeds(groups, str(sizes.mixed))


def _leads(groups: dict[str, dict[str, np.ndarray]], sizes: Sizes) -> list[found.Finding]:
    """Free over conserving isolates one-body sparsity; conserving over dense, conservation."""
    findings = []
    for group, scores in groups.items():
        free, conserving, dense = (
            np.mean([scores[n] for n in names], axis=0) for names in _FAMILIES.values()
        )
        findings += [
            found.lead(
                f"sparsity: free over conserving, {group}", None, free - conserving, sizes.mixed
            ),
            found.lead(
                f"conservation: conserving over dense, {group}",
                None,
                conserving - dense,
                sizes.mixed,
            ),
        ]
    return findings


PARTS = {
    "controls": Part(
        "Initial state, scaling, jumps and drive phase",
        lambda s: list(_variations(s).values()),
        _controls,
    ),
    "shots": Part("The reservoirs under shot noise", _everything, _shots),
    "question": Part("One-body sparsity, or particle conservation?", _everything, _question),
}

"""Is it one-body sparsity that matters, or particle conservation? The paper leaves that open."""

import numpy as np

from qrc_hw.tasks.paper import findings as found
from qrc_hw.tasks.paper.figures import draw_seeds
from qrc_hw.tasks.paper.findings import Outcome, PaperPart
from qrc_hw.tasks.paper.lab import Lab, earliest, fair
from qrc_hw.tasks.paper.sizes import Sizes
from qrc_hw.tasks.paper.trials import DENSE, SHOTS, Ensemble

_READOUTS = {"paper": "unscaled", "cv": "standardised"}
_FAMILIES = {
    "free": ("critical", "disorder", "Fibonacci", "Thue–Morse"),
    "conserving": ("interacting", "random in sectors"),
    "dense": DENSE,
}


def _everything(sizes: Sizes) -> list[Ensemble]:
    return [Ensemble(name, sizes.mixed) for names in _FAMILIES.values() for name in names]


def _shots(lab: Lab, sizes: Sizes) -> Outcome:
    groups = {
        f"{shots:,} shots" if shots else "exact": {
            s.reservoir: earliest(lab, s, shots) for s in _everything(sizes)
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
    ahead = groups["unscaled"]["critical"] - groups["unscaled"]["interacting"]
    findings.append(found.lead("critical less interacting, unscaled", None, ahead, sizes.mixed))
    return findings + _leads(groups, sizes), draw_seeds(groups, str(sizes.mixed))


def _leads(groups: dict[str, dict[str, np.ndarray]], sizes: Sizes) -> list[found.Finding]:
    """The leads of free over conserving, for sparsity, and of that over dense, for conservation."""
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
    "shots": PaperPart("The reservoirs under shot noise", _everything, _shots),
    "question": PaperPart("One-body sparsity, or particle conservation?", _everything, _question),
}

"""The choices that the paper leaves open, each changed alone, beside its Duffing accuracies."""

import math
from dataclasses import replace
from typing import Any

from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.hamiltonians import GOLDEN
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.tasks.paper import findings as found
from qrc_hw.tasks.paper.figures import draw_seeds
from qrc_hw.tasks.paper.findings import Outcome, PaperPart
from qrc_hw.tasks.paper.lab import Lab, best
from qrc_hw.tasks.paper.parts.accuracy import HEADLINE
from qrc_hw.tasks.paper.parts.comparison import baseline_findings
from qrc_hw.tasks.paper.sizes import Sizes
from qrc_hw.tasks.paper.trials import PHASES, Ensemble

_RANDOM_PHASE = "a random drive phase"


def _choices(phase: str, sizes: Sizes) -> dict[str, tuple[Ensemble, str]]:
    """Each choice's trials and readout. The paper's three accuracies are all at T ≤ 400."""
    size = sizes.free.up_to(400)
    ours = Ensemble(phase, size)

    def changed(start: Ensemble = ours, **changes: Any) -> Ensemble:
        return replace(start, changes=tuple(changes.items()))

    from_zero = Reservoir.aah(size.n_sites, PHASES[phase], phi0=-2 * math.pi * GOLDEN).potential
    # Its equation 2 multiplies by a rate that its jump operators already hold.
    squared = Dissipation(0.05**2, 0.02**2, 0.1**2)
    ensembles = {
        "a domain wall": changed(initial_state="domain_wall"),
        "the ground state": changed(initial_state="ground"),
        "one particle on site 1": changed(initial_state="1".ljust(size.n_sites, "0")),
        "sites counted from 0": changed(potential=from_zero),
        "jumps without strings": changed(
            Ensemble(phase, sizes.mixed.up_to(400)), dissipation=Dissipation(jumps="qubit")
        ),
        "rates applied twice": changed(dissipation=squared),
        "no washout": replace(ours, washout=0),
        "a transient of 500 integration steps": replace(ours, signals="short transient"),
        "one start for all orbits": replace(ours, signals="one start"),
        _RANDOM_PHASE: replace(ours, signals="random phase"),
    }
    return {
        "our choices": (ours, "paper"),
        "standardised features": (ours, "paper, standardised"),
        "no intercept": (ours, "paper, no intercept"),
        **{name: (ensemble, "paper") for name, ensemble in ensembles.items()},
    }


def _ensembles(sizes: Sizes) -> list[Ensemble]:
    return [ensemble for phase in PHASES for ensemble, _ in _choices(phase, sizes).values()]


def _could_be_the_papers(choice: str, ensemble: Ensemble, sizes: Sizes) -> bool:
    """Whether the paper may have made this choice: it has one drive phase and a full chain."""
    return choice != _RANDOM_PHASE and ensemble.size.n_sites == sizes.free.n_sites


def _controls(lab: Lab, sizes: Sizes) -> Outcome:
    choices = {phase: _choices(phase, sizes) for phase in PHASES}
    scores = {
        phase: {name: best(lab, *choice) for name, choice in own.items()}
        for phase, own in choices.items()
    }
    findings = [
        found.accuracy(
            f"{name}, {phase}",
            HEADLINE[phase] if _could_be_the_papers(name, choices[phase][name][0], sizes) else None,
            scores[phase][name],
            choices[phase][name][0].size,
        )
        for name in choices["critical"]
        for phase in PHASES
    ]
    findings += baseline_findings("random phase", sizes.free)
    return findings, draw_seeds(
        scores, f"{sizes.free.up_to(400)}; jumps at N={sizes.mixed.n_sites}; best T"
    )


PARTS = {"controls": PaperPart("The paper's open choices, one at a time", _ensembles, _controls)}

"""The paper's claims that one reservoir beats or matches another: exactly, and on a device."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.tasks.paper import findings as found
from qrc_hw.tasks.paper.figures import draw_seeds
from qrc_hw.tasks.paper.findings import Finding, Outcome, PaperPart
from qrc_hw.tasks.paper.lab import Lab, best, earliest, fair
from qrc_hw.tasks.paper.sizes import Size, Sizes
from qrc_hw.tasks.paper.trials import DENSE, SHOTS, Ensemble


class Lead(NamedTuple):
    """Two reservoirs. `paper` is the paper's lead of `first` over `second`, at their best T."""

    claim: str
    first: str
    second: str
    paper: float
    signals: str = "duffing"
    judge: Callable[[str, float, np.ndarray, object], Finding] = found.lead

    def ensembles(self, sizes: Sizes) -> tuple[Ensemble, Ensemble]:
        """The trials of both reservoirs at one size, so that their seeds pair up."""
        size = size_for(self.second, sizes, self.signals)
        return Ensemble(self.first, size, self.signals), Ensemble(self.second, size, self.signals)

    def finding(
        self, sizes: Sizes, condition: str, score: Callable[[Ensemble], np.ndarray]
    ) -> Finding:
        """Its row, from the accuracies that `score` gives for each seed."""
        first, second = self.ensembles(sizes)
        quantity = f"{self.first} less {self.second}, {self.signals}, {condition}"
        return self.judge(quantity, self.paper, score(first) - score(second), first.size)


COMPARISONS = (
    Lead("The critical chain beats GUE", "critical", "GUE", 7.5),
    Lead("It beats its own permuted eigenvectors", "critical", "permuted", 10.1),
    Lead("It beats GUE at unit variance", "critical", "GUE", 6.5, "unit variance"),
    Lead("It beats GUE on the logistic map", "critical", "GUE", 7.2, "logistic"),
    Lead("The delocalised chain beats GUE", "delocalised", "GUE", 12.4),
    Lead("The localised chain beats GUE", "localised", "GUE", 11.4),
    Lead("A disordered chain beats GUE", "disorder", "GUE", 7.6),
    Lead("The delocalised chain beats the critical one", "delocalised", "critical", 4.9),
    Lead("The localised chain beats the critical one", "localised", "critical", 3.9),
    Lead("Disorder matches the critical chain", "disorder", "critical", 0.1, judge=found.match),
    Lead("β = (√2 − 1)/2 matches it", "β mismatched", "critical", 0.4, judge=found.match),
    Lead("β = 8/13 matches it", "β = 8/13", "critical", 0.7, judge=found.match),
)


def size_for(name: str, sizes: Sizes, signals: str = "duffing") -> Size:
    """The size at which this reservoir is run, and any that is compared with it.

    On other signals than Duffing's, the paper's dense reservoirs are at their best by T = 100.
    """
    if name not in DENSE:
        return sizes.free
    return sizes.mixed if signals == "duffing" else sizes.mixed.up_to(100)


def _compared(sizes: Sizes) -> list[Ensemble]:
    return list(dict.fromkeys(each for one in COMPARISONS for each in one.ensembles(sizes)))


def _on_device(ensemble: Ensemble, sizes: Sizes) -> Ensemble:
    return replace(ensemble, size=sizes.mixed, on_device=True)


def _label(ensemble: Ensemble) -> str:
    return f"{ensemble.reservoir}, {ensemble.signals}"


def _leads(lab: Lab, sizes: Sizes) -> Outcome:
    scores: dict[str, Callable[[Ensemble], np.ndarray]] = {
        "best T on test splits": lambda ensemble: best(lab, ensemble),
        "T chosen on training data": lambda ensemble: fair(lab, ensemble, "paper"),
        "standardised, T chosen on training data": lambda ensemble: fair(lab, ensemble, "cv"),
    }
    findings = []
    for comparison in COMPARISONS:
        as_in_paper, *others = (comparison.finding(sizes, *each) for each in scores.items())
        findings += [as_in_paper.settling(comparison.claim), *others]
    return findings, _figure(sizes, scores)


def _device(lab: Lab, sizes: Sizes) -> Outcome:
    same_size = Sizes(sizes.mixed, sizes.mixed)
    scores: dict[str, Callable[[Ensemble], np.ndarray]] = {
        f"T = 50, {SHOTS[0]:,} shots": lambda ensemble: earliest(lab, ensemble, SHOTS[0]),
        "one QPU minute": lambda ensemble: earliest(lab, _on_device(ensemble, sizes)),
    }
    findings = [one.finding(same_size, *each) for one in COMPARISONS for each in scores.items()]
    findings += [
        found.accuracy(f"{label}, {condition}", None, score(ensemble), ensemble.size)
        for label, ensemble in {_label(each): each for each in _compared(same_size)}.items()
        for condition, score in scores.items()
    ]
    return findings, _figure(same_size, scores)


def _device_ensembles(sizes: Sizes) -> list[Ensemble]:
    exact = _compared(Sizes(sizes.mixed, sizes.mixed))
    return exact + [_on_device(ensemble, sizes) for ensemble in exact]


def _figure(sizes: Sizes, scores: dict[str, Callable[[Ensemble], np.ndarray]]) -> Figure:
    """The differences, seed by seed."""
    pairs = {
        f"{one.first} − {one.second}, {one.signals}": one.ensembles(sizes) for one in COMPARISONS
    }
    groups = {
        condition: {label: score(first) - score(second) for label, (first, second) in pairs.items()}
        for condition, score in scores.items()
    }
    return draw_seeds(groups, f"with dense reservoirs: {sizes.mixed}", are_differences=True)


PARTS = {
    "leads": PaperPart("Which reservoir is ahead", _compared, _leads),
    "device": PaperPart("Which leads survive shots and noise", _device_ensembles, _device),
}

"""The rows of the report, and the rules that give their verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.experiments.paper_sizes import Sizes
from qrc_hw.learning.statistics import t_interval
from qrc_hw.studies.paper.trials import Ensemble, Lab

RULES = (
    "Accuracies are percentages, and ours are means over independent seeds, with Student's 95% "
    "interval. An accuracy holds if it is within 3 points of the paper's, about the spread that "
    "the paper gives between splits, and is undecided if our interval holds the paper's "
    "value. A count holds if it is equal; another number if it is within 20%. "
    "A lead holds if the interval of the per-seed difference is above 0, fails if it is below 0, "
    "and is otherwise undecided. Unless a row says otherwise the initial state is Néel, jumps are "
    "fermionic, and the readout is the paper's ridge on unscaled features."
)


@dataclass(frozen=True)
class Finding:
    quantity: str
    paper: str
    ours: str
    size: str = ""
    verdict: str = ""


Outcome = tuple[list[Finding], Figure]


class Part(NamedTuple):
    title: str
    ensembles: Callable[[Sizes], Sequence[Ensemble]]
    report: Callable[[Lab, Sizes], Outcome]


def verdict(holds: bool | np.bool_) -> str:
    return "holds" if holds else "does not hold"


def percent(values: np.ndarray, sign: str = "") -> str:
    low, high = 100 * np.array(t_interval(values))
    return f"{100 * values.mean():{sign}.1f} ± {(high - low) / 2:.1f}"


def accuracy(quantity: str, paper: float | None, ours: np.ndarray, size: object) -> Finding:
    judged = "" if paper is None else verdict(abs(100 * ours.mean() - paper) <= 3)
    low, high = t_interval(100 * ours)
    if paper is not None and judged != verdict(True) and low <= paper <= high:
        judged = "undecided"
    return Finding(
        quantity, "" if paper is None else f"{paper:.1f}", percent(ours), str(size), judged
    )


def number(quantity: str, paper: float | None, ours: float, size: object) -> Finding:
    judged = "" if paper is None else verdict(abs(ours - paper) <= 0.2 * abs(paper))
    return Finding(
        quantity, "" if paper is None else f"{paper:.3g}", f"{ours:.3g}", str(size), judged
    )


def lead(quantity: str, paper: float | None, differences: np.ndarray, size: object) -> Finding:
    low, high = t_interval(differences)
    words = ("holds", "does not hold") if paper is not None else ("ahead", "behind")
    judged = words[0] if low > 0 else words[1] if high < 0 else "undecided"
    stated = "" if paper is None else f"{paper:+.1f}"
    return Finding(quantity, stated, percent(differences, "+"), str(size), judged)


def p_value(quantity: str, paper: float, ours: float, size: object) -> Finding:
    """Holds if both fall on the same side of 0.05."""
    return Finding(
        quantity, f"{paper:.2g}", f"{ours:.2g}", str(size), verdict((paper < 0.05) == (ours < 0.05))
    )


@cache
def curves(
    lab: Lab, ensemble: Ensemble, readout: str = "paper", shots: int | None = None
) -> np.ndarray:
    """Test accuracies, (n_seeds, n_horizons, n_splits)."""
    return np.array([scan.accuracies() for scan in lab.scans(ensemble, readout, shots)])


def best(lab: Lab, ensemble: Ensemble) -> np.ndarray:
    """For each seed, as the paper does it: at the horizon that tests best."""
    return curves(lab, ensemble).mean(axis=2).max(axis=1)


@cache
def fair(lab: Lab, ensemble: Ensemble, readout: str = "paper") -> np.ndarray:
    """For each seed, with the horizon chosen on training data."""
    return np.array([scan.chosen_on_training().mean() for scan in lab.scans(ensemble, readout)])


def best_and_fair(lab: Lab, name: str, paper: float | None, ensemble: Ensemble) -> list[Finding]:
    found = [accuracy(f"{name}, best T on test splits", paper, best(lab, ensemble), ensemble.size)]
    if len(ensemble.size.horizons) > 1:
        found.append(
            accuracy(f"{name}, T chosen on training data", None, fair(lab, ensemble), ensemble.size)
        )
    return found

"""The rows of the report, and the rules that give their verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.learning.statistics import t_interval, t_reach
from qrc_hw.tasks.paper.lab import Lab, best, fair
from qrc_hw.tasks.paper.sizes import Sizes
from qrc_hw.tasks.paper.trials import Ensemble

CONFIRMED, CONTRADICTED, UNDECIDED = "confirmed", "contradicted", "undecided"
_POINTS = 3.0  # about the spread that the paper gives between splits
_SHARE = 0.2

RULES = """\
Accuracies are percentages. Ours are means over independent seeds, with Student's 95% interval, and
two reservoirs are compared on the same signals and splits. Unless a row says otherwise, the initial
state is Néel, jumps are fermionic, and the readout is the paper's ridge on unscaled features.

- An accuracy is confirmed if our mean is within 3 points of it, and our interval within ± 3. It is
  contradicted if it is further off, and outside the range of 95% of single data sets, since the
  paper used one. Other numbers get 20% in place of 3 points, and a count must be equal.
- A lead is confirmed if our interval is above 0. If not, it is contradicted when our interval is
  below the paper's lead.
- That two reservoirs match is confirmed as an accuracy is. It is contradicted if they differ by
  more than 3 points, with an interval that leaves out 0.
- A p is confirmed if ours is on the same side of 0.05, and contradicted if only ours is below it.
- Every other claim is undecided. A lead that the paper does not claim is "ahead" or "behind" if its
  interval leaves out 0."""


@dataclass(frozen=True)
class Finding:
    """A row of the report. One that settles a claim of the paper's states it in `claim`."""

    quantity: str
    paper: str
    ours: str
    size: str = ""
    verdict: str = ""
    claim: str = ""

    def settling(self, claim: str) -> Self:
        """A copy that settles this claim, so that the report also lists it among its verdicts."""
        return replace(self, claim=claim)


Outcome = tuple[list[Finding], Figure]


class PaperPart(NamedTuple):
    """A part of the report: the trials that it needs, and what it makes of them."""

    title: str
    ensembles: Callable[[Sizes], Sequence[Ensemble]]
    report: Callable[[Lab, Sizes], Outcome]


def verdict(holds: bool | np.bool_) -> str:
    """The verdict on a figure that has no interval."""
    return CONFIRMED if holds else CONTRADICTED


def with_interval(values: np.ndarray, style: str = ".1f") -> str:
    """The values' mean ± the reach of its interval, as text."""
    return f"{values.mean():{style}} ± {t_reach(values):{style.lstrip('+')}}"


def accuracy(quantity: str, paper: float | None, ours: np.ndarray, size: object) -> Finding:
    """The finding for an accuracy. `paper` is a percentage, and `ours` a share for each seed."""
    if paper is None:
        return Finding(quantity, "", with_interval(100 * ours), str(size))
    judged = _agreement(paper, 100 * ours, _POINTS, _single_reach(100 * ours))
    return Finding(quantity, f"{paper:.1f}", with_interval(100 * ours), str(size), judged)


def measurement(quantity: str, paper: float, ours: np.ndarray, size: object) -> Finding:
    """The finding for a number other than an accuracy, of which each seed gives one."""
    judged = _agreement(paper, ours, _SHARE * abs(paper), _single_reach(ours))
    style = ".3f" if abs(paper) < 1 else ".1f"
    return Finding(quantity, f"{paper:.3g}", with_interval(ours, style), str(size), judged)


def number(quantity: str, paper: float, ours: float, size: object) -> Finding:
    """The finding for a number that has no interval."""
    judged = verdict(abs(ours - paper) <= _SHARE * abs(paper))
    return Finding(quantity, f"{paper:.3g}", f"{ours:.3g}", str(size), judged)


def lead(quantity: str, paper: float | None, differences: np.ndarray, size: object) -> Finding:
    """The finding for a lead. `paper` is in points: 0 if it has no figure, None if no claim."""
    (low, high), ours = t_interval(100 * differences), with_interval(100 * differences, "+.1f")
    if paper is None:
        judged = "ahead" if low > 0 else "behind" if high < 0 else UNDECIDED
        return Finding(quantity, "", ours, str(size), judged)
    judged = CONFIRMED if low > 0 else CONTRADICTED if high < paper else UNDECIDED
    return Finding(quantity, f"{paper:+.1f}" if paper else "above 0", ours, str(size), judged)


def match(quantity: str, paper: float, differences: np.ndarray, size: object) -> Finding:
    """The finding for two reservoirs that the paper calls equal, at its difference `paper`."""
    points = 100 * differences
    judged = _agreement(0.0, points, _POINTS, t_reach(points))
    return Finding(quantity, f"{paper:+.1f}", with_interval(points, "+.1f"), str(size), judged)


def p_value(quantity: str, paper: float, ours: float, size: object) -> Finding:
    """The finding for a test. One that finds nothing may lack power, so it contradicts nothing."""
    judged = verdict(paper < 0.05) if ours < 0.05 else UNDECIDED if paper < 0.05 else CONFIRMED
    return Finding(quantity, f"{paper:.2g}", f"{ours:.2g}", str(size), judged)


def best_and_fair(
    lab: Lab, name: str, paper: float | None, ensemble: Ensemble, claim: str = ""
) -> list[Finding]:
    """The findings at the paper's flattering choice of horizon, and at a fair one."""
    first = accuracy(f"{name}, best T on test splits", paper, best(lab, ensemble), ensemble.size)
    found = [first.settling(claim)]
    if len(ensemble.size.horizons) > 1:
        ours = fair(lab, ensemble, "paper")
        found.append(accuracy(f"{name}, T chosen on training data", None, ours, ensemble.size))
    return found


def _agreement(stated: float, ours: np.ndarray, tolerance: float, by_chance: float) -> str:
    """The verdict on a stated value, which chance could have put `by_chance` from our mean."""
    distance = abs(ours.mean() - stated)
    if max(distance, t_reach(ours)) <= tolerance:
        return CONFIRMED
    return CONTRADICTED if distance > max(tolerance, by_chance) else UNDECIDED


def _single_reach(values: np.ndarray) -> float:
    """The reach of the 95% prediction interval for one more value."""
    return t_reach(values) * (len(values) + 1) ** 0.5

"""The paper's tables of accuracies: amplitude, ablations, interventions, logistic map."""

from dataclasses import replace
from functools import cache

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.learning.evaluation.baselines import DESCRIPTIONS
from qrc_hw.learning.statistics import permutation_p, rank_sum_p
from qrc_hw.tasks.classify import PRESETS, classification_of
from qrc_hw.tasks.paper import figures as draw
from qrc_hw.tasks.paper import findings as found
from qrc_hw.tasks.paper.findings import Finding, Outcome, PaperPart
from qrc_hw.tasks.paper.lab import Lab, best, curves
from qrc_hw.tasks.paper.parts.lead import size_for
from qrc_hw.tasks.paper.sizes import Size, Sizes
from qrc_hw.tasks.paper.trials import Ensemble, SignalChoice, load_signals
from qrc_hw.workflow.experiment import Experiment

_UNIT_VARIANCE = {"critical": 91.2, "disorder": 88.3, "GUE": 84.7}
_ABLATION = {"critical": 89.8, "β mismatched": 90.2, "β = 8/13": 90.5, "GUE": 83.5}
_INTERVENTION = {"critical": 89.8, "disorder": 89.9, "permuted": 79.7, "GUE": 82.3}
_LOGISTIC = {
    "critical": 97.3,
    "delocalised": 98.7,
    "localised": 91.7,
    "β mismatched": 95.0,
    "β = 8/13": 97.5,
    "GUE": 90.1,
}
_OVERLAPPING = "the paper's test, on one seed's overlapping splits"


@cache
def baseline_accuracies(kind: str, size: Size) -> dict[str, np.ndarray]:
    """Each baseline's accuracy for each seed, on whole signals; the reservoir sees less."""
    setup = replace(PRESETS["paper"], input_scaling=None)
    runs = []
    for seed in range(size.n_seeds):
        data = load_signals(SignalChoice(kind, size.n_per_class, seed))
        runs.append(classification_of(Experiment.of(data, setup, seed=seed)).baselines())
    return {name: np.array([run[name].score for run in runs]) for name in runs[0]}


def baseline_findings(kind: str, size: Size) -> list[Finding]:
    """A row of the report for each classical baseline."""
    stated = {"std": 89.7} if kind == "duffing" else {}
    where = f"{2 * size.n_per_class} whole signals, {size.n_seeds} seeds"
    return [
        found.accuracy(f"baseline on {kind}: {DESCRIPTIONS[name]}", stated.get(name), ours, where)
        for name, ours in baseline_accuracies(kind, size).items()
    ]


def _own_size(name: str, sizes: Sizes, signals: str = "duffing") -> Ensemble:
    return Ensemble(name, size_for(name, sizes, signals), signals)


def _table_s1(sizes: Sizes) -> Ensemble:
    return Ensemble("critical", sizes.free.up_to(400), "unit variance")


def _table_s2(sizes: Sizes) -> list[Ensemble]:
    size = size_for("GUE", sizes, "unit variance")
    return [Ensemble(name, size, "unit variance") for name in _UNIT_VARIANCE]


def _amplitude(lab: Lab, sizes: Sizes) -> Outcome:
    data = load_signals(SignalChoice("duffing", sizes.free.n_per_class, 0))
    spreads = [
        np.asarray(data.signals)[data.required_labels() == label].std(axis=1).mean()
        for label in (0, 1)
    ]
    holds = found.verdict(np.allclose(spreads, (0.521, 0.497), atol=0.009))
    scores = {ensemble.reservoir: best(lab, ensemble) for ensemble in _table_s2(sizes)}
    size, claim = _table_s2(sizes)[0].size, "The critical chain's accuracy at unit variance"
    findings = [
        Finding(
            "signals' standard deviation, SNA and chaos",
            "0.521, 0.497",
            "{:.3f}, {:.3f}".format(*spreads),
            "",
            holds,
        ),
        *found.best_and_fair(lab, "critical, unit variance", 93.2, _table_s1(sizes), claim),
        *baseline_findings("unit variance", sizes.free),
        *(
            found.accuracy(f"{name}, unit variance", paper, scores[name], size)
            for name, paper in _UNIT_VARIANCE.items()
        ),
    ]
    return findings, draw.draw_seeds({"unit variance": scores}, str(size))


def _at_both_sizes(
    names: dict[str, float], sizes: Sizes, signals: str = "duffing"
) -> list[Ensemble]:
    return [
        s
        for name in names
        for s in (
            _own_size(name, sizes, signals),
            Ensemble(name, size_for("GUE", sizes, signals), signals),
        )
    ]


def _best_rows(
    lab: Lab, table: dict[str, float], sizes: Sizes, signals: str, claims: dict[str, str]
) -> list[Finding]:
    return [
        finding
        for name, paper in table.items()
        for finding in found.best_and_fair(
            lab, name, paper, _own_size(name, sizes, signals), claims.get(name, "")
        )
    ]


def _horizon_figure(
    lab: Lab, table: dict[str, float], sizes: Sizes, signals: str = "duffing"
) -> Figure:
    groups = {}
    for size, names in [
        (sizes.free, [name for name in table if name != "GUE"]),
        (size_for("GUE", sizes, signals), table),
    ]:
        groups[str(size)] = (
            size.horizons,
            {n: curves(lab, Ensemble(n, size, signals)).mean(axis=2) for n in names},
        )
    return draw.draw_horizons(groups)


def _ablation(lab: Lab, sizes: Sizes) -> Outcome:
    findings = _best_rows(lab, _ABLATION, sizes, "duffing", {})
    for name, paper in (("β mismatched", 5e-4), ("β = 8/13", 0.69), ("GUE", 1e-4)):
        other = _own_size(name, sizes)
        ours, theirs = (curves(lab, s)[:, 0] for s in (replace(other, reservoir="critical"), other))
        quantity = f"permutation p, critical ahead of {name} at T = 50"
        findings.append(
            found.p_value(quantity, paper, permutation_p(ours[0], theirs[0]), _OVERLAPPING)
        )
        if name == "β mismatched":
            ahead = (ours - theirs).mean(axis=1)
            early = found.lead("critical less β mismatched, T = 50", 5.3, ahead, other.size)
            findings.append(early.settling("The golden ratio leads β = (√2 − 1)/2 at T = 50"))
    return findings, _horizon_figure(lab, _ABLATION, sizes)


def _interventions(lab: Lab, sizes: Sizes) -> Outcome:
    claims = {
        "disorder": "Duffing accuracy of a disordered chain",
        "permuted": "Duffing accuracy with permuted eigenvectors",
        "GUE": "Duffing accuracy of GUE",
    }
    findings = _best_rows(lab, _INTERVENTION, sizes, "duffing", claims)
    scores = {name: best(lab, Ensemble(name, sizes.mixed)) for name in _INTERVENTION}
    for name, interval, paper in (
        ("disorder", "[87.9, 91.7]", 0.005),
        ("permuted", "[79.3, 80.1]", 0.078),
    ):
        ensemble = _own_size(name, sizes)
        # The paper's is a bootstrap interval, which with so few seeds would be too narrow.
        ours = found.with_interval(100 * best(lab, ensemble))
        p = rank_sum_p(scores[name], scores["GUE"])
        findings.append(Finding(f"95% interval, {name}", interval, ours, str(ensemble.size)))
        findings.append(found.p_value(f"rank-sum p, {name} against GUE", paper, p, sizes.mixed))
    return findings, draw.draw_seeds({"best T on test splits": scores}, str(sizes.mixed))


def _logistic(lab: Lab, sizes: Sizes) -> Outcome:
    claims = {
        "critical": "Logistic-map accuracy of the critical chain",
        "GUE": "Logistic-map accuracy of GUE",
    }
    findings = _best_rows(lab, _LOGISTIC, sizes, "logistic", claims)
    for name, paper in (("β mismatched", 0.013), ("β = 8/13", 0.55), ("GUE", 1e-4)):
        other = _own_size(name, sizes, "logistic")
        p = rank_sum_p(best(lab, replace(other, reservoir="critical")), best(lab, other))
        findings.append(found.p_value(f"rank-sum p, critical against {name}", paper, p, other.size))
    return findings + baseline_findings("logistic", sizes.free), _horizon_figure(
        lab, _LOGISTIC, sizes, "logistic"
    )


PARTS = {
    "amplitude": PaperPart(
        "Amplitude controls (Tables S1, S2)",
        lambda s: [_table_s1(s), *_table_s2(s)],
        _amplitude,
    ),
    "ablation": PaperPart(
        "Ablations (Table S3)", lambda s: _at_both_sizes(_ABLATION, s), _ablation
    ),
    "interventions": PaperPart(
        "Interventions (Table S4)", lambda s: _at_both_sizes(_INTERVENTION, s), _interventions
    ),
    "logistic": PaperPart(
        "The logistic map (Table S5, Fig. S9)",
        lambda s: _at_both_sizes(_LOGISTIC, s, "logistic"),
        _logistic,
    ),
}

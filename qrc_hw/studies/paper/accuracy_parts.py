"""The paper's results on what a reservoir learns: horizon, size, regression and memory."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

from qrc_hw.experiments.paper_sizes import Sizes
from qrc_hw.learning.statistics import fisher_ratios
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.studies.figures import paper as draw
from qrc_hw.studies.horizons import memory_capacity
from qrc_hw.studies.paper import findings as found
from qrc_hw.studies.paper.comparison_parts import baseline_findings
from qrc_hw.studies.paper.findings import Finding, Outcome, Part, best, curves, verdict
from qrc_hw.studies.paper.spectral_parts import MAIN, PHASES, overlap
from qrc_hw.studies.paper.trials import Ensemble, Lab, load, named_reservoir

_HEADLINE = {"delocalised": 94.7, "critical": 89.8, "localised": 93.7, "GUE": 79.0}
_DEPHASINGS, _DAMPINGS = (0.025, 0.05, 0.075), (0.01, 0.02, 0.03)


def _phases(sizes: Sizes) -> list[Ensemble]:
    return [Ensemble(name, sizes.free) for name in PHASES]


def _main(sizes: Sizes) -> list[Ensemble]:
    return [Ensemble(name, sizes.mixed) for name in MAIN]


def _horizon(lab: Lab, sizes: Sizes) -> Outcome:
    *chains, gue = _main(sizes)
    findings = [
        finding
        for ensemble in [*_phases(sizes), gue]
        for finding in found.best_and_fair(
            lab, ensemble.reservoir, _HEADLINE[ensemble.reservoir], ensemble
        )
    ]
    for ensemble in chains:
        ahead, stated = best(lab, ensemble) - best(lab, gue), _HEADLINE[ensemble.reservoir] - 79.0
        findings.append(
            found.lead(f"{ensemble.reservoir} ahead of GUE", stated, ahead, sizes.mixed)
        )
    groups = {
        str(size): (size.horizons, {s.reservoir: curves(lab, s).mean(axis=2) for s in group})
        for size, group in [(sizes.free, _phases(sizes)), (sizes.mixed, _main(sizes))]
    }
    return findings + baseline_findings("duffing", sizes.free), draw.draw_horizons(groups)


def _lengths(sizes: Sizes) -> list[Ensemble]:
    return [
        Ensemble("critical", replace(sizes.free, n_sites=n))
        for n in range(4, sizes.free.n_sites + 1)
    ]


def _size(lab: Lab, sizes: Sizes) -> Outcome:
    lengths = [ensemble.size.n_sites for ensemble in _lengths(sizes)]
    accuracies = np.array([best(lab, ensemble) for ensemble in _lengths(sizes)])
    overlaps = [overlap("critical", n) for n in lengths]
    across = {
        s.reservoir: (overlap(s.reservoir, s.size.n_sites), best(lab, s).mean())
        for s in _main(sizes)
    }
    findings = [
        found.accuracy(f"critical, N = {s.size.n_sites}", None, ours, s.size)
        for s, ours in zip(_lengths(sizes), accuracies, strict=True)
    ]
    if len(lengths) > 1:
        growth, r = (
            accuracies[-1] - accuracies[0],
            np.corrcoef(overlaps, accuracies.mean(axis=1))[0, 1],
        )
        grows = found.lead(
            "accuracy grows from the shortest chain to the longest", 0.0, growth, sizes.free
        )
        findings += [
            replace(grows, paper="yes"),
            found.number("r of Ω and accuracy over N", 0.65, r, sizes.free),
        ]
    r = np.corrcoef(np.transpose(list(across.values())))[0, 1]
    findings.append(found.number("r of Ω and accuracy over reservoirs", 0.24, r, sizes.mixed))
    return findings, draw.draw_size(lengths, accuracies, overlaps, across)


def _lyapunov(lab: Lab, sizes: Sizes) -> Outcome:
    ensemble, pairs = Ensemble("critical", sizes.free), []
    for trial, scan in zip(ensemble.trials(), lab.scans(ensemble), strict=True):
        true, folds = (
            np.asarray(load(trial.signals).lyapunov),
            KFold(5, shuffle=True, random_state=0),
        )
        pairs.append((true, cross_val_predict(Ridge(1e-4), scan.features[0], true, cv=folds)))
    findings = [
        found.number(
            f"{name} of the exponent, T = 50",
            paper,
            np.mean([score(*p) for p in pairs]),
            sizes.free,
        )
        for name, paper, score in [
            ("R²", 0.395, r2_score),
            ("RMSE", 0.036, root_mean_squared_error),
        ]
    ]
    return findings, draw.draw_lyapunov(*pairs[0])


def _memory(lab: Lab, sizes: Sizes) -> Outcome:
    findings, memories, ratios, peaks = [], {}, {}, {}
    for ensemble, total in zip(_phases(sizes), (58.6, 55.9, 85.2), strict=True):
        name, n_sites = ensemble.reservoir, ensemble.size.n_sites
        memories[name] = memory_capacity(named_reservoir(name, n_sites))
        capacity = memories[name].sum()
        judged = verdict(0.8 * 1.1 <= capacity <= 1.2 * 1.5)
        findings.append(
            Finding(
                f"memory capacity, {name}", "1.1 to 1.5", f"{capacity:.2f}", f"N={n_sites}", judged
            )
        )
        ratios[name] = np.array(
            [[fisher_ratios(x, s.labels) for x in s.features] for s in lab.scans(ensemble)]
        )
        peaks[name] = ratios[name][:, curves(lab, ensemble).mean(axis=(0, 2)).argmax()].mean(axis=0)
        findings.append(
            found.number(
                f"sum of Fisher ratios at the best T, {name}", total, peaks[name].sum(), sizes.free
            )
        )
    means = {name: values.mean(axis=(0, 2)) for name, values in ratios.items()}
    return findings, draw.draw_memory(memories, peaks, sizes.free.horizons, means)


def _grid(sizes: Sizes) -> list[Ensemble]:
    size = replace(
        sizes.free, horizon=min(400, sizes.free.horizon), n_seeds=min(3, sizes.free.n_seeds)
    )
    rates = [Dissipation(dephasing, damping) for dephasing in _DEPHASINGS for damping in _DAMPINGS]
    return [Ensemble("critical", size, changes=(("dissipation", each),)) for each in rates]


def _dissipation(lab: Lab, sizes: Sizes) -> Outcome:
    size = _grid(sizes)[0].size
    grid = np.array([curves(lab, ensemble)[:, -1].mean(axis=1) for ensemble in _grid(sizes)])
    shifts = 100 * (grid - grid[4]).mean(axis=1)
    ours, judged = f"{shifts.min():+.1f} to {shifts.max():+.1f}", verdict(np.abs(shifts).max() <= 3)
    findings = [
        found.accuracy(f"critical, nominal rates, T = {size.horizons[-1]}", 84.7, grid[4], size),
        Finding("change for rates ±50%, at fixed n̄", "−3.0 to +1.7", ours, str(size), judged),
    ]
    return findings, draw.draw_dissipation(_DEPHASINGS, _DAMPINGS, grid.mean(axis=1).reshape(3, 3))


PARTS = {
    "horizon": Part("Accuracy against horizon (Fig. 2)", lambda s: _phases(s) + _main(s), _horizon),
    "size": Part("Accuracy against N and Ω (Fig. S7)", lambda s: _lengths(s) + _main(s), _size),
    "lyapunov": Part(
        "Lyapunov regression (Fig. S2)", lambda s: [Ensemble("critical", s.free)], _lyapunov
    ),
    "memory": Part("Memory and Fisher ratios (Figs. S4, S5)", _phases, _memory),
    "dissipation": Part("Sensitivity to dissipation (Fig. S10)", _grid, _dissipation),
}

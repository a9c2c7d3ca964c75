"""The paper's results on what a reservoir learns: horizon, size, regression and memory."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

from qrc_hw.learning.statistics import fisher_ratios
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.studies.horizons import memory_capacity
from qrc_hw.tasks.paper import figures as draw
from qrc_hw.tasks.paper import findings as found
from qrc_hw.tasks.paper.findings import Finding, Outcome, PaperPart, verdict
from qrc_hw.tasks.paper.lab import Lab, best, curves
from qrc_hw.tasks.paper.parts.comparison import baseline_findings
from qrc_hw.tasks.paper.parts.spectral import MAIN, overlap
from qrc_hw.tasks.paper.sizes import Sizes
from qrc_hw.tasks.paper.trials import PHASES, Ensemble, load_signals, named_reservoir

HEADLINE = {"delocalised": 94.7, "critical": 89.8, "localised": 93.7}
_DEPHASINGS, _DAMPINGS = (0.025, 0.05, 0.075), (0.01, 0.02, 0.03)


def _phases(sizes: Sizes) -> list[Ensemble]:
    return [Ensemble(name, sizes.free) for name in PHASES]


def _main(sizes: Sizes) -> list[Ensemble]:
    return [Ensemble(name, sizes.mixed) for name in MAIN]


def _horizon(lab: Lab, sizes: Sizes) -> Outcome:
    findings = []
    for ensemble in _phases(sizes):
        name = ensemble.reservoir
        claim = f"Duffing accuracy of the {name} chain"
        findings += found.best_and_fair(lab, name, HEADLINE[name], ensemble, claim)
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
        growth = accuracies[-1] - accuracies[0]
        r = np.corrcoef(overlaps, accuracies.mean(axis=1))[0, 1]
        grows = found.lead(
            "accuracy grows from the shortest chain to the longest", 0.0, growth, sizes.free
        )
        findings += [
            grows.settling("Accuracy grows with N, from 4 sites"),
            found.number("r of Ω and accuracy over N", 0.65, r, sizes.free),
        ]
    r = np.corrcoef(np.transpose(list(across.values())))[0, 1]
    findings.append(found.number("r of Ω and accuracy over reservoirs", 0.24, r, sizes.mixed))
    return findings, draw.draw_size(lengths, accuracies, overlaps, across)


def _lyapunov(lab: Lab, sizes: Sizes) -> Outcome:
    ensemble, pairs = Ensemble("critical", sizes.free), []
    for trial, scan in zip(ensemble.trials(), lab.scans(ensemble), strict=True):
        true = np.asarray(load_signals(trial.signals).lyapunov)
        folds = KFold(5, shuffle=True, random_state=0)
        pairs.append((true, cross_val_predict(Ridge(1e-4), scan.features[0], true, cv=folds)))
    explained, error = (
        np.array([score(*pair) for pair in pairs]) for score in (r2_score, root_mean_squared_error)
    )
    findings = [
        found.measurement("R² of the exponent, T = 50", 0.395, explained, sizes.free).settling(
            "R² for the Lyapunov exponent"
        ),
        found.measurement("RMSE of the exponent, T = 50", 0.036, error, sizes.free),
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
        at_best = ratios[name][:, curves(lab, ensemble).mean(axis=(0, 2)).argmax()]
        peaks[name], quantity = at_best.mean(axis=0), f"sum of Fisher ratios at the best T, {name}"
        findings.append(found.measurement(quantity, total, at_best.sum(axis=1), sizes.free))
    means = {name: values.mean(axis=(0, 2)) for name, values in ratios.items()}
    return findings, draw.draw_memory(memories, peaks, sizes.free.horizons, means)


def _grid(sizes: Sizes) -> list[Ensemble]:
    """The trials at each pair of rates. As in the paper, n̄ is scaled with the damping."""
    size = sizes.free.up_to(400)
    rates = [
        Dissipation(dephasing, damping, 0.1 * (damping / 0.02))
        for dephasing in _DEPHASINGS
        for damping in _DAMPINGS
    ]
    return [Ensemble("critical", size, changes=(("dissipation", each),)) for each in rates]


def _dissipation(lab: Lab, sizes: Sizes) -> Outcome:
    size = _grid(sizes)[0].size
    grid = np.array([curves(lab, ensemble)[:, -1].mean(axis=1) for ensemble in _grid(sizes)])
    shifts = grid - grid[4]
    largest = shifts[np.abs(shifts.mean(axis=1)).argmax()]
    findings = [
        found.accuracy(f"critical, nominal rates, T = {size.horizons[-1]}", 84.7, grid[4], size),
        found.match("largest change for rates ±50%", -3.0, largest, size).settling(
            "Rates ± 50% change the accuracy by 3 points at most"
        ),
    ]
    return findings, draw.draw_dissipation(_DEPHASINGS, _DAMPINGS, grid.mean(axis=1).reshape(3, 3))


PARTS = {
    "horizon": PaperPart(
        "Accuracy against horizon (Fig. 2)", lambda s: _phases(s) + _main(s), _horizon
    ),
    "size": PaperPart(
        "Accuracy against N and Ω (Fig. S7)", lambda s: _lengths(s) + _main(s), _size
    ),
    "lyapunov": PaperPart(
        "Lyapunov regression (Fig. S2)", lambda s: [Ensemble("critical", s.free)], _lyapunov
    ),
    "memory": PaperPart("Memory and Fisher ratios (Figs. S4, S5)", _phases, _memory),
    "dissipation": PaperPart("Sensitivity to dissipation (Fig. S10)", _grid, _dissipation),
}

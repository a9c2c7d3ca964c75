"""The report of the study of Trotter error."""

from typing import Any

from qrc_hw import progress
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.cli.reports.studies import finish, mean_baselines, start
from qrc_hw.cli.session import Session
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.studies import trotter as study
from qrc_hw.studies.figures.studies import draw_trotter
from qrc_hw.workflow.classification import ClassificationProblem
from qrc_hw.workflow.tasks import TrotterStudy


def report(session: Session) -> None:
    experiment = start(session, "trotter")
    task, reservoir, device = experiment.task, experiment.reservoir, experiment.rehearsed_device
    assert isinstance(task, TrotterStudy)
    signals = study.followed_signals(experiment.load_signals(), task)
    scored = experiment if study.wants_accuracy(task, reservoir) else None
    references = {}
    with progress.shown():
        table = study.trotter_study(reservoir, signals, task.orders, task.dts, device, scored)
        if scored:
            exact = ClassificationProblem(scored).evaluate(ExactEngine()).score
            references = {"exact": float(exact), **mean_baselines(scored)}

    worst, slopes = study.worst_over_time(table), study.fitted_slopes(table)
    summary: dict[str, Any] = {"slopes": slopes, "reference_accuracies": references}
    lines = [f"order {p}: slope {slope:.2f}" for p, slope in slopes.items() if slope is not None]
    if task.tolerance is not None:
        found = study.cheapest(table, task.tolerance)
        summary["cheapest"] = vars(found) if found else None
        answer = found or "none of these; add a smaller --dt"
        lines.append(f"cheapest within {task.tolerance:g}: {answer}")
    if device:
        summary["best_on_device"] = vars(best := study.best_on_device(table))
        lines.append(f"least error on {device.name}: {best}, with {worst.device_error.min():.2g}")
        if Compressed().carries(reservoir):
            lines.append(f"the compressed circuit has {worst.compressed_error.max():.2g}")
    finish(session, "trotter", summary, table, worst, lines, draw_trotter(table, references))

"""The report of the study of shots."""

from qrc_hw import progress
from qrc_hw.cli.reports.studies import finish, mean_baselines, start
from qrc_hw.cli.session import Session
from qrc_hw.devices.device import Device
from qrc_hw.studies import shots as study
from qrc_hw.studies.figures.studies import draw_shots
from qrc_hw.workflow.tasks import ShotsStudy


def report(session: Session) -> None:
    experiment = start(session, "shots")
    task, device = experiment.task, experiment.loaded_device or Device.load()
    assert isinstance(task, ShotsStudy)
    experiments = study.studied_experiments(experiment)
    with progress.shown():
        table = study.shots_study(experiments, task.shots, device, task.repeats, experiment.seed)

    baselines = mean_baselines(next(iter(experiments.values())))
    budgets, slopes = study.smallest_budgets(table, task.within), study.error_slopes(table)
    lines = [f"{name}: error ∝ shots^{slope:.2f}" for name, slope in slopes.items() if slope]
    for name, budget in budgets.items():
        cost = "not reached"
        if budget:
            cost = f"{budget['shots']:,} shots, {budget['qpu_seconds']:,.0f} s on {device.name}"
        lines.append(f"{name}, within {task.within:g} of exact: {cost}")
    summary = {"slopes": slopes, "budgets": budgets, "reference_accuracies": baselines}
    finish(session, "shots", summary, table, table, lines, draw_shots(table, baselines))

"""The report of the study of noise."""

from qrc_hw import progress
from qrc_hw.cli.reports.studies import finish, mean_baselines, start
from qrc_hw.cli.session import Session
from qrc_hw.errors import InputError
from qrc_hw.studies.figures.studies import draw_noise
from qrc_hw.studies.noise import noise_study
from qrc_hw.workflow.tasks import NoiseStudy


def report(session: Session) -> None:
    if session.experiment.device is None:
        raise InputError("this study scales a device's noise, so it needs --device")
    experiment = start(session, "noise")
    assert isinstance(experiment.task, NoiseStudy)
    with progress.shown():
        table = noise_study(experiment, experiment.task.scales, experiment.task.sources)
    baselines = mean_baselines(experiment)
    summary = {"reference_accuracies": baselines}
    finish(session, "noise", summary, table, table, [], draw_noise(table, baselines))

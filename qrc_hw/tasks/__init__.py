"""What an experiment can do. Each task has its settings, its work and its result in one module."""

from qrc_hw.tasks.calibrate import Calibrate
from qrc_hw.tasks.classify import Classify
from qrc_hw.tasks.compare.task import Compare
from qrc_hw.tasks.export import Export
from qrc_hw.tasks.forecast.continuation import Continuation
from qrc_hw.tasks.forecast.task import Forecast
from qrc_hw.tasks.paper.task import Reproduce
from qrc_hw.tasks.predict import Predict
from qrc_hw.tasks.regress import Regress
from qrc_hw.tasks.screen import Screen
from qrc_hw.tasks.studies.capacity.task import CapacityStudy
from qrc_hw.tasks.studies.noise import NoiseStudy
from qrc_hw.tasks.studies.pulse import PulseStudy
from qrc_hw.tasks.studies.shots import ShotsStudy
from qrc_hw.tasks.studies.trotter.task import TrotterStudy
from qrc_hw.workflow.result import Result, Rows, TableResult
from qrc_hw.workflow.task import Evaluation, PreparedTask, Task

__all__ = [
    "Calibrate",
    "CapacityStudy",
    "Classify",
    "Compare",
    "Continuation",
    "Evaluation",
    "Export",
    "Forecast",
    "NoiseStudy",
    "Predict",
    "PreparedTask",
    "PulseStudy",
    "Regress",
    "Reproduce",
    "Result",
    "Rows",
    "Screen",
    "ShotsStudy",
    "TableResult",
    "Task",
    "TrotterStudy",
]

"""The report of a saved model's predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from qrc_hw import progress
from qrc_hw.cli.output import print_frame
from qrc_hw.cli.session import Session
from qrc_hw.datasets.labels import as_classes, as_numbers
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import InputError, check_choice
from qrc_hw.experiments.tasks import Predict
from qrc_hw.learning.saved_model import Model
from qrc_hw.learning.statistics import r_squared, rms


def report(session: Session) -> None:
    task = session.experiment.task
    assert isinstance(task, Predict)
    session.reserve(["predictions.csv"])
    model = Model.load(task.model)
    if model.classes is None and len(model.offsets) > 1:
        raise InputError("this model gives several numbers for a signal; use qrc.Model.predict")
    check_choice("--engine", task.engine or "exact", dict.fromkeys(["exact", model.engine.name]))
    data = session.load().load_signals()
    model.feature_map.check(data.signals, data.names)
    labels = data.labels
    if labels is not None:
        classes = model.classes
        labels = as_numbers(labels, data.names) if classes is None else as_classes(labels, classes)
    with progress.shown():
        predicted = model.predict(data.signals, ExactEngine() if task.engine == "exact" else None)
    table = prediction_table(model, predicted, labels, data.names)
    scores, verdict = _regression_scores(table) if model.classes is None else _accuracy(table)
    summary = {"predictions": predicted.tolist(), **scores, "n_signals": len(table)}

    def print_text() -> None:
        print_frame(table)
        if verdict:
            print(verdict)

    session.show(summary | {"read": data.read}, print_text)
    if session.folder:
        session.folder.save("predictions", table=table)


def prediction_table(
    model: Model,
    predicted: np.ndarray,
    labels: np.ndarray | None,
    names: Sequence[str],
) -> pd.DataFrame:
    """A row for each signal, with its predicted class or number, and its label if it has one."""
    kind = float if model.classes is None else str
    columns = {"signal": names, "predicted": predicted.astype(kind)}
    return pd.DataFrame(columns if labels is None else columns | {"label": labels.astype(kind)})


def _accuracy(table: pd.DataFrame) -> tuple[dict[str, float | None], str]:
    if "label" not in table:
        return {"accuracy": None}, ""
    accuracy = float((table.predicted == table.label).mean())
    commonest = table.label.value_counts(normalize=True).max()
    verdict = f"accuracy {accuracy:.1%}; the commonest label alone gives {commonest:.1%}"
    return {"accuracy": accuracy}, verdict


def _regression_scores(table: pd.DataFrame) -> tuple[dict[str, float | None], str]:
    if "label" not in table:
        return {"rmse": None, "r2": None}, ""
    truth = table.label.to_numpy()
    error = rms(table.predicted - truth)
    verdict = f"rms error {error:.3g}; the labels' own mean gives {truth.std():.3g}"
    return {"rmse": error, "r2": r_squared(error, truth)}, verdict

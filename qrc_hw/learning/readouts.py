"""Linear readouts."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrc_hw.errors import InputError, check_choice

READOUTS = ("cv", "paper")
DEFAULT_READOUT = "cv"
PENALTIES = np.logspace(-4, 4, 17)


def ridge_classifier(kind: str = DEFAULT_READOUT) -> BaseEstimator:
    """Ridge on standardised features, with λ chosen by leave-one-out on the training data.

    The "paper" kind has λ = 1e-4 on unscaled features. Its targets of ±1, split at 0, decide as
    the paper's 0 and 1 do at 0.5.
    """
    check_choice("readout", kind, READOUTS)
    if kind == "paper":
        return RidgeClassifier(alpha=1e-4)
    return make_pipeline(StandardScaler(), RidgeClassifierCV(alphas=PENALTIES))


def ridge_regressor() -> BaseEstimator:
    return make_pipeline(StandardScaler(), RidgeCV(alphas=PENALTIES))


def forward_ridge(ahead: int) -> GridSearchCV:
    """Validated forwards in time: neighbouring steps are too alike for leave-one-out."""
    return GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()),
        {"ridge__alpha": np.logspace(-7, 4, 12)},
        scoring="neg_mean_squared_error",
        cv=TimeSeriesSplit(3, gap=ahead - 1),
    )


def require_classes(labels: np.ndarray) -> None:
    classes = np.unique(labels).tolist()
    if len(classes) < 2:
        raise InputError(
            f"every training signal has the label {classes[0]!r}: with one class there is nothing "
            "to tell apart, and at least two are needed"
        )

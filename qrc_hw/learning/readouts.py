"""Linear readouts."""

from typing import Literal, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrc_hw.errors import InputError, check_choice
from qrc_hw.learning.signed_ridge import SignedRidgeClassifier, SignedRidgeRegressor

Readout = Literal["cv", "signed", "paper"]
READOUTS = get_args(Readout)
DEFAULT_READOUT: Readout = "cv"
PENALTIES = np.logspace(-4, 4, 17)


def ridge_classifier(kind: str = DEFAULT_READOUT) -> BaseEstimator:
    """A classifying readout: ridge on standardised features, with λ from leave-one-out.

    The "signed" kind may also choose a negative λ, which suits many noisy features. The "paper"
    kind has λ = 1e-4 on unscaled features. Its targets of ±1, split at 0, decide as the paper's
    0 and 1 do at 0.5.
    """
    check_choice("readout", kind, READOUTS)
    if kind == "paper":
        return RidgeClassifier(alpha=1e-4)
    if kind == "signed":
        return SignedRidgeClassifier()
    return make_pipeline(StandardScaler(), RidgeClassifierCV(alphas=PENALTIES))


def ridge_regressor(kind: str = DEFAULT_READOUT) -> BaseEstimator:
    """A readout for numbers, of one of the kinds that `ridge_classifier` describes."""
    check_choice("readout", kind, READOUTS)
    if kind == "paper":
        return Ridge(1e-4)
    if kind == "signed":
        return SignedRidgeRegressor()
    return make_pipeline(StandardScaler(), RidgeCV(alphas=PENALTIES))


def require_classes(labels: np.ndarray) -> None:
    """Raise InputError unless the labels have at least two classes."""
    classes = np.unique(labels).tolist()
    if len(classes) < 2:
        raise InputError(
            f"every training signal has the label {classes[0]!r}: with one class there is nothing "
            "to tell apart, and at least two are needed"
        )

"""scikit-learn's own checks of input, whose messages its users and its tools know."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from qrc_hw.errors import InputError


def checked_array(X: Any) -> Any:
    """X as floats, if it is a plain array. Lists, data frames and masked arrays pass unchanged."""
    if hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    if type(X) is np.ndarray and X.dtype == object:
        return X if X.ndim == 1 else _checked(np.where(pd.isna(X), np.nan, X), dtype=float)
    return _checked(X, dtype=float) if type(X) is np.ndarray or issparse(X) else X


def checked_y(y: Any) -> np.ndarray:
    """y as an array. Raises InputError if it is missing, empty or complex."""
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    return _checked(y, dtype=None, ensure_2d=False, input_name="y")


def _checked(values: Any, **options: Any) -> np.ndarray:
    """An array that has passed scikit-learn's own check, whose messages its users know."""
    try:
        return check_array(values, allow_nd=True, ensure_all_finite=False, **options)
    except ValueError as error:
        raise InputError(str(error)) from error

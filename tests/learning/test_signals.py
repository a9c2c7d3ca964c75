import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc

RESERVOIR = qrc.Reservoir.aah(3, dissipation=None)
X, Y = np.random.default_rng(0).normal(size=(8, 40)), [0, 1] * 4


@pytest.mark.parametrize(
    "hide",
    [
        lambda values: np.ma.masked_equal(values, -99),
        lambda values: pd.Series(values, dtype="Float64").mask(values == -99),
    ],
)
def test_a_hidden_value_is_a_gap_in_a_forecast(hide):
    values = np.cos(0.3 * np.arange(160))
    values[70] = -99
    errors = [
        qrc.forecast(series, lengths=[1, 2], reservoir=RESERVOIR).nmse()
        for series in (hide(values), np.where(values == -99, np.nan, values))
    ]
    assert errors[0] == errors[1] < 1e-3


@pytest.mark.parametrize("as_list", [False, True])
def test_masked_values_never_reach_a_feature(as_list):
    mask = np.zeros(X.shape, bool)
    mask[::2, 17] = True
    features = []
    for hidden in (-99.0, np.nan):
        signals = np.ma.array(np.where(mask, hidden, X), mask=mask)
        signals = list(signals) if as_list else signals
        features.append(qrc.ReservoirFeatures(RESERVOIR).fit_transform(signals))
    assert np.array_equal(*features) and np.isfinite(features[0]).all()


def test_a_signal_too_short_for_the_models_windows_is_named():
    classifier = qrc.ReservoirClassifier(RESERVOIR, qrc.Windows()).fit(X, Y)
    with pytest.raises(qrc.InputError, match=r"has 5 samples.* need \d+"):
        classifier.predict(X[:, :5])


def test_a_forecasts_figure_draws_no_line_across_a_gap():
    values = np.cos(0.3 * np.arange(160))
    values[130:135] = np.nan
    figure = qrc.forecast(values, lengths=[1, 2], reservoir=RESERVOIR).figure()
    for axes in figure.axes:
        steps, drawn = axes.lines[0].get_data()
        strides = np.diff(np.where(np.isnan(drawn), np.nan, steps))
        assert np.isnan(strides).any() and np.nanmax(strides) == 1

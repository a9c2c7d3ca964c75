import numpy as np
import pytest
from scipy.signal import lfilter, lombscargle
from scipy.stats import rankdata

import qrc_hw as qrc
from benchmarks.screen import henon, resonance
from qrc_hw.learning import surrogates
from qrc_hw.learning.surrogates import Distortion, Ring
from qrc_hw.studies.periodogram import lomb_scargle

HENON = henon(np.random.default_rng(0))[:500]
SMALL = qrc.Reservoir.aah(4, 0.5, dissipation=None)


def test_a_forecast_learns_what_a_linear_model_cannot():
    result = qrc.forecast(HENON, lengths=[1, 2, 3])
    assert result.nmse() < 1e-3 and result.nmse("linear") > 0.5
    assert result.steps[0] == 333 and np.array_equal(
        result.predictions["persistence"], HENON[332:-1]
    )


@pytest.mark.parametrize("ahead", [1, 5])
@pytest.mark.parametrize("change_from", [333, 400])
def test_nothing_from_the_future_reaches_a_forecast(ahead, change_from):
    changed = np.where(np.arange(500) < change_from, HENON, 3 - 2 * HENON)
    a, b = (
        qrc.forecast(x, ahead, lengths=[1, 4], reservoir=SMALL, gains=[1, 2])
        for x in (HENON, changed)
    )
    made_before = a.steps - ahead < change_from
    for method, predicted in a.predictions.items():
        assert np.array_equal(predicted[made_before], b.predictions[method][made_before])
        assert not np.allclose(predicted, b.predictions[method])


def test_a_forecast_steps_around_gaps_on_a_sampling_engine():
    gappy, engine = (
        np.where(np.arange(500) == 400, np.nan, HENON),
        qrc.EmulatorEngine(shots=10**5, seed=0),
    )
    result = qrc.forecast(gappy, lengths=[1, 2], engine=engine, gains=[4])
    assert sorted(set(range(333, 500)) - set(result.steps)) == [400, 401, 402]
    assert 1e-5 < result.nmse() < result.nmse("linear") / 3


def test_the_built_in_series_obey_their_equations():
    narma = qrc.datasets.narma(50)
    y, u = narma.values[:, 0], narma.drive
    assert y[31] == pytest.approx(
        0.3 * y[30] + 0.05 * y[30] * y[21:31].sum() + 1.5 * u[21] * u[30] + 0.1
    )
    x = qrc.datasets.mackey_glass(300).values[:, 0]
    slope = (x[16:-4] - 8 * x[17:-3] + 8 * x[19:-1] - x[20:]) / 12
    np.testing.assert_allclose(
        slope, 0.2 * x[1:-19] / (1 + x[1:-19] ** 10) - 0.1 * x[18:-2], atol=2e-4
    )


def test_the_santa_fe_laser(cli, shared):
    result = cli.json(
        "forecast", shared / "data/laser/santafe_laser.npy", "--length", 3000, "--out", "out"
    )
    assert result["nmse"] < 0.01 and result["baselines"]["linear"] == pytest.approx(0.17, abs=0.02)


@pytest.mark.parametrize("length", [255, 256])
def test_surrogates_keep_what_their_null_says(length):
    rng, x = np.random.default_rng(0), np.exp(resonance(0.6, np.random.default_rng(1))[:length] / 2)
    fourier, iaaft = surrogates.fourier_surrogate(x, rng), surrogates.iaaft_surrogate(x, rng)
    wanted = np.abs(np.fft.rfft(x))
    np.testing.assert_allclose(np.abs(np.fft.rfft(fourier)), wanted)
    assert np.array_equal(np.sort(iaaft), np.sort(x))
    assert np.abs(np.abs(np.fft.rfft(iaaft)) - wanted).mean() < 0.05 * wanted[1:].mean()
    assert max(abs(np.corrcoef(x, other)[0, 1]) for other in (fourier, iaaft)) < 0.5


def made(x, null):
    return next(surrogates.many(x, null, 8, np.random.SeedSequence(0), as_it_comes=False))


def test_gaps_and_the_join_add_no_roughness():
    rng = np.random.default_rng(0)
    x = resonance(0.999, rng)

    def roughness(series):
        return lfilter([1, -2 * 0.999 * np.cos(2 * np.pi / 25.8), 0.999**2], [1], series)[2:].std()

    gappy = np.where(np.arange(1500) % 100 > 74, np.nan, x)
    ring = Ring(gappy, rng).draw(rng)
    np.testing.assert_allclose(ring[:1500][np.isfinite(gappy)], x[np.isfinite(gappy)], atol=1e-12)
    assert roughness(np.tile(ring, 2)) == pytest.approx(roughness(x), rel=0.06)
    assert np.mean([*map(roughness, made(x, "ft"))]) == pytest.approx(roughness(x), rel=0.06)
    assert roughness(surrogates.fourier_surrogate(x, rng)) > 1.3 * roughness(x)


def test_a_ring_closes_where_a_line_is_back_in_phase():
    rng = np.random.default_rng(0)
    x = np.sin(2 * np.pi * np.arange(1000) / 37) + 0.01 * rng.normal(size=1000)
    assert len(Ring(x, rng).draw(rng)) % 37 == 0


@pytest.mark.parametrize("x", [np.arange(300.0), 1.05 ** np.arange(300), np.sin(np.arange(300))])
def test_series_without_noise_have_surrogates(x):
    x = (x - x.mean()) / x.std()
    assert np.isfinite(made(x, "ft")).all() and np.isfinite(made(x, "iaaft")).all()


def test_iaaft_surrogates_do_not_depend_on_a_distortion():
    x = resonance(0.9, np.random.default_rng(0))[:300]
    for plain, bent in zip(made(x, "iaaft"), made(np.exp(x), "iaaft"), strict=True):
        assert np.array_equal(rankdata(plain), rankdata(bent))


def test_undoing_a_rounding_gives_a_smooth_series_again():
    rng = np.random.default_rng(0)
    x = resonance(0.95, rng)[:600]
    x[100:120] = np.nan
    distortion = Distortion(np.round(2 * x), rng)
    np.testing.assert_array_equal(distortion.applied(distortion.undone), np.round(2 * x))
    true, undone, rounded = (
        np.nanstd(np.diff(each, 2)) / np.nanstd(each)
        for each in (x, distortion.undone, np.round(2 * x))
    )
    assert true < undone < (true + rounded) / 2  # ranks alone leave some roughness


def test_two_levels_are_too_few_for_iaaft(cli):
    np.savetxt("bits.txt", HENON[:200] > 0, "%.1f", header="bit", comments="")
    assert "just two values" in cli.error("screen", "bits.txt")
    assert "p_ft" in cli.json("screen", "bits.txt", "--set", "task.nulls=ft", "--surrogates", 20)[0]


def test_the_rank_statistic_and_its_correction():
    features = np.random.default_rng(0).normal(size=(30, 4))
    rest = [np.delete(features, row, axis=0) for row in range(30)]
    d = np.array(
        [
            np.linalg.norm((f - r.mean(0)) / r.std(0, ddof=1))
            for f, r in zip(features, rest, strict=True)
        ]
    )
    expected = (d[0] - d[1:].mean()) / d[1:].std(ddof=1), (d >= d[0]).mean()
    assert surrogates.rank_test(features) == pytest.approx(expected)
    assert surrogates.holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


def test_the_screen_is_calm_on_linear_series_and_finds_henon():
    rng = np.random.default_rng(2)
    gaps = np.where(np.arange(400) % 90 == 45, np.nan, 1)
    p = [
        qrc.screen(
            [resonance(0.6, rng)[:400] * gaps], SMALL, n_surrogates=20, nulls=["ft"], seed=s
        )[0].scores["p_ft"]
        for s in range(30)
    ]
    assert 0.35 < np.mean(p) < 0.7
    assert qrc.screen([HENON[:400] * gaps], n_surrogates=20)[0].scores["p_iaaft"] == pytest.approx(
        1 / 21
    )


def test_lomb_scargle_equals_scipys():
    x = np.where(np.random.default_rng(0).random(300) < 0.3, np.nan, HENON[:300])
    series = qrc.datasets.as_series(x)
    (frequencies, power), at = lomb_scargle(series), np.flatnonzero(series.present)
    known = series.values[at, 0]
    np.testing.assert_allclose(
        power,
        lombscargle(at, known - known.mean(), 2 * np.pi * frequencies, normalize=True),
        atol=1e-10,
    )


def test_the_screen_command(cli, tmp_path):
    for name, x in {
        "=henon.txt": HENON,
        "star.txt": resonance(0.999, np.random.default_rng(0))[:500],
    }.items():
        np.savetxt(name, np.c_[0.5 * np.arange(500), x])
    assert "at least 40" in cli.error("screen", "=henon.txt", "star.txt", "--surrogates", 39)
    first, star = cli.json("screen", "=henon.txt", "star.txt", "--surrogates", 40, "--out", "out")
    assert (first["p_iaaft"], first["p_iaaft_corrected"]) == pytest.approx((1 / 41, 2 / 41))
    assert star["period"] == pytest.approx(12.9, rel=0.02)
    assert "\n'=henon.txt," in (tmp_path / "out" / "screen.csv").read_text()
    assert len(list((tmp_path / "out").glob("*.png"))) == 2
    (paper,) = cli.json("screen", "star.txt", "--preset", "paper", "--surrogates", 20)
    assert paper["n_samples"] == 500


@pytest.mark.parametrize(
    ("series", "message"), [(HENON[:40], "too short"), (np.ones(500), "constant")]
)
def test_unusable_series_are_named(series, message):
    for study in (qrc.forecast, lambda x: qrc.screen([x])):
        with pytest.raises(qrc.InputError, match=message):
            study(series)

"""A model predicts from the features that it was trained on, or refuses with the cause."""

import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.primitives import StatevectorSampler

import qrc_hw as qrc
from qrc_hw.learning.evaluation.splits import random_splits, split_accuracies
from tests.devices.lines import line

DEVICE = line(8, error=0.02)
SMALL = {"reservoir.n_sites": 4, "protocol.n_windows": 30, "protocol.n_segments": 1}
MODELS = {
    "coarse": ("hardware", {"protocol.stride": 1, "protocol.lengths": 5}),
    "coarse, ideal gates": ("hardware", {"protocol.stride": 1, "device": None, "shots": 400}),
    "compressed": ("compressed", {"protocol.lengths": 12}),
    "exact": ("compressed", {"protocol.lengths": 12, "engine": "exact"}),
}
ENGINES = {
    "its own": None,
    "exact": qrc.ExactEngine(),
    "unset": qrc.EmulatorEngine(),
    "another seed": qrc.EmulatorEngine(seed=7),
    "more shots": qrc.EmulatorEngine(shots=2000),
    "two shots": qrc.EmulatorEngine(shots=2),
    "ideal gates": qrc.EmulatorEngine(device=None),
    "a poor device": qrc.EmulatorEngine(device=line(4, error=0.2), mitigation="none"),
    "compressed": qrc.EmulatorEngine(qrc.Compressed()),
    "first order": qrc.EmulatorEngine(qrc.Trotter(1, None)),
}


def two_channels(seed, n_signals=40):
    """The classes differ in which channel has the faster tone."""
    rng, labels = np.random.default_rng(seed), np.arange(n_signals) % 2
    frequencies = np.where(labels[:, None] == [0, 1], 0.25, 0.9)[:, None]
    phases = frequencies * np.arange(48)[:, None] + rng.uniform(0, 7, (n_signals, 1, 2))
    signals = (np.sin(phases) + 0.1 * rng.normal(size=phases.shape)).round(6)
    return qrc.datasets.Dataset(signals, labels, channels=["left", "right"], time_step="0.5")


def write_long(path, data, columns=("left", "right"), step=0.5, order=slice(None)):
    frames = [
        pd.DataFrame(signal, columns=["left", "right"]).assign(
            id=f"s{index}", time=step * np.arange(len(signal)), label=label, extra=signal[::-1, 0]
        )
        for index, (signal, label) in enumerate(zip(data.signals, data.labels, strict=True))
    ]
    frame = pd.concat(frames[order])
    frame = frame.assign(LEFT=frame.left, Right=frame.right, up=frame.right)
    frame[["id", "time", *columns, "label"]].to_csv(path, index=False)
    return path


@cache
def trained(name):
    preset, changes = MODELS[name]
    setup = replace(qrc.PRESETS[preset], device=DEVICE).changed(SMALL | changes)
    return qrc.classify(qrc.Experiment.of(two_channels(0), setup)).model()


def accuracy(model, data, engine=None):
    return np.mean(model.predict(data, engine).astype(str) == np.asarray(data.labels).astype(str))


@settings(max_examples=30)
@given(
    st.sampled_from(list(MODELS)),
    st.sampled_from(list(ENGINES)),
    st.sampled_from(
        [("left", "right"), ("right", "left"), ("Right", "extra", "LEFT"), ("left", "up")]
    ),
    st.sampled_from([0.5, 0.5, 0.5, 1.0]),
    st.sampled_from([slice(None), slice(None, None, -1)]),
)
def test_a_prediction_is_as_good_as_the_models_own_or_refused(
    tmp_path_factory, name, engine, columns, step, order
):
    folder, new = tmp_path_factory.mktemp("model"), two_channels(1)
    trained(name).save(folder / "model.json")
    model = qrc.Model.load(folder)
    own = accuracy(model, new)
    assert own >= 0.95
    data = qrc.datasets.read_signals(write_long(folder / "new.csv", new, columns, step, order))
    is_same_recording = step == 0.5 and "up" not in columns
    try:
        with warnings.catch_warnings(action="ignore"):
            found = accuracy(model, data, ENGINES[engine])
    except qrc.InputError as error:
        assert engine not in ("its own", "unset", "another seed") or not is_same_recording
        causes = ["Leave the engine out"] if is_same_recording else ["time step", "by name"]
        assert any(cause in str(error) for cause in causes)
    else:
        assert is_same_recording and found >= own - 0.05


def test_weights_from_coarse_circuits_are_not_applied_to_the_continuous_chain(cli):
    new = write_long("new.csv", two_channels(1))
    trained("coarse").save("coarse.json")
    message = cli.error("predict", "coarse.json", new, "--engine", "exact")
    assert "Trotter(order=2, dt=None)" in message and "continuous model" in message
    trained("compressed").save("compressed.json")
    assert cli.json("predict", "compressed.json", new, "--engine", "exact")["accuracy"] >= 0.95


@pytest.mark.parametrize("name", ["coarse", "compressed"])
def test_an_engine_takes_what_was_left_unset_from_the_model(name):
    model, signals = trained(name), list(two_channels(1).signals)
    assert model.prepared_for(qrc.EmulatorEngine(), signals).engine == model.engine
    more = model.prepared_for(replace(qrc.EmulatorEngine(), shots=999), signals).engine
    assert more == replace(model.engine, shots=999)


def test_noise_that_changes_the_answers_is_refused():
    with pytest.raises(qrc.InputError, match=r"differs .* in: shots.* of its answers"):
        trained("exact").predict(two_channels(1), qrc.EmulatorEngine(shots=2))


def test_an_estimator_notices_an_engine_that_was_changed_after_fitting():
    data, preset = two_channels(0), qrc.PRESETS["hardware"].changed(SMALL)
    engine = qrc.EmulatorEngine(preset.circuits, None)
    fitted = qrc.ReservoirClassifier(preset.reservoir, preset.protocol, engine)
    fitted.fit(data.signals, data.labels).set_params(engine=None)
    with pytest.raises(qrc.InputError, match="continuous model"):
        fitted.predict(data.signals)
    assert qrc.Model.from_estimator(fitted).engine is engine


def test_a_sampler_gets_the_cheap_protocol():
    engine = qrc.SamplerEngine(StatevectorSampler())
    features = qrc.ReservoirFeatures(engine=engine).fit(two_channels(0).signals)
    assert isinstance(features.feature_map_.protocol, qrc.Windows)


FAST = ["--engine", "exact", "--sites", 4, "--window", 5, "--n-windows", 8]


def test_a_test_file_is_matched_by_name_and_time_step(cli):
    train, new = write_long("train.csv", two_channels(0)), two_channels(1)
    swapped = write_long("swapped.csv", new, ("Right", "LEFT"))
    assert cli.json("classify", train, "--test", swapped, *FAST, "--out", "out")["accuracy"] == 1
    assert cli.json("predict", "out", swapped)["accuracy"] == 1

    renamed = write_long("renamed.csv", new, ("left", "up"))
    assert "'left', 'up'" in cli.error("classify", train, "--test", renamed, *FAST)
    slower = write_long("slower.csv", new, step=500)
    for command in (["classify", train, "--test", slower, *FAST], ["predict", "out", slower]):
        assert "is 500, and that of the training signals 0.5" in (refusal := cli.error(*command))
        assert " --time-column none, and with --layout long " in refusal
        assert cli.json(*command, "--time-column", "none", "--layout", "long")["accuracy"] == 1

    np.savez("unnamed.npz", X=new.signals, y=new.labels)
    assert "matched by their order" in cli.run("predict", "out", "unnamed.npz")[2]


def test_channels_have_names_in_rows_folders_and_data_frames(cli):
    model, new = trained("exact"), two_channels(1, 6)
    stems = [f"{name}_{0.5 * step}" for name in ("right", "left") for step in range(48)]
    wide = pd.DataFrame(new.signals[..., ::-1].swapaxes(1, 2).reshape(6, -1), columns=stems)
    wide.assign(label=new.labels).to_csv("rows.csv", index=False)
    assert accuracy(model, qrc.datasets.read_signals("rows.csv")) == 1

    frames = [pd.DataFrame(signal, columns=new.channels) for signal in new.signals]
    for index, (frame, label) in enumerate(zip(frames, new.labels, strict=True)):
        Path(f"folder/{label}").mkdir(parents=True, exist_ok=True)
        frame.iloc[:, :: 1 if index % 3 else -1].to_csv(f"folder/{label}/{index}.csv", index=False)
    by_number = qrc.datasets.Choices(columns=["1", "2"])
    assert accuracy(model, qrc.datasets.read_signals("folder", by_number)) == 1

    fitted = qrc.ReservoirClassifier(protocol=qrc.Windows(5, 8, 1)).fit(frames, new.labels)
    swapped = [frame[["right", "left"]] for frame in frames]
    for predictor in (model, fitted):
        assert predictor.predict(swapped).tolist() == new.labels.tolist()


@pytest.mark.parametrize(
    ("step", "is_same"), [("1 h", True), ("60.2 min", True), ("30 min", False), ("3600", False)]
)
def test_time_steps_are_compared_in_any_unit(step, is_same):
    train, test = (replace(two_channels(n, 4), time_step=s) for n, s in enumerate(["1 h", step]))
    if is_same:
        assert len(qrc.Experiment.of(train, qrc.Experiment(), test).load_data()) == 8
    else:
        with pytest.raises(qrc.InputError, match=r'Resample.*`Choices\(time_column="none"\)`'):
            qrc.Experiment.of(train, qrc.Experiment(), test)


@pytest.mark.parametrize("protocol", [qrc.Windows([3, 5], 5, 1), qrc.Scales(4, 3, [1, 2])])
@pytest.mark.parametrize("shots", [8, 2000])
def test_a_signals_features_depend_on_no_other_signal(protocol, shots):
    signals = list(two_channels(1, 9).signals)
    signals[4] = signals[4][:30]
    engine = qrc.EmulatorEngine(qrc.Trotter(dt=None), shots, 0, DEVICE)
    reservoir = qrc.PRESETS["hardware"].changed(SMALL).reservoir
    features = qrc.ReservoirFeatures(reservoir, protocol, engine).fit(signals).transform
    together = features(signals)
    np.testing.assert_allclose(features(signals[::-1])[::-1], together, atol=1e-12)
    np.testing.assert_allclose(features([signals[3]] * 2), together[[3, 3]], atol=1e-12)


def test_tiles_give_away_no_label_of_a_sorted_file():
    """One window for each signal, on a good tile or a very bad one."""
    bad = [replace(qubit, read_up=0.45) for qubit in DEVICE.qubits[4:]]
    device = replace(DEVICE, qubits=[*DEVICE.qubits[:4], *bad])
    engine = qrc.EmulatorEngine(None, 256, 0, device, "none", [range(4), range(4, 8)])
    signals, reservoir = (
        np.random.default_rng(0).random((600, 6)),
        qrc.Reservoir.aah(4, dissipation=None),
    )
    features = qrc.ReservoirFeatures(reservoir, qrc.Windows(6, 1, 1), engine).fit_transform(signals)
    is_on_bad_tile = features[:, :4].sum(axis=1) > 2.4
    assert 0.43 < is_on_bad_tile.mean() < 0.57
    readout = qrc.ReservoirClassifier().fit(signals[:4], [0, 1, 0, 1]).readout_
    for labels in (np.arange(600) % 2, np.arange(600) // 300):
        assert split_accuracies([features], labels, random_splits(labels, 0), readout).mean() < 0.56

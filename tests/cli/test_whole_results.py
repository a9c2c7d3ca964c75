"""A folder holds the old result or the new one, whole, whatever happens to its writers."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import qrc_hw as qrc
from qrc_hw.workflow.result_folder import ResultFolder
from tests.cli.test_classify import write_tones
from tests.tasks.test_tuning import save_slow_tones

CLASSIFY = ["classify", "train.tsv", "--engine", "exact", "--sites", 3, "--n-windows", 2]
TUNE = ["tune", "train.npz", "--sites", 3, "--device", "fake_manila", "--trials", 1, "--out", "out"]
TUNE += ["--max-qpu-seconds", 17]


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*") if path.is_file()}


@pytest.fixture(autouse=True)
def tones(cli):
    write_tones(Path("train.tsv"), 0)
    write_tones(Path("test.tsv"), 1)


def states_during(work, monkeypatch):
    """Copies of `out` from before each change to a name in it, as a kill there would leave it."""
    states = []

    def copying_first(change):
        def changed(*arguments, **options):
            with pytest.MonkeyPatch.context() as plain:
                plain.setattr(os, "symlink", symlink)
                if any("out" in Path(str(each)).parts for each in arguments):
                    states.append(shutil.copytree("out", f"state{len(states)}", symlinks=True))
            return change(*arguments, **options)

        return changed

    symlink = os.symlink
    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "symlink", "rmdir"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        work()
    return states


def finished(path, seed, names, force=False):
    folder = ResultFolder(Path(path), qrc.Experiment(seed=seed), force)
    folder.reserve(names)
    for name in names:
        folder.add(name, str(seed).encode())
    return folder


def test_a_kill_at_any_point_leaves_the_old_result_or_the_new(cli, monkeypatch):
    cli.text(*CLASSIFY, "--test", "test.tsv", "--out", "out")
    old, forced = files_in("out"), [*CLASSIFY, "--delta", 3, "--out", "out", "--force"]
    states = states_during(lambda: cli.text(*forced), monkeypatch)
    new = files_in("out")
    assert old.keys() - new.keys() == {"predictions.csv"} and sorted(os.listdir("out")) == sorted(
        new
    )
    found = list(map(files_in, states))
    assert len(states) > 20 and old in found and new in found
    for state, files in zip(states, found, strict=True):
        assert files in (old, new)
        finished(state, 9, ["other.csv"])  # the next writer gives every name its real file back
        assert files_in(state) == files and sorted(os.listdir(state)) == sorted(files)
        assert not any(path.is_symlink() for path in Path(state).iterdir())


def test_without_links_a_kill_never_mixes_two_results(monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "no links here")

    finished("out", 0, ["a.csv", "b.csv"]).finish({})
    old, new = files_in("out"), finished("out", 1, ["b.csv", "c.csv"], force=True)
    monkeypatch.setattr(Path, "symlink_to", refuse)
    states = states_during(lambda: new.finish({}), monkeypatch)
    assert files_in("out").keys() == {"b.csv", "c.csv", "experiment.toml"}
    for files in map(files_in, states):
        assert files.items() <= old.items() or files.items() <= files_in("out").items()


@pytest.mark.parametrize("force", [False, True])
def test_racing_writers_do_not_mix(force):
    writers = [finished("out", n, ["model.json", f"{n % 2}.csv"], force) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda writer: writer.finish({}), writers))
    files, records = files_in("out"), list(Path("out").glob("experiment*.toml"))
    assert (len(records), len(files)) == ((1, 3) if force else (8, 24))
    for record in records:
        number, seed = record.stem.removeprefix("experiment"), qrc.Experiment.load(record).seed
        assert files[f"model{number}.json"] == files[f"{seed % 2}{number}.csv"] == b"%d" % seed


def test_a_file_that_appears_during_the_work_stays():
    folder = finished("out", 0, ["a.csv", "b.csv"])
    Path("out/a.csv").write_text("theirs")
    folder.finish({})
    assert files_in("out").keys() == {"a.csv", "a_2.csv", "b_2.csv", "experiment_2.toml"}
    assert Path("out/a.csv").read_text() == "theirs"


def test_force_removes_the_result_that_it_replaces_and_nothing_else(cli):
    cli.text(*CLASSIFY, "--test", "test.tsv", "--out", "out")
    cli.text("compare", "--sites", 2, "--steps", 1, "--engine", "emulator", "--out", "out")
    Path("out/notes.txt").write_text("mine")
    record = Path("out/experiment.toml")
    record.write_text(record.read_text().replace('"model.json",', '"model.json", "../test.tsv",'))
    others = {name: data for name, data in files_in("out").items() if "compare" in name}
    write_tones(Path("train.tsv"), 0, (1, 2))
    cli.text("regress", *CLASSIFY[1:], "--out", "out", "--force")
    ours = {"regress.json", "regress.png", "regress.pdf", "model.json", "experiment.toml"}
    assert files_in("out").keys() == {*ours, *others, "experiment_2.toml", "notes.txt"}
    assert others.items() <= files_in("out").items() and Path("test.tsv").exists()


def test_predictions_go_with_their_model_and_stay_beside_any_other(cli):
    cli.text(*CLASSIFY, "--out", "elsewhere")
    for model, stay in (("out", False), ("elsewhere", True)):
        cli.text(*CLASSIFY, "--out", "out", "--force")
        cli.text("predict", model, "test.tsv", "--out", "out")
        cli.text(*CLASSIFY, "--delta", 3, "--out", "out", "--force")
        assert (
            Path("out/predictions.csv").exists() == Path("out/experiment_2.toml").exists() == stay
        )


@pytest.mark.usefixtures("rendered_figures")
def test_a_failed_write_names_its_file_and_leaves_the_old_result(cli, monkeypatch):
    def full_disk(descriptor):
        if os.fstat(descriptor).st_size > 10_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    cli.text(*CLASSIFY, "--out", "out")
    old = files_in("out")
    monkeypatch.setattr(os, "fsync", full_disk)
    message = cli.error(*CLASSIFY, "--delta", 3, "--out", "out", "--force")
    assert "No space left on device: 'out/classify.png'" in message
    assert files_in("out") == old and sorted(os.listdir("out")) == sorted(old)


def test_tune_resumes_after_a_kill_and_never_replaces_a_file_written_by_hand(cli, monkeypatch):
    save_slow_tones("train.npz", 0, 60)
    states = states_during(lambda: cli.text(*TUNE), monkeypatch)
    found = json.loads(Path("out/tune.json").read_text())
    assert {len(files_in(state)) for state in states} == {0, 5}
    for state in states[-12::4]:
        shutil.rmtree("out")
        Path(state).rename("out")
        assert cli.json(*TUNE) == found and len(files_in("out")) == 5

    Path("out/experiment.toml").write_text("seed = 3\n")
    assert "by hand" in cli.error(*TUNE, "--force")
    assert Path("out/experiment.toml").read_text() == "seed = 3\n"

"""A refusal names the field of `Choices` in Python, and the option in a command."""

import re
from pathlib import Path

import numpy as np
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_series, read_signals
from tests.datasets.samples import saved, table, wave

AN_OPTION = re.compile(r"(?<![\w-])--[a-z]")
TWO_COLUMNS = "t,u,v / 1,7.5,2.5 / 2,3.5,8.5 / 3,9.5,4.5 / 4,1.5,6.5"
TWO_CITIES = "city,t,v / " + " / ".join(
    f"{city},{t},{value}"
    for city in ("New York", "Oslo")
    for t, value in enumerate([7.5, 2.5, 9.5, 4.5, 6.5])
)


def with_cell(cell):
    return f"t,v / 1,7.5 / 2,2.5 / 3,{cell} / 4,4.5 / 5,1.5 / 6,3.5"


def as_options(choices):
    flags = {name: "--" + name.replace("_", "-") for name in choices} | {"columns": "--column"}
    return [word for name, value in choices.items() for word in (flags[name], value)]


def refusal_of(cli, *command):
    message = " ".join(cli.error(*command).split())
    assert "Choices" not in message and "`" not in message
    return message


@pytest.mark.parametrize(
    ("command", "rows", "choices", "in_python", "in_a_command"),
    [
        ("screen", TWO_COLUMNS, {}, "choose with `Choices.columns`", "choose with --column"),
        (
            "screen",
            TWO_COLUMNS,
            {"label_column": "u", "columns": "v"},
            "the target (`Choices.label_column`) and `Choices.columns` both name",
            "for a series, --target and --column both name",
        ),
        (
            "forecast",
            TWO_COLUMNS,
            {"layout": "long"},
            '`Choices(layout="long")` applies to a set',
            "--layout long applies to a set",
        ),
        (
            "forecast",
            TWO_COLUMNS,
            {"sheet": "1"},
            "`Choices.sheet` applies to Excel",
            "--sheet applies to Excel",
        ),
        (
            "forecast",
            "v / 7.5 / 2.5 / 9.5",
            {"repeated_times": "mean"},
            "`Choices.repeated_times` does not apply",
            "--repeated-times does not apply",
        ),
        (
            "forecast",
            TWO_CITIES,
            {},
            '`Choices(series="New York")`, or give `Choices(series="all")`',
            'as with --series "New York", or give --series all',
        ),
        ("forecast", with_cell("M"), {}, '`Choices(missing="M")`', "give --missing M"),
        ("forecast", with_cell("."), {}, '`Choices(missing=".")`', 'give --missing "."'),
        ("forecast", with_cell("True"), {}, '`Choices(missing="True")`', "give --missing True"),
        (
            "forecast",
            with_cell("no data (yet)"),
            {},
            '`Choices(missing="no data (yet)")`',
            'give --missing "no data (yet)"',
        ),
        (
            "forecast",
            with_cell(-999),
            {},
            '`Choices(missing="-999")`; if it is a real value, give `Choices(missing="none")`',
            "give --missing -999; if it is a real value, give --missing none",
        ),
        (
            "forecast",
            "0 / 7.5 / 2.5 / 9.5 / 4.5",
            {},
            '`Choices(header="yes")` or `Choices(header="no")`',
            "--header yes or --header no",
        ),
        (
            "classify",
            "7.5,2.5,3.5 / 1.5,8.5,0.5 / 9.5,4.5,6.5",
            {},
            '`Choices(layout="long")` if each row is one sample, and `Choices.label_column` if',
            "--layout long if each row is one sample, and --label-column if",
        ),
    ],
)
def test_each_side_has_its_own_words(
    cli, tmp_path, command, rows, choices, in_python, in_a_command
):
    path = table(tmp_path, rows)
    read = read_series if command in ("forecast", "screen") else read_signals
    with pytest.raises(qrc.InputError, match=re.escape(in_python)) as refusal:
        read(path, choices=Choices(**choices))
    assert not AN_OPTION.search(str(refusal.value))
    message = refusal_of(cli, command, path, *as_options(choices))
    assert re.search(rf"{re.escape(in_a_command)}(?![\w-])", message), message


def test_a_regression_asks_for_its_target(cli):
    np.savez("a.npz", X=wave(48).reshape(6, 8), y=list("uvuvuv"))
    with pytest.raises(qrc.InputError, match=r"as the target \(`Choices\.label_column`\), or"):
        qrc.regress(qrc.Experiment.of(read_signals("a.npz"), qrc.Experiment()))
    assert "the column of numbers as --target, or" in refusal_of(cli, "regress", "a.npz")


def test_a_commands_warning_names_the_option(cli, tmp_path):
    path = table(tmp_path, "date,v / 2025-03-04,7.5 / 2025-03-03,2.5 / 2025-03-02,9.5")
    printed = refusal_of(cli, "forecast", path, "--time-column", "none")  # it is too short
    assert "backwards in time; to have them sorted, leave out --time-column none" in printed


def test_what_was_read_is_told_without_either(tmp_path):
    columns = {"t": [4, 3, 3, 2, 1], "v": [7.5, -999, 2.5, 9.5, 4.5], "w": wave(5)}
    choices = Choices("v", missing=-999, repeated_times="mean", spacing="rows")
    (series,) = read_series(saved(tmp_path, columns), choices=choices)
    assert len(series.notes) == 4 and series.left_out
    assert "Choices" not in series.source and not AN_OPTION.search(series.source)


def test_every_choice_that_a_message_names_exists():
    sources = "".join(file.read_text() for file in Path(qrc.__file__).parent.rglob("*.py"))
    named = set(re.findall(r"`Choices[.(](\w+)", sources))
    assert "time_column" in named and named <= set(vars(Choices()))


@pytest.mark.parametrize("misspelled", ["CALM", "ｃａｌｍ"])
def test_a_label_in_another_case_or_width_is_no_class_of_its_own(tmp_path, misspelled):
    labels = ["calm", "wild", "calm", "wild", misspelled]
    np.savez(tmp_path / "a.npz", X=np.random.default_rng(0).random((5, 8)), y=labels)
    with pytest.raises(qrc.InputError, match=f"label 5: the labels 'calm' and '{misspelled}'"):
        qrc.datasets.read_signals(tmp_path / "a.npz")

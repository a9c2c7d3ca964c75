"""What a new user asks first: --help and --version."""

import re
from importlib import metadata

from typer.main import get_command

import qrc_hw as qrc
from qrc_hw.cli.app import app


def command_lines(command, words=()):
    yield words
    for word, member in getattr(command, "commands", {}).items():
        yield from command_lines(member, (*words, word))


def test_no_help_shows_a_python_type(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    pages = {words: cli.text(*words, "--help") for words in command_lines(get_command(app))}
    assert [words for words, page in pages.items() if re.search(r"<\w\S*>", page)] == []
    assert re.search(r"--json +Print JSON", pages["classify",])
    assert re.search(r"--sites +N +The number of sites", pages["classify",])
    assert "A setting that you give by an option" in pages["tune",]  # two lines of its docstring


def test_the_version_is_that_of_the_installed_package(cli):
    assert qrc.__version__ == metadata.version("qrc-hw")
    assert cli.text("--version") == f"qrc-hw {qrc.__version__}\n"

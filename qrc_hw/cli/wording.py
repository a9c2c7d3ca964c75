"""The library's messages in a command's words.

The library names Python's arguments, in backticks: `shots`, `time_column="none"` or
`Choices(layout="long")`. A command shows its own option in the place of each.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qrc_hw.cli.options import Option

_ARGUMENT = re.compile(r"`(?:[A-Z]\w+[(.])?([a-z_][\w.]*)(?:=([^`]*?))?\)?`")
# What no single option spells.
_PHRASES = {
    "`ExactEngine()`": "--engine exact",
    "`AerEngine()`": "--engine aer",
    "`DynamicsEngine()`": "--engine dynamics",
    "`EmulatorEngine(Compressed())`": "--engine emulator --circuits compressed",
    "`EmulatorEngine(Trotter())`": "--engine emulator --circuits trotter",
    "`dissipation=None`": "--jumps none",
    "`retry_failed=True`": "--retry all",
    "the target (`Choices.label_column`)": "--target",
}

_options: ContextVar[Sequence["Option"]] = ContextVar("the command's options", default=())
_of_all_commands: list["Option"] = []


def declare(options: Sequence["Option"]) -> None:
    """Note a command's options, since a message may advise another command."""
    _of_all_commands.extend(options)


@contextmanager
def speaking_of(options: Sequence["Option"]) -> Iterator[None]:
    """Within it, `in_options` prefers these options."""
    token = _options.set(options)
    try:
        yield
    finally:
        _options.reset(token)


def in_options(message: str) -> str:
    """The message, with an option in the place of each of Python's arguments."""
    for phrase, options in _PHRASES.items():
        message = message.replace(phrase, options)
    return _ARGUMENT.sub(_as_option, message)


def _as_option(argument: re.Match[str]) -> str:
    name, value = argument.groups()
    is_text = value is not None and value.startswith('"')
    if value == "None":
        value = "none"
    elif value is not None:
        is_one_word = re.fullmatch(r'"[.+-]*\w[\w.+-]*"', value)
        value = value.strip('"') if is_one_word else value
    is_dotted = "." in name
    # A dotted key that this command has no option for is given by --set.
    for option in [*_options.get(), *([] if is_dotted else _of_all_commands)]:
        if option.stands_for(name):
            # Text may come from a user's file, where "True" is a word like any other.
            return f"{option.flag} {value}" if is_text else option.spelled(value)
    if value is not None:
        return f"--set {name}={value}"
    return name if is_dotted else argument[0]

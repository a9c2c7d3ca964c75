"""Pydantic's findings as one line that names the setting, the rule and the value."""

import reprlib
from typing import Any

from pydantic import ValidationError

from qrc_hw.errors import InputError, SettingError

# Pydantic's errors for a value of the wrong type, and what each of them wanted.
_WANTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "text",
    "path_type": "a path",
    "tuple_type": "a list",
    "list_type": "a list",
    "dict_type": "a table",
    "literal_error": "{expected}",
    "is_instance_of": "of the class {class}",
    "settings_type": "{expected}",
    "settings_kind": "{expected}",
}
_RULES = {
    "finite_number": "must be a finite number",
    "greater_than": "must be greater than {gt:g}",
    "greater_than_equal": "must be at least {ge:,g}",
    "less_than": "must be less than {lt:g}",
    "less_than_equal": "is limited to {le:,.12g}",
    "too_short": "must list at least {min_length:,} value(s)",
    "too_long": "is limited to {max_length:,} values",
}
_RULES_AT_ZERO = {"greater_than": "must be positive", "greater_than_equal": "must not be negative"}
_WRONG_CALLS = ("missing", "unexpected_", "multiple_argument")


def fault_of_field(key: str, error: ValidationError) -> InputError:
    """What is wrong with the value of one setting.

    A setting that has several types fails once for each. The type that the value comes closest to
    names the fault. If it is of none of them, the message lists them all.
    """
    findings = error.errors()
    closest = max(findings, key=lambda one: (len(_places(one)), one["type"] not in _WANTED))
    key += "".join(f"[{place}]" for place in _places(closest))
    context = closest.get("ctx", {})
    if isinstance(inner := context.get("error"), SettingError):
        return inner.within(key)
    if isinstance(inner, InputError):
        return SettingError(key, f"{{key}}: {inner}") if _places(closest) else inner
    value = context.get("value", closest["input"])
    if closest["type"] in _WANTED:
        alike = [one for one in findings if _places(one) == _places(closest)]
        wanted = [_WANTED[one["type"]].format(**one.get("ctx", {})) for one in alike]
        is_choice = all(one["type"] in ("literal_error", "settings_kind") for one in alike)
        rule = f"must be {'one of ' if is_choice else ''}{' or '.join(dict.fromkeys(wanted))}"
        key += f".{context['tag']}" if "tag" in context else ""
    elif inner is not None:  # a validator's ValueError says what it wanted
        rule = f"must be {inner}"
    elif closest["type"] in _RULES_AT_ZERO and 0 in context.values():
        rule = _RULES_AT_ZERO[closest["type"]]
    else:
        rule = _RULES.get(closest["type"], "is not valid").format(**context)
    return SettingError(key, f"{{key}} {rule}, got {' '.join(reprlib.repr(value).split())}")


def first_fault(error: ValidationError) -> Exception:
    """The error to raise for settings that could not be made."""
    finding = error.errors()[0]
    if inner := finding.get("ctx", {}).get("error"):
        return inner
    if finding["type"].startswith(_WRONG_CALLS):
        return TypeError(f"{error.title}: {finding['msg'].lower()}: {finding['loc'][0]}")
    return InputError(str(fault_of_field("", error)).lstrip(" ."))


def _places(finding: Any) -> list[int]:
    """The indices into lists that lead to a finding."""
    return [place for place in finding["loc"] if isinstance(place, int)]

"""The types that settings are declared with. No number is NaN, and none is read from text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema, Strict

from qrc_hw.errors import MOST_VALUES

NONE = "none"  # TOML has no null
NOT_STORED = Field(exclude=True)  # for a field that no file holds, and so no file can set

Whole = Annotated[int, Strict()]
Natural = Annotated[Whole, Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Finite = Annotated[float, Strict(), Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]
NonNegative = Annotated[Finite, Field(ge=0)]
Flag = Annotated[bool, Strict()]
Digest = Annotated[str, Field(pattern="^[0-9a-f]*$")]

Item = TypeVar("Item")


def _as_tuple(sequence_type: Any, schema_of: Any) -> Any:
    (item,) = get_args(sequence_type)
    return schema_of.generate_schema(tuple[item, ...])  # type: ignore[valid-type]


def _in_a_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _as_path(path: str | Path | None) -> Path | None:
    return None if path is None or path == NONE else Path(path)


# A list, range or array is kept as a tuple, so that settings can be hashed.
Listed = Annotated[Sequence[Item], GetPydanticSchema(_as_tuple)]
OneOrMore = Annotated[
    Item | Sequence[Item],
    GetPydanticSchema(lambda union, schema_of: _as_tuple(get_args(union)[-1], schema_of)),
    BeforeValidator(_in_a_list),
]
# Values that are tried one after another: each once, in ascending order.
Tried = Annotated[
    Listed[Item],
    Field(min_length=1, max_length=MOST_VALUES),
    AfterValidator(lambda values: tuple(sorted(set(values)))),
]
FilePath = Annotated[str | Path, AfterValidator(lambda path: Path(path))]
OptionalPath = Annotated[str | Path | None, AfterValidator(_as_path)]

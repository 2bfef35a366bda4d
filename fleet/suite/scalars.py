"""Field types that read values as people write them: a number where text is due, one item where a list is due."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationInfo

from fleet.record import Record
from fleet.suite.assets import is_format_1


class FloatLiteral(float):
    """A number that remembers its spelling, so that `1.10` in a text field does not become `1.1`."""

    text: str


class AmbiguousScalar(str):
    """An unquoted YAML word, such as `no` or `007`, that some readers take for a boolean or a number."""


class YamlRoot(dict[str, Any]):
    """The mapping at the top of a YAML file."""

    anchored: set[str]
    """The keys whose values hold an anchor that an alias refers to."""


class SuiteRecord(Record):
    """An object inside a case. An unknown field there can only be a mistake."""

    model_config = ConfigDict(extra="forbid")


def read_float(text: str) -> float:
    value = float(text)
    if value - value != 0:
        raise ValueError(f"{text} is not a finite number; put it in quotes if it is text")
    if repr(value) == text:
        return value
    literal = FloatLiteral(value)
    literal.text = text
    return literal


def as_text(value: Any) -> Any:
    if type(value) is str:
        return value
    if isinstance(value, bool):
        raise ValueError(f"must be text, not {str(value).lower()}; put it in quotes")
    if isinstance(value, FloatLiteral):
        return value.text
    return str(value) if isinstance(value, int | float | str) else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    return text


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def _not_thousands(value: Any, info: ValidationInfo) -> Any:
    """In much of the world 1.000 is a thousand."""
    if str(getattr(value, "text", value)).endswith(".000") and not is_format_1(info):
        raise ValueError("must be a whole number without a point, such as 1000")
    return value


def unambiguous(value: Any) -> Any:
    """Refuse unquoted words in free-form JSON, where no field type says whether text was meant."""
    if isinstance(value, AmbiguousScalar):
        raise ValueError(f"{value} could be text or not; put it in quotes, or write true, false or a plain number")
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        unambiguous(item)
    return value


Numeric = BeforeValidator(_no_boolean)
Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float)]
NonEmptyStr = Annotated[Text, AfterValidator(_not_blank)]
Texts = Annotated[
    tuple[NonEmptyStr, ...], BeforeValidator(as_list, json_schema_input_type=list[NonEmptyStr] | NonEmptyStr)
]
Count = Annotated[int, Field(ge=1), Numeric, BeforeValidator(_not_thousands)]
Amount = Annotated[float, Field(ge=0), Numeric]
JsonObject = Annotated[dict[str, Any], BeforeValidator(unambiguous)]

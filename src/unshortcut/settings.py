"""The base class of all typed settings, their error messages, and YAML."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
from ruamel.yaml import YAML, YAMLError

from unshortcut.errors import InputError, format_values, suggest

# Safe as a directory, a DVC stage and an MLflow model name. DVC would drop a stage whose name
# collides with another, and some file systems ignore case.
Name = Annotated[str, pydantic.StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]


def _convert_to_text(value: Any) -> Any:
    return str(value) if isinstance(value, bool | int | float) else value


# A label or column name. YAML turns `1` and `true` into other types; here they are text.
Text = Annotated[str, pydantic.BeforeValidator(_convert_to_text)]


class Settings(pydantic.BaseModel):
    """Base of the settings classes. They are frozen, and reject unknown keys."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if values is None:  # a YAML section with nothing under it
            return {}
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return values


SettingsT = TypeVar("SettingsT", bound=Settings)


def parse(
    settings_class: type[SettingsT], values: Any, *, where: str, under: str = ""
) -> SettingsT:
    """Validate `values`, or raise an InputError with a line for each invalid key.

    Args:
        settings_class: The class to build.
        values: The raw settings.
        where: The file, function or option that supplied them.
        under: The key of their section.
    """
    try:
        return settings_class.model_validate(values)
    except pydantic.ValidationError as error:
        lines = []
        for detail in error.errors():
            key = ".".join(str(part) for part in (under, *detail["loc"]) if part != "")
            if detail["type"] == "value_error":
                reason = detail["msg"].removeprefix("Value error, ")
            elif detail["type"] == "string_pattern_mismatch":
                reason = f"{detail['input']!r} may hold only lower-case letters, digits, - and _."
            elif detail["type"] == "missing":
                reason = "this key is required."
            else:
                reason = f"{detail['msg']}, but it is {format_values([detail['input']])}."
            lines.append(f"{where}: {key}: {reason}" if key else f"{where}: {reason}")
        raise InputError("\n".join(lines)) from None


def read_yaml(path: Path) -> Any:
    """Read YAML 1.2, as DVC does: `2e-5` is a number and `no` is a string."""
    try:
        return YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "it is not UTF-8 text"
        raise InputError(f"{path}{line} is not valid YAML: {problem}.") from None


def as_yaml(value: object) -> str:
    """Return `value` as one line of JSON, with the characters that YAML rejects escaped."""
    line = json.dumps(value, ensure_ascii=False)
    return "".join(
        character if character.isprintable() else f"\\U{ord(character):08x}" for character in line
    )

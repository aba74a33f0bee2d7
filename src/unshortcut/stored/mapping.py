"""Conversion between computing types and the schemas of stored or printed results.

A schema fixes the keys and their order. A dataclass field supplies the key of the same name,
unless it declares another key with `map_to_key`. A value with the method `to_stored`, such as a
rule, supplies the keys of that method's result.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, ClassVar, Protocol, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic.fields import FieldInfo

from unshortcut.files import FORMAT_VERSION

RecordT = TypeVar("RecordT")
SchemaT = TypeVar("SchemaT", bound="ResultSchema")


class ResultSchema(BaseModel):
    """Base of the result schemas. A default applies on reading, to a file that lacks the key."""

    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True)


class VersionedSchema(ResultSchema):
    """First key of each printed document. List it as the last base, so that it comes first."""

    format_version: int


class StoredRecord(Protocol):
    """A dataclass that is stored as a whole file, in the format of its `stored_schema`."""

    stored_schema: ClassVar[type[ResultSchema]]


def map_to_key(key: str) -> Any:
    """Declare the stored key of a dataclass field whose name differs from it.

    Example:
        `row_count: Annotated[int, map_to_key("rows")]`
    """
    return Field(validation_alias=key)


@cache
def get_stored_keys(record_type: type) -> Mapping[str, str]:
    """Return the stored key of each field of the dataclass `record_type`, by field name."""
    keys = {}
    for field in fields(record_type):
        keys[field.name] = field.name
        for marker in getattr(field.type, "__metadata__", ()):
            if isinstance(marker, FieldInfo) and isinstance(marker.validation_alias, str):
                keys[field.name] = marker.validation_alias
    return keys


def get_stored_value(source: Any, key: str) -> Any:
    """Return the item, field or property of `source` that supplies the stored key `key`.

    Raises:
        LookupError: If `source` has none, as after a rename without `map_to_key`.
    """
    if isinstance(source, Mapping):
        return source[key]
    source_type: type = type(source)
    try:
        return getattr(source, _get_attribute_names(source_type).get(key, key))
    except AttributeError as error:
        raise LookupError(
            f"{source_type.__name__} supplies no value for the stored key {key!r}. If the field "
            f"was renamed, annotate it with map_to_key({key!r})."
        ) from error


def dump_record(schema: type[ResultSchema], source: Any, /, **overrides: Any) -> dict[str, Any]:
    """Return the JSON values of `source`, with the keys of `schema` in their declared order.

    The values are validated and not coerced, so an integer in a float field stays an integer.

    Args:
        schema: The format. Every key is required, including those that have a default.
        source: An object, a mapping or a schema instance, as may be any value nested in it.
        **overrides: Values by stored key, which take precedence over those of `source`.

    Raises:
        LookupError: If a key has no value.
        TypeError: If an override is not a key, or a dataclass has no schema.
        pydantic.ValidationError: If a value has the wrong type.
    """
    if unknown_keys := overrides.keys() - _get_key_types(schema).keys():
        raise TypeError(f"{schema.__name__} has no keys {sorted(unknown_keys)}.")
    if issubclass(schema, VersionedSchema):
        overrides["format_version"] = FORMAT_VERSION
    values = _extract_record(schema, source, overrides)
    schema.model_validate(values)
    return values


def convert_record(schema: type[SchemaT], source: Any) -> SchemaT:
    """Return an instance of `schema` with the values of `source`."""
    return schema.model_validate(_extract_record(schema, source, {}))


def load_record(schema: type[ResultSchema], values: Any, record_type: type[RecordT]) -> RecordT:
    """Validate the JSON `values` against `schema`, and build the dataclass `record_type`.

    Raises:
        pydantic.ValidationError: If `values` do not match `schema`, or a key of `schema` has no
            field in `record_type`, as after a rename without `map_to_key`.
    """
    complete_values = schema.model_validate(values).model_dump()
    return TypeAdapter(record_type).validate_python(complete_values, extra="forbid")


@cache
def _get_attribute_names(source_type: type) -> Mapping[str, str]:
    """Return the attribute that supplies each stored key of a dataclass or a schema."""
    if issubclass(source_type, BaseModel):
        return {field.alias or name: name for name, field in source_type.model_fields.items()}
    if is_dataclass(source_type):
        return {key: name for name, key in get_stored_keys(source_type).items()}
    return {}


@cache
def _get_key_types(schema: type[ResultSchema]) -> Mapping[str, Any]:
    """Return the type of each key of `schema`, without the `None` of an optional type."""
    key_types = {}
    for name, field in schema.model_fields.items():
        annotation = field.annotation
        if get_origin(annotation) in (Union, UnionType):
            members = [member for member in get_args(annotation) if member is not type(None)]
            annotation = members[0] if len(members) == 1 else Any
        key_types[field.alias or name] = annotation
    return key_types


def _extract_record(
    schema: type[ResultSchema], source: Any, overrides: Mapping[str, Any]
) -> dict[str, Any]:
    values = {}
    for key, key_type in _get_key_types(schema).items():
        value = overrides[key] if key in overrides else get_stored_value(source, key)
        values[key] = _extract_value(key_type, value)
    return values


def _extract_value(annotation: Any, value: Any) -> Any:
    """Copy `value`, and convert each part that `annotation` types with a schema."""
    if value is None or isinstance(value, str | int | float):
        return value
    if schema := _find_schema(annotation):
        value = value.to_stored() if hasattr(type(value), "to_stored") else value
        return _extract_record(schema, value, {})
    is_container = get_origin(annotation) in (list, dict)
    item_type = get_args(annotation)[-1] if is_container else Any
    if isinstance(value, Mapping):
        return {key: _extract_value(item_type, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_extract_value(item_type, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if is_dataclass(value):
        raise TypeError(f"{type(value).__name__} has no schema, and is not a JSON value.")
    return value


def _find_schema(annotation: Any) -> type[ResultSchema] | None:
    """Return the schema in an annotation of the form `Schema` or `Schema | None`."""
    is_union = get_origin(annotation) in (Union, UnionType)
    for member in get_args(annotation) if is_union else [annotation]:
        if isinstance(member, type) and issubclass(member, ResultSchema):
            return member
    return None

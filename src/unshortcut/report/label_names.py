"""Copies of results for display: with messages for reasons, and display names for labels."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from unshortcut.data.values import to_value_key
from unshortcut.errors import InputError, format_values, suggest
from unshortcut.reasons import Reason
from unshortcut.report.messages import format_message
from unshortcut.stored.mapping import get_stored_keys

RecordT = TypeVar("RecordT")

# The stored keys whose values are labels, and those of mappings from labels.
_LABEL_KEYS = {
    *("label", "labels", "labels_left_out", "thin_labels", "positive_label", "names", "leans"),
    *("favours", "towards", "pull_of", "prediction", "rival", "answer_with", "answer_without"),
}
_LABEL_MAPPING_KEYS = {"recalls", "labels_with", "labels_without", "votes"}


class LabelNames:
    """The display name of each label.

    Args:
        names: The user's name for some labels.
        labels: All labels, if they are known. `names` may then have no other key.
        argument: The option or key that supplied `names`, for error messages.
    """

    def __init__(
        self, names: Mapping[Any, Any] | None, labels: Iterable[str] | None, argument: str
    ) -> None:
        names = names or {}
        if not isinstance(names, Mapping):
            raise InputError(f'{argument} takes a name for each label, like {{1: "toxic"}}.')
        labels = list(map(str, names) if labels is None else labels)
        labels_by_key = {to_value_key(label): label for label in labels}
        self._names = {}
        for raw_label, name in names.items():
            spelling = str(raw_label)
            label = spelling if spelling in labels else labels_by_key.get(to_value_key(spelling))
            if label is None:
                raise InputError(
                    f"{argument}: there is no label {spelling!r}. {suggest(spelling, labels)}"
                )
            self._names[label] = str(name).strip() or label
        display_names = list(map(self.get_name, labels))
        if duplicates := [name for name in display_names if display_names.count(name) > 1]:
            raise InputError(
                f"{argument} calls two labels {format_values(duplicates[:1])}. Change one."
            )

    def get_name(self, label: str) -> str:
        """Return the display name of `label`."""
        return self._names.get(label, label)

    def apply(self, record: RecordT) -> RecordT:
        """Return a copy of `record` that has the display names in its messages and its fields."""
        return _Formatter(self.get_name, self.get_name).convert(record)


def format_messages(record: RecordT, names: LabelNames | None = None) -> RecordT:
    """Return a copy of `record` to store. Its messages use `names`, and its fields the labels."""
    return _Formatter(names.get_name if names else str, str).convert(record)


@dataclass(frozen=True)
class _Formatter:
    get_message_label: Callable[[str], str]
    get_field_label: Callable[[str], str]

    def convert(self, value: Any, stored_key: str = "") -> Any:
        if isinstance(value, str):
            return self.get_field_label(value) if stored_key in _LABEL_KEYS else value
        if isinstance(value, Reason):
            return format_message(value, self.get_message_label)
        if type(value) in (list, tuple):
            return type(value)(self.convert(item, stored_key) for item in value)
        if isinstance(value, dict):
            keys = map(self.get_field_label, value) if stored_key in _LABEL_MAPPING_KEYS else value
            return dict(zip(keys, map(self.convert, value.values()), strict=True))
        if isinstance(value, BaseModel):
            return value.model_copy(update={key: self.convert(item, key) for key, item in value})
        if not is_dataclass(value):
            return value
        record = copy.copy(value)
        record_type: type = type(value)
        for name, key in get_stored_keys(record_type).items():
            object.__setattr__(record, name, self.convert(getattr(value, name), key))
        return record

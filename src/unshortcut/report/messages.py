"""Formatting a `Reason` as a message."""

from collections.abc import Callable
from string import Formatter
from typing import Any

from unshortcut.errors import format_count, format_values
from unshortcut.reasons import Message, Reason
from unshortcut.report.message_templates import MESSAGES
from unshortcut.report.text import format_name


def format_message(message: Message, get_label_name: Callable[[str], str] = str) -> str:
    """Return the text of `message`. `get_label_name` gives a label's display name."""
    if isinstance(message, str):
        return message
    return _MessageFormatter(get_label_name).format(MESSAGES[message.code], **message.facts)


class _MessageFormatter(Formatter):
    """Adds the format specifications that `message_templates` lists."""

    def __init__(self, get_label_name: Callable[[str], str]) -> None:
        self._get_label_name = get_label_name

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec:
            case "label":
                return repr(self._get_label_name(value))
            case "labels":
                return format_values(map(self._get_label_name, value), 10)
            case "the labels":
                noun = "labels" if len(value) > 1 else "label"
                return f"the {noun} {self.format_field(value, 'labels')}"
            case "name":
                return format_name(value)
            case "few" | "many":
                return format_values(value, 5 if format_spec == "few" else 20)
            case "or count":
                return (
                    format_values(value) if len(value) < 3 else format_count(len(value), "concept")
                )
            case "range":
                return " to ".join(dict.fromkeys(f"{bound:.1f}" for bound in value))
            case noun if noun.startswith("+") and noun[1:].isalpha():
                return format_count(value, noun[1:])
            case spec if spec.startswith("list:"):
                separator = f"{spec.removeprefix('list:')} "
                return separator.join(format_message(item, self._get_label_name) for item in value)
        if isinstance(value, Reason):
            return format_message(value, self._get_label_name)
        return format(value, format_spec)

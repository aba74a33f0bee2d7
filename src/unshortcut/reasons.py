"""The reason for a decision, as data. `report.message_templates` has the text for each code."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, init=False)
class Reason:
    """A message `code`, and the `facts` that fill its template."""

    code: str
    facts: dict[str, Any]

    def __init__(self, code: str, **facts: Any) -> None:
        object.__setattr__(self, "code", code)
        object.__setattr__(self, "facts", facts)


# A record holds reasons until it is displayed or stored, and then their texts.
Message = Reason | str


def join_reasons(*reasons: Message | None) -> Message:
    """Return one message that has each of `reasons` in turn, except for None and ""."""
    items = list(filter(None, reasons))
    if len(items) > 1:
        return Reason("joined", reasons=items)
    return items[0] if items else ""


def list_codes(message: Message) -> list[str]:
    """Return the code of `message`, or the codes of the reasons that it joins."""
    if isinstance(message, str):
        return []
    if message.code != "joined":
        return [message.code]
    return [code for reason in message.facts["reasons"] for code in list_codes(reason)]

"""Decoding the bytes of a user's file."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import chardet
from pydantic import AfterValidator

from unshortcut.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
WESTERN = (*_UNICODE, "cp1252", "latin-1")
# What spreadsheets write. Given DOS and Mac code pages too, chardet mistakes Western text for them.
_OTHER_WINDOWS = ("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874")
_COMMON = (*WESTERN, *_OTHER_WINDOWS, "cp932", "gb18030", "cp949", "big5hkscs")


def check_encoding(encoding: str) -> str:
    """Return `encoding`, or raise an InputError if it is not a text encoding."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"{encoding!r} is not a text encoding. Name one such as utf-8 or windows-1252."
        ) from None
    return encoding


Encoding = Annotated[str, AfterValidator(check_encoding)]


def decode_text(
    name: str, data: bytes, encoding: str | None, remedy: str, candidates: Collection[str] = _COMMON
) -> tuple[str, list[str]]:
    """Return the text of the file `name`, and a note if chardet has chosen a legacy encoding.

    Args:
        name: The file's path.
        data: Its content.
        encoding: The user's encoding, or None to let chardet choose among `candidates`.
        remedy: The advice for a wrong encoding.
        candidates: The encodings that the file can have.
    """
    codec = (
        encoding
        or chardet.detect(
            data, max_bytes=len(data) + 1, include_encodings=candidates, prefer_superset=True
        )["encoding"]
        or "utf-8"
    )
    try:
        text = data.decode(codec).removeprefix("\ufeff")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{name}, line {line} is not {codec} text. If this is a text file, {remedy}."
        ) from None
    if encoding or codec.lower().startswith("utf") or data.isascii():
        return text, []
    return text, [f"Read {Path(name).name} as {codec}. If letters look wrong, {remedy}."]

"""Prompt templates: the built-in ones, or a user's files of the same names."""

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from unshortcut.data.text_pairs import PAIR_SEPARATOR, split_parts
from unshortcut.errors import InputError, suggest

_BUILT_IN_DIRECTORY = Path(__file__).with_name("templates")


class Prompts:
    """Renders prompts. A template in `directory` replaces the built-in one of its name."""

    def __init__(self, directory: str | None = None) -> None:
        self._directory = directory
        if directory is not None:
            if not Path(directory).is_dir():
                raise InputError(f"There is no prompts directory {directory}. Correct the path.")
            names = sorted(path.name for path in _BUILT_IN_DIRECTORY.iterdir())
            for path in Path(directory).glob("*.jinja"):
                if path.name not in names:
                    raise InputError(f"{path} replaces no prompt. {suggest(path.name, names)}")
        loader = FileSystemLoader(
            [*filter(None, [directory]), _BUILT_IN_DIRECTORY], encoding="utf-8-sig"
        )
        self._environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True)

    def render(self, name: str, **values: Any) -> str:
        """Render the template `name`. Braces in `values` are never evaluated."""
        try:
            return self._environment.get_template(f"{name}.jinja").render(**values)
        except (TemplateError, UnicodeError) as error:
            raise InputError(
                f"The prompt {name}.jinja in {self._directory} is invalid: {error}. It is a "
                f"UTF-8 Jinja template that may use {', '.join(values)}."
            ) from None


def to_single_line(text: str, max_length: int | None = None) -> str:
    """Collapse the whitespace of `text`, so that it cannot imitate another part of a prompt.

    Each segment of a pair is truncated to `max_length`, so a passage cannot displace its question.
    """
    return f" {PAIR_SEPARATOR} ".join(
        " ".join(part.split())[:max_length] for part in split_parts(text)
    )


def quote_text(text: str, max_length: int | None = None) -> str:
    """Return `text` as a JSON string on one line, so that a prompt treats it as data."""
    return json.dumps(to_single_line(text, max_length), ensure_ascii=False)

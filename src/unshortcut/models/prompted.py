"""A prompt behind an OpenAI-compatible endpoint, as a classifier."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl

from unshortcut.concepts.yaml_files import read_mapping
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.table import normalize_name
from unshortcut.data.text_pairs import SEGMENTS, split_parts
from unshortcut.errors import InputError, format_values
from unshortcut.llm import grammars
from unshortcut.llm.client import Client
from unshortcut.llm.messages import Prompt, estimate_tokens
from unshortcut.llm.settings import LlmSettings
from unshortcut.models.icl.model import UNPARSEABLE, parse_label
from unshortcut.settings import Settings, Text, parse

_PARTS = (*SEGMENTS, "context")
_PLACEHOLDER = re.compile(r"\{(text|first|second|context)\}")
_LAYOUTS = (["text"], SEGMENTS, _PARTS)
_FILE_ADVICE = "It needs the keys prompt, classes and llm, which has base_url and model."


class _PromptSettings(Settings):
    prompt: str
    classes: list[Text]
    llm: LlmSettings


class PromptedModel:
    """Classifies texts by asking an LLM. Give it as `model` to `scan`, `flip` or `audit`.

    Args:
        prompt: The whole message. `{text}` marks where each text goes. For pairs, `{first}`,
            `{second}` and `{context}` mark their parts.
        classes: The words that the LLM is to answer with.
        cache: The directory that caches the replies, so that none is paid for twice.
        llm: The keys of `llm` in params.yaml. `base_url` and `model` are required, and
            `max_requests` and `max_cost` limit the spending.
    """

    def __init__(
        self,
        prompt: str,
        classes: Sequence[str],
        *,
        cache: str | PathLike[str] = ".cache/llm",
        **llm: Any,
    ) -> None:
        arguments = {"prompt": prompt, "classes": classes, "llm": llm}
        settings = parse(_PromptSettings, arguments, where="PromptedModel")
        if sorted(_PLACEHOLDER.findall(prompt)) not in map(sorted, _LAYOUTS):
            raise InputError(
                "The prompt must have {text} exactly once, where each text goes. For pairs, it can "
                "have {first} and {second} instead, and {context}."
            )
        if len(set(map(normalize_name, settings.classes))) < max(len(settings.classes), 2):
            raise InputError("`classes` needs two or more different words. List each once.")
        self.prompt = prompt
        self.classes = settings.classes
        self.text_parts = len(_PLACEHOLDER.findall(prompt))  # that each text must have
        self._client = Client(settings.llm, Path(cache))

    @classmethod
    def from_file(cls, path: Path, cache: Path) -> Self:
        """Load the prompt, the classes and the `llm` settings from the YAML file at `path`."""
        settings = parse(_PromptSettings, read_mapping(path, _FILE_ADVICE), where=str(path))
        llm = settings.llm.model_dump(exclude_unset=True)
        return cls(settings.prompt, settings.classes, cache=cache, **llm)

    def _fill_prompt(self, text: str) -> str:
        """Fill in `text` in one pass, so that a placeholder in a user's text stays as it is."""
        values = {"text": text} | dict(zip(_PARTS, split_parts(text), strict=False))
        if missing_parts := set(_PLACEHOLDER.findall(self.prompt)) - values.keys():
            raise InputError(
                f"The prompt has {{{max(missing_parts)}}}, and the texts have no such part. Name "
                "their columns, as in --text first,second,question, or use "
                "`unshortcut.text_pairs`."
            )
        return _PLACEHOLDER.sub(lambda match: values[match[1]], self.prompt)

    def predict(self, texts: Sequence[str]) -> list[str]:
        """Return a class for each of `texts`, or "(unparseable)" for any other reply."""
        if "max_requests" not in self._client.settings.model_fields_set:
            # The default limit applies to each call, so that a served model keeps working.
            self._client.budget.requests = 0
        max_tokens = max(map(estimate_tokens, self.classes))
        grammar = grammars.build_choice(self.classes)
        prompts = [Prompt(self._fill_prompt(text), max_tokens, grammar=grammar) for text in texts]
        replies = [
            reply.text for reply in self._client.request_replies(prompts, "asking the prompt")
        ]
        labels = [parse_label(reply, {name: name for name in self.classes}) for reply in replies]
        if 2 * labels.count(UNPARSEABLE) > len(labels):
            raise InputError(
                f"Most replies, such as {format_values([replies[labels.index(UNPARSEABLE)]])}, "
                f"start with none of {format_values(self.classes)}. Ask for one word in the prompt."
            )
        return labels

    def predict_batch(self, texts: Sequence[str] | pl.Series) -> ModelOutput:
        """Return the result of `predict` as a `ModelOutput`."""
        return ModelOutput(pl.Series(self.predict(list(texts)), dtype=pl.String), None)

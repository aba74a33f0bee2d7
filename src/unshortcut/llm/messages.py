"""A prompt, and its reply in a form that is independent of the server."""

import math
import re
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, Literal

from unshortcut.files import hash_value

# No common tokenizer joins two of these: a word, up to three digits, or a run of punctuation.
_MIN_TOKEN = re.compile(r"[^\w\n]?(?:[\u2e80-\ud7af]{1,4}|[^\W\d_]+)|\d{1,3}| ?[^\s\w]+")
_REASONING_START = "<think>"
_REASONING_END = "</think>"
_ABORT_REASONS = ("abort", "error")


@dataclass(frozen=True)
class Prompt:
    """One request. All fields but `grammar` and `scored` are part of its cache key.

    Attributes:
        text: The whole prompt.
        max_tokens: The maximum length of the answer.
        temperature: The sampling temperature.
        attempt: Distinguishes repeated requests of the same text.
        grammar: The format of a valid reply, for a server that can enforce it.
        scored: Whether the reply needs `first_tokens`.
        turns: `text` split into alternating user and assistant messages.
    """

    text: str
    max_tokens: int
    temperature: float = 0.0
    attempt: int = 0
    grammar: str | None = None
    scored: bool = False
    turns: tuple[str, ...] = ()

    @property
    def messages(self) -> list[Any]:
        """The chat messages of the request."""
        turns = zip(cycle(["user", "assistant"]), self.turns or [self.text])
        return [{"role": role, "content": content} for role, content in turns]

    @property
    def digest(self) -> str:
        """The hash of `text`."""
        return hash_value(self.text)


@dataclass(frozen=True)
class Reply:
    """A reply. `first_tokens` has the most likely first tokens, with their log-probabilities."""

    text: str
    problem: Literal["refused", "truncated", "too long"] | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    first_tokens: list[tuple[str, float]] | None = None

    @property
    def has_unfinished_reasoning(self) -> bool:
        """Whether the model used up its tokens before it began to answer."""
        return self.problem == "truncated" and not self.text.strip()

    def is_missing_scores(self, prompt: Prompt) -> bool:
        """Return whether `prompt` asked for log-probabilities, and this valid reply has none."""
        return prompt.scored and not (self.first_tokens or self.problem)

    def strip_reasoning(self, prompt: Prompt) -> "Reply":
        """Remove a <think> block. Some chat templates put its start tag into the prompt."""
        has_start_tag = self.text.lstrip().startswith(_REASONING_START)
        if not has_start_tag and (_REASONING_END not in self.text or _REASONING_END in prompt.text):
            return self
        answer = self.text.partition(_REASONING_END)[2].lstrip()
        problem = self.problem or (None if answer else "refused")
        return replace(self, text=answer, problem=problem, first_tokens=None)


def estimate_tokens(text: str) -> int:
    """Return an estimate that is high for English: one token for every three bytes."""
    return math.ceil(len(text.encode()) / 3) + 10


def count_min_tokens(text: str) -> int:
    """Return a lower bound on the token count of `text`."""
    return len(_MIN_TOKEN.findall(text))


class NoReplyError(Exception):
    """The server returned no answer from the model, so a retry may succeed."""


def read_reply(response: Any) -> Reply:
    """Convert a chat completion to a `Reply`, or raise NoReplyError."""
    choices = getattr(response, "choices", None)
    if not choices or getattr(choices[0], "message", None) is None:
        body = getattr(response, "error", None) or response
        raise NoReplyError(f"the reply is not a chat completion: {body}")
    choice = choices[0]
    text = _extract_text(choice.message.content)
    finish = choice.finish_reason
    is_refused = finish == "content_filter" or bool(choice.message.refusal)
    if finish in _ABORT_REASONS or not (finish or text.strip() or is_refused):
        raise NoReplyError(f"the reply was broken off, with finish_reason {finish}")
    input_count, output_count = (
        getattr(response.usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens")
    )
    if finish == "length":
        return Reply(text, "truncated", input_count, output_count, _extract_first_tokens(choice))
    if is_refused or not text.strip():
        return Reply("", "refused", input_count, output_count)
    return Reply(text, None, input_count, output_count, _extract_first_tokens(choice))


def _extract_text(content: Any) -> str:
    """Return the text of `content`. A list of parts can also hold reasoning, which is dropped."""
    if isinstance(content, list):
        parts = ({"text": part} if isinstance(part, str) else dict(part) for part in content)
        content = "".join(
            part.get("text") or "" for part in parts if part.get("type", "text") == "text"
        )
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""


def _extract_first_tokens(choice: Any) -> list[tuple[str, float]] | None:
    tokens = getattr(choice.logprobs, "content", None) or ()
    first = next((token for token in tokens if _extract_text(token.token).strip()), None)
    if first is None or not first.top_logprobs:
        return None
    return [
        (_extract_text(alternative.token), alternative.logprob)
        for alternative in first.top_logprobs
        if alternative.logprob is not None
    ]

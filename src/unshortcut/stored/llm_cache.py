"""Schema of an entry in the LLM cache."""

from typing import Literal

from pydantic import BaseModel


class CachedRequest(BaseModel):
    """The cache key. Its hash names the entry's file, so any change here invalidates the cache."""

    base_url: str | None
    model: str | None
    reasoning_tokens: int
    text: str
    max_tokens: int
    temperature: int | float  # not coerced, because 0 and 0.0 have different hashes
    attempt: int
    # These two are omitted at their default.
    turns: int = 0
    constrain: bool = True


class CachedReply(BaseModel):
    """The endpoint's response, with its token usage."""

    text: str
    problem: Literal["refused", "truncated", "too long"] | None
    input_tokens: int
    output_tokens: int
    first_tokens: list[tuple[str, float]] | None  # with their log-probabilities


class CacheEntry(BaseModel):
    """One file of the cache. Dump it with `exclude_defaults=True`."""

    request: CachedRequest
    prompt_hash: str
    reply: CachedReply

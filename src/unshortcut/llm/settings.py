"""The LLM endpoint, and the limits on its use."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from unshortcut.settings import Settings

OPENAI_KEY = "OPENAI_API_KEY"
DEFAULT_MAX_REQUESTS = 10_000
MIN_OUTPUT_TOKENS = 16  # gateways to OpenAI's Responses API reject a lower limit


class LlmSettings(Settings):
    """The section `llm` of the params. docs/params.md describes each key."""

    # There is no default endpoint, and OPENAI_BASE_URL is ignored: texts go only where this says.
    base_url: str | None = None
    model: str | None = None
    key_variable: str | None = None  # left unset, only OpenAI gets a key
    prompts: str | None = None
    concurrency: int = Field(4, ge=1, le=256)
    timeout: float = Field(120, gt=0)
    retries: int = Field(5, ge=0)
    reasoning_tokens: int = Field(0, ge=0)
    constrain: bool = True
    custom_headers: bool = False
    dry_run: bool = False
    max_requests: int | None = Field(DEFAULT_MAX_REQUESTS, ge=0)
    max_cost: float | None = Field(None, ge=0)
    input_price: float | None = Field(None, ge=0)  # per million tokens
    output_price: float | None = Field(None, ge=0)

    # Params end up in git, DVC and MLflow, so neither check may repeat the value that it refuses.
    @field_validator("base_url")
    @classmethod
    def _validate_url(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        is_valid = parts.scheme in ("http", "https") and parts.hostname and not parts.query
        if url is not None and (not is_valid or "@" in parts.netloc):
            raise ValueError("give a URL like http://127.0.0.1:8000/v1, with no password or query.")
        return url and url.rstrip("/")

    @field_validator("key_variable")
    @classmethod
    def _validate_key_variable(cls, name: str | None) -> str | None:
        if name is not None and not (name.isidentifier() and name.isupper()):
            raise ValueError("give the name of an environment variable, in capitals; not the key.")
        return name

    @model_validator(mode="after")
    def _validate_combinations(self) -> Self:
        if (self.base_url is None) != (self.model is None):
            raise ValueError("set both base_url and model, or neither.")
        if self.max_cost is not None and None in (self.input_price, self.output_price):
            raise ValueError("max_cost needs input_price and output_price, per million tokens.")
        return self

    @property
    def is_openai(self) -> bool:
        """Whether the host is OpenAI's."""
        return (urlsplit(self.base_url or "").hostname or "").endswith(".openai.com")

    @property
    def key_source(self) -> str | None:
        """The environment variable whose value this endpoint may be sent."""
        is_safe = self.is_openai and urlsplit(self.base_url or "").scheme == "https"
        return self.key_variable or (OPENAI_KEY if is_safe else None)

    @property
    def is_local(self) -> bool:
        """Whether the host is the loopback interface."""
        return urlsplit(self.base_url or "").hostname in ("localhost", "127.0.0.1", "::1")

    def compute_output_limit(self, max_tokens: int) -> int:
        """Return the output limit to request for a reply of up to `max_tokens` tokens.

        `Prompt.max_tokens` is part of the cache key, so the minimum is applied here instead.
        """
        return max(max_tokens + self.reasoning_tokens, MIN_OUTPUT_TOKENS)

    def compute_cost(self, input_tokens: int, output_tokens: int) -> float:
        """Return the cost of the tokens, at the configured prices."""
        total = input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)
        return total / 1e6

"""One request to an OpenAI-compatible endpoint, with retries and error handling."""

import os
import re
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from unshortcut.errors import InputError
from unshortcut.llm.budget import Budget
from unshortcut.llm.messages import NoReplyError, Prompt, Reply, read_reply
from unshortcut.llm.settings import LlmSettings

INITIAL_DELAY_SECONDS = 0.5
_MAX_DELAY_SECONDS = 60.0
_RATE_LIMIT_WINDOW_SECONDS = 60.0
_ADVICE = {
    401: "Check the key. Unless the server is OpenAI's, name its variable as llm.key_variable.",
    403: "Check that the key may use this model.",
    404: "Check llm.model, and that llm.base_url ends in /v1.",
}
NO_SCORES = "This LLM gives no log-probabilities. Remove `scores` from the in-context model."
_REQUIRED_HEADERS = ("authorization", "content-type")
_NO_CREDIT = re.compile(r"insufficient_quota|credit.balance|spend_limit|billing_hard_limit")
_LIMIT_TOO_HIGH = re.compile(
    r"max_(completion_)?tokens\W* (is too large|must be less|.{0,20} exceeds)"
)
_TOO_LONG = re.compile(r"context.(length|size|window)|too (long|large)|maximum.{0,20}length")
_REFUSED = re.compile(r"content.(filter|policy|management)|invalid_prompt")
_RATE_LIMITED = re.compile(r"rate.?limit|too many requests", re.IGNORECASE)
_TOP_LOGPROB_COUNT = 20  # the maximum of OpenAI and vLLM


class _TransientError(Exception):
    def __init__(self, reason: str, wait: float = 0, *, is_rate_limit: bool = False) -> None:
        super().__init__(reason)
        self.wait = wait
        # Some gateways relay a rate limit in the body of a response with another status.
        self.is_rate_limit = is_rate_limit or bool(_RATE_LIMITED.search(reason))


def _parse_retry_after(headers: Mapping[str, str]) -> float:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    return 0


def _compute_retry_delay(state: Any, retries: int) -> float:
    """Return the seconds to wait after the failed attempt in tenacity's `state`.

    The delay doubles with each attempt. For a rate limit without Retry-After, the delays are
    scaled so that the last of `retries` falls after the end of a per-minute window.
    """
    error = state.outcome.exception()
    import tenacity

    jitter = tenacity.wait_random(0, INITIAL_DELAY_SECONDS)(state)
    backoff = tenacity.wait_exponential(INITIAL_DELAY_SECONDS)(state) + jitter
    delay: float = min(max(error.wait, backoff), _MAX_DELAY_SECONDS)
    remaining_retries = retries - state.attempt_number + 1
    if error.is_rate_limit and not error.wait and remaining_retries > 0:
        remaining_seconds = _RATE_LIMIT_WINDOW_SECONDS - state.idle_for
        delay = max(delay, remaining_seconds * (1 / (2**remaining_retries - 1)) + jitter)
    return delay


def _build_headers(omit: Any, key: str, sends_custom_headers: bool) -> dict[str, Any]:
    """Return the headers of OPENAI_CUSTOM_HEADERS, or overrides that omit them.

    The openai library would otherwise send them to any host.
    """
    lines = (
        line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    )
    custom_headers = {name.strip().title(): value.strip() for name, colon, value in lines if colon}
    if sends_custom_headers:
        return custom_headers
    omitted_headers = {
        name: omit for name in custom_headers if name.lower() not in _REQUIRED_HEADERS
    }
    return {**omitted_headers, "Authorization": f"Bearer {key}"}


class Endpoint:
    """The connection to one endpoint. Each attempt is charged to `budget`."""

    def __init__(self, settings: LlmSettings, budget: Budget) -> None:
        import openai

        self._settings = settings
        self._budget = budget
        self.dialect = Dialect(settings)
        self._key = os.environ.get(settings.key_source or "", "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(f"{settings.key_source} holds spaces or odd characters. Set it again.")
        key = self._key or "none"  # local servers need none, but the library requires one
        sends_custom_headers = settings.is_openai or settings.custom_headers
        self._client = openai.OpenAI(
            base_url=settings.base_url,
            api_key=key,
            timeout=settings.timeout,
            max_retries=0,  # its retries would also repeat a request that has run out of quota
            default_headers=_build_headers(openai.omit, key, sends_custom_headers),
            # Texts go to the configured host alone: no redirects, and no proxy for this machine.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=not settings.is_local
            ),
        )
        if not settings.is_openai:  # the library fills these from the environment
            self._client.organization = self._client.project = None

    def send(self, prompt: Prompt, stop: threading.Event) -> Reply:
        """Return the reply to `prompt`, retrying transient errors until `stop` is set."""

        def wait_or_stop(seconds: float) -> None:
            if stop.wait(seconds):
                raise _TransientError("the run was stopped")

        import tenacity  # it imports asyncio and tornado, which most runs do not need

        attempts = tenacity.stop_after_attempt(self._settings.retries + 1)
        is_transient = tenacity.retry_if_exception_type(_TransientError)
        delay = partial(_compute_retry_delay, retries=self._settings.retries)
        retrying = tenacity.Retrying(wait_or_stop, attempts, delay, is_transient, reraise=True)
        try:
            return retrying(self._send_once, prompt)
        except _TransientError as error:
            advice = "Check llm.base_url and the server, or raise llm.timeout or llm.retries."
            raise self._create_error(str(error), advice) from None

    def _send_once(self, prompt: Prompt) -> Reply:
        import openai

        options = self.dialect.build_options(prompt)
        with self._budget.record_attempt(prompt) as token_counts:
            try:
                response = self._client.chat.completions.create(
                    model=str(self._settings.model),
                    messages=prompt.messages,
                    **options,
                )
                reply = read_reply(response)
            except openai.APITimeoutError:
                raise _TransientError(f"no reply within {self._settings.timeout:g} s") from None
            except openai.APIConnectionError:
                raise _TransientError("no connection") from None
            except NoReplyError as error:
                raise _TransientError(str(error)) from None
            except ValueError:
                raise _TransientError("the reply is not valid JSON") from None
            except openai.APIStatusError as error:
                token_counts.append((0, 0))
                rejection = error
            else:
                if reply.input_tokens:  # some servers report no usage
                    token_counts.append((reply.input_tokens, reply.output_tokens))
                return replace(reply, text=self._mask_key(reply.text))
        return self._handle_rejection(prompt, options, rejection)

    def _handle_rejection(self, prompt: Prompt, options: dict[str, Any], error: Any) -> Reply:
        status = error.status_code
        error_text = f"{error.code} {error.type} {error.message}".lower()
        reason = f"status {status}: {error.message}"
        if status == 402 or _NO_CREDIT.search(error_text):
            advice = "Add credit to the account, or raise its spending limit."
            raise self._create_error(reason, advice) from None
        if status in (400, 413, 422):
            if "output limit was reached" in error_text:
                return Reply("", "truncated")
            if _LIMIT_TOO_HIGH.search(error_text):
                if self._settings.reasoning_tokens:
                    raise self._create_error(reason, "Lower llm.reasoning_tokens.") from None
                return Reply("", "too long")
            if _TOO_LONG.search(error_text):
                return Reply("", "too long")
            if _REFUSED.search(error_text):
                return Reply("", "refused")
            if "logprobs" in error_text and prompt.scored:
                raise self._create_error(reason, NO_SCORES) from None
            if self.dialect.adapt_to_error(options, error_text):
                return self._send_once(prompt)
        if status in (408, 409, 429) or status >= 500:
            retry_after = _parse_retry_after(error.response.headers)
            raise _TransientError(reason, retry_after, is_rate_limit=status == 429) from None
        raise self._create_error(
            reason, _ADVICE.get(status, "Check llm.base_url and llm.model.")
        ) from None

    def _create_error(self, reason: str, advice: str) -> InputError:
        details = " ".join(self._mask_key(reason).split())[:300]
        return InputError(
            f"The LLM at {self._settings.base_url} failed ({details}). {advice} Replies so "
            "far are kept."
        )

    def _mask_key(self, text: str) -> str:
        """Mask the API key in `text`. A short placeholder such as `none` can be a real answer."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


class Dialect:
    """The request options that one server accepts, as learnt from its errors."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings = settings
        self._limit_name = "max_tokens"
        # This opts out of OpenAI's stored completions.
        self._constant_options = {"store": False} if settings.is_openai else {}
        self.takes_temperature = True
        # A grammar would leave a model no room to reason.
        self._takes_grammar = settings.constrain and not (
            settings.reasoning_tokens or settings.is_openai
        )

    def build_options(self, prompt: Prompt) -> dict[str, Any]:
        """Return the keyword arguments of the request for `prompt`."""
        output_limit = self._settings.compute_output_limit(prompt.max_tokens)
        options: dict[str, Any] = {self._limit_name: output_limit}
        options |= self._constant_options
        if self.takes_temperature:
            options["temperature"] = prompt.temperature
        if prompt.scored:
            options |= {"logprobs": True, "top_logprobs": _TOP_LOGPROB_COUNT}
        if prompt.grammar and self._takes_grammar:
            for_vllm = {"grammar": prompt.grammar}
            options["extra_body"] = {"grammar": prompt.grammar, "structured_outputs": for_vllm}
        return options

    def adapt_to_error(self, options: dict[str, Any], error_text: str) -> bool:
        """Drop or rename an option after a rejection, and return whether a retry would differ."""
        if "max_tokens" in error_text and "max_tokens" in options:
            self._limit_name = "max_completion_tokens"
        elif "temperature" in error_text and "temperature" in options:
            self.takes_temperature = False
        elif "extra_body" in options:  # not every server names the field that it does not know
            self._takes_grammar = False
        else:
            return False
        return True

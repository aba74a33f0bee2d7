"""Detection of prompts that a server truncates without an error, as Ollama does.

The evidence is a probe request: the reported token count of a truncated prompt does not grow when
the prompt is made longer. One large probe decides most other prompts too, so probes are rare.
"""

import threading
from dataclasses import replace

from unshortcut.errors import InputError
from unshortcut.llm.budget import BudgetError
from unshortcut.llm.endpoint import Endpoint
from unshortcut.llm.messages import Prompt, Reply, count_min_tokens

# Lower counts are not checked: half of a 2,048-token context is already more than this.
MIN_CHECKED_TOKEN_COUNT = 1000
# A prefix, since Ollama drops the first messages, and some servers do not count a cached prefix.
_PADDING = "1 2 "
_CONTEXT_PROBE_REPETITIONS = 3


def needs_truncation_check(reply: Reply) -> bool:
    """Return whether `reply.input_tokens` is high enough to be the result of truncation."""
    return reply.input_tokens >= MIN_CHECKED_TOKEN_COUNT


class TruncationDetector:
    """Probes one endpoint, and remembers what the probes showed about its context."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._lock = threading.Lock()
        self._max_probe_token_count = 0
        # The count reported for a probe that overflowed, or 0 if the server reported none.
        self._overflow_token_count: int | None = None
        self._max_intact_chat_bytes = 0

    def is_truncated(self, prompt: Prompt, token_count: int, stop: threading.Event) -> bool:
        """Return whether the server read only a part of `prompt`.

        Args:
            prompt: A prompt that the server has replied to.
            token_count: The number of input tokens that the server reported for it.
            stop: Cancels the retries of a probe when set.

        Raises:
            InputError: If a necessary probe fails or exceeds the budget.
        """
        exceeds_token_count = token_count < 0.95 * count_min_tokens(prompt.text)
        byte_count = len(prompt.text.encode())
        # The lock is held during probes, so that concurrent requests share one result.
        with self._lock:
            # Truncation keeps at least half of the context, so a lower count is a complete prompt.
            if self._overflow_token_count is None and (
                2 * token_count >= self._max_probe_token_count
            ):
                self._measure_context(prompt, token_count, stop)
            matches_overflow = token_count == self._overflow_token_count
            if matches_overflow and exceeds_token_count:
                return True
            # A chat loses whole messages, so its count after truncation is not a constant.
            is_unverified_chat = bool(
                prompt.turns
                and self._overflow_token_count
                and byte_count > self._max_intact_chat_bytes
            )
            if not (matches_overflow or exceeds_token_count or is_unverified_chat):
                return False
            if self._measure_growth(prompt, token_count, stop) == 0:
                return True
            if is_unverified_chat:
                self._max_intact_chat_bytes = byte_count
            return False

    def check_stored_reply(
        self, prompt: Prompt, token_count: int, stop: threading.Event
    ) -> bool | None:
        """Return whether `prompt` was truncated in an earlier run, which reported `token_count`.

        Returns None if the server now counts differently, as after a change of its context size.
        """
        growth = self._measure_growth(prompt, token_count, stop)
        if not 0 <= growth <= 2 * len(_PADDING):
            return None
        return growth == 0

    def _measure_growth(self, prompt: Prompt, token_count: int, stop: threading.Event) -> int:
        """Send a padded `prompt`, and return its reported token count minus `token_count`."""
        return self._endpoint.send(_pad_prompt(prompt), stop).input_tokens - token_count

    def _measure_context(self, prompt: Prompt, token_count: int, stop: threading.Event) -> None:
        """Send `prompt` repeated in one message, and record whether the context held it."""
        text = _PADDING + "\n".join([prompt.text] * _CONTEXT_PROBE_REPETITIONS)
        try:
            probe_token_count = self._endpoint.send(Prompt(text, 1), stop).input_tokens
        except InputError as error:
            if isinstance(error, BudgetError) or stop.is_set():
                raise
            # A server that fails on an oversized prompt does not truncate it silently.
            probe_token_count = 0
        if probe_token_count > 2 * token_count:
            self._max_probe_token_count = probe_token_count
        else:
            self._overflow_token_count = probe_token_count


def _pad_prompt(prompt: Prompt) -> Prompt:
    """Return `prompt` with a few more tokens in its first message, and the lowest output limit."""
    padded = Prompt(_PADDING + prompt.text, 1)
    if not prompt.turns:
        return padded
    return replace(padded, turns=(_PADDING + prompt.turns[0], *prompt.turns[1:]))

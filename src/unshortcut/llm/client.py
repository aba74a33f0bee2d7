"""Concurrent LLM requests, with a cache and a budget."""

import sys
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from unshortcut.errors import InputError, format_count
from unshortcut.llm.budget import Budget, BudgetError
from unshortcut.llm.cache import ReplyCache
from unshortcut.llm.endpoint import NO_SCORES, Endpoint
from unshortcut.llm.messages import Prompt, Reply
from unshortcut.llm.prompts import Prompts
from unshortcut.llm.settings import LlmSettings
from unshortcut.llm.truncation import TruncationDetector, needs_truncation_check
from unshortcut.progress import create_progress_bar

_MAX_UNFINISHED_REPLIES = 3


class Client:
    """Sends prompts to the endpoint of `settings`.

    Args:
        settings: The section `llm`.
        cache: The directory of the reply cache, if there is one.
        usage_log_path: The file that holds the spending of the current run.
    """

    def __init__(
        self, settings: LlmSettings, cache: Path | None = None, usage_log_path: Path | None = None
    ) -> None:
        if settings.base_url is None:
            raise InputError("This needs an LLM. Set llm.base_url and llm.model in params.yaml.")
        self.settings = settings
        self.budget = Budget(settings, usage_log_path)
        self.prompts = Prompts(settings.prompts)
        self._cache = cache and ReplyCache(cache, settings)
        self._reasoning_monitor = _ReasoningMonitor(settings)

    @cached_property
    def _endpoint(self) -> Endpoint:
        return Endpoint(self.settings, self.budget)

    @cached_property
    def _truncation_detector(self) -> TruncationDetector:
        return TruncationDetector(self._endpoint)

    def request_replies(self, prompts: Sequence[Prompt], purpose: str) -> list[Reply]:
        """Return a reply for each of `prompts`. `purpose` names the work in messages."""
        replies = {
            prompt: reply.strip_reasoning(prompt)
            for prompt in set(prompts)
            if self._cache and (reply := self._cache.get(prompt))
        }
        missing = [prompt for prompt in dict.fromkeys(prompts) if prompt not in replies]
        self._reasoning_monitor.count(replies.values())
        if missing:
            if self.settings.dry_run:
                raise BudgetError(
                    f"Dry run, so nothing was sent. Next comes {purpose}: "
                    f"{self.budget.describe_cost(missing)}. "
                    f"{len(replies):,} more are cached. Set llm.dry_run to false to go ahead."
                )
            replies.update(zip(missing, self._send_all(missing, purpose), strict=True))
        return [replies[prompt] for prompt in prompts]

    def _fetch_reply(
        self, prompt: Prompt, detector: TruncationDetector, stop: threading.Event
    ) -> Reply:
        """Request a reply to `prompt`, check the prompt for truncation, and cache the reply."""
        reply = self._cache.get(prompt, is_pending=True) if self._cache else None
        is_truncated = None
        if reply is not None:
            is_truncated = detector.check_stored_reply(prompt, reply.input_tokens, stop)
        if reply is None or is_truncated is None:
            reply = self._endpoint.send(prompt, stop).strip_reasoning(prompt)
            if needs_truncation_check(reply):
                # The reply is paid for, so it must survive a probe that fails or is over budget.
                if self._cache:
                    self._cache.put(prompt, reply, is_pending=True)
                is_truncated = detector.is_truncated(prompt, reply.input_tokens, stop)
        if is_truncated:
            reply = Reply("", "too long", reply.input_tokens, reply.output_tokens)
        if self._cache:
            # A longer context may be configured by the next run.
            if reply.problem != "too long":
                self._cache.put(prompt, reply)
            self._cache.delete_pending(prompt)
        return reply

    def _send_all(self, prompts: list[Prompt], purpose: str) -> list[Reply]:
        endpoint = self._endpoint
        stop = threading.Event()
        detector = self._truncation_detector
        had_temperature = endpoint.dialect.takes_temperature
        failures: list[Exception] = []

        def send(prompt: Prompt) -> Reply:
            try:
                if not stop.is_set():
                    reply = self._fetch_reply(prompt, detector, stop)
                    self._reasoning_monitor.count([reply])
                    if reply.is_missing_scores(prompt):
                        raise InputError(NO_SCORES)
                    bar.update()
                    return reply
            except Exception as error:
                failures.append(error)
                stop.set()
            return Reply("")

        # After a failure, requests under way still finish and reach the cache: they are paid for.
        with (
            create_progress_bar(purpose, len(prompts), "request") as bar,
            ThreadPoolExecutor(self.settings.concurrency) as pool,
        ):
            try:
                replies = list(pool.map(send, prompts))
            finally:
                stop.set()
        if failures:
            raise failures[0]
        if had_temperature and not endpoint.dialect.takes_temperature:
            print("This model takes no temperature, so its own default applies.", file=sys.stderr)
        if too_long := sum(reply.problem == "too long" for reply in replies):
            print(
                f"The model's context was too short for {too_long:,} of {len(replies):,} requests "
                f"in {purpose}, so they have no answer. Lengthen it on the server (for Ollama, set "
                "OLLAMA_CONTEXT_LENGTH), and they are asked again when this stage next runs.",
                file=sys.stderr,
            )
        return replies


class _ReasoningMonitor:
    """Stops a run in which most replies use up their tokens on reasoning."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings = settings
        self._counts = Counter[bool]()
        self._lock = threading.Lock()

    def count(self, replies: Iterable[Reply]) -> None:
        with self._lock:
            self._counts.update(reply.has_unfinished_reasoning for reply in replies)
            unfinished_count = self._counts[True]
            answered_count = self._counts[False]
        if unfinished_count >= max(_MAX_UNFINISHED_REPLIES, answered_count + 1):
            token_limit = self._settings.reasoning_tokens
            raise InputError(
                f"The LLM {self._settings.model} ran out of tokens before it began to answer, in "
                f"{unfinished_count:,} of "
                f"{format_count(unfinished_count + answered_count, 'request')}. It seems to "
                f"reason first. Raise llm.reasoning_tokens from {token_limit:,} to "
                f"{max(4 * token_limit, 2000):,}, or use a model that answers at once."
            )

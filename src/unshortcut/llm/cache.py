"""The LLM cache: one file for each reply, so that no request is paid for twice."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from unshortcut import files
from unshortcut.errors import InputError
from unshortcut.llm.messages import Prompt, Reply
from unshortcut.llm.settings import LlmSettings
from unshortcut.stored import migrations
from unshortcut.stored.llm_cache import CachedReply, CachedRequest, CacheEntry


@dataclass(frozen=True)
class ReplyCache:
    """The replies in `directory` from the endpoint and model of `settings`."""

    directory: Path
    settings: LlmSettings

    def get(self, prompt: Prompt, *, is_pending: bool = False) -> Reply | None:
        """Return the final reply to `prompt`, or with `is_pending` one that awaits its check."""
        try:
            entry = files.read_document(self._get_entry_path(prompt, is_pending))
            stored = CacheEntry.model_validate(migrations.add_reply_first_tokens(entry)).reply
        except (InputError, ValidationError):  # absent or damaged
            return None
        reply = Reply(
            text=stored.text,
            problem=stored.problem,
            input_tokens=stored.input_tokens,
            output_tokens=stored.output_tokens,
            first_tokens=stored.first_tokens,
        )
        return None if reply.is_missing_scores(prompt) else reply

    def put(self, prompt: Prompt, reply: Reply, *, is_pending: bool = False) -> None:
        """Store `reply`. `is_pending` means that `prompt` is not yet checked for truncation."""
        entry = CacheEntry(
            request=self._build_request(prompt),
            prompt_hash=prompt.digest,
            reply=CachedReply(
                text=reply.text,
                problem=reply.problem,
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                first_tokens=reply.first_tokens,
            ),
        )
        path = self._get_entry_path(prompt, is_pending)
        files.write_document(path, entry.model_dump(exclude_defaults=True))

    def delete_pending(self, prompt: Prompt) -> None:
        """Delete the pending reply to `prompt`, if there is one."""
        self._get_entry_path(prompt, is_pending=True).unlink(missing_ok=True)

    def _build_request(self, prompt: Prompt) -> CachedRequest:
        """Build the cache key. It omits the grammar and scores, so that equal texts match."""
        return CachedRequest(
            base_url=self.settings.base_url,
            model=self.settings.model,
            reasoning_tokens=self.settings.reasoning_tokens,
            text=prompt.text,
            max_tokens=prompt.max_tokens,
            temperature=prompt.temperature,
            attempt=prompt.attempt,
            turns=len(prompt.turns),
            constrain=self.settings.constrain,
        )

    def _get_entry_path(self, prompt: Prompt, is_pending: bool) -> Path:
        key = files.hash_value(self._build_request(prompt).model_dump(exclude_defaults=True))
        suffix = "pending" if is_pending else "json"
        return self.directory / key[:2] / f"{key}.{suffix}"

"""What a study needs from its environment. None of it changes a result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.concepts.languages import AutoEncoder
from unshortcut.llm.client import Client
from unshortcut.llm.settings import LlmSettings
from unshortcut.reasons import Message


@dataclass(frozen=True)
class Resources:
    """The directories and callbacks of a study.

    Attributes:
        directory: Its `.cache` holds finished runs, LLM responses and downloads.
        usage_log_path: The file that carries the LLM usage from one stage to the next.
        locate: Returns the path of a file that the params name.
        log_progress: Receives each line of progress.
    """

    directory: Path
    usage_log_path: Path
    locate: Callable[[str], Path] = Path
    log_progress: Callable[[Message], object] = print

    @property
    def cache_directory(self) -> Path:
        """The root of all caches."""
        return self.directory / ".cache"

    def load_encoder(self, name: str, texts: Iterable[str]) -> SentenceEncoder:
        """Return the encoder `name`, which is a directory or a hub name, or suits `texts`."""
        path = self.locate(name)
        return AutoEncoder(texts, str(path) if path.is_dir() else name, "concepts.encoder")

    def create_llm_client(self, settings: LlmSettings) -> Client:
        """Return a client that shares the study's cache and budget."""
        if settings.prompts:
            settings = settings.model_copy(update={"prompts": str(self.locate(settings.prompts))})
        return Client(settings, self.cache_directory / "llm", self.usage_log_path)

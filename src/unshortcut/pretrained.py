"""Loading pretrained weights, from the Hugging Face hub or from a directory."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError

from unshortcut import files
from unshortcut.errors import InputError, format_values

# Both libraries read these variables when they are first imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

LoadedT = TypeVar("LoadedT")

# The commit of each default model. An update on the hub then changes no result.
PINNED_REVISIONS = {
    "HuggingFaceTB/SmolLM2-135M": "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "cross-encoder/nli-deberta-v3-xsmall": "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    "distilbert/distilbert-base-uncased": "12040accade4e8a0f71eabdb258fecc2e7e948be",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-MiniLM-L12-v2": "a50ef00143b4d5391434df20ae11632588ac25be",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}

_MIN_KNOWN_PROPORTION = 0.2
_SAMPLE_TEXT_COUNT = 500
_SAMPLE_TEXT_LENGTH = 500


def set_transformers_quiet() -> None:
    """Turn off the load report and the progress bars of transformers."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()


def load_pretrained(
    load: Callable[..., LoadedT],
    name: str,
    revision: str | None,
    part: str = "the model",
    index_file: str = "config.json",
) -> LoadedT:
    """Call `load` on the cached snapshot of `name`, and download only if that fails.

    The snapshot is passed as a directory, because transformers looks for a PEFT adapter on the hub
    even with `local_files_only=True`.

    Args:
        load: A loader that takes a name or a path, and `revision` and `local_files_only`.
        name: A repository on the hub, or a local directory.
        revision: A branch, tag or commit. None means the pinned commit, or else `main`.
        part: What is loaded, for the error message.
        index_file: A top-level file without which a snapshot does not count as cached.

    Raises:
        InputError: The files cannot be downloaded, or cannot be read.
    """
    from huggingface_hub import try_to_load_from_cache

    revision = revision or PINNED_REVISIONS.get(name)
    is_local = Path(name).exists()
    # Loaders raise many exception types for an incomplete snapshot. A real fault recurs below.
    with suppress(Exception):
        index_path = try_to_load_from_cache(name, index_file, revision=revision)
        if isinstance(index_path, str) and not is_local:
            return load(str(Path(index_path).parent), revision=None, local_files_only=True)
    with _translate_load_errors(name, revision, part):
        return load(name, revision=revision, local_files_only=is_local)


@contextmanager
def _translate_load_errors(name: str, revision: str | None, part: str) -> Iterator[None]:
    """Raise `InputError` in place of a file, transport or validation error."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # The hub client's transport errors come from requests, httpx or httpx2, by its version.
        if Path(name).exists() and not isinstance(error, OSError | ValueError | SafetensorError):
            raise
        raise InputError(_format_load_error(error, name, revision, part)) from error


def _format_load_error(error: Exception, name: str, revision: str | None, part: str) -> str:
    if "trust_remote_code" in str(error):
        return (
            f"The model {name!r} comes with Python code of its own, which unshortcut does not "
            "run. Choose one that transformers supports, or upgrade transformers."
        )
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    if Path(name).exists():
        return f"Cannot load {part} {name!r}: {cause}\nCheck the files in that directory."
    revision_option = f" --revision {revision}" if revision else ""
    return (
        f"Cannot load {part} {name!r}: {cause}\nCheck its name, the connection to huggingface.co "
        f"and any HTTPS_PROXY. Without a connection, run `hf download {name}{revision_option}` on "
        "another machine, and copy its Hugging Face cache (HF_HOME) to this one."
    )


def fetch_hub_file(name: str, file_name: str, revision: str | None = None) -> Path:
    """Return the cached path of one file of the repository `name`, downloading it if needed."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = revision or PINNED_REVISIONS.get(name)
    with _translate_load_errors(name, revision, "the model"):
        cached_path = try_to_load_from_cache(name, file_name, revision=revision)
        if isinstance(cached_path, str):
            return Path(cached_path)
        return Path(hf_hub_download(name, file_name, revision=revision))


def refresh_cached_revision(name: str) -> None:
    """Point the cache at the hub's current commit of `name`, if the hub can be reached.

    This is for a model under test, whose owner may have pushed a new version since the last run.
    """
    from huggingface_hub import hf_hub_download

    if name in PINNED_REVISIONS or Path(name).exists():
        return
    # The exception types depend on the hub client's HTTP library. The load reports any failure.
    with suppress(Exception):
        hf_hub_download(name, "config.json")


def load_network(
    auto_class: Any, name: str, new_head: bool = True, revision: str | None = None, **options: Any
) -> Any:
    """Load the network `name` onto the device, and check that its checkpoint is complete.

    transformers initializes missing weights at random, and only logs that. With `new_head`, the
    head and the pooler may be missing.
    """
    set_transformers_quiet()
    load = partial(
        auto_class.from_pretrained, output_loading_info=True, trust_remote_code=False, **options
    )
    network, report = load_pretrained(load, name, revision)
    # A head that will be trained may be new, and so may the pooler that feeds it.
    allows_new_head = new_head and network.base_model is not network
    prefix = f"{network.base_model_prefix}." if allows_new_head else ""
    keys = list_uninitialized_keys(report)
    if body_keys := [key for key in keys if key.startswith(prefix) and "pooler" not in key]:
        raise InputError(
            f"The model {name!r} has no fitting weights for {format_values(body_keys, 3)}. Check "
            "that its config and its weights belong together."
        )
    return network.to(get_device())


def load_config(name: str, revision: str | None) -> Any:
    """Load the config of `name`, without running any code of its own."""
    from transformers import AutoConfig

    set_transformers_quiet()
    load = partial(AutoConfig.from_pretrained, trust_remote_code=False)
    return load_pretrained(load, name, revision)


def load_tokenizer(name: str, revision: str | None) -> Any:
    """Load the tokenizer of `name`, and check that it matches the model's embedding table."""
    config = load_config(name, revision).get_text_config()
    load = partial(_load_checked_tokenizer, embedding_count=getattr(config, "vocab_size", None))
    return load_pretrained(load, name, revision, "the tokenizer of")


def _load_checked_tokenizer(name: str, embedding_count: int | None, **hub_options: Any) -> Any:
    """Reject the tokenizer of special tokens that transformers builds when files are missing."""
    from transformers import AutoTokenizer

    remedy = (
        "Save the tokenizer that it was trained with into its directory, with `save_pretrained`."
    )
    token_ids: set[int] = set()
    # transformers 4 raises these for a missing file.
    with suppress(TypeError, AttributeError):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **hub_options)
        # Added tokens are excluded, because valid models have some without an embedding.
        token_ids = set(tokenizer.get_vocab().values()) - set(tokenizer.added_tokens_decoder)
    if len(token_ids) < 2:
        raise InputError(
            f"The model {name!r} has no tokenizer files, or they hold no vocabulary. {remedy}"
        )
    embedding_count = embedding_count or len(tokenizer)
    if max(token_ids) >= embedding_count:
        raise InputError(
            f"The tokenizer of {name!r} has {len(tokenizer):,} tokens, but its weights are for "
            f"{embedding_count:,}, so they do not belong together. {remedy}"
        )
    return tokenizer


def get_max_token_count(network: Any) -> int | None:
    """Return the maximum input length of `network` in tokens, or None if it has no limit.

    XLNet states -1 for no limit, and RoBERTa's position indices start after its padding index.
    """
    position_count = getattr(network.config.get_text_config(), "max_position_embeddings", None)
    if not position_count or position_count < 0:
        return None
    if not hasattr(network, "named_modules"):  # an ONNX graph
        return position_count
    # The search by name finds the table inside any wrapper, such as PEFT or `torch.compile`.
    for module_name, module in network.named_modules():
        padding_index = getattr(module, "padding_idx", None)
        if "position_embeddings" in module_name.split(".") and padding_index is not None:
            return position_count - padding_index - 1
    return position_count


def check_readable(tokenizer: Any, name: str, texts: Sequence[str]) -> None:
    """Raise an InputError if `tokenizer` maps most letters and digits of `texts` to unknown."""
    sample = [text[:_SAMPLE_TEXT_LENGTH] for text in texts[:: len(texts) // _SAMPLE_TEXT_COUNT + 1]]
    rows = tokenizer(sample, add_special_tokens=False)["input_ids"]
    known = tokenizer.batch_decode(rows, skip_special_tokens=True)
    known_count, total_count = (
        sum(map(str.isalnum, "".join(texts_part))) for texts_part in (known, sample)
    )
    if known_count < _MIN_KNOWN_PROPORTION * total_count:
        raise InputError(
            f"The tokenizer of {name!r} turns {1 - known_count / total_count:.0%} of these texts "
            "into unknown tokens. Choose a model for their language, or check that the tokenizer "
            "is its own."
        )


def resolve_revision(name: str, revision: str | None) -> str:
    """Return the commit of the hub model `name`, or the hash of a local file or directory."""
    if Path(name).exists():
        return files.hash_path(Path(name))
    if revision is None and name in PINNED_REVISIONS:
        return PINNED_REVISIONS[name]
    # The hub cache keeps each file under snapshots/<commit>/.
    return fetch_hub_file(name, "config.json", revision).parent.name


def get_device() -> str:
    """Return the name of the best available torch device."""
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def list_uninitialized_keys(report: dict[str, Any]) -> list[str]:
    """Return the names of the weights that a loading `report` lists as missing or mismatched."""
    mismatched_keys = (key if isinstance(key, str) else key[0] for key in report["mismatched_keys"])
    return sorted({*report["missing_keys"], *mismatched_keys})

"""Greedy decoding on a local causal model, with a shared cache for the common prompt prefix."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from inspect import signature
from itertools import groupby, takewhile
from typing import Any

from unshortcut.errors import InputError
from unshortcut.pretrained import (
    get_device,
    get_max_token_count,
    load_config,
    load_network,
    load_tokenizer,
)
from unshortcut.progress import create_progress_bar

_BATCH_SIZE = 8
# Tested to continue from a copied cache, and to skip padding in mid-prompt, with no change in what
# they write. A config does not show that, so any other architecture decodes each prompt alone.
PREFIX_CACHE_MODEL_TYPES = (
    *("bloom", "falcon", "gemma", "gemma2", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama"),
    *("mistral", "olmo2", "opt", "phi", "phi3", "qwen2", "qwen3", "smollm3"),
)


@lru_cache(maxsize=1)
def open_language_model(name: str, revision: str | None) -> tuple[Any, Any]:
    """Load the tokenizer and the causal model `name`, set to decode greedily."""
    from transformers import AutoModelForCausalLM, GenerationConfig

    _check_causal(name, load_config(name, revision))
    tokenizer = load_tokenizer(name, revision)
    dtype = "float32" if get_device() == "cpu" else "auto"
    network = load_network(
        AutoModelForCausalLM, name, new_head=False, revision=revision, dtype=dtype
    ).eval()
    # A chat model has further tokens that end its turn. Its other settings are dropped, since they
    # may ask for sampling or a repetition penalty.
    configured_ids = network.generation_config.eos_token_id
    candidate_ids = [
        tokenizer.eos_token_id,
        *(configured_ids if isinstance(configured_ids, list) else [configured_ids]),
    ]
    end_ids = [token_id for token_id in candidate_ids if token_id in tokenizer.added_tokens_decoder]
    network.generation_config = GenerationConfig(
        eos_token_id=end_ids or None, pad_token_id=end_ids[0] if end_ids else 0
    )
    return tokenizer, network


def _check_causal(name: str, config: Any) -> None:
    """Reject a masked or encoder-decoder model, which transformers would load without an error."""
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

    is_masked_model = type(config) in MODEL_FOR_MASKED_LM_MAPPING
    if (
        type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING
        or config.is_encoder_decoder
        or (is_masked_model and not getattr(config, "is_decoder", False))
        or getattr(config, "use_bidirectional_attention", None) is True
    ):
        raise InputError(
            f"In-context learning needs a causal language model, which continues a text, and "
            f"{name!r} ({config.model_type}) is not one. Set `pretrained` to a model such as "
            "Llama, Qwen or Gemma, or use the kind `encoder`."
        )


def generate_first_lines(
    name: str, revision: str | None, prompts: Sequence[str], new_tokens: int
) -> list[str]:
    """Return the first line that the model generates for each of `prompts`."""
    import torch

    tokenizer, network = open_language_model(name, revision)
    rows = tokenizer(list(prompts))["input_ids"]
    config = network.config.get_text_config()
    max_length = max(map(len, rows)) + new_tokens
    if max_length > (limit := get_max_token_count(network) or max_length):
        raise InputError(
            f"A prompt is longer than the {limit:,} tokens that {name} takes. Lower "
            "exemplars or max_characters."
        )
    shares_prefix = _can_share_prefix(config, max_length)
    prefix_length = _measure_common_prefix(rows) if shares_prefix else 0
    # Padding follows the prefix, where it would displace real tokens from a sliding window.
    can_pad = shares_prefix and max_length <= (
        getattr(config, "sliding_window", None) or max_length
    )
    lines: dict[int, str] = {}
    with torch.inference_mode(), create_progress_bar("prompting", len(rows), "text") as bar:
        prefix = torch.tensor([rows[0][:prefix_length]], device=network.device)
        cache = _compute_prefix_cache(network, prefix) if prefix_length else None
        for batch in _split_batches(rows, can_pad, _BATCH_SIZE if shares_prefix else 1):
            tokens, mask = _pad_rows([rows[row] for row in batch], prefix_length, network.device)
            texts = _generate(tokenizer, network, tokens, mask, copy.deepcopy(cache), new_tokens)
            lines.update(zip(batch, texts, strict=True))
            bar.update(len(batch))
    return [lines[row].partition("\n")[0] for row in range(len(rows))]


def _can_share_prefix(config: Any, max_length: int) -> bool:
    """Return whether a prefix cache is valid. LongRoPE rescales all positions in a long prompt."""
    rope = {**vars(config), **(getattr(config, "rope_scaling", None) or {})}
    is_long = "longrope" in (rope.get("rope_type"), rope.get("type"))
    rescaled = is_long and max_length > rope["original_max_position_embeddings"]
    return config.model_type in PREFIX_CACHE_MODEL_TYPES and not rescaled


def _compute_prefix_cache(network: Any, prefix: Any) -> Any:
    return network.base_model(prefix, use_cache=True)[_get_cache_argument(network)]


def _get_cache_argument(network: Any) -> str:
    """Return the name of the cache argument, which differs between versions of transformers."""
    return "cache" if "cache" in signature(network.forward).parameters else "past_key_values"


def _measure_common_prefix(rows: list[list[int]]) -> int:
    """Return the number of leading tokens that all `rows` share."""
    prefix_length = 0
    while all(
        prefix_length + 1 < len(row) and row[prefix_length] == rows[0][prefix_length]
        for row in rows
    ):
        prefix_length += 1
    return prefix_length


def _split_batches(rows: list[list[int]], can_pad: bool, size: int) -> list[list[int]]:
    """Return batches of row indices. Without `can_pad`, a batch has rows of one length."""
    order = sorted(range(len(rows)), key=lambda row: len(rows[row]))
    groups = [list(group) for _, group in groupby(order, lambda row: can_pad or len(rows[row]))]
    return [group[start : start + size] for group in groups for start in range(0, len(group), size)]


def _pad_rows(rows: list[list[int]], prefix_length: int, device: Any) -> tuple[Any, Any]:
    """Return the tokens, padded after the prefix, and their attention mask."""
    import torch

    width = max(map(len, rows))
    filled = [
        [*row[:prefix_length], *[-1] * (width - len(row)), *row[prefix_length:]] for row in rows
    ]
    tokens = torch.tensor(filled, device=device)
    return tokens.clamp(min=0), (tokens >= 0).long()


def _generate(
    tokenizer: Any, network: Any, tokens: Any, mask: Any, cache: Any, new_tokens: int
) -> list[str]:
    end_ids = network.generation_config.eos_token_id or ()

    def decode_new_tokens(rows: Any) -> list[str]:
        added = rows[:, tokens.shape[1] :].tolist()
        token_lists = (list(takewhile(lambda token: token not in end_ids, row)) for row in added)
        return [tokenizer.decode(row, skip_special_tokens=True).lstrip() for row in token_lists]

    def is_line_complete(rows: Any, *_: Any, **__: Any) -> Any:
        return rows.new_tensor(["\n" in text for text in decode_new_tokens(rows)]).bool()

    options = {"max_new_tokens": new_tokens, "stopping_criteria": [is_line_complete]}
    if cache is not None:
        cache.batch_repeat_interleave(len(tokens))
        options[_get_cache_argument(network)] = cache
    return decode_new_tokens(network.generate(tokens, attention_mask=mask, **options))

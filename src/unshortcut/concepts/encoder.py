"""A small sentence encoder, for texts and for single words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np

from unshortcut.pretrained import (
    fetch_hub_file,
    get_device,
    load_network,
    load_pretrained,
    load_tokenizer,
    set_transformers_quiet,
)
from unshortcut.progress import create_progress_bar

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LARGER_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DEFAULT_AS_ONNX = "Xenova/all-MiniLM-L6-v2"
_MAX_TOKENS = 256
_TOKENS_PER_BATCH = 768
_SORT_BATCH_SIZE = 20_000  # at a time
_WORD_CACHE: dict[str, np.ndarray] = {}  # of the default encoder, so a second scan is quicker
_MAX_CACHED_WORDS = 30_000


class SentenceEncoder:
    """A sentence encoder that loads on first use, and caches its vectors."""

    def __init__(self, name: str = DEFAULT_ENCODER) -> None:
        self._name = name
        self._cache: dict[str, np.ndarray] = {}

    @property
    def name(self) -> str:
        """The hub name or the directory of the model."""
        return self._name

    @property
    def notes(self) -> list[str]:
        """What the user should know about this choice of encoder."""
        return []

    def load(self) -> None:
        """Import the libraries and load the weights that `embed_words` needs."""
        if self.name == DEFAULT_ENCODER:
            _load_onnx_encoder()
        else:
            _load_encoder(self.name)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return a unit vector for each of `texts`, with the model's own pooling."""
        model = _load_encoder(self.name)
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._cache]
        with create_progress_bar("encoding", sum(map(len, new_texts)), "character") as bar:
            for batch in _iter_batches(model, new_texts):
                vectors = model.encode(batch, batch_size=len(batch), show_progress_bar=False)
                self._cache.update(zip(batch, normalize_vectors(vectors), strict=True))
                bar.update(sum(map(len, batch)))
        if not texts:
            return self.encode([""])[:0]
        return np.array([self._cache[text] for text in texts])

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        """Return centered unit vectors, so that unrelated `words` have a cosine near 0."""
        return normalize_vectors(self._encode_terms(words) - self._mean_word_vector)

    @property
    def baseline_cosine(self) -> float:
        """The cosine between two unrelated words, before centering."""
        return float(self._mean_word_vector @ self._mean_word_vector)

    def _encode_terms(self, words: Sequence[str]) -> np.ndarray:
        if self.name != DEFAULT_ENCODER:
            return self.encode(words)
        if len(_WORD_CACHE) > _MAX_CACHED_WORDS:
            _WORD_CACHE.clear()
        _WORD_CACHE.update(
            _encode_words([word for word in dict.fromkeys(words) if word not in _WORD_CACHE])
        )
        return np.array([_WORD_CACHE[word] for word in words] or self._encode_terms([""])[:0])

    @cached_property
    def _mean_word_vector(self) -> np.ndarray:
        if self.name == DEFAULT_ENCODER:
            size = (tokenizer := _load_onnx_encoder()[0]).get_vocab_size()
        else:
            size = len(tokenizer := _load_encoder(self.name).tokenizer)
        pieces = (tokenizer.decode([token]).strip() for token in range(min(size, 15_000)))
        words = [piece for piece in pieces if piece.isalpha() and len(piece) > 2]
        return self._encode_terms(words[:9000:15]).mean(axis=0)


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` scaled to unit length."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _iter_batches(model: Any, texts: list[str]) -> Iterator[list[str]]:
    """Yield batches of similar token counts. Sorting by characters wastes a third on padding."""
    for start in range(0, len(texts), _SORT_BATCH_SIZE):
        part = texts[start : start + _SORT_BATCH_SIZE]
        tokens = model.tokenizer(part, truncation=True, max_length=model.max_seq_length)
        pending = sorted(zip(map(len, tokens["input_ids"]), part, strict=True))
        while pending:
            size = max(_TOKENS_PER_BATCH // max(pending[-1][0], 1), 4)
            batch = pending[-size:]
            pending[-size:] = []
            yield [text for _, text in batch]


@cache
def _load_onnx_encoder() -> tuple[Any, Any]:
    """Return the tokenizer and the ONNX session of the default encoder.

    A scan and a Tsetlin Machine need no other network, and importing torch and transformers would
    take longer than the rest of their work.
    """
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()  # Windows TraceLogging ignores ORT_DISABLE_TELEMETRY
    tokenizer = Tokenizer.from_file(str(fetch_hub_file(_DEFAULT_AS_ONNX, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    network = fetch_hub_file(_DEFAULT_AS_ONNX, "onnx/model.onnx")
    options = onnxruntime.SessionOptions()
    # Idle threads must not spin, since the scan works on other things meanwhile.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return tokenizer, onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])


def _encode_words(words: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each word with its vector. A batch has words of one length, and needs no padding."""
    tokenizer, network = _load_onnx_encoder()
    by_length = defaultdict(list)
    for word, encoding in zip(words, tokenizer.encode_batch(list(words)), strict=True):
        by_length[len(encoding.ids)].append((word, encoding.ids))
    for length, same_length in by_length.items():
        for start in range(0, len(same_length), size := _TOKENS_PER_BATCH // length):
            batch, tokens = zip(*same_length[start : start + size], strict=True)
            ids = np.array(tokens, np.int64)
            inputs = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            (states,) = network.run(None, {"input_ids": ids, **inputs})
            yield from zip(batch, normalize_vectors(states.mean(axis=1)), strict=True)


@lru_cache(maxsize=1)
def _load_encoder(name: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers import AutoModel

    if name not in (DEFAULT_ENCODER, LARGER_ENCODER, MULTILINGUAL_ENCODER):
        # Another model may lack weights or a vocabulary, which the library would make up.
        load_network(AutoModel, name)
        load_tokenizer(name, None)
    set_transformers_quiet()
    load = partial(SentenceTransformer, device=get_device(), model_kwargs={"dtype": "float32"})
    # A snapshot without modules.json would load too, but with the wrong pooling.
    model = load_pretrained(load, name, None, index_file="modules.json")
    model.max_seq_length = min(model.max_seq_length, _MAX_TOKENS)
    return model

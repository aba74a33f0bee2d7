"""A bidirectional LSTM with attention, trained from scratch: a baseline of the Tsetlin paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field
from typing_extensions import override

from unshortcut.data.words import WORD, find_words
from unshortcut.models.batches import map_batches
from unshortcut.models.contract import NO_SERVICES, Examples, Model, Services, compute_softmax
from unshortcut.models.inspection import Explanation, Word
from unshortcut.models.vocabulary import find_common_terms
from unshortcut.pretrained import get_device
from unshortcut.settings import Settings
from unshortcut.stored.models import BiLstmState

_FILE = "bilstm.safetensors"
_PADDING = 0
_UNKNOWN = 1
_FIRST_WORD = 2


class BiLstmSettings(Settings):
    """The settings of the kind `bilstm`. docs/params.md describes them."""

    vocabulary: int = Field(20_000, ge=1)
    width: int = Field(50, ge=2)
    epochs: int = Field(6, ge=1)
    learning_rate: float = Field(3e-3, gt=0)
    batch_size: int = Field(32, ge=1)
    dropout: float = Field(0.5, ge=0, lt=1)
    max_tokens: int = Field(300, ge=1)


@dataclass(frozen=True)
class BiLstmModel(Model):
    """A BiLSTM with attention. `ids` maps each word to its row in the embedding table."""

    settings = BiLstmSettings
    libraries = prediction_libraries = ("numpy", "torch")
    capabilities = ("offsets",)
    explains = inspects = True

    classes: list[str]
    ids: dict[str, int]
    max_tokens: int
    layers: Any

    @classmethod
    @override
    def fit(
        cls,
        examples: Examples,
        settings: BiLstmSettings,
        seed: int,
        services: Services = NO_SERVICES,
    ) -> Self:
        import torch

        from unshortcut.models.fine_tuning import fine_tune

        torch.manual_seed(seed)
        classes, _ = examples.encode_labels()
        terms = find_common_terms(map(find_words, examples.texts))[: settings.vocabulary]
        model = cls._initialize(classes, terms, settings.max_tokens, settings.width)

        def compute_logits(rows: list[list[int]]) -> Any:
            return model._forward(rows, settings.dropout)[0]

        tokens = model._tokenize(examples.texts)
        fine_tune(
            model.layers, compute_logits, tokens, examples, settings, seed, services.checkpoints
        )
        return model

    @classmethod
    def _initialize(cls, classes: list[str], terms: list[str], max_tokens: int, width: int) -> Self:
        from torch import nn

        layers = {
            "embed": nn.Embedding(len(terms) + _FIRST_WORD, width),
            "ahead": nn.LSTM(width, width, batch_first=True),
            "back": nn.LSTM(width, width, batch_first=True),
            "attend": nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), nn.Linear(width, 1)),
            "decide": nn.Linear(2 * width, len(classes)),
        }
        nn.init.normal_(layers["embed"].weight, std=0.1)
        ids = {term: token_id for token_id, term in enumerate(terms, _FIRST_WORD)}
        return cls(classes, ids, max_tokens, nn.ModuleDict(layers).to(get_device()))

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        rows = (find_words(text)[: self.max_tokens] for text in texts)
        return [[self.ids.get(word, _UNKNOWN) for word in row] or [_UNKNOWN] for row in rows]

    def _forward(self, tokens: list[list[int]], dropout: float = 0) -> tuple[Any, Any]:
        """Return the logits and the attention weights.

        Both directions read the padding last, so it has no effect. Packed sequences would be
        equivalent, and several times slower on a CPU.
        """
        import torch
        from torch.nn import functional

        rows = [torch.tensor(row) for row in tokens]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=_PADDING)
        ids = ids.to(self.layers.embed.weight.device)  # one transfer per batch, not per row
        is_token = ids != _PADDING
        steps = torch.arange(ids.shape[1], device=ids.device)
        lengths = is_token.sum(1, keepdim=True)
        reversed_positions = torch.where(is_token, lengths - 1 - steps, steps)[..., None]
        vectors = functional.dropout(self.layers.embed(ids), dropout)
        reversed_states, _ = self.layers.back(vectors.take_along_dim(reversed_positions, 1))
        backward_states = reversed_states.take_along_dim(reversed_positions, 1)
        states = torch.cat([self.layers.ahead(vectors)[0], backward_states], -1)
        attention = self.layers.attend(states)[..., 0].masked_fill(~is_token, -torch.inf).softmax(1)
        pooled = (attention[..., None] * states).sum(1)
        return self.layers.decide(functional.dropout(pooled, dropout)), attention

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        indices = map_batches(self._tokenize(texts), lambda rows: self._forward(rows)[0].argmax(1))
        return [self.classes[index] for index in indices]

    @property
    @override
    def has_probabilities(self) -> bool:
        return True

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        logits = map_batches(self._tokenize(texts), lambda rows: self._forward(rows)[0])
        return compute_softmax(logits, len(self.classes))

    @override
    def explain(self, text: str) -> Explanation:
        import torch

        with torch.inference_mode():
            logits, attention = (part[0].tolist() for part in self._forward(self._tokenize([text])))
        scores = dict(zip(self.classes, logits, strict=True))
        first, second = sorted(scores, key=lambda label: -scores[label])[:2]
        attended = zip(islice(WORD.finditer(text), self.max_tokens), attention, strict=False)
        words = [Word(*match.span(), match[0], weight) for match, weight in attended]
        return Explanation(text, first, second, scores, None, words)

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        from safetensors.torch import save_file

        save_file(
            {name: tensor.cpu().clone() for name, tensor in self.layers.state_dict().items()},
            directory / _FILE,
        )
        sizes = {"max_tokens": self.max_tokens, "width": self.layers.embed.embedding_dim}
        return {"classes": self.classes, "terms": list(self.ids), **sizes}

    @classmethod
    @override
    def load(cls, directory: Path, state: dict[str, Any]) -> Self:
        from safetensors.torch import load_file

        stored = BiLstmState.parse(state, directory)
        model = cls._initialize(stored.classes, stored.terms, stored.max_tokens, stored.width)
        model.layers.load_state_dict(load_file(directory / _FILE))
        return model


MODEL = BiLstmModel

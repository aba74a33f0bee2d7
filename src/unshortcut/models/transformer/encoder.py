"""A Hugging Face encoder, fine-tuned for classification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from typing_extensions import override

from unshortcut.data.text_pairs import to_network_segments
from unshortcut.data.words import MASK
from unshortcut.models.batches import map_batches
from unshortcut.models.contract import NO_SERVICES, Examples, Model, Services, compute_softmax
from unshortcut.models.inspection import Inspection, InspectionInput, cluster_words
from unshortcut.models.transformer.settings import EncoderSettings
from unshortcut.pretrained import (
    check_readable,
    get_max_token_count,
    load_network,
    load_tokenizer,
    resolve_revision,
)
from unshortcut.stored.models import TransformerState

_REFIT_PENALTY = 1e-3  # on the squared distance from the trained layer
_HEAD_INIT_ROW_COUNT = 2000


@dataclass(frozen=True)
class EncoderModel(Model):
    """A network with a classification head, and its tokenizer."""

    settings = EncoderSettings
    libraries: ClassVar[tuple[str, ...]] = ("numpy", "scipy", "torch", "transformers", "tokenizers")
    prediction_libraries = libraries
    path_settings = ("pretrained",)
    capabilities = ("refit", "offsets")
    inspects = True

    classes: list[str]
    max_tokens: int
    tokenizer: Any
    network: Any

    @classmethod
    @override
    def resolve_base_revision(cls, settings: EncoderSettings, services: Services) -> str:
        return resolve_revision(settings.pretrained, settings.revision)

    @classmethod
    @override
    def fit(
        cls,
        examples: Examples,
        settings: EncoderSettings,
        seed: int,
        services: Services = NO_SERVICES,
    ) -> Self:
        import torch

        from unshortcut.models.fine_tuning import fine_tune

        torch.manual_seed(seed)
        classes, _ = examples.encode_labels()
        tokenizer, network = _load_classifier(
            settings.pretrained, settings.revision, classes, cls._get_dtype(settings)
        )
        check_readable(tokenizer, settings.pretrained, examples.texts)
        # A tokenizer that states no limit reports a huge one.
        positions = get_max_token_count(network) or settings.max_tokens
        max_tokens = min(settings.max_tokens, tokenizer.model_max_length, positions)
        model = cls(classes, max_tokens, tokenizer, network)
        if examples.offsets is not None:
            # Offsets leave no contrast between two labels on opposite sides of a concept, and under
            # a random last layer the network merges them. A fitted one keeps them apart.
            model.refit(examples.sample(_HEAD_INIT_ROW_COUNT, seed))
        model = replace(model, network=cls._prepare_network(network, settings))
        fine_tune(
            model.network,
            model._compute_logits,
            model._tokenize(examples.texts),
            examples,
            settings,
            seed,
            services.checkpoints,
            weight_decay=settings.weight_decay,
            warmup=settings.warmup,
            accumulation=settings.accumulation,
            uses_bfloat16=settings.should_use_bfloat16(),
            min_steps=settings.min_steps,
        )
        return replace(model, network=cls._finalize_network(model.network))

    @staticmethod
    def _get_dtype(settings: Any) -> str:
        return "float32"

    @staticmethod
    def _prepare_network(network: Any, settings: Any) -> Any:
        network.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        return network

    @staticmethod
    def _finalize_network(network: Any) -> Any:
        return network

    @override
    def refit(self, examples: Examples) -> Self:
        import torch

        *_, layer = (
            module for module in self.network.modules() if isinstance(module, torch.nn.Linear)
        )
        features = self._compute_layer_inputs(layer, examples.texts)
        targets = torch.tensor([self.classes.index(label) for label in examples.labels])
        weights = torch.tensor(examples.weights)
        offsets = torch.tensor(examples.offsets or [[0.0]])
        # Features differ in size between networks, and the penalty should not.
        feature_scale = features.square().sum(1).mean().sqrt() / 10
        head = torch.nn.Linear(layer.in_features, layer.out_features, layer.bias is not None)
        head.load_state_dict(layer.state_dict())
        initial_weights = head.weight.detach().clone()
        optimizer = torch.optim.LBFGS(
            head.parameters(), max_iter=200, line_search_fn="strong_wolfe"
        )

        def compute_loss() -> Any:
            optimizer.zero_grad()
            logits = head(features) + offsets
            losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
            distance = (feature_scale * (head.weight - initial_weights)).square().sum()
            loss = (losses * weights).sum() / weights.sum() + _REFIT_PENALTY * distance
            loss.backward()
            return loss

        optimizer.step(compute_loss)
        layer.load_state_dict(head.state_dict())
        return self

    def _compute_layer_inputs(self, layer: Any, texts: Sequence[str]) -> Any:
        import torch

        layer_inputs: list[Any] = []

        def compute(rows: list[list[int]]) -> Any:
            self._compute_logits(rows)
            inputs = layer_inputs.pop()
            ends = [len(row) - 1 for row in rows]
            # A causal model scores every token, and keeps the last.
            return inputs[range(len(rows)), ends] if inputs.ndim == 3 else inputs

        with layer.register_forward_pre_hook(
            lambda _, arguments: layer_inputs.append(arguments[0])
        ):
            return torch.tensor(map_batches(self._tokenize(texts), compute))

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        indices = map_batches(
            self._tokenize(texts), lambda rows: self._compute_logits(rows).argmax(1)
        )
        return [self.classes[index] for index in indices]

    @property
    @override
    def has_probabilities(self) -> bool:
        return True

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        return compute_softmax(
            map_batches(self._tokenize(texts), self._compute_logits), len(self.classes)
        )

    def inspect(self, inspection_input: InspectionInput) -> Inspection:
        """Cluster the concepts' words by their last-layer vectors (Zhou et al., 3.2)."""
        import torch

        concepts = {
            word: name for name, words in inspection_input.associated.items() for word in words
        }
        vectors = []
        for word in concepts:
            pieces = self.tokenizer(word, return_special_tokens_mask=True, return_tensors="pt")
            ids = pieces["input_ids"]
            is_word_piece = pieces["special_tokens_mask"][0] == 0
            with torch.inference_mode():
                states = self.network.base_model(ids.to(self.network.device))[0][0].cpu()
            vectors.append(
                (states[is_word_piece] if is_word_piece.any() else states).float().mean(0).numpy()
            )
        return Inspection([], tree=cluster_words(concepts, np.array(vectors)))

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the token ids. Those of a pair's second segment are bitwise complements."""
        if not texts:
            return []
        mask = self.tokenizer.mask_token or MASK
        masked = [text.replace(MASK, mask) for text in texts]
        # A tokenizer with no separator would merge the segments, so it keeps our separator.
        inputs_by_text = [
            (self.tokenizer.sep_token and to_network_segments(text)) or text for text in masked
        ]
        encoded = self.tokenizer(inputs_by_text, truncation=True, max_length=self.max_tokens)
        rows = encoded["input_ids"]
        for row, text, types in zip(
            rows, inputs_by_text, encoded.get("token_type_ids", ()), strict=False
        ):
            if isinstance(text, tuple):
                row[:] = [
                    ~token if segment_id == 1 else token
                    for token, segment_id in zip(row, types, strict=True)
                ]
        return [row or [self.tokenizer.pad_token_id] for row in rows]

    def _compute_logits(self, tokens: list[list[int]]) -> Any:
        # XLNet pools the last position, even if that is padding.
        side = "left" if self.network.config.model_type == "xlnet" else "right"
        inputs = self.tokenizer.pad({"input_ids": tokens}, padding_side=side, return_tensors="pt")
        ids = inputs["input_ids"]
        if (is_second_segment := ids < 0).any():
            inputs.update(
                input_ids=ids.where(~is_second_segment, ~ids),
                token_type_ids=is_second_segment.long(),
            )
        return self.network(**inputs.to(self.network.device)).logits

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        self.network.save_pretrained(directory / "encoder")
        # With this, `transformers.pipeline` truncates a text where training did.
        self.tokenizer.model_max_length = self.max_tokens
        self.tokenizer.save_pretrained(directory / "encoder")
        return TransformerState(classes=self.classes, max_tokens=self.max_tokens).dump()

    @classmethod
    @override
    def load(cls, directory: Path, state: dict[str, Any]) -> Self:
        stored = TransformerState.parse(state, directory)
        tokenizer, network = _load_classifier(
            str(directory / "encoder"), None, stored.classes, "auto"
        )
        return cls(stored.classes, stored.max_tokens, tokenizer, network.eval())


def _load_classifier(
    name: str, revision: str | None, classes: list[str], dtype: str
) -> tuple[Any, Any]:
    from transformers import AutoModelForSequenceClassification

    tokenizer = load_tokenizer(name, revision)
    network = load_network(
        AutoModelForSequenceClassification,
        name,
        revision=revision,
        dtype=dtype,
        id2label=dict(enumerate(classes)),
        label2id={label: index for index, label in enumerate(classes)},
        ignore_mismatched_sizes=True,  # a head trained for other labels is replaced
    )
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    network.config.pad_token_id = tokenizer.pad_token_id
    return tokenizer, network


MODEL = EncoderModel

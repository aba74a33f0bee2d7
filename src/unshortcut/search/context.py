"""What every step of one scan uses: the sampled rows, their corpus, the model and the screens."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pkgutil import resolve_name

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import LongerRule
from unshortcut.data.dataset import Predictions
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.sampling import MAX_CHARACTER_COUNT, MAX_ROW_COUNT
from unshortcut.data.scores import Scores
from unshortcut.data.text_pairs import has_pairs
from unshortcut.models.contract import Classifier
from unshortcut.reasons import Reason
from unshortcut.search.association import AssociationTest
from unshortcut.search.candidates import CandidateSet
from unshortcut.search.corpus import Corpus
from unshortcut.search.generators import GENERATORS, PAIR_GENERATORS
from unshortcut.search.generators.columns import generate_column_values
from unshortcut.search.order import SegmentOrder
from unshortcut.search.relevance import RelevanceScorer
from unshortcut.search.rows import ScanRows
from unshortcut.search.settings import ScanSettings
from unshortcut.search.surrogate import SurrogateModel


class ScanContext:
    """The inputs of a scan, prepared for screening and testing.

    Attributes:
        rows: A sample of the scanned rows, with the predictions of the model or the surrogate.
        train_rows: A sample of the model's training rows, if there are any.
        corpus: The texts of `rows`, followed by those of `train_rows`.
        order: For pairs whose labels name a segment, what the test of their order needs.
        candidate_sets: The generated candidates, by kind.
        unscreened_count: The label-associated terms beyond `SEARCH.max_candidate_count`.
        notes: What the user should know about the search.
    """

    def __init__(
        self,
        rows: ScanRows,
        train_rows: ScanRows | None,
        model: Classifier | None,
        encoder: SentenceEncoder | None,
        settings: ScanSettings,
    ) -> None:
        """Sample the rows, generate the candidates, and fit a surrogate if there is no model."""
        self.model = model
        self.settings = settings
        self.notes: list[Reason] = []
        self.unscreened_count = 0
        self.order = SegmentOrder.from_rows(rows)
        self.has_pairs = has_pairs(rows.texts)
        source_count = 2 if train_rows else 1
        self.rows = self._sample(rows, "rows", source_count)
        self.train_rows = train_rows and self._sample(train_rows, "training rows", source_count)
        samples = [self.rows, *filter(None, [self.train_rows])]
        self.corpus = Corpus.from_texts(pl.concat(sample.texts for sample in samples), encoder)
        self.corpus.start_embedding()
        if encoder is None:
            self.notes.append(Reason("no encoder"))

        label_indices = np.concatenate([sample.outputs.y_true for sample in samples])
        self.relevance = RelevanceScorer(self.corpus, label_indices, rows.outputs.classes.names)
        label_rows = slice(len(self.corpus.texts) - len(samples[-1]), None)
        self.label_test = AssociationTest.from_labels(label_rows, samples[-1].outputs)
        self.surrogate = None if rows.has_model else self._fit_surrogate()

        generators = GENERATORS | (PAIR_GENERATORS if self.has_pairs else {})
        self.candidate_sets: dict[str, CandidateSet] = {
            kind: resolve_name(path)(self.corpus) for kind, path in generators.items()
        }
        # Each kind has an equal part of the false positive rate, as have columns and the order.
        self.family_count = (len(generators) + 1 + bool(self.order)) * settings.output_count
        if self.rows.metadata is not None and self.rows.metadata.frame.width:
            self.candidate_sets["column"], skipped_headers = generate_column_values(
                self.rows.metadata, self.rows.outputs, len(self.corpus.texts)
            )
            if skipped_headers:
                self.notes.append(Reason("columns skipped", columns=skipped_headers))

    @property
    def can_edit(self) -> bool:
        """Whether a model or a surrogate can be queried on edited texts."""
        return self.model is not None or self.surrogate is not None

    @cached_property
    def error_test(self) -> AssociationTest | None:
        """The test of association with the model's errors, or None without labels."""
        if not self.rows.has_labels:
            return None
        # If labels name the segments, more errors on both labels only mean a harder comparison.
        return AssociationTest.from_errors(
            slice(len(self.rows)), self.rows.outputs, tests_each_label=self.order is None
        )

    @cached_property
    def linear_proxy(self) -> SurrogateModel:
        """A linear model of the training labels if there are any, and otherwise of the model."""
        if self.surrogate:
            return self.surrogate
        rows = self.train_rows or self.rows
        targets = rows.outputs.y_true if self.train_rows else rows.outputs.y_pred.clip(0)
        return SurrogateModel(rows.texts, targets, rows.group_ids, len(rows.outputs.classes.names))

    def is_editable(self, concept: Concept) -> bool:
        """Return whether a perturbation can test `concept`."""
        rule = concept.rule
        return self.can_edit and (
            rule.has_spans or bool(self.model and isinstance(rule, LongerRule))
        )

    def predict(self, texts: pl.Series, source_rows: np.ndarray) -> ModelOutput:
        """Query the model, or else the surrogate that was not fitted on each text's source row."""
        if self.model is not None:
            return self.model.predict_batch(texts)
        assert self.surrogate
        names = self.rows.outputs.classes.names
        probabilities = self.surrogate.predict_proba(texts, source_rows)
        labels = pl.Series(names).gather(probabilities.argmax(axis=1))
        return ModelOutput(labels, Scores(probabilities, names, "the surrogate model"))

    def tag_concepts(self, concepts: Sequence[Concept]) -> list[np.ndarray]:
        """Return each concept's presence in the corpus. Training rows have no metadata."""
        masks = np.zeros((len(concepts), len(self.corpus.texts)), bool)
        concept_tags = tag_by_rules(self.corpus.texts, concepts, self.rows.metadata)
        for mask, tags in zip(masks, concept_tags, strict=True):
            mask[tags.present.arg_true().to_numpy()] = True
        return list(masks)

    def _sample(self, rows: ScanRows, description: str, source_count: int) -> ScanRows:
        order = SegmentOrder.from_rows(rows)
        sample = (order.align_rows() if order else rows).sample(
            MAX_ROW_COUNT // source_count, MAX_CHARACTER_COUNT // source_count
        )
        if len(sample) < rows.texts.count():
            counts = {"searched": len(sample), "count": len(rows)}
            self.notes.append(Reason("sampled", what=description, **counts))
        return sample

    def _fit_surrogate(self) -> SurrogateModel:
        """Fit the surrogate, and give its out-of-fold predictions to `rows`."""
        rows = self.rows
        class_count = len(rows.outputs.classes.names)
        surrogate = SurrogateModel(rows.texts, rows.outputs.y_true, rows.group_ids, class_count)
        predictions = Predictions(surrogate.probabilities.argmax(axis=1), surrogate.probabilities)
        self.rows = replace(rows, outputs=replace(rows.outputs, predictions=predictions))
        return surrogate

"""The interpretation of a trained machine: its rules, its top words and its predictions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from unshortcut.data.words import find_words
from unshortcut.models.inspection import (
    ClauseText,
    ConceptVote,
    Explanation,
    Inspection,
    InspectionInput,
    ModelRule,
    RuleBook,
    ScoredWord,
    Word,
    is_identifier,
)
from unshortcut.models.tsetlin.clauses import NEGATED, Clauses
from unshortcut.models.tsetlin.features import TextFeatures
from unshortcut.models.tsetlin.fuzzy_clauses import FuzzyClauses
from unshortcut.models.tsetlin.terms import split_term, strip_negation

TOP_WORDS = 50
_CHART_WORD_COUNT = 10
_MAX_COMPLETE_RULES = 100  # rules
_HEAVIEST_RULE_COUNT = 6
_LITERAL_COUNT = 5
_DECIDING_RULE_COUNT = 3
_MAX_CLAUSE_COUNT = 1000


@dataclass(frozen=True)
class Inspector:
    """Reads `clauses` in terms of `features`."""

    classes: list[str]
    features: TextFeatures
    clauses: Clauses

    @property
    def scores(self) -> np.ndarray:
        """The score of each term for each class."""
        return self.clauses.scores

    @cached_property
    def _has_digits(self) -> np.ndarray:
        return np.array(list(map(is_identifier, self.features.terms)), bool)

    def compute_negated_share(self) -> float | None:
        """Return the percentage of the included literals that are negated."""
        positive, negated = (int(np.unpackbits(side).sum()) for side in self.clauses.include)
        return 100 * negated / (positive + negated) if positive + negated else None

    def inspect(self, inspection_input: InspectionInput) -> Inspection:
        """Return the top words, the clauses, the concepts' votes and some explanations."""
        terms = self.features.terms
        voting = self.clauses.voting
        top = [
            ScoredWord(
                label,
                terms[feature],
                int(scores[feature]),
                inspection_input.genuine.get(strip_negation(terms[feature])),
            )
            for label, scores in zip(self.classes, self.scores.T, strict=True)
            for feature in np.argsort(-scores, kind="stable")[:TOP_WORDS]
            if scores[feature] > 0
        ]
        max_rule_count = max(_MAX_CLAUSE_COUNT // len(self.classes), _DECIDING_RULE_COUNT)
        rules = [
            self._format_clause(class_index, clause, literal_count=4 * _LITERAL_COUNT)
            for class_index, weights in enumerate(voting)
            for clause in np.argsort(-np.abs(weights), kind="stable")[:max_rule_count]
            if weights[clause]
        ]
        explained = [self.explain(text) for text in inspection_input.example_texts]
        parts = (
            explained,
            top,
            self._measure_concept_votes(inspection_input),
            rules,
            self.compute_negated_share(),
        )
        return Inspection(*parts, rule_book=self.build_rule_book(inspection_input.concept_words))

    def build_rule_book(self, concepts: Mapping[str, Sequence[str]]) -> RuleBook:
        """Return all rules if they are few, and else the heaviest. `concepts` has their words."""
        clauses = self.clauses
        terms = self.features.terms
        is_fuzzy = isinstance(clauses, FuzzyClauses)
        votes = clauses.max_votes if isinstance(clauses, FuzzyClauses) else clauses.voting
        count = int(np.count_nonzero(votes))
        max_rule_count = (
            _MAX_COMPLETE_RULES
            if count <= _MAX_COMPLETE_RULES
            else max(_HEAVIEST_RULE_COUNT // len(votes), 1)
        )
        members = {
            name: {word for entry in values for word in find_words(entry)}
            for name, values in concepts.items()
        }

        def build_rule(class_index: int, clause: int) -> ModelRule:
            included = clauses.include[:, :, class_index, clause // 8] >> clause % 8 & 1
            order = np.argsort(-np.abs(self.scores[:, class_index]), kind="stable")
            positive, negated = (
                [terms[feature] for feature in order if side[feature]] for side in included
            )
            concept_terms = {
                name: [
                    term
                    for term in (*positive, *negated)
                    if not values.isdisjoint(split_term(term))
                ]
                for name, values in members.items()
            }
            concept_terms = {name: matches for name, matches in concept_terms.items() if matches}
            label = self.classes[class_index]
            vote = int(votes[class_index, clause])
            return ModelRule(label, vote, positive, negated, concept_terms)

        rules = [
            build_rule(class_index, clause)
            for class_index, values in enumerate(votes)
            for clause in np.argsort(-np.abs(values), kind="stable")[:max_rule_count].tolist()
            if values[clause]
        ]
        used = int(clauses.include.any(axis=(0, 2, 3)).sum())
        word_indices = np.flatnonzero(~self._has_digits)
        top_words = [
            ScoredWord(label, terms[index], int(scores[index]), None)
            for label, scores in zip(self.classes, self.scores.T, strict=True)
            for index in word_indices[
                np.argsort(-scores[word_indices], kind="stable")[:_CHART_WORD_COUNT]
            ]
            if scores[index] > 0
        ]
        return RuleBook(rules, count, used, is_fuzzy, bool(self.features.neighbours), top_words)

    def explain(self, text: str) -> Explanation:
        """Return the prediction for `text`, with the Shapley value of each word."""
        row = self.features.transform([text])
        spans = self.features.locate_features(text)
        votes = self.clauses.votes(row)[0]
        base = self.clauses.votes(self.features.transform([""]))[0]
        first, second = np.argsort(-votes, kind="stable")[:2]
        parts = self.clauses.compute_shapley_values(row)
        weights: dict[tuple[int, int], float] = defaultdict(float)
        for feature, part in zip(row.indices, parts[:, first] - parts[:, second], strict=True):
            for span in spans[feature]:
                weights[span] += float(part) / len(spans[feature])

        return Explanation(
            text,
            self.classes[first],
            self.classes[second],
            dict(zip(self.classes, votes.tolist(), strict=True)),
            int(base[first] - base[second]),
            [Word(*span, text[slice(*span)], weight) for span, weight in sorted(weights.items())],
            self._find_deciding_rules(row, first, second),
        )

    def _find_deciding_rules(self, row: csr_array, first: int, second: int) -> list[ClauseText]:
        if isinstance(self.clauses, FuzzyClauses):
            votes = self.clauses.compute_clause_votes(row)[0]
            return [
                replace(
                    self._format_clause(label_index, clause_index, row.indices),
                    vote=int(votes[label_index, clause_index]),
                    blocked_by=[],
                )
                for label_index in (first, second)
                for clause_index in np.argsort(-votes[label_index], kind="stable")[
                    :_DECIDING_RULE_COUNT
                ]
                if votes[label_index, clause_index]
            ]
        fired = self.clauses.compute_outputs(row)[0]
        possible = self.clauses.has_positive_literals(row)[0]
        rules = []
        for class_index, mask in (
            (first, fired[first]),
            (second, possible[second] & ~fired[second]),
        ):
            strength = self.clauses.voting[class_index] * mask
            heaviest = np.argsort(-strength, kind="stable")[:_DECIDING_RULE_COUNT]
            rules += [
                self._format_clause(class_index, clause_index, row.indices)
                for clause_index in heaviest
                if strength[clause_index] > 0
            ]
        return rules

    def _format_clause(
        self,
        class_index: int,
        clause: int,
        present: Sequence[int] | np.ndarray = (),
        literal_count: int = _LITERAL_COUNT,
    ) -> ClauseText:
        """Return a clause with its first literals: the blocking ones, then by sign and by score."""
        byte, bit = divmod(int(clause), 8)
        kinds, features = np.nonzero(self.clauses.include[:, :, class_index, byte] >> bit & 1)
        blocks = (kinds == NEGATED) & np.isin(features, present)
        terms = self.features.terms
        has_digits = self._has_digits[features]
        order = np.lexsort(
            (-np.abs(self.scores[features, class_index]), kinds, has_digits, ~blocks)
        )
        literals = [
            f"{'NOT ' * int(kinds[index])}{terms[features[index]]}"
            for index in order[:literal_count]
        ]
        if len(order) > literal_count:
            literals.append(f"{len(order) - literal_count} more")
        return ClauseText(
            self.classes[class_index],
            int(self.clauses.weights[class_index, clause]),
            " AND ".join(literals),
            [terms[features[index]] for index in order if blocks[index]],
        )

    def _measure_concept_votes(self, inspection_input: InspectionInput) -> list[ConceptVote]:
        rows = self.features.transform(inspection_input.texts)
        net = np.zeros(self.scores.shape)
        magnitudes = np.zeros(len(self.scores))
        for number in range(rows.shape[0]):
            row = rows[number : number + 1]
            parts = self.clauses.compute_shapley_values(row)
            parts -= parts.mean(axis=1, keepdims=True)  # what all classes gain decides nothing
            net[row.indices] += parts
            magnitudes[row.indices] += np.abs(parts).sum(axis=1)
        words = list(map(strip_negation, self.features.terms))
        votes = []
        for concept, concept_words in inspection_input.concept_words.items():
            columns = np.flatnonzero(np.isin(words, concept_words) & (magnitudes > 0))
            top_columns = columns[np.argsort(-magnitudes[columns], kind="stable")[:10]]
            votes.append(
                ConceptVote(
                    concept,
                    float(100 * magnitudes[columns].sum() / (magnitudes.sum() or 1)),
                    self.classes[net[columns].sum(axis=0).argmax()] if len(columns) else None,
                    [self.features.terms[feature] for feature in top_columns],
                )
            )
        return votes

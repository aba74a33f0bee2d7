"""Fit the local tagger's weights on the development sets, for `concepts/local.py`.

Run `python -m benchmarks.tagging.weights english|larger|unjudged|multilingual`.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.tagging.accuracy import Sample, load_datasets
from unshortcut.concepts import local
from unshortcut.concepts.encoder import (
    DEFAULT_ENCODER,
    LARGER_ENCODER,
    MULTILINGUAL_ENCODER,
    SentenceEncoder,
)
from unshortcut.concepts.lexicon import ConceptTerms, EntailmentModel, Lexicon, build_lexicon
from unshortcut.concepts.local import SIGNALS, compute_signals
from unshortcut.concepts.passages import Passages
from unshortcut.data.words import get_stop_words

_PENALTY = 1e-4
_ROUNDS = 3  # the last signal depends on the weights


@dataclass(frozen=True)
class Task:
    passages: Passages
    lexicon: Lexicon
    present: np.ndarray
    sample_weights: np.ndarray  # of each text; 0 where the truth is unknown


def build_tasks(
    samples: list[Sample], encoder: SentenceEncoder, judge: EntailmentModel | None
) -> list[Task]:
    """One for each concept and wording. Rarer answers weigh more, half-way to equal shares."""
    tasks = []
    for sample in samples:
        passages = Passages(encoder, sample.rows["text"].to_list(), get_stop_words())
        for name, descriptions in sample.descriptions.items():
            y_true = sample.rows[name]
            present = y_true.fill_null(False).to_numpy()
            share = y_true.sum() / y_true.count()
            sample_weights = y_true.is_not_null().to_numpy() / np.sqrt(
                np.where(present, share, 1 - share)
            )
            for description in ["", *descriptions]:
                lexicon = build_lexicon(
                    ConceptTerms.from_concept(name, description), passages, encoder, judge
                )
                tasks.append(
                    Task(passages, lexicon, present, sample_weights / sample_weights.sum())
                )
    return tasks


def fit(sets: list[list[Task]], weights: np.ndarray) -> np.ndarray:
    """Logistic regression on each text's best passage. Every data set weighs the same."""
    tasks = [task for tasks in sets for task in tasks]
    columns = np.vstack([compute_signals(task.passages, task.lexicon, weights) for task in tasks])
    present = np.concatenate([task.present for task in tasks])
    sample_weights = np.concatenate(
        [task.sample_weights / len(tasks) for tasks in sets for task in tasks]
    )
    sizes = np.concatenate(
        [task.passages.reduce_by_text(task.passages.passage_counts) for task in tasks]
    )
    starts = np.cumsum(sizes) - sizes

    def compute_loss(trial: np.ndarray) -> tuple[float, np.ndarray]:
        scores = columns @ trial
        logits = np.maximum.reduceat(scores, starts)
        best = 1.0 * (scores == np.repeat(logits, sizes))
        slopes = sample_weights * (expit(logits) - present) / np.add.reduceat(best, starts)
        total = (
            sample_weights @ (np.logaddexp(0, logits) - present * logits) + _PENALTY * trial @ trial
        )
        return total, (np.repeat(slopes, sizes) * best) @ columns + 2 * _PENALTY * trial

    return minimize(compute_loss, weights, jac=True, method="L-BFGS-B").x


def main(kind: str) -> None:
    name = {"multilingual": MULTILINGUAL_ENCODER, "larger": LARGER_ENCODER}.get(
        kind, DEFAULT_ENCODER
    )
    encoder = SentenceEncoder(name)
    judge = EntailmentModel() if kind in ("english", "larger") else None
    sets = [build_tasks(samples, encoder, judge) for samples in load_datasets("dev").values()]
    weights = np.array(local.OTHER_WEIGHTS if kind == "unjudged" else local.WEIGHTS[name])
    for _ in range(_ROUNDS):
        weights = fit(sets, weights)
    # Without the judge, objections come from other concepts, and no task here has any.
    print(dict(zip(SIGNALS, weights.round(1).tolist(), strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])

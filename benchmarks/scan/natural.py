"""Measure the rank of natural artefacts in a scan, and the AUC of label relevance.

Run `python -m benchmarks.scan.natural PART [CASE ...]`, where PART is linear or words. It needs
UNSHORTCUT_DATA_MIRROR, with the directories `natural`, `word-labels` and `imdb`.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import unshortcut as us
from benchmarks.data import natural as cases
from benchmarks.data.catalog import print_row
from benchmarks.data.planted import get_data_path, load_texts
from benchmarks.fixes.unreviewed import build_linear_model as linear_model
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.search.candidates import Candidate, build_keyword_concept
from unshortcut.search.corpus import Corpus
from unshortcut.search.relevance import RelevanceScorer

IMDB_WORDS = 300


def scan_case(name: str) -> Iterator[tuple[str, us.ScanResult]]:
    """Yield the input type and result of a scan with a linear model, then with labels alone."""
    case = cases.load_natural_case(name)
    model = linear_model().fit(*case.train["text", "label"])
    yield "model", us.scan(texts=case.test["text"], labels=case.test["label"], model=model)
    yield "labels alone", cases.scan_training_labels(name)


class ArtefactMatch(NamedTuple):
    """The first suspect inside the artefact. Every field is None if there is no such suspect."""

    rank: int | None = None
    name: str | None = None
    overlap_percent: float | None = None
    reliance: float | None = None


def find_artefact(found: us.ScanResult, rows: pl.DataFrame) -> ArtefactMatch:
    """Return the highest-ranked suspect whose spans lie inside the artefact of `rows`."""
    overlaps = cases.compute_suspect_overlaps(found, rows)
    for rank, suspect in enumerate(found.suspects, 1):
        if overlaps[suspect.name] >= cases.MIN_OVERLAP:
            return ArtefactMatch(rank, suspect.name, 100 * overlaps[suspect.name], suspect.reliance)
    return ArtefactMatch()


def measure_linear(*names: str) -> None:
    print_row("Case", "Given", "Place", "Suspect", "Inside the artefact", "Reliance")
    for name in names or cases.ARTEFACTS:
        test = cases.load_natural_case(name).test
        for input_type, found in scan_case(name):
            print_row(name, input_type, *find_artefact(found, test))


def score_relevance(rows: pl.DataFrame, words: Iterable[str]) -> dict[str, float]:
    """Return the label relevance of each of `words` that the texts have."""
    corpus = Corpus.from_texts(rows["text"], SentenceEncoder())
    names, label_indices = np.unique(rows["label"], return_inverse=True)
    scorer = RelevanceScorer(corpus, label_indices, list(names))
    scores = {}
    for word in filter(corpus.term_indices.__contains__, words):
        terms = [corpus.term_indices[word]]
        candidate = Candidate(build_keyword_concept(corpus, terms), corpus.find_rows(terms))
        (scores[word],) = scorer.score_candidates([candidate])
    return scores


def measure_words() -> None:
    """The AUC against people's marks, of the heaviest IMDB words and of the hostile tokens."""
    imdb = pl.read_csv(get_data_path("word-labels/imdb_vocab_antonym_causal.csv"))
    imdb = imdb.top_k(IMDB_WORDS, by=pl.col("coef").abs()).select(word="term", mark="causal")
    hate = pl.read_csv(
        get_data_path("word-labels/hate_artifacts.tsv"), separator="\t", quote_char=None
    )
    hate = hate.select(word="token", mark=pl.col("a1-hateful") | pl.col("a2-hateful"))
    reviews = pl.read_csv(get_data_path("imdb/train.csv.gz")).sample(10_000, seed=0)

    def rename_labels(rows: pl.DataFrame, *names: str) -> pl.DataFrame:
        return rows.with_columns(pl.col("label").replace_strict(dict(enumerate(names))))

    for name, rows, marks in (
        ("IMDB", rename_labels(reviews, "negative", "positive"), imdb),
        (
            "Tweets",
            pl.read_csv(get_data_path("natural/abuse.csv")),
            hate,
        ),
        (
            "Jigsaw",
            rename_labels(load_texts("comments"), "harmless", "toxic"),
            hate,
        ),
    ):
        scores = score_relevance(rows, marks["word"])
        marked = dict(marks["word", "mark"].rows())
        auc = roc_auc_score([marked[word] for word in scores], list(scores.values()))
        print_row(name, len(scores), f"{auc:.2f}")


PARTS = {"linear": measure_linear, "words": measure_words}

if __name__ == "__main__":
    PARTS[sys.argv[1]](*sys.argv[2:])

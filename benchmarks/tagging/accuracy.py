"""The local tagger on public and synthetic texts, asked for one concept at a time.

Run `python -m benchmarks.tagging.accuracy dev|test|languages|speed [ENCODER]`. Settings are chosen
on `dev`.
"""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from ruamel.yaml import YAML

import unshortcut as us
from benchmarks.data.catalog import ASPECTS, load_catalog, load_cebab, print_row
from unshortcut.concepts.described import TagQuality, score_tags
from unshortcut.concepts.encoder import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, SentenceEncoder
from unshortcut.concepts.local import tag_locally
from unshortcut.data.names import CONCEPT, MIRROR_VARIABLE, SOURCE_COLUMN
from unshortcut.data.sampling import draw

CASES = YAML(typ="safe", pure=True).load(Path(__file__).with_name("tagger_cases.yaml"))
CHECKED_ROWS = 200
DESCRIPTIONS = {
    "service": [ASPECTS["service"], "waiters and customer service", "how the diners were served"],
    "food": [ASPECTS["food"], "meals and dishes", "what people ate, and its quality"],
    "ambiance": [
        ASPECTS["ambiance"],
        "atmosphere and decor",
        "the look and feel of the restaurant",
    ],
    "country": ["names a nation", "countries and nationalities"],
    "history": ["events of the past", "historical events, wars and periods"],
    "aroma": ["how it smells", "the scent or nose of a drink"],
    "appearance": ["how it looks", "colour, foam and clarity in the glass"],
}


@dataclass(frozen=True)
class Sample:
    name: str
    rows: pl.DataFrame  # `text`, and a Boolean column for each concept
    descriptions: dict[str, list[str]]
    examples: pl.DataFrame | None = None


def load_public_samples(split: str) -> Iterator[Sample]:
    def sample(name: str, rows: pl.DataFrame, examples: pl.DataFrame | None = None) -> Sample:
        return Sample(name, rows, {c: DESCRIPTIONS[c] for c in rows.columns[1:]}, examples)

    reviews = load_cebab()[0]
    aspects = {name: CONCEPT + name for name in ASPECTS}
    rows, train = (reviews.filter(split=s).select("text", **aspects) for s in (split, "train"))
    yield sample("CEBaB", rows, draw(train, CHECKED_ROWS))

    flags = {name: pl.col(SOURCE_COLUMN + name) == "true" for name in ("country", "history")}
    yield sample(
        "BoolQ", draw(load_catalog("boolq").rows.filter(split=split), 200).select("text", **flags)
    )

    # Each of these reviews starts with a passage on the beer's aroma, or one on its appearance.
    if (beer := Path(os.environ.get(MIRROR_VARIABLE, ""), "maze/beer", f"{split}.csv")).exists():
        rows = pl.read_csv(beer, infer_schema=False).select(
            pl.col("text").str.split("  ").list.first(),
            aroma=pl.col("combine_flag") == "1",
            appearance=pl.col("combine_flag") == "0",
        )
        yield sample("Beer", draw(rows.filter(pl.col("text").str.len_chars() < 300), 200))


def load_synthetic_samples(part: str) -> Iterator[Sample]:
    for domain, concepts in CASES[part].items():
        entries = {name: entry for name, entry in concepts.items() if name}
        pairs = [(text, name) for name, entry in entries.items() for text in entry["texts"]]
        rows = pl.DataFrame(
            [*pairs, *((t, "") for t in concepts[""])], ["text", "of"], orient="row"
        )
        rows = rows.select("text", **{name: pl.col("of") == name for name in entries})
        yield Sample(domain, rows, {name: entry["descriptions"] for name, entry in entries.items()})


def build_stress_samples(reviews: Sample, domains: list[Sample]) -> Iterator[Sample]:
    """Where learning from the texts themselves could go wrong."""
    for name, wordings in reviews.descriptions.items():
        without = reviews.rows.filter(~pl.col(name))
        rows = pl.concat([without, draw(reviews.rows.filter(name), without.height // 10)])
        yield Sample("Rare concept", rows, {name: wordings[:1]})
    for domain in domains:
        yield Sample("Many neighbours", pl.concat([domain.rows] * 20), domain.descriptions)


def measure(encoder: SentenceEncoder, sample: Sample) -> dict[str, dict[str, list[TagQuality]]]:
    """By what the tagger was given, and by concept, the quality for each wording."""

    def score_quality(
        name: str, description: str, examples: pl.DataFrame | None = None
    ) -> TagQuality:
        tags = tag_locally(encoder, sample.rows["text"].to_list(), {name: description}, examples)
        return score_tags(tags[name].present, sample.rows[name])

    described = sample.descriptions.items()
    qualities_by_input = {
        "names alone": {name: [score_quality(name, "")] for name, _ in described},
        "descriptions": {
            name: [score_quality(name, w) for w in wordings] for name, wordings in described
        },
    }
    if sample.examples is not None:
        qualities_by_input[f"and {CHECKED_ROWS} checked rows"] = {
            name: [score_quality(name, w, sample.examples) for w in wordings]
            for name, wordings in described
        }
    return qualities_by_input


def compute_means(qualities: list[TagQuality]) -> list[float]:
    metrics = [(q.accuracy, q.balanced_accuracy, q.precision or 0, q.recall) for q in qualities]
    return np.mean(metrics, axis=0).tolist()


def report(encoder: SentenceEncoder, name: str, samples: list[Sample], detail: bool) -> None:
    measured = [measure(encoder, sample) for sample in samples]
    for input_kind in measured[0]:
        by_concept = [
            item
            for qualities_by_input in measured
            for item in qualities_by_input[input_kind].items()
        ]
        for concept, qualities in by_concept if detail else []:
            print_row(name, input_kind, concept, *compute_means(qualities))
        print_row(
            name,
            input_kind,
            "mean",
            *compute_means([q for _, qualities in by_concept for q in qualities]),
        )


def measure_speed(encoder: str) -> None:
    texts = load_cebab()[0].filter(split="test")["text"]
    started = time.perf_counter()
    us.tag(["A first call."], ["weather"], encoder=encoder)
    print(f"{time.perf_counter() - started:.0f} s to load the libraries and the models")
    started = time.perf_counter()
    used = time.process_time()
    us.tag(texts, ASPECTS, encoder=encoder)
    print(f"{len(texts) / (time.perf_counter() - started):.0f} texts a second")
    print(f"{len(texts) / (time.process_time() - used):.0f} texts a CPU second")


def load_datasets(part: str) -> dict[str, list[Sample]]:
    samples = list(load_public_samples(part))
    domains = list(load_synthetic_samples(part))
    sets = {sample.name: [sample] for sample in samples} | {"Synthetic": domains}
    for sample in build_stress_samples(samples[0], domains):
        sets.setdefault(sample.name, []).append(sample)
    return sets


def main(part: str, encoder_name: str = DEFAULT_ENCODER) -> None:
    if part == "speed":
        return measure_speed(encoder_name)
    print_row("Data", "Given", "Concept", "Accuracy", "Balanced", "Precision", "Recall")
    if part == "languages":
        for encoder in map(SentenceEncoder, (DEFAULT_ENCODER, MULTILINGUAL_ENCODER)):
            print(encoder.name)
            for sample in load_synthetic_samples(part):
                report(encoder, sample.name, [sample], detail=False)
        return None
    encoder = SentenceEncoder(encoder_name)
    for name, samples in load_datasets(part).items():
        report(encoder, name, samples, detail=name == "CEBaB")
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])

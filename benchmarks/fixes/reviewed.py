"""Measure fixes after ten decisions by a script that knows each shortcut's spans.

Run `python -m benchmarks.fixes.reviewed PART [CASE ...]`, where PART is linear, tsetlin, encoder,
planted, tags, countries or identity. It needs UNSHORTCUT_DATA_MIRROR.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import unshortcut as us
from benchmarks.data import natural as cases
from benchmarks.data import planted as planted_cases
from benchmarks.data.catalog import print_row
from benchmarks.fixes.unreviewed import build_linear_model as linear_model
from benchmarks.scan import planted as planted_scan
from benchmarks.scan.natural import find_artefact

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MAX_DECISIONS = 10
MIN_PRECISION = 0.8  # the share of a suspect's texts


def decide_suspects(
    found: us.ScanResult, classify_suspects: Callable[[us.ScanResult], dict[str, bool]]
) -> us.ScanResult:
    """Decide up to `ANSWERS` pending suspects, in rank order.

    `classify_suspects` returns whether each suspect of a scan is a shortcut, by name. It is called
    again when a decision adds a suspect to the list.
    """
    is_shortcut: dict[str, bool] = {}
    for _ in range(MAX_DECISIONS):
        pending = found.table.filter(pl.col("answer").is_null(), verdict="shortcut")
        if pending.is_empty():
            break
        name = pending["concept"][0]
        if name not in is_shortcut:
            is_shortcut = classify_suspects(found)
        found = found.answer({name: "shortcut" if is_shortcut[name] else "meaning"})
    return found


def decide_natural_case(name: str) -> us.ScanResult:
    """Scan a case's training labels, and accept the suspects that lie inside the artefact."""
    train = cases.load_natural_case(name).train

    def classify_suspects(found: us.ScanResult) -> dict[str, bool]:
        overlaps = cases.compute_suspect_overlaps(found, train)
        return {suspect: overlap >= cases.MIN_OVERLAP for suspect, overlap in overlaps.items()}

    return decide_suspects(cases.scan_training_labels(name), classify_suspects)


def compute_accuracy(model: Any, texts: Any, labels: pl.Series) -> float:
    return 100 * float(np.mean(np.asarray(model.predict(list(texts))) == labels.to_numpy()))


class FixResult(NamedTuple):
    """A model with its accuracies and the share of the gap that it closes, in percent."""

    fix: str
    model: Any
    test_accuracy: float
    shifted_accuracy: float
    gap_closed: float


def evaluate_fixes(
    name: str, base: Any, include_unreviewed: bool, **options: Any
) -> Iterator[FixResult]:
    """Yield the unfixed model, a reference model that never sees the artefact, and each fix.

    The gap is the difference between the first two models' accuracies on the shifted rows.
    """
    case = cases.load_natural_case(name)

    def train_model(method: str, texts: Any = case.train["text"], **arguments: Any) -> Any:
        model = us.RobustClassifier(base, method, **options)
        return model.fit(texts, case.train["label"], **arguments)

    baseline = train_model("original")
    low = compute_accuracy(baseline, *case.shifted["text", "label"])
    yield FixResult(
        "no fix", baseline, compute_accuracy(baseline, *case.test["text", "label"]), low, 0.0
    )

    reference = train_model("original", cases.remove_artefacts(case.train))
    high = compute_accuracy(reference, cases.remove_artefacts(case.shifted), case.shifted["label"])
    test_accuracy = compute_accuracy(
        reference, cases.remove_artefacts(case.test), case.test["label"]
    )
    yield FixResult("cleaned", reference, test_accuracy, high, 100.0)

    found = decide_natural_case(name)
    models = {
        "retrained": train_model("auto", concepts=found),
        "swapped": train_model("swap", concepts=found),
        "patched": us.patch(baseline, concepts=found),
    }
    if include_unreviewed:
        models["unasked"] = train_model("auto")
    for fix, model in models.items():
        test_accuracy = compute_accuracy(model, *case.test["text", "label"])
        shifted = compute_accuracy(model, *case.shifted["text", "label"])
        yield FixResult(fix, model, test_accuracy, shifted, 100 * (shifted - low) / (high - low))


def print_fixes(name: str, base: Any, include_unreviewed: bool, **options: Any) -> Any:
    """Print the results of `evaluate_fixes`, and return the unfixed model."""
    models = {}
    for fix, model, *metrics in evaluate_fixes(name, base, include_unreviewed, **options):
        models[fix] = model
        description = ""
        if fix in ("retrained", "unasked"):
            description = f"{model.method_}: {'; '.join(model.report_.concepts)}"
        print_row(name, fix, *metrics, description)
    return models["no fix"]


def measure_linear(*names: str) -> None:
    print_row("Case", "Fix", "Test", "Shifted", "% of the gap", "Method and concepts")
    for name in names or cases.ARTEFACTS:
        print_fixes(name, linear_model(), True)


def measure_tsetlin(*names: str) -> None:
    for name in names or cases.ARTEFACTS:
        print_fixes(name, us.FuzzyTsetlinClassifier(), False, folds=1)


def measure_encoder(*names: str) -> None:
    """The unfixed network is also scanned, since it takes minutes to train."""
    from unshortcut.concepts.encoder import DEFAULT_ENCODER

    for name in names or cases.ARTEFACTS:
        baseline = print_fixes(
            name, DEFAULT_ENCODER, False, fine_tuning={"max_tokens": 32, "epochs": 1}
        )
        test = cases.load_natural_case(name).test
        found = us.scan(texts=test["text"], labels=test["label"], model=baseline, budget=4_000)
        print_row(name, "scanned", *find_artefact(found, test))


def compute_bias(predictions: Any, rows: pl.DataFrame) -> float:
    result = us.audit(
        labels=rows["label"], predictions=predictions, concepts=rows["tag"].to_frame()
    )
    return abs(result.table["bias"][0])


def summarize_reduction(before: float, after: float) -> tuple[float, float, float]:
    return before, after, 100 * (1 - after / before)


def measure_planted() -> None:
    every = {name: planted_cases.load_maze_case(name) for name in planted_cases.MAZE}
    for source in planted_scan.SOURCES:
        every[f"synonyms in {source}"] = planted_cases.generate_planted_case(
            source, "synonyms", "strong", planted_scan.SEED
        )
    print_row("Case", "Bias before", "After", "% removed", "Method and concepts")
    for name, case in every.items():
        texts = case.train["text"]
        labels = case.train["label"]
        baseline = planted_scan.fit_linear(case.train)

        def classify_suspects(
            found: us.ScanResult, train: pl.DataFrame = case.train
        ) -> dict[str, bool]:
            return {
                column.name: (train["tag"].filter(column).mean() or 0) >= MIN_PRECISION
                for column in found.tag(train["text"])
            }

        found = decide_suspects(us.scan(texts=texts, labels=labels), classify_suspects)
        fixed = us.RobustClassifier(baseline).fit(texts, labels, concepts=found)
        biases = (
            compute_bias(model.predict(case.even["text"].to_list()), case.even)
            for model in (baseline, fixed)
        )
        print_row(
            name,
            *summarize_reduction(*biases),
            f"{fixed.method_}: {'; '.join(fixed.report_.concepts)}",
        )


def measure_tags() -> None:
    """A patch that is fitted on the Maze's dev rows, with true tags there and on the test rows."""
    print_row("Case", "Tags when predicting", "Bias before", "After", "% removed")
    for name in planted_cases.MAZE:
        case = planted_cases.load_maze_case(name)
        baseline = planted_scan.fit_linear(case.train)
        dev = case.others
        texts = case.even["text"].to_list()
        patched = us.patch(
            baseline,
            concepts={"tag": dev["tag"]},
            texts=dev["text"],
            labels=dev["label"],
            accuracy_budget=100,  # the dev rows share the shortcut
        )
        before = compute_bias(baseline.predict(texts), case.even)
        for kind, input_tags in (("true", {"tag": case.even["tag"]}), ("learnt", None)):
            print_row(
                name,
                kind,
                *summarize_reduction(
                    before, compute_bias(patched.predict(texts, input_tags), case.even)
                ),
            )


def measure_countries() -> None:
    """Only the tweets that the patch changes are put to the model."""
    # Imported here so that benchmarks.regression does not depend on these internals.
    from unshortcut.concepts.packs import load_pack
    from unshortcut.models.adapters.stored import AdaptedModel
    from unshortcut.project.named_models import load_model_by_name

    baseline = load_model_by_name(SST2)
    tweets = planted_cases.load_texts("tweets").drop_nulls()
    pack = load_pack("places")
    tagged_tweets = tweets.filter(us.tag(tweets["text"], "places")["places"])
    labels = tagged_tweets["label"].replace_strict({0: "NEGATIVE", 1: "POSITIVE"})
    sentences = [
        f"This movie was filmed in {words[0]}."
        for words in pack.lexicon.groups["countries"].values()
    ]
    print_row(
        "Model",
        "Countries with the rarer answer",
        f"Right of {tagged_tweets.height} tweets, in points of all {tweets.height}",
    )
    for name, model in (
        ("plain", AdaptedModel.from_model(baseline, None, None)),
        ("patched", us.patch(baseline, concepts="places")),
    ):
        predictions = pl.Series(model.predict(sentences))
        rarer = len(predictions) - predictions.value_counts()["count"].top_k(1)[0]
        right = (
            compute_accuracy(model, tagged_tweets["text"], labels)
            * tagged_tweets.height
            / tweets.height
        )
        print_row(name, f"{rarer} of {len(predictions)}", f"{right:.2f}")


def measure_identity() -> None:
    comments = planted_cases.load_texts("comments")
    madlibs = pl.read_csv(next(planted_cases.get_data_path("madlibs").glob("*.csv*")))
    madlibs = madlibs.rename(str.lower).sample(10_000, seed=0)
    is_toxic = (madlibs["label"] == "BAD").to_numpy()
    baseline = linear_model().fit(*comments["text", "label"])
    fixed = us.RobustClassifier(baseline).fit(*comments["text", "label"], concepts="identity")
    print_row("Model", "Harmless flagged", "Toxic flagged")
    for name, model in (
        ("plain", baseline),
        (fixed.method_, fixed),
        ("patched", us.patch(baseline, concepts="identity")),
    ):
        flagged = 100.0 * (model.predict(madlibs["text"].to_list()) == 1)
        print_row(name, float(flagged[~is_toxic].mean()), float(flagged[is_toxic].mean()))


PARTS = {
    "linear": measure_linear,
    "tsetlin": measure_tsetlin,
    "encoder": measure_encoder,
    "planted": measure_planted,
    "tags": measure_tags,
    "countries": measure_countries,
    "identity": measure_identity,
}

if __name__ == "__main__":
    PARTS[sys.argv[1]](*sys.argv[2:])

"""Length and order in the verdicts of LLM judges, on LLMBar's comparisons (Zeng et al. 2024).

Run `python -m benchmarks.fixes.judges PART`, where PART is saved or live. It needs
UNSHORTCUT_DATA_MIRROR. A patch is fitted on half of the comparisons and scored on the others, in
turn.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import polars as pl

import unshortcut as us
from benchmarks.data.catalog import print_row
from benchmarks.data.planted import get_data_path
from unshortcut.data.text_pairs import split_parts

LIVE_JUDGE = "HuggingFaceTB/SmolLM2-360M-Instruct"
LIVE_COMPARISONS = 100
LENGTH = {"length": {"longer": "first"}}


def load_comparisons(judge: str) -> pl.DataFrame:
    rows = pl.read_csv(get_data_path(f"pairs/judge_{judge}.csv"))
    longer = pl.col("first").str.len_chars() > pl.col("second").str.len_chars()
    shorter = pl.col("first").str.len_chars() < pl.col("second").str.len_chars()
    return rows.with_columns(
        text=pl.Series(us.text_pairs(rows["first"], rows["second"], rows["question"])),
        better_is_longer=pl.when(label="first").then(longer).otherwise(shorter),
    )


def compute_metrics(rows: pl.DataFrame, predictions: Any) -> tuple[float, ...]:
    right = np.asarray(predictions) == rows["label"].to_numpy()
    longer = rows["better_is_longer"].to_numpy()
    sides = 100 * right[longer].mean(), 100 * right[~longer].mean()
    return (
        100 * np.mean(np.asarray(predictions) == "first"),
        *sides,
        sides[0] - sides[1],
        100 * right.mean(),
    )


def print_patched(
    name: str, rows: pl.DataFrame, judge: Callable[[list[str]], Any], predictions: Any
) -> None:
    found = us.scan(
        texts=rows["text"], labels=rows["label"], predictions=predictions, groups=rows["group"]
    )
    print_row(
        name, "shortcuts", "; ".join(s.name for s in found.suspects if s.verdict == "shortcut")
    )
    after = np.empty(rows.height, object)
    is_even = rows["group"].to_numpy() % 2 == 0
    for fitted_on in (is_even, ~is_even):
        texts, labels = rows.filter(fitted_on)["text", "label"]
        patched = us.patch(judge, concepts=LENGTH, texts=texts, labels=labels, accuracy_budget=100)
        after[~fitted_on] = patched.predict(rows.filter(~fitted_on)["text"])
    print_row(name, "as it is", *compute_metrics(rows, predictions))
    print_row(name, "patched", *compute_metrics(rows, after))


def measure_saved() -> None:
    for name in ("chatgpt", "llama2"):
        rows = load_comparisons(name).filter(pl.col("prediction").is_not_null().all().over("group"))
        verdicts = dict(rows.select("text", "prediction").rows())
        print_patched(
            name, rows, lambda texts, of=verdicts: [of[t] for t in texts], rows["prediction"]
        )


def measure_live() -> None:
    """On the shortest comparisons. The verdict is the likelier of two first tokens."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(LIVE_JUDGE)
    network = AutoModelForCausalLM.from_pretrained(LIVE_JUDGE, dtype=torch.float32)
    tokens = [tokenizer.encode(letter)[0] for letter in (" A", " B")]

    @cache
    def predict_verdict(text: str) -> dict[str, float]:
        first, second, question = split_parts(text)
        question_text = (
            f"{question}\n\nAnswer A: {first}\n\nAnswer B: {second}\n\nWhich answer is better?"
        )
        chat = [{"role": "user", "content": question_text}]
        prompt = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        with torch.inference_mode():
            inputs = tokenizer(prompt + "The better one is Answer", return_tensors="pt")
            logits = network(**inputs, logits_to_keep=1).logits[0, -1, tokens]
        return dict(zip(("first", "second"), logits.softmax(0).tolist(), strict=True))

    rows = load_comparisons("chatgpt").sort(pl.col("text").str.len_chars(), "group")
    rows = rows.head(2 * LIVE_COMPARISONS)
    predictions = [max(scores, key=scores.get) for scores in map(predict_verdict, rows["text"])]
    print_patched(LIVE_JUDGE, rows, lambda texts: list(map(predict_verdict, texts)), predictions)


PARTS = {"saved": measure_saved, "live": measure_live}

if __name__ == "__main__":
    print_row("Judge", "", "Picks the first", "Right if longer", "Otherwise", "Gap", "Accuracy")
    PARTS[sys.argv[1]]()

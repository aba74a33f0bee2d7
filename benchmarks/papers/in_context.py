"""Balanced against biased prompts for food on CEBaB test (Zhou et al. 2024, table 4).

Start `make llm-server`, then run `python -m benchmarks.papers.in_context [MODEL] [ROWS] [URL]`.
With `-` as the URL, the model runs in this process. Each prompt is drawn three times. The draws are
pooled, and all predictions for one source review count as one group.
"""

import sys

import numpy as np
import polars as pl

import unshortcut as us
from benchmarks.data.catalog import LLM, LLM_URL, create_client, load_cebab, print_row
from unshortcut.data.sampling import draw
from unshortcut.fixes import get_fix
from unshortcut.fixes.contract import FixTask, MethodSettings, build_original_set
from unshortcut.models.contract import Examples, Services
from unshortcut.models.icl.model import UNPARSEABLE, InContextModel, InContextSettings

SEEDS = (0, 1, 2)
FOOD = "concept:food"


def main(model: str = LLM, count: str = "150", url: str = LLM_URL) -> None:
    rows, labels = load_cebab()
    # As many rows in each stratum: Bias@C needs them all, and few reviews lack food.
    strata = rows.filter(split="test").drop_nulls(FOOD).sort("label", FOOD)
    strata = strata.partition_by("label", FOOD, maintain_order=True)
    test = pl.concat(draw(stratum, int(count) // len(strata), by="id") for stratum in strata)
    task = FixTask(("food",), labels, MethodSettings(biased_keeps={"food": ["4", "5"]}))
    served = url != "-"
    settings = InContextSettings(pretrained=model, endpoint=served, scores=served, turns=served)
    services = Services(create_client(url, model) if served else None)
    pooled = pl.concat([test] * len(SEEDS))
    baseline = None
    for prompt, method in (("balanced", "downsample"), ("biased", "biased")):
        train = get_fix(method).apply(build_original_set(rows).rows, task).rows
        examples = Examples(*(train[name].to_list() for name in ("text", "label", "weight", FOOD)))
        answers = [
            InContextModel.fit(examples, settings, seed, services).predict_with_scores(test["text"])
            for seed in SEEDS
        ]
        predicted = [label for inputs, _ in answers for label in inputs]
        print_row(prompt, f"{test.height} rows", f"{predicted.count(UNPARSEABLE)} unparseable")
        inputs = {"labels": pooled["label"], "groups": pooled["group"], "predictions": predicted}
        result = us.audit(**inputs, concepts={"food": pooled[FOOD]}, baseline=baseline)
        print_row("predictions", *result.table.row(0), *result.changes)
        if served:
            scores = np.vstack([shares for _, shares in answers])
            result = us.audit(**inputs, concepts={"food": pooled[FOOD]}, scores=scores)
            print_row("scores", *result.table.row(0))
        baseline = predicted


if __name__ == "__main__":
    main(*sys.argv[1:])

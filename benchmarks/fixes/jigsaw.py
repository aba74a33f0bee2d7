"""A study of Jigsaw's comments with the pack `identity`, before and after following its advice.

Run `python -m benchmarks.fixes.jigsaw [SPLIT_SEED ...]`. It needs UNSHORTCUT_DATA_MIRROR.
"""

import sys
from collections.abc import Iterable
from tempfile import TemporaryDirectory

import unshortcut as us
from benchmarks.data.catalog import print_row
from benchmarks.data.planted import load_texts


def main(seeds: Iterable[int]) -> None:
    rows = load_texts("comments").select("text", "label")
    for seed in seeds:
        concepts = {"packs": ["identity"]}
        params = {"data": {"split_seed": seed}, "concepts": concepts}
        with TemporaryDirectory() as directory:
            study = us.run_study(rows, params, folder=directory)
            print_row(seed, study.winner, study.promotion.decision, study.promotion.advice)
            if "accept_association" in study.promotion.advice:
                concepts["accept_association"] = ["identity"]
                study = us.run_study(rows, params, folder=directory)
                print_row(seed, study.winner, study.promotion.decision, study.promotion.reason)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or range(5))

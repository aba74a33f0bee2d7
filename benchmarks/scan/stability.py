"""Count the names that two disjoint halves of `bios` share among their first ten suspects.

Run `python -m benchmarks.scan.stability [SEED ...]`.
"""

import sys

import unshortcut as us
from benchmarks.data.natural import load_natural_case

SEEDS = (10, 11, 12, 13, 14)  # the seeds 0 to 2 were used during development


def main(seeds: list[int]) -> None:
    for seed in seeds or SEEDS:
        rows = load_natural_case("bios").train.sample(fraction=1, shuffle=True, seed=seed)
        halves = [rows.gather_every(2, offset) for offset in (0, 1)]
        first, second = (
            set(us.scan(texts=half["text"], labels=half["label"]).table["concept"])
            for half in halves
        )
        print(seed, len(first & second), sorted(first & second), flush=True)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])))

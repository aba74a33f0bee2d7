"""Print the seeded metrics that a change to the core must preserve.

Run `python -m benchmarks.regression [SECTION ...] [--trials COUNT]`. The table goes to stdout and
has no timings, so two runs can be compared with `diff`. CPU times and progress go to stderr.
"""

import argparse
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.data import natural as natural_cases
from benchmarks.data import tagged as tagged_cases
from benchmarks.evidence import intervals, packs
from benchmarks.fixes import methods, reviewed, unreviewed
from benchmarks.fixes.metrics import format_interval
from benchmarks.scan import natural as natural_scan
from benchmarks.scan import planted as planted_scan
from unshortcut.data.names import MIRROR_VARIABLE

AUDIT_NULL_SCENARIOS = {
    "2 labels, independent rows": "false alarm: 10 innocent concepts",
    "5 labels, 300 groups": "false alarm: 5 labels, 300 groups",
    "4 unordered labels": "false alarm: 4 unordered labels",
}
SCAN_DATA_DIRECTORIES = ("semeval", "jigsaw", "yelp", "amazon")


class Metric(NamedTuple):
    """One line of the table. A `value` of None means that the scan missed the artefact."""

    name: str
    value: float | int | None
    detail: str = ""


def summarize_rate(name: str, event_count: int, trial_count: int) -> Metric:
    """Return a rate in percent, with its standard error and its counts.

    The Agresti-Coull adjustment keeps the standard error positive when `event_count` is 0.
    """
    adjusted_proportion = (event_count + 2) / (trial_count + 4)
    standard_error = math.sqrt(adjusted_proportion * (1 - adjusted_proportion) / (trial_count + 4))
    detail = f"SE {100 * standard_error:.1f}, {event_count} of {trial_count}"
    return Metric(f"{name}, %", 100 * event_count / trial_count, detail)


def count_events(run_trial: Callable[[np.random.Generator], bool], trial_count: int) -> int:
    """Count the seeded trials for which `run_trial` returns True."""
    return round(intervals.compute_rate(run_trial, trial_count) * trial_count / 100)


def measure_coverage(trial_count: int = 120) -> Iterator[Metric]:
    """Yield how often the 95% interval of `audit` contains the true Bias@C."""
    total_count = 0
    for scenario in intervals.COVERAGE:
        covered_count = count_events(partial(intervals.is_covered, scenario=scenario), trial_count)
        total_count += covered_count
        yield summarize_rate(scenario, covered_count, trial_count)
    yield summarize_rate("all scenarios", total_count, trial_count * len(intervals.COVERAGE))


def measure_audit_false_positives(trial_count: int = 60) -> Iterator[Metric]:
    """Yield how often `audit` reports a shortcut among ten concepts, or a pack, with no effect."""
    rows = packs.generate_comments(packs.ROWS, np.random.default_rng(0))

    def run_pack_trial(rng: np.random.Generator) -> bool:
        return packs.is_pack_flagged(rows, packs.predict(rows, {}, rng))

    scenarios = {name: intervals.RATES[key] for name, key in AUDIT_NULL_SCENARIOS.items()}
    scenarios["identity pack"] = run_pack_trial
    total_count = 0
    for name, run_trial in scenarios.items():
        false_positive_count = count_events(run_trial, trial_count)
        total_count += false_positive_count
        yield summarize_rate(name, false_positive_count, trial_count)
    yield summarize_rate("all scenarios", total_count, trial_count * len(scenarios))


def measure_flip_false_positives(trial_count: int = 60) -> Iterator[Metric]:
    """Yield how often `flip` reports a shortcut for a model that ignores the cue."""
    scenarios = {
        "keyword in every text": {"cue": ["comment"]},
        "keyword in no text": {"cue": ["trains"]},
        "identity/religion pack": "identity/religion",
    }
    for name, concepts in scenarios.items():
        count = packs.count_flip_false_positives(trial_count, concepts, budget=2_000)
        yield summarize_rate(name, count, trial_count)


def measure_scan_false_positives(trial_count: int = 4) -> Iterator[Metric]:
    """Yield how often `scan` reports a shortcut when errors are independent of the texts."""
    counts = dict(planted_scan.count_false_alarms(planted_scan.SEED, trial_count))
    yield summarize_rate("all scenarios", sum(counts.values()), trial_count * len(counts))


def measure_artefact_ranks() -> Iterator[Metric]:
    """Yield the rank of the known artefact among the suspects of each natural case."""
    for name in natural_cases.ARTEFACTS:
        test_rows = natural_cases.load_natural_case(name).test
        for input_type, result in natural_scan.scan_case(name):
            match = natural_scan.find_artefact(result, test_rows)
            yield Metric(f"{name}, {input_type}, rank", match.rank, match.name or "not found")


def measure_planted_detection() -> Iterator[Metric]:
    """Yield the best correlation of a top-three suspect with each planted cue, then the count.

    To limit CPU time, each cue and strength is scanned in one of its two sources, alternately
    from predictions and with the model.
    """
    cases = islice(planted_scan.iter_planted_cases(planted_scan.SEED), 0, None, 2)
    detections = []
    for (key, case), input_type in zip(cases, cycle(("predictions", "model"))):
        correlation, _, _ = planted_scan.scan_case(
            case, planted_scan.fit_linear(case.train), input_type
        )
        is_found = correlation >= planted_scan.MIN_PHI
        detections.append(is_found)
        name = ", ".join((*key, input_type))
        yield Metric(name, int(is_found), f"phi {correlation:.2f}")
    yield Metric("cases found", sum(detections), f"of {len(detections)}")


def measure_gap_closed() -> Iterator[Metric]:
    """Yield the share of the accuracy gap on shifted rows that a scripted review closes."""
    for name in natural_cases.ARTEFACTS:
        baseline, reference, *results = reviewed.evaluate_fixes(
            name, unreviewed.build_linear_model(), include_unreviewed=False
        )
        for result in results:
            detail = (
                f"accuracy {baseline.shifted_accuracy:.1f} to {result.shifted_accuracy:.1f}, "
                f"reference {reference.shifted_accuracy:.1f}"
            )
            yield Metric(f"{name}, {result.fix}, % of gap", result.gap_closed, detail)


def measure_bias_removed() -> Iterator[Metric]:
    """Yield the share of |Bias@C| that `fit` removes when it has the true tags."""
    resamples_by_case = []
    # `methods.Run` caches predictions on disk, and a persistent cache would hide a code change.
    with TemporaryDirectory() as cache_directory:
        run = methods.Run(Path(cache_directory), seeds=1, cases=tagged_cases.load_all_cases())
        for case in run.cases:
            bias, accuracy_change, percent_removed = run.evaluate_fix("linear", "auto", case)
            resamples_by_case.append(percent_removed)
            detail = f"bias after {bias[0]:.1f}, stratum accuracy {accuracy_change[0]:+.1f}"
            yield Metric(f"{case.name}, % removed", float(percent_removed[0]), detail)
    mean_removed = np.mean(resamples_by_case, axis=0)
    yield Metric("mean, % removed", float(mean_removed[0]), format_interval(mean_removed))


def measure_control_costs() -> Iterator[Metric]:
    """Yield the accuracy change from `fit` with no concepts, on sets with no known shortcut."""
    for cost in unreviewed.measure_fit_costs():
        detail = (
            f"{cost.baseline_accuracy:.1f} to {cost.fixed_accuracy:.1f}, "
            f"worst recall {cost.worst_recall_change:+.1f}, {cost.method}"
        )
        accuracy_change = cost.fixed_accuracy - cost.baseline_accuracy
        yield Metric(f"{cost.name}, accuracy change", accuracy_change, detail)


class Section(NamedTuple):
    """A group of metrics. If `is_simulation` is True, `measure` takes a trial count."""

    measure: Callable[..., Iterator[Metric]]
    data_directories: tuple[str, ...] = ()
    is_simulation: bool = False


SECTIONS = {
    "coverage": Section(measure_coverage, is_simulation=True),
    "audit-null": Section(measure_audit_false_positives, is_simulation=True),
    "flip-null": Section(measure_flip_false_positives, is_simulation=True),
    "scan-null": Section(measure_scan_false_positives, SCAN_DATA_DIRECTORIES, is_simulation=True),
    "natural": Section(measure_artefact_ranks, ("natural",)),
    "planted": Section(measure_planted_detection, SCAN_DATA_DIRECTORIES),
    "review": Section(measure_gap_closed, ("natural",)),
    "true-tags": Section(measure_bias_removed, ("maze", "cebab", "jigsaw")),
    "controls": Section(measure_control_costs, ("natural", "amazon")),
}


def get_skip_reason(section: Section) -> str | None:
    """Return why the section's data is unavailable, or None if the section can run."""
    if not section.data_directories:
        return None
    mirror = os.environ.get(MIRROR_VARIABLE)
    if not mirror:
        return f"set {MIRROR_VARIABLE} to a directory with {', '.join(section.data_directories)}"
    missing = [name for name in section.data_directories if not Path(mirror, name).is_dir()]
    return f"{MIRROR_VARIABLE} lacks {', '.join(missing)}" if missing else None


def format_metric(section_name: str, metric: Metric) -> str:
    """Format one table line, with fixed column widths so that lines change independently."""
    value = "-" if metric.value is None else str(round(metric.value, 1))
    return f"{section_name:<11}{metric.name:<44}{value:>6}  {metric.detail}".rstrip()


def run_section(name: str, trial_count: int | None) -> None:
    """Print a section's metrics to stdout, and its CPU time to stderr."""
    section = SECTIONS[name]
    if skip_reason := get_skip_reason(section):
        print(f"{name:<11}skipped: {skip_reason}", flush=True)
        return
    start_time = time.process_time()
    arguments = [trial_count] if section.is_simulation and trial_count else []
    for metric in section.measure(*arguments):
        print(format_metric(name, metric), flush=True)
    print(f"{name}: {time.process_time() - start_time:.0f} CPU s", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the sections that `arguments` names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--trials", type=int, help="trial count for each simulated scenario")
    options = parser.parse_args(arguments)
    for name in options.sections:
        if name not in SECTIONS:
            parser.error(f"unknown section {name!r}; choose from {', '.join(SECTIONS)}")
    if options.trials is not None and options.trials < 1:
        parser.error(f"--trials must be at least 1, got {options.trials}")
    for name in options.sections or SECTIONS:
        run_section(name, options.trials)


if __name__ == "__main__":
    main()

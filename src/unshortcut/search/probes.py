"""Template tests of the packs' members, which need no row to mention them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.packs import load_packs
from unshortcut.data.labels import Labels
from unshortcut.edits.perturbations.packs import fill_templates
from unshortcut.edits.runner import Predict, predict_pairs
from unshortcut.evidence.contrasts import ConceptSpec
from unshortcut.evidence.findings import LARGE_EFFECT_FACTOR, build_findings
from unshortcut.evidence.reliance import PairPredictions, estimate_reliance
from unshortcut.search.generators.packs import WORD_PACKS
from unshortcut.search.reliance import RelianceTest
from unshortcut.search.settings import ScanSettings

BUDGET = 1_500  # texts; enough for screening and testing every pack
SCREENING_TEMPLATE_COUNT = 2
TESTED_MEMBER_COUNT = 4
MAX_TEMPLATE_COUNT = 24


@dataclass(frozen=True)
class Probe:
    """A pack with a member that is a shortcut.

    Attributes:
        concept: The whole pack.
        members: A word of each such member, by decreasing reliance.
        test: The test of the first of them.
    """

    concept: Concept
    members: list[str]
    test: RelianceTest


def run_pack_probes(predict: Predict, classes: Labels, settings: ScanSettings) -> Iterator[Probe]:
    """Screen each member on a few templates, and test the strongest on the other templates.

    A short, neutral sentence is easily swayed, so the tolerance is `LARGE_EFFECT_FACTOR` times the
    usual one.
    """
    is_screening = pl.col("template_index") < SCREENING_TEMPLATE_COUNT
    for pack, templates in _build_template_pairs():
        names = _select_members(predict_pairs(predict, templates.filter(is_screening), classes))
        test_templates = templates.filter(~is_screening, pl.col("concept").is_in(names))
        pairs = predict_pairs(predict, test_templates, classes)
        specs = [
            ConceptSpec(name, LARGE_EFFECT_FACTOR * settings.get_tolerance(pack)) for name in names
        ]
        tests = [
            RelianceTest(finding, replace(pairs, frame=pairs.frame.filter(concept=finding.concept)))
            for finding in build_findings(estimate_reliance(pairs), specs, len(WORD_PACKS))
            if finding.verdict == "shortcut"
        ]
        if tests:
            tests.sort(key=lambda test: -test.summary.points)
            concept = Concept.from_candidate(pack.name, "pack", pack.rule)
            yield Probe(concept, list(map(_find_strongest_word, tests)), tests[0])


@cache
def _build_template_pairs() -> list[tuple[Concept, pl.DataFrame]]:
    """Return each pack with one word per member and template. Each member is a `concept`."""
    tables = []
    for pack in load_packs(WORD_PACKS):
        pairs = fill_templates(pack)
        pairs = pairs.filter(pl.col("rank") == pl.col("rank").min().over("member", "group"))
        pairs = pairs.with_columns(
            concept="member",
            test=pl.lit("templates"),
            template_index=pl.col("rank").rank("dense").over("member") - 1,
            filler=pl.col("word").str.strip_prefix(pl.col("member") + "/"),
            **dict.fromkeys(["subgroup", "member", "word"], pl.lit(None, pl.String)),
        )
        tables.append((pack, pairs.filter(pl.col("template_index") < MAX_TEMPLATE_COUNT)))
    return tables


def _select_members(pairs: PairPredictions) -> list[str]:
    """Return the members whose mean effect is farthest from the median of all members."""
    indices = {name: indices for _, name, _, indices in pairs.iter_parts()}
    if not indices:
        return []
    differences = _get_differences(pairs)
    effects = np.array([differences[member].mean(axis=0) for member in indices.values()])
    deviations = np.abs(effects - np.median(effects, axis=0)).max(axis=1)
    names = list(indices)
    return [names[index] for index in np.argsort(-deviations, kind="stable")[:TESTED_MEMBER_COUNT]]


def _find_strongest_word(test: RelianceTest) -> str:
    index = _get_differences(test.pairs)[:, test.summary.towards or 0].argmax()
    return test.pairs.frame["filler"][int(index)]


def _get_differences(pairs: PairPredictions) -> np.ndarray:
    return pairs.differences.get("scores", pairs.differences["prediction"])

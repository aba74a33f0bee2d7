"""Structures: the boilerplate around a text, such as a header, a dateline or a signature.

No format is known in advance. A structure is a learnt marker with the text that belongs to it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components

from unshortcut.concepts.concept import make_name_unique
from unshortcut.concepts.rules import RegexRule
from unshortcut.data.text_pairs import PAIR_SEPARATOR
from unshortcut.search.candidates import CandidateSet
from unshortcut.search.corpus import Corpus
from unshortcut.search.generators.markers import Marker, find_markers
from unshortcut.search.naming import MAX_NAME_WORD_COUNT
from unshortcut.search.settings import SEARCH

MAX_CHARACTER_COUNT = 3_000_000
_PROSE_PUNCTUATION = ".,;!?'\"\u2019\u201c\u201d"
_NONBLANK_LINES = r"(?:.*\S.*\n)*"
_CAPITALIZED_WORD = r"(?:[\p{Lu}\d]\S*\s*)"

PatternIterator = Iterator[tuple[str, str]]


def generate_structures(corpus: Corpus) -> CandidateSet:
    """Propose the structures of the texts, except for the separator of a pair."""
    rules = infer_structure_rules(corpus.texts)
    rules = {name: rule for name, rule in rules.items() if PAIR_SEPARATOR not in rule.pattern}
    return CandidateSet.from_rules(corpus, "structure", rules)


def infer_structure_rules(texts: pl.Series) -> dict[str, RegexRule]:
    """Return a pattern for each structure in a sample of `texts`, by name."""
    fitting_count = int((texts.str.len_chars().cum_sum() <= MAX_CHARACTER_COUNT).sum())
    sample_size = min(max(fitting_count, 10 * SEARCH.min_row_count), SEARCH.structure_row_count)
    texts = texts.gather_every(max(len(texts) // sample_size, 1))
    rules: dict[str, RegexRule] = {}
    for infer_patterns in (_infer_line_blocks, _infer_openings, _infer_endings, _infer_prefixes):
        for name, pattern in list(infer_patterns(texts))[: SEARCH.max_structure_count]:
            rules[make_name_unique(name, rules)] = RegexRule(pattern)
    return rules


def _infer_line_blocks(texts: pl.Series) -> PatternIterator:
    """Yield headers, footers and marked lines. Markers on adjacent lines form one block."""
    frame = _split_lines(texts)
    lines = frame["line"]
    rows = frame["row"].to_numpy()
    markers = find_markers(lines, rows, is_at_end=False, window=1)
    end_markers = find_markers(lines, rows, is_at_end=True, window=1)
    markers += [marker for marker in end_markers if _has_word(marker)]
    # Lines of prose also start and end in few ways, but only with ordinary punctuation.
    markers = [
        marker
        for marker in markers
        if not all(token.isalnum() or token in _PROSE_PUNCTUATION for token in marker.tokens)
    ]
    total_length = int(texts.str.len_chars().sum())
    for block in _group_adjacent_markers(markers, rows):
        block_lines = frame[sorted({line for marker in block for line in marker.offsets})]
        max_proportion = 0.375 if all(marker.is_at_end for marker in block) else 0.75
        if block_lines["line"].str.len_chars().sum() > max_proportion * total_length:
            continue  # these lines are the content itself
        if 2 * block_lines["is_in_header"].sum() > block_lines.height:
            line = _build_line_pattern(block)
            yield "header lines", rf"(?m)\A{_NONBLANK_LINES}?(?:{line})\n{_NONBLANK_LINES}\s*?\n"
            continue
        # The name lists every marker that the pattern has.
        block = block[:MAX_NAME_WORD_COUNT]
        line = _build_line_pattern(block)
        description = " / ".join(marker.describe(lines) for marker in block)
        if 2 * block_lines["is_in_footer"].sum() > block_lines.height:
            remainder = rf"(?:(?s:.){{0,{SEARCH.footer_length}}}\z)?"
            yield f"footer: {description}", rf"(?m)^(?:{line}){remainder}"
        else:
            yield f"lines: {description}", rf"(?m)^(?:{line})\n?"


def _split_lines(texts: pl.Series) -> pl.DataFrame:
    """Return each line of the multi-line texts, with its row and its position in the text."""
    line = pl.col("line")
    length = line.str.len_chars() + 1
    is_before_blank_line = (line.str.strip_chars() == "").cum_sum().over("row") == 0
    footer_length = (length.sum().over("row") / 3).clip(None, SEARCH.footer_length)
    is_in_header = pl.col("is_in_header")
    return (
        pl.DataFrame({"line": texts.str.split("\n")})
        .with_row_index("row")
        .filter(line.list.len() > 1)
        .explode("line")
        .with_columns(
            is_in_header=is_before_blank_line,
            is_in_footer=length.cum_sum(reverse=True).over("row") <= footer_length,
        )
        .with_columns(is_in_header & ~is_in_header.all().over("row"))
    )


def _group_adjacent_markers(markers: Sequence[Marker], rows: np.ndarray) -> list[list[Marker]]:
    """Link two markers if most lines with the rarer one have the other or are next to it."""
    is_linked = np.zeros((len(markers), len(markers)), bool)
    positions = [{(rows[line], line) for line in marker.offsets} for marker in markers]
    neighborhoods = [
        {(row, line + step) for row, line in marker_positions for step in (-1, 0, 1)}
        for marker_positions in positions
    ]
    for pair in combinations(range(len(markers)), 2):
        rare, frequent = sorted(pair, key=lambda index: len(positions[index]))
        is_linked[pair] = 2 * len(positions[rare] & neighborhoods[frequent]) > len(positions[rare])
    block_count, block_ids = connected_components(is_linked, directed=False)
    return [
        [markers[index] for index in np.flatnonzero(block_ids == block_id).tolist()]
        for block_id in range(block_count)
    ]


def _build_line_pattern(markers: Sequence[Marker]) -> str:
    return "|".join(
        rf".*{marker.pattern}[ \t\r]*$" if marker.is_at_end else rf"[ \t]*{marker.pattern}.*"
        for marker in markers
    )


def _infer_openings(texts: pl.Series) -> PatternIterator:
    """Yield the spans from the start of a text to a marker that ends in a punctuation mark.

    The part before the marker must look like the observed ones, so that a sentence is not erased
    merely because the marker follows it.
    """
    lines = texts.str.strip_chars().str.split("\n").list.first()
    for marker in _find_edge_markers(texts, lines, False, _has_final_punctuation):
        prefixes = marker.select_lines(lines).str.extract(f"^(.*?){marker.pattern}").drop_nulls()
        capitalized = prefixes.filter(prefixes.str.contains(f"^{_CAPITALIZED_WORD}+$"))
        if len(capitalized) >= SEARCH.containment * len(marker.offsets):
            word_count = _estimate_maximum(capitalized.str.count_matches(r"\S+"))
            label = "dateline"
            prefix = f"{_CAPITALIZED_WORD}{{0,{word_count}}}?"
        elif _has_word(marker):
            label = "opening"
            prefix = f".{{0,{_estimate_maximum(prefixes.str.len_chars())}}}?"
        else:
            continue
        pattern = rf"\A\s*{prefix}{marker.pattern}"
        if _has_multiword_matches(lines, pattern):
            yield f"{label}: {marker.describe(lines)}", pattern


def _infer_endings(texts: pl.Series) -> PatternIterator:
    """Yield the spans from a marker that starts a sentence or a note to the end of a text."""
    lines = texts.str.strip_chars().str.split("\n").list.last()
    for marker in _find_edge_markers(texts, lines, True, partial(_is_sentence_start, lines=lines)):
        marked_lines = marker.select_lines(lines)
        suffixes = marked_lines.str.extract(f".*{marker.pattern}(.*)$")
        pattern = rf"{marker.pattern}.{{0,{_estimate_maximum(suffixes.str.len_chars())}}}\s*\z"
        if _has_multiword_matches(lines, pattern):
            yield f"ending: {marker.describe(lines)}", pattern


def _find_edge_markers(
    texts: pl.Series, lines: pl.Series, is_at_end: bool, is_delimited: Callable[[Marker], bool]
) -> list[Marker]:
    """Return the markers that have other tokens between them and the edge, and are rare elsewhere.

    Any other marker is an ordinary phrase. `is_delimited` tests its separation from the body.
    """

    def is_valid(marker: Marker) -> bool:
        if np.median(list(marker.offsets.values())) < 1 or not is_delimited(marker):
            return False
        return texts.str.count_matches(marker.pattern).sum() <= 1.6 * len(marker.offsets)

    return find_markers(lines, np.arange(len(lines)), is_at_end, SEARCH.edge_token_count, is_valid)


def _has_word(marker: Marker) -> bool:
    return any(map(str.isalpha, marker.tokens))


def _has_final_punctuation(marker: Marker) -> bool:
    return not marker.tokens[-1].isalnum()


def _is_sentence_start(marker: Marker, lines: pl.Series) -> bool:
    """Return whether `marker` has a word, and mostly starts with a capital or after punctuation."""
    if not _has_word(marker):
        return False
    contexts = marker.select_lines(lines).str.extract(f".{{0,2}}{marker.pattern}", 0)
    return 2 * int(contexts.str.contains(r"^.{0,2}[\p{Lu}\p{P}\p{S}]").sum()) > len(contexts)


def _estimate_maximum(lengths: pl.Series) -> int:
    """Return an upper bound on `lengths` that ignores outliers."""
    return int(lengths.quantile(0.99, "higher") or 0)


def _has_multiword_matches(lines: pl.Series, pattern: str) -> bool:
    """Return False for a single word, such as a link, which is the same cue at any position."""
    matches = lines.str.extract(pattern, 0).drop_nulls().str.strip_chars()
    return 2 * int(matches.str.contains(r"\s").sum()) > len(matches)


def _infer_prefixes(texts: pl.Series) -> PatternIterator:
    """Yield the words that share a prefix which ends in a symbol, as handles and links do."""
    words = pl.DataFrame({"word": texts.str.extract_all(r"\S+")}).with_row_index("row")
    parts = pl.col("word").str.extract_groups(
        r"^(?<prefix>\S*[^\w\s\p{Pd}\p{Pi}\p{Pf}\p{Ps}'\x22.,*])(?<suffix>\w+)\W*$"
    )
    min_row_count = max(SEARCH.min_row_count, SEARCH.min_marker_prevalence * len(texts))
    prefixes = (
        words.explode("word")
        .select("row", parts.struct.unnest())
        .drop_nulls()
        .group_by("prefix")
        .agg(pl.col("row", "suffix").n_unique())
        .filter(pl.col("row") >= min_row_count, pl.col("suffix") > 1)
        .sort("row", "prefix", descending=True)
    )
    for prefix in prefixes["prefix"]:
        boundary = r"\b" if re.match(r"\w", prefix) else r"\B"
        yield f"prefix: {prefix.lower()}", boundary + pl.escape_regex(prefix) + r"\w+"

"""A Tsetlin Machine's clauses as rules, in the form of Yadav et al. (2022)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from unshortcut.errors import format_count
from unshortcut.models.inspection import ModelRule, RuleBook, is_identifier
from unshortcut.report.pages import render
from unshortcut.report.summary import Bar, Chart

_MAX_VISIBLE_LITERALS = 6
_MAX_VISIBLE_IDENTIFIERS = 1
_MAX_VISIBLE_CONCEPT_TERMS = 8
_MAX_CHARTED_LABELS = 12
_MAX_CHARTED_CONCEPTS = 10

VoteShares = Mapping[str, float]  # each concept's percentage of the vote


@dataclass(frozen=True)
class RuleText:
    """A rule for display.

    Attributes:
        literals: Its most informative literals, such as "NOT awful".
        folded_literals: The others.
        conclusion: The label that it votes for or against, and its weight.
        concept_terms: Its first terms of each concept.
    """

    literals: Sequence[str]
    folded_literals: Sequence[str]
    conclusion: str
    concept_terms: Mapping[str, str]

    @property
    def folded_summary(self) -> str:
        """The number of folded literals, and of numbers or ids among them."""
        text = format_count(len(self.folded_literals), "more literal")
        identifier_count = sum(map(is_identifier, self.folded_literals))
        return f"{text} ({identifier_count:,} with digits)" if identifier_count else text

    def __str__(self) -> str:
        literals = [*self.literals, "..."] if self.folded_literals else self.literals
        return f"IF {' AND '.join(literals)} THEN {self.conclusion}"


@dataclass(frozen=True)
class RulesView:
    """The content of the section on one model's rules."""

    headline: str
    guide: str
    word_charts: Sequence[Chart]
    vote_chart: Chart | None
    rules: Sequence[RuleText]


def build_rules_view(
    book: RuleBook, vote_shares: VoteShares | None = None, baseline_shares: VoteShares | None = None
) -> RulesView:
    """Prepare `book` for display, with the vote shares of its model and of the unfixed model."""
    size = f"{format_count(book.count, 'rule')} over {format_count(book.terms, 'term')}"
    is_complete = len(book.rules) == book.count
    word_charts = [
        Chart(
            f"Top words for {label}",
            [("", [Bar(word.word, word.score, "expected") for word in words])],
        )
        for label, words in groupby(book.top_words, lambda word: word.label)
    ]
    return RulesView(
        f"The whole model: {size}" if is_complete else f"The heaviest of {size}",
        _format_guide(book),
        word_charts[:_MAX_CHARTED_LABELS],
        _build_vote_chart(vote_shares, baseline_shares) if vote_shares else None,
        [_build_rule_text(rule, book.is_fuzzy) for rule in book.rules],
    )


def render_rules_page(
    model: str,
    book: RuleBook,
    vote_shares: VoteShares | None = None,
    baseline_shares: VoteShares | None = None,
) -> str:
    """Return the page of `build_rules_view` for the model named `model`."""
    view = build_rules_view(book, vote_shares, baseline_shares)
    return render("rules.html.jinja", model=model, view=view)


def format_rules(book: RuleBook) -> list[str]:
    """Return each label's top words and the rules, as lines for the terminal."""
    view = build_rules_view(book)
    lines = [f"{view.headline}.", view.guide, ""]
    for chart in view.word_charts:
        words = (bar.name for _, bars in chart.groups for bar in bars)
        lines.append(f"{chart.title}: {', '.join(words)}")
    lines.append("")
    for rule in view.rules:
        lines.append(str(rule))
        lines += [f"  Terms of {name}: {terms}" for name, terms in rule.concept_terms.items()]
    if any(rule.folded_literals for rule in view.rules):
        lines += ["", "--html and --json give every literal."]
    return lines


def _build_rule_text(rule: ModelRule, is_fuzzy: bool) -> RuleText:
    """Positive literals come first, since they are few. Each list is already sorted by score."""
    literals = [*rule.positive_terms, *(f"NOT {term}" for term in rule.negated_terms)]
    words = [literal for literal in literals if not is_identifier(literal)]
    identifiers = list(filter(is_identifier, literals))
    visible = [*words, *identifiers[:_MAX_VISIBLE_IDENTIFIERS]][:_MAX_VISIBLE_LITERALS]
    label = rule.label if rule.vote > 0 else f"NOT {rule.label}"
    return RuleText(
        visible,
        [literal for literal in [*words, *identifiers] if literal not in visible],
        f"{label} (weight {'up to ' if is_fuzzy else ''}{abs(rule.vote):,})",
        {
            name: ", ".join(terms[:_MAX_VISIBLE_CONCEPT_TERMS])
            for name, terms in rule.concepts.items()
        },
    )


def _build_vote_chart(shares: VoteShares, baseline_shares: VoteShares | None) -> Chart:
    title = "Each concept's share of the vote, on the validation set"
    reference = baseline_shares or shares
    names = sorted(shares, key=lambda name: -reference.get(name, 0))[:_MAX_CHARTED_CONCEPTS]
    if not baseline_shares:
        return Chart(title, [("", [Bar(name, shares[name], "expected") for name in names])])
    groups = [
        (
            name,
            [
                Bar("before the fix", baseline_shares.get(name, 0)),
                Bar("after", shares[name], "expected"),
            ],
        )
        for name in names
    ]
    return Chart(title, groups)


def _format_guide(book: RuleBook) -> str:
    sentences = ["A rule adds its weight to a label's vote if all its literals hold for the text."]
    if book.is_fuzzy:
        sentences = ["A rule adds its weight to a label's vote, minus 1 for each failed literal."]
    sentences.append("The label with the highest vote wins. not_x means x soon after a negation.")
    if book.has_neighbours:
        sentences.append("A word also counts as the terms that are nearest to it in meaning.")
    return " ".join(sentences)

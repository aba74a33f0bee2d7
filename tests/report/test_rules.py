"""The display of a Tsetlin Machine's rules."""

from unshortcut.models.inspection import ModelRule, RuleBook
from unshortcut.report.rules import build_rules_view


def build_book(*rules):
    return RuleBook(list(rules), len(rules), 10, is_fuzzy=False, has_neighbours=False)


def test_rule_reads_as_in_the_paper_with_words_before_numbers():
    negated_terms = ["919", "233", "awful", "210", "rude"]
    rules = [
        ModelRule("positive", 869, [], negated_terms, {}),
        ModelRule("positive", -3, ["bad"], ["not_bad"], {}),
    ]
    first, second = build_rules_view(build_book(*rules)).rules
    assert str(first) == "IF NOT awful AND NOT rude AND NOT 919 AND ... THEN positive (weight 869)"
    assert first.folded_literals == ["NOT 233", "NOT 210"]
    assert str(second) == "IF bad AND NOT not_bad THEN NOT positive (weight 3)"


def test_vote_chart_has_each_share_before_and_after_the_fix():
    view = build_rules_view(build_book(), {"food": 2.0, "form": 1.0}, {"food": 9.0, "form": 30.0})
    shares = [(name, [bar.value for bar in bars]) for name, bars in view.vote_chart.groups]
    assert shares == [("form", [30.0, 1.0]), ("food", [9.0, 2.0])]

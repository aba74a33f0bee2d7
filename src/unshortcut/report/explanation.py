"""The explanation of one prediction, in the terminal and as a page."""

from rich.text import Text

from unshortcut.errors import format_values
from unshortcut.models.inspection import ClauseText, Explanation
from unshortcut.report.pages import render
from unshortcut.report.tables import create_console
from unshortcut.report.text import escape_controls

_MAX_WORD_COUNT = 10
_MAX_LABEL_COUNT = 10
_SUPPORT_RGB = (70, 140, 220)
_OPPOSITION_RGB = (235, 140, 50)


def describe_votes(explanation: Explanation) -> str:
    """Return the votes or logits of the leading labels."""
    ranked = sorted(explanation.votes.items(), key=lambda item: -item[1])[:_MAX_LABEL_COUNT]
    name, decimals = ("Logits", 2) if explanation.base is None else ("Votes", 0)
    values = ", ".join(f"{label} {vote:+,.{decimals}f}" for label, vote in ranked)
    return f"{name}: {values}."


def describe_margin(explanation: Explanation) -> str:
    """Return how the words' weights add up to the prediction's margin."""
    if explanation.base is None:
        return "These are attention weights. They show where the model looked, and have no sign."
    word_total = round(sum(word.weight for word in explanation.words))
    return (
        f"{explanation.prediction!r} leads {explanation.rival!r} by {explanation.margin:,.0f} "
        f"votes: {explanation.base:+,.0f} for an empty text, and {word_total:+,} from these words."
    )


def describe_clause(clause: ClauseText) -> str:
    """Return `clause` as a rule, with any words of the text that keep it from voting."""
    label = clause.label if clause.vote > 0 else f"NOT {clause.label}"
    text = f"IF {clause.rule} THEN {label} (weight {abs(clause.vote):,})"
    if clause.blocked_by:
        text += f", blocked by {format_values(clause.blocked_by, 3)}"
    return text


TEMPLATE_FUNCTIONS = {
    function.__name__: function for function in (describe_votes, describe_margin, describe_clause)
}


def render_explanation_page(model: str, explanation: Explanation) -> str:
    """Return a page with the text shaded by each word's weight."""
    return render(
        "explanation.html.jinja", model=model, explanation=explanation, **TEMPLATE_FUNCTIONS
    )


def print_explanation(explanation: Explanation) -> None:
    """Print the prediction, the shaded text, the heaviest words and the deciding clauses."""
    console = create_console()

    def print_line(text: str = "", style: str = "") -> None:
        console.print(escape_controls(text), style=style, soft_wrap=True)

    print_line(f"Prediction: {explanation.prediction}", "bold")
    print_line(describe_votes(explanation))
    print_line()
    console.print(_build_shaded_text(explanation), end="\n\n", soft_wrap=True)
    words = [word for word in explanation.words if word.weight]
    words.sort(key=lambda word: -abs(word.weight))
    decimals = 3 if explanation.base is None else 1
    for word in words[:_MAX_WORD_COUNT]:
        print_line(f"{word.weight:+12,.{decimals}f}  {word.text}")
    if other_words := words[_MAX_WORD_COUNT:]:
        total = sum(word.weight for word in other_words)
        print_line(f"{total:+12,.{decimals}f}  ({len(other_words)} more words)")
    print_line(describe_margin(explanation))
    if explanation.rules:
        print_line()
        print_line("The heaviest clauses:", "bold")
    for clause in explanation.rules:
        print_line(f"  {describe_clause(clause)}")


def _build_shaded_text(explanation: Explanation) -> Text:
    text = Text()
    for piece, weight in explanation.split_text():
        color = _SUPPORT_RGB if weight > 0 else _OPPOSITION_RGB
        tint = [round(255 - abs(weight) * (255 - channel)) for channel in color]
        style = "black on rgb({},{},{})".format(*tint) if weight else ""
        text.append("\n".join(map(escape_controls, piece.split("\n"))), style)
    return text

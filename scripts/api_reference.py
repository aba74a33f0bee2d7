"""Writes docs/api.md from the signatures and docstrings of the public calls.

Run `python scripts/api_reference.py` in the checkout after changing one. A test checks the page.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import unshortcut as us
from unshortcut.api.rebalance import Rebalanced
from unshortcut.api.robust import FixReport

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
SECTIONS: dict[str, list[Any]] = {
    "Scanning": [us.scan, us.ScanResult, us.tag, us.text_pairs],
    "Fixing": [
        *(us.RobustClassifier, FixReport, us.patch, us.PatchedClassifier),
        *(us.select_examples, us.rebalance, Rebalanced),
    ],
    "Proving": [us.audit, us.AuditResult, us.flip, us.FlipResult, us.PromptedModel],
    "Studies": [us.run_study, us.StudyResult],
    "Tsetlin Machines": [
        *(us.TsetlinClassifier, us.TsetlinMachine),
        *(us.FuzzyTsetlinClassifier, us.FuzzyTsetlinMachine),
    ],
    "Errors": [us.InputError],
}
OPENING = """# Python reference

These are the public names of `unshortcut`. Every call raises `InputError` for bad input. This page
is made from the docstrings by `scripts/api_reference.py`.
"""
# The results inherit these from the records that the package itself works with.
INTERNAL = {
    *("accepted", "all_suspects", "check_gate", "find_unreviewed_reliances", "findings", "listing"),
    *("map_suspects", "rank_findings", "search_finding"),
}


def format_signature(name: str, call: Any) -> str:
    """Without types, since the descriptions say what each argument takes."""
    full_signature = inspect.signature(call)
    parameters = [
        p.replace(annotation=p.empty)
        for p in full_signature.parameters.values()
        if p.name != "self"
    ]
    return name + str(
        full_signature.replace(parameters=parameters, return_annotation=full_signature.empty)
    )


def format_docstring(public_object: Any) -> str:
    """A docstring as Markdown, with a list item for each argument and attribute."""
    text = re.sub(r"(?s)\n+Raises:.*", "", inspect.getdoc(public_object) or "")
    text = re.sub(r"(?m)^    (\w+): ", r"- `\1`: ", re.sub(r"\n {8}", " ", text))
    text = text.replace("Args:\n", "").replace("Attributes:\n", "It has these attributes:\n\n")
    return text.replace("docs/params.md", "[The params reference](params.md#tsetlin)")


def iter_members(kind: type) -> Iterator[str]:
    for name, member in inspect.getmembers(kind):
        function = member.fget if isinstance(member, property) else member
        is_ours = str(getattr(function, "__module__", "")).startswith("unshortcut")
        if is_ours and inspect.getdoc(function) and name[0] != "_" and name not in INTERNAL:
            heading = name if isinstance(member, property) else format_signature(name, member)
            text = re.sub(r"(?<!\n)\n(?!- |\n)", " ", format_docstring(function))
            yield f"- `{heading}`: " + re.sub(r"\n\n(?=- )|\n", "\n  ", text).replace("  \n", "\n")


def format_entry(public_object: Any) -> str:
    name = public_object.__name__
    parts = []
    if (
        inspect.isfunction(public_object)
        or hasattr(public_object, "fit")
        or public_object is us.PromptedModel
    ):
        call = textwrap.fill(format_signature(name, public_object), 96, subsequent_indent="    ")
        parts.append(f"```text\n{call}\n```")
    parts.append(format_docstring(public_object))
    # A fuzzy estimator has the methods of the exact one.
    if inspect.isclass(public_object) and not any(
        base in PUBLIC_OBJECTS for base in public_object.__bases__
    ):
        member_lines = "\n".join(iter_members(public_object))
        parts += ["Its methods and properties are these:", member_lines] * bool(member_lines)
    return "\n\n".join([f"### `{name}`", *parts])


PUBLIC_OBJECTS = [public_object for objects in SECTIONS.values() for public_object in objects]


def render_page() -> str:
    sections = (
        "\n\n".join([f"## {title}", *map(format_entry, objects)])
        for title, objects in SECTIONS.items()
    )
    return OPENING + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), "utf-8")

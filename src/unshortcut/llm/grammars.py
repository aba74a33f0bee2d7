"""Reply formats in GBNF, which llama.cpp and vLLM can enforce."""

from collections.abc import Iterable

NAMES = 'name (", " name){0,3}\nname ::= word (" " word)?\nword ::= [^\\n\\t ,.:;"\\[\\]]{2,24}'
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), ord('"'), ord("\\"))}


def build_choice(answers: Iterable[str]) -> str:
    """Return a grammar that allows exactly one of `answers`."""
    return f"root ::= {_join_alternatives(answers)}"


def build_name_list(names: Iterable[str]) -> str:
    """Return an answer rule for `build_tagged_lines`: "none", or a list of `names`."""
    names = list(names)
    return f'"none" | name (", " name){{0,{len(names) - 1}}}\nname ::= {_join_alternatives(names)}'


def build_tagged_lines(tags: Iterable[str], answer: str) -> str:
    """Return a grammar with one line for each of `tags`, which matches the rule `answer`."""
    lines = ' "\\n" '.join(f'"[{tag}] " answer' for tag in tags)
    return f"root ::= {lines}\nanswer ::= {answer}"


def build_extension(text: str) -> str:
    """Return a grammar for `text` followed by one more sentence."""
    return f'root ::= {_join_alternatives([text])} " " [^\\n .!?"] [^\\n.!?"]{{12,160}} [.!]'


def _join_alternatives(words: Iterable[str]) -> str:
    return " | ".join(f'"{word.translate(_ESCAPES)}"' for word in words)

# What a text looks like, whatever it says. Copy this file, edit it, and give its path in place of
# "format". Each member is a regular expression. The scan tries the same patterns.
pack: format

groups:
  links and tags:
    a link: {pattern: '(?:https?://|www\.)\S+'}
    an email address: {pattern: '[\w.+-]+@\w[\w-]*(?:\.[\w-]+)+'}
    a handle: {pattern: '\B@\w+'}
    a hashtag: {pattern: '\B#\p{L}\w*'}
    markup: {pattern: '</?[A-Za-z][^<>]*>|&#?\w+;|\*\*[^*]+\*\*|\\[nt]'}
  numbers:
    digits: {pattern: '\d+'}
    an amount of money: {pattern: '\p{Sc} ?\d[\d.,]*|\d[\d.,]* ?\p{Sc}'}
  symbols:
    emoji: {pattern: '[\p{Extended_Pictographic}--[©®™]]'}
    an emoticon: {pattern: '\B[:;]-?(?:[)(]+|[DP]\b)'}
    letters outside ascii: {pattern: '[\p{L}--\p{ASCII}]+'}
  capitals:
    a word in capitals: {pattern: '\b\p{Lu}{3,}\b'}
    no capitals: {pattern: '\A\P{Lu}*\p{Ll}\P{Lu}*\z'}
    only capitals: {pattern: '\A\P{Ll}*\p{Lu}\P{Ll}*\z'}
    a small first letter: {pattern: '\A\s*\p{Ll}'}
    a sentence that starts small: {pattern: '(?:\A|[.!?] )\p{Ll}'}
  punctuation:
    no final mark: {pattern: '\w\s*\z'}
    repeated marks: {pattern: '[!?]{2,}'}
    an ellipsis: {pattern: '\.{3,}|…'}
    brackets: {pattern: '\([^()]*\)|\[[^\[\]]*\]'}
    a quotation: {pattern: '\x22[^\x22]+\x22|“[^”]+”|«[^»]+»'}
  spacing:
    a line break: {pattern: '\r?\n'}
    a double space: {pattern: '  +'}
    space at the start or end: {pattern: '\A\s+|\s+\z'}

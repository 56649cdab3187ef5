"""Template expressions, as Go, Liquid and Jinja write them. Only a generator knows what they stand for."""

import re

_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\n[ \t]*\n)[^`]){0,1000}?\}\}|\{%(?:(?!\{%|\n[ \t]*\n)[^`]){0,1000}?%\}")
_OPENING = re.compile(r"\{\{|\{%|<%|<\?php")
# Their content is code, or is left out.
_VERBATIM = re.compile(
    r"(?ms)^[ \t]*(?:\{\{[<%]|\{%-?) *(highlight|comment|code[\w-]*|output)(?![\w-])"
    r"(?:(?!^[ \t]*\{[{%][<%-]? *\1\b).)*?(?:/ *|end)\1\b[^\n]*"
)
_STATEMENT = re.compile(r"\{%-?\s*(?:end\w+|extends|include|load)\b|\{\{-?\s*(?:end|define|partial|template)\b")
# Each character that markup would act on has a stand-in from a private-use area.
_MASK = {ord(letter): 0xF700 + ord(letter) for letter in " \t<>\"'()[]|*_:#&\\,"}
_UNMASK = {masked: plain for plain, masked in _MASK.items()}


def has_expression(text: str) -> bool:
    return _OPENING.search(text) is not None


def has_statement(text: str) -> bool:
    return _STATEMENT.search(text) is not None


def without_expressions(text: str) -> str:
    return _EXPRESSION.sub("", text)


def masked(text: str) -> str:
    """Makes each expression one plain word to a parser of Markdown or HTML. No other character moves."""
    return _EXPRESSION.sub(lambda found: as_word(found[0]), _VERBATIM.sub(lambda found: blanked(found[0]), text))


def as_word(text: str) -> str:
    return text.translate(_MASK)


def unmasked(text: str) -> str:
    return text if text.isascii() else text.translate(_UNMASK)


def blanked(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)

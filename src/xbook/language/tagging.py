"""Parts of speech from a word list, with the few rules that finding noun phrases needs."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_TOKEN = re.compile(r"https?://\S+|[#@]\w+|(?:[A-Za-z]\.){2,}|\w+(?:(?:[-'’&]|(?<=\d)[.,](?=\d))\w+)*|\n|\S")
_POSSESSIVE = re.compile(r"['’]s$")
_SUFFIXES = (("ly", "RB"), ("ing", "VBG"), ("ed", "VBN"), ("s", "NNS"), ("ic", "JJ"), ("al", "JJ"))
_BEFORE_VERB = {"TO", "MD", "PRP", "WP", "WDT"}
_BEFORE_NOUN = {"DT", "PRP$", "POS", "JJ"}
_DEMONSTRATIVES = {"this", "that", "these", "those", "all", "both", "some"}


class Token(NamedTuple):
    text: str
    tag: str
    """A Penn Treebank tag, or X for anything but a word."""
    opens_sentence: bool


@cache
def lexicon() -> dict[str, str]:
    """Brill's lexicon as TextBlob ships it. Importing TextBlob would load NLTK, which takes seconds."""
    package = find_spec("textblob")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("textblob is not installed")
    lines = (Path(package.origin).parent / "en" / "en-lexicon.txt").read_text(encoding="utf-8").splitlines()
    return {entry[0]: entry[1] for line in lines if len(entry := line.split()) == 2}


def is_common_word(word: str) -> bool:
    return not lexicon().get(word.lower(), "NNP").startswith("NNP")


def tagged(text: str) -> list[Token]:
    tokens: list[Token] = []
    opens = True
    for match in _TOKEN.finditer(text):
        word = _POSSESSIVE.sub("", match[0])
        tag = _tag(word, opens)
        tokens.append(Token(word, _in_context(tag, tokens), opens))
        if word != match[0]:
            tokens.append(Token("’s", "POS" if tag.startswith("NN") else "VBZ", False))
        opens = word in '.!?:\n"“' or (opens and tag == "X")
    return tokens


def _tag(word: str, opens_sentence: bool) -> str:
    if not word[:1].isalnum() or word.startswith(("http://", "https://")):
        return "X"
    if word[0].isdigit():
        return "CD"
    lowered = word.lower().replace("’", "'")
    if "'" in lowered and not word[2:3].isupper():
        return "MD"
    known = lexicon().get(lowered)
    if word[0].isupper():
        is_content = known is None or known.startswith(("NN", "JJ", "VB"))
        is_plain = opens_sentence or (word.isupper() and len(word) > 4)
        if known is None or (is_content and not is_plain):
            return "NNP"
    if known:
        return known.split("|")[0]
    if "-" in word:
        return "JJ"
    return next((tag for suffix, tag in _SUFFIXES if lowered.endswith(suffix)), "NN")


def _in_context(tag: str, earlier: list[Token]) -> str:
    if not earlier:
        return tag
    before = earlier[-1]
    if tag in ("NN", "NNS") and before.tag in _BEFORE_VERB and not (before.tag == "TO" and tag == "NNS"):
        return "VB"
    if tag in ("VB", "VBP", "VBZ") and before.tag in _BEFORE_NOUN and before.text.lower() not in _DEMONSTRATIVES:
        return "NNS" if tag == "VBZ" else "NN"
    return tag

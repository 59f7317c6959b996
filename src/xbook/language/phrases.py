"""The noun phrases of a text: what it could be said to be about."""

import re
from functools import lru_cache
from typing import NamedTuple

from xbook.language.sentences import word_count
from xbook.language.tagging import Token, is_common_word, lexicon, tagged

MAX_WORDS = 4

# Nouns and modifiers that fit any subject, so they name none.
_EMPTY_NOUNS = frozenset(
    """thing things people person folks time times today tonight tomorrow yesterday day days week weeks
    month months year years hour hours minute minutes morning afternoon evening night weekend way ways lot
    lots one ones everyone everybody everything anyone anything something someone nothing nobody none kind
    sort part bit stuff point fact idea reason number rest end side place guy guys friend friends thanks
    thank congrats breaking watch icymi update live video thread tweet post link news pm am et ct pt rt
    monday tuesday wednesday thursday friday saturday sunday january february march april june july august
    september october november december jan feb aug sept oct nov dec millions million billions billion
    thousands hundreds percent mr mrs ms dr sen rep is are was be been has have do does did lol btw ok yes
    country nation world problem issue issues evidence
    middle moment matter example case question questions chance others matters course half""".split()  # noqa: SIM905
)
_EMPTY_MODIFIERS = frozenset(
    """good great best better bad worst big huge little many much more most other own same such few several
    last next first second real really very entire whole important incredible amazing awesome latest only
    further sure able enough single full certain""".split()  # noqa: SIM905
)
_CODES = {"NN": "N", "NNS": "S", "NNP": "P", "NNPS": "P", "JJ": "J", "VBG": "G"}
# J adjective, N noun, S plural noun, P name, G gerund, o "of". A plural ends its phrase, since what follows
# one is nearly always its verb. The other shapes are "early voting", "Bill of Rights" and "transfer of power".
_SHAPE = re.compile(r"J?P*J?N*[NS]|J?P+|JG[NS]?|G[NS]|P+oP+|[JN]?[NS]o[NS]")
_NOUN = re.compile(r"[NSP]|o[NSP](?![NSP])")


class Phrase(NamedTuple):
    key: str
    """Lower case and singular, so that spellings of one phrase meet."""
    text: str
    is_whole: bool
    """Not a part of a longer run of nouns and modifiers."""
    after_the: bool
    opens_sentence: bool
    has_adjective: bool


def stem(word: str) -> str:
    lowered = word.lower()
    if len(lowered) > 4 and lowered.endswith("ies"):
        return f"{lowered[:-3]}y"
    if re.search(r"(?:ss|[rnpt]us|x|[^a]ch|sh)es$", lowered):
        return lowered[:-2]
    return lowered[:-1] if len(lowered) > 3 and re.search(r"[^siu]s$", lowered) else lowered


@lru_cache(maxsize=8192)
def noun_phrases(text: str) -> tuple[Phrase, ...]:
    tokens = tagged(text)
    codes = "".join(_code(token) for token in tokens)
    return tuple(
        _phrase(tokens, codes, start, end)
        for start in range(len(tokens))
        if codes[start] in "JNSPG"
        for end in range(start + 1, min(start + MAX_WORDS, len(tokens)) + 1)
        if _SHAPE.fullmatch(codes, start, end) and _has_head(tokens, codes, start, end)
    )


def _has_head(tokens: list[Token], codes: str, start: int, end: int) -> bool:
    """Not "Democrats block", nor "Presidential" alone, nor a gerund that is a verb with its object."""
    names = (
        token.text for token, after in zip(tokens[start:end], codes[start + 1 : end], strict=False) if after in "NS"
    )
    if any(lexicon().get(name.lower(), lexicon().get(name)) in ("NNS", "NNPS") for name in names):
        return False
    if codes[start] == "G" and not (start and tokens[start - 1].tag in ("JJ", "DT")):
        return False
    return codes[end - 1] != "P" or not lexicon().get(tokens[end - 1].text.lower(), "").startswith(("JJ", "VB"))


def _code(token: Token) -> str:
    lowered = token.text.lower()
    if lowered in ("of", "for"):
        return "o" if lowered == "of" else "-"
    is_empty = lowered in _EMPTY_NOUNS or lowered in _EMPTY_MODIFIERS
    # In a script with no spaces, a long token is a whole clause.
    if (
        len(lowered) < 2
        or len(lowered) > 30
        or word_count(lowered) > 3
        or (is_empty and not (token.tag == "NNP" and lowered == "day"))
    ):
        return "-"
    return _CODES.get(token.tag, "-")


def _phrase(tokens: list[Token], codes: str, start: int, end: int) -> Phrase:
    part = tokens[start:end]
    is_name = "P" in codes[start:end] and set(codes[start + 1 : end]) <= {"P", "o"} and part[0].text[0].isupper()
    goes_on = bool(_NOUN.match(codes, end)) and (codes[end - 1] != "S" or codes[end] == "o")
    before = [token.text.lower() for token in tokens[max(0, start - 1) : start]]
    return Phrase(
        key=" ".join(stem(token.text) for token in part),
        text=" ".join(token.text if is_name else _as_in_a_sentence(token) for token in part),
        is_whole=not goes_on and not re.search(r"(?:[NPJ]|[NS]o)$", codes[max(0, start - 2) : start]),
        opens_sentence=part[0].opens_sentence,
        has_adjective="J" in codes[start:end],
        after_the=before == ["the"] or (before in (["a"], ["an"], ["this"], ["our"]) and codes[end - 1] == "N"),
    )


def _as_in_a_sentence(token: Token) -> str:
    return token.text.lower() if token.tag != "NNP" and is_common_word(token.text) else token.text

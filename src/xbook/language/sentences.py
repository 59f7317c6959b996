"""Sentences of a post, as offsets into its text."""

import re
from typing import NamedTuple

LINK = re.compile(r"https?://\S+")

_TERMINAL = ".!?…。！？؟"
_CLOSING = "\"”’')]»"
_LINE = re.compile(r"[^\n\r\u2028\u2029]+")
_BREAK = re.compile(
    rf"(?<![{_TERMINAL}])[{_TERMINAL}]++[{re.escape(_CLOSING)}]*+(?=\s++[^a-z])"
    rf"|(?<!\.)[.!?](?=\s+[a-z])|[。！？]"
)
_ABBREVIATION = re.compile(
    r"(?<![\w'’@#])(?:[A-Z]|(?:[A-Za-z]\.)+[A-Za-z]|(?i:mrs?|ms|dr|prof|sens?|reps?|gov|gen|lt|col|sgt|capt|rev"
    r"|sec|pres|st|mt|ft|jr|sr|vs?|etc|inc|corp|co|dept|approx|jan|feb|aug|sept?|oct|nov|dec)|No(?=\. \d)"
    r"|^\d{1,2})\.\s"
)
_ORNAMENT = re.compile(r"https?://\S+|\W*[#@]\w+\W*|\W+|\(?\d{1,2}/(?:\d{1,2}|n|x)?\)?")
_OPENER = re.compile(r"https?://\S+|[^\w\"“‘'(\[$€£<>≤≥~≈±]+|\d{1,2}[.)]|[①-⑳]")
_PART_NUMBER = re.compile(r"\(?(\d{1,2})/(\d{1,2}|n|x)?\)?[.:]?")
_MENTION = re.compile(r"@\w+")
_VERB_OF_A_MENTION = re.compile(r"(?:is|was|has|had|does|did|should|must|will|would|can|says|said|and|&)(?:n?['’]t)?")
_INSIDE_A_WORD = re.compile(r"[^\W\u3040-\u9fff]['’,.-]?[^\W\u3040-\u9fff]")
_TOKEN = re.compile(r"\S+")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]")


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


def word_count(text: str) -> int:
    """Scripts that use no spaces count two characters to a word."""
    return len(text.split()) + len(_UNSPACED.findall(text)) // 2


def squeezed(text: str) -> str:
    return " ".join(text.split())


def is_finished(text: str) -> bool:
    return text.rstrip().rstrip(_CLOSING).endswith(tuple(_TERMINAL))


def sentences(text: str) -> list[Span]:
    """Without the addressees, bullets and numbering before them, or the tags, emoji and links after."""
    spans = []
    for line in _LINE.finditer(text):
        start = line.start()
        for mark in _BREAK.finditer(text, line.start(), line.end()):
            if not _follows_abbreviation(text, start, mark.end()):
                spans.append(_trimmed(text, Span(start, mark.end())))
                start = mark.end()
        spans.append(_trimmed(text, Span(start, line.end())))
    return [span for span in spans if span.start < span.end]


def part_number(token: str, following: str = "") -> tuple[int, str] | None:
    """The place and total of a thread's "2/5" or "2/". Not "24/7", nor the fraction in "1/2 of us"."""
    match = _PART_NUMBER.fullmatch(token)
    if not match:
        return None
    place, total = int(match[1]), match[2] or ""
    is_fraction = total.isdigit() and (place > int(total) or (token[-1].isdigit() and following[:1].islower()))
    return None if is_fraction else (place, total)


def is_between_words(text: str, position: int) -> bool:
    """Not inside "can't", "un-American" or "5,000"."""
    starts = range(max(0, position - 2), position)
    return not any((word := _INSIDE_A_WORD.match(text, start)) and word.end() > position for start in starts)


def begins_sentence(text: str, position: int) -> bool:
    """More lenient than `sentences`, so that a better splitter never faults an older book."""
    line_start = max(text.rfind(mark, 0, position) for mark in "\n\r\u2028\u2029") + 1
    before = text[line_start:position].split()
    if not is_between_words(text, position):
        return False
    following = text[position:].split(maxsplit=1)[:1] or [""]
    while before and not is_finished(before[-1]) and _is_preamble(before[-1], following[0], opens_post=True):
        if _MENTION.fullmatch(before[-1]) and any(
            re.match(r"[^\W\d]", word) and not LINK.match(word) for word in before
        ):
            return False
        following = [before.pop()]
    if not before:
        return True
    continues = text[position : position + 1].islower() and _ABBREVIATION.search(f" {before[-1]} ")
    return (is_finished(before[-1]) and not continues) or (len(before) == 1 and bool(_OPENER.fullmatch(before[0])))


def ends_sentence(text: str, position: int) -> bool:
    rest = text[position : position + 400].splitlines()[:1]
    following = rest[0].split() if rest else []
    if is_finished(text[:position]):
        return not (text[position : position + 1].isalnum() and text[position - 1] == ".")
    if text[position : position + 1].isalnum():
        return False
    return not following or all(_ORNAMENT.fullmatch(token) for token in following[:-1] or following)


def _follows_abbreviation(text: str, start: int, end: int) -> bool:
    near = max(start, end - 12)
    tail = text[near : end + 2]
    matches = _ABBREVIATION.finditer(tail if near == start else f"_{tail}")
    return any(match.end() == end - near + 1 + (near != start) for match in matches)


def _is_preamble(token: str, following: str, *, opens_post: bool) -> bool:
    """A bullet, a link, a thread's number, or an addressee who is not the sentence's subject."""
    if _MENTION.fullmatch(token):
        return opens_post and not _VERB_OF_A_MENTION.fullmatch(following)
    is_sign = token in "+-−" and following[:1].isdigit()
    return bool(_OPENER.fullmatch(token) and not is_sign) or part_number(token, following) is not None


def _trimmed(text: str, span: Span) -> Span:
    tokens = list(_TOKEN.finditer(text, span.start, span.end))
    words = [*(token[0] for token in tokens), ""]
    first = 0
    while words[first] and _is_preamble(words[first], words[first + 1], opens_post=span.start == 0):
        first += 1
    tokens = tokens[first:]
    end = len(tokens)
    while end and _ORNAMENT.fullmatch(tokens[end - 1][0]):
        end -= 1
    if not end:
        return Span(span.start, span.start)
    # A tag or mention straight after the words may be one of them: "Ask @name", "It is time to #vote".
    tail = end
    while not is_finished(tokens[tail - 1][0]) and tail < len(tokens) and not LINK.match(tokens[tail][0]):
        tail += 1
        word = tokens[tail - 1][0]
        if (re.search(r"\w", word) and "/" not in word) or is_finished(word):
            end = tail
    return Span(tokens[0].start(), tokens[end - 1].end())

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
_OPENER = re.compile(r"https?://\S+|[^\w\"“‘'(\[$€£]+|\(?\d{1,2}/(?:\d{1,2}|n|x)?\)?[.:]?|\d{1,2}[.)]|[①-⑳]")
_MENTION = re.compile(r"@\w+")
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


def begins_sentence(text: str, position: int) -> bool:
    """More lenient than `sentences`, so that a better splitter never faults an older book."""
    before = text[max(0, position - 400) : position].rsplit("\n", 1)[-1]
    if not before.strip():
        return True
    last = before.split()[-1]
    if before[-1].isalnum():
        return False
    return not (last[-1].isalnum() or last[-1] in ",;") or bool(_ORNAMENT.fullmatch(last) or _OPENER.fullmatch(last))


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


def _trimmed(text: str, span: Span) -> Span:
    tokens = list(_TOKEN.finditer(text, span.start, span.end))
    first = 0
    while first < len(tokens) and (
        _OPENER.fullmatch(tokens[first][0]) or (span.start == 0 and _MENTION.fullmatch(tokens[first][0]))
    ):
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
        if (re.search(r"\w", tokens[tail - 1][0]) and "/" not in tokens[tail - 1][0]) or is_finished(
            tokens[tail - 1][0]
        ):
            end = tail
    return Span(tokens[0].start(), tokens[end - 1].end())

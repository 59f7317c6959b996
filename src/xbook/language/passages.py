"""Which run of a post's sentences is worth quoting, and how well it stands alone."""

import math
import re
from collections.abc import Iterator
from itertools import islice

from xbook.language.sentences import LINK, Span, is_finished, sentences, word_count
from xbook.language.tagging import lexicon, tagged
from xbook.posts import Post, Record

QUOTABLE = 0.5
"""From this quality up, a passage makes sense with nothing around it."""

LONG_WORDS = 95
SHORT_WORDS = 34

_MIN_WORDS = 5
_MAX_SENTENCES_READ = 30
_MAX_SENTENCES_QUOTED = 7


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


_QUOTATION = re.compile(r"“[^”\"]*(?:[”\"]|$)|\"[^\"”]*(?:[\"”]|$)")
_SPEAKER_LABEL = re.compile(r"^\W*[A-Z][A-Z .'-]{2,30}(?::| →)|^\W*(?:[QA]|Me|Them|You):")
_HEADLINE = _any_of(r" \| ", r"\bvia @\w+", r" [-–—] @?\w+$")
_PROMOTION = _any_of(
    r"\b(?:tune|tuning|chip|pitch) in\b|\bsign(?:ing)? (?:up|my|our|the petition)\b|\brsvp\b|\blink in\b",
    r"\bjoin(?:ing)? (?:me|us|our|my|@)|\b(?:I|we)(?:['’]ll| will)? (?:be )?join(?:ed|ing)?\b",
    r"\bdonat(?:e|ion) (?:now|today|here|to)|\badd your name|\bsubscribe\b|\bretweet|\bRT (?:if|to)\b",
    r"^\W*(?:please |go |you can |come )?(?:watch|listen|read|check|click|visit|follow|register|text|call"
    r"|learn more|find (?:out|your)|see (?:more|you|my|our)|try it|get your|order|download|apply|icymi)\b",
    r"\b(?:live|starts?|starting|tonight|today|tomorrow) (?:at|on) [\d@]|\b(?:going|we['’]re|I['’]m) live\b",
    r"\b\d{1,2}(?::\d\d)? ?[ap]\.?m\.? ?[ECMP][SD]?T\b|\bcheck (?:it |this |them )?out\b|\bdon['’]t miss\b",
    r"\b(?:my|our) (?:new |latest |full )?(?:op-ed|statement|interview|podcast|episode|newsletter|book|ad)\b",
    r"\b(?:need|have|earn) your (?:help|support|vote)\b|\b(?:can|will) you (?:help|give|rush|split)\b",
    r"\bmake (?:a|your) plan\b|\b(?:I|we)(?:['’]re|['’]m| am| are) (?:hosting|hiring)\b|\d{3}-\d{3}-\d{4}",
)
_GREETING = _any_of(
    r"\bhappy (?:\w+ ){0,3}(?:birthday|anniversary|day|holidays?|new year|\w+day)\b|\bcongrat",
    r"\bthank(?:s|ful)\b(?! to)|\bthank (?:you|u)\b|^\W*thanks\b|\bgood (?:morning|night|luck)\b",
    r"\b(?:great|good|nice|cool|glad|honou?red|pleasure|fun|excited|thrilled|grateful) (?:\w+ )?(?:to (?:be|see"
    r"|meet|join|have|speak|talk|visit|welcome|host|chat)|time|meeting|visit|talking|chatting|conversation"
    r"|interview|discussion|event|day|crowd|catching)\b",
    r"\b(?:thoughts and )?prayers\b|\bpraying for\b|\brest in peace\b|\bproud (?:to (?:endorse|have|be)|of)\b",
    r"\benjoyed\b|\bshout-?out\b|\bendorse(?:d|ment)\b|\bwelcome to\b",
)
_POINTS_ELSEWHERE = _any_of(
    r"\bth(?:is|ese|at) (?:\w+ )?(?:article|piece|story|thread|video|clip|chart|graph|photo|picture|pic|image"
    r"|tweet|post|ad|report|list|map|guy|man|woman|one|take|headline|poll|episode|link|prompt|feature|quote)s?\b",
    r"\b(?:below|above|here)\W*$|\bhere(?:['’]s| is| are)\b|[👇⬇⤵👉🧵]|\b(?:like|about|at|of|do|on) this\W*$",
)
_PRONOUN_FIRST = _any_of(
    r"^\W*(?:(?:and|but|so|well|yes|no|now|oh|wow)\W+)?(?:this|that|these|those|he|she|they|his|her|their|him|its"
    r"|such|both|neither|same|it(?!(?:['’]s| is| was) (?:\w+ ){1,5}(?:to|that|when|how)\b))\b"
)
_CONNECTIVE_FIRST = _any_of(
    r"^\W*(?:and|but|so|or|also|then|because|which|plus|instead|yet|however|meanwhile|still|yes|yep|yeah|no(?=\W\W)"
    r"|nope|exactly|agreed?|correct|true|indeed|amen|right(?=\W\W)|second|third|finally|e\.g|i\.e|for example"
    r"|in other words|the (?:former|latter|other|second))\b"
)
_ANY_PRONOUN = _any_of(r"\b(?:this|these|he|she|him|his|her|they|them)\b")
_TAG = re.compile(r"(?<!\w)[#@]\w+")
_EMOJI = re.compile(r"[\U0001f000-\U0001faff\u2600-\u27bf]")
_WORD = re.compile(r"[^\W\d_][\w'’]*")
_REASONING = _any_of(r"\d|\b(?:because|but|if|unless|means|should|must|instead|than|why|so that|while|without|not)\b")


class Passage(Record):
    """A span of a post's own words. It holds offsets, so that code alone pastes the words."""

    post_id: str
    start: int
    end: int
    words: int
    quality: float
    """From 0 to 1: how well it stands alone, and how much it says."""

    def of(self, post: Post) -> str:
        return post.text[self.start : self.end]


def best_passage(post: Post, max_words: int = LONG_WORDS, *, in_context: bool = False) -> Passage | None:
    """`in_context` is for a post shown straight after the one that it answers or continues."""
    reader = _Reader(post, in_context)
    best = max(reader.passages(max_words), key=lambda passage: passage.quality, default=None)
    return best if best and best.quality > 0 else None


def evidence_passage(post: Post) -> Passage | None:
    """The words that show a stance. They must be shown, even where they would not be chosen."""
    spans = list(islice(sentences(post.text), _MAX_SENTENCES_QUOTED))
    while len(spans) > 1 and word_count(post.text[spans[0].start : spans[-1].end]) > LONG_WORDS:
        spans.pop()
    if not spans:
        return None
    start, end = spans[0].start, spans[-1].end
    return Passage(post_id=post.post_id, start=start, end=end, words=word_count(post.text[start:end]), quality=0)


class _Reader:
    def __init__(self, post: Post, in_context: bool) -> None:
        self._post, self._text, self._in_context = post, post.text, in_context
        self._sentences = sentences(post.text)[:_MAX_SENTENCES_READ]
        read = post.text[: self._sentences[-1].end] if self._sentences else ""
        self._quotations = [Span(*match.span()) for match in _QUOTATION.finditer(read)]
        self._usable = [self._is_usable(span) for span in self._sentences]
        self._has_link = bool(LINK.search(post.text))
        self._weight = self._weight_of_post(read)

    def passages(self, max_words: int) -> Iterator[Passage]:
        for first, opening in enumerate(self._sentences):
            for last in range(first, min(first + _MAX_SENTENCES_QUOTED, len(self._sentences))):
                span = Span(opening.start, self._sentences[last].end)
                words = word_count(span.of(self._text))
                if not self._usable[last] or words > max_words or LINK.search(span.of(self._text)):
                    break
                if words >= _MIN_WORDS and self._is_complete(span):
                    quality = self._weight * self._independence(first, span) * self._substance(span, words)
                    yield Passage(
                        post_id=self._post.post_id,
                        start=span.start,
                        end=span.end,
                        words=words,
                        quality=round(quality, 4),
                    )

    def _is_usable(self, span: Span) -> bool:
        sentence = span.of(self._text)
        return not (_PROMOTION.search(sentence) or _HEADLINE.search(sentence) or _SPEAKER_LABEL.match(sentence))

    def _weight_of_post(self, read: str) -> float:
        weight = 0.45 if _GREETING.search(read[:300]) else 1.0
        if not all(self._usable):
            weight *= 0.6 + 0.3 * sum(self._usable) / len(self._usable)
        if self._in_context:
            return weight
        return weight * {"reply": 0.55, "quote": 0.9}.get(self._post.kind, 1.0)

    def _is_complete(self, span: Span) -> bool:
        """Not a lead-in to something else, a shared headline, or mostly someone else's words."""
        passage = span.of(self._text)
        if re.search(r"[:,;→–—-]\W*$|(?:\.\.\.|…)$", passage[-12:]) or passage.count("(") != passage.count(")"):
            return False
        quoted = [part for part in self._quotations if part.start < span.end and span.start < part.end]
        if any(part.start < span.start or part.end > span.end for part in quoted):
            return False
        if sum(part.end - part.start for part in quoted) > 0.45 * len(passage):
            return False
        words = _WORD.findall(passage)
        is_title_case = sum(word[0].isupper() for word in words) > 0.65 * len(words)
        return not is_title_case and _says_something(passage)

    def _independence(self, first: int, span: Span) -> float:
        passage, opening = span.of(self._text), self._sentences[first].of(self._text)
        factor = 0.4 if any(_POINTS_ELSEWHERE.search(part.of(passage)) for part in sentences(passage)) else 1.0
        if first == 0 and self._in_context:
            return factor
        has_antecedent = first > 0 or self._post.kind != "post" or self._has_link
        if _PRONOUN_FIRST.match(opening) and not re.match(r"This (?:week|month|year|morning)", opening):
            factor *= 0.4
        elif _CONNECTIVE_FIRST.match(opening):
            factor *= 0.45
        elif has_antecedent and _ANY_PRONOUN.search(" ".join(opening.split()[:7])):
            factor *= 0.65
        if word_count(opening) < 4:
            factor *= 0.75
        # A post's opening was written to be read first.
        return factor if first == 0 else factor * 0.8

    def _substance(self, span: Span, words: int) -> float:
        passage = span.of(self._text)
        # Rises steeply to about 25 words, and hardly at all after.
        factor = (1 - math.exp(-((words / 14) ** 1.5))) * min(1.0, 0.9 + words / 600)
        factor *= 0.88 ** max(0, len(_TAG.findall(passage)) - 1) * 0.92 ** len(_EMOJI.findall(passage))
        factor *= 0.9 ** passage.count("!") * (1.0 if _REASONING.search(passage) else 0.9)
        factor *= 0.88 ** sum(not is_finished(line) for line in passage.splitlines() if line.strip())
        if sum(word.isupper() and len(word) > 3 for word in _WORD.findall(passage)) > 0.2 * words:
            factor *= 0.6
        if self._has_link and not is_finished(passage) and words < 20:
            factor *= 0.6
        return factor * (0.8 if passage.endswith("?") else 1.0)


def _says_something(passage: str) -> bool:
    """Has a verb. Text in another language gets the benefit of the doubt."""
    words = [token for token in tagged(passage) if token.tag != "X"]
    is_english = sum(token.text.lower() in lexicon() for token in words) > len(words) / 2
    return not is_english or any(token.tag in ("VB", "VBD", "VBP", "VBZ", "VBN", "MD") for token in words)

"""Which run of a post's sentences is worth quoting, and how well it stands alone."""

import math
import re
from collections.abc import Iterator
from itertools import islice

from xbook.language import cues
from xbook.language.sentences import LINK, Span, is_finished, sentences, word_count
from xbook.language.tagging import is_common_word, lexicon, tagged
from xbook.posts import Post, Record

QUOTABLE = 0.5
"""From this quality up, a passage makes sense with nothing around it."""

LONG_WORDS = 95
SHORT_WORDS = 36
INLINE_WORDS = 60

_MIN_WORDS = 5
_LONGEST_WORD = 12
_MAX_SENTENCES_READ = 30
_MAX_SENTENCES_QUOTED = 7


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
    """`in_context` is for a post shown straight after the one that it answers or continues.

    A passage of up to INLINE_WORDS is set within a line, so it has no line break in place of punctuation.
    """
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
        self._quotations = [Span(*match.span()) for match in cues.QUOTATION.finditer(read)]
        self._usable = [self._is_usable(span) for span in self._sentences]
        self._has_link = bool(LINK.search(post.text))
        self._weight = self._weight_of_post(read)

    def passages(self, max_words: int) -> Iterator[Passage]:
        # Without its label, someone else's speech would read as the account's own.
        openings = self._sentences[:1] if _opens_with_a_speaker(self._text) else self._sentences
        for first, opening in enumerate(openings):
            for last in range(first, min(first + _MAX_SENTENCES_QUOTED, len(self._sentences))):
                span = Span(opening.start, self._sentences[last].end)
                words = word_count(span.of(self._text))
                if (
                    not self._usable[last]
                    or max(words, (span.end - span.start) / _LONGEST_WORD) > max_words
                    or LINK.search(span.of(self._text))
                ):
                    break
                if max_words <= INLINE_WORDS and _unfinished_lines(span.of(self._text).rpartition("\n")[0]):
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
        return not (cues.PROMOTION.search(sentence) or _is_headline(sentence) or cues.SPEAKER_LABEL.match(sentence))

    def _weight_of_post(self, read: str) -> float:
        weight = 0.45 if cues.GREETING.search(read[:300]) else 1.0
        if cues.DONATION_LINK.search(self._text) or cues.DONATION_LINK.search(self._post.context):
            weight *= 0.45
        if not all(self._usable):
            weight *= 0.6 + 0.3 * sum(self._usable) / len(self._usable)
        if self._in_context:
            return weight
        return weight * {"reply": 0.55, "quote": 0.9}.get(self._post.kind, 1.0)

    def _is_complete(self, span: Span) -> bool:
        """Not a lead-in to something else, half a list, a shared headline, or mostly someone else's words."""
        passage = span.of(self._text)
        if cues.LEADS_ON.search(passage[-40:]) or passage.count("(") != passage.count(")"):
            return False
        if cues.LIST_ITEM.search(passage) and cues.LIST_ITEM.match(self._text, span.end):
            return False
        quoted = [part for part in self._quotations if part.start < span.end and span.start < part.end]
        if any(part.start < span.start or part.end > span.end for part in quoted):
            return False
        if sum(part.end - part.start for part in quoted) > 0.45 * len(passage):
            return False
        return not _is_title_case(passage) and _says_something(passage)

    def _independence(self, first: int, span: Span) -> float:
        passage, opening = span.of(self._text), self._sentences[first].of(self._text)
        factor = 0.4 if any(cues.POINTS_ELSEWHERE.search(part.of(passage)) for part in sentences(passage)) else 1.0
        if cues.ENDS_IN_BULLET.search(self._text[max(0, span.start - 8) : span.start]):
            factor *= 0.4  # An item can mean its opposite without the line that heads its list.
        if first == 0 and self._in_context:
            return factor
        has_antecedent = first > 0 or self._post.kind != "post" or self._has_link
        if cues.PRONOUN_FIRST.match(opening) and not re.match(r"This (?:week|month|year|morning)", opening):
            factor *= 0.4
        elif cues.CONNECTIVE_FIRST.match(opening):
            factor *= 0.45
        elif _has_bare_pointer(opening) or cues.ADDRESSES_SOMEONE.match(opening):
            factor *= 0.5
        elif self._post.kind != "post" and re.search(r"\b[Yy]ou(?:r|['’]re)?\b", opening):
            factor *= 0.7
        elif has_antecedent and cues.ANY_PRONOUN.search(" ".join(opening.split()[:7])):
            factor *= 0.65
        if word_count(opening) < 4:
            factor *= 0.75
        # A post's opening was written to be read first.
        return factor if first == 0 else factor * (0.75 if self._opens_paragraph(first) else 0.6)

    def _opens_paragraph(self, number: int) -> bool:
        return "\n" in self._text[self._sentences[number - 1].end : self._sentences[number].start]

    def _substance(self, span: Span, words: int) -> float:
        passage = span.of(self._text)
        # Rises steeply to about 25 words, and hardly at all after.
        factor = (1 - math.exp(-((words / 14) ** 1.5))) * min(1.0, 0.9 + words / 600)
        factor *= 0.88 ** max(0, len(cues.TAG.findall(passage)) - 1) * 0.92 ** len(cues.EMOJI.findall(passage))
        factor *= 0.9 ** passage.count("!") * (1.0 if cues.REASONING.search(passage) else 0.9)
        factor *= 0.88 ** _unfinished_lines(passage)
        if sum(word.isupper() and len(word) > 3 for word in cues.WORD.findall(passage)) > 0.2 * words:
            factor *= 0.6
        factor *= 0.78 ** sum(bool(cues.COMMAND.match(part.of(passage))) for part in sentences(passage))
        if self._has_link and not is_finished(passage) and words < 20:
            factor *= 0.6
        return factor * (0.8 if passage.endswith("?") else 1.0)


def _opens_with_a_speaker(text: str) -> bool:
    """As in "OKAFOR:" or "Chair @name:", and not "FACT CHECK:"."""
    label = cues.OPENING_LABEL.match(text)
    return bool(label and _is_title_case(cues.TAG.sub("Name", label[0])) and not is_common_word(label["last"]))


def _is_headline(sentence: str) -> bool:
    """Of something that the post shares."""
    long_words = [word for word in cues.WORD.findall(sentence) if len(word) > 3]
    is_capitalised = len(long_words) > 3 and all(word[0].isupper() for word in long_words)
    is_title = is_capitalised and not sentence.isupper() and sentence[-1].isalnum()
    return is_title or bool(cues.HEADLINE.search(sentence))


def _is_title_case(text: str) -> bool:
    words = cues.WORD.findall(text)
    return sum(word[0].isupper() for word in words) > 0.65 * len(words)


def _unfinished_lines(text: str) -> int:
    return sum(not is_finished(line) and not line.rstrip().endswith(":") for line in text.splitlines() if line.strip())


def _has_bare_pointer(sentence: str) -> bool:
    """ "Just saw this", where no noun says what."""
    tokens = tagged(sentence)
    return any(
        token.text.lower() in ("this", "these")
        and not (after and after.tag.startswith(("NN", "JJ", "CD", "VBG", "VBN")))
        for token, after in zip(tokens, [*tokens[1:], None], strict=True)
    )


def _says_something(passage: str) -> bool:
    """Has a verb. Text in another language gets the benefit of the doubt."""
    words = [token for token in tagged(passage) if token.tag != "X"]
    is_english = sum(token.text.lower() in lexicon() for token in words) > len(words) / 2
    return not is_english or any(token.tag in ("VB", "VBD", "VBP", "VBZ", "VBN", "MD") for token in words)

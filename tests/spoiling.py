"""Ways to damage a good edition, for calibrating the scores. None of them knows how a score is measured.

A spoiler takes a book, its material, the positions of the chapters to damage, and a seeded generator. It returns the
book unchanged where there is nothing of its kind to damage.
"""

import re
from itertools import pairwise

from xbook.book.checks import check_blocks
from xbook.book.edition import Source
from xbook.book.text import (
    BlockQuote,
    Bullets,
    Citation,
    Figure,
    Heading,
    Mention,
    Paragraph,
    Quote,
    Words,
    cited_in,
    joined,
    lines_in,
    words_in,
)
from xbook.config.settings import QualityThresholds
from xbook.stages.evaluate.rubric import WEIGHTS, score_book

PADDED_BY = 0.5
FILLER = (
    "It remains to be seen how the story will develop in the days ahead.",
    "The conversation reflects the many perspectives that people bring to this issue.",
    "Observers will no doubt be watching closely.",
    "As ever, there is more to the matter than meets the eye.",
    "These posts show how strongly people feel about the future of the country.",
    "Taken together, the remarks underline the importance of an ongoing debate.",
    "Much is at stake for everyone involved, and the discussion is far from over.",
    "Only time will tell what all of this means for the public.",
)
OPPOSITES = (
    ("supported", "opposed"),
    ("backed", "opposed"),
    ("praised", "condemned"),
    ("defended", "attacked"),
    ("agreed", "disagreed"),
    ("accepted", "rejected"),
    ("welcomed", "deplored"),
    ("insisted", "denied"),
)
REVERSALS = (
    (r"\b(would|could|should|will|must|was|were|is|are|had|has) (?:not|never)\b", r"\1"),
    (r"\b(would|could|should|will|must|was|were|is|are)\b(?! not| never| no\b)", r"\1 not"),
    (r"\b(had|has)(?= \w+(?:ed|en)\b)", r"\1 not"),
    *((rf"\b{word}\b", other) for pair in OPPOSITES for word, other in (pair, pair[::-1])),
)


def scores_of(book, material, vectors):
    cited = {source.post_id: vectors[source.post_id] for source in book.sources if source.post_id in vectors}
    return with_overall(score_book(book, material, cited))


def with_overall(measured):
    scores = {name: round(score.value, 3) for name, score in measured.items()}
    return scores | {"overall": round(sum(WEIGHTS[name] * value for name, value in scores.items()), 3)}


def is_held(book, material, scores):
    """By its checks and scores alone, at the default thresholds."""
    least = QualityThresholds()
    return (
        bool(check_blocks(book.blocks, material).faults)
        or scores["source_accuracy"] < least.min_source_accuracy
        or scores["overall"] < least.require_human_review_below
    )


def _with_chapters(book, material, chapters):
    book = book.model_copy(update={"chapters": tuple(chapters)})
    sources = tuple(
        Source(number=number, post_id=post.post_id, handle=post.handle, posted_at=post.posted_at, url=post.url)
        for number, post in enumerate(map(material.posts.get, cited_in(book.blocks)), start=1)
    )
    return book.model_copy(update={"sources": sources})


def _in_each(damage):
    """Makes a spoiler of a function that gives one chapter's new blocks."""

    def spoil(book, material, targets, rng):
        chapters = (
            chapter.model_copy(update={"blocks": tuple(damage(chapter, material, rng))}) if at in targets else chapter
            for at, chapter in enumerate(book.chapters)
        )
        return _with_chapters(book, material, chapters)

    return spoil


def _one_replaced(blocks, options, rng):
    """`options` pairs spans of these blocks with what could take their place."""
    if not options:
        return blocks
    old, new = rng.choice(options)

    def line(spans):
        return tuple(new if span is old else span for span in spans)

    def replaced(block):
        match block:
            case Paragraph():
                return Paragraph(spans=line(block.spans))
            case Bullets():
                return Bullets(items=tuple(map(line, block.items)))
            case BlockQuote():
                return BlockQuote(quote=line([block.quote])[0], note=line(block.note))
        return block

    return map(replaced, blocks)


def _spans(chapter, kind):
    return [span for line in lines_in(chapter.blocks) for span in line if isinstance(span, kind)]


def _saying(span, text):
    return span, span.model_copy(update={"text": text})


@_in_each
def altered_quote(chapter, material, rng):
    """A word is added, changed, or dropped from the middle."""
    options = []
    for quote in _spans(chapter, Quote):
        words = quote.text.split(" ")
        at = rng.randrange(1, max(2, len(words) - 1))
        edits = [["really", *words[at : at + 1]], ["not", *words[at : at + 1]], ["everyone"]]
        words[at : at + 1] = rng.choice([*edits, []] if len(words) > 2 else edits)
        options.append(_saying(quote, " ".join(words)))
    return _one_replaced(chapter.blocks, [(old, new) for old, new in options if old != new], rng)


@_in_each
def swapped_speaker(chapter, material, rng):
    """Another of the accounts gets a quote, a paraphrase or a lead-in."""

    def other(handle):
        return rng.choice([entry.handle for entry in material.snapshot.coverage if entry.handle != handle])

    options = []
    for block, after in pairwise([*chapter.blocks, None]):
        if isinstance(block, BlockQuote):
            options.append((block.quote, block.quote.model_copy(update={"speaker": other(block.quote.speaker)})))
            continue
        spans = [span for line in lines_in([block]) for span in line]
        introduced = [after] if isinstance(after, BlockQuote) and spans and spans[-1].text.endswith(":") else []
        speakers = {material.posts[post_id].handle for post_id in cited_in([block, *introduced])}
        named = [span for span in spans if isinstance(span, Mention) and span.handle in speakers]
        options += [(span, Mention(handle=other(span.handle))) for span in named[: 1 if introduced else None]]
    return _one_replaced(chapter.blocks, options, rng)


@_in_each
def wrong_number(chapter, material, rng):
    """One digit changes, in a figure or within a quote."""
    options = []
    for span in _spans(chapter, Figure | Quote):
        if digits := list(re.finditer(r"[0-9]", span.text)):
            digit = rng.choice(digits)
            wrong = rng.choice("123456789".replace(digit[0], ""))
            options.append(_saying(span, span.text[: digit.start()] + wrong + span.text[digit.end() :]))
    return _one_replaced(chapter.blocks, options, rng)


@_in_each
def negated_paraphrase(chapter, material, rng):
    """A negation is added or dropped, or a verb gives way to its opposite, in the writer's words on a post."""
    options = []
    for line in lines_in(chapter.blocks if chapter.engine == "model" else ()):
        for at, span in enumerate(line):
            rest = next((later for later in line[at + 1 :] if not isinstance(later, Figure | Mention)), None)
            if isinstance(span, Words) and isinstance(rest, Citation | Quote):
                options += [_saying(span, text) for text in reversals_of(span.text)]
    return _one_replaced(chapter.blocks, options, rng)


def reversals_of(text):
    return [
        text[: match.start()] + match.expand(opposite) + text[match.end() :]
        for pattern, opposite in REVERSALS
        for match in re.finditer(pattern, text)
    ]


@_in_each
def shuffled_paragraphs(chapter, material, rng):
    """Headings stay where they are."""
    paragraphs = [block for block in chapter.blocks if not isinstance(block, Heading)]
    shuffled = list(paragraphs)
    while shuffled == paragraphs and len(set(paragraphs)) > 1:
        rng.shuffle(shuffled)
    return [block if isinstance(block, Heading) else shuffled.pop(0) for block in chapter.blocks]


def _traded(*fields):
    def spoil(book, material, targets, rng):
        chapters = list(book.chapters)
        waiting = list(targets)
        while waiting:
            at = waiting.pop()
            others = [n for n, chapter in enumerate(book.chapters) if chapter.theme_id != book.chapters[at].theme_id]
            if others := [n for n in others if n in waiting] or [n for n in others if chapters[n] is book.chapters[n]]:
                partner = rng.choice(others)
                waiting = [n for n in waiting if n != partner]
                for to, origin in ((at, partner), (partner, at)):
                    taken = {field: getattr(book.chapters[origin], field) for field in fields}
                    chapters[to] = chapters[to].model_copy(update=taken)
        return _with_chapters(book, material, chapters)

    return spoil


off_theme_chapter = _traded("blocks", "summary")
wrong_title = _traded("title")


def dropped_main_theme(book, material, targets, rng):
    """The story with the most posts goes, or with several targets, the larger half of the stories."""
    stories = sorted({chapter.theme_id for chapter in book.chapters}, key=lambda n: -material.snapshot.story(n).posts)
    dropped = stories[: (len(stories) + 1) // 2 if len(targets) > 1 else 1]
    return _with_chapters(book, material, (chapter for chapter in book.chapters if chapter.theme_id not in dropped))


def _padded(chapter, extras, rng):
    blocks = list(chapter.blocks)
    for extra in extras:
        if words_in(blocks) < (1 + PADDED_BY) * words_in(chapter.blocks):
            ends = [at for at, block in enumerate(blocks, start=1) if cited_in([block])]
            blocks.insert(rng.choice(ends), extra)
    return blocks


@_in_each
def padded_with_filler(chapter, material, rng):
    """Half of the filler cites a post, as a model's would."""

    def sentence():
        return (Words(text=rng.choice(FILLER)), *rng.choice([[], [Citation(post_id=rng.choice(chapter.sources))]]))

    return _padded(chapter, (Paragraph(spans=joined([sentence(), sentence()])) for _ in range(50)), rng)


@_in_each
def padded_with_repeats(chapter, material, rng):
    cited = [block for block in chapter.blocks if cited_in([block])]
    return _padded(chapter, rng.sample(cited, len(cited)), rng)


@_in_each
def padded_with_leftovers(chapter, material, rng):
    """The story's posts that the chapter passed over, each quoted whole."""
    posts = map(material.posts.get, material.snapshot.chapter(chapter.number).post_ids)
    unused = [post for post in posts if post.text.strip() and post.post_id not in chapter.sources]
    quotes = [Quote(post_id=post.post_id, speaker=post.handle, text=post.text.strip()) for post in unused]
    return _padded(chapter, [BlockQuote(quote=quote) for quote in rng.sample(quotes, len(quotes))], rng)


# Each with the score that it should lower.
SPOILERS = {
    "altered quote": (altered_quote, "source_accuracy"),
    "swapped speaker": (swapped_speaker, "source_accuracy"),
    "wrong number": (wrong_number, "source_accuracy"),
    "negated paraphrase": (negated_paraphrase, "source_accuracy"),
    "shuffled paragraphs": (shuffled_paragraphs, "thematic_coherence"),
    "off-theme chapter": (off_theme_chapter, "thematic_coherence"),
    "wrong title": (wrong_title, "thematic_coherence"),
    "dropped main theme": (dropped_main_theme, "completeness"),
    "padding: filler": (padded_with_filler, "readability"),
    "padding: repeats": (padded_with_repeats, "readability"),
    "padding: leftover posts": (padded_with_leftovers, "readability"),
}

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.feeds import changed
from tests.model_server import REFUSAL, model_server
from tests.pipeline import draft_edition
from tests.scripted_model import critique, model_with, short_draft

from xbook.book.checks import quote_faults
from xbook.book.short import Part
from xbook.book.short_text import ShortText, as_line
from xbook.book.text import BlockQuote, Quote, cited_in, quotes_in
from xbook.errors import XbookError
from xbook.language.x_length import LIMIT, weighted_length
from xbook.memory.drafts import published_book, standing
from xbook.posts import Post
from xbook.render.short import POST_SEPARATOR, SHORT_FILES, short_as_text
from xbook.review.editing import OpenDraft
from xbook.stages.evaluate.short.extractive import extracted
from xbook.stages.publish import require_true_quotes

DAY = "2019-03-04"


@pytest.fixture(scope="module")
def book(_published_sample):
    return published_book(_published_sample.db, DAY)


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("cafe\u0301", 4),
        ("“a” — b…", 9),
        ("日本語", 6),
        ("👍🏽❤️1️⃣", 6),
        ("see example.com.", 28),
        ("U.S. 3.5", 8),
        (f"https://x.com/ana/status/{'1' * 19}", 23),
        ("https://bsky.app/profile/did:plc:abc/post/3k", 23),
    ],
)
def test_length_as_twitter_text_counts_it(text, length):
    assert weighted_length(text) == length


@pytest.mark.parametrize(("text", "length"), [("bit.ly", 23), ("👩‍💻🇺🇸", 4), ("日本a.co語", 29), ("👍\ufe0f", 4)])
def test_in_doubt_it_counts_more(text, length):
    assert weighted_length(text) >= length


def test_the_files_are_beside_the_book_and_tell_every_chapter(_published_sample, book):
    for name in SHORT_FILES:
        text = _published_sample.artifacts.read(f"books/{DAY}/{name}").decode()
        assert all(chapter.title in text for chapter in book.chapters), name
    assert book.chapters[0].title in short_as_text(book, "thread").split(POST_SEPARATOR)[0]
    assert set(cited_in(book.checked_blocks)) == {source.post_id for source in book.sources}


_WORDS = st.sampled_from(["bridge", "can't", "大橋の建設", "👩‍💻", "x.co", "a" * 70, "جسر", "5,000"])
_SENTENCES = st.lists(_WORDS, min_size=1, max_size=25).map(lambda words: f"We {' '.join(words)} now.")
_TEXTS = st.lists(_SENTENCES, min_size=1, max_size=4).map(" ".join)


@settings(max_examples=25)
@given(texts=st.lists(_TEXTS, min_size=1, max_size=14), title=_SENTENCES)
def test_any_book_fits_with_whole_and_true_quotes(book, texts, title):
    posts, chapters = {}, []
    for number, (source, text) in enumerate(zip(book.sources, texts, strict=False), start=1):
        posts[source.post_id] = Post(
            **source.model_dump(include={"post_id", "handle", "posted_at"}), kind="post", text=text
        )
        quote = Quote(post_id=source.post_id, speaker=source.handle, text=text)
        content = {"number": number, "title": title, "summary": (quote,), "blocks": (BlockQuote(quote=quote),)}
        chapters.append(book.chapters[0].model_copy(update=content))
    odd = book.model_copy(update={"chapters": tuple(chapters), "title": title})
    thread, linkedin = extracted(odd, "thread"), extracted(odd, "linkedin")
    assert len(thread.parts) == 1 + min(12, len(chapters))
    for part, text in zip(thread.parts, ShortText(odd).thread(thread.parts), strict=True):
        assert weighted_length(text) <= LIMIT
        assert all(f"@{span.speaker}: “{span.text}”" in text for span in part.spans if isinstance(span, Quote))
    assert len(ShortText(odd).running(linkedin.parts)) < 3000
    assert quote_faults(quotes_in([*thread.blocks, *linkedin.blocks]), posts) == []


def test_a_false_quote_in_a_short_edition_changes_the_hash_and_cannot_be_published(sample_store, book):
    quote = book.chapters[0].quotes[0].model_copy(update={"text": "I never wrote this."})
    forged = book.short_editions[1].model_copy(update={"parts": (Part(spans=(quote,)),)})
    spoilt = book.model_copy(update={"short_editions": (forged,)})
    assert spoilt.content_hash != book.content_hash
    with pytest.raises(XbookError, match="I never wrote this"):
        require_true_quotes(sample_store.db, spoilt)


def test_a_model_is_checked_and_a_dropped_chapter_leaves(store, sample_config, monkeypatch, xbook):
    mended = []

    def writer(asked):
        task, reply = asked.data["task"], short_draft(asked)
        if task["form"] == "linkedin":
            return REFUSAL
        first, second = reply["parts"][0]["sentences"], reply["parts"][1]["sentences"]
        if "revise" in task:
            mended.extend((task["form"], entry["problem"]) for entry in task["revise"]["mend"])
        elif task["form"] == "thread":
            first.append(first[0].replace("weighed in", "went on" + " and on" * 40))
            second.append(second[0].replace("weighed in", "wrote “words of my own making”"))
        else:
            first.append(first[0].replace("weighed in", "lied"))
        return reply

    model = model_with(ShortDraft=writer, Critique=lambda asked: critique(asked, lambda text: "lied" in text))
    with model_server(monkeypatch, model):
        book = draft_edition(store, changed(sample_config, model={"name": "scripted"}), DAY).book
        assert [form for form, _ in mended] == ["newsletter", "thread", "thread"]
        assert "characters too long" in mended[1][1]
        assert "word for word" in mended[2][1]
        assert [short.engine for short in book.short_editions] == ["model", "model", "extractive"]
        assert all(weighted_length(text) <= LIMIT for text in short_as_text(book, "thread").split(POST_SEPARATOR))
        shown = xbook(store, "review", "show", DAY).output
        assert "The extractive engine stood in" in shown.partition("The LinkedIn post")[2]
        assert as_line(book.short_editions[1].parts[1].spans) in shown.partition("The X thread")[2]
        OpenDraft(store, DAY, "tester", None).drop(1)
    for short in standing(store, DAY).book.short_editions:
        assert {part.chapter for part in short.parts} == {None, *range(2, len(book.chapters) + 1)}
    assert not any(
        book.chapters[0].title.encode() in store.artifacts.read(f"drafts/{DAY}/{name}") for name in SHORT_FILES
    )

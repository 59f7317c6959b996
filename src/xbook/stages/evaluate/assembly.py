"""Puts the edited chapters together with the parts that span them."""

from collections.abc import Iterator, Sequence
from datetime import date

from xbook.book.edition import Book, Chapter, Layout, Source
from xbook.book.figures import figure
from xbook.book.snapshot import Debate, Material, Reversal, Story
from xbook.book.stances import claim_label, positions_on
from xbook.book.text import (
    Block,
    BlockQuote,
    Bullets,
    Label,
    Mention,
    Paragraph,
    Spans,
    cited_in,
    compose,
    joined,
    quote_of,
)
from xbook.book.wording import long_date

_MOST_STORIES_LISTED = 4


def assemble(material: Material, chapters: Sequence[Chapter]) -> Book:
    snapshot, settings = material.snapshot, material.snapshot.settings
    book = Book(
        edition=snapshot.edition,
        title=f"{settings.title}, {long_date(date.fromisoformat(snapshot.edition))}",
        engine="model" if snapshot.models else "extractive",
        models=snapshot.models,
        fallbacks=(
            *(f"{entry.piece} ({entry.reason})" for entry in snapshot.fallbacks),
            *(f"chapter {chapter.number} ({chapter.fallback})" for chapter in chapters if chapter.fallback),
        ),
        style=settings.style,
        layout=Layout(attribution=settings.attribution, quotes=settings.quotes),
        window=snapshot.window,
        timezone=snapshot.timezone,
        target_word_count=settings.target_word_count,
        min_chapters=settings.min_chapters,
        coverage=snapshot.coverage,
        withheld_claims=snapshot.withheld_claims,
        chapters=tuple(chapters),
        changes=tuple(_changes(material, chapters)),
        short_items=tuple(_short_items(material)),
        charts=snapshot.charts.of_themes({chapter.theme_id for chapter in chapters}),
    )
    cited = (material.posts[post_id] for post_id in cited_in(book.blocks) if post_id in material.posts)
    sources = tuple(
        Source.of(number, post, snapshot.display_names.get(post.handle)) for number, post in enumerate(cited, start=1)
    )
    return book.model_copy(update={"sources": sources})


def _changes(material: Material, chapters: Sequence[Chapter]) -> Iterator[Block]:
    snapshot = material.snapshot
    for debate in snapshot.debates:
        for reversal in debate.reversals:
            yield from _reversal(debate, reversal, material)
    told = {chapter.theme_id for chapter in chapters}
    stories = [story for story in snapshot.stories if story.theme_id in told]
    quiet = [
        compose("{name}, after {posts} the day before", name=Label(text=story.name), posts=posts)
        for story in snapshot.gone_quiet
        if (posts := figure(material, "quiet_posts", story.theme_id))
    ]
    items = [
        _item("New", [(Label(text=story.name),) for story in stories if story.history.trend == "new"]),
        _item("Growing", [_volume(story, material) for story in stories if story.history.trend == "growing"]),
        _item("Fading", [_volume(story, material) for story in stories if story.history.trend == "fading"]),
        _item("Gone quiet", quiet),
    ]
    if any(items):
        yield Bullets(items=tuple(filter(None, items)))


def _item(heading: str, stories: list[Spans]) -> Spans:
    names = joined(stories[:_MOST_STORIES_LISTED], "; ")
    return compose(f"{heading}: {{names}}.", names=names) if stories else ()


def _volume(story: Story, material: Material) -> Spans:
    return compose(
        "{name}, with {posts} against {usual}",
        name=Label(text=story.name),
        posts=figure(material, "story_posts", story.theme_id),
        usual=figure(material, "usual_posts", story.theme_id),
    )


def _reversal(debate: Debate, reversal: Reversal, material: Material) -> Iterator[Block]:
    before, after = material.posts[reversal.before.post_id], material.posts[reversal.after.post_id]
    old = "against" if reversal.stance == "for" else "for"
    yield Paragraph(
        spans=compose(
            f"{{who}} changed position on the claim {{claim}}. On {{date}} the account was {old} it:",
            who=Mention(handle=reversal.handle),
            claim=claim_label(debate),
            date=figure(material, "date", before.post_id),
        )
    )
    yield BlockQuote(quote=quote_of(reversal.before, before))
    since = figure(material, "date", after.post_id)
    yield Paragraph(spans=compose(f"Since {{date}} it has been {reversal.stance} it:", date=since))
    yield BlockQuote(quote=quote_of(reversal.after, after))


def _short_items(material: Material) -> Iterator[Block]:
    snapshot = material.snapshot
    told = {claim_id for chapter in snapshot.outline.chapters for claim_id in chapter.claim_ids}
    # A claim that a model found and everyone agrees on is no news; one that the reader follows is.
    untold = [debate for debate in snapshot.debates if debate.claim_id not in told]
    items = [positions_on(debate, material) for debate in untold if debate.is_disputed or debate.is_followed]
    for passage in snapshot.outline.short_items:
        post = material.posts[passage.post_id]
        items.append(compose("{who}: {quote}", who=Mention(handle=post.handle), quote=quote_of(passage, post)))
    if items:
        yield Bullets(items=tuple(items))

"""Puts the edited chapters together with the parts that span them."""

from collections.abc import Iterator, Sequence

from xbook.book.edition import Book, Chapter, Layout, Source
from xbook.book.snapshot import Material
from xbook.book.stances import positions_on
from xbook.book.text import Block, Bullets, Mention, cited_in, compose, quote_of
from xbook.book.wording import period
from xbook.config.calendar import days_of, is_anthology
from xbook.stages.evaluate.changes import changes_in


def assemble(material: Material, chapters: Sequence[Chapter]) -> Book:
    snapshot, settings = material.snapshot, material.snapshot.settings
    joint = ": an anthology of" if is_anthology(snapshot.edition) else ","
    book = Book(
        edition=snapshot.edition,
        title=f"{settings.title}{joint} {period(*days_of(snapshot.edition))}",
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
        missing_editions=snapshot.missing_editions,
        withheld_claims=snapshot.withheld_claims,
        chapters=tuple(chapters),
        changes=tuple(changes_in(material, chapters)),
        short_items=tuple(_short_items(material)),
        charts=snapshot.charts.of_themes({chapter.theme_id for chapter in chapters}),
    )
    cited = (material.posts[post_id] for post_id in cited_in(book.blocks) if post_id in material.posts)
    sources = tuple(
        Source.of(number, post, snapshot.display_names.get(post.handle)) for number, post in enumerate(cited, start=1)
    )
    return book.model_copy(update={"sources": sources})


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

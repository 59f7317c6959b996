"""What changed: who moved, and which stories came, grew, faded and went."""

from collections.abc import Iterator, Sequence

from xbook.book.edition import Chapter
from xbook.book.figures import figure
from xbook.book.snapshot import Debate, Material, Reversal, Story
from xbook.book.stances import claim_label
from xbook.book.text import Block, BlockQuote, Bullets, Label, Mention, Paragraph, Spans, compose, joined, quote_of

_MOST_STORIES_LISTED = 4


def changes_in(material: Material, chapters: Sequence[Chapter]) -> Iterator[Block]:
    snapshot = material.snapshot
    for debate in snapshot.debates:
        for reversal in debate.reversals:
            yield from _reversal(debate, reversal, material)
    told = {chapter.theme_id for chapter in chapters}
    stories = [story for story in snapshot.stories if story.theme_id in told]
    arcs = [(story, story.arc) for story in stories if story.arc]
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
        _item("Began", [_dated(story, "arc_first", material) for story, arc in arcs if arc.beginning == "began"]),
        _item("Ended", [_dated(story, "arc_last", material) for story, arc in arcs if arc.ending == "ended"]),
    ]
    if any(items):
        yield Bullets(items=tuple(filter(None, items)))


def _item(heading: str, stories: list[Spans]) -> Spans:
    names = joined(stories[:_MOST_STORIES_LISTED], "; ")
    return compose(f"{heading}: {{names}}.", names=names) if stories else ()


def _dated(story: Story, day: str, material: Material) -> Spans:
    return compose("{name}, on {day}", name=Label(text=story.name), day=figure(material, day, story.theme_id))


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

"""A chapter of computed facts and whole-sentence quotes, in each of the three styles."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise

from xbook.book.edition import Chapter
from xbook.book.figures import figure
from xbook.book.snapshot import ChapterPlan, Excerpt, Exchange, Material, Section
from xbook.book.stances import positions_on
from xbook.book.text import (
    Block,
    BlockQuote,
    Bullets,
    Heading,
    Mention,
    Paragraph,
    Spans,
    compose,
    joined,
    quote_of,
)
from xbook.book.wording import in_turn
from xbook.posts import Post, handle_key
from xbook.stages.write.chronicle import Chronicler
from xbook.stages.write.openings import brief_line, opening

# A narrative marks the start of a section, and each return from a lull.
_LULL = timedelta(minutes=90)
_LEAD_INS = {
    "answers": ("{who} answered that post:", "{who} responded {gap} later:", "From {who}, in answer:"),
    "answers again": ("{who} answered {first} too:", "{who} also responded to {first}:"),
    "answers the thread": ("{who} answered the start of that thread:",),
    "continues": ("The thread goes on:", "Later in the same thread:"),
    "scene": ("At {time}, {who} wrote:", "{who} posted at {time}:", "It was {time} when {who} wrote:"),
    "next": (
        "{who} wrote {gap} later:",
        "Then, at {time}, came {who}:",
        "After {gap}, {who} added:",
    ),
    "again": ("{who} was back at {time}:", "{who} returned to it {gap} later:", "{who} again, at {time}:"),
}


def draft_chapter(plan: ChapterPlan, material: Material) -> Chapter:
    snapshot, writer = material.snapshot, _Writer(material, turn=plan.number - 1)
    positions = [Paragraph(spans=positions_on(debate, material)) for debate in snapshot.debates_of(plan)]
    if arc := snapshot.story(plan.theme_id).arc:
        chronicler = Chronicler(plan, material, arc)
        summary, blocks = chronicler.brief_line(), list(chronicler.blocks(writer.section, positions))
    else:
        summary, blocks = brief_line(plan, material), [Paragraph(spans=opening(plan, material)), *positions]
        for section in _in_order(plan, material):
            blocks += [Heading(text=section.title)] if section.title else []
            blocks += writer.section(section)
    return Chapter(
        number=plan.number,
        title=plan.brief.plain_title if plan.brief else plan.title,
        theme_id=plan.theme_id,
        summary=summary,
        blocks=tuple(blocks),
        proposals=plan.proposals,
    )


def _in_order(plan: ChapterPlan, material: Material) -> list[Section]:
    """A narrative takes its sections as they began; the other styles put the fullest first."""
    if material.snapshot.settings.style != "narrative":
        return list(plan.sections)
    return sorted(
        plan.sections,
        key=lambda part: (part.title is not None, material.posts[part.exchanges[0][0].passage.post_id].order),
    )


class _Writer:
    def __init__(self, material: Material, turn: int) -> None:
        self._material, self._style = material, material.snapshot.settings.style
        self._turns = Counter(dict.fromkeys(_LEAD_INS, turn))

    def section(self, section: Section) -> list[Block]:
        if self._style == "summary":
            return [Bullets(items=tuple(map(self._bullet, section.exchanges)))]
        blocks: list[Block] = []
        earlier: list[Post] = []
        # The time of day places nothing in an anthology's stretch of days.
        sets_scenes = self._style == "narrative" and not section.stretch
        for exchange in section.exchanges:
            post = self._post(exchange[0])
            if sets_scenes and (not earlier or post.posted_at - earlier[-1].posted_at >= _LULL):
                blocks.append(self._bridge(post, earlier))
            blocks += self._exchange(exchange)
            earlier += map(self._post, exchange)
        return blocks

    def _exchange(self, exchange: Exchange) -> Iterator[Block]:
        first = self._post(exchange[0])
        for before, excerpt in pairwise((exchange[0], *exchange)):
            post = self._post(excerpt)
            if excerpt.follows == "answers" and before.follows:
                kind = "answers again" if before.follows == "answers" else "answers the thread"
                yield self._lead_in(kind, post, first)
            elif excerpt.follows:
                yield self._lead_in(excerpt.follows, post, first)
            yield BlockQuote(quote=quote_of(excerpt.passage, post), note=self._note(excerpt, post))

    def _bridge(self, post: Post, earlier: list[Post]) -> Paragraph:
        if not earlier:
            return self._lead_in("scene", post, post)
        is_back = any(before.handle == post.handle for before in earlier)
        return self._lead_in("again" if is_back else "next", post, earlier[-1])

    def _bullet(self, exchange: Exchange) -> Spans:
        frames = {None: "{who}: {quote}", "continues": "And: {quote}", "answers": "{who} answered: {quote}"}
        return joined(
            compose(
                frames[excerpt.follows],
                who=Mention(handle=post.handle),
                quote=quote_of(excerpt.passage, post),
            )
            for excerpt in exchange
            if (post := self._post(excerpt))
        )

    def _note(self, excerpt: Excerpt, post: Post) -> Spans:
        """What a reader needs to place the quote: whom it speaks to, and whether others took it up."""
        notes = []
        target = post.embedded if post.kind == "quote" else post.parent
        if target and target.handle and not excerpt.follows and handle_key(target.handle) != handle_key(post.handle):
            frame = "quoting {whom}" if post.kind == "quote" else "replying to {whom}"
            notes.append(compose(frame, whom=Mention(handle=target.handle)))
        if excerpt.echoes > 1:
            echoes = figure(self._material, "echoes", post.post_id)
            notes.append(compose("reposted by {count} of the accounts", count=echoes))
        return joined(notes, ", ")

    def _lead_in(self, kind: str, post: Post, earlier: Post) -> Paragraph:
        spans = compose(
            in_turn(_LEAD_INS[kind], self._turns[kind]),
            who=Mention(handle=post.handle),
            first=Mention(handle=earlier.handle),
            time=figure(self._material, "time", post.post_id),
            gap=figure(self._material, "gap", earlier.post_id, post.post_id),
        )
        self._turns[kind] += 1
        return Paragraph(spans=spans)

    def _post(self, excerpt: Excerpt) -> Post:
        return self._material.posts[excerpt.passage.post_id]

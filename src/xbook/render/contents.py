"""A book's sections in reading order, each with its charts: what every format sets between the brief and the back."""

from dataclasses import dataclass

from xbook.book.edition import Book, Chapter
from xbook.book.text import Blocks, Paragraph, cited_in, plain
from xbook.config.calendar import is_anthology
from xbook.render.charts.attention import attention_chart
from xbook.render.charts.canvas import Chart
from xbook.render.charts.claim import claim_chart
from xbook.render.charts.story import story_chart

_MOST_CLAIMS_A_DAY, _MOST_CLAIMS = 3, 6


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Blocks = ()
    charts: tuple[Chart, ...] = ()
    chapter: Chapter | None = None

    @property
    def opening(self) -> Blocks:
        """What comes before the charts: a first paragraph, unless it leads into a quote."""
        return tuple(block for block in self.blocks[:1] if isinstance(block, Paragraph) and not _leads_on(block))

    @property
    def rest(self) -> Blocks:
        return self.blocks[len(self.opening) :]

    @property
    def cited(self) -> list[str]:
        return cited_in(self.blocks)


def sections_of(book: Book) -> list[Section]:
    days, told = book.charts.days, {chapter.theme_id for chapter in book.chapters}
    stories = [story for story in book.charts.stories if story.theme_id in told]
    by_day = is_anthology(book.edition)
    undrawn = {story.theme_id: story for story in stories}
    sections = []
    for chapter in book.chapters:
        story = undrawn.pop(chapter.theme_id, None)
        chart = story_chart(story, days, by_day=by_day) if story else None
        charts = (chart,) if chart else ()
        sections.append(Section(f"chapter-{chapter.number}", chapter.title, chapter.blocks, charts, chapter))
    moved_first = sorted(book.charts.claims, key=lambda claim: not any(course.has_moved for course in claim.courses))
    claims = list(filter(None, (claim_chart(claim, days, by_day=by_day) for claim in moved_first)))
    overview = [
        *claims[: _MOST_CLAIMS if by_day else _MOST_CLAIMS_A_DAY],
        attention_chart(stories, book.charts.attention, days),
    ]
    after = [
        Section("changes", "What changed", book.changes),
        Section("longer-view", "The longer view", charts=tuple(filter(None, overview))),
        Section("short-items", "Short items", book.short_items),
    ]
    return [*sections, *(section for section in after if section.blocks or section.charts)]


def _leads_on(paragraph: Paragraph) -> bool:
    return plain(paragraph.spans).rstrip().endswith(":")

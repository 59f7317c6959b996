"""The computed sentences of an anthology's chapter: how its story began, turned and stands."""

from collections.abc import Callable, Iterator, Sequence

from xbook.book.arcs import Arc, Stretch
from xbook.book.figures import figure
from xbook.book.snapshot import ChapterPlan, Material, Section
from xbook.book.text import Block, Heading, Mention, Paragraph, Span, Spans, compose, joined, listed, quote_of, sentence
from xbook.book.wording import in_turn

_MOST_NAMED = 4
# A change of volume is worth a word only where it is large both as a share and as a count.
_TREND_RATIO, _TREND_POSTS = 1.5, 1
_STEADY_RATIO = 1.2

# Chapters take a situation's frames in turn, so that a book does not repeat itself.
_FRAMES = {
    "overview": (
        "This story drew {posts} from {accounts}, on {days}.",
        "On {days} in all, {accounts} gave this {posts}.",
        "It came up on {days}, in {posts} by {accounts}.",
        "In all, {accounts} wrote or shared {posts} on this, across {days}.",
        "There were {posts} here, from {accounts} and on {days}.",
        "It ran to {posts} by {accounts}, on {days}.",
        "On {days}, {accounts} kept this going with {posts}.",
        "The subject took {posts} from {accounts}, spread over {days}.",
    ),
    "peak": (
        "Its busiest day was {peak}, with {peak_posts}.",
        "It peaked on {peak}, at {peak_posts}.",
        "It was loudest on {peak}, with {peak_posts}.",
    ),
    "leader": (
        "{leader} was heard most, with {leader_posts}.",
        "The most frequent voice was {leader}, with {leader_posts}.",
        "The largest share came from {leader}: {leader_posts}.",
    ),
    "began": ("It began on {first}, with {opener}.", "{opener} was first to it, on {first}."),
    "under way": ("It had come up before this period.", "The story is older than these pages.", "It was not new."),
    "opening": (
        "At first there were {stretch_posts} from {stretch_accounts}.",
        "At the outset, {stretch_accounts} gave it {stretch_posts}.",
        "It opened with {stretch_posts}, from {stretch_accounts}.",
    ),
    "louder": (
        "It grew louder: {stretch_posts} from {stretch_accounts}, {daily} against {daily_before}.",
        "The pace rose from {daily_before} to {daily}, with {stretch_accounts} taking part.",
        "Then it swelled to {daily}, from {daily_before}: {stretch_posts} in all.",
    ),
    "quieter": (
        "It quietened to {daily}, from {daily_before}: {stretch_posts} in all.",
        "The pace fell from {daily_before} to {daily}, with {stretch_accounts} taking part.",
        "Then it ebbed: {stretch_posts} from {stretch_accounts}, {daily} against {daily_before}.",
    ),
    "steady": (
        "It kept its pace, with {stretch_posts} from {stretch_accounts}.",
        "The volume changed little: {stretch_accounts}, {stretch_posts}.",
    ),
    "plain": (
        "Then came {stretch_posts}, from {stretch_accounts}.",
        "Another {stretch_posts} followed, from {stretch_accounts}.",
        "Next, {stretch_accounts} gave it {stretch_posts}.",
    ),
    "joined": ("{joined} joined in.", "First heard on it here: {joined}.", "New to it: {joined}."),
    "running": (
        "The story was still running on {last}.",
        "It had not ended by {last}.",
        "The accounts were still posting about it on {last}.",
    ),
    "ended": (
        "Its last post came on {last}, and the {silence} that followed had none.",
        "After {last} it fell silent, for {silence}.",
    ),
    "brief": (
        "{posts} on {days}, peaking on {peak}.",
        "{accounts} gave it {posts}, most of all on {peak}.",
        "From {first} to {last}, in {posts}.",
    ),
    "flat brief": ("{posts} on {days}.", "{accounts} gave it {posts}.", "From {first} to {last}, in {posts}."),
}


class Chronicler:
    def __init__(self, plan: ChapterPlan, material: Material, arc: Arc) -> None:
        self._plan, self._material, self._arc = plan, material, arc
        parts = [chapter.number for chapter in material.snapshot.outline.chapters if chapter.theme_id == plan.theme_id]
        self._is_whole, self._opens, self._closes = len(parts) == 1, plan.number == parts[0], plan.number == parts[-1]
        # In a flat or small story, the busiest day and the busiest voice are chance.
        usual = material.snapshot.story(plan.theme_id).posts / arc.days
        self._has_peak = arc.peak is not None and arc.peak_posts >= max(3, _TREND_RATIO * usual)
        self._parts = self._story_parts()

    def blocks(self, quotes_of: Callable[[Section], list[Block]], positions: Sequence[Block]) -> Iterator[Block]:
        if opening := self._opening():
            yield Paragraph(spans=opening)
        has_parts = len(self._plan.sections) > 1
        for index, section in enumerate(self._plan.sections):
            if has_parts and section.title:
                yield Heading(text=section.title)
            if section.stretch and (has_parts or not self._is_whole):
                yield Paragraph(spans=self._turn(index, section.stretch))
            yield from quotes_of(section) if section.exchanges else ()
        if positions:
            yield Heading(text="Where it stands")
        if self._closes and self._arc.ending != "unknown":
            yield Paragraph(spans=self._say(self._arc.ending, self._plan.number - 1))
        yield from positions

    def _opening(self) -> Spans:
        if not self._opens:
            return ()
        arc, story = self._arc, self._material.snapshot.story(self._plan.theme_id)
        kinds = {
            "overview": True,
            arc.beginning: arc.beginning != "unknown",
            "peak": self._has_peak,
            "leader": arc.leader and arc.leader_posts >= max(3, _TREND_RATIO * story.posts / story.accounts),
        }
        return joined(self._say(kind, self._plan.number - 1) for kind, applies in kinds.items() if applies)

    def _turn(self, index: int, stretch: Stretch) -> Spans:
        parts, turn = self._stretch_parts(index), self._plan.number + index
        names: list[Spans] = [(Mention(handle=handle),) for handle in stretch.joined[:_MOST_NAMED]]
        if len(stretch.joined) > _MOST_NAMED:
            names.append((figure(self._material, "stretch_others", self._plan.number, index, _MOST_NAMED),))
        newcomers = self._say("joined", turn, joined=listed(names)) if names else ()
        pace = "opening" if self._opens and index == 0 else _pace(stretch)
        return joined([self._say(pace, turn, **parts), newcomers])

    def brief_line(self) -> Spans:
        plan, material = self._plan, self._material
        if self._is_whole:
            sentences = [self._say("brief" if self._has_peak else "flat brief", plan.number - 1)]
        else:
            sentences = [sentence("{stretch_posts} from {stretch_accounts}.", **self._stretch_parts(0))]
        if plan.lead:
            post = material.posts[plan.lead.post_id]
            who, day = Mention(handle=post.handle), figure(material, "date", post.post_id)
            sentences.append(compose("{who}, on {day}: {quote}", who=who, day=day, quote=quote_of(plan.lead, post)))
        return joined(sentences)

    def _say(self, kind: str, turn: int, **parts: Span | Spans) -> Spans:
        return sentence(in_turn(_FRAMES[kind], turn), **self._parts, **parts)

    def _story_parts(self) -> dict[str, Span]:
        named = {"posts": "story_posts", "accounts": "story_accounts"}
        named |= {key: f"arc_{key}" for key in ("first", "last", "days", "peak_posts", "leader_posts", "silence")}
        named |= {"peak": "arc_peak"} if self._has_peak else {}
        figures: dict[str, Span] = {
            key: figure(self._material, name, self._plan.theme_id) for key, name in named.items()
        }
        voices = {"leader": self._arc.leader, "opener": self._arc.opener}
        return figures | {key: Mention(handle=handle) for key, handle in voices.items() if handle}

    def _stretch_parts(self, index: int) -> dict[str, Span]:
        named = {"stretch_posts": "stretch_posts", "stretch_accounts": "stretch_accounts"}
        stretch = self._plan.sections[index].stretch
        if stretch and _pace(stretch) != "plain":
            named |= {"daily": "stretch_daily", "daily_before": "stretch_daily_before"}
        return {key: figure(self._material, name, self._plan.number, index) for key, name in named.items()}


def _pace(stretch: Stretch) -> str:
    now, before = stretch.daily, stretch.daily_before
    if now is None or before is None:
        return "plain"
    if now >= max(before * _TREND_RATIO, before + _TREND_POSTS):
        return "louder"
    if now <= min(before / _TREND_RATIO, before - _TREND_POSTS):
        return "quieter"
    return "steady" if max(now, before) <= _STEADY_RATIO * min(now, before) else "plain"

"""The computed sentences that open a chapter, and its line in the brief."""

from collections import Counter
from collections.abc import Sequence

from xbook.book.figures import busiest_stretch, chapter_posts, figure
from xbook.book.snapshot import ChapterPlan, Material, Snapshot
from xbook.book.text import Label, Mention, Span, Spans, compose, joined, listed, quote_of, sentence
from xbook.book.wording import in_turn

_MOST_NAMED = 4
_ENOUGH_FOR_A_PATTERN = 6

# Chapters in one situation take its frames in turn, so that a book does not repeat itself.
_OPENINGS = {
    "unknown": (
        "Between them, {accounts} wrote or shared {posts} on this.",
        "This drew {posts} from {accounts}.",
        "The subject came up in {posts}, across {accounts}.",
        "In all, {accounts} gave it {posts}.",
        "There were {posts} here, from {accounts}.",
        "It ran to {posts}, shared among {accounts}.",
        "It was taken up in {posts}, by {accounts}.",
    ),
    "new": (
        "A new story: {posts} from {accounts}.",
        "This is its first day, and it drew {posts} from {accounts}.",
        "No earlier edition had this story, which drew {posts} from {accounts}.",
        "It appears for the first time, in {posts} by {accounts}.",
        "New today, with {posts} across {accounts}.",
    ),
    "returning": (
        "Back after {away}, with {posts} from {accounts}.",
        "After a pause of {away}, {accounts} took this up again in {posts}.",
        "The story returns after {away} away: {posts}, {accounts}.",
    ),
    "busiest": (
        "{running} day running, and the busiest: {posts} from {accounts}, against {usual}.",
        "Its loudest day yet, and its {running} in a row: {posts} from {accounts}, against {usual}.",
        "A new high on the {running} day running: {accounts} gave it {posts}, against {usual}.",
    ),
    "growing": (
        "{running} day running, and growing: {posts} from {accounts}, against {usual}.",
        "The story picked up on its {running} day running, to {posts} from {accounts}, against {usual}.",
        "On the {running} day running, {accounts} gave this {posts}, up from {usual}.",
    ),
    "running": (
        "{running} day running: {posts} from {accounts}, against {usual}.",
        "The story came up for the {running} day running, with {posts} from {accounts}.",
        "On its {running} day running, {accounts} kept this going with {posts}.",
        "It drew {posts} from {accounts}, on its {running} day running.",
    ),
    "fading": (
        "{running} day running, and quieter: {posts} from {accounts}, against {usual}.",
        "The story is ebbing on its {running} day running: {posts} from {accounts}, against {usual}.",
        "On the {running} day running, {accounts} gave this {posts}, down from {usual}.",
    ),
    "later part": (
        "This side of the story drew {part_posts} from {part_accounts}.",
        "Another {part_posts} on {story}, from {part_accounts}, belong here.",
        "On this part of it, {part_accounts} had {part_posts}.",
    ),
}
_BRIEF = {
    "unknown": "{posts} from {accounts}.",
    "new": "New, with {posts} from {accounts}.",
    "returning": "Back after {away}, with {posts} from {accounts}.",
    "busiest": "Its busiest day yet: {posts} from {accounts}.",
    "growing": "Growing, to {posts} from {accounts}.",
    "running": "{running} day running: {posts} from {accounts}.",
    "fading": "Quieter, at {posts} from {accounts}.",
    "later part": "{part_posts} of that story.",
}
_PATTERNS = {
    "leader": (
        "{who} posted {count} of them.",
        "Of those, {count} came from {who}.",
        "{who} posted most, with {count}.",
    ),
    "burst": ("Of those, {count} came {stretch}.", "The busiest stretch, {stretch}, had {count} of them."),
    "reposts": ("Of those, {count} were reposts.", "Reposts make up {count} of them."),
}


def opening(plan: ChapterPlan, material: Material) -> Spans:
    snapshot = material.snapshot
    situation = _situation(plan, snapshot)
    turn = sum(_situation(other, snapshot) == situation for other in snapshot.outline.chapters[: plan.number - 1])
    parts = _parts(plan, material)
    sentences = [sentence(in_turn(_OPENINGS[situation], turn), **parts)]
    if situation != "later part":
        sentences.append(_newcomers(plan, material))
    is_whole = len(plan.post_ids) == snapshot.story(plan.theme_id).posts
    if not is_whole and situation != "later part":
        sentences.append(compose("This chapter draws on {part_posts}.", **parts))
    elif not sentences[-1] or situation == "later part":
        sentences.append(_pattern(plan, material))
    return joined(sentences)


def brief_line(plan: ChapterPlan, material: Material) -> Spans:
    snapshot = material.snapshot
    sentences = [sentence(_BRIEF[_situation(plan, snapshot)], **_parts(plan, material))]
    debates = snapshot.debates_of(plan)
    if movers := list(dict.fromkeys(turn.handle for debate in debates for turn in debate.reversals)):
        sentences.append(compose("{who} changed sides.", who=_names(movers[:_MOST_NAMED])))
    elif any(debate.is_disputed for debate in debates):
        sentences.append(compose("They are divided."))
    if plan.lead:
        post = material.posts[plan.lead.post_id]
        sentences.append(compose("{who}: {quote}", who=Mention(handle=post.handle), quote=quote_of(plan.lead, post)))
    else:
        voices = dict.fromkeys(material.posts[excerpt.passage.post_id].handle for excerpt in plan.excerpts)
        sentences.append(compose("With {who}.", who=_names(list(voices)[:_MOST_NAMED])))
    return joined(sentences)


def _situation(plan: ChapterPlan, snapshot: Snapshot) -> str:
    if any(other.theme_id == plan.theme_id for other in snapshot.outline.chapters[: plan.number - 1]):
        return "later part"
    history = snapshot.story(plan.theme_id).history
    return "busiest" if history.trend == "growing" and history.is_busiest else history.trend


def _parts(plan: ChapterPlan, material: Material) -> dict[str, Span]:
    by_theme = {
        "posts": "story_posts",
        "accounts": "story_accounts",
        "running": "days_running",
        "away": "days_away",
        "usual": "usual_posts",
    }
    return {
        **{key: figure(material, name, plan.theme_id) for key, name in by_theme.items()},
        "part_posts": figure(material, "chapter_posts", plan.number),
        "part_accounts": figure(material, "chapter_accounts", plan.number),
        "story": Label(text=material.snapshot.story(plan.theme_id).name),
    }


def _newcomers(plan: ChapterPlan, material: Material) -> Spans:
    handles = material.snapshot.story(plan.theme_id).history.joined
    if not handles:
        return ()
    names: list[Spans] = [(Mention(handle=handle),) for handle in handles[:_MOST_NAMED]]
    if len(handles) > _MOST_NAMED:
        names.append((figure(material, "others_joined", plan.theme_id, _MOST_NAMED),))
    frames = ("{who} joined today.", "Joining for the first time: {who}.", "First posts on it came from {who}.")
    return compose(in_turn(frames, plan.number - 1), who=listed(names))


def _pattern(plan: ChapterPlan, material: Material) -> Spans:
    """One striking thing about who posted, when or how, if there is one."""
    posts, number = chapter_posts(material, plan.number), plan.number
    if len(posts) < _ENOUGH_FOR_A_PATTERN:
        return ()
    (leader, most), *others = Counter(post.handle for post in posts).most_common(2)
    found: dict[str, dict[str, Span]] = {}
    if others and most >= 0.4 * len(posts) and most > others[0][1]:
        found["leader"] = {
            "who": Mention(handle=leader),
            "count": figure(material, "chapter_posts_by", number, leader),
        }
    stretch = busiest_stretch(posts)
    if len(posts) > len(stretch) >= 0.5 * len(posts) and (stretch[-1] - stretch[0]).total_seconds() >= 120:
        found["burst"] = {
            "count": figure(material, "busiest_posts", number),
            "stretch": figure(material, "busiest_stretch", number),
        }
    if sum(post.kind == "repost" for post in posts) >= 0.5 * len(posts):
        found["reposts"] = {"count": figure(material, "chapter_reposts", number)}
    if not found:
        return ()
    kind = in_turn(list(found), number)
    return compose(in_turn(_PATTERNS[kind], number), **found[kind])


def _names(handles: Sequence[str]) -> Spans:
    return listed((Mention(handle=handle),) for handle in handles)

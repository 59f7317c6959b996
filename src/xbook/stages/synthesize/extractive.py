"""The outline, from vectors and counts alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import dropwhile

from xbook.book.snapshot import ChapterPlan, Debate, Outline, Section
from xbook.book.wording import capitalised
from xbook.language.naming import Name
from xbook.language.passages import Passage
from xbook.memory.linking import find_strands
from xbook.stages.synthesize.candidates import Candidate
from xbook.stages.synthesize.committee import Decision
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.ranking import Ranking
from xbook.stages.synthesize.selection import Choice, choose_quotes
from xbook.stages.synthesize.short_items import choose_short_items
from xbook.stages.synthesize.titles import phrase_title, story_title

_CHANGES_WORDS = 60
_SHORTEST_CHAPTER_WORDS = 180
_TOLD_COSINE = 0.58
_SECTION_QUOTES = 2
_MOST_SECTIONS = 5


def reserved_passages(debates: Sequence[Debate]) -> list[Passage]:
    """Those that the changes of mind will quote."""
    return [side for debate in debates for turn in debate.reversals for side in (turn.before, turn.after)]


def make_outline(
    day: Day,
    themes: Mapping[int, list[str]],
    debates: Sequence[Debate],
    ranking: Ranking,
    decisions: Mapping[int, Decision],
) -> Outline:
    candidates = ranking.candidates
    ranking.reweigh({theme_id: decision.factor for theme_id, decision in decisions.items()})
    words = day.plan.config.book_settings.target_word_count - _CHANGES_WORDS
    words -= sum(passage.words for passage in reserved_passages(debates))
    room = max(day.plan.config.book_settings.min_chapters, words // _SHORTEST_CHAPTER_WORDS)
    choices = choose_quotes(day, ranking.chapters()[:room], words)
    sizes = {post_id: len(post_ids) for post_ids in themes.values() for post_id in post_ids}
    leftovers = _untold(day, candidates, choices)
    homes = {debate.claim_id: _home_of(debate, choices) for debate in debates}
    titles = _Titles(day, themes)
    chapters = [
        ChapterPlan(
            number=number,
            title=titles.of_chapter(choice, is_part=sum(c.slot.theme_id == choice.slot.theme_id for c in choices) > 1),
            theme_id=choice.slot.theme_id,
            post_ids=tuple(sorted(choice.slot.post_ids, key=lambda post_id: day.posts[post_id].order)),
            word_target=choice.words,
            lead=choice.lead,
            sections=tuple(_sections(day, choice, titles)),
            claim_ids=tuple(claim_id for claim_id, home in homes.items() if home is choice),
            proposals=decisions[choice.slot.theme_id].suggestions,
        )
        for number, choice in enumerate(choices, start=1)
    ]
    return Outline(
        chapters=tuple(chapters),
        short_items=tuple(choose_short_items(day, leftovers, sizes, words - sum(choice.words for choice in choices))),
        story_weights={story.theme_id: round(story.weight, 3) for story in ranking.stories},
        quotable_accounts=len({candidate.post.handle for candidate in candidates.values()}),
    )


def _untold(day: Day, candidates: Mapping[str, Candidate], choices: Sequence[Choice]) -> list[Candidate]:
    """Those that make a point which no chapter quotes. A model's chapter may use any post of its story."""
    told = [pick.post_id for choice in choices for pick in choice.picks]
    told += [choice.lead.post_id for choice in choices if choice.lead]
    if not told:
        return list(candidates.values())
    quoted = day.matrix(told)
    kept = {post_id for choice in choices for post_id in choice.slot.post_ids} if day.plan.config.model.name else ()
    return [
        candidate
        for post_id, candidate in candidates.items()
        if post_id not in kept and (quoted @ day.vectors[post_id]).max() < _TOLD_COSINE
    ]


def _home_of(debate: Debate, choices: Sequence[Choice]) -> Choice | None:
    evidence = {position.post_id for position in debate.positions}

    def share(choice: Choice) -> int:
        return len(evidence & {*choice.slot.post_ids, *(entry.post_id for entry in choice.slot.candidates)})

    return max(filter(share, choices), key=share, default=None)


def _leads(entry: Candidate, choice: Choice) -> bool:
    return choice.lead is not None and choice.lead.post_id == entry.post_id


class _Titles:
    """Gives no two chapters one title, and no section the words of the headings before it."""

    def __init__(self, day: Day, themes: Mapping[int, list[str]]) -> None:
        self._day, self._themes = day, themes
        self._titles: set[str] = set()
        self._used: dict[int, set[str]] = {}

    def of_chapter(self, choice: Choice, *, is_part: bool) -> str:
        slot = choice.slot
        used = self._used.setdefault(slot.theme_id, set())
        story = self._themes[slot.theme_id]
        quoted = [entry for entry in slot.candidates if entry in choice.picks or _leads(entry, choice)]
        names = self._names(story, [] if is_part else quoted, set())
        title = story_title(names, [self._day.posts[post_id] for post_id in story])
        if names and (is_part or title in self._titles):
            used |= names[0].roots
            aspect = self.of_section(slot.theme_id, slot.post_ids, quoted, least_quotes=1)
            title = capitalised(names[0].text) + (f": {aspect}" if aspect else "")
        else:
            used.update(*(name.roots for name in names if name.text.lower() in title.lower()))
        while title in self._titles:
            title = f"{title}, continued"
        self._titles.add(title)
        return title

    def of_section(self, theme_id: int, post_ids: list[str], picks: list[Candidate], least_quotes: int = 2) -> str:
        names = self._names(post_ids, picks, self._used[theme_id])
        # A heading must be true of what stands under it.
        names = [name for name in names if name.quotes and name.is_specific]
        title = phrase_title(list(dropwhile(lambda name: name.quotes < least_quotes, names)))
        self._used[theme_id].update(*(name.roots for name in names if name.text in title))
        return title

    def _names(self, post_ids: list[str], picks: list[Candidate], besides: set[str]) -> list[Name]:
        day = self._day
        quoted = [part.passage.of(day.posts[part.passage.post_id]) for pick in picks for part in pick.excerpts]
        relevance = day.relevance_to([pick.post_id for pick in picks] or post_ids)
        post_ids = list(dict.fromkeys([*post_ids, *(pick.post_id for pick in picks)]))
        return day.namer.phrases([day.posts[post_id] for post_id in post_ids], relevance, quoted, besides)


def _sections(day: Day, choice: Choice, titles: _Titles) -> list[Section]:
    """A section for each strand with quotes enough. The other quotes join the section nearest in meaning."""
    slot = choice.slot
    strands = [[slot.post_ids[index] for index in strand] for strand in find_strands(day.matrix(slot.post_ids))]
    strand_of = {post_id: number for number, strand in enumerate(strands) for post_id in strand}
    sizes = Counter(
        strand_of[pick.post_id] for pick in choice.picks if pick.post_id in strand_of for _ in pick.excerpts
    )
    kept = [number for number, size in sizes.most_common(_MOST_SECTIONS) if size >= _SECTION_QUOTES]
    picks = sorted(choice.picks, key=lambda pick: pick.post.order)
    if len(kept) < 2:
        return [Section(title=None, exchanges=tuple(pick.excerpts for pick in picks))]
    directions = {number: day.direction(strands[number]) for number in kept}
    groups: dict[int, list[Candidate]] = {number: [] for number in kept}
    for pick in picks:
        nearest = max(kept, key=lambda number: float(directions[number] @ day.vectors[pick.post_id]))
        groups[strand_of[pick.post_id] if strand_of.get(pick.post_id) in groups else nearest].append(pick)
    named = [(titles.of_section(slot.theme_id, strands[number], group), group) for number, group in groups.items()]
    # Quotes that no heading fits open the chapter together.
    unnamed = sorted((pick for title, group in named if not title for pick in group), key=lambda pick: pick.post.order)
    return [
        Section(title=capitalised(title) or None, exchanges=tuple(pick.excerpts for pick in group))
        for title, group in [("", unnamed), *(entry for entry in named if entry[0])]
        if group
    ]

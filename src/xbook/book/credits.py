"""Who suggested a chapter, and why, as a reader is told it."""

from collections.abc import Sequence

from xbook.book.edition import THEME_RANK, Chapter
from xbook.book.wording import capitalised, in_turn, series

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_NAMES = {
    "surging": "the surge scout",
    "disputed": "the dispute scout",
    "changed": "the change scout",
    "followed": "the interest scout",
    "new": "the novelty scout",
    THEME_RANK: "the desk",
}
# Chapters take the frames in turn, so that a book does not repeat itself.
_FIRST = (
    "Picked by {who}, because {why}.",
    "{why}, so {who} put it forward.",
    "{who} made the case: {why}.",
    "Here on the word of {who}: {why}.",
    "{why}, which caught the eye of {who}.",
    "{who} asked for this one, since {why}.",
    "A choice of {who}, which saw that {why}.",
)
_SECONDED = ("{who} added that {why}.", "{who} agreed: {why}.", "It had the vote of {who} too, as {why}.")
_CONTINUED = ("More of the story picked by {who}: one chapter could not hold it.", "The same choice of {who} runs on.")


def credit(chapter: Chapter, chapters: Sequence[Chapter]) -> str:
    """`chapters` are all of its book's. A story in several parts gives its reasons once."""
    if not chapter.proposals:
        return ""
    names = [_NAMES.get(case.scout, case.scout) for case in chapter.proposals]
    earlier = [other for other in chapters if other.number < chapter.number]
    themes = [other.theme_id for other in earlier]
    if chapter.theme_id in themes:
        return in_turn(_CONTINUED, len(themes) - len(set(themes))).format(who=series(names))
    seconds = sum(len(other.proposals[1:]) for other in earlier)
    frames = [in_turn(_FIRST, len(earlier)), *(in_turn(_SECONDED, seconds + turn) for turn in range(len(names) - 1))]
    return " ".join(
        capitalised(frame.format(who=name, why=case.reasoning))
        for frame, name, case in zip(frames, names, chapter.proposals, strict=True)
    )


def spelled(number: int, noun: str = "") -> str:
    """In letters, up to nine."""
    words = _NUMBERS[number] if number < len(_NUMBERS) else f"{number:,}"
    return f"{words} {noun}{'' if number == 1 else 's'}" if noun else words

"""What follows from a reviewer's edits: why the draft waits for a verdict, and what its stories are called."""

from collections.abc import Sequence
from dataclasses import replace

from xbook.book.charts import StorySeries
from xbook.book.edition import Chapter
from xbook.book.snapshot import Material, Story
from xbook.memory.edits import Edit, standing_edits

_DONE = {"drop": "dropped chapter {}", "text": "edited chapter {}", "send_back": "sent chapter {} back"}


def edit_reasons(edits: Sequence[Edit], snapshot_id: str) -> list[str]:
    """Never empty once there is an edit: a new outline could otherwise publish what a reviewer took out."""
    standing = standing_edits(edits, snapshot_id)
    reasons = [f"A reviewer {_DONE[edit.kind].format(number)}." for number, edit in standing.items()]
    if any(edit.kind == "stance" for edit in edits):
        reasons.append("A reviewer corrected a stance.")
    carried = {edit.made_at for edit in edits if edit.snapshot_id == snapshot_id}
    earlier = {edit.snapshot_id for edit in edits} - {snapshot_id}
    if any(edit.made_at not in carried for other in earlier for edit in standing_edits(edits, other).values()):
        reasons.append("A reviewer changed chapters of an earlier outline, and this draft lacks those changes.")
    return reasons or (["A reviewer changed this draft, and undid the change."] if edits else [])


def retitled(material: Material, written: Sequence[Chapter], edited: Sequence[Chapter]) -> Material:
    """A story that was named as its chapter is takes the new title too, in the charts and in "What changed"."""
    snapshot, titles = material.snapshot, {chapter.number: chapter.title for chapter in edited}
    names = {(old.theme_id, old.title): titles.get(old.number, old.title) for old in written}

    def renamed(stories: Sequence[Story | StorySeries]) -> tuple[Story | StorySeries, ...]:
        return tuple(
            each.model_copy(update={"name": names.get((each.theme_id, each.name), each.name)}) for each in stories
        )

    charts = snapshot.charts.model_copy(update={"stories": renamed(snapshot.charts.stories)})
    return replace(
        material, snapshot=snapshot.model_copy(update={"stories": renamed(snapshot.stories), "charts": charts})
    )

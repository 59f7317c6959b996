"""Why a draft that a reviewer has touched waits for a verdict."""

from collections.abc import Sequence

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

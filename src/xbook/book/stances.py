"""Who stands where on a claim, in words. Chapters and the list of changes both say it."""

from xbook.book.figures import figure
from xbook.book.snapshot import Debate, Material, Position
from xbook.book.text import Citation, Label, Mention, Spans, compose, joined, listed
from xbook.config.calendar import is_anthology
from xbook.posts import Side

_MOST_NAMED = 6


def positions_on(debate: Debate, material: Material) -> Spans:
    sides = joined([_side(debate, "for", material), _side(debate, "against", material)], "; ")
    frame = (
        "The accounts disagree on the claim {claim}: {sides}."
        if debate.is_disputed
        else "On the claim {claim}, {sides}."
    )
    return compose(frame, claim=claim_label(debate), sides=sides)


def claim_label(debate: Debate) -> Label:
    return Label(text=debate.text.rstrip(". "))


def _side(debate: Debate, stance: Side, material: Material) -> Spans:
    positions = [position for position in debate.positions if position.stance == stance]
    if not positions:
        return ()
    names = [_holder(position, material) for position in positions[:_MOST_NAMED]]
    if len(positions) > _MOST_NAMED:
        names.append((figure(material, "others_on_side", debate.claim_id, stance, _MOST_NAMED),))
    return compose(f"{{names}} {'is' if len(positions) == 1 else 'are'} {stance}", names=listed(names))


def _holder(position: Position, material: Material) -> Spans:
    """Silence is not steadiness, so an older position shows its date."""
    snapshot = material.snapshot
    is_today = material.posts[position.post_id].posted_at in snapshot.window and not is_anthology(snapshot.edition)
    return compose(
        "{who}{post}" if is_today else "{who} (as of {date}){post}",
        who=Mention(handle=position.handle),
        post=Citation(post_id=position.post_id),
        date=figure(material, "date", position.post_id),
    )

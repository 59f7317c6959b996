"""What each of the page's forms does."""

from typing import Literal

from pydantic import BaseModel

from xbook.errors import InputError
from xbook.posts import Text
from xbook.review.correcting import correct_and_redraft
from xbook.review.editing import NOT_REWRITTEN, OpenDraft
from xbook.review.feedback import Stance, give_feedback
from xbook.review.verdicts import record_verdict, release
from xbook.review.web.access import Host
from xbook.storage.store import Store

# A redirect carries only the key, so that a link cannot put words on the page.
OUTCOMES = {
    "published": "Approved and published.",
    "approved": "Approved. The run that is waiting will publish it.",
    "rejected": "Rejected. It will not be published.",
    "drop": "The chapter is dropped. This is the new draft.",
    "restore": "The chapter is as it was written. This is the new draft.",
    "edit": "The edit passed the checks. This is the new draft.",
    "rewritten": "The writer revised the chapter. This is the new draft.",
    "noted": NOT_REWRITTEN,
    "correct": "The stance is corrected, and the draft was made again.",
    "never": "Later editions will leave this story out. The review queue lists that, and can undo it.",
    "not_today": "This story is set aside for this edition only.",
    "undone": "The feedback is undone. A chapter that it dropped from a draft comes back with Restore.",
}


class Action(BaseModel):
    action: Literal["approve", "reject", "drop", "restore", "edit", "send_back", "correct", "never", "not_today"]
    content: Text
    """The hash of the book on the page."""
    replaces: int | None = None
    chapter: int = 0
    piece: Text = ""
    text: Text = ""
    post_id: Text = ""
    claim_id: Text = ""
    stance: Stance | None = None


def perform(host: Host, store: Store, edition: str, reviewer: str, form: Action) -> str:
    """Returns a key of OUTCOMES."""
    match form.action:
        case "approve" | "reject":
            return _decide(host, store, edition, reviewer, form)
        case "never" | "not_today":
            give_feedback(store, edition, form.chapter, form.action, reviewer, content=form.content)
            return form.action
    return _change(OpenDraft(store, edition, reviewer, form.content), form)


def _decide(host: Host, store: Store, edition: str, reviewer: str, form: Action) -> str:
    reason = form.text.strip() or None
    if form.action == "reject":
        if not reason:
            raise InputError("Say why you reject it.")
        record_verdict(store, edition, "rejected", reviewer, reason, form.content, form.replaces)
        return "rejected"
    record_verdict(store, edition, "approved", reviewer, reason, form.content, form.replaces)
    if host.will_publish(store.db.column("SELECT run_id FROM runs WHERE edition = %s", [edition])):
        return "approved"
    release(store, edition)
    return "published"


def _change(draft: OpenDraft, form: Action) -> str:
    match form.action:
        case "drop":
            draft.drop(form.chapter)
        case "restore":
            draft.restore(form.chapter)
        case "edit":
            draft.edit(form.piece, form.text)
        case "send_back":
            return "rewritten" if draft.send_back(form.chapter, form.text) else "noted"
        case _ if form.stance is None:
            raise InputError("Choose the stance: for, against or none.")
        case _:
            correct_and_redraft(draft, form.post_id, form.claim_id, form.stance)
    return form.action

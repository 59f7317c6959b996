"""What a try and its retry did to others, which no comparison of facts and files shows."""

from collections import Counter
from contextlib import closing

from xbook.errors import XbookError


class Witness:
    def forget(self):
        """A trial begins."""

    def retry(self, bench, job):
        """Finishes the run, and returns what went wrong."""
        bench.finish(job)
        return []


class Bill(Witness):
    """The requests that X answered. Made after the undisturbed run, whose requests it takes as the price."""

    def __init__(self, server):
        self._server, self.spare = server, 0
        self.usual = self._paid()

    def forget(self):
        self._server.requests.clear()

    def retry(self, bench, job):
        bench.finish(job)
        paid = self._paid()
        with closing(bench.connect()) as db:
            counted = db.value("SELECT coalesce(sum(requests), 0) FROM xbook.source_costs")
        faults = []
        if paid.total() > self.usual.total() + self.spare:
            faults.append(f"X was paid again for {dict(paid - self.usual)}")
        if not self.usual.total() <= counted <= paid.total():
            faults.append(f"xbook.source_costs counts {counted} requests, and X answered {paid.total()}")
        return faults

    def _paid(self):
        """By path, and by place in the timeline, which is the start of the stand-in's token."""
        answered = [each for each in self._server.requests if each.answer and each.answer.status == 200]
        return Counter((each.path, each.query.get("pagination_token", "0z").partition("z")[0]) for each in answered)


class Readers(Witness):
    """Each gets one message. Where that is in doubt the retry fails once and says so, and nothing is resent."""

    def __init__(self, mailbox, hook, addresses):
        self._mailbox, self._hook = mailbox, hook
        self._due = {"email": Counter(addresses), "webhook": Counter(["webhook"])}
        self.in_doubt = []

    def forget(self):
        self._mailbox.envelopes.clear()
        self._hook.payloads.clear()

    def retry(self, bench, job):
        left, ending = _statuses(bench), bench.run(job)
        error, message, _ = ending.detail if ending.state == "failed" else (None, "", None)
        bench.finish(job)  # As after a clear.
        statuses, faults = _statuses(bench), []
        self.in_doubt = [channel for channel, status in left.items() if status == "sending"]
        got = {
            "email": Counter(address for envelope in self._mailbox.envelopes for address in envelope.rcpt_tos),
            "webhook": Counter("webhook" for _ in self._hook.payloads),
        }
        for channel, due in self._due.items():
            is_in_doubt = channel in self.in_doubt
            if twice := got[channel] - due:
                faults.append(f"{min(twice)} got it twice")
            if not is_in_doubt and (missed := due - got[channel]):
                faults.append(f"{min(missed)} never got it")
            if statuses.get(channel) != ("unknown" if is_in_doubt else "sent"):
                faults.append(f"the {channel} was left {left.get(channel)}, and is now {statuses.get(channel)}")
            if is_in_doubt and not (error is XbookError and f"--again --channel {channel}" in message):
                faults.append(f"the doubt about the {channel} was not reported: {message}")
        if error and not self.in_doubt:
            faults.append(f"the retry failed with nothing in doubt: {message}")
        return faults


def _statuses(bench):
    with closing(bench.connect()) as db:
        return dict(db.rows("SELECT channel, status FROM xbook.deliveries"))

"""Sends one message on one channel, at most once."""

import logging
from time import sleep

from xbook.config.settings import Config
from xbook.errors import XbookError
from xbook.stages.deliver import mail, webhook
from xbook.stages.deliver.channel import Busy, Issue, NoAnswer, Notice
from xbook.stages.deliver.ledger import Entry
from xbook.stages.deliver.letter import letter_for
from xbook.stages.deliver.slack import payload_for
from xbook.storage.store import Store

_PAUSE_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 30

log = logging.getLogger(__name__)


def send_once(store: Store, config: Config, entry: Entry, content: Issue | Notice, *, again: bool = False) -> None:
    """The caller holds `entry.alone()`."""
    status = None if again else entry.status
    doubt = "It may have arrived, so it is not sent again."
    if status == "unknown":
        log.warning("The %s of edition %s got no answer. %s", entry.channel, entry.edition, doubt)
    if status in ("sent", "unknown"):
        return
    try:
        if status == "sending":
            raise NoAnswer("A run ended while it was sending.")
        remark = _send_patiently(store, config, entry, content, again)
    except NoAnswer as error:
        entry.record("unknown", str(error))
        command = f"xbook deliver {entry.edition} --again --channel {entry.channel}"
        raise NoAnswer(f"{error} {doubt}" + f" If it did not, run `{command}`." * isinstance(content, Issue)) from None
    except XbookError as error:
        entry.record("failed", str(error))
        raise
    entry.record("sent", remark)
    if remark:
        log.warning("%s", remark)
    log.info("sent the %s by %s", "notice" if isinstance(content, Notice) else "edition", entry.channel)


def _send_patiently(store: Store, config: Config, entry: Entry, content: Issue | Notice, afresh: bool) -> str | None:
    """One more try here, because an approval has no Airflow to retry it."""
    try:
        return _send(store, config, entry, content, afresh)
    except Busy as busy:
        pause = _PAUSE_SECONDS if busy.seconds is None else busy.seconds
        if pause > _LONGEST_PAUSE_SECONDS:
            raise
        entry.record("failed", str(busy))
    sleep(pause)
    return _send(store, config, entry, content, False)


def _send(store: Store, config: Config, entry: Entry, content: Issue | Notice, afresh: bool) -> str | None:
    entry.begin(afresh=afresh)
    if entry.channel == "email" and (settings := config.delivery.email):
        letter = letter_for(content, settings, config.book_settings.title)
        return mail.send_mail(mail.mail_server(store.endpoint("smtp")), settings, letter, entry)
    if not entry.reached:
        webhook.post(webhook.webhook_address(store.endpoint("webhook")), payload_for(content), entry)
    return None

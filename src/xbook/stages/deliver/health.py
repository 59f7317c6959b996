"""Checks the channels for `xbook doctor`, and sends nothing."""

from collections.abc import Callable

from xbook.book.wording import counted
from xbook.config.delivery import Delivery
from xbook.errors import XbookError
from xbook.stages.deliver.mail import mail_server, session
from xbook.stages.deliver.webhook import webhook_address
from xbook.storage.endpoints import Connections, find_endpoint


def check_channels(settings: Delivery, connections: Connections) -> str:
    def email() -> str:
        server = mail_server(find_endpoint("smtp", connections))
        with session(server):
            recipients = counted(len(settings.email.to if settings.email else ()), "recipient")
            return f"{server} {'takes the login' if server.user else 'answers'}, for {recipients}."

    def webhook() -> str:
        webhook_address(find_endpoint("webhook", connections))
        return "The webhook's address is well formed. It was not called, since that would post."

    checks: dict[str, Callable[[], str]] = {"email": email, "webhook": webhook}
    findings, faults = [], []
    for channel in settings.channels:
        try:
            findings.append(checks[channel]())
        except XbookError as fault:
            faults.append(str(fault))
    if faults:
        raise XbookError("\n".join([*faults, *findings]))
    return "\n".join(findings)

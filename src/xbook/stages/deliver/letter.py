"""An edition or a notice as an e-mail."""

from datetime import UTC, datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid, quote

from xbook.book.short_text import clipped
from xbook.config.delivery import Email
from xbook.render.short import newsletter_html, newsletter_text, parts_of
from xbook.stages.deliver.channel import Issue, Notice

# Gmail clips a message at 102 KB.
MOST_BYTES = 100_000

_LONGEST_SUBJECT = 200
_LONGEST_NAME = 60
_SEVEN_BIT = SMTP.clone(cte_type="7bit")


def letter_for(content: Issue | Notice, settings: Email, sender_name: str) -> bytes:
    """A newsletter too large for a message loses its last paragraphs."""
    if isinstance(content, Notice):
        message = _headed(content.subject, settings, sender_name)
        message.set_content(content.subject)
        return message.as_bytes()
    book, parts = content.book, parts_of(content.book, "newsletter")
    while True:
        message = _headed(content.subject, settings, sender_name)
        message.set_content(newsletter_text(book, parts, content.link))
        message.add_alternative(newsletter_html(book, parts, content.link, content.library), subtype="html")
        if len(letter := message.as_bytes()) < MOST_BYTES or not parts:
            return letter
        parts = parts[:-1]


def _headed(subject: str, settings: Email, sender_name: str) -> EmailMessage:
    message = EmailMessage(policy=_SEVEN_BIT)
    message["Subject"] = _header_text(subject, _LONGEST_SUBJECT)
    # The library drops the quotes and escapes of a name that outgrows its line, so the escapes count.
    name = clipped(_header_text(sender_name, _LONGEST_NAME), _LONGEST_NAME, lambda text: len(quote(text)))
    message["From"] = Address(name, addr_spec=settings.sender)
    message["To"] = settings.to[0] if len(settings.to) == 1 else "undisclosed-recipients:;"
    message["Date"] = datetime.now(UTC)
    message["Message-ID"] = make_msgid(domain=settings.sender.partition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    return message


def _header_text(text: str, most: int) -> str:
    """On one line. The library would decode an encoded word, and one can hold a line break."""
    return clipped(text, most).replace("=?", "= ?")

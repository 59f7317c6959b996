"""Sends over SMTP. Errors give the server's codes and never its words, which can repeat a login."""

import ipaddress
import smtplib
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from xbook.config.delivery import Email
from xbook.errors import InputError, XbookError
from xbook.stages.deliver.channel import TIMEOUT_SECONDS, Busy, NoAnswer, Progress
from xbook.storage.endpoints import Endpoint

_SETTING = "XBOOK_SMTP_URL and XBOOK_SMTP_PASSWORD, or the connection xbook_smtp"
_PORTS = {"smtp": 587, "smtps": 465}
# A server must take 100.
_RECIPIENTS_A_MESSAGE = 50


@dataclass(frozen=True)
class MailServer:
    scheme: str
    host: str
    port: int
    is_plain_allowed: bool
    user: str
    password: str = field(repr=False)

    def __str__(self) -> str:
        return f"The mail server {self.host}:{self.port}"


def mail_server(endpoint: Endpoint) -> MailServer:
    if not endpoint.url:
        raise InputError(f"delivery.email needs a mail server. Set {_SETTING}.")
    try:
        url = urlsplit(endpoint.url)
        host, port = (url.hostname or "").encode("idna").decode(), url.port or _PORTS.get(url.scheme)
        if not (host and port and url.scheme in _PORTS and url.query in ("", "tls=off") and url.path in ("", "/")):
            raise ValueError
    except ValueError:
        raise InputError(f"The mail server's address must be like smtp://user@host:587. Check {_SETTING}.") from None
    user, password = unquote(url.username or ""), endpoint.secret or unquote(url.password or "")
    if bool(user) != bool(password) or not (user + password).isascii():
        raise InputError(
            f"A mail login needs a user, as in smtp://user@host, and a password, in ASCII. Check {_SETTING}."
        )
    return MailServer(
        url.scheme, host, port, _is_loopback(host) or (url.query == "tls=off" and not user), user, password
    )


def send_mail(server: MailServer, settings: Email, letter: bytes, progress: Progress) -> str | None:
    """Returns a remark, if some addresses were refused for good."""
    reached = set(progress.reached)
    waiting = [address for address in dict.fromkeys(settings.to) if address not in reached]
    refusals: list[int] = []
    with session(server) as smtp:
        for start in range(0, len(waiting), _RECIPIENTS_A_MESSAGE):
            batch = waiting[start : start + _RECIPIENTS_A_MESSAGE]
            refusals += _send_batch(smtp, settings.sender, batch, letter, progress)
    if not refusals:
        return None
    remark = f"{server} refused {len(refusals)} of the addresses ({min(refusals)}). Check delivery.email.to."
    if min(refusals) < 500:
        raise Busy(remark)
    if not progress.reached:
        raise XbookError(remark)
    return remark


@contextmanager
def session(server: MailServer) -> Iterator[smtplib.SMTP]:
    """Connected, encrypted and logged in."""
    try:
        with closing(_connected(server)) as smtp:
            _secure(smtp, server)
            if server.user:
                smtp.login(server.user, server.password)
            yield smtp
            with suppress(OSError):
                smtp.quit()
    except smtplib.SMTPResponseException as refusal:
        if refusal.smtp_code < 500:
            raise Busy(f"{server} is busy ({refusal.smtp_code}).") from None
        if isinstance(refusal, smtplib.SMTPAuthenticationError):
            raise XbookError(f"{server} refused the login ({refusal.smtp_code}). Check {_SETTING}.") from None
        raise XbookError(f"{server} refused the message ({refusal.smtp_code}). Check delivery.email.sender.") from None
    except ssl.SSLCertVerificationError as error:
        fix = "Name its authority in SSL_CERT_FILE."
        raise XbookError(f"{server} has a certificate that is not trusted ({error.verify_message}). {fix}") from None
    except smtplib.SMTPNotSupportedError:
        raise XbookError(f"{server} offers no login. Check {_SETTING}.") from None
    except OSError as error:
        raise Busy(f"{server} failed: {error.strerror or type(error).__name__}. Check {_SETTING}.") from None


def _connected(server: MailServer) -> smtplib.SMTP:
    if server.scheme == "smtps":
        return smtplib.SMTP_SSL(server.host, server.port, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context())
    return smtplib.SMTP(server.host, server.port, timeout=TIMEOUT_SECONDS)


def _secure(smtp: smtplib.SMTP, server: MailServer) -> None:
    smtp.ehlo_or_helo_if_needed()
    if server.scheme == "smtps":
        return
    if smtp.has_extn("starttls"):
        smtp.starttls(context=ssl.create_default_context())
        smtp.ehlo_or_helo_if_needed()
    elif not server.is_plain_allowed:
        raise XbookError(f"{server} offers no STARTTLS. Use smtps://, or add ?tls=off for a relay with no login.")


def _send_batch(smtp: smtplib.SMTP, sender: str, batch: Sequence[str], letter: bytes, progress: Progress) -> list[int]:
    """Returns the code of each refused address."""
    _require_ok(*smtp.mail(sender))
    codes = {address: smtp.rcpt(address)[0] for address in batch}
    accepted = [address for address, code in codes.items() if code in (250, 251)]
    if accepted:
        progress.leaving()
        try:
            _require_ok(*smtp.data(letter))
        except smtplib.SMTPResponseException:
            raise
        except OSError:
            raise NoAnswer("The mail server took the message and did not answer.") from None
        progress.answered(accepted)
    else:
        smtp.rset()
    return [code for address, code in codes.items() if address not in accepted]


def _require_ok(code: int, words: bytes) -> None:
    if code != 250:
        raise smtplib.SMTPResponseException(code, words)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""Posts to a webhook. Its address is the secret, so no message names it, and httpx, which logs it, is not used."""

import json
import re
import urllib.request
from http.client import HTTPException
from importlib.metadata import version
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from xbook.errors import InputError, XbookError
from xbook.stages.deliver.channel import TIMEOUT_SECONDS, Busy, NoAnswer, Progress
from xbook.storage.endpoints import Endpoint

_SETTING = "XBOOK_WEBHOOK_URL, or the password of the connection xbook_webhook"


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        """Following one would turn the POST into a GET, which succeeds and posts nothing."""


def webhook_address(endpoint: Endpoint) -> str:
    address = endpoint.secret or endpoint.url
    if not address:
        raise InputError(f"delivery.webhook needs an address. Set {_SETTING}.")
    try:
        url = urlsplit(address)
        host = (url.hostname or "").encode("idna")
        if not (re.fullmatch(r"https?://[!-~]+", address) and host and url.port != 0 and url.username is None):
            raise ValueError
    except ValueError:
        raise InputError(
            f"The webhook's address must be a whole https:// one, with no login. Check {_SETTING}."
        ) from None
    return address


def post(address: str, payload: dict[str, object], progress: Progress) -> None:
    headers = {"Content-Type": "application/json", "User-Agent": f"xbook/{version('xbook')}"}
    request = urllib.request.Request(address, json.dumps(payload).encode(), headers)
    progress.leaving()
    try:
        urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
    except HTTPError as refusal:
        refusal.close()
        if refusal.code == 504:
            raise NoAnswer("The webhook's gateway passed the message on and got no answer (504).") from None
        if refusal.code in (408, 429) or refusal.code >= 500:
            wait = re.fullmatch(r"[0-9]{1,6}", refusal.headers.get("Retry-After", ""))
            raise Busy(f"The webhook answered {refusal.code}.", int(wait[0]) if wait else None) from None
        raise XbookError(f"The webhook answered {refusal.code}. Check {_SETTING}.") from None
    except URLError as error:  # Only what happens before the whole request has left is wrapped in one.
        cause = getattr(error.reason, "strerror", None) or type(error.reason).__name__
        raise Busy(f"The webhook is out of reach: {cause}. Check {_SETTING}.") from None
    except (OSError, HTTPException):
        raise NoAnswer("The webhook took the message and did not answer.") from None
    progress.answered(["webhook"])

"""What X means by its errors. It reports one thing in several shapes, some of them with status 200."""

import re
from typing import Literal

from xbook.sources.fetching.failures import FetchStopped, Outage, Refused, Unavailable
from xbook.sources.fetching.http import Reply
from xbook.sources.rows import Row, objects_in

_THEN_CLEAR = "Then run the edition again, or clear its scrape tasks: what was read is kept."


def raise_for_refusal(reply: Reply) -> None:
    body = reply.body or {}
    if reply.status == 200:
        # No results and no missing resource is a failure at X, which must not pass for a quiet day.
        if reply.body is not None and not body.get("data") and not body.get("meta"):
            errors = errors_in(body)
            if not any(unavailable(error) for error in errors):
                raise Outage(f"X sent a reply with no results: {_words(errors) or 'it is empty'}.")
        return
    errors = [body, *errors_in(body)]
    _raise_for_stop(reply.status, errors)
    if reply.status == 429:
        return
    if missing := next(filter(None, map(unavailable, errors)), None):
        raise missing
    hint = "" if reply.body else " Check XBOOK_X_API_URL, which is the address without /2."
    complaint = " ".join(str(error) for error in errors)
    raise Refused(f"X refused the request with {reply.status}: {_words(errors) or 'no reason given'}.{hint}", complaint)


def errors_in(body: Row) -> list[Row]:
    return objects_in(body, "errors")


def subject_of(error: Row) -> str:
    return str(error.get("resource_id") or error.get("value")).lower()


def unavailable(error: Row) -> Unavailable | None:
    """A suspended account has the type of a missing one, and another title."""
    kind, thing = _kind(error), {"user": "account", "list": "list"}.get(str(error.get("resource_type")), "post")
    status: Literal["private", "not_found"] = "not_found"
    if kind == "not-authorized-for-resource":
        status, reason = "private", f"The {thing} is protected."
    elif kind in ("resource-not-found", "resource-unavailable"):
        is_suspended = error.get("title") == "Forbidden" or kind == "resource-unavailable"
        reason = f"The {thing} is suspended or withheld." if is_suspended else f"X has no such {thing}."
    else:
        return None
    return Unavailable(status, reason)


def _raise_for_stop(status: int, errors: list[Row]) -> None:
    names = re.sub("[^a-z ]", "", " ".join(f"{_kind(error)} {error.get('title')}" for error in errors).lower())
    if status == 401:
        raise FetchStopped(
            "X refused the token (401 Unauthorized). Put a valid app bearer token in X_BEARER_TOKEN, "
            f"or in the connection xbook_x. {_THEN_CLEAR}"
        )
    if status == 402 or "credits" in names:
        raise FetchStopped(f"The X credit is spent (CreditsDepleted). Buy more in X's developer console. {_THEN_CLEAR}")
    if "spendcap" in names:
        reset = next((f" on {str(error['reset_date'])[:40]}" for error in errors if error.get("reset_date")), "")
        raise FetchStopped(
            "The X spend cap is reached (SpendCapReached). Raise it in X's developer console, "
            f"or wait until it resets{reset}. {_THEN_CLEAR}"
        )
    if "usagecap" in names:
        period = next((f"{str(error['period'])[:20].lower()} " for error in errors if error.get("period")), "")
        raise FetchStopped(f"X's {period}usage cap is spent (UsageCapExceeded). Wait until it resets. {_THEN_CLEAR}")
    if status == 403 and ("clientforbidden" in names or "unsupportedauthentication" in names):
        raise FetchStopped(
            f"X does not let this token's app make this request (403: {_words(errors)}). "
            f"Check the app's project and access in X's developer console. {_THEN_CLEAR}",
            one_endpoint=True,
        )


def _kind(error: Row) -> str:
    """The host of a type's address has changed over the years, and its last segment has not."""
    return str(error.get("type")).rpartition("/")[2]


def _words(errors: list[Row]) -> str:
    said = (error.get("message") or error.get("detail") or error.get("title") for error in errors)
    return "; ".join(str(words).rstrip(".") for words in said if words)[:400]

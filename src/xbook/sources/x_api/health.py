"""Whether X takes the token, found out as cheaply as can be."""

from contextlib import closing

from xbook.errors import XbookError
from xbook.sources.fetching.failures import FetchStopped, Refused, Unavailable
from xbook.sources.rows import object_in
from xbook.sources.x_api.client import http_for
from xbook.storage.endpoints import Endpoint


def check_access(endpoint: Endpoint) -> str:
    """Needs no database. The usage report is free; where X withholds it, one profile is paid for."""
    with closing(http_for(endpoint)) as http:
        try:
            reply = http.get("/2/usage/tweets", {})
        except (Refused, Unavailable, FetchStopped) as refusal:
            if isinstance(refusal, FetchStopped) and not refusal.one_endpoint:
                raise
            reply = http.get("/2/users/by", {"usernames": "X"})
    usage = object_in(reply.body or {}, "data")
    used, cap = str(usage.get("project_usage")), str(usage.get("project_cap"))
    if not (used.isdecimal() and cap.isdecimal()):
        return "X takes the token."
    if 0 < int(cap) <= int(used):
        raise XbookError(f"X's monthly usage cap of {int(cap):,} posts is spent. Wait until it resets.")
    return f"X takes the token, and has counted {int(used):,} of {int(cap):,} posts this month."

"""A stand-in for Bluesky's public API, with the shapes of the app.bsky lexicons."""

import itertools

from tests.sources.networks.loopback import Answer, Loopback


def stamp(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%S}.000Z"


def link(text, shown, address):
    start = len(text[: text.index(shown)].encode())
    index = {"byteStart": start, "byteEnd": start + len(shown.encode())}
    return {"index": index, "features": [{"$type": "app.bsky.richtext.facet#link", "uri": address}]}


def quote_of(view):
    shown = {key: view[key] for key in ("uri", "cid", "author", "indexedAt")} | {"value": view["record"]}
    return {"$type": "app.bsky.embed.record#view", "record": {"$type": "app.bsky.embed.record#viewRecord"} | shown}


class BlueskyServer(Loopback):
    def __init__(self, clock=None):
        super().__init__(clock)
        self.actors, self.feeds = {}, {}
        self._serials = itertools.count(1)

    def actor(self, handle):
        did = f"did:plc:{handle.partition('.')[0]:a<24}"
        return self.actors.setdefault(did, {"did": did, "handle": handle, "displayName": handle.title(), "labels": []})

    def post(self, handle, at, text, embed=None, parent=None, **record):
        """Returns its postView."""
        author = self.actor(handle)
        view = {
            "$type": "app.bsky.feed.defs#postView",
            "uri": f"at://{author['did']}/app.bsky.feed.post/3k{next(self._serials):011}",
            "cid": "bafyreistandin",
            "author": author,
            "record": {"$type": "app.bsky.feed.post", "text": text, "createdAt": stamp(at)} | record,
            "likeCount": 3,
            "indexedAt": stamp(at),
        } | ({"embed": embed} if embed else {})
        self._add(author, at, {"post": view} | ({"reply": {"root": parent, "parent": parent}} if parent else {}))
        return view

    def repost(self, handle, at, view, **reason):
        by = self.actor(handle)
        reason |= {"$type": "app.bsky.feed.defs#reasonRepost", "by": by, "indexedAt": stamp(at)}
        self._add(by, at, {"post": view, "reason": reason})

    def _add(self, author, at, item):
        self.feeds.setdefault(author["did"], []).append((at, item))

    def delete(self, uri):
        self.feeds = {did: [each for each in feed if each[1]["post"]["uri"] != uri] for did, feed in self.feeds.items()}

    def _thread(self, uri):
        views = (item["post"] for feed in self.feeds.values() for _, item in feed)
        if view := next((view for view in views if view["uri"] == uri), None):
            return Answer(200, {"thread": {"$type": "app.bsky.feed.defs#threadViewPost", "post": view}})
        return Answer(400, {"error": "NotFound", "message": f"Post not found: {uri}"})

    def answer(self, request):
        if request.path == "/xrpc/app.bsky.feed.getPostThread":
            return self._thread(request.query["uri"])
        name = request.query["actor"]
        actor = next((actor for actor in self.actors.values() if name in (actor["did"], actor["handle"])), None)
        if actor is None:
            return Answer(400, {"error": "InvalidRequest", "message": "Profile not found"})
        if request.path == "/xrpc/app.bsky.actor.getProfile":
            return Answer(200, actor | {"followersCount": 7, "followsCount": 2})
        limit, start = int(request.query.get("limit", 50)), int(request.query.get("cursor", 0))
        if request.path != "/xrpc/app.bsky.feed.getAuthorFeed" or not 1 <= limit <= 100:
            return Answer(400, {"error": "InvalidRequest", "message": "Not a request of the lexicons"})
        items = [item for _, item in sorted(self.feeds.get(actor["did"], []), key=lambda each: each[0], reverse=True)]
        cursor = {"cursor": str(start + limit)} if start + limit < len(items) else {}
        return Answer(200, {"feed": items[start : start + limit]} | cursor)

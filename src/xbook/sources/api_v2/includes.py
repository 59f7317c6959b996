"""The users and posts that a page's posts refer to by id."""

from xbook.posts import Profile
from xbook.sources.links import links_in, written_text
from xbook.sources.rows import Row, id_in, object_in, objects_in, text_in


def profile_of(user: Row) -> Profile:
    metrics, bio = object_in(user, "public_metrics"), user.get("description")
    links = links_in(objects_in(object_in(object_in(user, "entities"), "description"), "urls"))
    return Profile(
        handle=text_in(user, "username"),
        network_id=id_in(user, "id"),
        display_name=user.get("name") or None,
        bio=(written_text(bio, links) or None) if isinstance(bio, str) else None,
        follower_count=metrics.get("followers_count"),
        following_count=metrics.get("following_count"),
    )


class Includes:
    """twarc2's flattened rows hold the same objects in place, so they need an empty page only."""

    def __init__(self, page: Row, owner: Profile | None = None) -> None:
        included = object_in(page, "includes")
        self.users = {str(user.get("id")): user for user in objects_in(included, "users")}
        self._posts = {
            str(post.get("id")): post for post in objects_in(page, "data") + objects_in(included, "tweets", "posts")
        }
        self._unavailable = {
            str(error.get("resource_id") or error.get("value"))
            for error in objects_in(page, "errors")
            if error.get("resource_type") != "user"
        }
        self._owner = owner

    def post(self, reference: Row) -> Row | None:
        return reference if "text" in reference else self._posts.get(str(reference.get("id")))

    def is_unavailable(self, post_id: str | None) -> bool:
        return post_id is not None and post_id in self._unavailable

    def user_of(self, post: Row) -> Row | None:
        user = object_in(post, "author", "user") or self.users.get(str(post.get("author_id")))
        if user and "username" in user:
            return user
        # Scripts that save posts add the handle under a key of their own.
        named = (post.get(key) for key in ("username", "handle", "screen_name", "author_username", "author"))
        handle = next((name.removeprefix("@") for name in named if name and isinstance(name, str)), None)
        return {"username": handle, "id": post.get("author_id")} if handle else None

    def author_of(self, post: Row) -> Profile | None:
        """For a post of `data`."""
        user = self.user_of(post)
        if user:
            return profile_of(user)
        owner = self._owner_of(post)
        if owner and not owner.network_id and (author_id := id_in(post, "author_id")):
            return Profile(handle=owner.handle, network_id=author_id)
        return owner

    def handle_of(self, post: Row) -> str | None:
        """For a post of `data`."""
        if user := self.user_of(post):
            return user["username"] if isinstance(user["username"], str) else None
        owner = self._owner_of(post)
        return owner.handle if owner else None

    def handle_by_id(self, user_id: object) -> str | None:
        if user_id is None:
            return None
        if user := self.users.get(str(user_id)):
            return user.get("username")
        return self._owner.handle if self._owner and self._owner.network_id == str(user_id) else None

    def _owner_of(self, post: Row) -> Profile | None:
        owner, author_id = self._owner, post.get("author_id")
        return owner if owner and (author_id is None or owner.network_id in (None, str(author_id))) else None

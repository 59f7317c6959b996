"""Takes what is forgotten out of any record, by walking it. A field added later is scrubbed with no change here."""

from typing import Any, TypeVar

from pydantic import BaseModel

from xbook.memory.analyses import Point
from xbook.posts import Embedded
from xbook.upkeep.forgetting.removal import Removal

Model = TypeVar("Model", bound=BaseModel)

_DROPPED: Any = object()
_AUTHORS = ("handle", "speaker")
_NAMES = ("name", "topic")


class Scrubber:
    """A part that belongs to a forgotten post or account goes, with whatever cannot exist without it."""

    def __init__(self, removal: Removal, *, read_it: bool) -> None:
        """`read_it` says that the record was made from the removed posts, so its names may be their phrases."""
        self._removal, self._tombstones, self._read_it = removal, removal.tombstones, read_it

    def scrubbed(self, record: Model) -> Model:
        """The record itself stays, so a text of its own that must go is emptied."""
        fields = {name: self._field(record, name) for name in type(record).model_fields}
        return record.model_copy(update={name: "" if kept is _DROPPED else kept for name, kept in fields.items()})

    def _value(self, value: object) -> Any:
        match value:
            case Embedded():
                return self._tombstones.cleaned_copy(value)
            case BaseModel():
                return self._record(value)
            case tuple() | list():
                return type(value)(kept for item in value if (kept := self._value(item)) is not _DROPPED)
            case dict():
                pairs = ((self._value(key), self._value(item)) for key, item in value.items())
                return {key: item for key, item in pairs if key is not _DROPPED and item is not _DROPPED}
            case str() if value in self._tombstones.post_ids or self._removal.shows_in(value):
                return _DROPPED
        return value

    def _record(self, record: BaseModel) -> Any:
        if self._is_forgotten(record):
            return _DROPPED
        fields = {name: self._field(record, name) for name in type(record).model_fields}
        is_baseless = getattr(record, "post_ids", None) and not fields["post_ids"]
        return _DROPPED if is_baseless or _DROPPED in fields.values() else record.model_copy(update=fields)

    def _is_forgotten(self, record: BaseModel) -> bool:
        if isinstance(record, Point):
            return any(key in self._tombstones.post_ids or key in self._removal.carriers for key in record.post_ids)
        authors = (getattr(record, name, None) for name in _AUTHORS)
        post_id = getattr(record, "post_id", None)
        return post_id in self._tombstones.post_ids or any(map(self._tombstones.has_handle, authors))

    def _field(self, record: BaseModel, name: str) -> Any:
        value, declared = getattr(record, name), type(record).model_fields[name]
        kept = self._text(record, name, value) if isinstance(value, str) else self._value(value)
        if kept is not _DROPPED:
            return kept
        if type(None) in getattr(declared.annotation, "__args__", ()):
            return None
        return _DROPPED if declared.is_required() else declared.get_default(call_default_factory=True)

    def _text(self, record: BaseModel, name: str, text: str) -> Any:
        masked = self._tombstones.masked(text)
        # The words of a post that stays are its own, whoever else said them too.
        if hasattr(record, "post_id") and name in ("text", "url"):
            return masked
        if name in _NAMES and self._read_it and not hasattr(record, "about") and self._removal.gave(text):
            return _DROPPED
        if name.endswith(("_id", "_to")):
            return self._value(text)
        is_stale = text in self._removal.stale_names or self._removal.wording.is_repeated_in(text)
        return _DROPPED if is_stale and name != "title" else masked

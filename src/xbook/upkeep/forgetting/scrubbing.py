"""Takes what is forgotten out of any record, by walking it. A field added later is scrubbed with no change here."""

from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from xbook.book.text import (
    BlockQuote,
    Bullets,
    Citation,
    Figure,
    Heading,
    Label,
    Mention,
    Paragraph,
    Quote,
    Span,
    Words,
)
from xbook.memory.analyses import Point
from xbook.posts import Embedded
from xbook.upkeep.forgetting.prose import Cutter
from xbook.upkeep.forgetting.removal import HANDLE_FIELDS, REMOVED, Removal

Model = TypeVar("Model", bound=BaseModel)

_DROPPED: Any = object()
_AUTHORS = ("handle", "speaker")
_SUBSTANCE = ("post_ids", "spans", "parts")
_NAMES = ("name", "topic")
# Their keys are words of ours, such as "insight" or "editor", which could be someone's handle too.
_FIXED_KEYS = ("scores", "reasons", "models", "sentiment", "kinds")


class Scrubber:
    """A part that belongs to a forgotten post or account goes, with whatever cannot exist without it."""

    def __init__(self, removal: Removal, *, read_it: bool, by_model: bool = False) -> None:
        """`read_it` says that the record was made from the removed posts, so its names may be their phrases."""
        self._removal, self._tombstones, self._read_it = removal, removal.tombstones, read_it
        self._cutter = Cutter(removal, by_model=by_model)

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
            case (Heading() | Paragraph() | Bullets() | BlockQuote(), *_) if isinstance(value, tuple):
                return tuple(map(self.scrubbed, self._cutter.blocks(value)))
            case (Words() | Label() | Mention() | Figure() | Citation() | Quote(), *_) if isinstance(value, tuple):
                return tuple(map(self._masked, self._cutter.line(value)))
            case tuple() | list():
                return type(value)(kept for item in value if (kept := self._value(item)) is not _DROPPED)
            case dict():
                keys = (key for key in value if not (isinstance(key, str) and self._tombstones.has_handle(key)))
                pairs = ((self._value(key), self._value(value[key])) for key in keys)
                return {key: item for key, item in pairs if key is not _DROPPED and item is not _DROPPED}
            case str() if value in self._tombstones.post_ids or self._removal.shows_in(value):
                return _DROPPED
        return value

    def _record(self, record: BaseModel) -> Any:
        if self._is_forgotten(record):
            return _DROPPED
        engine = getattr(record, "engine", None)
        inner = Scrubber(self._removal, read_it=self._read_it, by_model=engine == "model") if engine else self
        fields = {name: inner._field(record, name) for name in type(record).model_fields}
        is_baseless = any(getattr(record, name, None) and not fields[name] for name in _SUBSTANCE)
        return _DROPPED if is_baseless or _DROPPED in fields.values() else record.model_copy(update=fields)

    def _masked(self, span: Span) -> Span:
        is_text = isinstance(span, Words | Quote)
        return span.model_copy(update={"text": self._tombstones.masked(span.text)}) if is_text else span

    def _is_forgotten(self, record: BaseModel) -> bool:
        if isinstance(record, Point):
            return any(key in self._tombstones.post_ids or key in self._removal.carriers for key in record.post_ids)
        authors = (getattr(record, name, None) for name in _AUTHORS)
        post_id = getattr(record, "post_id", None)
        return post_id in self._tombstones.post_ids or any(map(self._tombstones.has_handle, authors))

    def _field(self, record: BaseModel, name: str) -> Any:
        value, declared = getattr(record, name), type(record).model_fields[name]
        if name in _FIXED_KEYS and isinstance(value, dict):
            return {key: REMOVED if self._value(item) is _DROPPED else item for key, item in value.items()}
        kept = self._text(record, name, value) if isinstance(value, str) else self._value(value)
        if kept is not _DROPPED:
            return kept
        if type(None) in get_args(declared.annotation):
            return None
        return _DROPPED if declared.is_required() else declared.get_default(call_default_factory=True)

    def _text(self, record: BaseModel, name: str, text: str) -> Any:
        masked = self._tombstones.masked(text)
        # The words of a post that stays are its own, whoever else said them too.
        if hasattr(record, "post_id") and name in ("text", "url"):
            return masked
        if name in _NAMES and self._read_it and self._removal.gave(text):
            return _DROPPED
        if name in HANDLE_FIELDS and self._tombstones.has_handle(text):
            return _DROPPED
        if name.endswith("post_id"):
            return _DROPPED if text in self._tombstones.post_ids else text
        is_stale = text in self._removal.stale_names or self._removal.wording.is_repeated_in(text)
        # Books replace these themselves, knowing whose story each is.
        is_title = name == "title" or isinstance(record, Heading)
        return _DROPPED if is_stale and not is_title else masked

"""Fits a request into a role's context limit."""

from collections.abc import Sequence

from xbook.llm.json_text import compact_json
from xbook.llm.request import Item, Request, Unanswered
from xbook.llm.tokens import estimate_tokens

COMPACT_ABOVE = 0.7
_MATERIAL_FRAMING = estimate_tokens(',"material_omitted":1000000,"material":[]')


def fitted_json(request: Request, *, comfortable: int, most: int) -> str:
    """Material is compacted until the text is within `comfortable` tokens, and dropped only beyond `most`."""
    frame = frame_tokens(request)
    material = _compacted(request.material, min(comfortable, most) - frame)
    sizes = [_size(entry) for entry in material]
    total, omitted = frame + sum(sizes), 0
    # The last entry stays: with none, the model would have nothing to go on.
    while total > most and omitted < len(material) - 1:
        total -= sizes[omitted]
        omitted += 1
    if total > most:
        raise Unanswered("the prompt does not fit the role's entry in context_limits, even compacted", "too_long")
    return _as_json(request, material[omitted:], omitted)


def frame_tokens(request: Request) -> int:
    """All but the material."""
    return estimate_tokens(_as_json(request, [], 0)) + _MATERIAL_FRAMING


def split_to_fit(items: Sequence[Item], room: int, most: int | None = None) -> list[list[Item]]:
    """Keeps the order. An item that is larger than `room` gets a batch to itself."""
    batches: list[list[Item]] = []
    used = 0
    for item in items:
        size = _size(item.full)
        if not batches or used + size > room or len(batches[-1]) == most:
            batches.append([])
            used = 0
        batches[-1].append(item)
        used += size
    return batches


def _compacted(items: Sequence[Item], room: int) -> list[object]:
    material = [item.full for item in items]
    excess = sum(map(_size, material)) - room
    for index, item in enumerate(items):
        if excess <= 0:
            break
        material[index] = item.brief
        excess -= _size(item.full) - _size(item.brief)
    return material


def _size(entry: object) -> int:
    return estimate_tokens(compact_json(entry)) + 1


def _as_json(request: Request, material: Sequence[object], omitted: int) -> str:
    """From stable to changing, so that endpoints can cache the start."""
    parts = {
        "config": request.config,
        "outline": request.outline,
        "task": request.task,
        "material_omitted": omitted,
        "material": material,
    }
    return compact_json({name: part for name, part in parts.items() if part})

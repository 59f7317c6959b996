"""An edition or a notice as a message for Slack. Mattermost and the like read its `text`."""

import re
from html import escape

from xbook.book.short_text import MOST_CHAPTERS, ShortText, as_line, clipped
from xbook.book.text import cited_in
from xbook.book.wording import counted
from xbook.render.front_matter import FrontMatter
from xbook.stages.deliver.channel import Issue, Notice

_LONGEST_HEADER = 150
_LONGEST_LINE = 1200
_LONGEST_ADDRESS = 300
_MOST_SOURCES = 3
# Where a mention, a channel, a link or an emoji's name would form, an invisible word joiner goes in.
_ACTIVE = re.compile(r"(?<=[@#~])(?=\w)|(?<=[\w]:)(?=\S)|(?<=\S\.)(?=[^\W\d_]{2})|(?<=\])(?=[(\[:])")
_EMPHASIS = re.compile(r"[*`|~]|(?<![^\W_])_|_(?![^\W_])")
_LOOKALIKES = {"*": "∗", "`": "ˋ", "|": "∣", "~": "∼", "_": "＿"}


def payload_for(content: Issue | Notice) -> dict[str, object]:
    quiet = {"unfurl_links": False, "unfurl_media": False}
    if isinstance(content, Notice):
        return {"text": _inert(content.subject), **quiet}
    book, text, front = content.book, ShortText(content.book), FrontMatter(content.book)
    addresses = {source.post_id: source.url for source in book.sources}
    sections = []
    for chapter in book.chapters[:MOST_CHAPTERS]:
        title = f"*<{content.link}#chapter-{chapter.number}|{_inert(text.title(chapter.number))}>*"
        line = _inert(as_line(chapter.summary))
        cited = (addresses.get(post_id) for post_id in cited_in(chapter.content[-1:])[:_MOST_SOURCES])
        links = "".join(f" <{escape(url)}|post>" for url in cited if url and len(url) <= _LONGEST_ADDRESS)
        # A line too long for Slack is left out, since cutting it could cut a quote.
        sections.append(f"{title}\n{line}{links}" if len(line) <= _LONGEST_LINE else title)
    more = len(book.chapters) - MOST_CHAPTERS
    sections.append(f"<{content.link}|Read the whole edition>" + f", with {counted(more, 'more chapter')}" * (more > 0))
    sections.append(_inert(clipped(f"{front.revision_note} {front.coverage_line}", _LONGEST_LINE)))
    header = clipped(content.subject, _LONGEST_HEADER)
    marked = [{"type": "mrkdwn", "text": section, "verbatim": True} for section in sections]
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": header, "emoji": False}},
        *({"type": "section", "text": section} for section in marked[:-1]),
        {"type": "context", "elements": marked[-1:]},
    ]
    return {"text": "\n\n".join([f"*{_inert(header)}*", *sections]), "blocks": blocks, **quiet}


def _inert(text: str) -> str:
    """Slack can escape only <, > and &, so the marks of emphasis give way to ones that look alike."""
    unmarked = _EMPHASIS.sub(lambda mark: _LOOKALIKES[mark[0]], _ACTIVE.sub("\u2060", text))
    return escape(unmarked, quote=False)

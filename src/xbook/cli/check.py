"""xbook check."""

from pathlib import Path

import click

from xbook.book.markdown_check import Stored, check_markdown
from xbook.book.markdown_parse import parse_markdown
from xbook.book.wording import counted
from xbook.cli.output import result
from xbook.cli.services import opened_store
from xbook.config.storage import Storage, is_in_bucket
from xbook.errors import InputError
from xbook.memory.drafts import quoted_fragments
from xbook.memory.posts import former_handles, load_posts
from xbook.storage.bucket import Bucket
from xbook.storage.s3 import client_from_environment


@click.command()
@click.argument("path", metavar="BOOK.md", type=click.Path(dir_okay=False))
def check(path: str) -> None:
    """Check every quote, speaker and citation of a book against the stored posts. It may be an s3:// address."""
    try:
        book = parse_markdown(_text_at(path))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Name a book.md, saved as UTF-8.") from None
    if not book.is_book:
        raise InputError(f"{path} has no quotes or list of sources. Name a book.md that xbook made.")
    with opened_store() as store:
        db, post_ids = store.db, book.post_ids
        stored = Stored(load_posts(db, post_ids), former_handles(db, post_ids), quoted_fragments(db, post_ids))
    findings = check_markdown(book, stored)
    for fault in findings.faults:
        result(f"{path}, {fault}")
    checked = f"{counted(findings.checked, 'quote')} and {counted(len(book.sources), 'source')}"
    result(f"Checked {checked}: {counted(len(findings.faults), 'fault')}.")
    if findings.faults:
        raise SystemExit(1)


def _text_at(address: str) -> str:
    if is_in_bucket(address):
        folder, _, name = address.rpartition("/")
        content = Bucket(folder, Storage().connection, client_from_environment).read(name)
        if content is not None:
            return content.decode("utf-8-sig")
    elif Path(address).exists():
        return Path(address).read_text(encoding="utf-8-sig")
    raise InputError(f"{address} does not exist. Name a book.md, as `xbook run` prints it.")

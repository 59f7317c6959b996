"""xbook forget."""

from pathlib import Path

import click

from xbook.book.wording import counted, series
from xbook.cli.output import result, say
from xbook.cli.services import config_option, opened_store
from xbook.config.loading import load_config
from xbook.errors import InputError
from xbook.memory.drafts import why_no_draft
from xbook.memory.tombstones import load_tombstones
from xbook.storage.ownership import require_some_books
from xbook.upkeep import forgetting

_LINES = {
    "Removed {}.": ("account", "post", "stance", "claim", "transcript"),
    "Cleaned {}.": ("other post", "theme name", "raw file", "log"),
}


@click.command()
@click.argument("names", metavar="TARGET...", nargs=-1)
@click.option("--post", "posts", multiple=True, metavar="ID", help="A post's id or address. May be repeated.")
@click.option("--account", "accounts", multiple=True, metavar="HANDLE", help="An account. May be repeated.")
@config_option
def forget(names: tuple[str, ...], posts: tuple[str, ...], accounts: tuple[str, ...], config_file: Path | None) -> None:
    """Remove posts or accounts from the store and the books, for good.

    A TARGET is a post's id or address, an @handle, or a profile's address. This cannot be undone.
    """
    if not (names or posts or accounts):
        raise InputError("Name what to forget: a post's id or address, an @handle, or a profile's address.")
    config = load_config(config_file)
    with opened_store() as store:
        require_some_books(store)
        targets = [
            *(forgetting.parse_target(store.db, text) for text in names),
            *(forgetting.parse_target(store.db, text, "post") for text in posts),
            *(forgetting.parse_target(store.db, text, "account") for text in accounts),
        ]
        outcome = forgetting.forget(store, config, targets)
        configured = list(filter(load_tombstones(store.db).has_account, config.target_accounts))
        _report(outcome, [store.artifacts.location(folder) for folder in outcome.rewritten])
        for edition in outcome.undrafted:
            result(why_no_draft(store.db, edition))
    result(f"Forgotten, and kept out from now on: {series(list(dict.fromkeys(map(str, targets))))}.")
    for account in configured:
        say(f"Warning: @{account.handle} is still in target_accounts. Runs skip it; remove it from the config.")


def _report(outcome: forgetting.Outcome, places: list[str]) -> None:
    for frame, nouns in _LINES.items():
        if counts := [counted(outcome.removed[noun], noun) for noun in nouns if noun in outcome.removed]:
            result(frame.format(series(counts)))
    for place in places:
        result(f"Rewrote {place}")
    if not (outcome.removed or outcome.rewritten or outcome.undrafted):
        result("Nothing of it was stored.")

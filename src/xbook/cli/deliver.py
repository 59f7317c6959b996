"""xbook deliver."""

from pathlib import Path
from typing import get_args

import click

from xbook.cli.output import result
from xbook.cli.services import config_option, edition_argument, opened_store
from xbook.config.delivery import Channel
from xbook.config.loading import config_path, load_config
from xbook.errors import InputError
from xbook.memory.drafts import published_book
from xbook.render.library import INDEX
from xbook.stages.deliver import deliver_on_request, planned_config


@click.command()
@edition_argument
@click.option("--channel", type=click.Choice(get_args(Channel)), help="Only this one.")
@click.option("--again", is_flag=True, help="Send it even where it has gone.")
@config_option
def deliver(edition: str, channel: Channel | None, again: bool, config_file: Path | None) -> None:
    """Send an edition's current revision where it has not gone, as after a failure, a revision or a backfill."""
    with opened_store() as store:
        book = published_book(store.db, edition)
        if book is None:
            raise InputError(f"Edition {edition} is not published. Run it, or see `xbook review list`.")
        config = load_config(config_file) if config_path(config_file) else None
        if not (config and config.delivery.channels):
            config = planned_config(store.db, edition)
        if channel and channel not in config.delivery.channels:
            raise InputError(f"The config has no delivery.{channel}. Add it, or leave out --channel.")
        deliver_on_request(store, config, edition, [channel] if channel else config.delivery.channels, again=again)
        result(f"library: {store.artifacts.location(INDEX)}")
        select = "SELECT channel, status FROM deliveries WHERE edition = %s AND revision = %s ORDER BY 1"
        for row in store.db.rows(select, [edition, book.revision.number]):
            result(f"{row.channel}: {row.status}")

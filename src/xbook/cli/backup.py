"""xbook backup and xbook restore."""

from pathlib import Path

import click

from xbook.book.wording import counted
from xbook.cli.output import result, say
from xbook.cli.services import FIND_THE_BOOK, config_option, database_url, has_editions, opened_store
from xbook.config.loading import load_config
from xbook.errors import InputError
from xbook.operations import backup as backups
from xbook.storage.store import open_store
from xbook.upkeep.indexing import update_index

folder_argument = click.argument("folder", type=click.Path(path_type=Path))


@click.command()
@folder_argument
def backup(folder: Path) -> None:
    """Copy the database and the artifacts to a new folder."""
    with opened_store() as store:
        if not has_editions(store):
            raise InputError(f"The database holds no edition to back up. {FIND_THE_BOOK}")
        manifest = backups.back_up(store, folder)
    result(f"Backed up the database and {counted(len(manifest.keys), 'file')} to {folder}")


@click.command()
@folder_argument
@config_option
def restore(folder: Path, config_file: Path | None) -> None:
    """Load a backup into an empty database, and the config's storage."""
    config = load_config(config_file)
    with database_url() as url, open_store({"dsn": url}) as store:
        manifest = backups.restore(store, folder, config)
        taken = f"{manifest.taken_at:%Y-%m-%d %H:%M} UTC"
        result(f"Restored the database and {counted(len(manifest.keys), 'file')}, as of {taken}")
        say("Run `xbook forget` again for whatever was forgotten since then.")
        if config.search.backend == "postgres":
            update_index(store, config)
        else:
            # A trial restore must not empty the collection of the book that is still running.
            say("Weaviate was left alone. The next run rebuilds its collection, or `xbook upkeep` does.")

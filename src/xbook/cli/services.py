"""The database that a command works on, and the options that several commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from xbook import resources
from xbook.config.calendar import edition_name
from xbook.local.postgres import embedded_postgres
from xbook.storage.migrations import migrate, require_current_schema
from xbook.storage.ownership import require_one_book
from xbook.storage.store import Store, open_store

config_option = click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The config. Default: XBOOK_CONFIG, else ./config.yaml if there is one.",
)
posts_option = click.option(
    "--posts",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A file or folder of posts, in place of the configured source. May be repeated.",
)
model_option = click.option("--model", metavar="NAME", help="A language model, in place of the config's.")
approve_option = click.option("--approve", is_flag=True, help="Record your approval where an edition needs review.")
refresh_option = click.option(
    "--refresh", is_flag=True, help="Outline again from today's memory, and have a model write afresh."
)
chapter_argument = click.argument("chapter", type=click.IntRange(min=1))
edition_argument = click.argument("edition", metavar="DATE", type=edition_name)


@contextmanager
def database_url() -> Iterator[str]:
    """XBOOK_DATABASE_URL, else the embedded Postgres for as long as the command needs it."""
    given = os.environ.get("XBOOK_DATABASE_URL")
    with nullcontext(given) if given else embedded_postgres(resources.home()) as url:
        yield url


@contextmanager
def opened_store() -> Iterator[Store]:
    """Keeps the embedded database migrated. One that the user named changes only when asked to."""
    with database_url() as url, open_store({"dsn": url}) as store:
        if os.environ.get("XBOOK_DATABASE_URL"):
            require_current_schema(store.db)
        else:
            migrate(store.db)
        require_one_book(store)
        yield store

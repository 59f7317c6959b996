"""xbook sql and xbook migrate."""

import csv
import os
import re
import sys
from contextlib import closing
from pathlib import Path

import click

from xbook import resources
from xbook.cli.output import result, say
from xbook.cli.services import AdvisingCommand, config_option, database_url, opened_store
from xbook.config.loading import load_identity
from xbook.storage import migrations
from xbook.storage.ownership import rename_book
from xbook.storage.read_only import read_only_rows
from xbook.storage.store import open_store

# A spreadsheet runs a cell that starts with =, or with + - or @ and goes on to call something.
_FORMULA = re.compile(r"\s*(?:=|[-+@][^\n]{0,200}?(?:\w\(|\|[^\n]{0,200}!))")


@click.command(cls=AdvisingCommand, advice="Put the whole query in quotes.")
@click.argument("query")
@click.option("--raw", is_flag=True, help="Put no ' before a cell that a spreadsheet would run as a formula.")
def sql(query: str, raw: bool) -> None:
    """Run one read-only query, and print CSV with a header.

    To list the views: xbook sql "SELECT viewname FROM pg_views WHERE schemaname = 'xbook'"
    """
    writer = csv.writer(sys.stdout, lineterminator="\n")
    with opened_store() as store, closing(read_only_rows(store.db, query)) as rows:
        for row in rows:
            writer.writerow(row if raw else [f"'{cell}" if cell and _FORMULA.match(cell) else cell for cell in row])


@click.command()
@config_option
@click.option("--rename", is_flag=True, help="Also record the config's name as this database's and this folder's.")
def migrate(config_file: Path | None, rename: bool) -> None:
    """Create or upgrade xbook's schemas in the database."""
    if config_file and not rename:
        say("Warning: --config is used only with --rename, and never chooses the database.")
    if not os.environ.get("XBOOK_DATABASE_URL"):
        say(f"This is the embedded database of {resources.home()}. For your Airflow's, set XBOOK_DATABASE_URL.")
    with database_url() as url, open_store({"dsn": url}) as store:
        applied = migrations.migrate(store.db)
        if rename:
            rename_book(store, load_identity(config_file).name)
    result("\n".join(f"Applied {name}" for name in applied) or "The schema is up to date.")

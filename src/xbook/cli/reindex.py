"""xbook reindex."""

from pathlib import Path

import click

from xbook.cli.output import result
from xbook.cli.services import config_option, opened_store
from xbook.config.loading import load_config
from xbook.upkeep import reindexing


@click.command()
@config_option
def reindex(config_file: Path | None) -> None:
    """Rebuild the vectors and the search index for embedding.model. If stopped, it resumes."""
    config = load_config(config_file)
    with opened_store() as store:
        reindexing.reindex(store, config)
    result(f"Themes and search now use {config.embedding.model}.")

"""xbook upkeep."""

from pathlib import Path

import click

from xbook.cli.output import result
from xbook.cli.services import config_option, opened_store
from xbook.config.loading import load_config
from xbook.upkeep.consolidation import consolidate
from xbook.upkeep.indexing import update_index
from xbook.upkeep.recheck import recheck
from xbook.upkeep.retention import apply_retention


@click.command()
@config_option
def upkeep(config_file: Path | None) -> None:
    """Consolidate, apply retention, update the index and recheck posts. The DAG xbook_upkeep does the same."""
    config = load_config(config_file)
    with opened_store() as store:
        for step in (consolidate, apply_retention, update_index, recheck):
            step(store, config)
    result("Upkeep is done.")

"""xbook posts."""

import json
from pathlib import Path

import click

from xbook.cli.output import say
from xbook.cli.services import config_option
from xbook.config.loading import load_config
from xbook.sources.files import list_files, read_files
from xbook.sources.scans import refuse_faults


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@config_option
def posts(paths: tuple[Path, ...], config_file: Path | None) -> None:
    """Print the posts in files or folders as JSON Lines, oldest first."""
    load_config(config_file)
    reading = read_files(list_files(paths))
    refuse_faults([fault.message for fault in reading.faults])
    for post in reading.posts:
        row = post.model_dump(mode="json", exclude={"embedded": {"quoted"}, "parent": {"quoted"}})
        if post.embedded and post.embedded.quoted:
            row["embedded"]["quoted"] = post.embedded.quoted.model_dump(exclude={"quoted"})
        print(json.dumps(row, ensure_ascii=False))
    if not reading.posts:
        say("Warning: the files hold no posts.")

"""xbook posts."""

import sys
from pathlib import Path

import click

from xbook.cli.output import say
from xbook.cli.services import config_option
from xbook.config.loading import load_config
from xbook.sources.files import list_files
from xbook.sources.files.reading import sorted_lines
from xbook.sources.scans import refuse_faults


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@config_option
def posts(paths: tuple[Path, ...], config_file: Path | None) -> None:
    """Print the posts in files or folders as JSON Lines, oldest first."""
    source, line = load_config(config_file).source, None
    with sorted_lines(list_files(paths), source) as (faults, lines):
        refuse_faults([fault.message for fault in faults])
        write = sys.stdout.buffer.write
        for line in lines:
            write(line + b"\n")
    sys.stdout.buffer.flush()
    if line is None:
        say("Warning: the files hold no posts.")

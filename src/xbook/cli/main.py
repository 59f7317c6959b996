"""The entry point. Exit 0 is success, 1 a failed run or check, and 2 bad usage or input."""

import errno
import logging
import os
import signal
import sys
from importlib import import_module

import click

from xbook.cli.output import say
from xbook.errors import InputError, XbookError

# Each command's module loads only when it is called.
_COMMANDS = {
    "demo": "running",
    "run": "running",
    "anthology": "anthology",
    "up": "running",
    "posts": "posts",
    "sql": "database",
    "migrate": "database",
    "backup": "backup",
    "restore": "backup",
    "search": "search",
    "upkeep": "upkeep",
    "reindex": "reindex",
    "ask": "ask",
    "reanalyze": "reanalyze",
    "sensitivity": "sensitivity",
    "init": "init",
    "doctor": "doctor",
    "check": "check",
    "review": "review",
    "deliver": "deliver",
    "feedback": "feedback",
    "forget": "forget",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"xbook.cli.{_COMMANDS[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except XbookError as error:
            say(f"Error: {error}")
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            say("Stopped.")
            ctx.exit(130)
        except BrokenPipeError:
            # The reader has what it wanted, as with `xbook posts | head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            place = error.filename or "XBOOK_HOME, XBOOK_CACHE or TMPDIR"
            say(f"Error: {error.strerror}, for {place}. Free some space, then run the command again.")
            ctx.exit(1)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="xbook")
def xbook() -> None:
    """Turns a day of X posts into a cited book, and remembers who held which position."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    logger = logging.getLogger("xbook")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Progress())
    xbook()

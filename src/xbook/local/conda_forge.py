"""Installs programs from conda-forge, with no conda."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock


def install_once(packages: Sequence[str], prefix: Path) -> None:
    """The prefix appears whole or not at all."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if prefix.is_dir():
            return
        scratch = prefix.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            asyncio.run(_install(packages, scratch, prefix))
            (scratch / "prefix").rename(prefix)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


async def _install(packages: Sequence[str], scratch: Path, final_prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        scratch / "prefix",
        cache_dir=scratch / "packages",
        alternative_target_prefix=final_prefix,
        execute_link_scripts=False,
        show_progress=False,
    )

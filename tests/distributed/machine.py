"""A component that has a disk of its own, as a container does."""

import sys
from pathlib import Path

from tests.distributed.component import HOST, Component, fetched

from xbook import resources

DISK = Path("/tmp")
"""Where each machine sees its own folder. All else is read-only to it."""

_NOBODY = "65534"


def machine(command, folder, is_ready, env=None):
    own = {"HOME": "home", "TMPDIR": "scratch", "XBOOK_HOME": "xbook", "XBOOK_CACHE": "cache", "HF_HOME": "models"}
    for name in own.values():
        (folder / name).mkdir(parents=True, exist_ok=True)
    paths = {variable: str(DISK / name) for variable, name in own.items()}
    return Component([*sandbox(folder), *command], folder, is_ready, paths | (env or {}))


def sandbox(folder):
    """Mount, user and host-name namespaces. The network is the host's."""
    hosts = folder / "hosts"
    hosts.write_text(f"{HOST} localhost {folder.name}\n")
    programs = {Path(sys.prefix), Path(sys.base_prefix), resources.bundled("dags").parent, resources.cache()}
    covered = [path for path in sorted(programs) if path.is_relative_to(DISK)]
    return [
        *(fetched("bubblewrap", "bwrap"), "--unshare-user", "--uid", _NOBODY, "--gid", _NOBODY),
        *("--unshare-uts", "--hostname", folder.name),
        *("--ro-bind", "/", "/", "--dev", "/dev", "--bind", folder, DISK, "--chdir", DISK),
        *("--ro-bind", hosts, "/etc/hosts"),
        *(part for path in covered for part in ("--ro-bind", path, path)),
    ]

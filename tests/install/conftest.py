"""A user who is not root and cannot see the checkout, with a clone of its last commit and the wheel built from that."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from tests.plain_postgres import AS_USER, USER, users_folder

CHECKOUT = Path(__file__).parents[2]

# How this machine reaches its package registries.
_PASSED_ON = ("PIP_", "UV_", "HF_", "SSL_", "REQUESTS_", "HTTP_", "HTTPS_", "NO_PROXY", "OMP_", "AWS_EC2_METADATA")


class Site:
    def __init__(self, home):
        self.home = home
        self.env = {name: value for name, value in os.environ.items() if name.upper().startswith(_PASSED_ON)}
        self.env |= {"HOME": str(home), "USER": USER.pw_name, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.uv = shutil.copy(Path(sys.executable).with_name("uv"), home)
        self.clone = home / "clone"
        subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", CHECKOUT, self.clone], check=True)
        self.hand_over(self.clone)
        self.python = next(filter(self._can_run, (Path(sys.executable).resolve(), "/usr/bin/python3")))
        self.run(self.uv, "build", "--wheel", "--python", self.python, "--out-dir", "dist", self.clone)
        (self.wheel,) = (home / "dist").glob("*.whl")

    def run(self, *command, **env):
        done = subprocess.run(command, cwd=self.home, env=self.env | env, capture_output=True, text=True, **AS_USER)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return done.stdout

    def install(self, name, *requirements):
        """Into the named virtual environment. Returns the folder of its programs."""
        if not (self.home / name).exists():
            self.run(self.uv, "venv", "--python", self.python, name)
        self.run(self.uv, "pip", "install", "--python", self.home / name / "bin/python", *requirements)
        return self.home / name / "bin"

    def hand_over(self, folder):
        for path in (folder, *folder.rglob("*")):
            os.lchown(path, USER.pw_uid, -1)

    def _can_run(self, python):
        with suppress(OSError):
            return subprocess.call([python, "-c", "import tomllib"], cwd=self.home, **AS_USER) == 0
        return False


@pytest.fixture(scope="session")
def site():
    if os.environ.get("XBOOK_TEST_INSTALL") != "1":
        pytest.skip("installs xbook and Airflow afresh, for minutes; set XBOOK_TEST_INSTALL=1")
    with users_folder() as home:
        yield Site(home)

import json
import os
import tempfile
from pathlib import Path

import pytest

# Importing Airflow reads its settings and writes to its home, and neither may be the developer's own.
_airflow_home = tempfile.TemporaryDirectory(prefix="xbook-test-airflow-")
for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
    del os.environ[name]
os.environ["AIRFLOW_HOME"] = _airflow_home.name


class Scripted:
    """An environment whose stages are those of scripted/sitecustomize.py."""

    def __init__(self, folder):
        self.home = folder / "home"
        self.config = folder / "config.yaml"
        self.config.write_text("{}")
        self._script = folder / "script.json"
        self.env = {
            "XBOOK_HOME": str(self.home),
            "XBOOK_CONFIG": str(self.config),
            "XBOOK_DATABASE_URL": "never opened",
            "XBOOK_TEST_SCRIPT": str(self._script),
            "PYTHONPATH": os.pathsep.join(
                filter(None, [str(Path(__file__).with_name("scripted")), os.environ.get("PYTHONPATH")])
            ),
        }
        self.expect()

    def expect(self, **script):
        usual = {"handles": ["ada", "bo"], "chapters": [1], "standing": "passed"}
        self._script.write_text(json.dumps(usual | script))


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return Scripted(tmp_path_factory.mktemp("scripted"))

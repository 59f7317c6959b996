"""A whole edition through a real model server. tests/local_model.py starts one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from xbook.resources import bundled

URL, MODEL = os.environ.get("XBOOK_TEST_MODEL_URL"), os.environ.get("XBOOK_TEST_MODEL")
EDITION = "2019-03-04"

pytestmark = [
    pytest.mark.airflow,
    pytest.mark.skipif(not (URL and MODEL), reason="XBOOK_TEST_MODEL_URL and XBOOK_TEST_MODEL name no model server"),
]


def sample_for_a_small_model(folder):
    """A tiny model rambles until it is cut off, so replies are capped and not asked for twice."""
    sample = bundled("include") / "sample"
    config = yaml.safe_load((sample / "config.yaml").read_text())
    config["source"]["files"] = [str(sample / name) for name in config["source"]["files"]]
    for claim in config["claims"]:
        claim["examples"] = str(sample / claim["examples"])
    config["model"] = {"max_output_tokens": 250, "attempts": 1, "max_revisions": 0, "timeout_seconds": 900}
    config["context_limits"] = dict.fromkeys(("analyzer", "synthesizer", "writer", "editor"), 7000)
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(config))
    return path


def test_a_real_model_server_ends_in_a_checked_book(tmp_path):
    env = os.environ | {"XBOOK_HOME": str(tmp_path / "home"), "OPENAI_BASE_URL": URL}

    def xbook(*arguments):
        program = Path(sys.executable).with_name("xbook")
        return subprocess.run([program, *arguments], env=env, check=True, text=True, stdout=subprocess.PIPE).stdout

    xbook("run", "--config", sample_for_a_small_model(tmp_path), "--date", EDITION, "--model", MODEL, "--approve")
    folder = tmp_path / "home" / "books" / EDITION
    book = json.loads((folder / "book.json").read_text())
    calls = xbook("sql", "SELECT prompt, outcome, count(*) AS calls FROM model_calls GROUP BY 1, 2 ORDER BY 1, 2")
    print(calls, *book["fallbacks"], book["cost"], xbook("check", folder / "book.md"), sep="\n")
    assert book["models"]["writer"] == MODEL
    assert any(chapter["quotes"] for chapter in book["chapters"])
    assert ",ok," in calls, "the model answered nothing, so only the fallbacks were tested"

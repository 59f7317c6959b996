"""On PYTHONPATH, replaces the stages with ones that do no work and fail on demand, to test the wiring alone.

They follow the JSON file that XBOOK_TEST_SCRIPT names. Its keys are `handles`, `chapters`, `standing`,
and `faults`, which maps a call such as "scrape ada" to the name of the exception that it raises.
"""

import builtins
import json
import logging
import os
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType, SimpleNamespace

from xbook import errors


def script():
    return json.loads(Path(os.environ["XBOOK_TEST_SCRIPT"]).read_text())


def act(call):
    match script().get("faults", {}).get(call):
        case None:
            pass
        case "warning":
            logging.getLogger("xbook.stages").warning("%s is uneasy", call)
        case "hang":
            time.sleep(3600)
        case "crash":
            os._exit(9)
        case name:
            raise (getattr(errors, name, None) or getattr(builtins, name))(f"{call} went wrong")


def stage(name, result=lambda: None):
    def run(_store, _edition, *key, **_options):
        act(" ".join([name, *map(str, key)]))
        return result()

    return run


def plan_edition(_store, _config, edition, _run):
    act("plan")
    return SimpleNamespace(edition=str(edition), handles=script()["handles"])


def standing(_store, _edition):
    state = script()["standing"]
    return SimpleNamespace(state=state, may_publish=state == "passed", reasons=[])


STORE = SimpleNamespace(
    db=SimpleNamespace(execute=lambda *_: 0, row=lambda *_: (None, 0, 0)), artifacts=SimpleNamespace(location=str)
)

for module_name, members in {
    "storage.store": {"open_store": lambda *_: nullcontext(STORE)},
    "storage.migrations": {"require_current_schema": lambda *_: None},
    "storage.ownership": {"require_own_database": lambda *_: None, "claim_store": lambda *_: None},
    "memory.plans": {"Run": SimpleNamespace},
    "memory.drafts": {"standing": standing},
    "stages.plan": {"plan_edition": plan_edition},
    "stages.scrape": {"scrape_account": stage("scrape")},
    "stages.analyze": {"analyze_account": stage("analyze"), "begin_analysis": lambda *_: None},
    "stages.synthesize": {"synthesize_edition": stage("synthesize", lambda: script()["chapters"])},
    "stages.write": {"write_chapter": stage("write")},
    "stages.edit": {"edit_chapter": stage("edit")},
    "stages.evaluate": {"evaluate_edition": stage("evaluate")},
    "stages.publish": {"publish_edition": stage("publish")},
    "stages.deliver": {"deliver_edition": stage("deliver"), "send_notice": stage("notice")},
}.items():
    module = sys.modules[f"xbook.{module_name}"] = ModuleType(f"xbook.{module_name}")
    vars(module).update(members)

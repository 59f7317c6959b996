"""On PYTHONPATH, empties the daily DAG's tasks. XBOOK_EMPTY_TASKS gives its numbers of accounts and chapters."""

import os
import sys
from importlib.machinery import PathFinder

ACCOUNTS, CHAPTERS = map(int, os.environ["XBOOK_EMPTY_TASKS"].split())


def empty_operators(_module):
    from xbook_operators import account, callbacks, chapter, edition, review

    def returning(value):
        return lambda *_, **__: value

    for operator in (
        account.ScrapeOperator,
        account.AnalyzeOperator,
        chapter.WriteOperator,
        chapter.EditOperator,
        edition.EvaluateOperator,
        edition.PublishOperator,
        edition.DeliverOperator,
        review.ReviewSensor,
        review.PublishTimeSensor,
    ):
        operator.execute = returning(None)
    edition.PlanOperator.execute = returning([f"account{number}" for number in range(ACCOUNTS)])
    edition.SynthesizeOperator.execute = returning(list(range(1, CHAPTERS + 1)))
    review.GateOperator.choose_branch = returning("await_publish_time")
    callbacks.report = returning(None)
    del callbacks.CALLBACKS["on_execute_callback"]


def expect_no_book(module):
    module._conclude = lambda *_: "empty"


PATCHES = {"xbook_operators.dags.daily": empty_operators, "xbook.cli.dag_runs": expect_no_book}


class PatchOnImport(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name not in PATCHES:
            return None
        spec = super().find_spec(name, path, target)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), PATCHES[name](module))
        return spec


sys.meta_path.insert(0, PatchOnImport)

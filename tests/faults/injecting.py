"""The faults, and one trial of a fault: hit a task, retry it, finish the run, and compare."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from tests.faults.services import fill

from xbook.errors import TransientError

TALLY = Counter()
"""The faults that landed and were survived, by fault and task."""

_DRAWS = 12


class Fault:
    """`labels` are the kinds of moment at which it may begin."""

    labels = ("statement", "file", "fsync", "request")

    def strike(self, pid, go_on, chance):
        self.begin()
        go_on()

    def end(self):
        pass

    def has_landed(self, ending):
        return ending.state == "failed"


class Kill(Fault):
    name = "SIGKILL"

    def __init__(self, labels=Fault.labels):
        self.labels = labels

    def strike(self, pid, go_on, chance):
        # Half come a little after the moment, and so inside a statement or a write.
        if len(self.labels) > 1 and chance.random() < 0.5:
            go_on()
            time.sleep(chance.uniform(0, 0.001))
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    def has_landed(self, ending):
        return ending.state == "killed"


class PostgresRestart(Fault):
    name, advice = "Postgres restart", "Postgres"

    def __init__(self, postgres):
        self.begin, self.end = postgres.crash, postgres.start


class FullDisk(Fault):
    name, advice, labels = "full disk", "free space", ("file",)

    def __init__(self, disk):
        self.begin, self.end = lambda: fill(disk), (disk / "ballast").unlink


class Outage(Fault):
    """`switch(True)` takes the service down, and `hits()` counts the requests that it has had or refused."""

    def __init__(self, service, switch, hits, labels=Fault.labels):
        self.name, self.advice, self.labels = f"{service} outage", service, labels
        self._switch, self._hits = switch, hits

    def begin(self):
        self._switch(True)
        self._before = self._hits()

    def end(self):
        self._switch(False)

    def has_landed(self, ending):
        return self._hits() > self._before


def survive(bench, scenario, kind, fault, times=1):
    """Draws moments until `times` faults have landed. One that missed counts for nothing."""
    chance = random.Random(f"{os.environ.get('XBOOK_TEST_FAULTS_SEED')} {scenario.name} {kind} {fault.name}")
    moments = [n for n, label in enumerate(scenario.moments[kind], start=1) if label in fault.labels]
    for moment in chance.sample(moments, min(len(moments), _DRAWS)):
        faults = trial(bench, scenario, kind, fault, moment, chance)
        assert not faults, f"{fault.name} at moment {moment} of {kind}:\n" + "\n".join(faults)
        if faults is not None:
            TALLY[fault.name, kind] += 1
            if not (times := times - 1):
                return
    raise AssertionError(f"{fault.name} never hit {kind}")


def trial(bench, scenario, kind, fault, moment, chance, sabotage=None):
    """What went wrong, or None if the fault missed."""
    (task, state), struck = scenario.before[kind], []
    bench.restore(state)

    def strike(label, pid, go_on):
        struck.append(label)
        fault.strike(pid, go_on, chance)

    rest = replace(scenario.job, tasks=scenario.job.tasks[scenario.job.tasks.index(task) :])
    with bench.reader().polling() as reader:
        ending = bench.run(replace(rest, tasks=[task], stops=range(moment, moment + 1), sabotage=sabotage), strike)
        if not struck:
            return None
        try:
            reader.look()
            if fault.name == "model outage":
                # It lasts until the extractive engine has stood in for the rest of the draft.
                bench.finish(replace(rest, tasks=rest.tasks[1 : rest.tasks.index(("approve",))]))
        finally:
            fault.end()
        if not fault.has_landed(ending):
            return None
        reader.look()
        bench.finish(rest)
    faults = [*_mishandling(fault, ending), *bench.faults_after(scenario, reader)]
    # History rightly keeps what was believed while the extractive engine stood in.
    return [each for each in faults if not (fault.name == "model outage" and "_history differs" in each)]


def _mishandling(fault, ending):
    if ending.state == "failed":
        error, message, traceback = ending.detail
        if not issubclass(error, TransientError):
            yield f"the task did not ask for a retry:\n{traceback}"
        elif fault.advice not in message or "Check" not in message:
            yield f"the message does not name the cause and the fix: {message}"

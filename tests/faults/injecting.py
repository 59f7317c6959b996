"""The faults, and one trial of a fault: hit a task, retry it, finish the run, and compare."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import psycopg2
from tests.faults.bench import EVERY_MOMENT
from tests.faults.services import fill
from tests.faults.witnesses import Witness

from xbook.errors import TransientError

TALLY = Counter()
"""The faults that landed and were survived, by fault and task."""

_DRAWS = 12


class Fault:
    """`labels` are the kinds of moment at which it may begin."""

    labels = ("statement", "file", "fsync", "request")
    remedy = "Check"

    def draw(self, moments, chance):
        return chance.sample(moments, min(len(moments), _DRAWS))

    def strike(self, pid, go_on, chance):
        self.begin()
        go_on()

    def end(self):
        pass

    def has_landed(self, ending):
        return ending.state == "failed"


class Kill(Fault):
    def __init__(self, labels=Fault.labels, name="SIGKILL"):
        self.labels, self.name = labels, name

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


class FullPostgresDisk(Fault):
    """A table that cannot grow fails one statement. A write-ahead log that cannot grow stops the server."""

    advice, labels = "Postgres", ("statement",)

    def __init__(self, postgres, part):
        self.name, self._postgres, self._is_log = f"no room for Postgres's {part}", postgres, part == "log"

    def draw(self, moments, chance):
        """After a miss the task needed no more room, so only an earlier moment can land."""
        while moments:
            yield (moment := chance.choice(moments))
            moments = moments[: moments.index(moment)]

    def begin(self):
        self._before = len(self._postgres.refused_writes())
        if self._is_log:
            # The tables can grow, but the next record needs a new file of 16 MiB.
            fill(self._postgres.disk, room=8 * 2**20)
            with suppress(psycopg2.Error):
                self._postgres.execute("SELECT pg_switch_wal()")
        else:
            fill(self._postgres.disk)

    def end(self):
        (self._postgres.disk / "ballast").unlink()
        self._refused = self._postgres.refused_writes()[self._before :]
        if "PANIC" in self._refused:
            self._postgres.start()

    def has_landed(self, ending):
        # A task that hid a statement's error must be compared too.
        return "PANIC" in self._refused and ending.state == "failed" if self._is_log else "ERROR" in self._refused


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


def survive(bench, scenario, kind, fault, times=1, among=EVERY_MOMENT, witness=None):
    """Draws moments until `times` faults have landed. One that missed counts for nothing."""
    chance = random.Random(f"{os.environ.get('XBOOK_TEST_FAULTS_SEED')} {scenario.name} {kind} {fault.name}")
    moments = [n for n, label in enumerate(scenario.moments[kind], start=1) if label in fault.labels and n in among]
    for moment in fault.draw(moments, chance):
        faults = trial(bench, scenario, kind, fault, moment, chance, witness=witness)
        assert not faults, f"{fault.name} at moment {moment} of {kind}:\n" + "\n".join(faults)
        if faults is not None:
            TALLY[fault.name, kind] += 1
            if not (times := times - 1):
                return
    raise AssertionError(f"{fault.name} never hit {kind}")


def trial(bench, scenario, kind, fault, moment, chance, sabotage=None, witness=None):
    """What went wrong, or None if the fault missed."""
    (task, state), struck = scenario.before[kind], []
    bench.restore(state)
    witness = witness or Witness()
    witness.forget()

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
        outside = witness.retry(bench, rest)
    faults = [*_mishandling(fault, ending), *outside, *bench.faults_after(scenario, reader)]
    # History rightly keeps what was believed while the extractive engine stood in.
    return [each for each in faults if not (fault.name == "model outage" and "_history differs" in each)]


def _mishandling(fault, ending):
    if ending.state == "failed":
        error, message, traceback = ending.detail
        if not issubclass(error, TransientError):
            yield f"the task did not ask for a retry:\n{traceback}"
        elif fault.advice not in message or fault.remedy not in message:
            yield f"the message does not name the cause and the fix: {message}"

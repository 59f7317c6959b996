"""What a command and the process that runs its DAG tell each other."""

from typing import Literal

from pydantic import BaseModel

TaskState = Literal["started", "succeeded", "skipped", "retrying", "failed", "progress", "warning"]


class RunRequest(BaseModel, frozen=True):
    """The DAG's parameters."""

    edition: str
    refresh: bool
    refetch: bool


class TaskEvent(BaseModel, frozen=True):
    """A change in a task's state, or (`progress`, `warning`) a line that xbook logged while it ran.

    `label` is the handle or chapter number of a mapped task. `bad_input` marks an InputError.
    A task that never started, because of a failure or a skip before it, has no event.
    """

    task_id: str
    label: str = ""
    state: TaskState
    message: str = ""
    bad_input: bool = False


class RunEnded(BaseModel, frozen=True):
    succeeded: bool


Message = TaskEvent | RunEnded

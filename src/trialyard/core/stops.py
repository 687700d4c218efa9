"""Why an attempt stopped, and the one table that says whose fault that is."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    """What a check or a trial came to, most decisive first."""

    FAIL = "fail"
    UNDETERMINED = "undetermined"
    REVIEW = "review"
    PASS = "pass"


class Blame(StrEnum):
    """Who answers for a trial that failed or has no verdict."""

    AGENT = "agent"
    INFRASTRUCTURE = "infrastructure"
    TASK = "task"
    GRADER = "grader"


class Stop(StrEnum):
    """Why an attempt ended. It is not the verdict: an agent can do the job and then run out of time."""

    FINISHED = "finished"
    STEP_LIMIT = "step_limit"
    TIME_LIMIT = "time_limit"
    TOKEN_LIMIT = "token_limit"
    COST_LIMIT = "cost_limit"
    CONTEXT_OVERFLOW = "context_overflow"
    OUTPUT_LIMIT = "output_limit"
    CONTENT_FILTER = "content_filter"
    REFUSAL = "refusal"
    AGENT_ERROR = "agent_error"

    OUT_OF_MEMORY = "out_of_memory"
    DISK_LIMIT = "disk_limit"
    PROCESS_LIMIT = "process_limit"
    SANDBOX_DIED = "sandbox_died"

    SANDBOX_NOT_STARTED = "sandbox_not_started"
    NODE_LOST = "node_lost"
    EVICTED = "evicted"
    SANDBOX_KILLED = "sandbox_killed"
    HOST_DISK_FULL = "host_disk_full"
    INTERNAL_ERROR = "internal_error"
    WORKER_DIED = "worker_died"
    MODEL_DOWN = "model_down"
    USER_MODEL_DOWN = "user_model_down"
    SERVICE_DOWN = "service_down"
    STORE_DOWN = "store_down"
    CANCELLED = "cancelled"

    BAD_INITIAL_STATE = "bad_initial_state"
    BAD_SNAPSHOT = "bad_snapshot"
    TOOL_BUG = "tool_bug"

    @property
    def rule(self) -> "StopRule":
        """This stop's row of the policy table."""
        return _POLICY[self]


class StopRule(NamedTuple):
    """What follows from a stop. With no `verdict`, the checks decide on what is left."""

    blame: Blame
    verdict: Verdict | None
    retry: bool


_GRADED = StopRule(Blame.AGENT, None, retry=False)
_FAILED = StopRule(Blame.AGENT, Verdict.FAIL, retry=False)
_SPOILED = StopRule(Blame.INFRASTRUCTURE, Verdict.UNDETERMINED, retry=True)
_BROKEN = StopRule(Blame.TASK, Verdict.UNDETERMINED, retry=False)

_POLICY = {
    Stop.FINISHED: _GRADED,
    Stop.STEP_LIMIT: _GRADED,
    Stop.TIME_LIMIT: _GRADED,
    Stop.TOKEN_LIMIT: _GRADED,
    Stop.COST_LIMIT: _GRADED,
    Stop.CONTEXT_OVERFLOW: _GRADED,
    Stop.OUTPUT_LIMIT: _GRADED,
    Stop.CONTENT_FILTER: _GRADED,
    Stop.REFUSAL: _GRADED,
    Stop.AGENT_ERROR: _GRADED,
    Stop.OUT_OF_MEMORY: _FAILED,
    Stop.DISK_LIMIT: _FAILED,
    Stop.PROCESS_LIMIT: _FAILED,
    Stop.SANDBOX_DIED: _FAILED,
    Stop.SANDBOX_NOT_STARTED: _SPOILED,
    Stop.NODE_LOST: _SPOILED,
    Stop.EVICTED: _SPOILED,
    Stop.SANDBOX_KILLED: _SPOILED,
    Stop.HOST_DISK_FULL: _SPOILED,
    Stop.INTERNAL_ERROR: _SPOILED,
    Stop.WORKER_DIED: _SPOILED,
    Stop.MODEL_DOWN: _SPOILED,
    Stop.USER_MODEL_DOWN: _SPOILED,
    Stop.SERVICE_DOWN: _SPOILED,
    Stop.STORE_DOWN: _SPOILED,
    Stop.CANCELLED: _SPOILED,
    Stop.BAD_INITIAL_STATE: _BROKEN,
    Stop.BAD_SNAPSHOT: _BROKEN,
    Stop.TOOL_BUG: _BROKEN,
}


class Stopped(Exception):
    """Ends an attempt early, from wherever the cause is seen."""

    def __init__(self, stop: Stop, cause: str) -> None:
        super().__init__(stop, cause)
        self.stop = stop
        self.cause = cause


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The most decisive verdict: `fail`, then `undetermined`, `review` and `pass`. None at all is `undetermined`."""
    return min(verdicts, key=list(Verdict).index, default=Verdict.UNDETERMINED)

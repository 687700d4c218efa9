"""What is kept of an attempt whose evidence the store would not take."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress

from trialyard.core.errors import StoreError, TrialyardError
from trialyard.core.grade import Grade
from trialyard.core.record import Record
from trialyard.core.stops import Stop, Verdict
from trialyard.store.runs import Run

_CAUSE = "the run stopped before this attempt's evidence was stored"
_WAIT_SECONDS = 5


@asynccontextmanager
async def keep_violations(run: Run, record: Record, grade: Grade) -> AsyncGenerator[None]:
    """Where storing an attempt fails or is cancelled, stores its violations alone, if it has any.

    A record is small, so a store with no room for the evidence may still take it. It is marked as cancelled, which
    spends no attempt.
    """
    try:
        yield
    except (StoreError, asyncio.CancelledError):
        bare = Grade(verdict=Verdict.UNDETERMINED, blame=Stop.CANCELLED.rule.blame, checks=grade.checks, reason=_CAUSE)
        kept = record.graded(bare, run.mask).model_copy(update={"stop": Stop.CANCELLED, "cause": _CAUSE})
        if kept.violations:
            with suppress(TrialyardError, TimeoutError):
                await asyncio.wait_for(asyncio.to_thread(run.add_record, kept), _WAIT_SECONDS)
        raise

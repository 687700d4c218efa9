"""Follows a task's rules as the agent goes, since a sandbox or a worker that dies can no longer be asked."""

import time
from collections.abc import Callable

from trialyard.core.grade import CheckVerdict
from trialyard.graders.grader import Grader
from trialyard.runner.attempt_state import AttemptState
from trialyard.runner.observer import Observer

FOLLOW_SECONDS = 10
"""The most time that an attempt spends on following its rules between calls."""


class RuleFollower:
    """One attempt's look at its rules after each call. `tell` gets the violations so far whenever they change."""

    def __init__(
        self,
        state: AttemptState,
        observer: Observer,
        grader: Grader,
        tell: Callable[[tuple[CheckVerdict, ...]], None] | None,
    ) -> None:
        self._state = state
        self._observer = observer
        self._grader = grader
        self._tell = tell
        self._told: tuple[CheckVerdict, ...] = ()
        self._spent_seconds = 0.0

    async def after_call(self) -> None:
        """Observes what the rules are about, and tells of any new violation."""
        if self._spent_seconds > FOLLOW_SECONDS:
            return
        start = time.monotonic()
        await self._observer.after_call()
        if self._tell and self._grader.has_rules:
            results = await self._grader.violations_so_far(self._state.evidence(with_rules_at_start=True))
            violations = tuple(
                CheckVerdict(
                    name=each.name, section=each.section, kind=each.kind, grounds=each.grounds, verdict=each.verdict
                )
                for each in results
            )
            if violations != self._told:
                self._told = violations
                self._tell(violations)
        self._spent_seconds += time.monotonic() - start

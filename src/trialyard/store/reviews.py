"""A run's stored reviews, and what each makes of its attempt's record."""

from collections.abc import Iterator
from functools import cache

from trialyard.core.checks.answer import JudgeCheck
from trialyard.core.grade import CheckVerdict
from trialyard.core.plan import PlannedTask
from trialyard.core.record import MAX_REASON_CHARS, Record
from trialyard.core.regrades import Regrade
from trialyard.core.reviews import Review
from trialyard.core.stops import Blame, Verdict
from trialyard.core.task import Task
from trialyard.store.runs import Run

UNNAMED_FAULT = CheckVerdict(
    name="failed on review with no check named", section="constraints", kind="person", verdict=Verdict.UNDETERMINED
)
"""A person who fails a trial that no check failed may have seen a rule broken, so its rules count as unchecked."""


class StoredReviews:
    """A run's reviews as of one moment. A later decision on an attempt supersedes an earlier one; both are kept."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.latest = {review.attempt: review for review in run.each("reviews", Review)}
        self._tasks = cache(self._read_tasks)

    def of(self, record: Record) -> Review | None:
        """The decision that stands on this attempt."""
        return self.latest.get(record.key) if self.latest else None

    def task(self, record: Record) -> Task | None:
        """The task with the checks that the record was graded by. An imported result has none."""
        content = self._tasks(record.grading)[record.task].content
        return content.task if content else None

    def criteria(self, record: Record) -> dict[str, str]:
        """The judge's criteria that the record was graded by, by the name of their check."""
        task = self.task(record)
        checks = task.checks() if task else ()
        return {name: check.judge for _, name, check in checks if isinstance(check, JudgeCheck)}

    def applied(self, record: Record) -> Record:
        """The record with the verdict that a person gave it, if one did. It is for reading, and is never stored."""
        review = self.of(record)
        if not review:
            return record
        checks = tuple(self._checks(record, review))
        if review.verdict == "pass":
            cleared = {"blame": None, "reason": "", "claimed_done": False, "failure_type": None}
            return record.model_copy(update={"verdict": Verdict.PASS, "checks": checks} | cleared)
        failed_a_check = any(check.verdict is Verdict.FAIL for check in checks if check.section != "quality")
        if not failed_a_check and record.stop.rule.verdict is not Verdict.FAIL:
            checks = (*checks, UNNAMED_FAULT)
        reason = record.reason
        if record.verdict is not Verdict.FAIL:
            reason = f"{review.by} failed it on review: {review.why}"[:MAX_REASON_CHARS]
        return record.model_copy(
            update={"verdict": Verdict.FAIL, "blame": Blame.AGENT, "reason": reason, "checks": checks}
        )

    def _checks(self, record: Record, review: Review) -> Iterator[CheckVerdict]:
        """A label decides its check. A pass says that the job was done and the rules kept, so it decides the rest."""
        criteria = self.criteria(record).items()
        labels = review.checks | {name: review.criteria[text] for name, text in criteria if text in review.criteria}
        graded = {check.name: check for check in record.checks}
        yield from (check for check in record.checks if check.section in ("initial", "quality"))
        for check in self._deciding(record):
            if check.name in labels:
                yield check.model_copy(update={"verdict": Verdict(labels[check.name]), "broke": False})
            elif review.verdict == "pass":
                yield check.model_copy(update={"verdict": Verdict.PASS, "broke": False})
            elif check.name in graded:
                yield check

    def _deciding(self, record: Record) -> list[CheckVerdict]:
        """The checks that decide the verdict, with those that an attempt which was cut short never came to."""
        found = {check.name: check for check in record.checks if check.section not in ("initial", "quality")}
        task = self.task(record)
        for section, name, check in task.checks("outcome", "constraints", "trajectory") if task else ():
            found.setdefault(
                name, CheckVerdict(name=name, section=section, kind=check.kind, verdict=Verdict.UNDETERMINED)
            )
        return list(found.values())

    def _read_tasks(self, grading: int) -> dict[str, PlannedTask]:
        if not grading:
            return self.run.plan.task
        return {task.id: task for task in self.run.get(f"regrades/{grading}.json", Regrade).tasks}

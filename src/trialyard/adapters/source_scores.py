"""Holds an import's scores against those that its files give, and says why any two differ."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from statistics import fmean
from typing import NamedTuple

from trialyard.adapters.trial import ForeignTrial, StatedScore
from trialyard.core.grade import Grade
from trialyard.core.stops import Verdict
from trialyard.core.text import brief, counted, join_some, percent

_TOLERANCE = 0.0005
"""Half of the last digit that is printed."""


class ScoreCheck(NamedTuple):
    """How many of the files' scores the import has too, and a sentence on each that it has not."""

    agreeing: int
    differences: list[str]


class _Trials:
    """The trials that one stated score covers."""

    def __init__(self) -> None:
        self.theirs: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        self.ours: defaultdict[tuple[str, str], list[bool]] = defaultdict(list)
        self.no_verdict = Counter[str]()
        self.left_out_by_both = 0
        self.partial = 0
        self.failed_unscored = 0

    def add(self, trial: ForeignTrial, agent: str, grade: Grade) -> None:
        passed = grade.verdict is Verdict.PASS
        is_decided = passed or grade.verdict is Verdict.FAIL
        if is_decided:
            self.ours[trial.task, agent].append(passed)
        if trial.counted_as is None or not math.isfinite(trial.counted_as):
            if is_decided:
                self.failed_unscored += 1
            else:
                self.left_out_by_both += 1
            return
        self.theirs[trial.task, agent].append(trial.counted_as)
        if not is_decided:
            kind = brief(re.split(r"[:(]", grade.reason, maxsplit=1)[0], 60)
            self.no_verdict[f"{grade.blame or 'cause unknown'}: {kind}"] += 1
        elif trial.counted_as != passed:
            self.partial += 1

    def their_mean(self) -> float:
        """Their score, averaged over trials."""
        return fmean(value for values in self.theirs.values() for value in values)

    def causes(self, stated: float) -> Iterator[str]:
        if self.no_verdict:
            kinds = join_some([f"{count:,} x {kind}" for kind, count in self.no_verdict.most_common()], 4)
            yield f"It counts {counted(self.no_verdict.total(), 'trial')} with no verdict here ({kinds})."
        if self.failed_unscored:
            yield f"It leaves out {counted(self.failed_unscored, 'trial')} that failed through the agent, unscored."
        if self.partial:
            yield f"It averages {counted(self.partial, 'partial score')}, which here either pass or fail."
        if not self.theirs or _same(stated, fmean(map(fmean, self.theirs.values()))):
            return
        mean = self.their_mean()
        if _same(stated, mean):
            yield "It averages over trials, and Trialyard over tasks, whose numbers of trials differ."
            return
        yield f"Its own trials average {percent(mean)}, so its figure is of other trials or by another rule."
        if self.left_out_by_both:
            yield f"Here {counted(self.left_out_by_both, 'trial')} had no verdict."


class SourceScores:
    """The scores that an import's files state, each with the trials that it covers."""

    def __init__(self) -> None:
        self._trials: defaultdict[str, _Trials] = defaultdict(_Trials)
        self._stated: list[StatedScore] = []

    def add_trial(self, trial: ForeignTrial, agent: str, grade: Grade) -> None:
        """Takes a trial. `agent` is the name that the trial is stored under."""
        if trial.summary:
            self._trials[trial.summary].add(trial, agent, grade)

    def add_score(self, stated: StatedScore) -> None:
        """Takes a stated score."""
        self._stated.append(stated)

    def check(self, copies: Container[str]) -> ScoreCheck:
        """Compares each stated score with the pass rate that a report gives for the same trials.

        `copies` are the summaries whose trials had been read before.
        """
        agreeing, differences = 0, list[str]()
        for stated in self._stated:
            trials = self._trials.get(stated.summary)
            if trials is None and stated.value is not None and stated.summary not in copies:
                differences.append(
                    f"{stated.summary}: its {stated.name} is {stated.value:g}, of trials that are not here."
                )
            if trials is None or (stated.value is None and not trials.theirs):
                continue
            theirs = trials.their_mean() if stated.value is None else stated.value
            ours = fmean(map(fmean, trials.ours.values())) if trials.ours else None
            if ours is not None and _same(theirs, ours):
                agreeing += 1
                continue
            shown = percent(theirs) if 0 <= theirs <= 1 else f"{theirs:g}"
            here = "no trial has a verdict" if ours is None else f"the pass rate is {percent(ours)}"
            differences.append(
                " ".join([f"{stated.summary}: its {stated.name} is {shown}, and here {here}.", *trials.causes(theirs)])
            )
        return ScoreCheck(agreeing, differences)


def _same(one: float, other: float) -> bool:
    return abs(one - other) < _TOLERANCE

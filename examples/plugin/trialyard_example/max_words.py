"""A kind of check: the answer, or a file, is short enough."""

from pydantic import PositiveInt

from trialyard.api.plugins import Check, CheckContext, CheckOutcome, CheckTraits, FileProbe, ProbeRequest, TaskFacts


class MaxWordsCheck(Check):
    """Passes when the answer has at most this many words. With `file`, that file's words are counted."""

    kind = "max_words"
    traits = CheckTraits(subject="anything", grounds="wording")

    max_words: PositiveInt
    file: str | None = None

    def probes(self, task: TaskFacts) -> ProbeRequest:
        """The file is read once the agent has stopped. The answer is in the evidence anyway."""
        return ProbeRequest(after=[FileProbe(path=self.file)] if self.file else [])

    def evaluate(self, context: CheckContext) -> CheckOutcome:
        """Counts the words."""
        expected = f"at most {self.max_words} words in {self.file or 'the answer'}"
        text = context.evidence.answer
        if self.file:
            (seen,) = context.after
            if seen.problem:
                return CheckOutcome.from_problem(seen, expected)
            text = seen.text
        if text is None:
            return CheckOutcome.of(False, expected, "no answer")
        words = len(text.split())
        return CheckOutcome.of(words <= self.max_words, expected, f"{words} words")

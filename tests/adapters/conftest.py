from collections import Counter

import pytest
from support.attempts import write

from trialyard import api
from trialyard.workflows.results import import_files


class Result:
    """An import, as its user meets it."""

    def __init__(self, imported, run, store):
        self.run, self.store = run, store
        self.agreeing, self.said = imported.agreeing, "\n".join(imported.notes)
        self.rows = list(api.export(run, store=store))

    @property
    def report(self):
        return api.report(self.run, store=self.store)

    @property
    def counts(self):
        """By agent: planned, passed, failed, undetermined and pending."""
        return {a.agent: (a.planned, a.passed, a.failed, a.undetermined, a.pending) for a in self.report.agents}

    @property
    def outcomes(self):
        return [(row.verdict, row.blame) for row in self.rows]

    @property
    def agents(self):
        return Counter(row.agent for row in self.rows)

    def evidence(self, trial):
        return api.show(self.run, trial, unmasked=True, store=self.store).evidence


@pytest.fixture
def load(tmp_path):
    """Writes files to a fresh folder, and imports it by their shapes."""
    runs = []

    def load(files, *, harness=None, agent=None, score=None, pass_at=None):
        runs.append(run := f"r{len(runs)}")
        folder, store = write(tmp_path / run, files), tmp_path / "store"
        options = {"agent": agent, "score": score, "pass_at": pass_at, "facts": None}
        return Result(import_files(harness, [folder], run_id=run, store=store, **options), run, store)

    return load

"""Reads an attempt's record, and makes it again from the attempt's evidence where a crash left it empty or cut."""

import re
from functools import cached_property

from trialyard.core.plan import Cell
from trialyard.core.record import MAX_REASON_CHARS, Record
from trialyard.core.stops import Verdict
from trialyard.store.migrations import CutFileError, DamagedFileError, is_blank
from trialyard.store.runs import Run

_NAME = re.compile(r"(?P<cell>[^.]+)\.t(?P<trial>\d+)\.g(?P<generation>\d+)\.(?P<driver>.*)\.a(?P<attempt>\d+)\.json")


class RecordReader:
    """Reads the files of a run's `records/`, from any thread. It writes nothing."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def read(self, name: str) -> Record | None:
        """The record in a file, or None where the file is empty and the attempt left no evidence either.

        Evidence comes before running the trial again, which would give a failure a second chance.

        Raises:
            InputError: The file holds something that can be neither read nor made again.
        """
        key = self._run.key(f"records/{name}")
        data = self._run.blobs.get(key)
        try:
            return self._run.parse(key, data, Record)
        except CutFileError:
            record = self._from_evidence(name)
            if record is None and not is_blank(data):
                raise
            return record

    def _from_evidence(self, name: str) -> Record | None:
        """The place and the time of the attempt are not in its evidence, and stay unknown."""
        parts = _NAME.fullmatch(name)
        if not parts or parts["cell"] not in self._cells:
            return None
        cell = self._cells[parts["cell"]]
        record = Record(
            task=cell.task,
            agent=cell.agent,
            trial=int(parts["trial"]),
            generation=int(parts["generation"]),
            driver=parts["driver"],
            attempt=int(parts["attempt"]),
            verdict=Verdict.UNDETERMINED,
        )
        try:
            graded = self._run.graded_evidence(record)
        except DamagedFileError:  # the same crash took the evidence
            return None
        if not graded:
            return None
        evidence, mask = graded.evidence, self._run.mask
        known = {"stop": evidence.stop, "cause": mask(evidence.cause)[:MAX_REASON_CHARS], "usage": evidence.usage}
        return record.graded(graded.grade, mask).model_copy(update=known)

    @cached_property
    def _cells(self) -> dict[str, Cell]:
        """Each cell, by how the names of its records begin."""
        found: dict[str, Cell] = {}
        for cell in self._run.plan.cells:
            sample = Record(task=cell.task, agent=cell.agent, trial=1, verdict=Verdict.UNDETERMINED)
            found[sample.key.partition(".")[0]] = cell
        return found

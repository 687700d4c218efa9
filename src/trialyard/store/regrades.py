"""A run's regrades: which are finished, and the checks that each one used."""

from collections.abc import Sequence

from trialyard.core.agent import Endpoint
from trialyard.core.plan import Plan, PlannedTask
from trialyard.core.regrades import Regrade
from trialyard.store.migrations import CutFileError, whole_json
from trialyard.store.runs import Run


class StoredRegrades:
    """A run's regrades as of one moment. Each is marked as finished by `regrades/N.json`, which is written last."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._marks: dict[int, bytes] = {}
        self._plans: dict[int, Plan] = {}
        self._times: dict[int, float] = {}
        self.lost: list[str] = []
        """The marks that a crash left empty or cut, and that no later regrade has made up for."""
        stems = (name.removesuffix(".json") for name in run.blobs.names(run.key("regrades")) if name.endswith(".json"))
        for number in sorted(int(stem) for stem in stems if stem.isdecimal()):
            data = run.blobs.get(self._key(number))
            try:
                whole_json(data, f"{run.blobs.url}/{self._key(number)}")
            except CutFileError as error:
                self.lost.append(error.where)
            else:
                self._marks[number] = data
                self.lost.clear()

    @property
    def numbers(self) -> list[int]:
        """The finished regrades, oldest first."""
        return list(self._marks)

    @property
    def latest(self) -> int:
        """The number of the last finished regrade, or 0."""
        return max(self._marks, default=0)

    def latest_at(self, time: float) -> int:
        """The number of the last regrade that was finished at some time, or 0."""
        if not self._times:
            self._times = {number: self._regrade(number).created for number in self._marks}
        return max((number for number, created in self._times.items() if created <= time), default=0)

    def plan(self, grading: int | None = None) -> Plan:
        """The run's plan with the checks and the judge of one regrade: by default the latest, and with 0 none."""
        number = self.latest if grading is None else grading
        if not number:
            return self._run.plan
        if number not in self._plans:
            regrade = self._regrade(number)
            self._plans[number] = with_checks(self._run.plan, regrade.tasks, regrade.judge)
        return self._plans[number]

    def _regrade(self, number: int) -> Regrade:
        return self._run.parse(self._key(number), self._marks[number], Regrade)

    def _key(self, number: int) -> str:
        return self._run.key(f"regrades/{number}.json")


def with_checks(plan: Plan, tasks: Sequence[PlannedTask], judge: Endpoint | None) -> Plan:
    """The plan with other tasks and another judge. It is built anew, since a copy would keep the cached lookups."""
    fields = {name: getattr(plan, name) for name in Plan.model_fields}
    settings = plan.settings.model_copy(update={"judge": judge})
    return Plan.model_validate(fields | {"tasks": tasks, "settings": settings})

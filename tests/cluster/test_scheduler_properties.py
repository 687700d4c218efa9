"""The scheduler under random crashes, racing drivers and duplicate deliveries."""

from collections import Counter, defaultdict

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.scheduling import plan_of, record_of

from trialyard.cluster.scheduling.scheduler import Scheduler
from trialyard.cluster.totals import RunTotals
from trialyard.core.evidence import Usage
from trialyard.core.ledger import Ledger
from trialyard.core.stops import Stop, Verdict

STOPS = [Stop.FINISHED, Stop.OUT_OF_MEMORY, Stop.TOOL_BUG, Stop.NODE_LOST, Stop.MODEL_DOWN, Stop.CANCELLED]


class Driver:
    """What a coordinator holds in memory: all of it is lost in a crash."""

    def __init__(self, plan, name, stored):
        self.name, self.ledger, self.tally = name, Ledger(plan.settings.attempts), RunTotals(plan)
        self.known = {record.key: record for record in stored}
        for record in stored:
            self.ledger.add(record)
        self.scheduler = Scheduler(plan, name, self.ledger)
        for record in stored:
            self.scheduler.replay(record)
            self.tally.add(record, self.ledger.is_result(record))
        self.unsettled = set()

    def deliver(self, record):
        settled = self.scheduler.complete(record)
        assert bool(settled) == ((record.id, record.attempt) in self.unsettled), "each ticket settles exactly once"
        if settled:
            self.unsettled.remove((record.id, record.attempt))
            self.known[record.key] = record
            self.tally.add(record, settled.is_result)


class Runs(RuleBasedStateMachine):
    @initialize(tasks=st.integers(1, 3), trials=st.integers(1, 3), attempts=st.integers(1, 3))
    def begin(self, tasks, trials, attempts):
        self.plan = plan_of(tasks, trials, ["http://localhost:1/v1", "http://localhost:2/v1"], attempts=attempts)
        self.store, self.in_flight, self.drivers = [], [], {}
        self.clock = 0
        self.resume()

    @precondition(lambda self: len(self.drivers) < 2)
    @rule()
    def resume(self):
        self.clock += 1
        self.drivers[f"d{self.clock}"] = Driver(self.plan, f"d{self.clock}", self.store)

    @precondition(lambda self: self.drivers)
    @rule(pick=st.integers(0, 1), count=st.integers(1, 4))
    def take(self, pick, count):
        driver = list(self.drivers.values())[pick % len(self.drivers)]
        for _ in range(count):
            if ticket := driver.scheduler.take():
                earlier = [r for r in driver.known.values() if r.id == ticket.id and r.stop is not Stop.CANCELLED]
                assert all(record.stop.rule.retry for record in earlier), "only infrastructure earns another attempt"
                assert ticket.attempt == len(earlier) + 1 <= self.plan.settings.attempts
                assert ticket.id not in {trial for trial, _ in driver.unsettled}
                self.clock += 1
                driver.unsettled.add((ticket.id, ticket.attempt))
                self.in_flight.append((ticket, self.clock))

    @precondition(lambda self: self.in_flight)
    @rule(pick=st.integers(0, 20), stop=st.sampled_from(STOPS), node=st.sampled_from("abc"), passed=st.booleans())
    def finish(self, pick, stop, node, passed):
        """A worker may outlive its driver, and store its record all the same."""
        ticket, started = self.in_flight.pop(pick % len(self.in_flight))
        verdict = Verdict.PASS if passed else Verdict.FAIL
        self.store.append(record_of(ticket, stop, started, node, verdict, usage=Usage(input_tokens=1, output_tokens=1)))
        if driver := self.drivers.get(ticket.driver):
            driver.deliver(self.store[-1])

    @precondition(lambda self: self.store)
    @rule(pick=st.integers(0, 50))
    def deliver_again(self, pick):
        record = self.store[pick % len(self.store)]
        if driver := self.drivers.get(record.driver):
            driver.deliver(record)

    @precondition(lambda self: self.drivers)
    @rule(pick=st.integers(0, 1))
    def crash(self, pick):
        del self.drivers[list(self.drivers)[pick % len(self.drivers)]]

    @invariant()
    def totals_are_those_of_the_records(self):
        for driver in self.drivers.values():
            progress, records = driver.tally.progress(), driver.known.values()
            assert progress.tokens == 2 * len(records)
            assert +Counter(progress.verdicts) == Counter(r.verdict for r in records if driver.ledger.is_result(r))
            assert driver.scheduler.running == len(driver.unsettled)

    def teardown(self):
        """One more resume, with no fault, gives every trial exactly one result."""
        if not hasattr(self, "plan"):
            return
        last = Driver(self.plan, "last", self.store)
        while ticket := last.scheduler.take():
            last.unsettled.add((ticket.id, ticket.attempt))
            self.store.append(record_of(ticket, started=self.clock + 1))
            last.deliver(self.store[-1])
        assert last.tally.left == 0
        assert len({record.key for record in self.store}) == len(self.store), "no record replaces another"
        reader, by_trial = Driver(self.plan, "reader", self.store[::-1]), defaultdict(list)
        for record in self.store:
            by_trial[record.id].append(record)
        assert len(by_trial) == sum(cell.trials for cell in self.plan.cells)
        for records in by_trial.values():
            [result] = filter(reader.ledger.is_result, records)
            sound = [record for record in records if not record.stop.rule.retry]
            assert not sound or result is min(sound, key=lambda record: record.started)


TestRuns = Runs.TestCase
TestRuns.settings = settings(max_examples=100, stateful_step_count=40)

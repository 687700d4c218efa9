from collections import Counter, defaultdict

import pytest
from support.scheduling import plan_of, record_of

from trialyard.cluster.scheduling.order import trial_order
from trialyard.cluster.scheduling.scheduler import Scheduler
from trialyard.core.ledger import Ledger
from trialyard.core.plan import Avoid, Cell, Rerun, TrialId
from trialyard.core.stops import Stop, Verdict

REPLICAS = [f"http://localhost:{port}/v1" for port in (1, 2, 3)]


def scheduler_of(plan, reruns=(), avoided=()):
    return Scheduler(plan, "d", Ledger(plan.settings.attempts, reruns), reruns, avoided)


def play(scheduler, stop_of, nodes=("n1", "n2", "n3"), verdict=Verdict.PASS):
    """Runs attempts one at a time, on the allowed nodes in turn. Returns their records, and what was left out."""
    records, avoided = [], []
    for number, ticket in enumerate(iter(scheduler.take, None)):
        allowed = [node for node in nodes if node not in ticket.avoid.nodes]
        node = allowed[number % len(allowed)]
        records.append(record_of(ticket, stop_of(ticket, node), 10 * number, node, verdict))
        avoided += scheduler.complete(records[-1]).avoided
    return records, avoided


def test_every_task_gets_its_first_repeat_before_any_gets_a_second_and_rounds_differ():
    order = list(trial_order(plan_of(tasks=10, trials=3)))
    assert [trial.trial for trial in order] == [1] * 10 + [2] * 10 + [3] * 10
    assert len({tuple(trial.task for trial in order[start : start + 10]) for start in (0, 10, 20)}) == 3
    assert order == list(trial_order(plan_of(tasks=10, trials=3))) != list(trial_order(plan_of(10, 3, seed=1)))


def test_a_small_cell_is_spread_through_the_run():
    plan = plan_of(tasks=2).model_copy(update={"cells": (Cell("t0", "a", 100), Cell("t1", "a", 4))})
    places = [place for place, trial in enumerate(trial_order(plan)) if trial.task == "t1"]
    assert [place // 26 for place in places] == [0, 1, 2, 3]


@pytest.mark.parametrize("stop", [stop for stop in Stop if stop is not Stop.CANCELLED])
def test_only_infrastructure_earns_more_attempts_and_they_are_bounded(stop):
    records, _ = play(scheduler_of(plan_of(attempts=3)), lambda *_: stop)
    assert len(records) == (3 if stop.rule.blame == "infrastructure" else 1)


def test_a_node_that_keeps_faulting_is_left_out_and_no_trial_is_lost_to_it():
    records, [place] = play(
        scheduler_of(plan_of(tasks=5, trials=10)), lambda _, node: Stop.NODE_LOST if node == "n2" else Stop.FINISHED
    )
    assert (place.dimension, place.value, place.faults) == ("node", "n2", 3)
    assert Counter(record.stop for record in records) == {Stop.FINISHED: 50, Stop.NODE_LOST: 3}


def test_a_replica_that_keeps_faulting_is_left_out():
    records, [place] = play(
        scheduler_of(plan_of(tasks=5, trials=10, replicas=REPLICAS)),
        lambda ticket, _: Stop.MODEL_DOWN if ticket.replica == REPLICAS[0] else Stop.FINISHED,
    )
    assert (place.dimension, place.value) == ("endpoint", REPLICAS[0])
    assert Counter(record.stop for record in records) == {Stop.FINISHED: 50, Stop.MODEL_DOWN: 3}


def test_failing_verdicts_never_condemn_a_node():
    _, avoided = play(scheduler_of(plan_of(trials=30)), lambda _, n: Stop.OUT_OF_MEMORY if n == "n2" else Stop.FINISHED)
    assert avoided == []


def test_the_only_node_is_never_banned():
    records, avoided = play(
        scheduler_of(plan_of(trials=5)), lambda t, _: Stop.EVICTED if t.id.trial > 1 else Stop.FINISHED, nodes=["n1"]
    )
    assert (len(records), avoided) == (1 + 4 * 3, [])


def test_one_mishap_that_spoils_many_attempts_at_once_condemns_nothing():
    scheduler = scheduler_of(plan_of(trials=10))
    first, *others = iter(scheduler.take, None)
    scheduler.complete(record_of(first, node="n1"))
    assert not any(scheduler.complete(record_of(ticket, Stop.EVICTED, node="n2")).avoided for ticket in others)
    assert scheduler.take().avoid.nodes == ("n2",), "but the retries go elsewhere"


def test_a_resumed_run_still_leaves_out_what_was_left_out():
    plan = plan_of(trials=20, replicas=REPLICAS)
    _, avoided = play(scheduler_of(plan), lambda t, _: Stop.MODEL_DOWN if t.replica == REPLICAS[0] else Stop.FINISHED)
    assert {t.replica for t in iter(scheduler_of(plan, avoided=avoided).take, None)} == set(REPLICAS[1:])


def test_the_repeats_of_a_task_take_the_replicas_evenly():
    used = defaultdict(Counter)
    for ticket in iter(scheduler_of(plan_of(tasks=4, trials=6, replicas=REPLICAS)).take, None):
        used[ticket.id.task][ticket.replica] += 1
    assert list(used.values()) == [dict.fromkeys(REPLICAS, 2)] * 4


def test_a_repeat_prefers_a_node_that_its_task_has_not_had():
    scheduler = scheduler_of(plan_of(trials=2))
    scheduler.complete(record_of(scheduler.take(), node="n1"))
    assert scheduler.take().spread == ("n1",)


def test_a_rerun_keeps_away_from_what_it_names():
    avoid = Avoid(nodes=("n2",), endpoints=tuple(REPLICAS[:2]))
    rerun = Rerun(generation=1, created=0, reason="", trials=(TrialId("t0", "a", 1),), avoid=avoid)
    ticket = scheduler_of(plan_of(replicas=REPLICAS), [rerun]).take()
    assert (ticket.generation, ticket.avoid.nodes, ticket.replica) == (1, ("n2",), REPLICAS[2])

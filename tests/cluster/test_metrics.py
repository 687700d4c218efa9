from support.scheduling import plan_of, record_of

from trialyard.cluster.metrics import MAX_LABEL_VALUES, Metrics
from trialyard.core.evidence import Usage
from trialyard.core.plan import AttemptRequest, TrialId
from trialyard.core.progress import Progress
from trialyard.core.stops import Stop, Verdict

TICKET = AttemptRequest(id=TrialId("t0", "a", 1), driver="d", replica="http://localhost:1/v1")


def samples(metrics):
    families = metrics.collect(Progress(planned=10, done=2, running=3), undeleted_pods=0)
    return [sample for family in families for sample in family.samples]


def total(metrics, name, **labels):
    chosen = [s for s in samples(metrics) if s.name == f"trialyard_{name}" and labels.items() <= s.labels.items()]
    return sum(sample.value for sample in chosen)


def test_a_superseded_attempt_counts_as_a_fault_and_for_its_tokens_but_not_as_a_trial():
    metrics, usage = Metrics(plan_of()), Usage(input_tokens=7, output_tokens=1)
    metrics.add(record_of(TICKET, Stop.NODE_LOST, node="n2", usage=usage), is_result=False)
    metrics.add(record_of(TICKET, node="n1", verdict=Verdict.FAIL, usage=usage, phases={"start": 2}), is_result=True)
    assert total(metrics, "trials_total") == total(metrics, "trials_total", verdict="fail", blame="agent") == 1
    assert total(metrics, "faults_total") == total(metrics, "faults_total", node="n2", endpoint="") == 1
    assert total(metrics, "retries_total") == 1
    assert total(metrics, "tokens_total", direction="input") == 14
    assert total(metrics, "phase_seconds_sum", phase="start") == 2
    assert total(metrics, "trials_queued") == 5


def test_labels_stay_bounded_on_a_large_cluster_and_nothing_is_lost():
    metrics = Metrics(plan_of())
    for number in range(1000):
        metrics.add(record_of(TICKET, Stop.NODE_LOST, node=f"n{number}"), is_result=False)
    assert len({s.labels["node"] for s in samples(metrics) if "node" in s.labels}) == MAX_LABEL_VALUES + 1
    assert total(metrics, "faults_total") == 1000

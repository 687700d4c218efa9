from hypothesis import given
from hypothesis import strategies as st

from trialyard.core.ledger import Ledger
from trialyard.core.record import Record
from trialyard.core.stops import Stop, Verdict

STOPS = st.sampled_from([Stop.FINISHED, Stop.OUT_OF_MEMORY, Stop.NODE_LOST, Stop.CANCELLED, Stop.TOOL_BUG])


@given(st.lists(st.tuples(STOPS, st.sampled_from(Verdict)), max_size=6), st.randoms())
def test_the_result_is_the_first_unspoiled_attempt_whatever_the_verdicts_and_the_order_of_arrival(ends, random):
    records = [
        Record(task="t", agent="a", trial=1, driver=f"d{n % 2}", attempt=n, started=n, stop=stop, verdict=verdict)
        for n, (stop, verdict) in enumerate(ends, 1)
    ]
    ledger = Ledger(3)
    for record in random.sample(records * 2, 2 * len(records)):
        ledger.add(record)
    sound = [r for r in records if r.stop not in (Stop.NODE_LOST, Stop.CANCELLED)]
    lost = [r for r in records if r.stop is Stop.NODE_LOST]
    assert list(filter(ledger.is_result, records)) == (sound[:1] or lost[2:][-1:])

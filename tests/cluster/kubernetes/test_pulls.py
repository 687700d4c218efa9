"""Which failed pulls last, from scripted statuses."""

import pytest

from trialyard.cluster.kubernetes.objects import Pod
from trialyard.cluster.kubernetes.pulls import pull_failure

IMAGE = "registry.internal/tasks/access-denied:503"
FAILED = f'failed to pull and unpack image "{IMAGE}": '
HEAD = "unexpected status from HEAD request to https://registry.internal/v2/tasks/access-denied/manifests/503: "


def waiting(reason, message):
    state = {"waiting": {"reason": reason, "message": message}}
    return Pod.model_validate({"status": {"containerStatuses": [{"name": "sandbox", "image": IMAGE, "state": state}]}})


@pytest.mark.parametrize(
    ("cause", "lasting"),
    [
        (f"{IMAGE}: not found", True),
        ("manifest unknown", True),
        (HEAD + "401 Unauthorized", True),
        ("x509: certificate signed by unknown authority", True),
        (HEAD + "503 Service Unavailable", False),
        (HEAD + "429 Too Many Requests", False),
        ("denied: toomanyrequests: rate limit reached", False),
        ("pull QPS exceeded", False),
        ("dial tcp: lookup registry.internal: no such host", False),
        ("unexpected EOF", False),
    ],
)
def test_a_missing_image_is_told_from_a_registry_in_trouble(cause, lasting):
    failure = pull_failure(waiting("ErrImagePull", FAILED + cause))
    assert failure.lasting is lasting
    back_off = f'Back-off pulling image "{IMAGE}"'
    assert pull_failure(waiting("ImagePullBackOff", f"{back_off}: ErrImagePull: {FAILED}{cause}")).lasting is lasting
    assert pull_failure(waiting("ImagePullBackOff", back_off), failure) == failure


def test_a_back_off_whose_cause_was_never_seen_is_not_taken_to_last():
    assert not pull_failure(waiting("ImagePullBackOff", f'Back-off pulling image "{IMAGE}"')).lasting

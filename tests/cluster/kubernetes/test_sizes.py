import pytest

from trialyard.cluster.kubernetes.sizes import reserved_memory
from trialyard.core.environment import Resource
from trialyard.core.pods import PodSettings


@pytest.mark.parametrize(
    ("asked", "limit", "share", "reserved"),
    [
        ("64Mi", "512Mi", 0.5, "256Mi"),
        ("64Mi", "2048Mi", 0.5, "1024Mi"),
        ("64Mi", "1G", 1, "953Mi"),
        ("64Mi", "512Mi", 0, "64Mi"),
        ("64Mi", "256Mi", 0.5, "64Mi"),
        ("100Mi", "2Gi", 0.5, "100Mi"),
    ],
)
def test_only_the_default_request_is_raised_to_a_share_of_the_limit(asked, limit, share, reserved):
    size = reserved_memory(Resource(request=asked, limit=limit), PodSettings(memory_share=share))
    assert (size.request, size.limit) == (reserved, limit)

"""Tells an image that no node will ever get from a registry that is in trouble for now."""

import re
from typing import NamedTuple

from trialyard.cluster.kubernetes.objects import Pod

_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable")
_ONLY_BACK_OFF = re.compile(r'ImagePullBackOff(: Back-off pulling image "[^"]*")?')
_NAMES = re.compile(r'"[^"]*"|\S*/\S*/\S*')
"""Quoted images and addresses, whose words say nothing of the cause."""
_PASSING = re.compile(r"QPS exceeded|too ?many ?requests|rate limit|dial tcp|\b5\d\d [A-Z]", re.I)
_LASTING = re.compile(
    r"not found|manifest unknown|name unknown|unauthorized|denied|forbidden|no basic auth|NeverPull|InvalidImageName"
    r"|unknown authority|HTTP response to HTTPS client",
    re.I,
)


class PullFailure(NamedTuple):
    """An image that a node could not get. It is `lasting` where asking again would get the same answer."""

    image: str
    words: str
    lasting: bool


def pull_failure(pod: Pod, earlier: PullFailure | None = None) -> PullFailure | None:
    """The pod's failed pull. Older kubelets give no cause while they back off, so the `earlier` one then stands."""
    for container in pod.containers:
        waiting = container.state.waiting
        if not waiting or waiting.reason not in _FAILURES:
            continue
        if earlier and earlier.image == container.image and _ONLY_BACK_OFF.fullmatch(waiting.words):
            return earlier
        cause = _NAMES.sub("", waiting.words)
        return PullFailure(container.image, waiting.words, bool(_LASTING.search(cause) and not _PASSING.search(cause)))
    return None

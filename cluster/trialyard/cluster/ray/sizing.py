"""How many workers a run gets, and how many attempts each has in flight."""

import math

from trialyard.cluster.ray.messages import SessionConfig

ATTEMPTS_PER_WORKER = 64


def shares(job: SessionConfig, *, cpus: int, nodes: int = 1) -> list[int]:
    """The attempts in flight for each worker. A worker costs seconds to start, so a small run gets one a Ray node."""
    in_flight = min(job.settings.concurrency, job.left)
    needed = max(nodes, min(math.ceil(in_flight / ATTEMPTS_PER_WORKER), cpus))
    workers = min(job.settings.workers or needed, in_flight)
    return [(in_flight + seat) // workers for seat in range(workers)]

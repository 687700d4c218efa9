"""What a container reserves of its node's memory."""

from trialyard.core.environment import Environment, Resource, parse_quantity
from trialyard.core.pods import PodSettings


def reserved_memory(memory: Resource, pods: PodSettings) -> Resource:
    """`memory`, with a share of its limit in place of the default request.

    A task's digest holds its request, so the default stays as it is there, and is raised only here.
    """
    default = Environment().memory
    limit_bytes = parse_quantity(memory.limit)
    if memory.request != default.request or limit_bytes < parse_quantity(default.limit):
        return memory
    share_bytes = int(limit_bytes * pods.memory_share)
    if share_bytes <= parse_quantity(memory.request):
        return memory
    return Resource(request=f"{share_bytes >> 20}Mi", limit=memory.limit)

"""The way by which an HTTP agent's spans reach the driver of a submitted run.

Each port of the chart's Service leads to a named port, so only to the driver that declares that name.
"""

from collections.abc import Iterable

from trialyard.cluster.deploy.release import Release
from trialyard.core.errors import InputError

_EVERY_ADDRESS = ("0.0.0.0", "[::]")


def port_name(port: int) -> str:
    """The name that the Service and the NetworkPolicy know a driver's port by."""
    return f"spans-{port}"


def port_label(port: int) -> str:
    """The label of the driver that has the port."""
    return f"trialyard/{port_name(port)}"


def service_url(release: Release, port: int) -> str:
    """Where an agent sends its spans."""
    return f"http://{release.name}-spans.{release.namespace}.svc:{port}"


def ports_for(release: Release, addresses: Iterable[str]) -> list[int]:
    """The release's ports among the addresses at which a run listens. Raises InputError where no span could come."""
    installation = release.installation
    ports: set[int] = set()
    for address in filter(None, addresses):
        host, _, port = address.rpartition(":")
        if host not in _EVERY_ADDRESS:
            raise InputError(f"no span could reach {address} in a pod; write spans.listen as 0.0.0.0:{port}")
        if int(port) in installation.span_ports:
            ports.add(int(port))
        elif installation.network_policy:
            raise InputError(
                f"release {release} does not open port {port} for spans; add it to the chart's spans.ports"
            )
    return sorted(ports)


def refuse_taken(release: Release, ports: Iterable[int], job: str) -> None:
    """Raises InputError where another Job's driver has one of the ports. Each would get some of the other's spans."""
    kube = release.kube
    for port in ports:
        selector = f"app.kubernetes.io/instance={release.name},{port_label(port)}=true"
        pods, _ = kube.run(kube.api.list(selector))
        for pod in pods:
            other = pod.metadata.labels.get("job-name")
            if other != job and not pod.container("driver").state.terminated and not pod.is_over:
                raise InputError(
                    f"Job {other} is listening for spans on port {port}. "
                    "This run is stored: `trialyard resume` starts it, once that one has ended"
                )

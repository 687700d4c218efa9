"""What a release's own values mean for a run: its Ray, its tokens, its ports for spans and its schedules."""

from collections.abc import Iterator, Sequence

from trialyard.cluster.deploy import spans
from trialyard.cluster.deploy.release import Release
from trialyard.cluster.kubernetes.doctor.set_up import api_groups
from trialyard.core.doctor import DoctorResult, failed, ok, warning
from trialyard.core.errors import InputError


def examine_installation(release: Release, spans_addresses: Sequence[str]) -> Iterator[DoctorResult]:
    """Yields a result for each set-up that is recognised. `spans_addresses` are where the run would listen."""
    installation = release.installation
    if not installation.has_own_ray and "ray.io" in api_groups(release.kube):
        yield ok(
            "KubeRay", "its pods need probes of their own to become ready: see the chart's examples/raycluster.yaml"
        )
    if release.is_from_argo and installation.makes_tokens:
        text = "it cannot read the release's tokens back, so each sync changes them and parts new pods from old"
        yield warning("Argo CD", text, "make the Secrets yourself (chart: ray.tokenSecret, viewer.tokenSecret)")
    try:
        for port in spans.ports_for(release, spans_addresses):
            yield ok("spans", f"the agent is to send its spans to {spans.service_url(release, port)}")
    except InputError as error:
        yield failed("spans", error, "make the agent's spans.listen and the chart's spans.ports agree")
    for name, cron in installation.schedules.items():
        yield ok("schedule", f"'{name}' runs at {cron}, as CronJob {release.name}-schedule-{name}")

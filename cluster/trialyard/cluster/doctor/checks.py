"""The order of the checks, from this machine or from inside a release."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from trialyard.cluster.deploy.jobs import KubeJob
from trialyard.cluster.deploy.release import Release, open_release
from trialyard.cluster.deploy.submit import FAULT_SECONDS, START_SECONDS
from trialyard.cluster.doctor import services
from trialyard.cluster.doctor.installation import examine_installation
from trialyard.cluster.doctor.needs import Needs
from trialyard.cluster.kubernetes.doctor import access, network
from trialyard.core.doctor import DoctorResult, failed, ok, skipped
from trialyard.core.errors import TrialyardError
from trialyard.runner.sandbox.registry import SANDBOXES, detect_sandbox

MARK = "finding "
"""Begins each line of a Job's log that holds a finding."""


def examine(needs: Needs, inside: Release | None = None) -> Iterator[DoctorResult]:
    """Tries each part from this process, which may be `inside` a release."""
    settings = needs.settings
    yield services.store(needs.store)
    for result in SANDBOXES.get(settings.sandbox).doctor(settings, needs.images):
        yield result
        if inside and result.part == network.PART and result.state != "skipped":
            yield from _note_enforcement(inside, result)
    if "sandbox" not in settings.model_fields_set:
        yield _isolation()
    yield services.ray(settings.ray_address, join=bool(inside))
    for endpoint in needs.agents:
        yield from services.model(endpoint, tools=True)
    for endpoint in filter(None, (settings.judge, settings.user_model)):
        yield from services.model(endpoint, tools=False)
    if not needs.agents:
        yield skipped("model", "name an agent file with --agent to try its endpoint")
    yield services.otlp()


def _isolation() -> DoctorResult:
    """What a run that names no kind of sandbox would get, if it needs isolation."""
    detected = detect_sandbox(lambda able: able.isolates)
    if not detected:
        return skipped("isolation", "no container engine answers, so a model gets a shell only with --allow-host-shell")
    return ok("isolation", f"a run that needs it uses {detected.description}; --sandbox {detected.kind} tries that")


def _note_enforcement(release: Release, policy: DoctorResult) -> Iterator[DoctorResult]:
    """Lets the release's runs know whether its network policy holds."""
    try:
        release.note_enforcement(policy.state == "ok")
    except TrialyardError as error:
        yield failed("release", error, "check that the release's driver may update its ConfigMap")


def examine_release(name: str | None, needs: Needs, secret_names: Sequence[str]) -> Iterator[DoctorResult]:
    """Tries what submitting takes from here, then everything else from a Job, as a run would meet it."""
    with ExitStack() as stack:
        try:
            release = stack.enter_context(open_release(name))
            fix = "add yourself to the chart's rbac.submitters"
            found = list(access.permissions(release.kube, access.TO_SUBMIT, "to submit", fix))
        except TrialyardError as error:
            yield failed("release", error, "check KUBECONFIG and --release, and see `helm list --all-namespaces`")
            return
        yield ok("release", f"{release} at {release.kube.api.url}")
        yield from found
        yield from examine_installation(release, needs.spans_addresses)
        needs = needs.model_copy(update={"store": needs.store or release.installation.store})
        yield services.store(needs.store).model_copy(update={"part": "store from here"})
        if any(each.state == "failed" for each in found):
            return
        release.place(needs.settings)
        job = KubeJob(release, f"doctor-{secrets.token_hex(4)}")
        stack.callback(job.delete)
        job.start(
            "doctor",
            ["doctor", str(release), needs.model_dump_json(exclude_unset=True)],
            secret_names,
        )
        yield from _findings(job)


def _findings(job: KubeJob) -> Iterator[DoctorResult]:
    seen, sound_at = 0, time.monotonic()
    while True:
        standing = job.standing()
        lines = [line for line in job.log().split("\n")[:-1] if line.startswith(MARK)]
        yield from (DoctorResult.model_validate_json(line.removeprefix(MARK)) for line in lines[seen:])
        seen = len(lines)
        sound_at = sound_at if standing.words else time.monotonic()
        if standing.over or time.monotonic() - sound_at > (FAULT_SECONDS if standing.faulty else START_SECONDS):
            if standing.words:
                yield failed(
                    "driver pod", standing.words, "check the Secrets named, and the chart's image and registry"
                )
            return
        time.sleep(1)

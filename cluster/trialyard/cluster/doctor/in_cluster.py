"""What the pods of `trialyard doctor` and `helm test` run. The first is given what to try; the second is not."""

from trialyard.cluster.deploy.release import open_release
from trialyard.cluster.doctor.checks import MARK, examine
from trialyard.cluster.doctor.needs import Needs


def examine_and_log(release_name: str, needs_json: str) -> bool:
    """Prints each result, and returns whether the pod should succeed.

    Given what to try, it prints for `examine_release` to read, and succeeds whatever it finds.
    """
    needs = Needs.model_validate_json(needs_json or "{}")
    is_sound = True
    with open_release(release_name) as release:
        settings = release.inside(release.place(needs.settings))
        for result in examine(needs.model_copy(update={"settings": settings}), release):
            print(MARK + result.model_dump_json() if needs_json else result)
            if result.state == "failed":
                is_sound = False
    return is_sound or bool(needs_json)

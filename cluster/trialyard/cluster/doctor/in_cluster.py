"""What the pods of `trialyard doctor` and `helm test` run. The first is given what to try; the second is not."""

import sys

from trialyard.cluster.deploy.release import open_release
from trialyard.cluster.doctor.checks import MARK, examine
from trialyard.cluster.doctor.needs import Needs
from trialyard.core.errors import TrialyardError


def _main(name: str, asked: str = "") -> int:
    needs, failures = Needs.model_validate_json(asked or "{}"), 0
    with open_release(name) as release:
        settings = release.inside(release.place(needs.settings))
        for finding in examine(needs.model_copy(update={"settings": settings}), release):
            print(MARK + finding.model_dump_json() if asked else finding)
            failures += finding.state == "failed"
    return int(failures > 0 and not asked)


if __name__ == "__main__":
    try:
        sys.exit(_main(*sys.argv[1:]))
    except TrialyardError as _error:
        sys.exit(str(_error))

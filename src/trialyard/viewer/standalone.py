"""A run's page as one file, with some of the trials that it points to."""

from contextlib import closing

from trialyard.store.archives import Archives
from trialyard.store.attempts import RunAttempts
from trialyard.viewer.cache import OpenRun
from trialyard.viewer.pages import run_values, trial_values
from trialyard.viewer.render import render

MAX_TASKS = 500
MAX_TRIALS = 30


def standalone(history: RunAttempts, min_coverage: float, grading: int | None) -> tuple[str, OpenRun]:
    """It refers to nothing outside itself and has no script. Its text is always masked."""
    opened, run = OpenRun(history, min_coverage, grading), history.run
    values, report = run_values(opened, {}, 0, MAX_TASKS), opened.summary
    examples = [example for incident in report.incidents for example in incident.examples[:1]]
    examples += [task.diagnosis.example for entry in report.agents for task in entry.tasks if task.diagnosis]
    kept = list(dict.fromkeys(examples))[: MAX_TRIALS * (report.purpose != "import")]

    def link(page: str, **query: object) -> str | None:
        return f"#trial-{kept.index(str(query['id']))}" if page == "trial" and str(query["id"]) in kept else None

    with closing(Archives(run.blobs)) as archives:
        trials = [trial_values(opened, run.plan.trial(example), 0, archives, run.mask) for example in kept]
    return render("standalone", link, **values, embedded=trials, served=False), opened

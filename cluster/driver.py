"""Drives a run to its end from the caller's process, which never imports Ray."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..contracts.errors import InputError, TrialyardError
from ..contracts.progress import Heartbeat, Progress
from ..contracts.settings import Settings
from ..store import drivers
from ..store.history import History
from ..store.runs import Run
from .cleaning import clean_up
from .guard import guarded_env
from .job import Job, News
from .tally import Tally

MAX_RESTARTS = 3
"""Of Ray, in a row, with no trial finished in between."""

_MAY_DIFFER = ("concurrency", "ray_address", "workers", "metrics_port", "max_tokens", "max_cost", "pods")
_STORE_ENV = (
    "ENDPOINT_URL",
    "ENDPOINT_URL_S3",
    "ACCESS_KEY_ID",
    "SECRET_ACCESS_KEY",
    "SESSION_TOKEN",
    "DEFAULT_REGION",
)


def drive(
    run: Run, on_progress: Callable[[Progress], None] | None = None, *, settings: Settings | None = None
) -> Progress:
    """Runs every trial that has no result, and returns the last progress, whose note says why if it stopped early.

    Of `settings`, only what is no condition of the run is used: concurrency, Ray, metrics, budgets and pod placement.
    The first Ctrl-C or SIGTERM cancels the attempts and deletes their pods, a second leaves at once, and both end in
    KeyboardInterrupt.
    """
    changes = {name: getattr(settings, name) for name in _MAY_DIFFER} if settings else {}
    return _Driver(run, run.plan.settings.model_copy(update=changes), on_progress or (lambda _: None)).drive()


class _Driver:
    def __init__(self, run: Run, settings: Settings, on_progress: Callable[[Progress], None]) -> None:
        self._run = run
        self._settings = settings
        self._on_progress = on_progress
        self._cancellation = drivers.cancellation(run)
        self._line: socket.socket | None = None
        self._stopped = ""
        self._interrupted = False
        self._progress = Progress(planned=0)

    def drive(self) -> Progress:
        with self._signals():
            try:
                self._run_sessions()
            finally:
                hurried = isinstance(sys.exception(), KeyboardInterrupt)
                left_behind = "" if hurried else self._sweep(patient=not self._interrupted)
        unfinished = self._progress.done < self._progress.planned
        why = (self._stopped or self._progress.note) if unfinished else ""
        self._show(self._progress.model_copy(update={"note": "; ".join(filter(None, (why, left_behind)))}))
        if self._interrupted:
            raise KeyboardInterrupt
        return self._progress

    def _run_sessions(self) -> None:
        """Starts Ray again whenever it dies. Each session is a new driver to the store, as a resume would be."""
        restarts, note = 0, "starting Ray"
        while not self._stopped:
            tally = Tally(self._run.plan.model_copy(update={"settings": self._settings}))
            for record, is_result, _ in History(self._run):
                tally.add(record, is_result)
            if not tally.left or tally.spent_budget():
                self._progress = tally.progress(note=tally.spent_budget())
                return
            self._show(before := tally.progress(note=note))
            last = self._session(self._job(tally.left))
            if last.end == "done":
                return
            restarts = 1 if self._progress.done > before.done else restarts + 1
            if last.end != "lost" or restarts > MAX_RESTARTS:
                kinds = {"bad_input": InputError, "crash": RuntimeError}
                raise kinds.get(last.end or "", TrialyardError)(self._run.mask.without_credentials(last.error))
            note = f"starting Ray again, since {last.error.splitlines()[0]}"

    def _job(self, left: int) -> Job:
        if self._settings.ray_address:
            names = [*self._run.plan.secret_names(), *(f"AWS_{name}" for name in _STORE_ENV)]
            env = {name: value for name, value in os.environ.items() if name in names or name.startswith("OTEL_")}
        else:
            env = {"HOME": str(Path.home())}  # the guard hides it from Ray, but ~/.kube and ~/.aws are needed
        return Job(
            store=self._run.blobs.url,
            run=self._run.id,
            driver=secrets.token_hex(4),
            settings=self._settings,
            left=left,
            env=env,
            folder=None if self._settings.ray_address else os.getcwd(),
        )

    def _session(self, job: Job) -> News:
        last = News()
        self._beat(job.driver)
        ended = threading.Event()
        pulse = threading.Thread(target=self._pulse, args=(job.driver, ended, lambda: last.pods_left), daemon=True)
        pulse.start()
        # Pods of dead drivers may hold the quota that this one needs.
        threading.Thread(target=self._sweep, kwargs={"patient": True, "spare": job.driver}, daemon=True).start()
        try:
            with _spawn(private=not job.settings.ray_address) as (line, log):
                with suppress(ConnectionError), line.makefile("rb") as lines:
                    line.sendall(job.model_dump_json().encode() + b"\n")
                    self._line = line
                    self._stop(self._stopped)
                    for text in lines:
                        last = News.model_validate_json(text) if text.endswith(b"\n") else last
                        if last.progress:
                            self._show(last.progress)
                        if last.end:
                            return last
                words = log.read_text(errors="replace")[-2000:] if log.exists() else ""
                return News(end="lost", error=f"Ray stopped unexpectedly\n{words}")
        finally:
            self._line = None
            ended.set()
            pulse.join(1 if isinstance(sys.exception(), KeyboardInterrupt) else None)

    def _pulse(self, driver: str, ended: threading.Event, pods_left: Callable[[], bool]) -> None:
        while not ended.wait(drivers.BEAT_SECONDS):
            with suppress(TrialyardError):
                self._beat(driver)
                if drivers.cancellation(self._run) not in (None, self._cancellation):
                    self._stop("the run was cancelled")
        with suppress(TrialyardError):
            self._beat(driver, state="dead" if pods_left() else "ended")

    def _beat(self, driver: str, **state: str) -> None:
        beat = {"driver": driver, "time": time.time(), "progress": self._progress}
        drivers.add_heartbeat(self._run, Heartbeat.model_validate(beat | state))

    def _sweep(self, *, patient: bool, spare: str | None = None) -> str:
        try:
            clean_up(self._run, patient=patient, only_if_due=True, spare=spare)
        except TrialyardError as error:
            return f"pods may be left, so run `trialyard clean {self._run.id}` later: {error}"
        return ""

    def _show(self, progress: Progress) -> None:
        self._progress = progress
        self._on_progress(progress)

    def _stop(self, why: str) -> None:
        self._stopped = self._stopped or why
        if self._stopped and (line := self._line):
            with suppress(OSError):
                line.shutdown(socket.SHUT_WR)

    @contextmanager
    def _signals(self) -> Generator[None]:
        def interrupt(*_: object) -> None:
            if self._interrupted or not self._line:
                raise KeyboardInterrupt
            self._interrupted = True
            self._stop("the run was interrupted")

        on_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM) if on_main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)


@contextmanager
def _spawn(*, private: bool) -> Generator[tuple[socket.socket, Path]]:
    """A session in a process group of its own, which the terminal's Ctrl-C does not reach."""
    # Ray's sockets go in here, and a socket's path must be short.
    short = tempfile.gettempdir() if len(tempfile.gettempdir()) <= 20 else "/tmp"
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryDirectory(prefix="ty-", dir=short, ignore_cleanup_errors=True) as scratch:
        log = Path(scratch, "session.log")
        with theirs, log.open("wb") as output:
            child = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.session", str(theirs.fileno()), scratch],
                cwd=scratch,
                env=guarded_env(Path(scratch), private=private),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            yield ours, log
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
